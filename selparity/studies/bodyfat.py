"""Tables 9 and 10 of the shrinkage paper."""

import math

from selparity.reporting.blocks import Block, Section
from selparity.simulation.analysis.results import Results
from selparity.studies.published import PAPER, ClaimChecker, read_printed
from selparity.studies.real_data import WholeTable, build_error_table, describe_residual_df
from selparity.studies.strategies import LASSO

_TITLES = {"all": "All predictors", "nox6": "Without abdomen"}
_IMPLIED_PENALTIES = {"all": 8.02, "nox6": 14.95}
_ROWS = 251


def blocks(results: Results) -> list[Block]:
    checker = ClaimChecker(read_printed("bodyfat"))
    tables = [WholeTable(results, id, title) for id, title in _TITLES.items()]
    for table in tables:
        _check_claims(table, checker)
    parts: list[Block] = [
        f"Tables are numbered as in {PAPER}. Predictors are standardised.",
        *describe_residual_df(results),
        build_error_table(tables, "table-9", "Table 9.", decimals=2),
        *(
            table.build_coefficient_table(f"table-10-{table.id}", f"Table 10. {table.title}.", 2)
            for table in tables
        ),
    ]
    return [
        Section("The paper's tables", parts),
        Section("The paper's numbers", [checker.build_claims()]),
    ]


def _check_claims(table: WholeTable, checker: ClaimChecker) -> None:
    title = table.title
    for key, description, value in table.iter_error_results():
        misprinted = (table.id, key) == ("nox6", "be05.pwsf")
        checker.check_result(
            f"t9.{table.id}.{key}",
            f"{title}, {description}",
            value,
            note=table.describe_lasso() if key == "lasso" else "",
            erratum="The zero after the decimal point was lost." * misprinted,
            corrected="26.085" if misprinted else None,
        )
    penalty = table.get_metric(LASSO, "penalty") * math.sqrt(_ROWS - 1)
    other_penalty = (
        f"The printed column is the lasso at λ = {_IMPLIED_PENALTIES[table.id]}, on the paper's "
        f"scale; the exact leave-one-out minimum is at {penalty:.2f}."
    )
    for key, description, value in table.iter_coefficient_results({"abdom": "abdomen"}):
        note = other_penalty if key.startswith("lasso") else ""
        checker.check_result(f"t10.{table.id}.{key}", f"{title}, {description}", value, note=note)
    for key, description, value in table.iter_error_range():
        checker.check_result(f"sec8.bodyfat.{table.id}.{key}", f"{title}: {description}", value)
