"""Section 3: cross-validation finds the mean prediction error, not that of the model at hand."""

from selparity.core.arrays import Floats
from selparity.reporting.blocks import Cell, Section, Table
from selparity.reporting.estimate import Estimate
from selparity.studies.estimates import estimate_correlation, estimate_deviation, mean
from selparity.studies.published import ClaimChecker
from selparity.studies.shrinkage.errata import CV_ERRATUM, compute_erroneous_cv_error
from selparity.studies.shrinkage.scenario import COLUMNS, OLS, Scenario

_COMPARED = {2: ("Err_CV", "Err"), 3: ("Err_CV - s²", "Err - σ²")}


def build_section(scenarios: list[Scenario], checker: ClaimChecker) -> Section:
    for scenario in scenarios:
        checker.check_result(
            f"fig7.s{scenario.id}.systematic",
            f"Full model, scenario {scenario.id}: mean Err - σ², in the caption of Figure 7",
            mean(scenario.get_prediction_errors(OLS) - scenario.sigma2),
        )
    tables = [
        Table(
            f"table-{number}",
            f"Table {number}. {estimated} and {true} of the full model.",
            [*COLUMNS, *_list_headings(number)],
            [_build_row(number, scenario, checker) for scenario in scenarios],
        )
        for number, (estimated, true) in _COMPARED.items()
    ]
    return Section("Cross-validation without selection", tables)


def _list_headings(table: int) -> list[str]:
    both = [f"{what} {name}" for name in _COMPARED[table] for what in ("mean", "SD of")]
    return [*both, "correlation"]


def _build_row(table: int, scenario: Scenario, checker: ClaimChecker) -> list[Cell]:
    systematic = table == 3
    noise = scenario.values(OLS, "residual_variance") * systematic
    true = scenario.get_prediction_errors(OLS) - scenario.sigma2 * systematic
    found = _estimate_statistics(scenario.values(OLS, "optimistic_cv_error") - noise, true)
    erroneous = _estimate_statistics(compute_erroneous_cv_error(scenario) - noise, true)
    description = [
        *_list_headings(table)[:-1],
        "correlation of {} with {}".format(*_COMPARED[table]),
    ]
    for name, what in zip(found, description, strict=True):
        checker.check_result(
            f"t{table}.s{scenario.id}.{name}",
            f"Full model, scenario {scenario.id}: {what}",
            found[name],
            erratum=CV_ERRATUM,
            with_source_error=erroneous[name],
        )
    return [*scenario.cells, *found.values()]


def _estimate_statistics(estimated: Floats, true: Floats) -> dict[str, Estimate]:
    return {
        "cv_mean": mean(estimated),
        "cv_sd": estimate_deviation(estimated),
        "err_mean": mean(true),
        "err_sd": estimate_deviation(true),
        "corr": estimate_correlation(estimated, true),
    }
