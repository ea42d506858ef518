"""glmnet's standardisation of a training set, and the way back to the data's scale.

Weights sum to 1. Columns are divided by their standard deviations, with or without an intercept,
and y by its root mean square about its mean or, without an intercept, about 0. `moments` has a
column for each of [X y], and rows as named below; a constant column's scale is 0.
"""

import inspect
import math

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.kernels.jit import njit_cached, njit_inline
from selparity.kernels.reduction import compute_cross_products
from selparity.kernels.simd import (
    add_multiple,
    allocate_padded,
    clear_row,
    compute_padded_dot,
    set_multiple,
)

LENGTH, WITH_Y, MEAN, SCALE = range(4)
_MAX_CANCELLATION = 1e4
_GRADIENT_TOLERANCE = 1e-14
_TILE = 128  # columns that are transposed together, and then scaled while in the cache


@njit_cached
def compute_row_products(
    X: Floats, y: Floats, weights: Floats, rows: Ints, centre: Floats
) -> Floats:
    return compute_cross_products(X, y, weights, rows, centre)


@njit_cached
def compute_exact_centre(X: Floats, y: Floats, weights: Floats, rows: Ints) -> Floats:
    """Return the weighted means of [X y] on some rows, exact where a column is constant."""
    p, first = X.shape[1], rows[0]
    centre, weight = np.zeros(p + 1), 0.0
    for row in rows:
        share = weights[row] if len(weights) else 1.0
        weight += share
        for j in range(p):
            centre[j] += share * (X[row, j] - X[first, j])
        centre[p] += share * (y[row] - y[first])
    for j in range(p + 1):
        centre[j] = centre[j] / weight + (X[first, j] if j < p else y[first])
    return centre


@njit_inline
def _record_moments(moments: Floats, j: int, mean: float, variance: float, intercept: bool) -> None:
    if j == moments.shape[1] - 1 and not intercept:
        variance += mean**2
    moments[MEAN, j] = mean if intercept else 0.0
    moments[SCALE, j] = 1.0 / math.sqrt(variance) if variance > 0 else 0.0


@njit_cached
def standardise_gram(
    total: Floats, part: Floats, centre: Floats, intercept: bool
) -> tuple[Floats, Floats, bool]:
    """From the products of [X y 1], return the Gram matrix without `part`, and the moments.

    The last result is False if too many digits cancel, and the rows must be read again.
    """
    width = len(centre)
    gram, moments, shifts = allocate_padded(width, width), np.zeros((4, width)), np.empty(width)
    share = 1.0 / (total[width, width] - part[width, width])
    accurate = True
    for j in range(width):
        shifts[j] = (total[width, j] - part[width, j]) * share
        variance = (total[j, j] - part[j, j]) * share - shifts[j] ** 2
        accurate &= variance * _MAX_CANCELLATION >= total[j, j] * share
        _record_moments(moments, j, centre[j] + shifts[j], variance, intercept)
    for j in range(width):
        for k in range(width):
            product = (total[j, k] - part[j, k]) * share - shifts[j] * shifts[k]
            if not intercept:
                product += (centre[j] + shifts[j]) * (centre[k] + shifts[k])
            gram[j, k] = product * moments[SCALE, j] * moments[SCALE, k]
        moments[LENGTH, j], moments[WITH_Y, j] = math.sqrt(gram[j, j]), gram[j, width - 1]
    return gram, moments, accurate


def standardise_columns(
    X: Floats, y: Floats, weights: Floats, rows: Ints, intercept: bool
) -> tuple[Floats, Floats]:
    """Return the standardised columns of [X y] on some rows, times root weights, and moments."""
    # NumPy asks for huge pages, and numba does not; the page faults would double the time.
    standard = inspect.unwrap(allocate_padded)(X.shape[1] + 1, len(rows))
    return standard, _fill_standardised_columns(X, y, weights, rows, intercept, standard)


