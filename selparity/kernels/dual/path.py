"""The path of the dual. It pauses for each factorisation, which the caller makes with LAPACK.

Each lambda starts from an extrapolation of the predictors, and works on the columns near their
thresholds. It ends only when no other column exceeds its threshold.
"""

import math
from typing import NamedTuple

from selparity.core.arrays import Floats, Ints
from selparity.kernels.dual.direction import (
    InverseHessian,
    convert_direction,
    find_direction,
    has_curvature_drifted,
    record_step,
    restore_orthogonality,
    set_free_images,
)
from selparity.kernels.dual.state import (
    DEVIANCE,
    EXTRA_STEPS,
    NULL_DEVIANCE,
    SATURATED_TERM,
    DualProblem,
    DualState,
    evaluate_mismatch,
    measure_error,
    update_working_set,
)
from selparity.kernels.jit import njit_borrowing, njit_cached, njit_inline
from selparity.kernels.likelihood.columns import add_multiple, compute_dot
from selparity.kernels.likelihood.risk_sets import compute_saturated_log_likelihood
from selparity.kernels.likelihood.row_kernel import (
    PARTIAL_LIKELIHOOD,
    SET_SATURATED_TERMS,
    call_row_kernel,
)
from selparity.kernels.likelihood.state import multiply_information
from selparity.kernels.literals import NO
from selparity.kernels.path_stop import should_stop_path
from selparity.kernels.polling import report_progress

FINISHED, NEEDS_FACTORS, NOT_CONVERGED = range(3)
# Indices of `DualPath.counters`. STEP_COUNT is -1 until the present lambda starts.
POINT_COUNT, STEP_COUNT, SMOOTH_COUNT, MODEL_HASH = range(4)

_MAX_STEPS = 300
_MAX_STALLED_STEPS = 3
_STEPS_WITH_EXACT_FACTORS = 5
_MAX_PREDICTOR_STEP = 3.0  # the slope test cannot see a row whose score is nearly 0
_MIN_STEP_LENGTH = 1e-15
_MIN_LAMBDA_RATIO = 0.9  # after a longer move, the last working set is no guide
_MAX_EXTRAPOLATION_ORDER = 5


class DualPath(NamedTuple):
    counters: Ints
    # For each lambda:
    predictors: Floats
    free_parts: Floats
    slopes: Floats  # (lambdas, classes, p), and 0 at first
    explained: Floats
    scratch: Floats  # (4, classes * n)


@njit_cached
def compute_deviance(problem: DualProblem, state: DualState) -> float:
    """Return the deviance at `state.eta`, and prepare `state` for `advance_path`."""
    state.scalars[SATURATED_TERM] = 2 * compute_saturated_log_likelihood(
        state.partial_likelihood.sets
    )
    if len(problem.y) == 1 and problem.row_kernel != PARTIAL_LIKELIHOOD:
        call_row_kernel(
            problem.row_kernel, SET_SATURATED_TERMS, problem.y[0], problem.weights,
            state.row_scratch[0], state.eta, state.score, state.curvature,
        )  # fmt: skip
    evaluate_mismatch(problem, state, 1.0)
    state.scalars[EXTRA_STEPS] = math.inf  # there are no factors yet
    return float(state.scalars[DEVIANCE])


@njit_cached
def fill_information(state: DualState, vectors: Floats, out: Floats) -> None:
    """Set each row of `out` to a Cox model's information times that row of `vectors`."""
    for i in range(len(vectors)):
        multiply_information(state.partial_likelihood, vectors[i], out[i])


@njit_cached
def advance_path(
    problem: DualProblem, state: DualState, inverse: InverseHessian, path: DualPath
) -> int:
    """Solve lambdas until the path ends, or until the factors must be computed at `state`."""
    counters, lambdas = path.counters, problem.lambdas
    if state.scalars[EXTRA_STEPS] == 0:
        set_free_images(problem, state, inverse)
    while counters[POINT_COUNT] < len(lambdas):
        index = counters[POINT_COUNT]
        report_progress(index / len(lambdas))
        if counters[STEP_COUNT] < 0:
            _extrapolate_predictors(state, path, lambdas[: index + 1])
            evaluate_mismatch(problem, state, lambdas[index])
            is_first = state.scalars[EXTRA_STEPS] == math.inf
            if is_first or lambdas[index] < _MIN_LAMBDA_RATIO * lambdas[index - 1]:
                update_working_set(problem, state, lambdas[index])
                evaluate_mismatch(problem, state, lambdas[index])
            counters[STEP_COUNT] = 0
            if is_first:
                return NEEDS_FACTORS
        outcome = _solve_at_lambda(problem, state, inverse, path, lambdas[index])
        if outcome != FINISHED:
            return outcome
        _store_point(state, path)
        if should_stop_path(problem.stop_rule, path.explained, index):
            break
    return FINISHED


