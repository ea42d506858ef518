"""The solver's view of a training set: inner products of columns, and with the residual.

A tall set is held as its cross-products, and a wide one as its columns; y comes last in both. For
a wide one, a column's product with the residual is computed again only once the residual has
rotated far enough for that column to enter. The bound is exact.
"""

import math
from typing import NamedTuple

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.kernels.jit import njit_inline, njit_internal
from selparity.kernels.simd import (
    LANES,
    add_multiple,
    allocate_padded,
    broadcast_scalar,
    clear_row,
    compute_padded_dot,
    load_vector,
    set_multiple,
    store_vector,
    sum_vector,
)

# The rows of `GramDesign.columns`. The penalty applies to a slope times its UNIT. A slope lies from
# LOWER to UPPER; outside the active set it equals HELD, which is 0 or one of those bounds.
UNIT, LOWER, UPPER, HELD, LASSO_FACTOR = range(5)


class GramDesign(NamedTuple):
    matrix: Floats
    wide: bool
    lengths: Floats
    columns: Floats
    is_bounded: bool
    limits: Floats  # the lasso factor of a column that may enter, else inf
    gradient: Floats  # products with the residual: current for members and violators
    violators: Ints
    recomputed: Floats  # a buffer for the products that are computed again
    residuals: Floats  # the residual, its direction when last seen, and y less the HELD slopes' fit
    cosine_bounds: Floats  # a column's last cosine with the residual, less the rotation until then
    rotation: Floats  # one number: the cumulative change in the residual's direction


def unpack_constraints(constraints: Floats) -> Floats:
    """Return the rows UNIT, LOWER and UPPER, also if `constraints` has no rows."""
    defaults = np.array([[1.0], [-math.inf], [math.inf]])
    return constraints if len(constraints) else defaults.repeat(constraints.shape[1], axis=1)


@njit_internal
def allocate_design(
    matrix: Floats, wide: bool, lengths: Floats, factors: Floats, constraints: Floats
) -> GramDesign:
    """`constraints` has the rows UNIT, LOWER and UPPER, or none for units of 1 and no bounds."""
    p, is_bounded = len(factors), False
    limits, cosine_bounds, columns = np.empty(p), np.empty(p), np.empty((LASSO_FACTOR + 1, p))
    for j in range(p):
        columns[UNIT, j], columns[LOWER, j], columns[UPPER, j] = 1.0, -math.inf, math.inf
        for row in range(len(constraints)):
            columns[row, j] = constraints[row, j]
        is_bounded |= columns[LOWER, j] > -math.inf or columns[UPPER, j] < math.inf
        columns[HELD, j], columns[LASSO_FACTOR, j] = 0.0, factors[j] * columns[UNIT, j]
        limits[j], cosine_bounds[j] = columns[LASSO_FACTOR, j] if lengths[j] > 0 else math.inf, 1.0
    gradient, residuals = allocate_padded(1, p + 1)[0], allocate_padded(3, matrix.shape[1])
    set_multiple(residuals[2], 1.0, matrix[len(matrix) - 1], matrix.shape[1])
    violators, recomputed, rotation = np.empty(p, np.int64), np.empty(p), np.zeros(1)
    return GramDesign(
        matrix,
        wide,
        lengths,
        columns,
        is_bounded,
        limits,
        gradient,
        violators,
        recomputed,
        residuals,
        cosine_bounds,
        rotation,
    )


@njit_inline
def compute_member_products(
    design: GramDesign, column: int, members: Ints, size: int, products: Floats
) -> None:
    """Write the first `size` members' inner products with a column, then zeros."""
    clear_row(products, size + 1)
    if design.wide:
        _compute_row_dots(design.matrix, members, size, design.matrix[column], products)
    else:
        for i in range(size):
            products[i] = design.matrix[column, members[i]]


@njit_inline
def hold_column(design: GramDesign, column: int, value: float) -> None:
    """Set a column's HELD slope."""
    change, response = design.columns[HELD, column] - value, design.residuals[2]
    if change != 0:
        add_multiple(response, response, change, design.matrix[column], design.matrix.shape[1])
        design.columns[HELD, column], design.cosine_bounds[column] = value, math.inf


@njit_inline
def compute_violation(design: GramDesign, column: int, lasso: float, ridge: float) -> float:
    """Return how fast the objective falls as a column outside the active set starts to move."""
    gradient, factor = design.gradient[column], design.limits[column]
    held = design.columns[HELD, column]
    if factor == math.inf:
        return 0.0
    if held != 0:
        penalty = factor * (lasso + ridge * design.columns[UNIT, column] * abs(held))
        return penalty - math.copysign(1.0, held) * gradient
    is_blocked = design.columns[UPPER if gradient > 0 else LOWER, column] == 0
    return 0.0 if is_blocked else abs(gradient) - lasso * factor


