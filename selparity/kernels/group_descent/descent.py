"""Group descent on a quadratic model.

The order of the updates decides which stationary point a concave penalty reaches, so the sweeps
are those of group descent. Newton steps replace the remaining sweeps once their limit is on the
same piece of the penalty in every group, or the objective is convex as far as they can reach.
"""

import math

import numpy as np

from selparity.core.arrays import Floats
from selparity.kernels.group_descent.model import (
    FACTOR_SIZE,
    MEMBER_COUNT,
    SLOT_COUNT,
    SWEEP_COUNT,
    Model,
    compute_norm,
    compute_predictor_distance,
)
from selparity.kernels.group_descent.newton import (
    ANY_PIECE,
    compute_newton_step,
    compute_step_gain,
    factorise_hessian,
    find_first_zero,
    is_locally_convex,
)
from selparity.kernels.group_descent.shape import (
    ZERO_PIECE,
    Shape,
    find_piece,
    is_lasso,
    threshold_norm,
)
from selparity.kernels.jit import (
    njit_borrowing_vectorised,
    njit_inline,
)
from selparity.kernels.likelihood.columns import (
    add_multiple,
    combine_columns,
)
from selparity.kernels.polling import check_interrupt
from selparity.kernels.simd import add_multiple as add_padded_multiple
from selparity.kernels.simd import set_multiple

_ROUNDING_CHANGE = 1e-14
_MIN_CHECKED_STEP = 1e-6  # the gain of a shorter step is lost in rounding
_MARGIN_SCALE = 4.0
_STALLED_SWEEP_COUNT = 2000  # after these, a Newton step is shortened to stay on its pieces
MAX_SWEEP_COUNT = 2_000_000


@njit_inline
def _sweep_members(
    model: Model, shape: Shape, lambda_: float, bound: float, is_least_squares: bool
) -> tuple[float, bool]:
    """Minimise the majoriser by each member; return the largest change, and if a piece changed."""
    count, b = model.counts[SLOT_COUNT], model.coefficients
    gradient = majorised = model.gradient
    if not is_least_squares:
        majorised = model.scratch[0]
        set_multiple(majorised, 1.0, gradient, count)
    targets, changes, changed_slots = model.scratch[1], model.scratch[2], model.changed_slots
    changed_count, largest, has_new_piece = 0, 0.0, False
    for member in range(model.counts[MEMBER_COUNT]):
        first, size = np.uint64(model.first_slots[member]), np.uint64(model.sizes[member])
        level = lambda_ * model.multipliers[member]
        if size == 1:  # each update waits for the previous one, so avoid a root and a division
            target = bound * b[first] + majorised[first]
            shrunk, alignment = threshold_norm(shape, abs(target), level), target * b[first]
            targets[first] = math.copysign(shrunk, target) * (1 / bound) if shrunk else 0.0
        else:
            shrunk, alignment = _compute_member_minimiser(
                model, shape, member, level, bound, majorised, targets
            )
        piece = find_piece(shape, shrunk, level)
        has_new_piece |= piece != model.pieces[member] or (alignment < 0 and level > 0)
        model.pieces[member] = piece
        for slot in range(first, first + size):
            change = targets[slot] - b[slot]
            if change:
                b[slot] = targets[slot]
                add_padded_multiple(majorised, majorised, -bound * change, model.gram[slot], count)
                largest = max(largest, abs(change) / (1 + abs(b[slot])))
                changes[changed_count], changed_slots[changed_count] = change, slot
                changed_count += 1
    if not is_least_squares:
        combine_columns(model.hessian, changed_slots[:changed_count], changes, majorised[:count])
        add_padded_multiple(gradient, gradient, -1.0, majorised, count)
    return largest, has_new_piece


@njit_inline
def _compute_member_minimiser(
    model: Model, shape: Shape, member: int, level: float, bound: float,
    gradient: Floats, out: Floats,
) -> tuple[float, float]:  # fmt: skip
    """Write a member's minimiser; return its norm times `bound`, and its alignment."""
    first, b, alignment = model.first_slots[member], model.coefficients, 0.0
    for slot in range(first, first + model.sizes[member]):
        out[slot] = bound * b[slot] + gradient[slot]
        alignment += out[slot] * b[slot]
    norm = compute_norm(out, first, model.sizes[member])
    shrunk = threshold_norm(shape, norm, level)
    for slot in range(first, first + model.sizes[member]):
        out[slot] *= shrunk / (norm * bound) if shrunk else 0.0
    return shrunk, alignment


@njit_inline
def _is_descent(gain: float, size: float) -> bool:
    return gain > 0 or (gain > -math.inf and size < _MIN_CHECKED_STEP)


