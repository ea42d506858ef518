"""The exact lasso path, from cross-products.

The minimiser of RSS / 2 + lambda * sum(factors * |b|) is linear in lambda between knots. We keep
the cross-products swept on the active columns, with two further rows, `level` and `rate`. Then
`level - lambda * rate` is an active column's slope, and an inactive one's inner product with the
residual. At a knot one column enters or leaves, which is one sweep.
"""

import math
from typing import NamedTuple

import numpy as np

from selparity.core.arrays import Floats
from selparity.kernels.jit import njit_inline, njit_inline_vectorised, njit_internal
from selparity.kernels.polling import check_interrupt
from selparity.kernels.simd import add_multiple, allocate_padded, set_multiple

CONSTANT = 1e-26  # a column's centred over its uncentred sum of squares
COLLINEAR = 1e-12  # the share of a column's variance that the active ones leave
_GRADIENT_TOLERANCE = 1e-13  # of the response's length
_TIE_RATIO = 1 - 1e-11
_SAFE_INFLATION = 1e4


class Homotopy(NamedTuple):
    """The caller fills `gram` and `factors`; `solve_homotopy` fills `lambdas` and `slopes`."""

    gram: Floats  # of [X y], the columns of X having a length near 1, or 0
    factors: Floats  # 0 leaves a column unpenalised, and inf excludes it
    tableau: Floats
    signs: Floats  # of the penalised active slopes, else 0
    events: Floats
    lambdas: Floats  # decreasing, down to 0
    slopes: Floats


@njit_internal
def allocate_homotopy(factors: Floats, rows: int) -> Homotopy:
    p = len(factors)
    max_knot_count = 8 * min(p, rows) + 8
    return Homotopy(
        allocate_padded(p + 1, p + 1),
        factors,
        allocate_padded(p + 2, p + 1),
        np.zeros(p),
        np.zeros(p),
        np.zeros(max_knot_count),
        allocate_padded(max_knot_count, p + 1),
    )


@njit_inline_vectorised
def compute_unit_gram(columns: Floats, squares: Floats, gram: Floats, scales: Floats) -> None:
    """Scale a factor's predictors to unit length; a constant column's scale is 0, y's included."""
    width, length = columns.shape
    for j in range(width):
        check_interrupt(j * length)
        for k in range(j + 1):
            product = 0.0
            for i in range(length):
                product += columns[j, i] * columns[k, i]
            gram[j, k] = product
        if gram[j, j] <= CONSTANT * squares[j]:
            scales[j] = 0.0
        else:
            scales[j] = 1.0 / math.sqrt(gram[j, j]) if j < width - 1 else 1.0
        for k in range(j + 1):
            gram[j, k] = gram[k, j] = gram[j, k] * scales[j] * scales[k]


@njit_inline
def solve_homotopy(state: Homotopy) -> int:
    """Return the number of knots, or 0 if the path does not end."""
    gram, factors, tableau, signs, events, lambdas, slopes = state
    p = len(factors)
    for j in range(p):
        signs[j] = 0.0
    _rebuild_tableau(gram, factors, signs, tableau)
    floor, penalty, count = _GRADIENT_TOLERANCE * math.sqrt(abs(gram[p, p])), math.inf, 0
    for _ in range(len(lambdas)):
        highest = _find_events(tableau, factors, signs, penalty, floor, events)
        if highest < penalty * _TIE_RATIO:
            penalty = lambdas[count] = highest
            for j in range(p):
                value = tableau[p, j] - penalty * tableau[p + 1, j]
                slopes[count, j] = value if tableau[j, j] < -COLLINEAR else 0.0
            count += 1
        if highest == 0:
            return count
        # Taking the first of tied columns cannot cycle, and favours the first of two copies.
        column = 0
        while events[column] < highest * _TIE_RATIO:
            column += 1
        if signs[column] == 0:
            signs[column] = math.copysign(1.0, tableau[p, column])
            tableau[p + 1, column] += factors[column] * signs[column]
            _sweep_column(tableau, column)
            continue
        slopes[count - 1, column], sign, signs[column] = 0.0, signs[column], 0.0
        if tableau[column, column] < -_SAFE_INFLATION:
            _rebuild_tableau(gram, factors, signs, tableau)
        else:
            _sweep_column(tableau, column)
            tableau[p + 1, column] -= factors[column] * sign
    return 0


@njit_inline
def has_small_pivot(state: Homotopy) -> bool:
    """Return whether a traced path ended with a nearly collinear column, active or not."""
    for j in range(len(state.factors)):
        diagonal = state.tableau[j, j]
        if diagonal < -_SAFE_INFLATION or (abs(diagonal) <= COLLINEAR and state.gram[j, j] > 0):
            return True
    return False


@njit_inline
def _find_events(
    tableau: Floats, factors: Floats, signs: Floats, penalty: float, floor: float, events: Floats
) -> float:
    """Find the lambda at which each column would enter or leave, and return the highest."""
    p, highest = len(factors), 0.0
    for j in range(p):
        level, rate = tableau[p, j], tableau[p + 1, j]
        inactive = signs[j] == 0
        side = math.copysign(1.0, level) if inactive else -signs[j]
        overshoot, approach = side * level, side * rate + (factors[j] if inactive else 0.0)
        event = min(overshoot / approach, penalty) if approach > 0 else penalty
        free = (tableau[j, j] > COLLINEAR) | (not inactive)
        events[j] = event if free & (overshoot > floor) else 0.0
        highest = max(highest, events[j])
    return highest


@njit_inline
def _rebuild_tableau(gram: Floats, factors: Floats, signs: Floats, tableau: Floats) -> None:
    p = len(factors)
    for i in range(p + 1):
        set_multiple(tableau[i], 1.0, gram[i], p)
    for j in range(p):
        tableau[p + 1, j] = factors[j] * signs[j] if signs[j] != 0 else 0.0
    for j in range(p):
        if signs[j] != 0 or (factors[j] == 0 and tableau[j, j] > COLLINEAR):
            _sweep_column(tableau, j)


@njit_inline
def _sweep_column(tableau: Floats, column: int) -> None:
    """Sweep a column in or, if its diagonal is negative, out again."""
    check_interrupt(tableau.size)
    p, inverse = len(tableau) - 2, 1.0 / tableau[column, column]
    for i in range(p + 2):
        if i != column:
            entry = tableau[i, column]
            add_multiple(tableau[i], tableau[i], -entry * inverse, tableau[column], p)
            tableau[i, column] = entry * abs(inverse)
    set_multiple(tableau[column], abs(inverse), tableau[column], p)
    tableau[column, column] = -inverse
