"""A problem from a data frame and an R formula."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np

from selparity.core.arrays import Flags, Floats
from selparity.core.errors import InputError
from selparity.core.family import Family
from selparity.core.problem import Problem
from selparity.formula import nodes, outcome
from selparity.formula.design import FormulaDesign, build_formula_design
from selparity.formula.evaluation import BUILT_IN, RowEvaluator, check_calls
from selparity.formula.nodes import Node, NodeKind
from selparity.formula.terms import Terms, read_terms
from selparity.formula.values import find_missing
from selparity.io.columns import (
    CONTRASTS_KEY,
    ROW_NAME_HEADERS,
    Column,
    Dates,
    Factor,
    MatrixColumn,
)
from selparity.problems import arrays
from selparity.problems.frame_columns import FrameColumns
from selparity.problems.missing import MissingCounts, describe_dropped_rows, find_complete_rows
from selparity.problems.notes import describe_factors, describe_intervals, get_modelled_level
from selparity.problems.response import check_family
from selparity.runtime.lazy_import import import_lazily

if TYPE_CHECKING:
    import pandas as pd

    from selparity.io.text_table import TextTable
else:
    pd = import_lazily("pandas")


@dataclass(frozen=True, eq=False)
class TableSource:
    """A problem's table and formula. The data frame is built on first use."""

    design: FormulaDesign
    columns: Mapping[str, Column]  # those that the formula names, with the dropped rows too
    fitted_state: dict[Any, Any]  # see RowEvaluator
    offset_column: str | None  # the column that the `offset` argument named or added

    @property
    def formula(self) -> str:
        return self.design.terms.code

    @cached_property
    def table(self) -> pd.DataFrame:
        """All rows, from which `formula` gives the problem again."""
        table = pd.DataFrame({name: _to_pandas(values) for name, values in self.columns.items()})
        factors = {n: values for n, values in self.columns.items() if isinstance(values, Factor)}
        if contrasts := {n: values.contrasts for n, values in factors.items() if values.contrasts}:
            table.attrs[CONTRASTS_KEY] = contrasts
        return table


def _to_pandas(values: Column) -> Any:
    if isinstance(values, Dates):
        return np.asarray(values).astype("datetime64[D]")
    if not isinstance(values, Factor):
        return values.astype(np.float64, copy=False)
    if values.logical:
        flags, missing = values.codes == 1, values.codes < 0
        return pd.arrays.BooleanArray(flags, missing) if missing.any() else flags
    return pd.Categorical.from_codes(values.codes, pd.Index(values.levels), values.ordered)


def build_frame_problem(
    frame: pd.DataFrame | TextTable,
    formula: str | None = None,
    *,
    y: Any = None,
    family: str | None = None,
    weights: Any = None,
    offset: Any = None,
    strata: Any = None,
    folds: Any = None,
    force: Iterable[str] | None = (),
    ties: str = "efron",
    name: str = "data",
) -> Problem:
    """Return the problem for a formula, or for a response `y` and every other column.

    `y`, `weights`, `offset`, `strata` and `folds` are each a column's name or a value for each
    row. A column that equals the values of `y` is never a predictor.
    As in R, variables are evaluated on all rows, and then incomplete rows are dropped.
    """
    response_function = check_family(family or "gaussian", ties).response_function
    table = FrameColumns(frame)
    weights, folds = table.add_column("weights", weights), table.add_column("folds", folds)
    offset, strata = table.add_column("offset", offset), table.add_column("strata", strata)
    sides: str | tuple[str, ...] = formula or ""
    excluded = {folds, offset, strata}
    if formula is None:
        sides = table.add_response(y, response_function)
        excluded |= {weights, *table.response_copies}
    excluded |= ROW_NAME_HEADERS.intersection(table.headers[:1])
    headers = tuple(header for header in table.headers if header not in excluded)
    terms, variables, used, removed = _analyse_formula(
        sides, headers, offset, strata, tuple(table.matrices.items())
    )
    model_family = outcome.infer_family(terms.response, family)

    used = tuple(name for name in used if name not in BUILT_IN or name in table.headers)
    role_columns = {what: name for what, name in (("weights", weights), ("folds", folds)) if name}
    columns = table.read_columns(
        [*used, *role_columns.values()], [name for name in removed if name not in (weights, folds)]
    )
    variables += tuple(map(nodes.make_column_node, role_columns.values()))
    rows, kept, counts = select_complete_rows(
        RowEvaluator(columns, range(len(frame)), {}), variables
    )
    fields = arrays.make_dropped_fields(kept, counts) if counts else {}
    if len(rows) < 2:
        raise InputError(f"too few rows: {len(rows)}")
    dropped = describe_dropped_rows(len(frame) - len(rows), counts) if counts else ""
    design = build_formula_design(
        terms, rows, absorbs_intercept=not model_family.has_intercept, dropped=dropped
    )
    values = evaluate_arrays(design, rows, model_family)
    if weights:
        values["weights"] = outcome.evaluate_numeric(nodes.make_column_node(weights), rows)
    if folds:
        labels = columns[folds][kept]
        values["folds"] = (labels.codes if isinstance(labels, Factor) else labels).astype(float)
    columns = {name: columns[name] for name in used}
    if model_family.has_classes:
        fields["levels"] = outcome.evaluate_levels(terms.response, rows)
    elif model_family.accepts_factor and not terms.response.is_call_to("cbind"):
        fields["modelled_level"] = get_modelled_level(rows.evaluate_variable(terms.response))
    labels_by_role = {"X": design.layout.names, "y": [terms.response.label]}
    for what, array in values.items():
        arrays.require_finite(array, labels_by_role.get(what, [f"the {what} column"]), kept)
    return arrays.assemble_problem(
        values,
        design.layout,
        model_family,
        force,
        ties=ties,
        name=name,
        response_name=terms.response.label,
        source=TableSource(design, columns, rows.fitted_state, offset),
        notes=(*describe_factors(columns, kept), *describe_intervals(terms)),
        **fields,
    )