@njit_inline
def _search_line(
    model: Model, shape: Shape, lambda_: float, bound: float, size: float, is_convex: bool
) -> tuple[float, int]:
    """Return a share of the Newton step that descends, or 0; and the member it sets to 0, or -1."""
    margin, length = ANY_PIECE if is_convex else 0.0, 1.0
    zero_length, leaving = find_first_zero(model) if is_convex and lambda_ > 0 else (1.0, -1)
    while length > 1e-9 or length == zero_length:
        if _is_descent(compute_step_gain(model, shape, lambda_, bound, length, margin), size):
            return length, leaving if length == zero_length else -1
        length = zero_length if zero_length < length else length / 2
    return 0.0, -1


@njit_borrowing_vectorised
def minimise_model(
    model: Model, shape: Shape, lambda_: float, bound: float, is_least_squares: bool,
    radius: float, tolerance: float, is_refinement: bool,
) -> bool:  # fmt: skip
    """Descend from `origin`; return False if stopped by `radius` or by MAX_SWEEP_COUNT.

    `bound` is the majoriser's curvature, and `radius` limits the change in the linear predictor.
    With `is_refinement`, `origin` is the minimum of a previous model at this `lambda_`.
    """
    counts, b, count = model.counts, model.coefficients, model.counts[SLOT_COUNT]
    step, image, is_convex = model.scratch[2], model.scratch[3], is_lasso(shape)
    stable_count, next_attempt = 0, 1
    # In sweeps: a factorisation waits until they have cost about as much.
    factor_delay, convexity_delay = 0 if is_refinement else count // 32, 0
    last_size, target, moved = math.inf, tolerance, 0.0
    needs_sweep = not (is_refinement and counts[FACTOR_SIZE])
    while counts[SWEEP_COUNT] < MAX_SWEEP_COUNT:
        check_interrupt(count * count + 50)
        counts[SWEEP_COUNT] += 1
        change, has_new_piece = math.nan, False
        if needs_sweep:
            change, has_new_piece = _sweep_members(model, shape, lambda_, bound, is_least_squares)
            moved += change  # the distance itself costs as much as a sweep
        needs_sweep = True
        if has_new_piece:
            counts[FACTOR_SIZE], stable_count, next_attempt, last_size = 0, 0, 1, math.inf
        else:
            stable_count += 1
        if change <= _ROUNDING_CHANGE:
            return True
        if moved > radius / 8:
            moved = 0.0
            if compute_predictor_distance(model, b, model.origin) > radius:
                return False
        factor_delay, convexity_delay = factor_delay - 1, convexity_delay - 1
        if stable_count < next_attempt or (factor_delay > 0 and not counts[FACTOR_SIZE]):
            continue
        next_attempt = stable_count + min(stable_count, 64)
        if not counts[FACTOR_SIZE]:
            factor_delay = count // 32
            if not factorise_hessian(model, shape, lambda_, bound):
                next_attempt = 2 * stable_count
                continue
        size, gain = compute_newton_step(model, shape, lambda_, bound)
        # Sweeps overshoot their limit, by an amount that the remaining gain bounds.
        margin = math.sqrt(_MARGIN_SCALE * gain * bound) if size > _MIN_CHECKED_STEP else 0.0
        gain = compute_step_gain(model, shape, lambda_, bound, 1.0, 0.0 if is_convex else margin)
        keeps_pieces = gain > -math.inf
        if not (keeps_pieces or is_convex) and convexity_delay <= 0:
            is_convex = is_locally_convex(model, shape, lambda_, bound, margin, radius)
            convexity_delay = 4 + count // 8
        length, leaving = 1.0, -1
        if not _is_descent(gain, size):
            length = 0.0
            if is_convex or stable_count > _STALLED_SWEEP_COUNT:
                length, leaving = _search_line(model, shape, lambda_, bound, size, is_convex)
        if size > 0.1 * last_size and length:
            counts[FACTOR_SIZE] = 0
        if not length:
            continue
        is_truncated = False
        if size * length > radius / count:
            trial = model.scratch[1]
            for slot in range(count):
                trial[slot] = b[slot] + length * step[slot]
            distance = compute_predictor_distance(model, trial, b)
            is_truncated = distance > radius
            length *= radius / distance if is_truncated else 1.0
        add_multiple(length, step[:count], b)
        add_multiple(-length, image[:count], model.gradient)
        if is_truncated:
            return False
        if leaving >= 0:  # a sweep would let it enter again before the others have adjusted
            b[model.first_slots[leaving]], model.pieces[leaving] = 0.0, ZERO_PIECE
            counts[FACTOR_SIZE], factor_delay, needs_sweep = 0, 0, False
        if length == 1 and keeps_pieces:
            if size <= target:
                return True
            if not is_least_squares:  # the model itself is accurate to a few digits only
                target = max(target, 0.01 * size)
            needs_sweep = not counts[FACTOR_SIZE]
        moved, next_attempt = moved + length * size, stable_count + 1
        last_size = size if length == 1 else math.inf
    return False