@njit_inline
def _extrapolate_predictors(state: DualState, path: DualPath, lambdas: Floats) -> None:
    """Continue the polynomial in log(lambda) through the latest points of a geometric grid."""
    index, order = len(lambdas) - 1, 1
    max_order = min(max(path.counters[SMOOTH_COUNT], 2), _MAX_EXTRAPOLATION_ORDER, index)
    while order < max_order and math.isfinite(path.predictors[index - order - 1, 0]):
        ratio = lambdas[index - order] / lambdas[index - order - 1]
        if abs(ratio - lambdas[index] / lambdas[index - 1]) > 1e-9:
            break
        order += 1
    multiplier = -1.0
    for i in range(len(state.eta) if order > 1 else 0):
        state.eta[i] = 0.0
    for lag in range(1, order + 1 if order > 1 else 0):
        multiplier *= (lag - order - 1) / lag  # the binomial coefficients, alternating
        add_multiple(multiplier, path.predictors[index - lag], state.eta)


@njit_borrowing
def _solve_at_lambda(
    problem: DualProblem, state: DualState, inverse: InverseHessian, path: DualPath, level: float
) -> int:
    scalars, counters = state.scalars, path.counters
    least_error, stalled_count, taken_count = math.inf, 0, 0
    while counters[STEP_COUNT] < _MAX_STEPS:
        error = measure_error(problem, state)
        stalled_count = stalled_count + 1 if least_error / 2 < error < problem.max_rounding else 0
        least_error = min(least_error, error)
        if error <= problem.tolerance or stalled_count >= _MAX_STALLED_STEPS:
            if not update_working_set(problem, state, level):
                return FINISHED
            evaluate_mismatch(problem, state, level)
            least_error, counters[STEP_COUNT] = math.inf, counters[STEP_COUNT] + 1
            continue
        # The first step finds most of the columns that enter, so the factors wait for it.
        cost = _estimate_factor_cost(state, inverse)
        is_due = scalars[EXTRA_STEPS] > (cost if taken_count == 1 else 2 * cost + 10)
        if taken_count and (is_due or has_curvature_drifted(state, inverse)):
            return NEEDS_FACTORS
        accepted_error = max(error / 2, problem.max_rounding)
        length = _take_step(problem, state, inverse, path.scratch, level, accepted_error)
        if length == 0:
            return NOT_CONVERGED
        taken_count, counters[STEP_COUNT] = taken_count + 1, counters[STEP_COUNT] + 1
        scalars[EXTRA_STEPS] += (taken_count > _STEPS_WITH_EXACT_FACTORS) + 1 / length - 1
    return NOT_CONVERGED


@njit_inline
def _estimate_factor_cost(state: DualState, inverse: InverseHessian) -> float:
    """Return the cost of new factors, in steps. The constants are measured."""
    block_count, n, _ = inverse.factors.shape
    step_cost = (2 * block_count - 1) * n / 2  # in products with one column
    for count in state.working_counts:
        step_cost += count
    return float((3 * block_count - 2) * (n**2 / 10 + 6 * n) / step_cost)


@njit_inline
def _take_step(
    problem: DualProblem,
    state: DualState,
    inverse: InverseHessian,
    scratch: Floats,
    level: float,
    accepted_error: float,
) -> float:
    """Move `eta`, halving the step until the dual's slope at its end is small enough.

    Return the fraction of the step, or 0. Rounding can hide that slope, so an error of at most
    `accepted_error` also ends the search.
    """
    direction, step, score, mismatch = scratch[0], scratch[1], scratch[2], scratch[3]
    find_direction(problem, state, inverse, direction)
    convert_direction(state, inverse, direction, step)
    largest = _MAX_PREDICTOR_STEP
    for i in range(len(step)):
        largest = max(largest, abs(step[i]))
        score[i], mismatch[i] = state.score[i], state.mismatch[i]
    length = _MAX_PREDICTOR_STEP / largest
    add_multiple(length, step, state.eta)
    while length > _MIN_STEP_LENGTH:
        evaluate_mismatch(problem, state, level)
        for i in range(len(step)):
            direction[i] = score[i] - state.score[i]
        # The part of the step that only restores orthogonality need not descend.
        length_squared = compute_dot(direction, step)
        restore_orthogonality(problem, state, inverse, direction, len(problem.free_basis), NO)
        bound = -max(compute_dot(direction, mismatch), length_squared) / 2
        is_descent = compute_dot(direction, state.mismatch) >= bound
        if is_descent or measure_error(problem, state) <= accepted_error:
            record_step(state, inverse, direction, mismatch)
            return length
        length /= 2
        add_multiple(-length, step, state.eta)
    return 0.0


@njit_inline
def _store_point(state: DualState, path: DualPath) -> None:
    counters, index, model_hash = path.counters, path.counters[POINT_COUNT], 0
    for k in range(len(state.slopes)):
        for j in state.working[k][: state.working_counts[k]]:
            path.slopes[index, k, j] = state.slopes[k, j]
            model_hash += (j + 1) * (state.slopes[k, j] != 0)
    for i in range(len(state.eta)):
        path.predictors[index, i], path.free_parts[index, i] = state.eta[i], state.free_part[i]
    path.explained[index] = 1 - state.scalars[DEVIANCE] / state.scalars[NULL_DEVIANCE]
    counters[SMOOTH_COUNT] = counters[SMOOTH_COUNT] + 1 if model_hash == counters[MODEL_HASH] else 1
    counters[POINT_COUNT], counters[STEP_COUNT], counters[MODEL_HASH] = index + 1, -1, model_hash
