"""A path of decreasing lambdas, each started from the solution at the previous one.

A group stays in the working set once it has entered. The others are checked only when the working
set has converged. For least squares, those that pass the strong rule are checked first, and all
violators enter at 0. Otherwise each violator is updated as it is found. These are the orders that
reproduce grpreg's stationary points. The lasso has one optimum, so its violators enter at 0, and
are also checked before each lambda.
"""

import math
from typing import NamedTuple

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.kernels.group_descent.columns import (
    Columns,
    compute_combination,
    compute_mean_products,
    project_column,
)
from selparity.kernels.group_descent.descent import MAX_SWEEP_COUNT, minimise_model
from selparity.kernels.group_descent.loss import (
    CURVATURE_ROW_COUNT,
    LEAST_SQUARES,
    Loss,
    apply_curvature,
    evaluate_loss,
)
from selparity.kernels.group_descent.model import (
    FACTOR_SIZE,
    MEMBER_COUNT,
    SLOT_COUNT,
    SWEEP_COUNT,
    Model,
    allocate_model,
    compute_predictor_distance,
)
from selparity.kernels.group_descent.shape import ZERO_PIECE, Shape, is_lasso, threshold_norm
from selparity.kernels.jit import (
    njit_borrowing_vectorised,
    njit_cached,
    njit_inline_vectorised,
)
from selparity.kernels.likelihood.columns import add_multiple, compute_dot, compute_sum
from selparity.kernels.likelihood.row_kernel import (
    PARTIAL_LIKELIHOOD,
    SET_SATURATED_TERMS,
    call_row_kernel,
)
from selparity.kernels.literals import NO, YES
from selparity.kernels.polling import check_interrupt
from selparity.kernels.simd import (
    LANES,
    allocate_padded,
    broadcast_scalar,
    load_vector,
    store_vector,
)

FINISHED, SATURATED, DIVERGED, NOT_CONVERGED, CAPACITY_EXCEEDED = range(5)

_SATURATED_DEVIANCE_RATIO = 0.01
# A partial likelihood reaches that ratio only when its risks are close to overflow.
_MAX_LOG_HAZARD_DEVIATION = 20.0
_MIN_CURVATURE = 1e-7  # along a step; less means that the estimates are on their way to infinity
_MAX_ITERATIONS = 2000
# Root mean square changes in the linear predictor: of one model, and of one computed Hessian.
_CONCAVE_RADIUS, _CONVEX_RADIUS, _HESSIAN_RADIUS = 0.05, 0.5, 0.3
# After a step this short, the rest of a concave penalty's descent cannot reorder the entries.
_CONCAVE_SCAN_STEP = 1e-3
_CLEAR_VIOLATION = 1.002  # a gradient over its penalty
_DEVIANCE, _NULL_DEVIANCE, _BOUND, _DRIFT, _SCORE_SUM = range(5)
_MEMBER, _STRONG, _WEAK = range(3)


class Groups(NamedTuple):
    """Group g has columns `starts[g]:starts[g + 1]`, and the penalty `lambda * multipliers[g]`."""

    starts: Ints
    multipliers: Floats


class _State(NamedTuple):
    scalars: Floats
    score: Floats
    scanned_score: Floats  # the score at which groups outside the working set are checked
    row_buffers: Floats
    curvature: Floats
    hessian_curvature: Floats  # as it was when the Hessian was computed
    slot_buffers: Floats
    hessian_origin: Floats
    statuses: Ints  # by group; so are the next two
    norms: Floats  # of the gradient when it was last computed
    drifts: Floats  # the distance that `scanned_score` had travelled by then


@njit_borrowing_vectorised
def _evaluate_model(columns: Columns, loss: Loss, model: Model, state: _State) -> None:
    """Replace the model's gradient by the exact one."""
    chosen, eta = model.columns[: model.counts[SLOT_COUNT]], state.row_buffers[0]
    compute_combination(columns, chosen, model.coefficients, eta)
    deviance, bound = evaluate_loss(loss, eta, state.score, state.curvature)
    state.scalars[_DEVIANCE], state.scalars[_BOUND] = deviance, bound
    compute_mean_products(columns, chosen, state.score, model.gradient)


