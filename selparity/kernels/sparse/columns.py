"""A training set's sparse columns, scaled to unit deviation, and their products with vectors."""

import math
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from selparity.core.arrays import Floats, Ints
from selparity.kernels.jit import njit_cached, njit_inline, njit_inline_vectorised

_MAX_UNCENTRED_MEAN = 3.0  # in deviations; beyond it, 90% of the weight is on non-zeros


class SparseColumns(NamedTuple):
    """Column j is `(x - shifts[j]) / scales[j]`, in compressed sparse column format.

    Centring would fill in the zeros, so a solver must centre implicitly. Only a column whose mean
    is so large that this would lose digits is shifted. A constant column has scale 0 and no entry.
    """

    starts: NDArray[np.uint64]
    rows: NDArray[np.uint32]
    values: Floats
    shifts: Floats
    scales: Floats  # the weighted deviations about the means, with divisor n


@njit_cached
def scale_columns(
    starts: NDArray[np.int32], rows: NDArray[np.int32], values: Floats,
    row_indices: Ints, weights: Floats, may_shift: bool,
) -> SparseColumns:  # fmt: skip
    """Scale a CSC matrix. Its row i becomes row `row_indices[i]`, or is left out if that is -1.

    `weights` are positive, and in the new order of the rows.
    """
    n, p = len(weights), len(starts) - 1
    shifts, scales, new_starts = np.empty(p), np.empty(p), np.empty(p + 1, np.uint64)
    weight_sum, entry_count = 0.0, 0
    for i in range(n):
        weight_sum += weights[i]
    # Rows are left out by a weight of 0, because a branch would often be mispredicted.
    row_weights = np.empty(len(row_indices))
    for i in range(len(row_indices)):
        row_weights[i] = weights[row_indices[i]] if row_indices[i] >= 0 else 0.0
    for j in range(p):
        first, end = starts[j], starts[j + 1]
        count, mean, scales[j] = _compute_moments(
            rows[first:end], values[first:end], row_weights, n, weight_sum
        )
        is_shifted = may_shift and abs(mean) > _MAX_UNCENTRED_MEAN * scales[j] > 0
        shifts[j], new_starts[j] = mean if is_shifted else 0.0, entry_count
        entry_count += n if is_shifted else count if scales[j] > 0 else 0
    new_starts[p] = entry_count

    # An entry that is left out is written too, and the next one replaces it.
    new_rows, new_values = np.empty(entry_count + 1, np.uint32), np.empty(entry_count + 1)
    for j in range(p):
        position, shift, scale = new_starts[j], shifts[j], scales[j]
        for i in range(np.uint64(n if shift else 0)):
            new_rows[position + i], new_values[position + i] = i, -shift / scale
        for entry in range(np.uint64(starts[j]), np.uint64(starts[j + (scale > 0)])):
            row, value = row_indices[np.uint32(rows[entry])], (values[entry] - shift) / scale
            if not shift:
                new_rows[position], new_values[position] = np.uint32(max(row, 0)), value
                position += np.uint64(row >= 0)
            elif row >= 0:
                new_values[position + np.uint64(row)] = value
    return SparseColumns(new_starts, new_rows[:-1], new_values[:-1], shifts, scales)


@njit_inline
def _compute_moments(
    rows: NDArray[np.int32], values: Floats, weights: Floats, n: int, weight_sum: float
) -> tuple[int, float, float]:
    """Return a column's count of entries of positive weight, its mean and its deviation."""
    count, stored_weight, mean = 0, 0.0, 0.0
    for entry in range(len(rows)):
        weight = weights[np.uint32(rows[entry])]
        count, stored_weight = count + (weight > 0), stored_weight + weight
        mean += weight * values[entry]
    mean /= weight_sum
    squares = max(weight_sum - stored_weight, 0.0) * mean**2 if count < n else 0.0
    for entry in range(len(rows)):
        deviation = values[entry] - mean
        squares += weights[np.uint32(rows[entry])] * deviation * deviation
    least, most = math.inf, -math.inf
    for entry in range(len(rows) if count == n else 0):
        if weights[rows[entry]] > 0:
            least, most = min(least, values[entry]), max(most, values[entry])
    return count, mean, 0.0 if least == most else math.sqrt(squares / weight_sum)


@njit_inline_vectorised
def compute_column_dot(columns: SparseColumns, j: int, vector: Floats) -> float:
    rows, values, total = columns.rows, columns.values, 0.0
    for entry in range(columns.starts[j], columns.starts[j + 1]):
        total += values[entry] * vector[rows[entry]]
    return total


@njit_inline_vectorised
def add_column(columns: SparseColumns, j: int, multiple: float, vector: Floats) -> None:
    rows, values = columns.rows, columns.values
    for entry in range(columns.starts[j], columns.starts[j + 1]):
        vector[rows[entry]] += multiple * values[entry]


@njit_inline_vectorised
def compute_column_sums(columns: SparseColumns, j: int, weights: Floats) -> tuple[float, float]:
    """Return the weighted sums of column j's values and of their squares."""
    rows, values, total, squares = columns.rows, columns.values, 0.0, 0.0
    for entry in range(columns.starts[j], columns.starts[j + 1]):
        term = values[entry] * weights[rows[entry]]
        total += term
        squares += term * values[entry]
    return total, squares
