"""Reduce the rows of [X y] to a small factor F, with F'F their centred, weighted cross-products.

A factor is stored by columns, y last. It is the Cholesky factor of the cross-products where they
are well conditioned, and comes from Householder reflections of the rows where they are not. With
no more rows than columns, it is the centred rows themselves. Empty weights mean equal weights.
"""

import math
from typing import NamedTuple

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.kernels.jit import (
    njit_cached,
    njit_inline,
    njit_inline_vectorised,
    njit_internal,
    njit_vectorised,
)
from selparity.kernels.literals import NO
from selparity.kernels.polling import check_interrupt

_BLOCK_ROWS = 256
# Cross-products lose about as many digits as the summed variance inflation factors have.
_MAX_VARIANCE_INFLATION = 1e3  # and 100 more for each column


class ReducedFactors(NamedTuple):
    """Factors, one per problem or per fold."""

    columns: Floats  # (size, p + 1, min(n, p + 1))
    means: Floats  # (size, p + 1); 0 without an intercept
    squares: Floats  # (size, p + 1), uncentred: the scale on which lm judges aliasing
    totals: Floats  # (size, 2): the sum of the weights, and how many are positive


@njit_cached
def reduce_batch(X: Floats, y: Floats, weights: Floats, intercept: bool) -> ReducedFactors:
    size, n, p = X.shape
    reduced = allocate_factors(size, n, p)
    rows = _make_row_indices(n)
    for b in range(size):
        centre = compute_weighted_means(X[b], y[b], weights[b], rows, intercept, reduced, b)
        if n > p + 1:
            products = compute_cross_products(X[b], y[b], weights[b], rows, centre)
            if _factor_products(products, products, centre, intercept, reduced, b):
                continue
        _factor_rows(X[b], y[b], weights[b], rows, centre, intercept, reduced, b)
    return reduced


@njit_internal
def allocate_factors(size: int, n: int, p: int) -> ReducedFactors:
    return ReducedFactors(
        np.zeros((size, p + 1, min(n, p + 1))),
        np.zeros((size, p + 1)),
        np.zeros((size, p + 1)),
        np.zeros((size, 2)),
    )


@njit_internal
def reduce_folds(
    X: Floats, y: Floats, weights: Floats, folds: Ints, count: int, intercept: bool
) -> tuple[ReducedFactors, Floats]:
    """Return each training set's factor, and one of its held-out rows about the training means."""
    n, p = X.shape
    by_fold, starts = sort_by_fold(folds, count)
    max_fold_size = 0
    for fold in range(count):
        max_fold_size = max(max_fold_size, starts[fold + 1] - starts[fold])
    training, held = allocate_factors(count, n, p), allocate_factors(count, max_fold_size, p)
    first = starts[0]
    centre = compute_weighted_means(X, y, weights, by_fold, intercept, training, first)
    is_tall = n - max_fold_size > p + 1
    full_products = (
        compute_cross_products(X, y, weights, by_fold, centre) if is_tall else np.zeros((0, 0))
    )
    positive_count = training.totals[0, 1]
    for fold in range(count):
        left_out = by_fold[starts[fold] : starts[fold + 1]]
        training.totals[fold, 1] = positive_count - _count_positive(weights, left_out)
        is_factored = False
        if is_tall:
            training_products = compute_cross_products(X, y, weights, left_out, centre)
            for i in range(p + 2):
                for j in range(p + 2):
                    training_products[i, j] = full_products[i, j] - training_products[i, j]
            is_factored = _factor_products(
                training_products, full_products, centre, intercept, training, fold
            )
        if not is_factored:
            reduce_without(X, y, weights, folds, fold + 1, intercept, training, fold)
        _factor_rows(X, y, weights, left_out, training.means[fold], NO, held, fold)
    return training, held.columns


