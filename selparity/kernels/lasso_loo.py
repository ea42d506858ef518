"""The lasso's leave-one-out error as a function of lambda, and its global minimum.

Each row's held-out error is linear in lambda between the knots of the path without that row. So
the sum of their squares is quadratic between the knots of all the paths together.
"""

import math

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.kernels.jit import njit_cached, njit_inline, njit_internal
from selparity.kernels.lasso_path import allocate_homotopy, compute_unit_gram, solve_homotopy
from selparity.kernels.polling import report_progress
from selparity.kernels.simd import add_multiple, allocate_padded, compute_padded_dot


@njit_cached
def compute_held_out_errors(
    X: Floats,
    y: Floats,
    weights: Floats,
    columns: Floats,
    means: Floats,
    squares: Floats,
    factors: Floats,
    centred_weight: float,
) -> tuple[Floats, Floats]:
    """Return every row's knots, each run ending at 0, and its weighted errors at them.

    `centred_weight` is the sum of the weights, or inf without an intercept. Both results are
    empty if some path does not end.
    """
    n, p = X.shape
    path, scales = allocate_homotopy(factors, n), np.zeros(p + 1)
    full_gram, row = allocate_padded(p + 1, p + 1), allocate_padded(1, p + 1)[0]
    compute_unit_gram(columns, squares, full_gram, scales)
    buffer, used = np.empty((2, n * (min(p, n) + 3))), 0
    for i in range(n):
        report_progress(i / n)
        weight = weights[i] if len(weights) else 1.0
        if weight == 0:
            continue
        for j in range(p):
            row[j] = (X[i, j] - means[j]) * scales[j]
        row[p] = y[i] - means[p]
        inflation = 1.0 / (1.0 - weight / centred_weight)  # the means move away from the row
        _downdate_gram(full_gram, row, weight * inflation, path.gram)
        count = solve_homotopy(path)
        if count == 0:
            return buffer[0, :0], buffer[1, :0]
        if used + count > buffer.shape[1]:
            buffer = _grow_buffer(buffer, 2 * (used + count))
        for k in range(count):
            buffer[0, used] = path.lambdas[k]
            buffer[1, used] = (
                math.sqrt(weight)
                * inflation
                * (row[p] - compute_padded_dot(path.slopes[k], row, p))
            )
            used += 1
    return buffer[0, :used], buffer[1, :used]


@njit_inline
def _downdate_gram(full_gram: Floats, row: Floats, weight: float, gram: Floats) -> None:
    for i in range(len(full_gram)):
        add_multiple(gram[i], full_gram[i], -weight * row[i], row, len(row))


@njit_internal
def _grow_buffer(matrix: Floats, width: int) -> Floats:
    wider = np.empty((len(matrix), width))
    for i in range(len(matrix)):
        for j in range(matrix.shape[1]):
            wider[i, j] = matrix[i, j]
    return wider


@njit_cached
def minimise_squared_error(
    knots: Floats, errors: Floats, order: Ints
) -> tuple[float, float, Floats]:
    """Return the best lambda, the sum of squared errors there, and that sum at `knots[order]`.

    Only local minima compete, so that rounding cannot favour a neighbour of the best one. Of
    equal minima the largest lambda wins; inf stands for the constant segment above every knot.
    """
    constant, linear, square = _compute_quadratic(knots, errors, math.inf)
    best, min_error, is_decreasing = math.inf, math.inf, True
    curve, upper = np.empty(len(order)), math.inf
    for position in range(len(order) - 1, -1, -1):
        index = order[position]
        knot = knots[index]
        curve[position] = constant + knot * (2 * linear + knot * square)
        if knot < upper:
            lowest = -linear / square if square > 0 else upper
            if (lowest >= knot or knot == 0) and (is_decreasing or lowest < upper):
                lowest = min(max(lowest, knot), upper)
                value = (
                    constant + lowest * (2 * linear + lowest * square) if square > 0 else constant
                )
                if value < min_error:
                    best, min_error = lowest, value
            is_decreasing, upper = lowest < knot, knot
        if knot > 0:
            above, below = (
                _compute_line_above(knots, errors, index),
                _compute_line_above(knots, errors, index + 1),
            )
            constant += below[0] ** 2 - above[0] ** 2
            linear += below[0] * below[1] - above[0] * above[1]
            square += below[1] ** 2 - above[1] ** 2
    constant, linear, square = _compute_quadratic(knots, errors, best)
    return best, constant + best * (2 * linear + best * square) if square > 0 else constant, curve


@njit_inline
def _compute_line_above(knots: Floats, errors: Floats, index: int) -> tuple[float, float]:
    """Return the intercept and slope of a row's error just above one of its knots."""
    if index == 0 or knots[index - 1] == 0:
        return errors[index], 0.0
    slope = (errors[index - 1] - errors[index]) / (knots[index - 1] - knots[index])
    return errors[index] - slope * knots[index], slope


@njit_inline
def _compute_quadratic(knots: Floats, errors: Floats, penalty: float) -> tuple[float, float, float]:
    constant = linear = square = 0.0
    for index in range(len(knots)):
        first = index == 0 or knots[index - 1] == 0
        if knots[index] <= penalty and (first or knots[index - 1] > penalty):
            intercept, slope = _compute_line_above(knots, errors, index)
            constant += intercept**2
            linear += intercept * slope
            square += slope**2
    return constant, linear, square
