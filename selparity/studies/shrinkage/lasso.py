"""Section 7: the lasso, tuned by leave-one-out, against selection and shrinkage."""

import math
from typing import Any

import numpy as np

from selparity.reporting.blocks import Painter, Section, Table
from selparity.reporting.plots import bars, lines
from selparity.studies.estimates import estimate_frequency, mean
from selparity.studies.published import ClaimChecker
from selparity.studies.shrinkage.painters import SHRINK_STYLES
from selparity.studies.shrinkage.scenario import (
    LEVELS,
    MODELS,
    Scenario,
    build_scenario_panels,
    compute_percentages,
)
from selparity.studies.strategies import LASSO, SHRINKS

_PAPER_REPS = 2_000


def build_section(scenarios: list[Scenario], checker: ClaimChecker) -> Section:
    kept = scenarios[-1].get_selected(LASSO)
    for number in scenarios[-1].numbers:
        checker.check_result(
            f"sec7.s4.lasso.x{number}_pct",
            f"Lasso, scenario 4: samples with X{number}, %",
            estimate_frequency(kept[:, number - 1]),
            effort=len(kept) / _PAPER_REPS,
        )
    return Section(
        "Comparison with the lasso",
        [
            build_scenario_panels(
                14,
                "The lasso's λ, on the paper's scale: √(n - 1) times that of lars.",
                scenarios,
                _make_penalty_painter,
                "λ",
                "samples",
                share_y=False,
            ),
            build_scenario_panels(
                15,
                "How often the lasso keeps each predictor. Only 4 to 10 have an effect.",
                scenarios,
                lambda s: bars(
                    s.numbers, {"lasso": 100 * s.get_selected(LASSO).mean(axis=0)}, s.styles
                ),
                "predictor",
                "kept (%)",
            ),
            build_scenario_panels(
                16,
                "How many of the eight predictors without an effect the lasso keeps.",
                scenarios,
                _make_null_count_painter,
                "predictors without an effect",
                "samples (%)",
            ),
            build_scenario_panels(
                17,
                f"Mean Err of each strategy, on the {len(kept):,} replicates that have the lasso. "
                "The full model with parameterwise shrinkage is off the scale; see Table 5.",
                scenarios,
                _make_error_painter,
                "",
                "mean Err",
                share_y=False,
            ),
            _build_difference_table(scenarios),
        ],
    )


def _make_penalty_painter(scenario: Scenario) -> Painter:
    penalties = scenario.values(LASSO, "penalty") * math.sqrt(scenario.n - 1)
    counts, edges = np.histogram(penalties[np.isfinite(penalties)], bins=30)
    return lambda ax: ax.stairs(counts, edges, fill=True, color=scenario.styles["lasso"].colour)


def _make_null_count_painter(scenario: Scenario) -> Painter:
    kept = scenario.get_selected(LASSO)[:, ~scenario.has_effect]
    points = range(kept.shape[1] + 1)
    return bars(points, {"lasso": compute_percentages(kept.sum(axis=1), points)}, scenario.styles)


def _make_error_painter(scenario: Scenario) -> Painter:
    lasso = scenario.get_prediction_errors(LASSO)
    series = {
        shrink: [
            mean(scenario.get_prediction_errors(m.with_shrinkage(shrink))[: len(lasso)]).value
            for m in MODELS
        ]
        for shrink in SHRINKS
    }
    series["parameterwise"][0] = math.nan

    def draw(ax: Any) -> None:
        lines([*map(str, MODELS)], series, SHRINK_STYLES)(ax)
        ax.axhline(mean(lasso).value, color=scenario.styles["lasso"].colour, label="lasso")

    return draw


def _build_difference_table(scenarios: list[Scenario]) -> Table:
    lasso = [scenario.get_prediction_errors(LASSO) for scenario in scenarios]
    return Table(
        "against-the-lasso",
        "Mean Err of each strategy minus the lasso's, paired by replicate; below 0, the strategy "
        "predicts better. The paper has no such table.",
        ["strategy", *(f"scenario {scenario.id}" for scenario in scenarios)],
        [
            [
                str(strategy),
                *(
                    mean(s.get_prediction_errors(strategy)[: len(e)] - e)
                    for s, e in zip(scenarios, lasso, strict=True)
                ),
            ]
            for strategy in (model.with_shrinkage(shrink) for model in LEVELS for shrink in SHRINKS)
        ],
    )