@njit_internal
def reduce_without(
    X: Floats,
    y: Floats,
    weights: Floats,
    folds: Ints,
    fold: int,
    intercept: bool,
    reduced: ReducedFactors,
    slot: int,
) -> None:
    """Factor the rows outside one fold, without downdating."""
    check_interrupt(X.size)
    rows = np.empty(len(folds), np.int64)
    count = 0
    for row in range(len(folds)):
        if folds[row] != fold:
            rows[count] = row
            count += 1
    centre = compute_weighted_means(X, y, weights, rows[:count], intercept, reduced, slot)
    _factor_rows(X, y, weights, rows[:count], centre, intercept, reduced, slot)


@njit_internal
def sort_by_fold(folds: Ints, count: int) -> tuple[Ints, Ints]:
    """Return the rows in order of their folds, and where each fold starts among them."""
    starts = np.zeros(count + 2, np.int64)
    for fold in folds:
        starts[fold + 1] += 1
    for fold in range(1, count + 2):
        starts[fold] += starts[fold - 1]
    rows = np.empty(len(folds), np.int64)
    for row in range(len(folds)):
        rows[starts[folds[row]]] = row
        starts[folds[row]] += 1
    return rows, starts


@njit_internal
def _make_row_indices(n: int) -> Ints:
    rows = np.empty(n, np.int64)
    for row in range(n):
        rows[row] = row
    return rows


@njit_inline
def _count_positive(weights: Floats, rows: Ints) -> int:
    count = 0
    for row in rows:
        count += len(weights) == 0 or weights[row] > 0
    return count


@njit_vectorised
def compute_weighted_means(
    X: Floats,
    y: Floats,
    weights: Floats,
    rows: Ints,
    intercept: bool,
    reduced: ReducedFactors,
    slot: int,
) -> Floats:
    """Return the means of [X y], or zeros without an intercept, and record the slot's totals."""
    p = X.shape[1]
    means = np.zeros(p + 1)
    total = 0.0
    for row in rows:
        weight = weights[row] if len(weights) else 1.0
        total += weight
        for j in range(p):
            means[j] += weight * X[row, j]
        means[p] += weight * y[row]
    for j in range(p + 1):
        means[j] = means[j] / total if intercept and total > 0 else 0.0
    reduced.totals[slot, 0], reduced.totals[slot, 1] = total, _count_positive(weights, rows)
    return means


@njit_inline
def _fill_block(
    X: Floats, y: Floats, weights: Floats, rows: Ints, centre: Floats, block: Floats
) -> None:
    """Write the weighted rows of [X y] minus `centre`, then a column for the intercept."""
    p = X.shape[1]
    for i in range(len(rows)):
        row = rows[i]
        root = math.sqrt(weights[row]) if len(weights) else 1.0
        for j in range(p):
            block[i, j] = root * (X[row, j] - centre[j])
        block[i, p], block[i, p + 1] = root * (y[row] - centre[p]), root


