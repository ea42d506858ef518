"""Section 4: shrinkage without selection."""

from typing import Any

import numpy as np

from selparity.core.arrays import Flags, Floats
from selparity.reporting import style
from selparity.reporting.blocks import Cell, Figure, Painter, Panel, Section, Table
from selparity.reporting.estimate import Estimate
from selparity.reporting.style import Style
from selparity.studies.estimates import (
    estimate_correlation,
    estimate_deviation,
    estimate_frequency,
    estimate_quantile,
    estimate_ratio_of_means,
    mean,
)
from selparity.studies.published import ClaimChecker
from selparity.studies.shrinkage.errata import REDUCTION_ERRATUM, compute_erroneous_reduction
from selparity.studies.shrinkage.painters import MAX_POINTS, draw_scatter, with_line
from selparity.studies.shrinkage.scenario import COLUMNS, OLS, PAPER_REPS, Scenario

_GLOBAL, _PARAMETERWISE = OLS.with_shrinkage("global"), OLS.with_shrinkage("parameterwise")
_BANDS = {
    "low": ("c < 0.8", Style(style.VERMILION, "v")),
    "mid": ("0.8 ≤ c ≤ 0.9", Style(style.SKY, "o")),
    "high": ("c > 0.9", Style(style.BLACK, "^")),
}
_TABLE_4 = {
    "c_mean": "mean c",
    "c_sd": "SD of c",
    "reduction_mean": "mean reduction",
    "reduction_sd": "SD of the reduction",
    "frac_positive": "share of positive reductions",
    "corr": "correlation of c and the reduction",
}


def build_section(scenarios: list[Scenario], checker: ClaimChecker) -> Section:
    _check_band_reductions(scenarios[0], checker)
    _check_text_claims(scenarios, checker)
    return Section(
        "Shrinkage without selection",
        [
            Table(
                "table-4",
                "Table 4. The global factor c of the full model, and the reduction of Err by it.",
                [*COLUMNS, *_TABLE_4.values()],
                [_build_table_4_row(scenario, checker) for scenario in scenarios],
            ),
            _build_figure_1(scenarios[0]),
            Table(
                "table-5",
                "Table 5. Mean Err of the full model, by kind of shrinkage.",
                [*COLUMNS, "none", "global", "parameterwise"],
                [_build_table_5_row(scenario, checker) for scenario in scenarios],
            ),
            _build_figure_2(scenarios[-1]),
        ],
    )


def _compute_true_reduction(scenario: Scenario) -> Floats:
    return scenario.get_prediction_errors(OLS) - scenario.get_prediction_errors(_GLOBAL)


def _assign_bands(scenario: Scenario) -> dict[str, Flags]:
    factor = scenario.values(_GLOBAL, "mean_factor")
    return {"mid": (factor >= 0.8) & (factor <= 0.9), "low": factor < 0.8, "high": factor > 0.9}


def _build_table_4_row(scenario: Scenario, checker: ClaimChecker) -> list[Cell]:
    factor, reduction = scenario.values(_GLOBAL, "mean_factor"), _compute_true_reduction(scenario)
    found = [
        statistic(values)
        for values in (factor, reduction)
        for statistic in (mean, estimate_deviation)
    ]
    found += [estimate_frequency(reduction > 0, out_of=1), estimate_correlation(factor, reduction)]
    for (name, description), estimate in zip(_TABLE_4.items(), found, strict=True):
        claim = f"Global shrinkage of the full model, scenario {scenario.id}: {description}"
        checker.check_result(f"t4.s{scenario.id}.{name}", claim, estimate)
    return [*scenario.cells, *found]


def _build_table_5_row(scenario: Scenario, checker: ClaimChecker) -> list[Cell]:
    row = scenario.cells
    for name, strategy in {"ols": OLS, "global": _GLOBAL, "pwsf": _PARAMETERWISE}.items():
        estimate = mean(scenario.get_prediction_errors(strategy))
        claim = f"Full model, scenario {scenario.id}: mean Err, shrinkage {strategy.shrink}"
        checker.check_result(f"t5.s{scenario.id}.{name}", claim, estimate)
        row.append(estimate)
    return row