def select_complete_rows(
    rows: RowEvaluator, variables: Iterable[Node]
) -> tuple[RowEvaluator, Flags, MissingCounts]:
    """Return those of a table's `rows` where no variable is NA, their mask, and the NA counts."""

    def find_missing_values() -> Iterator[tuple[str, Flags]]:
        for node in variables:
            values = rows.evaluate_all_rows(node)
            if isinstance(values, Factor) or not arrays.has_finite_norm(values):
                yield node.label, find_missing(values)

    kept, counts = find_complete_rows(find_missing_values(), len(rows))
    return rows.select_rows(kept) if counts else rows, kept, counts


def evaluate_arrays(design: FormulaDesign, rows: RowEvaluator, family: Family) -> dict[str, Floats]:
    terms = design.terms
    values = {
        "y": outcome.evaluate_response(terms.response, rows, family),
        "X": design.build_matrix(rows),
    }
    if terms.offsets:
        values["offset"] = outcome.evaluate_offset(terms.offsets, rows)
    if terms.strata:
        values["strata"] = outcome.evaluate_strata(terms, rows)
    if terms.clusters:
        values["clusters"] = outcome.evaluate_clusters(terms.clusters[0], rows)
    return values


@lru_cache(maxsize=64)
def _analyse_formula(
    formula: str | tuple[str, ...],
    headers: tuple[str, ...],
    offset: str | None,
    strata: str | None,
    matrices: tuple[tuple[str, MatrixColumn], ...],
) -> tuple[Terms, tuple[Node, ...], tuple[str, ...], tuple[str, ...]]:
    """Return the terms, the variables of R's model frame, and the columns that those name.

    The last item lists the columns that the formula only removes, as in `y ~ . - id`.
    """
    response, predictors = _build_formula_sides(formula)
    for name, matrix in matrices:
        # A dot stands for a matrix's columns, or for the whole if the formula names it.
        if name in predictors.list_columns():
            headers = (*(header for header in headers if header not in matrix.columns), name)
        if response.kind is NodeKind.COLUMN and response.value == name:
            response = _expand_matrix_response(name, matrix)
    given = {"offset": offset, "strata": strata}
    extra = [
        nodes.make_call_node(what, [nodes.make_column_node(name)])
        for what, name in given.items()
        if name
    ]
    if offset and any(node.code == extra[0].code for node in predictors.iter_nodes()):
        raise InputError(f"offset={offset!r} repeats {extra[0].label} in the formula")
    terms = read_terms(response, nodes.make_sum_node([predictors, *extra]), headers)
    wrapped = (terms.response, *terms.specials)
    others = [node for wrapper in wrapped for node in outcome.get_wrapped_variables(wrapper)]
    variables = (*others, *terms.variables)
    for node in variables:
        check_calls(node)
    names = dict.fromkeys(name for node in variables for name in node.list_columns())
    in_terms = [terms.variables[index] for term in terms.terms for index in term]
    in_calls = [node for node in terms.variables if node.args]
    needed = {name for node in (*others, *in_terms, *in_calls) for name in node.list_columns()}
    removed = tuple(name for name in names if name not in needed)
    return terms, variables, tuple(names), removed


def _expand_matrix_response(name: str, matrix: MatrixColumn) -> Node:
    if matrix.surv_type not in ("", "right", "counting"):
        raise InputError(
            f"the response {name} is a Surv of type {matrix.surv_type!r}, which is not supported"
        )
    if len(matrix.columns) != 2 + (matrix.surv_type == "counting"):
        raise InputError(f"the response {name} has {len(matrix.columns)} columns, not one or two")
    columns = [nodes.make_column_node(column) for column in matrix.columns]
    return nodes.make_call_node("Surv" if matrix.surv_type else "cbind", columns)


def _build_formula_sides(formula: str | tuple[str, ...]) -> tuple[Node, Node]:
    if isinstance(formula, str):
        from selparity.formula.parser import parse_formula  # slow to load

        return parse_formula(formula)
    function, *names = formula
    columns = [nodes.make_column_node(name) for name in names]
    return nodes.make_call_node(function, columns) if function else columns[0], nodes.DOT
