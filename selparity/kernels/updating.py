"""Least-squares models that add and drop columns by orthogonal updates of a factor.

In each slot, the k columns in the model are triangular in the factor's first k rows. So what lies
below row k in any other column, y included, is its residual on the model.
"""

import math
from typing import NamedTuple

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.kernels.jit import njit_inline, njit_inline_vectorised, njit_internal
from selparity.kernels.literals import ZERO
from selparity.kernels.polling import check_interrupt
from selparity.kernels.reduction import ReducedFactors
from selparity.kernels.simd import LANES, broadcast_scalar, load_vector, store_vector

OUT, IN, ALIASED, IGNORED = 0, 1, 2, 3
ALIASING_TOLERANCE = 1e-7  # lm's, on a column's residual relative to its uncentred length
EXACT_FIT_TOLERANCE = 1e-20  # of the null model's RSS; a smaller RSS is rounding error


class Models(NamedTuple):
    """Models side by side in slots: on all rows, on training sets, or after a trial move."""

    columns: Floats  # (slots, p + 1, m)
    # Row a is the model's a-th orthonormal vector: its coefficients on the p columns (so the
    # inverse of the triangle), then its values on the held-out rows.
    basis: Floats  # (slots, min(p, m), p + h)
    held: Floats  # (slots, p + 1, h)
    limits: Floats  # (slots, p + 1): squared lengths at which a column is aliased, or y is fitted
    roles: Ints  # (slots, p)
    order: Ints  # (slots, min(p, m)): the columns in the model
    rank: Ints  # (slots,), without the intercept


@njit_internal
def allocate_models(slots: int, p: int, m: int, h: int) -> Models:
    return Models(
        np.empty((slots, p + 1, m)),
        np.empty((slots, min(p, m), p + h)),
        np.empty((slots, p + 1, h)),
        np.empty((slots, p + 1)),
        np.empty((slots, p), np.int64),
        np.empty((slots, min(p, m)), np.int64),
        np.empty(slots, np.int64),
    )


@njit_inline
def load_factor(models: Models, slot: int, reduced: ReducedFactors, index: int) -> None:
    """Put the empty model on one factor into a slot."""
    p = models.roles.shape[1]
    for j in range(p + 1):
        for i in range(models.columns.shape[2]):
            models.columns[slot, j, i] = reduced.columns[index, j, i]
    for j in range(p):
        models.limits[slot, j] = ALIASING_TOLERANCE**2 * reduced.squares[index, j]
        models.roles[slot, j] = OUT
    models.rank[slot] = 0
    models.limits[slot, p] = EXACT_FIT_TOLERANCE * compute_residual_squares(models, slot, p)


@njit_inline_vectorised
def compute_residual_squares(models: Models, slot: int, column: int) -> float:
    total = 0.0
    # Unsigned indices cannot wrap round, which lets such loops be vectorised.
    for i in range(np.uint64(models.rank[slot]), np.uint64(models.columns.shape[2])):
        total += models.columns[slot, column, i] ** 2
    return total


@njit_inline_vectorised
def add_column(models: Models, slot: int, column: int, first: int, last: int, entry: int) -> None:
    """Add a column, or mark it as aliased.

    Only y, the columns `first:last` and the basis from `entry` on are kept up to date.
    """
    check_interrupt((last - first + 20) * models.columns.shape[2])
    columns, basis, k = models.columns, models.basis, models.rank[slot]
    p, top, end = models.roles.shape[1], np.uint64(k), np.uint64(columns.shape[2])
    squares = compute_residual_squares(models, slot, column)
    if squares <= models.limits[slot, column]:
        models.roles[slot, column] = ALIASED
        return
    models.roles[slot, column] = IN
    while columns[slot, column, end - np.uint64(1)] == 0:
        end -= np.uint64(1)
    pivot = columns[slot, column, k]
    if end > k + 1:
        pivot = -math.copysign(math.sqrt(squares), pivot)
        columns[slot, column, k] -= pivot
        scale = 1.0 / pivot / columns[slot, column, k]
        for j in range(first, last + 1):
            other = p if j == last else j
            if other == p or models.roles[slot, other] in (OUT, ALIASED):
                projection = 0.0
                for i in range(top, end):
                    projection += columns[slot, column, i] * columns[slot, other, i]
                projection *= scale
                for i in range(top, end):
                    columns[slot, other, i] += projection * columns[slot, column, i]
        for i in range(top, end):
            columns[slot, column, i] = 0.0
        columns[slot, column, k] = pivot

    start, stop = np.uint64(entry), np.uint64(basis.shape[2])
    for j in range(entry, p):
        basis[slot, k, j] = (j == column) / pivot
    for i in range(models.held.shape[2]):
        basis[slot, k, p + i] = models.held[slot, column, i] / pivot
    for a in range(k):
        multiplier = columns[slot, column, a] / pivot
        for i in range(start, stop):
            basis[slot, k, i] -= multiplier * basis[slot, a, i]
    models.order[slot, k] = column
    models.rank[slot] = k + 1


@njit_inline_vectorised
def _rotate_entries(factor: Floats, column: int, row: int, cosine: float, sine: float) -> None:
    j, top, bottom = np.uint64(column), np.uint64(row), np.uint64(row + 1)
    upper, lower = factor[j, top], factor[j, bottom]
    factor[j, top], factor[j, bottom] = cosine * upper + sine * lower, cosine * lower - sine * upper


