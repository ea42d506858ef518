"""Mallows' Cp along the lasso path, as lars defines it."""

import math

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.core.fits import Status
from selparity.kernels.jit import njit_cached, njit_inline, njit_inline_vectorised
from selparity.kernels.lasso_path import (
    allocate_homotopy,
    compute_unit_gram,
    has_small_pivot,
    solve_homotopy,
)

_EXACT = 1e-20
_TOO_FEW_ROWS, _EXACT_FIT = int(Status.TOO_FEW_ROWS), int(Status.EXACT_FIT)
_CONSTANT_RESPONSE, _NO_CONVERGENCE = int(Status.CONSTANT_RESPONSE), int(Status.NO_CONVERGENCE)


@njit_cached
def minimise_cp(
    columns: Floats,
    means: Floats,
    squares: Floats,
    totals: Floats,
    factors: Floats,
    fixed_df: int,
    known_path: Floats,
) -> tuple[Ints, Floats, Floats, Ints, Floats, Floats]:
    """Choose a knot for each factor of a batch.

    Unless it is empty, `known_path` replaces the traced path of a batch of one: a row for each
    knot, with the slopes of the unit-length columns and then lambda.

    Returns
    -------
    counts
        (3, size): the status, the number of steps up to the chosen knot, and 1 if the
        cross-products may be too ill-conditioned for an accurate path.
    values
        (4, size): the intercept, lambda, the least Cp and its lead over the next.
    slopes
        (size, p), on the data's scale.
    moves, scores
        (2, size, steps): each step's column and action; its Cp and margin.
    knots
        The last problem's path: a row of slopes, lambda, RSS and df for each knot.
    """
    size, p = len(columns), len(factors)
    path, scales = allocate_homotopy(factors, columns.shape[2]), np.zeros(p + 1)
    capacity = len(path.lambdas)
    counts, values, slopes = np.zeros((3, size), np.int64), np.zeros((4, size)), np.zeros((size, p))
    moves, scores = np.zeros((2, size, capacity), np.int64), np.zeros((2, size, capacity))
    knots, cp, residual = (
        np.empty((capacity, p + 3)),
        np.empty(capacity),
        np.empty(columns.shape[2]),
    )
    count = 0
    for b in range(size):
        compute_unit_gram(columns[b], squares[b], path.gram, scales)
        count = len(known_path) or solve_homotopy(path)
        counts[2, b] = len(known_path) == 0 and (count == 0 or has_small_pivot(path))
        for k in range(count):
            for j in range(p):
                knots[k, j] = (known_path[k, j] if len(known_path) else path.slopes[k, j]) * scales[
                    j
                ]
            knots[k, p] = known_path[k, p] if len(known_path) else path.lambdas[k]
            knots[k, p + 1] = _compute_rss(columns[b], knots[k], residual)
            knots[k, p + 2] = fixed_df + _count_active(knots, k)
        n = totals[b, 1]
        counts[0, b] = _determine_status(knots[:count], n - fixed_df, scales[p], path.gram[p, p])
        if counts[0, b]:
            continue
        variance = knots[count - 1, p + 1] / (n - knots[count - 1, p + 2])
        for k in range(count):
            cp[k] = knots[k, p + 1] / variance - n + 2 * knots[k, p + 2]
        best, lead = _find_minimum(cp[:count])
        intercept = means[b, p]
        for j in range(p):
            slopes[b, j] = knots[best, j]
            intercept -= means[b, j] * slopes[b, j]
        values[0, b], values[1, b] = intercept, knots[best, p]
        values[2, b], values[3, b] = cp[best], lead
        counts[1, b] = _record_steps(knots, cp, best, moves, scores, b)
    return counts, values, slopes, moves, scores, knots[:count]


@njit_inline_vectorised
def _compute_rss(columns: Floats, slopes: Floats, residual: Floats) -> float:
    p, squares = len(columns) - 1, 0.0
    for i in range(len(residual)):
        residual[i] = columns[p, i]
    for j in range(p):
        if slopes[j] != 0:
            for i in range(len(residual)):
                residual[i] -= slopes[j] * columns[j, i]
    for i in range(len(residual)):
        squares += residual[i] ** 2
    return squares


@njit_inline
def _is_active(knots: Floats, knot: int, column: int) -> int:
    """Return 1 if a column is active on the way to a knot, where it may just have reached 0."""
    return int((knots[knot, column] != 0) | (knots[max(knot - 1, 0), column] != 0))


@njit_inline
def _count_active(knots: Floats, knot: int) -> int:
    count = 0
    for column in range(knots.shape[1] - 3):
        count += _is_active(knots, knot, column)
    return count


@njit_inline
def _determine_status(
    knots: Floats, max_rank: float, response_scale: float, null_rss: float
) -> int:
    p = knots.shape[1] - 3
    if response_scale == 0:
        return _CONSTANT_RESPONSE
    if len(knots) == 0:
        return _NO_CONVERGENCE
    if _count_active(knots, len(knots) - 1) >= max_rank:
        return _TOO_FEW_ROWS
    return _EXACT_FIT if knots[-1, p + 1] <= _EXACT * null_rss else 0


@njit_inline
def _find_minimum(values: Floats) -> tuple[int, float]:
    best, runner_up = 0, math.inf
    for k in range(1, len(values)):
        runner_up = min(runner_up, max(values[k], values[best]))
        if values[k] < values[best]:
            best = k
    return best, runner_up - values[best]


@njit_inline
def _record_steps(knots: Floats, cp: Floats, best: int, moves: Ints, scores: Floats, b: int) -> int:
    count = 0
    for k in range(1, best + 1):
        for column in range(knots.shape[1] - 3):
            action = _is_active(knots, k, column) - _is_active(knots, k - 1, column)
            if action != 0:
                moves[0, b, count], moves[1, b, count] = column, action
                scores[0, b, count], scores[1, b, count] = cp[k], cp[k - 1] - cp[best]
                count += 1
    return count