@njit_inline_vectorised
def _copy_vector(source: Floats, out: Floats) -> None:
    for i in range(len(source)):
        out[i] = source[i]


@njit_borrowing_vectorised
def _compute_products(
    columns: Columns, loss: Loss, model: Model, state: _State, slot: int, is_new: bool
) -> None:
    """Set a slot's row and column of the Hessian, and of the Gram matrix if it `is_new`.

    The slot's column is left in `row_buffers[0]`.
    """
    column, image, chosen = state.row_buffers[0], state.row_buffers[1], model.columns[: slot + 1]
    compute_combination(columns, chosen[slot:], loss.ones, column)
    if is_new:
        compute_mean_products(columns, chosen, column, model.gram[slot])
    if loss.row_kernel != LEAST_SQUARES:
        apply_curvature(loss, state.hessian_curvature, column, image)
        compute_mean_products(columns, chosen, image, model.hessian[slot])
    for other in range(slot):
        model.gram[other, slot] = model.gram[slot, other]
        model.hessian[other, slot] = model.hessian[slot, other]


@njit_borrowing_vectorised
def _recompute_hessian(columns: Columns, loss: Loss, model: Model, state: _State) -> None:
    for row in range(CURVATURE_ROW_COUNT):
        _copy_vector(state.curvature[row], state.hessian_curvature[row])
    _copy_vector(model.coefficients[: len(state.hessian_origin)], state.hessian_origin)
    for slot in range(model.counts[SLOT_COUNT]):
        _compute_products(columns, loss, model, state, slot, NO)
    model.counts[FACTOR_SIZE] = 0


@njit_borrowing_vectorised
def _add_member(
    columns: Columns, loss: Loss, groups: Groups, model: Model, state: _State,
    group: int, ratio: float,
) -> None:  # fmt: skip
    """Add a group, whose coefficients start at `ratio` times their gradient."""
    member, first = model.counts[MEMBER_COUNT], model.counts[SLOT_COUNT]
    size, score = groups.starts[group + 1] - groups.starts[group], state.scanned_score
    while member and model.groups[member - 1] > group:
        for values in (model.groups, model.first_slots, model.sizes, model.pieces):
            values[member] = values[member - 1]
        model.multipliers[member] = model.multipliers[member - 1]
        member -= 1
    model.groups[member], model.first_slots[member], model.sizes[member] = group, first, size
    model.pieces[member], model.multipliers[member] = ZERO_PIECE, groups.multipliers[group]
    for slot in range(first, first + size):
        model.columns[slot] = groups.starts[group] + slot - first
        _compute_products(columns, loss, model, state, slot, YES)
        model.gradient[slot] = compute_dot(state.row_buffers[0], score) / len(score)
        model.coefficients[slot] = ratio * model.gradient[slot]
        if ratio:
            change = state.scalars[_BOUND] * model.coefficients[slot]
            add_multiple(-change, state.row_buffers[0], score)
            state.scalars[_DRIFT] += abs(change)
    model.counts[MEMBER_COUNT] += 1
    model.counts[SLOT_COUNT] += size
    model.counts[FACTOR_SIZE], state.statuses[group] = 0, _MEMBER


@njit_inline_vectorised
def _update_scanned_score(state: _State) -> None:
    score, scanned, squares = state.score, state.scanned_score, 0.0
    for i in range(len(score)):
        squares += (score[i] - scanned[i]) ** 2
        scanned[i] = score[i]
    state.scalars[_DRIFT] += math.sqrt(squares / len(score))
    state.scalars[_SCORE_SUM] = compute_sum(score)