@njit_internal
def compute_cross_products(
    X: Floats, y: Floats, weights: Floats, rows: Ints, centre: Floats
) -> Floats:
    """Return the (p + 2, p + 2) weighted cross-products of [X y 1], X and y minus `centre`."""
    width = X.shape[1] + 2
    step = max(_BLOCK_ROWS, 4 * width)
    block = np.empty((min(step, len(rows)), width))
    products, block_products = np.zeros((width, width)), np.empty((width, width))
    for first in range(0, len(rows), step):
        check_interrupt(len(block) * width**2 // 8)
        block_rows = rows[first : first + step]
        _fill_block(X, y, weights, block_rows, centre, block)
        np.dot(block[: len(block_rows)].T, block[: len(block_rows)], block_products)
        for i in range(width):
            for j in range(width):
                products[i, j] += block_products[i, j]
    return products


@njit_vectorised
def _factor_products(
    products: Floats,
    full_products: Floats,
    centre: Floats,
    intercept: bool,
    reduced: ReducedFactors,
    slot: int,
) -> bool:
    """Compute the Cholesky factor unless it is inaccurate on the scale of `full_products`."""
    width = len(centre)
    factor, total = reduced.columns[slot], products[width, width]
    inverse_total = 1.0 / total if intercept else 0.0
    inverse = np.zeros((width, width))
    inflation = 0.0
    for j in range(width):
        check_interrupt(j**2)
        shift = products[width, j] * inverse_total
        reduced.means[slot, j] = centre[j] + shift
        if full_products[j, j] == 0:  # a column of zeros needs no orthogonal factorisation
            continue
        for i in range(j + 1):
            value = products[j, i] - products[width, i] * shift
            for k in range(i):
                value -= factor[i, k] * factor[j, k]
            if i == j and not value > 0:
                return False
            factor[j, i] = value * inverse[i, i] if i < j else math.sqrt(value)
        inverse[j, j] = 1.0 / factor[j, j]
        for i in range(j):
            multiple = factor[j, i] * inverse[j, j]
            for k in range(i + 1):
                inverse[j, k] -= multiple * inverse[i, k]
        for k in range(j + 1):
            inflation += inverse[j, k] ** 2 * full_products[k, k]
        if not inflation < _MAX_VARIANCE_INFLATION + 100.0 * width:
            return False
    reduced.totals[slot, 0] = total
    _record_squares(reduced, slot)
    return True


@njit_internal
def _factor_rows(
    X: Floats,
    y: Floats,
    weights: Floats,
    rows: Ints,
    centre: Floats,
    intercept: bool,
    reduced: ReducedFactors,
    slot: int,
) -> None:
    width, factor = len(centre), reduced.columns[slot]
    block = np.empty((min(_BLOCK_ROWS, len(rows)), width + 1))
    is_tall = len(rows) > factor.shape[1]
    # The intercept goes first, which removes what rounding left of the means.
    columns = np.zeros((width + 1, len(block)))
    triangle = np.zeros((width + 1, width + 1) if is_tall else (0, 0))
    for j in range(width):
        reduced.means[slot, j] = centre[j]
        for i in range(factor.shape[1]):
            factor[j, i] = 0.0
    for first in range(0, len(rows), _BLOCK_ROWS):
        block_rows = rows[first : first + _BLOCK_ROWS]
        _fill_block(X, y, weights, block_rows, centre, block)
        for i in range(len(block_rows)):
            columns[0, i] = block[i, width] if intercept else 0.0
            for j in range(width):
                if is_tall:
                    columns[j + 1, i] = block[i, j]
                else:
                    factor[j, first + i] = block[i, j]
        if is_tall:
            _update_triangle(triangle, columns, len(block_rows))
    for j in range(width if is_tall else 0):
        if triangle[0, 0] != 0:
            reduced.means[slot, j] += triangle[j + 1, 0] / triangle[0, 0]
        for i in range(j + 1):
            factor[j, i] = triangle[j + 1, i + 1]
    _record_squares(reduced, slot)


@njit_inline_vectorised
def _update_triangle(triangle: Floats, columns: Floats, rows: int) -> None:
    """Reflect a block of rows into a triangular factor."""
    for j in range(len(triangle)):
        check_interrupt(rows * len(triangle))
        subdiagonal_squares = 0.0
        for i in range(rows):
            subdiagonal_squares += columns[j, i] ** 2
        if subdiagonal_squares == 0:
            continue
        pivot = -math.copysign(math.sqrt(triangle[j, j] ** 2 + subdiagonal_squares), triangle[j, j])
        head = triangle[j, j] - pivot
        for k in range(j + 1, len(triangle)):
            projection = head * triangle[k, j]
            for i in range(rows):
                projection += columns[j, i] * columns[k, i]
            projection = projection / pivot / head
            triangle[k, j] += projection * head
            for i in range(rows):
                columns[k, i] += projection * columns[j, i]
        triangle[j, j] = pivot


@njit_inline_vectorised
def _record_squares(reduced: ReducedFactors, slot: int) -> None:
    for j in range(reduced.columns.shape[1]):
        total = reduced.totals[slot, 0] * reduced.means[slot, j] ** 2
        for i in range(reduced.columns.shape[2]):
            total += reduced.columns[slot, j, i] ** 2
        reduced.squares[slot, j] = total