def _check_band_reductions(scenario: Scenario, checker: ClaimChecker) -> None:
    apparent, true = (
        scenario.values(_GLOBAL, "apparent_reduction"),
        _compute_true_reduction(scenario),
    )
    erroneous = compute_erroneous_reduction(scenario)
    for band, within in _assign_bands(scenario).items():
        key, where = f"sec4.s1.{band}", f"Full model, scenario 1, {_BANDS[band][0]}"
        checker.check_result(
            f"{key}.count", f"{where}: samples per 10,000", estimate_frequency(within, PAPER_REPS)
        )
        for percent in (25, 50, 75):
            level, what = percent / 100, f"{where}: {percent}% point of the"
            checker.check_result(
                f"{key}.true_q{percent}",
                f"{what} true reduction",
                estimate_quantile(true[within], level),
            )
            checker.check_result(
                f"{key}.apparent_q{percent}",
                f"{what} apparent reduction",
                estimate_quantile(apparent[within], level),
                erratum=REDUCTION_ERRATUM,
                with_source_error=estimate_quantile(erroneous[within], level),
            )
    checker.check_result(
        "sec4.s1.corr_apparent_true",
        "Full model, scenario 1: correlation of the apparent and the true reduction",
        estimate_correlation(apparent, true),
        erratum=REDUCTION_ERRATUM,
        with_source_error=estimate_correlation(erroneous, true),
    )


def _check_text_claims(scenarios: list[Scenario], checker: ClaimChecker) -> None:
    factors = np.concatenate([scenario.values(_GLOBAL, "mean_factor") for scenario in scenarios])
    checker.check_result(
        "sec4.n_negative_c",
        "Full model, all scenarios: negative global factors, per 10,000 samples of each",
        estimate_frequency(factors < 0, PAPER_REPS * len(scenarios)),
    )
    ratio = estimate_ratio_of_means(
        scenarios[0].get_prediction_errors(_PARAMETERWISE), scenarios[0].get_prediction_errors(OLS)
    )
    checker.check_result(
        "sec4.s1.pwsf_increase_pct",
        "Full model, scenario 1: rise in mean Err by parameterwise shrinkage, %",
        Estimate(100 * (ratio.value - 1), 100 * ratio.mcse),
        note="The paper offers this as a round figure; its own Table 5 gives 8.6.",
    )


def _build_figure_1(scenario: Scenario) -> Figure:
    apparent, true = (
        scenario.values(_GLOBAL, "apparent_reduction"),
        _compute_true_reduction(scenario),
    )
    shown = {
        band: np.flatnonzero(rows[:MAX_POINTS]) for band, rows in _assign_bands(scenario).items()
    }

    def make_scatter_painter(x: Floats, y: Floats) -> Painter:
        def draw(ax: Any) -> None:
            for band, (label, plot_style) in _BANDS.items():
                rows = shown[band]
                # The middle band holds most points, and would hide the others.
                draw_scatter(ax, x[rows], y[rows], plot_style, label, behind=band == "mid")

        return with_line(draw)

    estimated = scenario.values(OLS, "optimistic_cv_error")
    return Figure(
        "figure-1",
        "Figure 1. Reduction of the prediction error by the global factor c, as cross-validation "
        f"sees it and in truth; scenario 1, up to {MAX_POINTS:,} replicates.",
        [
            Panel(
                "Apparent",
                make_scatter_painter(estimated, apparent),
                "Err_CV",
                "apparent reduction",
            ),
            Panel(
                "True",
                make_scatter_painter(scenario.get_prediction_errors(OLS), true),
                "Err",
                "true reduction",
            ),
            Panel(
                "Both", make_scatter_painter(apparent, true), "apparent reduction", "true reduction"
            ),
        ],
        columns=3,
        height=2.4,
    )


def _build_figure_2(scenario: Scenario) -> Figure:
    factors = scenario.get_shrinkage_factors(OLS).T

    def make_box_painter(shown: Flags) -> Painter:
        def draw(ax: Any) -> None:
            ax.boxplot(
                [row[~np.isnan(row)] for row in factors[shown]],
                tick_labels=np.flatnonzero(shown) + 1,
                showfliers=False,
                medianprops={"color": style.VERMILION},
            )

        return with_line(draw, 1)

    return Figure(
        "figure-2",
        f"Figure 2. Parameterwise factors of the full model in scenario {scenario.id}. The panels' "
        "scales differ, and values beyond the whiskers are not drawn.",
        [
            Panel("With an effect", make_box_painter(scenario.has_effect), "predictor", "factor"),
            Panel(
                "Without an effect", make_box_painter(~scenario.has_effect), "predictor", "factor"
            ),
        ],
    )