@njit_inline_vectorised
def _is_violator(
    columns: Columns, groups: Groups, state: _State, group: int, lambda_: float
) -> bool:
    """Return whether the gradient of a group outside the working set exceeds its penalty.

    Its norm changes by no more than the score has drifted, which rules most groups out.
    """
    score, drift = state.scanned_score, state.scalars[_DRIFT]
    level = lambda_ * groups.multipliers[group]
    if state.norms[group] + (drift - state.drifts[group]) <= level:
        return False
    if state.drifts[group] < drift:
        squares = 0.0
        for j in range(groups.starts[group], groups.starts[group + 1]):
            squares += project_column(columns, j, score, state.scalars[_SCORE_SUM]) ** 2
        state.norms[group], state.drifts[group] = math.sqrt(squares) / len(score), drift
    return bool(state.norms[group] > level)


@njit_borrowing_vectorised
def _admit_violators(
    columns: Columns, loss: Loss, groups: Groups, model: Model, state: _State,
    shape: Shape, lambda_: float,
) -> bool:  # fmt: skip
    """Add the groups that should not be 0; return False if the capacity is exceeded."""
    counts, is_least_squares = model.counts, loss.row_kernel == LEAST_SQUARES
    member_count = counts[MEMBER_COUNT]
    enters_at_zero = is_least_squares or is_lasso(shape)
    for status in range(_STRONG if is_least_squares else _WEAK, _WEAK + 1):
        for group in range(len(state.statuses)):
            if state.statuses[group] == status and _is_violator(
                columns, groups, state, group, lambda_
            ):
                size, norm = groups.starts[group + 1] - groups.starts[group], state.norms[group]
                if counts[SLOT_COUNT] + size > len(model.columns):
                    return False
                shrunk = threshold_norm(shape, norm, lambda_ * groups.multipliers[group])
                ratio = 0.0 if enters_at_zero else shrunk / (norm * state.scalars[_BOUND])
                _add_member(columns, loss, groups, model, state, group, ratio)
        if member_count < counts[MEMBER_COUNT]:
            if not enters_at_zero:
                _evaluate_model(columns, loss, model, state)
            break
    return True


@njit_inline_vectorised
def _has_violator(columns: Columns, groups: Groups, state: _State, lambda_: float) -> bool:
    """Return whether a group outside the working set clearly exceeds its penalty."""
    _update_scanned_score(state)
    for group in range(len(state.statuses)):
        if state.statuses[group] != _MEMBER and _is_violator(
            columns, groups, state, group, _CLEAR_VIOLATION * lambda_
        ):
            return True
    return False


