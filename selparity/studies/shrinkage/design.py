"""Section 2: the design, and what dropping one predictor costs."""

import numpy as np

from selparity.reporting.blocks import Cell, Number, Section, Table
from selparity.simulation.metrics.population import (
    compute_optimal_slopes,
    compute_predictor_variance,
)
from selparity.studies.published import ClaimChecker
from selparity.studies.shrinkage.scenario import Scenario

# Table 1's errors and their corrected values, by dropped predictor and coefficient.
# X14 inherits -0.5 * 0.2 * -0.7 / 0.88 from X4, by the design's correlations.
_ERRATA = {
    (10, 5): ("The minus sign was lost.", "-0.53"),
    (4, 14): (
        "X14 is tied to X4 through X7 and X8, so it inherits a little of the effect.",
        "0.08",
    ),
}


def build_section(scenarios: list[Scenario], checker: ClaimChecker) -> Section:
    _check_population_claims(scenarios, checker)
    return Section("The design", [_build_table_1(scenarios[0], checker)])


def _build_table_1(scenario: Scenario, checker: ClaimChecker) -> Table:
    dropped = [0, *(np.flatnonzero(scenario.has_effect) + 1).tolist()]
    truth = scenario.get_truth(len(dropped))
    slopes = compute_optimal_slopes(np.array(scenario.numbers) != np.array(dropped)[:, None], truth)
    variance = compute_predictor_variance(slopes, truth)
    totals = {
        "var_lp": ("variance of the linear predictor", variance),
        "var_increase": ("rise in residual variance", variance[0] - variance),
        "r2": (f"R² at σ² = {scenario.sigma2:g}", variance / (variance[0] + scenario.sigma2)),
    }
    for column, number in enumerate(dropped):
        key = f"t1.drop{number}" if number else "t1.none"
        when = f"without X{number}" if number else "with every predictor"
        for j, slope in zip(scenario.numbers, slopes[column].round(12), strict=True):
            erratum, corrected = _ERRATA.get((number, j), ("", None))
            claim = f"Population slope of X{j}, {when}"
            checker.check_result(f"{key}.b{j}", claim, slope, erratum=erratum, corrected=corrected)
        for name, (description, values) in totals.items():
            claim = f"Population {description}, {when}"
            checker.check_result(
                f"{key}.{name}", claim, values[column], note="The last digit is cut off."
            )
    rows: list[list[Cell]] = [
        [f"X{j}", *(None if j == d else Number(b, 2) for d, b in zip(dropped, row, strict=True))]
        for j, row in zip(scenario.numbers, slopes.T, strict=True)
    ]
    rows += [
        [description, *(Number(v, 3) for v in values)] for description, values in totals.values()
    ]
    return Table(
        "table-1",
        "Table 1. The population's slopes when one predictor with an effect is dropped.",
        ["dropped:", *(f"X{number}" if number else "none" for number in dropped)],
        rows,
    )


def _check_population_claims(scenarios: list[Scenario], checker: ClaimChecker) -> None:
    truth = scenarios[0].get_truth(1)
    signal = float(compute_predictor_variance(truth.beta, truth)[0])
    checker.check_result("sec2.var_lp", "Variance of the true linear predictor", signal)
    for name, scenario in zip(("high_noise", "low_noise"), scenarios, strict=False):
        total, noise = signal + scenario.sigma2, f"at σ² = {scenario.sigma2:g}"
        checker.check_result(f"sec2.r2.{name}", f"Population R² {noise}", signal / total)
        checker.check_result(f"sec5.var_y.{name}", f"Variance of the response {noise}", total)
    partners = np.count_nonzero(np.asarray(truth.covariance)[0], axis=1) - 1
    for j, count in zip(scenarios[0].numbers, partners, strict=True):
        checker.check_result(
            f"sec2.x{j}.n_correlated",
            f"Predictors that are correlated with X{j}",
            count,
            erratum="The same section lists correlations of X8 with X4 and X7." * (j == 8),
            corrected="2" if j == 8 else None,
        )
    checker.check_result(
        "sec2.drop6.var_if_independent",
        "Variance of the linear predictor without X6, were X6 independent of the rest",
        signal - truth.beta[0, 5] ** 2,
    )
