"""Conversion between a table's design and its stored form.

The stored form lists each term's variables and coding, so it does not depend on the terms that
were not selected. Expressions go through the formula parser, which runs no code.
"""

from dataclasses import replace
from math import prod
from typing import Any

import numpy as np

from selparity.api.saved import schema
from selparity.core.arrays import Flags
from selparity.core.errors import InputError
from selparity.core.problem import Layout
from selparity.formula import nodes
from selparity.formula.design import Coding, FormulaDesign
from selparity.formula.evaluation import BUILT_IN, RowEvaluator, check_calls
from selparity.formula.nodes import Node
from selparity.formula.polynomials import Polynomials
from selparity.formula.terms import Terms
from selparity.io.columns import LOGICAL_LEVELS, Column, Contrasts, Dates, Factor
from selparity.problems.frames import TableSource
from selparity.problems.new_rows import FrozenState, MissingStateError
from selparity.problems.outline import list_prediction_variables, remove_rows, unwrap_variables


def encode_table(source: TableSource, term_mask: Flags) -> schema.StoredTable:
    """Return the stored form of the terms in `term_mask`, with the offsets and strata."""
    source = remove_rows(source, term_mask)
    design, layout, terms = source.design, source.design.layout, source.design.terms
    kept = np.flatnonzero(term_mask).tolist()
    codes = [node.code for node in terms.variables]
    state: dict[str, list[schema.StoredState]] = {}
    for key in sorted(source.fitted_state):
        state.setdefault(key[0], []).append(_encode_state(source.fitted_state[key]))
    return schema.StoredTable(
        kind="table",
        columns={name: _encode_column(values) for name, values in source.columns.items()},
        variables={
            codes[variable]: _encode_coding(design.codings[variable])
            for index in kept
            for variable in terms.terms[index]
        },
        terms=[
            schema.StoredTerm(
                variables=[codes[variable] for variable in terms.terms[index]],
                contrasted=[codes[variable] for variable in sorted(design.contrasts[index])],
                coefficients=list(layout.names[layout.starts[index] : layout.starts[index + 1]]),
            )
            for index in kept
        ],
        offsets=[node.code for node in unwrap_variables(terms.offsets)],
        offset_column=source.offset_column,
        strata=[node.code for node in unwrap_variables(terms.strata)],
        fitted_state=state,
    )


def decode_table(table: schema.StoredTable, has_intercept: bool) -> TableSource:
    """Return a source without rows. Raises ValueError if the fields contradict each other."""
    plain_columns = {node.code: node for node in map(nodes.make_column_node, table.columns)}

    def parse_variable(code: str) -> Node:
        return plain_columns.get(code) or _parse_expression(code, table)

    def wrap_variables(function: str, codes: list[str]) -> tuple[Node, ...]:
        return tuple(nodes.make_call_node(function, [parse_variable(code)]) for code in codes)

    if table.offset_column is not None and not table.offsets:
        raise ValueError("offset_column is set, but offsets is empty")
    indices = {code: index for index, code in enumerate(table.variables)}
    codings = dict(enumerate(map(_decode_coding, table.variables.values())))
    for term in table.terms:
        _check_term(
            term, {code: codings[indices[code]] for code in term.variables if code in indices}
        )
    terms = Terms(
        response=nodes.DOT,
        variables=tuple(map(parse_variable, table.variables)),
        terms=tuple(tuple(indices[code] for code in term.variables) for term in table.terms),
        intercept=has_intercept,
        offsets=wrap_variables("offset", table.offsets),
        strata=wrap_variables("strata", table.strata),
        code="",
    )
    layout = replace(
        Layout.from_columns(list(map(terms.get_label, terms.terms)), intercept=has_intercept),
        names=tuple(name for term in table.terms for name in term.coefficients),
        starts=np.cumsum([0, *(len(term.coefficients) for term in table.terms)], dtype=np.int64),
    )
    contrasts = [{indices[code] for code in term.contrasted} for term in table.terms]
    source = TableSource(
        design=FormulaDesign(terms=terms, codings=codings, contrasts=contrasts, layout=layout),
        columns={name: _decode_column(column) for name, column in table.columns.items()},
        fitted_state=FrozenState(
            ((code, index), _decode_state(value))
            for code, values in table.fitted_state.items()
            for index, value in enumerate(values)
        ),
        offset_column=table.offset_column,
    )
    _check_fitted_state(source)
    return source