@njit_inline_vectorised
def drop_column(models: Models, slot: int, column: int) -> None:
    """Drop a column, rotating the later ones back into a triangle."""
    columns, basis, order = models.columns, models.basis, models.order
    was_included = models.roles[slot, column] == IN
    models.roles[slot, column] = OUT
    if not was_included:
        return
    k = models.rank[slot] = models.rank[slot] - 1
    index = 0
    while order[slot, index] != column:
        index += 1
    p, first, last = models.roles.shape[1], column, column
    for j in range(p):
        if models.roles[slot, j] in (OUT, ALIASED):
            first, last = min(first, j), max(last, j)
    factor = columns[slot]
    for a in range(index, k):
        moved = order[slot, a] = order[slot, a + 1]
        length = math.sqrt(columns[slot, moved, a] ** 2 + columns[slot, moved, a + 1] ** 2)
        cosine, sine = columns[slot, moved, a] / length, columns[slot, moved, a + 1] / length
        for later in range(np.uint64(a + 1), np.uint64(k + 1)):  # earlier columns are 0 there
            _rotate_entries(factor, order[slot, later], a, cosine, sine)
        for j in range(first, last + 1):
            if models.roles[slot, j] in (OUT, ALIASED):
                _rotate_entries(factor, j, a, cosine, sine)
        _rotate_entries(factor, p, a, cosine, sine)
        columns[slot, moved, a + 1] = 0.0
        for i in range(basis.shape[2]):
            upper, lower = basis[slot, a, i], basis[slot, a + 1, i]
            basis[slot, a, i] = cosine * upper + sine * lower
            basis[slot, a + 1, i] = cosine * lower - sine * upper
    for a in range(k):
        basis[slot, a, column] = 0.0


@njit_inline
def move_columns(models: Models, slot: int, first: int, last: int, adding: bool) -> None:
    """Add or drop the columns `first:last`. A drop can free columns that were aliased."""
    p = models.roles.shape[1]
    for column in range(first, last):
        if adding:
            add_column(models, slot, column, ZERO, p, ZERO)
        else:
            drop_column(models, slot, column)
    for column in range(0 if adding else p):
        if models.roles[slot, column] == ALIASED:
            add_column(models, slot, column, ZERO, p, ZERO)


@njit_inline
def try_columns(models: Models, slot: int, trial: int, first: int, last: int, adding: bool) -> None:
    """Make a move on a copy of a slot; an addition copies no more than its score needs."""
    p, k = models.roles.shape[1], models.rank[slot]
    low, high, entry = (first, last, p) if adding else (0, p, 0)
    for j in range(low, high + 1):
        column = p if j == high else j
        models.limits[trial, column] = models.limits[slot, column]
        if column < p:
            models.roles[trial, column] = models.roles[slot, column]
        for i in range(models.columns.shape[2]):
            models.columns[trial, column, i] = models.columns[slot, column, i]
        for i in range(models.held.shape[2]):
            models.held[trial, column, i] = models.held[slot, column, i]
    for a in range(k):
        models.order[trial, a] = models.order[slot, a]
        for i in range(entry, models.basis.shape[2]):
            models.basis[trial, a, i] = models.basis[slot, a, i]
    models.rank[trial] = k
    if adding:
        for column in range(first, last):
            add_column(models, trial, column, first, last, entry)
    else:
        move_columns(models, trial, first, last, adding)


@njit_inline_vectorised
def evaluate_addition(models: Models, slot: int, column: int) -> tuple[float, float, bool]:
    """Return the RSS and slope if one column were added, and whether it is not aliased."""
    columns, y = models.columns, models.roles.shape[1]
    top, end = np.uint64(models.rank[slot]), np.uint64(columns.shape[2])
    squares = projection = rss = 0.0
    for i in range(top, end):
        squares += columns[slot, column, i] ** 2
        projection += columns[slot, column, i] * columns[slot, y, i]
    enters = squares > models.limits[slot, column]
    slope = projection / squares if enters else 0.0
    # Summed directly: subtracting the gain would lose precision near an exact fit.
    for i in range(top, end):
        rss += (columns[slot, y, i] - slope * columns[slot, column, i]) ** 2
    return rss, slope, enters


@njit_inline_vectorised
def compute_slope_and_variance(models: Models, slot: int, column: int) -> tuple[float, float]:
    """Return a column's slope, and its variance for errors of variance 1."""
    y = models.roles.shape[1]
    slope = variance = 0.0
    for a in range(models.rank[slot]):
        slope += models.basis[slot, a, column] * models.columns[slot, y, a]
        variance += models.basis[slot, a, column] ** 2
    return slope, variance


@njit_inline_vectorised
def compute_slopes_and_variances(models: Models, slot: int, out: Floats) -> None:
    """Write `compute_slope_and_variance` of each column to the two rows of `out`."""
    p, basis = models.roles.shape[1], models.basis[slot]
    response = models.columns[slot, p]
    for column in range(p if p < LANES else 0):
        out[0, column], out[1, column] = compute_slope_and_variance(models, slot, column)
    for start in range(0, p if p >= LANES else 0, LANES):
        first = min(start, p - LANES)  # the rows are not padded, so the last two blocks overlap
        slopes = variances = broadcast_scalar(0.0)
        for a in range(models.rank[slot]):
            entries = load_vector(basis[a], first)
            slopes = slopes + entries * broadcast_scalar(response[a])
            variances = variances + entries * entries
        store_vector(out[0], first, slopes)
        store_vector(out[1], first, variances)
