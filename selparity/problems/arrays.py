"""A validated problem from arrays. The common case is kept short, for small fits."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import pairwise
from math import isfinite
from typing import Any

import numpy as np

from selparity.core.arrays import Flags, Floats, Ints
from selparity.core.design_matrix import DenseMatrix
from selparity.core.errors import InputError, make_unknown_name_error
from selparity.core.family import Family
from selparity.core.limits import check_size
from selparity.core.problem import Layout, Problem
from selparity.core.sparse_matrix import SparseMatrix
from selparity.families.cox import SurvivalResponse
from selparity.problems.classes import encode_classes, label_classes
from selparity.problems.missing import MissingCounts, describe_dropped_rows, find_complete_rows
from selparity.problems.response import check_family, convert_records, encode_labels
from selparity.problems.sparse import as_sparse_matrix, is_sparse_matrix, iter_sparse_columns

_MAX_MAGNITUDE = 1e150  # sums of squares overflow beyond this
_FLOAT = np.dtype(np.float64)


def build_array_problem(
    X: Any,
    y: Any,
    *,
    family: str = "gaussian",
    names: Sequence[str] | None = None,
    weights: Any = None,
    offset: Any = None,
    strata: Any = None,
    folds: Any = None,
    force: Iterable[str] | None = (),
    ties: str = "efron",
    intercept: bool = True,
    name: str = "data",
) -> Problem:
    """Return the problem in which each column of `X` is a term; incomplete rows are dropped.

    `y` is (time, status) or (start, stop, status) for Cox models, and may be (successes, failures)
    for binomial ones.
    The columns are x1, x2, ... unless `names` says otherwise.
    """
    model_family = check_family(family, ties)
    row_arguments = {"weights": weights, "offset": offset, "strata": strata, "folds": folds}
    has_row_arguments = not (
        weights is None and offset is None and strata is None and folds is None
    )
    if has_row_arguments or type(X) is not np.ndarray:
        require_same_index({"X": X, "y": y, **row_arguments})
    is_sparse = type(X) is not np.ndarray and is_sparse_matrix(X)
    X = as_sparse_matrix(X) if is_sparse else as_matrix(X)
    rows, columns = X.shape
    intercept = intercept and model_family.has_intercept
    layout = _build_column_layout(columns, None if names is None else tuple(names), intercept)
    if y is None:
        raise InputError("the response y is missing")
    extra_fields: dict[str, Any] = {}
    if model_family.response_function:
        y = convert_records(y)
    if model_family.has_classes:
        y, extra_fields["levels"] = encode_classes(y)
    elif model_family.accepts_factor:
        y, extra_fields["modelled_level"] = encode_labels(y)
    given = {"X": X, "y": _as_response(y, rows)}
    if has_row_arguments:
        given |= collect_row_values(rows, **row_arguments)
    if has_row_arguments or not (
        has_finite_norm(X.data if is_sparse else X) and has_finite_norm(given["y"])
    ):
        kept, counts = find_complete_rows(_find_missing_values(given, layout), rows)
        if counts:
            given = {argument_name: values[kept] for argument_name, values in given.items()}
            extra_fields |= make_dropped_fields(kept, counts)
        for argument_name, values in given.items():
            require_finite(values, layout.names if argument_name == "X" else [argument_name], kept)
    return assemble_problem(
        given, layout, model_family, force, ties=ties, name=name, **extra_fields
    )


def assemble_problem(
    values: dict[str, Any],
    layout: Layout,
    family: Family,
    force: Iterable[str] | None,
    **extra_fields: Any,
) -> Problem:
    """Return the problem for complete, finite `values`, which are named as its fields are."""
    X = values["X"]
    if X.shape[0] < 2:
        raise InputError(f"too few rows: {X.shape[0]}")
    if len(values) > 2:
        _check_row_values(values)
    response = family.build_response(
        values.pop("y"),
        extra_fields.get("response_name", "y"),
        values.pop("strata", None),
        extra_fields.pop("ties"),
    )
    if family.has_classes:
        response = label_classes(response, extra_fields.pop("levels", ()), "offset" in values)
    if "clusters" in values:
        if not isinstance(response, SurvivalResponse):
            raise InputError(f"cluster() is not supported for the {family.name} family")
        values["row_ids"] = _encode_clusters(values.pop("clusters"), values.get("folds"))
        response = replace(response, clusters=values["row_ids"])
    del values["X"]
    design = DenseMatrix(X) if isinstance(X, np.ndarray) else SparseMatrix(X)
    layout = _force_terms(layout, force)
    return Problem(
        design=design, response=response, layout=layout, family=family, **values, **extra_fields
    )


def make_dropped_fields(kept: Flags, counts: MissingCounts) -> dict[str, Any]:
    """Return the problem's fields that record dropped rows, if enough rows are left."""
    kept_count = int(np.count_nonzero(kept))
    dropped_count = len(kept) - kept_count
    if kept_count < 2:
        dropped = describe_dropped_rows(dropped_count, counts)
        raise InputError(f"too few rows: {kept_count} left ({dropped})")
    return {"dropped_rows": dropped_count, "kept_rows": kept, "missing_counts": counts}