def _parse_expression(code: str, table: schema.StoredTable) -> Node:
    from selparity.formula.parser import parse_formula  # slow to load

    _, node = parse_formula(f"y ~ {code}")
    check_calls(node)
    for name in node.list_columns():
        if name not in table.columns and name not in BUILT_IN:
            raise ValueError(f"{node.label} reads {name!r}, which is not among the columns")
    return node


def _check_term(term: schema.StoredTerm, codings: dict[str, Coding]) -> None:
    if list(codings) != term.variables or not set(term.contrasted) <= codings.keys():
        raise ValueError(f"the term {term.variables} repeats a variable or has an undeclared one")
    width = prod(
        len(coding.list_suffixes(code in term.contrasted)) if coding.levels else coding.width
        for code, coding in codings.items()
    )
    if width != len(term.coefficients):
        raise ValueError(
            f"the term {term.variables} has {width} columns, "
            f"but {len(term.coefficients)} coefficients"
        )


def _check_fitted_state(source: TableSource) -> None:
    """Evaluate each variable on a row of missing values, which reads all of its state."""
    columns = {
        name: replace(values, codes=np.array([-1]))
        if isinstance(values, Factor)
        else np.array([np.nan])
        for name, values in source.columns.items()
    }
    rows = RowEvaluator(columns, range(1), source.fitted_state)
    terms = source.design.terms
    widths = {node.code: source.design.codings[i].width for i, node in enumerate(terms.variables)}
    for node in list_prediction_variables(terms):
        try:
            values = rows.evaluate_all_rows(node)
            is_valid = widths.get(node.code, 1) == (
                len(values) if getattr(values, "ndim", 1) == 2 else 1
            )
        except InputError as error:  # any other cause is reported when it occurs in new rows
            is_valid = not isinstance(error.__context__, MissingStateError)
        except (TypeError, AttributeError, LookupError):
            is_valid = False
        if not is_valid:
            raise ValueError(f"fitted_state lacks valid values for {node.label}")


def _encode_column(values: Column) -> schema.StoredColumn:
    if not isinstance(values, Factor):
        return schema.StoredColumn(type="date" if isinstance(values, Dates) else "number")
    if values.logical:
        return schema.StoredColumn(type="logical")
    return schema.StoredColumn(type="text", spellings=list(values.levels))


def _decode_column(column: schema.StoredColumn) -> Column:
    if column.type in ("number", "date"):
        return np.empty(0).view(Dates if column.type == "date" else np.ndarray)
    is_logical = column.type == "logical"
    levels = LOGICAL_LEVELS if is_logical else tuple(column.spellings)
    return Factor(np.empty(0, np.int64), levels, logical=is_logical)


def _encode_coding(coding: Coding) -> schema.StoredVariable:
    contrasts = None
    if own := coding.own_contrasts:
        matrix = np.array(own.matrix, np.float64).tolist()
        contrasts = schema.StoredContrasts(labels=list(own.labels), matrix=matrix)
    return schema.StoredVariable(
        width=coding.width,
        levels=list(coding.levels),
        ordered=bool(coding.ordered),
        contrasts=contrasts,
    )


def _decode_coding(variable: schema.StoredVariable) -> Coding:
    own = variable.contrasts
    return Coding(
        width=variable.width,
        levels=tuple(variable.levels),
        ordered=variable.ordered,
        own_contrasts=Contrasts(tuple(map(tuple, own.matrix)), tuple(own.labels)) if own else None,
    )


def _encode_state(value: Any) -> Any:
    if isinstance(value, Polynomials):
        return schema.StoredPolynomials(
            centre=value.centre, shifts=list(value.shifts), norms=list(value.norms)
        )
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    return list(value) if isinstance(value, tuple) else value


def _decode_state(value: schema.StoredState) -> Any:
    if isinstance(value, schema.StoredPolynomials):
        if len(value.norms) != len(value.shifts) + 1 or min(value.norms) <= 0:
            raise ValueError("a polynomial basis needs positive norms, one more than its shifts")
        return Polynomials(value.centre, tuple(value.shifts), tuple(value.norms))
    return tuple(value) if isinstance(value, list) else value
