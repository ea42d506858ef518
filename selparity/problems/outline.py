"""What prediction needs of a problem: its terms, column types and fitted state, but no rows."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from selparity.core.arrays import Flags
from selparity.formula import outcome
from selparity.formula.nodes import Node, NodeKind
from selparity.formula.terms import Terms
from selparity.io.columns import Column, Dates, Factor, as_text
from selparity.problems.frames import TableSource
from selparity.problems.new_rows import parse_logical

# These reveal no level of their column but the constants that they name.
_COMPARISONS = ("is.na", "==", "!=", "%in%")


def remove_rows(source: TableSource, term_mask: Flags | None = None) -> TableSource:
    """Return `source` with zero rows of the columns that prediction from `term_mask` reads."""
    variables = list_prediction_variables(source.design.terms, term_mask)
    parts = [part for node in variables for part in node.iter_nodes()]
    codes = {part.code for part in parts}
    names = {part.value for part in parts if part.kind is NodeKind.COLUMN}
    compared = _find_compared_values(variables)
    return replace(
        source,
        columns={
            name: _make_empty_column(values, compared.get(name))
            for name, values in source.columns.items()
            if name in names
        },
        fitted_state={key: value for key, value in source.fitted_state.items() if key[0] in codes},
    )


def list_prediction_variables(terms: Terms, term_mask: Flags | None = None) -> list[Node]:
    """Return the variables of the terms in `term_mask`, of the offsets and of the strata."""
    kept = terms.terms if term_mask is None else [terms.terms[i] for i in np.flatnonzero(term_mask)]
    indices = dict.fromkeys(index for term in kept for index in term)
    return [
        *(terms.variables[index] for index in indices),
        *unwrap_variables([*terms.offsets, *terms.strata]),
    ]


def unwrap_variables(wrappers: Iterable[Node]) -> list[Node]:
    """Return the arguments of calls such as offset() and strata()."""
    return [node for wrapper in wrappers for node in outcome.get_wrapped_variables(wrapper)]


def _find_compared_values(variables: list[Node]) -> dict[str, set[float | None]]:
    """Return, for each column that occurs only in comparisons, the constants in those."""
    compared: dict[str, set[float | None]] = defaultdict(set)
    others = {node.value for node in variables if node.kind is NodeKind.COLUMN}
    for parent in (part for node in variables for part in node.iter_nodes()):
        names = [arg.value for arg in parent.args if arg.kind is NodeKind.COLUMN]
        if not parent.is_call_to(*_COMPARISONS):
            others.update(names)
            continue
        constants = [part for part in parent.iter_nodes() if part.kind is NodeKind.CONSTANT]
        for name in names:
            compared[name].update(parse_logical(as_text(part.value)) for part in constants)
    return {name: values for name, values in compared.items() if name not in others}


def _make_empty_column(values: Column, compared: set[float | None] | None) -> Column:
    """Keep the type, and the levels that type inference could read as numbers or logicals."""
    if not isinstance(values, Factor):
        empty: Any = np.empty(0)
        return empty.view(Dates) if isinstance(values, Dates) else empty
    levels = [
        level
        for level in values.levels
        if (number := parse_logical(level)) is not None
        and (compared is None or values.logical or number in compared)
    ]
    return Factor(np.empty(0, np.int64), tuple(levels), logical=values.logical)