@njit_borrowing_vectorised
def _converge_members(
    columns: Columns, loss: Loss, groups: Groups, model: Model, state: _State,
    shape: Shape, lambda_: float, tolerance: float, needs_score: bool,
) -> int:  # fmt: skip
    """Minimise successive models, whose Hessian takes BFGS updates between its recomputations.

    Return early if the working set is nearly converged and must grow.
    """
    count, scalars, b = model.counts[SLOT_COUNT], state.scalars, model.coefficients
    is_least_squares, gradient = loss.row_kernel == LEAST_SQUARES, model.gradient[:count]
    buffers = state.slot_buffers
    step, predicted, observed = buffers[0, :count], buffers[1, :count], buffers[2, :count]
    max_radius = _CONVEX_RADIUS if is_lasso(shape) else _CONCAVE_RADIUS
    radius, last_size = math.inf if is_least_squares else max_radius, math.inf
    model.counts[SWEEP_COUNT], is_minimum = 0, NO
    scan_step = math.inf if is_lasso(shape) else _CONCAVE_SCAN_STEP
    needs_scan = needs_score and lambda_ > 0
    for iteration in range(_MAX_ITERATIONS):
        _copy_vector(b[:count], model.origin)
        _copy_vector(gradient, observed)
        is_minimum = minimise_model(
            model, shape, lambda_, scalars[_BOUND], is_least_squares, radius, tolerance, is_minimum
        )
        if model.counts[SWEEP_COUNT] >= MAX_SWEEP_COUNT:
            break
        size = alignment = 0.0
        for slot in range(count):
            alignment += step[slot] * (b[slot] - model.origin[slot])
            step[slot], predicted[slot] = (
                b[slot] - model.origin[slot],
                observed[slot] - gradient[slot],
            )
            size = max(size, abs(step[slot]) / (1 + abs(b[slot])))
        if is_least_squares and not needs_score:
            decrease = compute_dot(step, observed) + compute_dot(step, gradient)
            scalars[_DEVIANCE] -= len(loss.y) * decrease
            return FINISHED
        if is_minimum and size <= tolerance and not is_least_squares:
            return FINISHED
        _evaluate_model(columns, loss, model, state)
        if is_least_squares:
            return FINISHED
        if not math.isfinite(scalars[_DEVIANCE]):
            break
        if scalars[_DEVIANCE] < _SATURATED_DEVIANCE_RATIO * scalars[_NULL_DEVIANCE]:
            return SATURATED
        eta = state.row_buffers[0]
        eta_size = math.sqrt(compute_dot(eta, eta) / len(eta))
        if loss.row_kernel == PARTIAL_LIKELIHOOD and eta_size > _MAX_LOG_HAZARD_DEVIATION:
            return SATURATED
        add_multiple(-1.0, gradient, observed)
        curvature, model_curvature = compute_dot(step, observed), compute_dot(step, predicted)
        is_slow, last_size = size > 0.3 * last_size, size
        is_stale = False
        if size > 1e-3 or is_slow:
            distance = compute_predictor_distance(model, b, model.origin)
            if distance > 1e-3 and curvature < _MIN_CURVATURE * distance**2:
                return DIVERGED
            is_oscillating = iteration > 0 and is_slow and alignment < 0
            limit = max_radius * max(1.0, eta_size / 5)  # a nearly separated fit has far to go
            radius = distance / 2 if is_oscillating else min(2 * radius, limit)
            is_stale = compute_predictor_distance(model, b, state.hessian_origin) > _HESSIAN_RADIUS
        is_mispredicted = not 0.7 * model_curvature < curvature < 1.4 * model_curvature
        if is_stale or (is_slow and is_mispredicted):
            _recompute_hessian(columns, loss, model, state)
        elif size > 1e-9 and curvature > 0 and model_curvature > 0:
            for slot in range(count):
                gained, lost = observed[slot] / curvature, predicted[slot] / model_curvature
                row = model.hessian[slot]
                for first in range(0, count, LANES):
                    change = broadcast_scalar(gained) * load_vector(buffers[2], first)
                    change = change - broadcast_scalar(lost) * load_vector(buffers[1], first)
                    store_vector(row, first, load_vector(row, first) + change)
        if needs_scan and is_minimum and size < scan_step:
            needs_scan = False
            if _has_violator(columns, groups, state, lambda_):
                return FINISHED
    return NOT_CONVERGED


@njit_inline_vectorised
def _store_solution(model: Model, out: Floats, index: int, tolerance: float) -> None:
    """Set row `index` of `out`, to the previous row if they differ by convergence error only.

    A concave penalty's path is constant while no group is shrunk, and a tuner must see a tie there.
    """
    previous, columns = out[max(index - 1, 0)], model.columns[: model.counts[SLOT_COUNT]]
    is_new = index == 0
    for slot in range(len(columns)):
        value = model.coefficients[slot]
        is_new |= abs(value - previous[columns[slot]]) > tolerance * (1 + abs(value))
    for slot in range(len(columns)):
        out[index, columns[slot]] = model.coefficients[slot] if is_new else previous[columns[slot]]


