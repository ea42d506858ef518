"""The columns in the model, and Newton steps for their slopes.

A step solves (G + ridge * V) step = residual, G being the members' cross-products and V their
penalty factors. The ridge changes with every lambda, so we keep the inverse Cholesky factor for a
nearby one, `shift`, and let conjugate gradients make up the difference. For the lasso both are 0,
and the first iteration is exact. An inverse factor is applied in one pass over independent rows.
"""

import math
from typing import NamedTuple

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.kernels.jit import njit_inline, njit_internal
from selparity.kernels.polling import check_interrupt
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

# The rows of `vectors`, each with an entry for every member and zeros after them. FACTORS
# multiplies the ridge, and FACTORS * SIGNS the lasso.
SLOPES, SIGNS, FACTORS, RESIDUAL, STEP, SCRATCH, _SOLVED, _DIRECTION, _IMAGE = range(9)
MARGIN = 4  # loops take four members at a time
_COLLINEAR = 1e-13
_MAX_ITERATIONS = 50


class ActiveSet(NamedTuple):
    members: Ints
    vectors: Floats
    inverse: Floats  # lower triangular, and zero below the last member's row


@njit_internal
def allocate_active_set(capacity: int) -> ActiveSet:
    return ActiveSet(
        np.zeros(capacity + MARGIN, np.int64),
        allocate_padded(_IMAGE + 1, capacity + MARGIN),
        allocate_padded(capacity + MARGIN, capacity + MARGIN),
    )


@njit_inline
def _apply_inverse(inverse: Floats, size: int, vector: Floats, out: Floats) -> float:
    """Set `out` to the solution for `vector`, and return their inner product."""
    check_interrupt(size**2)
    clear_row(out, size + 1)
    inner_product = 0.0
    for i in range(0, size, 4):
        a, b, c, d = inverse[i], inverse[i + 1], inverse[i + 2], inverse[i + 3]
        on_a = on_b = on_c = on_d = broadcast_scalar(0.0)
        for j in range(0, i + 4, LANES):
            part = load_vector(vector, j)
            on_a, on_b = on_a + part * load_vector(a, j), on_b + part * load_vector(b, j)
            on_c, on_d = on_c + part * load_vector(c, j), on_d + part * load_vector(d, j)
        s, t, u, v = sum_vector(on_a), sum_vector(on_b), sum_vector(on_c), sum_vector(on_d)
        inner_product += (s * s + t * t) + (u * u + v * v)
        for j in range(0, i + 4, LANES):
            part = (
                load_vector(out, j)
                + broadcast_scalar(s) * load_vector(a, j)
                + broadcast_scalar(t) * load_vector(b, j)
            )
            store_vector(
                out,
                j,
                part
                + broadcast_scalar(u) * load_vector(c, j)
                + broadcast_scalar(v) * load_vector(d, j),
            )
    return inner_product


@njit_inline
def extend_inverse(active: ActiveSet, size: int, products: Floats, diagonal: float) -> bool:
    """Border the factor with a column's products, unless the first `size` members span it.

    Either way, the step becomes the column's regression on those members.
    """
    step, row = active.vectors[STEP], active.inverse[size]
    pivot = diagonal - _apply_inverse(active.inverse, size, products, step)
    if not pivot > _COLLINEAR * (diagonal + compute_padded_dot(step, step, size)):
        return False
    scale = 1.0 / math.sqrt(pivot)
    set_multiple(row, -scale, step, size)
    row[size] = scale
    return True


@njit_inline
def remove_member(active: ActiveSet, size: int, position: int) -> None:
    """Remove a member; rotations gather its column of the factor in a row that is then dropped."""
    inverse, vectors = active.inverse, active.vectors
    rotated_row = vectors[_SOLVED]
    set_multiple(rotated_row, 1.0, inverse[position], size)
    pivot_norm, rotated_row[position] = rotated_row[position], 0.0
    for i in range(position + 1, size):
        row, entry = inverse[i], inverse[i, position]
        for j in range(np.uint64(position), np.uint64(i + 1)):
            row[j] = row[j + np.uint64(1)]
        length = math.sqrt(pivot_norm**2 + entry**2)
        cosine, sine = broadcast_scalar(pivot_norm / length), broadcast_scalar(entry / length)
        for j in range(0, i, LANES):
            old, new = load_vector(rotated_row, j), load_vector(row, j)
            store_vector(rotated_row, j, cosine * old + sine * new)
            store_vector(inverse[i - 1], j, cosine * new - sine * old)
        pivot_norm = length
    clear_row(inverse[size - 1], size)
    discard_member(active, size, position)


@njit_inline
def discard_member(active: ActiveSet, size: int, position: int) -> None:
    """Remove a member that the factor does not hold."""
    for i in range(position, size):
        active.members[i] = active.members[i + 1]
        for row in range(STEP):
            active.vectors[row, i] = active.vectors[row, i + 1]


@njit_inline
def solve_step(active: ActiveSet, size: int, excess: float, tolerance: float) -> int:
    """Find the step for a ridge of `shift + excess`, and return the iterations that it took.

    The residual becomes what the step leaves of it: at most `tolerance` in squared length.
    """
    vectors = active.vectors
    factors, residual, step = vectors[FACTORS], vectors[RESIDUAL], vectors[STEP]
    solved, direction, image = vectors[_SOLVED], vectors[_DIRECTION], vectors[_IMAGE]
    clear_row(step, size + 1)
    previous = math.inf
    for iteration in range(1, _MAX_ITERATIONS):
        inner_product = _apply_inverse(active.inverse, size, residual, solved)
        if not inner_product > 0:
            return iteration
        conjugacy, curvature, residual_squares = (
            broadcast_scalar(inner_product / previous),
            broadcast_scalar(0.0),
            broadcast_scalar(0.0),
        )
        for j in range(0, size, LANES):
            search = load_vector(solved, j) + conjugacy * load_vector(direction, j)
            shifted = load_vector(residual, j) + conjugacy * load_vector(
                image, j
            )  # (G + shift * V) direction
            actual = shifted + broadcast_scalar(excess) * load_vector(factors, j) * search
            store_vector(direction, j, search)
            store_vector(image, j, shifted)
            store_vector(solved, j, actual)
            curvature += search * actual
        length = inner_product / sum_vector(curvature)
        add_multiple(step, step, length, direction, size)
        for j in range(0, size, LANES):
            remainder = load_vector(residual, j) - broadcast_scalar(length) * load_vector(solved, j)
            store_vector(residual, j, remainder)
            residual_squares += remainder * remainder
        if excess == 0 or sum_vector(residual_squares) <= tolerance:
            return iteration
        previous = inner_product
    return _MAX_ITERATIONS
