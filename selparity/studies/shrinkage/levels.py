"""Sections 5.2 and 6: the best level in truth, and as cross-validation after selection sees it."""

import numpy as np

from selparity.core.arrays import Floats
from selparity.reporting.blocks import Figure, Painter, Panel, Section
from selparity.reporting.plots import bars, lines
from selparity.studies.estimates import mean
from selparity.studies.published import ClaimChecker
from selparity.studies.shrinkage.painters import with_line
from selparity.studies.shrinkage.scenario import (
    LEVELS,
    MODELS,
    OLS,
    Scenario,
    build_scenario_panels,
    compute_percentages,
)

_RANKS = [1.0, 1.5, 2.0, 2.5, 3.0, 3.5, 4.0]


def build_section(scenarios: list[Scenario], checker: ClaimChecker) -> Section:
    estimated = "Err_CV computed after selection, which is optimistic"
    return Section(
        "The choice of level",
        [
            _build_reduction_figure(7, scenarios, "prediction_error", "Err"),
            _build_rank_figure(8, scenarios, "prediction_error", "Err"),
            _build_reduction_figure(9, scenarios, "optimistic_cv_error", estimated),
            _build_rank_figure(10, scenarios, "optimistic_cv_error", estimated),
        ],
    )


def _build_reduction_figure(
    number: int, scenarios: list[Scenario], metric: str, description: str
) -> Figure:
    series = {
        str(model): [mean(s.values(OLS, metric) - s.values(model, metric)) for s in scenarios]
        for model in LEVELS
    }
    draw = lines([scenario.id for scenario in scenarios], series, scenarios[0].styles)
    return Figure(
        f"figure-{number}",
        f"Figure {number}. Mean fall, against the full model, in {description}.",
        [Panel("", with_line(draw), "scenario", "mean reduction")],
        columns=1,
    )


def _build_rank_figure(
    number: int, scenarios: list[Scenario], metric: str, description: str
) -> Figure:
    def make_painter(scenario: Scenario) -> Painter:
        ranks = compute_mean_ranks(np.array([scenario.values(model, metric) for model in MODELS]))
        shares = {
            str(m): compute_percentages(row, _RANKS) for m, row in zip(MODELS, ranks, strict=True)
        }
        return bars(_RANKS, shares, scenario.styles)

    caption = (
        f"Ranks by {description}; 1 is best, and levels that choose one model share a mean rank."
    )
    return build_scenario_panels(number, caption, scenarios, make_painter, "rank", "samples (%)")


def compute_mean_ranks(errors: Floats) -> Floats:
    """Rank each column; errors that differ by rounding alone are tied."""
    tied = np.isclose(errors[:, None], errors, rtol=1e-11, atol=0)
    beaten_by = ((errors[:, None] > errors) & ~tied).sum(axis=1)
    ranks: Floats = beaten_by + (tied.sum(axis=1) + 1) / 2
    return ranks
