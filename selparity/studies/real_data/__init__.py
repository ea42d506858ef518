"""The shrinkage paper's analysis of a real table (its section 8), for any `table` design.

Name `py:selparity.studies.real_data:blocks` as a study's report. It shows those of the paper's
strategies that the study ran: on the whole table, and on splits if scenarios set `train`.
"""

from selparity.reporting.blocks import Block, Section
from selparity.simulation.analysis.results import Results
from selparity.studies.real_data.splits import Splits
from selparity.studies.real_data.whole_table import WholeTable, build_error_table

__all__ = ["Splits", "WholeTable", "blocks", "error_table", "residual_df_statement"]


def blocks(results: Results) -> list[Block]:
    tables, splits = WholeTable.list_tables(results), Splits(results)
    parts: list[Block] = [*describe_residual_df(results)]
    if tables:
        parts.append(build_error_table(tables, "prediction-errors"))
    for number, table in enumerate(tables, 1):
        parts.append(
            table.build_coefficient_table(f"coefficients-{number}", f"Scenario {table.id}.")
        )
    if splits.sizes:
        parts += splits.build_figures(("split-sizes", "split-factors", "split-errors"))
    return [Section("Selection and shrinkage on this table", parts)]


def describe_residual_df(results: Results) -> list[str]:
    specs = map(results.get_spec, results.labels)
    if not any(spec.options.get("residual_df") == "n-k" for spec in specs):
        return []
    return [
        "Tests and t values here use n - k residual degrees of freedom for k predictors "
        "(residual_df=n-k), which the paper's tables need. It is not the default: R and selparity "
        "count the intercept too, and use n - k - 1."
    ]
