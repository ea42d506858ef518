"""A fitted problem's design on new rows, with the fitted levels and transformations."""

from typing import Any, Protocol

import numpy as np

from selparity.core.arrays import Floats
from selparity.core.errors import InputError
from selparity.core.family import Family
from selparity.core.problem import Layout, Source
from selparity.formula import nodes, outcome
from selparity.formula.evaluation import RowEvaluator
from selparity.formula.values import is_logical, to_numbers
from selparity.io.columns import LOGICAL_LEVELS, Column, Dates, Factor, as_factor
from selparity.problems import arrays
from selparity.problems.frame_columns import FrameColumns
from selparity.problems.frames import TableSource, select_complete_rows
from selparity.problems.sparse import as_sparse_matrix, is_sparse_matrix

_LOGICAL_SPELLINGS = {"f": 0.0, "false": 0.0, "t": 1.0, "true": 1.0}


class FittedDesign(Protocol):
    """The members of a `Problem` that prediction reads; none of them needs a row."""

    @property
    def family(self) -> Family: ...
    @property
    def layout(self) -> Layout: ...
    @property
    def source(self) -> Source | None: ...
    @property
    def offset(self) -> Floats | None: ...  # only whether it is None


class MissingStateError(ValueError):
    """A function asked for a value that it did not compute from the fitted table."""


class FrozenState(dict[Any, Any]):
    """A fitted state that claims to have every key, so that none is computed from new rows."""

    def __contains__(self, key: object) -> bool:
        return True

    def __missing__(self, key: Any) -> None:
        raise MissingStateError("its column has another type than in the fitted table")


def compute_linear_predictor(
    problem: FittedDesign, slopes: Floats, new: Any, offset: Any = None
) -> Floats:
    """Return `X @ slopes + offset` for a data frame or a matrix; NaN for an incomplete row.

    Only the columns of terms with non-zero slopes are required.
    """
    source = problem.source
    if isinstance(source, TableSource):
        if not hasattr(new, "columns"):
            raise InputError(
                "this model was fitted to a table, so it predicts from a table: give a data "
                "frame or a dict of columns, not an array without column names"
            )
        return _predict_table(source, slopes, new, offset)
    if (offset is None) != (problem.offset is None):
        raise InputError("pass an offset for the new rows if, and only if, the fit had one")
    arrays.require_same_index({"the new rows": new, "offset": offset})
    is_sparse = is_sparse_matrix(new)
    X: Any = as_sparse_matrix(new) if is_sparse else arrays.as_matrix(new)
    if X.shape[1] != len(slopes):
        raise InputError(f"the fit has {len(slopes)} columns, but the new rows have {X.shape[1]}")
    used = np.flatnonzero(slopes)
    X = X[:, used]
    kept = np.ones(X.shape[0], np.bool_)
    kept[X.indices[np.isnan(X.data)] if is_sparse else np.isnan(X).any(axis=1)] = False
    arrays.require_finite(X[kept], [problem.layout.names[column] for column in used], kept)
    offsets = arrays.collect_row_values(len(kept), offset=offset).get("offset", 0.0)
    return np.asarray(X @ slopes[used] + offsets)


def _predict_table(source: TableSource, slopes: Floats, frame: Any, offset: Any) -> Floats:
    design, terms, table = source.design, source.design.terms, FrameColumns(frame)
    offsets = [outcome.get_wrapped_variables(node)[0] for node in terms.offsets]
    # The `offset` argument of the fit is the last of the formula's offsets.
    added = []
    if offset is not None:
        if source.offset_column is None:
            cause = "takes its offset from the new table" if offsets else "has no offset"
            raise InputError(f"this fit {cause}; do not pass offset")
        added = [str(table.add_column("offset", offset, reserved=source.columns))]
        offsets[-1] = nodes.make_column_node(added[0])
    elif source.offset_column not in (None, *table.headers):
        raise InputError(
            f"the fit had an offset: pass offset, or give a column {source.offset_column!r}"
        )
    is_needed = np.logical_or.reduceat(slopes != 0, design.layout.starts[:-1])
    variables = [terms.variables[v] for t in np.flatnonzero(is_needed) for v in terms.terms[t]]
    variables += offsets
    names = [name for node in variables for name in node.list_columns() if name in source.columns]
    columns = table.read_columns([*names, *added])
    for name in dict.fromkeys(names):
        columns[name] = convert_to_fitted_type(name, columns[name], source.columns[name])
    rows, kept, _ = select_complete_rows(
        RowEvaluator(columns, range(len(frame)), FrozenState(source.fitted_state)), variables
    )
    predictor = np.full(len(frame), np.nan)
    if len(rows):
        X = design.build_matrix(rows, is_needed) if len(slopes) else np.empty((len(rows), 0))
        total_offset = outcome.evaluate_offset(offsets, rows)
        arrays.require_finite(X, design.layout.names, kept)
        arrays.require_finite(total_offset, ["the offset"], kept)
        predictor[kept] = X @ slopes + total_offset
    return predictor


def convert_to_fitted_type(name: str, new: Column, fitted: Column) -> Column:
    """Undo type inference on few rows, which reads the level F as FALSE and 01 as 1.

    A value that has no counterpart, or several, is left to be reported as unseen.
    """
    if not isinstance(fitted, Factor):
        if not isinstance(new, Factor):
            if isinstance(new, Dates) != isinstance(fitted, Dates) and not np.isnan(new).all():
                raise InputError(
                    f"column {name} must hold {'dates' if isinstance(fitted, Dates) else 'numbers'}"
                    ", as in the fitted table"
                )
            return new
        if new.logical:
            return np.asarray(to_numbers(new))
        new = new.with_levels(new.list_used_levels())
        numbers = [_parse_number(level) for level in new.levels]
        return new if None in numbers else np.array([*numbers, np.nan])[new.codes]
    if isinstance(new, Factor) and new.logical == fitted.logical:
        return new
    parse = parse_logical if is_logical(new) or fitted.logical else _parse_number
    spellings: dict[float | None, list[str]] = {}
    for level in fitted.levels:
        spellings.setdefault(parse(level), []).append(level)
    spellings.pop(None, None)
    factor = as_factor(new)
    matches = [spellings.get(parse(level), []) for level in factor.levels]
    names = [
        match[0] if len(match) == 1 else level
        for level, match in zip(factor.levels, matches, strict=True)
    ]
    factor = Factor(factor.codes, tuple(names))
    if fitted.logical and set(names) <= set(LOGICAL_LEVELS):
        return Factor(factor.map_codes(LOGICAL_LEVELS), LOGICAL_LEVELS, logical=True)
    return factor


def _parse_number(text: str) -> float | None:
    try:
        return float(text)
    except ValueError:
        return None


def parse_logical(text: str) -> float | None:
    return _LOGICAL_SPELLINGS.get(text.casefold(), _parse_number(text))