@njit_cached
def solve_group_path(
    columns: Columns, loss: Loss, groups: Groups, shape: Shape, null_intercept: float,
    lambdas: Floats, tolerance: float, capacity: int, out: Floats, explained: Floats,
) -> tuple[int, int, float]:  # fmt: skip
    """Write a row of `out`, which is zeroed, and an element of `explained` for each lambda solved.

    Return the outcome, the number of lambdas solved, and the smallest lambda at which every
    penalised group is 0. Column 0 starts at `null_intercept`. Unpenalised groups come first.
    """
    n, group_count = len(loss.y), len(groups.multipliers)
    is_least_squares = loss.row_kernel == LEAST_SQUARES
    model = allocate_model(capacity, is_least_squares)
    state = _State(
        np.zeros(5), np.zeros(n), np.zeros(n), np.zeros((2, n)),
        np.zeros((CURVATURE_ROW_COUNT, n)), np.zeros((CURVATURE_ROW_COUNT, n)),
        allocate_padded(3, capacity), np.zeros(capacity), np.zeros(group_count, np.int64),
        np.zeros(group_count), np.zeros(group_count),
    )  # fmt: skip
    counts, statuses = model.counts, state.statuses
    for group in range(group_count):
        statuses[group], state.drifts[group] = _WEAK, -math.inf
        if groups.multipliers[group] == 0:
            if groups.starts[group + 1] > capacity:
                return CAPACITY_EXCEEDED, 0, 0.0
            _add_member(columns, loss, groups, model, state, group, 0.0)
    model.coefficients[0] = null_intercept
    if not is_least_squares and loss.row_kernel != PARTIAL_LIKELIHOOD:
        y, ones, terms, unused = loss.y, loss.ones, loss.saturated_terms, state.score
        call_row_kernel(
            loss.row_kernel, SET_SATURATED_TERMS, y, ones, terms, unused, unused, unused
        )
    _evaluate_model(columns, loss, model, state)
    state.scalars[_NULL_DEVIANCE] = state.scalars[_DEVIANCE]
    _recompute_hessian(columns, loss, model, state)
    outcome = _converge_members(columns, loss, groups, model, state, shape, 0.0, 1e-12, YES)
    if outcome != FINISHED:
        return outcome, 0, 0.0
    _update_scanned_score(state)
    lambda_max = 0.0
    for group in range(group_count):
        if statuses[group] != _MEMBER and _is_violator(columns, groups, state, group, lambda_max):
            lambda_max = state.norms[group] / groups.multipliers[group]

    previous = lambda_max
    for index in range(len(lambdas)):
        lambda_ = lambdas[index]
        check_interrupt(len(columns.values) + n * group_count / 8)
        if is_least_squares and not is_lasso(shape):
            for group in range(group_count):
                if statuses[group] != _MEMBER:
                    is_strong = _is_violator(columns, groups, state, group, 2 * lambda_ - previous)
                    statuses[group] = _STRONG if is_strong else _WEAK
        if is_lasso(shape) and not _admit_violators(
            columns, loss, groups, model, state, shape, lambda_
        ):
            return CAPACITY_EXCEEDED, index, lambda_max
        member_count = -1
        while member_count < counts[MEMBER_COUNT] and lambda_ < lambda_max * (1 - 1e-14):
            member_count = counts[MEMBER_COUNT]
            outcome = _converge_members(
                columns,
                loss,
                groups,
                model,
                state,
                shape,
                lambda_,
                tolerance,
                member_count < group_count,
            )
            if outcome != FINISHED:
                return outcome, index, lambda_max
            _update_scanned_score(state)
            if not _admit_violators(columns, loss, groups, model, state, shape, lambda_):
                return CAPACITY_EXCEEDED, index, lambda_max
        _store_solution(model, out, index, 0.0 if is_lasso(shape) else tolerance)
        explained[index] = 1 - state.scalars[_DEVIANCE] / state.scalars[_NULL_DEVIANCE]
        previous = lambda_
    return FINISHED, len(lambdas), lambda_max
