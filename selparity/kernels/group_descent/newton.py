"""The Newton step of a model, while each member stays on its piece of the penalty."""

import math

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.kernels.group_descent.model import (
    FACTOR_SIZE,
    MEMBER_COUNT,
    SLOT_COUNT,
    Model,
    compute_norm,
    compute_predictor_distance,
)
from selparity.kernels.group_descent.shape import (
    CONCAVE_PIECE,
    FLAT_PIECE,
    ZERO_PIECE,
    Shape,
    compute_derivative,
    compute_penalty,
    find_piece,
)
from selparity.kernels.jit import (
    njit_borrowing,
    njit_inline,
    njit_inline_vectorised,
)
from selparity.kernels.likelihood.columns import (
    combine_columns,
    compute_dot,
    factorise_cholesky,
    solve_cholesky,
)
from selparity.kernels.simd import add_multiple as add_padded_multiple
from selparity.kernels.simd import compute_padded_dot

_MIN_PIVOT = 1e-13
ANY_PIECE = -1.0  # as a margin


@njit_inline
def _gather_hessian_row(model: Model, slot: int, row: int, slots: Ints, matrix: Floats) -> None:
    """Make `slot` the next of `slots`, and `row` of the lower triangle of their Hessian."""
    slots[row], source, target = slot, model.hessian[slot], matrix[row]
    for column in range(row + 1):
        target[column] = source[np.uint64(slots[column])]


@njit_inline
def _factorise_rows(model: Model, slots: Ints, matrix: Floats) -> bool:
    """Factorise the gathered rows of `slots`; return whether they are definite."""
    min_pivots = model.scratch[0, : len(slots)]
    for row in range(len(slots)):
        min_pivots[row] = _MIN_PIVOT * model.hessian[slots[row], slots[row]]
    return factorise_cholesky(matrix, min_pivots)


@njit_inline_vectorised
def factorise_hessian(model: Model, shape: Shape, lambda_: float, bound: float) -> bool:
    """Factorise the penalised Hessian of the non-zero members; return if it is definite."""
    b, factor, slots, size = model.coefficients, model.factor, model.factor_slots, 0
    for member in range(model.counts[MEMBER_COUNT]):
        if model.pieces[member] == ZERO_PIECE:
            continue
        first, width, level = (
            model.first_slots[member], model.sizes[member], lambda_ * model.multipliers[member]
        )  # fmt: skip
        for row in range(size, size + width):
            _gather_hessian_row(model, first + row - size, row, slots, factor)
        if model.pieces[member] != FLAT_PIECE:
            norm = compute_norm(b, first, width)
            tangential = compute_derivative(shape, bound * norm, level) / norm if width > 1 else 0.0
            is_concave = model.pieces[member] == CONCAVE_PIECE
            radial = -bound / (shape.gamma - shape.knot) if is_concave else 0.0
            for row in range(size, size + width):
                factor[row, row] += tangential
                for column in range(size, row + 1):
                    cosines = b[slots[row]] / norm * b[slots[column]] / norm
                    factor[row, column] += (radial - tangential) * cosines
        size += width
    is_regular = _factorise_rows(model, slots[:size], factor)
    model.counts[FACTOR_SIZE] = size if is_regular else 0
    return is_regular


@njit_inline
def compute_newton_step(
    model: Model, shape: Shape, lambda_: float, bound: float
) -> tuple[float, float]:
    """Write the step to `scratch[2]`, and the Hessian times it to `scratch[3]`.

    Return its size, and its gain if no member changes its piece.
    """
    count, b = model.counts[SLOT_COUNT], model.coefficients
    packed, step, image, size = model.scratch[0], model.scratch[2], model.scratch[3], 0
    residual = model.scratch[1]
    for member in range(model.counts[MEMBER_COUNT]):
        first, width = model.first_slots[member], model.sizes[member]
        if model.pieces[member] != ZERO_PIECE:
            norm, level = compute_norm(b, first, width), lambda_ * model.multipliers[member]
            derivative = compute_derivative(shape, bound * norm, level)
            shrinkage = derivative / norm if norm and derivative else 0.0
            for slot in range(first, first + width):
                packed[size] = residual[size] = model.gradient[slot] - shrinkage * b[slot]
                size += 1
    solve_cholesky(model.factor, packed[:size])
    for slot in range(count):
        step[slot] = 0.0
    largest = 0.0
    for row in range(size):
        slot = model.factor_slots[row]
        step[slot] = packed[row]
        largest = max(largest, abs(packed[row]) / (1 + abs(b[slot])))
    combine_columns(model.hessian, model.factor_slots[:size], packed, image[:count])
    return largest, compute_dot(packed[:size], residual) / 2


