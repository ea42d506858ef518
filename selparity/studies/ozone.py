"""Tables 7 and 8 and Figures 18 to 20 of the shrinkage paper."""

from itertools import product

from selparity.reporting.blocks import Block, Section
from selparity.simulation.analysis.results import Results
from selparity.studies.published import PAPER, ClaimChecker, read_printed
from selparity.studies.real_data import Splits, WholeTable, build_error_table, describe_residual_df
from selparity.studies.strategies import Strategy

_PAPER_SPLITS = 100
_FIGURES = (18, 19, 20)


def blocks(results: Results) -> list[Block]:
    checker, (table,), splits = (
        ClaimChecker(read_printed("ozone")),
        WholeTable.list_tables(results),
        Splits(results),
    )
    _check_table_claims(table, checker)
    _check_split_claims(splits, checker)
    parts: list[Block] = [
        f"Tables and figures are numbered as in {PAPER}. Predictors are standardised. The printed "
        "numbers can hold only for the authors' own data, which are not distributed.",
        *describe_residual_df(results),
        table.build_coefficient_table("table-7", "Table 7.", decimals=3),
        build_error_table([table], "table-8", "Table 8.", decimals=4),
        *splits.build_figures(
            [f"figure-{n}" for n in _FIGURES], [f"Figure {n}." for n in _FIGURES]
        ),
    ]
    return [
        Section("The paper's tables and figures", parts),
        Section("The paper's numbers", [checker.build_claims()]),
    ]


def _check_table_claims(table: WholeTable, checker: ClaimChecker) -> None:
    for key, description, value in table.iter_coefficient_results():
        checker.check_result(
            f"sec8.ozone.{key}" if key.endswith(".size") else f"t7.{key}", description, value
        )
    for key, description, value in table.iter_error_results():
        checker.check_result(
            f"t8.{key}", description, value, note=table.describe_lasso() if key == "lasso" else ""
        )
    for key, description, value in table.iter_error_range():
        erratum = "The decimal point is one place out."
        checker.check_result(
            f"sec8.ozone.{key}", description, value, erratum=erratum, with_source_error=10 * value
        )
    factors = table.get_predictor_values(Strategy(0.1573)).get("c")
    if factors is not None:
        description = "BE(0.1573): parameterwise factors below 0.3"
        checker.check_result("sec8.ozone.be1573.n_low_c", description, (factors < 0.3).sum())


def _check_split_claims(splits: Splits, checker: ClaimChecker) -> None:
    for size, model in product(splits.sizes, splits.models):
        for key, description, estimate in (
            ("size", "number of predictors", splits.estimate_mean(size, model, "size")),
            (
                "global",
                "global factor",
                splits.estimate_mean(size, model.with_shrinkage("global"), "mean_factor"),
            ),
        ):
            checker.check_result(
                f"sec8.split.n{size}.{model.model_id}.{key}",
                f"{model}, {size} training rows: mean {description}",
                estimate,
                note="The paper gives a rough figure." * (key == "global"),
                effort=splits.count_splits(size) / _PAPER_SPLITS,
            )