@njit_cached
def _fill_standardised_columns(
    X: Floats, y: Floats, weights: Floats, rows: Ints, intercept: bool, standard: Floats
) -> Floats:
    width, n = len(standard), len(rows)
    moments = np.zeros((4, width))
    roots, weight = allocate_padded(1, n)[0], 0.0
    for row in rows:
        weight += weights[row] if len(weights) else 1.0
    for i in range(n):
        roots[i] = math.sqrt((weights[rows[i]] if len(weights) else 1.0) / weight)
    for i in range(n):
        standard[width - 1, i] = (y[rows[i]] - y[rows[0]]) * roots[i]
    for j in range(width - 1, -1, -1):
        if j < width - 1 and (width - 2 - j) % _TILE == 0:
            _transpose_columns(X, rows, roots, max(j + 1 - _TILE, 0), j + 1, standard)
        column, first = standard[j], X[rows[0], j] if j < width - 1 else y[rows[0]]
        shift = compute_padded_dot(column, roots, n)
        add_multiple(column, column, -shift, roots, n)
        _record_moments(moments, j, first + shift, compute_padded_dot(column, column, n), intercept)
        if not intercept:
            add_multiple(column, column, first + shift, roots, n)
        set_multiple(column, moments[SCALE, j], column, n)
        moments[LENGTH, j] = math.sqrt(compute_padded_dot(column, column, n))
        moments[WITH_Y, j] = compute_padded_dot(column, standard[width - 1], n)
    return moments


@njit_inline
def _transpose_columns(
    X: Floats, rows: Ints, roots: Floats, start: int, stop: int, out: Floats
) -> None:
    """Set rows `start:stop` of `out` to those columns, less their first values, times `roots`."""
    origin = X[rows[0]]
    for i in range(np.uint64(len(rows))):
        row, root = X[rows[i]], roots[i]
        for j in range(np.uint64(start), np.uint64(stop)):
            out[j, i] = (row[j] - origin[j]) * root


@njit_cached
def to_data_scale(slopes: Floats, moments: Floats) -> Floats:
    """Rescale standardised slopes in place, and return their intercepts."""
    p, intercepts = slopes.shape[1], np.empty(len(slopes))
    deviation = 1.0 / moments[SCALE, p]
    for i in range(len(slopes)):
        intercept = moments[MEAN, p]
        for j in range(p):
            if slopes[i, j] != 0:
                slopes[i, j] *= moments[SCALE, j] * deviation
                intercept -= slopes[i, j] * moments[MEAN, j]
        intercepts[i] = intercept
    return intercepts


@njit_cached
def compute_mean_squared_errors(
    products: Floats, centre: Floats, intercepts: Floats, slopes: Floats
) -> Floats:
    """Return each fit's mean squared error, as one row, on the rows with these products."""
    p, width = slopes.shape[1], len(products)
    work, errors = allocate_padded(width + 2, width), np.zeros((1, len(slopes)))
    contrast, image = work[width], work[width + 1]
    for j in range(width):
        for k in range(width):
            work[j, k] = products[j, k]
    for i in range(len(slopes) if products[p + 1, p + 1] > 0 else 0):
        constant = intercepts[i] - centre[p]
        for j in range(p):
            contrast[j] = slopes[i, j]
            constant += slopes[i, j] * centre[j]
        contrast[p], contrast[p + 1] = -1.0, constant
        clear_row(image, width)
        for j in range(width):
            if contrast[j] != 0:
                add_multiple(image, image, contrast[j], work[j], width)
        errors[0, i] = compute_padded_dot(contrast, image, width) / products[p + 1, p + 1]
    return errors


@njit_cached
def compute_max_gradient(gradient: Floats, factors: Floats) -> float:
    """Return the largest gradient over its factor; what is only rounding counts as 0."""
    largest = 0.0
    for j in range(len(factors)):
        if factors[j] > 0 and abs(gradient[j]) > _GRADIENT_TOLERANCE:
            largest = max(largest, abs(gradient[j]) / factors[j])
    return largest
