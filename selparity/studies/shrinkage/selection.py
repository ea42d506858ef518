"""Section 5.1: which predictors backward elimination keeps."""

from collections.abc import Callable, Sequence
from itertools import product
from operator import attrgetter

from selparity.reporting.blocks import Cell, Figure, Painter, Panel, Section, Table
from selparity.reporting.estimate import Estimate
from selparity.reporting.plots import bars
from selparity.studies.estimates import estimate_frequency, mean
from selparity.studies.published import ClaimChecker
from selparity.studies.shrinkage.painters import make_spread_painter
from selparity.studies.shrinkage.scenario import (
    LEVELS,
    PAPER_REPS,
    Scenario,
    build_scenario_panels,
    compute_percentages,
)
from selparity.studies.strategies import Strategy

_BE1573, _BE05, _BE01 = LEVELS
_WEAK = [4, 5, 6, 7]
_VALUE = attrgetter("value")


def build_section(scenarios: list[Scenario], checker: ClaimChecker) -> Section:
    _check_extreme_frequencies(scenarios, checker)
    _check_single_frequencies(scenarios, checker)
    numbers = scenarios[0].numbers
    return Section(
        "Selection",
        [
            build_scenario_panels(
                3,
                "How often each predictor is kept. Only predictors 4 to 10 have an effect.",
                scenarios,
                lambda s: bars(
                    numbers, {str(m): 100 * s.get_selected(m).mean(0) for m in LEVELS}, s.styles
                ),
                "predictor",
                "kept (%)",
            ),
            build_scenario_panels(
                4,
                "The number of predictors kept.",
                scenarios,
                _make_distribution_painter("size", range(1, 14)),
                "predictors kept",
                "samples (%)",
            ),
            build_scenario_panels(
                5,
                "The number of redundant predictors: those kept that have no effect in the chosen "
                "model.",
                scenarios,
                _make_distribution_painter("redundant", range(7)),
                "redundant predictors",
                "samples (%)",
            ),
            _build_figure_6(scenarios),
            _build_table_6(scenarios[1], checker),
        ],
    )


def _make_distribution_painter(metric: str, points: range) -> Callable[[Scenario], Painter]:
    return lambda scenario: bars(
        points,
        {str(m): compute_percentages(scenario.values(m, metric), points) for m in LEVELS},
        scenario.styles,
    )


def _build_figure_6(scenarios: list[Scenario]) -> Figure:
    losses = {str(m): [scenario.values(m, "r2_loss") for scenario in scenarios] for m in LEVELS}
    draw = make_spread_painter([scenario.id for scenario in scenarios], losses, scenarios[0].styles)
    return Figure(
        "figure-6",
        "Figure 6. Population R² lost by selection: mean and one standard deviation.",
        [Panel("", draw, "scenario", "loss of R²")],
        columns=1,
    )


def _build_table_6(scenario: Scenario, checker: ClaimChecker) -> Table:
    kept, loss = scenario.get_selected(_BE05), scenario.values(_BE05, "r2_loss")
    rows: list[list[Cell]] = []
    for x1, x5 in product(("out", "in"), repeat=2):
        among = (kept[:, 0] == (x1 == "in")) & (kept[:, 4] == (x5 == "in"))
        count, mean_loss = estimate_frequency(among, PAPER_REPS), mean(loss[among])
        key, where = f"t6.x1_{x1}.x5_{x5}", f"BE(0.05), scenario 2, X1 {x1} and X5 {x5}"
        checker.check_result(f"{key}.count", f"{where}: samples per 10,000", count)
        checker.check_result(f"{key}.r2_loss", f"{where}: mean loss of R²", mean_loss)
        rows.append([x1, x5, count, mean_loss])
    return Table(
        "table-6",
        "Table 6. X1 can stand in for X5, with which it is correlated; BE(0.05), scenario 2.",
        ["X1", "X5", "samples per 10,000", "mean loss of R²"],
        rows,
    )


def _estimate_frequencies(
    scenario: Scenario, model: Strategy, numbers: Sequence[int]
) -> list[Estimate]:
    kept = scenario.get_selected(model)
    return [estimate_frequency(kept[:, number - 1]) for number in numbers]


def _check_extreme_frequencies(scenarios: list[Scenario], checker: ClaimChecker) -> None:
    first, last = scenarios[0], scenarios[-1]
    null = [number for number in last.numbers if not last.has_effect[number - 1]]
    groups = {
        "weak": (first, _WEAK, "X4 to X7"),
        "null": (last, null, "the predictors without an effect"),
    }
    for model, (name, (scenario, numbers, description)) in product(LEVELS, groups.items()):
        found = sorted(_estimate_frequencies(scenario, model, numbers), key=_VALUE)
        key = f"sec5.s{scenario.id}.{model.model_id}.{name}"
        claim = f"{model}, scenario {scenario.id}: {{}} inclusion among {description}, %"
        checker.check_result(f"{key}_min_pct", claim.format("lowest"), found[0])
        overlooked = (name, model) == ("weak", _BE1573)
        checker.check_result(
            f"{key}_max_pct",
            claim.format("highest"),
            found[-1],
            erratum="The paper seems to overlook X6, the one kept most often." * overlooked,
            with_source_error=found[-2] if overlooked else None,
        )


def _check_single_frequencies(scenarios: list[Scenario], checker: ClaimChecker) -> None:
    loose, usual = scenarios[0].get_selected(_BE1573).T, scenarios[1].get_selected(_BE05).T
    for key, description, flags in (
        ("x1", "X1", loose[0]),
        ("x1_not_x5", "X1 and not X5", loose[0] & ~loose[4]),
    ):
        claim = f"BE(0.1573), scenario 1: samples with {description}, %"
        checker.check_result(f"sec5.s1.be1573.{key}_pct", claim, estimate_frequency(flags))
    for section, key, description, flags in (
        (5, "x5_not_x1", "with X5 and not X1", usual[4] & ~usual[0]),
        (5, "x5_out", "without X5", ~usual[4]),
        (6, "x13", "with X13", usual[12]),
        (6, "x6_out", "without X6", ~usual[5]),
        (6, "x9", "with X9", usual[8]),
    ):
        claim = f"BE(0.05), scenario 2: samples {description}, %"
        checker.check_result(f"sec{section}.s2.be05.{key}_pct", claim, estimate_frequency(flags))
    strict, true = scenarios[-1].get_selected(_BE01), scenarios[-1].has_effect
    checker.check_result(
        "sec5.s4.be01.true_model_pct",
        "BE(0.01), scenario 4: samples with exactly the true predictors, %",
        estimate_frequency((strict == true).all(axis=1)),
        erratum="The paper seems to count every model of the right size.",
        with_source_error=estimate_frequency(strict.sum(axis=1) == true.sum()),
    )
    for scenario in scenarios:
        checker.check_result(
            f"sec5.s{scenario.id}.be05.mean_size",
            f"BE(0.05), scenario {scenario.id}: mean number of predictors",
            mean(scenario.values(_BE05, "size")),
        )