@njit_borrowing
def compute_step_gain(
    model: Model, shape: Shape, lambda_: float, bound: float, length: float, margin: float
) -> float:
    """Return the objective's decrease by `length` Newton steps.

    It is -inf if a member ends on another piece of the penalty, or within `margin` of one, unless
    `margin` is `ANY_PIECE`.
    """
    b, step, image = model.coefficients, model.scratch[2], model.scratch[3]
    count, new_gradient, new_b = model.counts[SLOT_COUNT], model.scratch[0], model.scratch[1]
    add_padded_multiple(new_gradient, model.gradient, -length, image, count)
    add_padded_multiple(new_b, b, length, step, count)
    gain = compute_padded_dot(step, model.gradient, count) * length
    gain -= compute_padded_dot(step, image, count) * length**2 / 2
    for member in range(model.counts[MEMBER_COUNT]):
        first, level = model.first_slots[member], lambda_ * model.multipliers[member]
        size = model.sizes[member]
        if model.pieces[member] == ZERO_PIECE:
            if margin >= 0 and compute_norm(new_gradient, first, size) + margin > level:
                return -math.inf
        elif level > 0:
            old, new = compute_norm(b, first, size), compute_norm(new_b, first, size)
            alignment = b[first] * new_b[first]
            for slot in range(first + 1, first + size):
                alignment += b[slot] * new_b[slot]
            lower = find_piece(shape, max(bound * new - max(margin, 0.0), 0.0), level)
            upper = find_piece(shape, bound * new + max(margin, 0.0), level)
            if alignment > 0 and lower == model.pieces[member] == upper:
                gain -= (new - old) * compute_derivative(shape, bound * (old + new) / 2, level)
            elif margin >= 0:
                return -math.inf
            else:
                gain += compute_penalty(shape, bound * old, level) / bound
                gain -= compute_penalty(shape, bound * new, level) / bound
    return gain


@njit_inline_vectorised
def is_locally_convex(
    model: Model, shape: Shape, lambda_: float, bound: float, margin: float, radius: float
) -> bool:
    """Return whether the objective is convex within `margin` of the Newton step.

    It is if the Hessian stays definite when each member has the most concavity that it can reach.
    """
    b, step, image = model.coefficients, model.scratch[2], model.scratch[3]
    count, new_gradient, new_b = model.counts[SLOT_COUNT], model.scratch[0], model.scratch[1]
    add_padded_multiple(new_b, b, 1.0, step, count)
    if radius < math.inf and compute_predictor_distance(model, new_b, model.origin) > radius:
        return False
    add_padded_multiple(new_gradient, model.gradient, -1.0, image, count)
    matrix, slots, size = model.trial_factor, model.changed_slots, 0
    for member in range(model.counts[MEMBER_COUNT]):
        first, width = model.first_slots[member], model.sizes[member]
        level = lambda_ * model.multipliers[member]
        old, new = compute_norm(b, first, width), compute_norm(new_b, first, width)
        reach = margin
        if model.pieces[member] == ZERO_PIECE:
            old_norm = compute_norm(model.gradient, first, width)
            excess = max(old_norm, compute_norm(new_gradient, first, width)) - level
            if excess + margin <= 0:
                continue
            reach += max(excess, 0.0)
        reach *= bound / model.hessian[first, first]
        least, most = bound * min(old, new) - reach, bound * max(old, new) + reach
        is_concave = level > 0 and most > shape.knot * level and least < shape.gamma * level
        for slot in range(first, first + width):
            _gather_hessian_row(model, slot, size, slots, matrix)
            matrix[size, size] -= is_concave * bound / (shape.gamma - shape.knot)
            size += 1
    return _factorise_rows(model, slots[:size], matrix)


@njit_inline
def find_first_zero(model: Model) -> tuple[float, int]:
    """Return the share of the step at which a penalised one-column member first reaches 0.

    Also return that member or, with a share of 1, -1 if there is none.
    """
    b, step, length, blocking = model.coefficients, model.scratch[2], 1.0, -1
    for member in range(model.counts[MEMBER_COUNT]):
        first = model.first_slots[member]
        is_crossing = b[first] * (b[first] + length * step[first]) < 0
        if is_crossing and model.sizes[member] == 1 and model.multipliers[member] > 0:
            length, blocking = -b[first] / step[first], member
    return length, blocking
