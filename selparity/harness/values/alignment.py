"""Matching of names, labels and key columns, and the restructuring of values that it needs."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from selparity.core.values import (
    SECONDS_PER_DAY,
    Array,
    Frame,
    Record,
    SparseMatrix,
    Value,
    normalize_name,
)


@dataclass(frozen=True, slots=True)
class Alignment:
    """Indices into each side. `candidate[i]` matches `reference[i]`, in the reference's order."""

    candidate: list[int]
    reference: list[int]
    candidate_only: list[int]
    reference_only: list[int]


def align_keys(candidate: Sequence[Hashable], reference: Sequence[Hashable]) -> Alignment:
    """Match equal keys; repeated ones match in order of occurrence."""
    first, second = _index_occurrences(candidate), _index_occurrences(reference)
    common = [key for key in second if key in first]
    return Alignment(
        [first[key] for key in common],
        [second[key] for key in common],
        [index for key, index in first.items() if key not in second],
        [index for key, index in second.items() if key not in first],
    )


def align_names(candidate: list[str], reference: list[str]) -> Alignment:
    """Treat `.` and `_` as the same, except in names that would then be ambiguous."""
    ambiguous = {
        key
        for names in (candidate, reference)
        for key, count in Counter(map(normalize_name, set(names))).items()
        if count > 1
    }
    first, second = (
        [name if (key := normalize_name(name)) in ambiguous else key for name in names]
        for names in (candidate, reference)
    )
    return align_keys(first, second)


def _index_occurrences(keys: Sequence[Hashable]) -> dict[Hashable, int]:
    counts: Counter[Hashable] = Counter()
    indices: dict[Hashable, int] = {}
    for index, key in enumerate(keys):
        counts[key] += 1
        indices[key, counts[key]] = index
    return indices


def get_comparable_values(array: Array) -> np.ndarray:
    """Return dense values with NaN or None where missing, and dates in seconds."""
    values = array.values
    if values.dtype != object and array.missing is not None and array.missing.any():
        values = np.where(array.missing, np.nan, values)
    return np.asarray(values * SECONDS_PER_DAY if array.kind == "date" else values)


def get_row_keys(frame: Frame, key_names: Sequence[str]) -> list[tuple[Any, ...]] | None:
    """Return each row's values in the key columns, or None if the frame lacks one of them."""
    named = [*frame.index_levels.items(), *zip(frame.names or [], frame.items, strict=False)]
    available = {normalize_name(name): column for name, column in named}
    columns = []
    for name in key_names:
        column = available.get(normalize_name(name))
        if not isinstance(column, Array) or len(column.values.shape) != 1:
            return None
        items = get_comparable_values(column).tolist()
        columns.append([None if item != item else item for item in items])  # NaN is missing
    return list(zip(*columns, strict=True))


def move_index_to_columns(frame: Frame, key_names: Sequence[str]) -> Frame:
    """Turn the index levels that are keys into columns."""
    keys = set(map(normalize_name, key_names)) - set(map(normalize_name, frame.names or []))
    levels = {
        name: each for name, each in frame.index_levels.items() if normalize_name(name) in keys
    }
    names = [*levels, *(frame.names or [])]
    return replace(frame, items=[*levels.values(), *frame.items], names=names)


def take_indices(value: Value, indices: list[int], axis: int = 0) -> Value:
    """Return the elements, rows or items of `value` at `indices`."""
    result = value
    if isinstance(value, Frame):
        labels = value.row_labels and [value.row_labels[index] for index in indices]
        columns = [take_indices(column, indices) for column in value.items]
        result = Frame(columns, value.names, len(indices), labels)
    elif isinstance(value, Record):
        names = value.names and [value.names[index] for index in indices]
        result = Record([value.items[index] for index in indices], names)
    elif isinstance(value, Array) and indices != list(range(value.values.shape[axis])):
        result = replace(value, values=_take_values(value.values, indices, axis))
        if value.missing is not None:
            result.missing = value.missing.take(indices, axis)
        if axis in value.labels:
            result.labels = value.labels | {axis: [value.labels[axis][each] for each in indices]}
    result.attributes = value.attributes
    return result


def _take_values(values: Any, indices: list[int], axis: int) -> Any:
    if not isinstance(values, SparseMatrix):
        return values.take(indices, axis)
    from scipy.sparse import csc_array

    matrix = csc_array((values.data, (values.rows, values.columns)), values.shape)
    taken = (matrix[:, indices] if axis else matrix[indices, :]).sorted_indices().tocoo()
    return SparseMatrix(taken.shape, taken.row, taken.col, taken.data)


def split_array(array: Array, axis: int = 0) -> Record:
    """Return the elements of a vector, or the slices of a dense array along `axis`."""
    labels = {k - (k > axis): each for k, each in array.labels.items() if k != axis}
    items: list[Value] = []
    for index in range(array.values.shape[axis]):
        part = (*[slice(None)] * axis, index if array.values.ndim > 1 else slice(index, index + 1))
        missing = None if array.missing is None else array.missing[part]
        items.append(replace(array, values=array.values[part], missing=missing, labels=labels))
    return Record(items, array.labels.get(axis))


def convert_matrix_to_frame(matrix: Array) -> Frame:
    columns = split_array(replace(matrix, labels={}), axis=1).items
    return Frame(columns, matrix.labels.get(1), matrix.values.shape[0], matrix.labels.get(0))


def gather_nonzero_entries(first: Array, second: Array) -> tuple[np.ndarray, Any, Any]:
    """Return the flat indices where either matrix is nonzero, and each one's values there."""
    entries = []
    for array in (first, second):
        matrix = array.values
        if isinstance(matrix, SparseMatrix):
            flat = matrix.rows.astype(np.int64) * matrix.shape[1] + matrix.columns
            entries.append((flat, matrix.data))
        else:
            dense = get_comparable_values(array)
            entries.append((np.flatnonzero(dense), dense[dense != 0]))
    union = np.union1d(entries[0][0], entries[1][0])
    gathered = [np.zeros(len(union), data.dtype) for _, data in entries]
    for values, (flat, data) in zip(gathered, entries, strict=True):
        values[np.searchsorted(union, flat)] = data
    return union, gathered[0], gathered[1]