@njit_inline
def update_gradient(
    design: GramDesign,
    members: Ints,
    slopes: Floats,
    size: int,
    lasso: float,
    ridge: float,
    slack: float,
) -> int:
    """Bring the gradient up to date, and count the columns that should enter."""
    matrix, gradient, limits = design.matrix, design.gradient, design.limits
    if design.wide:
        _subtract_fit(matrix, design.residuals[2], members, slopes, size, design.residuals[0])
        _update_wide(design, members, size, lasso)
    else:
        _subtract_fit(matrix, design.residuals[2], members, slopes, size, gradient)
    count = 0
    if design.is_bounded:
        for j in range(len(limits)):
            design.violators[count] = j
            count += compute_violation(design, j, lasso, ridge) > slack
        return count
    for j in range(len(limits)):
        if abs(gradient[j]) > lasso * limits[j] + slack:
            design.violators[count] = j
            count += 1
    return count


@njit_inline
def _subtract_fit(
    matrix: Floats, y: Floats, members: Ints, slopes: Floats, size: int, out: Floats
) -> None:
    width = matrix.shape[1]
    set_multiple(out, 1.0, y, width)
    for i in range(0, size, 4):
        a, b = matrix[members[i]], matrix[members[i + 1]]
        c, d = matrix[members[i + 2]], matrix[members[i + 3]]
        s, t, u, v = slopes[i], slopes[i + 1], slopes[i + 2], slopes[i + 3]
        for j in range(0, width, LANES):
            part = (
                load_vector(out, j)
                - broadcast_scalar(s) * load_vector(a, j)
                - broadcast_scalar(t) * load_vector(b, j)
            )
            store_vector(
                out,
                j,
                part
                - broadcast_scalar(u) * load_vector(c, j)
                - broadcast_scalar(v) * load_vector(d, j),
            )


@njit_inline
def _compute_row_dots(matrix: Floats, rows: Ints, count: int, vector: Floats, out: Floats) -> None:
    width, last = matrix.shape[1], count - 1
    for i in range(0, count, 4):
        second, third, fourth = min(i + 1, last), min(i + 2, last), min(i + 3, last)
        a, b = matrix[rows[i]], matrix[rows[second]]
        c, d = matrix[rows[third]], matrix[rows[fourth]]
        on_a = on_b = on_c = on_d = broadcast_scalar(0.0)
        for j in range(0, width, LANES):
            part = load_vector(vector, j)
            on_a, on_b = on_a + part * load_vector(a, j), on_b + part * load_vector(b, j)
            on_c, on_d = on_c + part * load_vector(c, j), on_d + part * load_vector(d, j)
        out[i], out[second] = sum_vector(on_a), sum_vector(on_b)
        out[third], out[fourth] = sum_vector(on_c), sum_vector(on_d)


@njit_inline
def _update_wide(design: GramDesign, members: Ints, size: int, lasso: float) -> None:
    residual, direction = design.residuals[0], design.residuals[1]
    gradient, stale, lengths = design.gradient, design.violators, design.lengths
    norm = math.sqrt(compute_padded_dot(residual, residual, len(residual))) + 1e-300
    change = broadcast_scalar(0.0)
    for j in range(0, len(residual), LANES):
        unit = load_vector(residual, j) * broadcast_scalar(1.0 / norm)
        change += (unit - load_vector(direction, j)) * (unit - load_vector(direction, j))
        store_vector(direction, j, unit)
    rotation = design.rotation[0] = design.rotation[0] + math.sqrt(sum_vector(change))
    count = 0
    for j in range(len(design.limits)):  # `lengths` also has an entry for y
        stale[count] = j
        count += (design.cosine_bounds[j] + rotation) * norm * lengths[j] > lasso * design.limits[j]
    for i in range(size):
        stale[count + i] = members[i]
    _compute_row_dots(design.matrix, stale, count + size, residual, design.recomputed)
    clear_row(gradient, len(lengths))
    for i in range(count + size):
        j = stale[i]
        gradient[j] = design.recomputed[i]
        if design.columns[HELD, j] == 0:  # otherwise the bound stays infinite
            design.cosine_bounds[j] = abs(gradient[j]) / (norm * lengths[j]) - rotation
