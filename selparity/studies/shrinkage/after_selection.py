"""Section 6.1: shrinkage after selection."""

from typing import Any

import numpy as np

from selparity.reporting.blocks import Figure, Painter, Panel, Section
from selparity.reporting.plots import bars
from selparity.simulation.metrics.population import compute_optimal_slopes
from selparity.studies.estimates import estimate_quantile, estimate_ratio_of_means
from selparity.studies.published import ClaimChecker
from selparity.studies.shrinkage.painters import (
    MAX_POINTS,
    SHRINK_STYLES,
    draw_scatter,
    make_spread_painter,
    with_line,
)
from selparity.studies.shrinkage.scenario import LEVELS, Scenario, build_scenario_panels
from selparity.studies.strategies import Strategy

_BE05 = LEVELS[1]
_SHRINKS = ("global", "parameterwise")


def build_section(scenarios: list[Scenario], checker: ClaimChecker) -> Section:
    _check_x6_factors(scenarios[1], checker)
    return Section(
        "Shrinkage after selection",
        [
            build_scenario_panels(
                11,
                "Reduction of Err by shrinkage after selection: mean and one standard deviation.",
                scenarios,
                _make_reduction_painter,
                "",
                "reduction of Err",
                share_y=False,
            ),
            _build_figure_12(scenarios[:2]),
            _build_figure_13(scenarios[1]),
        ],
    )


def _make_reduction_painter(scenario: Scenario) -> Painter:
    series = {
        shrink: [
            scenario.get_prediction_errors(model)
            - scenario.get_prediction_errors(model.with_shrinkage(shrink))
            for model in LEVELS
        ]
        for shrink in _SHRINKS
    }
    return make_spread_painter([*map(str, LEVELS)], series, SHRINK_STYLES)


def _build_figure_12(scenarios: list[Scenario]) -> Figure:
    return Figure(
        "figure-12",
        "Figure 12. Mean squared error of each shrunken slope, relative to the unshrunken one's. "
        "Errors are from the population's slope in the chosen model, where the predictor is kept. "
        "Predictors 1 to 3 and 11 to 15 have no effect in the full model.",
        [
            Panel(
                f"Scenario {s.id}, {model}",
                _make_relative_error_painter(s, model),
                "predictor",
                "ratio",
            )
            for model in LEVELS
            for s in scenarios
        ],
        height=1.8,
        share_y=True,
    )


def _make_relative_error_painter(scenario: Scenario, model: Strategy) -> Painter:
    kept = scenario.get_selected(model)
    target = np.where(kept, compute_optimal_slopes(kept, scenario.get_truth(len(kept))), np.nan)
    errors = {
        shrink: ((scenario.values(model.with_shrinkage(shrink), "coefficients") - target) ** 2).T
        for shrink in ("none", *_SHRINKS)
    }
    ratios = {
        shrink: [
            ratio.value for ratio in map(estimate_ratio_of_means, errors[shrink], errors["none"])
        ]
        for shrink in _SHRINKS
    }
    return with_line(bars(scenario.numbers, ratios, SHRINK_STYLES), 1)


def _build_figure_13(scenario: Scenario) -> Figure:
    slopes, factors = scenario.values(_BE05, "coefficients"), scenario.get_shrinkage_factors(_BE05)

    plot_style = scenario.styles[str(_BE05.with_shrinkage("parameterwise"))]

    def make_scatter_painter(column: int) -> Painter:
        rows = np.flatnonzero(np.isfinite(factors[:, column]))[:MAX_POINTS]

        def draw(ax: Any) -> None:
            draw_scatter(ax, slopes[rows, column], factors[rows, column], plot_style)
            ax.axvline(scenario.get_truth(1).beta[0, column], color="black", linewidth=0.6)

        return draw

    return Figure(
        "figure-13",
        "Figure 13. Parameterwise factors against the unshrunken slopes, where the predictor is "
        f"kept; BE(0.05), scenario 2, up to {MAX_POINTS:,} points. The line marks the true slope.",
        [
            Panel(
                f"X{number}: {effect} effect", make_scatter_painter(number - 1), "slope", "factor"
            )
            for number, effect in ((3, "no"), (6, "weak"), (9, "strong"))
        ],
        columns=3,
        height=2.3,
        share_y=True,
    )


def _check_x6_factors(scenario: Scenario, checker: ClaimChecker) -> None:
    fits, factor = scenario.fits(_BE05), scenario.get_shrinkage_factors(_BE05)[:, 5]
    slope = fits.slopes[:, 5]
    t = np.abs(slope) / fits.extras["standard_errors"][:, 1 + 5]
    rough = "The paper gives a rough figure and no cut-off; the cut-off is ours."
    for name, description, among, note in (
        ("with_x2", "X2 is kept too", scenario.get_selected(_BE05)[:, 1], ""),
        ("large_b", "its slope exceeds 0.9", slope > 0.9, rough),
        ("near_t2", "its |t| is below 2.2", t < 2.2, rough),
    ):
        checker.check_result(
            f"sec6.s2.be05.x6_c_{name}",
            f"BE(0.05), scenario 2: median parameterwise factor of X6 when {description}",
            estimate_quantile(factor[among], 0.5),
            note=note,
        )