def require_same_index(arguments: Mapping[str, Any]) -> None:
    """Reject pandas objects whose indexes differ, because rows are paired by position."""
    indexes = [(name, value.index) for name, value in arguments.items() if hasattr(value, "iloc")]
    for (name, index), (other_name, other) in pairwise(indexes):
        if len(index) != len(other) or index.equals(other):  # the callers report shapes
            continue
        for row, (label, other_label) in enumerate(zip(index, other, strict=True), 1):
            if (label == other_label) is not True:
                raise InputError(
                    f"the indexes of {name} and {other_name} differ: row {row} is {label!r} in "
                    f"one and {other_label!r} in the other; align them, or pass "
                    f"{other_name}.to_numpy() to pair rows by position"
                )


def as_numbers(values: Any, argument_name: str) -> Floats:
    """Return `values` as a C-contiguous float64 array, copied only if necessary."""
    if type(values) is np.ndarray and values.dtype == _FLOAT and values.flags.carray:
        return values
    if hasattr(values, "toarray"):
        check_size(argument_name, *values.shape)
        values = values.toarray()
    try:
        array = np.asarray(values)
        if array.dtype.kind in "cmM":
            raise TypeError(f"it holds {array.dtype}")
        if array.ndim == 2:
            check_size(argument_name, *array.shape)
        numbers = np.array(array, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{argument_name} must be an array of numbers: {error}") from None
    if type(values).__name__ == "MaskedArray":
        numbers[np.ma.getmaskarray(values)] = np.nan
    return numbers


def as_matrix(X: Any) -> Floats:
    matrix = as_numbers(X, "X")
    if matrix.ndim == 1:
        matrix = matrix[:, None]
    if matrix.ndim != 2 or not matrix.shape[1]:
        raise InputError(f"X must have rows and at least one column, not the shape {matrix.shape}")
    check_size("X", *matrix.shape)
    return matrix


def collect_row_values(rows: int, **given: Any) -> dict[str, Floats]:
    """Return those of the weights, offset, strata and folds that are given, NaN where missing."""
    values = {}
    for argument_name, column in given.items():
        if column is None:
            continue
        labelled = argument_name in ("strata", "folds")
        values[argument_name] = (
            _encode_group_labels(column) if labelled else as_numbers(column, argument_name)
        )
        if values[argument_name].shape != (rows,):
            raise InputError(
                f"{argument_name} must have one value for each of the {rows} rows, "
                f"not the shape {values[argument_name].shape}"
            )
    return values


def has_finite_norm(values: Floats) -> bool:
    """Return, without a temporary array, whether the sum of squares is finite."""
    return isfinite(np.vdot(values, values))


def require_finite(values: Any, names: Sequence[str], kept: Flags) -> None:
    """Reject infinite or huge values; `kept` marks these rows among the user's."""
    is_sparse = is_sparse_matrix(values)
    if has_finite_norm(values.data if is_sparse else values):
        return
    columns = (
        iter_sparse_columns(values, lambda entries: ~(np.abs(entries) < _MAX_MAGNITUDE))
        if is_sparse
        else enumerate(values.reshape(len(values), -1).T)
    )
    for index, column in columns:
        for row in np.flatnonzero(~(np.abs(column) < _MAX_MAGNITUDE))[:1]:
            value, name = column[row], names[min(index, len(names) - 1)]
            reason = "not a number" if np.isnan(value) else "infinite"
            reason = f"too large to square ({value:g})" if isfinite(value) else reason
            raise InputError(f"{name} is {reason} in row {np.flatnonzero(kept)[row] + 1}")


def _as_response(y: Any, rows: int) -> Floats:
    values = as_numbers(y, "y")
    if values.ndim == 2 and values.shape[1] == 1:
        values = values[:, 0]
    if values.ndim not in (1, 2) or len(values) != rows:
        raise InputError(f"X has {rows} rows, but y has the shape {values.shape}")
    return values


def _encode_group_labels(labels: Any) -> Floats:
    array = np.asarray(labels)
    if array.dtype.kind in "biuf":
        return as_numbers(labels, "labels")
    from pandas import factorize

    codes = factorize(array.ravel(), sort=True)[0].reshape(array.shape)
    return np.where(codes < 0, np.nan, codes)


def _find_missing_values(given: dict[str, Floats], layout: Layout) -> Iterator[tuple[str, Flags]]:
    for argument_name, values in given.items():
        if is_sparse_matrix(values):
            columns = iter_sparse_columns(values, np.isnan)
            yield from ((layout.names[index], np.isnan(column)) for index, column in columns)
            continue
        if has_finite_norm(values):
            continue
        missing = np.isnan(values).reshape(len(values), -1)
        if argument_name == "X":
            yield from ((layout.names[i], missing[:, i]) for i in np.flatnonzero(missing.any(0)))
        else:
            yield argument_name, np.asarray(missing.any(axis=1))


def _check_row_values(values: dict[str, Any]) -> None:
    if "weights" in values:
        least, most = values["weights"].min(), values["weights"].max()
        if least < 0 or most == 0:
            raise InputError(
                f"weights cannot be negative, as {least:g} is" if least else "all weights are zero"
            )
    if "strata" in values:
        values["strata"] = _compute_dense_ranks(values["strata"])
    if "folds" in values:
        values["folds"] = _compute_dense_ranks(values["folds"]) + 1
        if values["folds"].max() < 2:
            raise InputError("folds must name at least two folds")


def _encode_clusters(labels: Floats, folds: Ints | None) -> Ints:
    """Return codes from 0 by first appearance."""
    _, first_rows, inverse = np.unique(labels, return_index=True, return_inverse=True)
    if len(first_rows) < 2:
        raise InputError("cluster() needs 2 or more clusters; got 1")
    if folds is not None and (is_split := folds != folds[first_rows][inverse]).any():
        raise InputError(
            f"folds must be the same in all rows of a cluster, but differs in "
            f"{len(np.unique(inverse[is_split])):,} of {len(first_rows):,} clusters"
        )
    return first_rows.argsort().argsort()[inverse].astype(np.int64)


def _compute_dense_ranks(labels: Floats) -> Ints:
    return np.unique(labels, return_inverse=True)[1].astype(np.int64)


@lru_cache(maxsize=64)
def _build_column_layout(count: int, names: tuple[str, ...] | None, intercept: bool) -> Layout:
    if names is None:
        names = tuple(f"x{number}" for number in range(1, count + 1))
    if not len(names) == len(set(names)) == count:
        raise InputError(f"names must be {count} different names, one for each column of X")
    return Layout.from_columns(names, intercept=intercept)


def _force_terms(layout: Layout, force: Iterable[str] | None) -> Layout:
    """Force these terms and, as marginality demands, the terms that they contain."""
    requested = () if force is None else (force,) if isinstance(force, str) else tuple(force)
    if not requested:
        return layout
    exact = {term: index for index, term in enumerate(layout.terms)}
    normalised = {_normalise_term(term): index for term, index in exact.items()}
    forced = layout.forced.copy()
    for term in map(str, requested):
        index = exact.get(term, normalised.get(_normalise_term(term)))
        if index is None:
            raise make_unknown_name_error("term to force", term, layout.terms)
        forced[index] = True
    lower, higher = layout.margins.T
    forced[lower[forced[higher]]] = True
    return replace(layout, forced=forced)


def _normalise_term(term: str) -> tuple[str, ...]:
    return tuple(sorted(term.replace(" ", "").replace("`", "").split(":")))
