"""Elastic-net paths on sparse columns, for every family.

Each lambda starts from a linear extrapolation of the path. Newton steps then run on a working set
from the sequential strong rule (Tibshirani et al., 2012), and end only when every column, in the
set or not, meets its optimality condition.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from selparity.core.arrays import Flags, Floats, Ints
from selparity.core.fits import Status
from selparity.core.path_stop_rule import MIN_POINT_COUNT, PathStopRule
from selparity.kernels.jit import njit_borrowing, njit_cached, njit_inline, njit_internal
from selparity.kernels.likelihood.risk_sets import compute_saturated_log_likelihood
from selparity.kernels.likelihood.sample import OK, Sample, build_likelihood, check_response
from selparity.kernels.likelihood.state import compute_null_intercept, evaluate_likelihood
from selparity.kernels.literals import NO, ONE, YES, ZERO
from selparity.kernels.path_stop import should_stop_path
from selparity.kernels.polling import report_progress
from selparity.kernels.sparse.columns import SparseColumns, compute_column_dot
from selparity.kernels.sparse.newton import (
    AMPLIFICATION,
    CURVATURE_SUM,
    DEVIANCE,
    INTERCEPT,
    INTERCEPT_STEP,
    LEAST_LASSO,
    NewtonState,
    adjust_score,
    search_line,
    solve_newton_step,
    update_information,
)

_NO_CONVERGENCE = int(Status.NO_CONVERGENCE)
_MAX_ITERATIONS = 5000
_MIN_THRESHOLD = 1e-14  # of the preconditioned residual; rounding hides a smaller one
_MAX_STALLED_RESIDUAL = 1e-10  # below it, a residual that stops falling is rounding
_MAX_STALLED_STEPS = 4
_MIN_LAMBDA_RATIO = 0.7  # longer steps are subdivided, so that few columns enter at once
_INTERMEDIATE_TOLERANCE = 1e-3
_UNSETTLED_REDUCTION = 0.2  # of the residual, by a step while columns still enter and leave
_SETTLED_REDUCTION = 0.01
_MAX_EASY_AMPLIFICATION = 2.0  # below it, more iterations cost less than another step
_MAX_SMALL_COUNT, _SMALL_REDUCTION = 50, 1e-4  # few slopes converge in few more iterations


class SparsePathRequest(NamedTuple):
    """The penalty and the limits of the scaled slopes, as in `NewtonState`, and the lambdas.

    A slope's violation is its optimality residual over its lasso penalty or, if it has none, over
    the least of the others'. A fit whose violations are at most v is the exact optimum for penalty
    factors within the fraction v of the given ones.
    """

    lasso: Floats
    ridge: Floats
    lower: Floats
    upper: Floats
    lambdas: Floats
    stop_rule: PathStopRule
    tolerance: float  # of the scaled slopes' estimated error, or of an approximate fit's violation
    is_approximate: bool
    is_quadratic: bool
    class_count: int


@njit_cached
def solve_sparse_path(
    sample: Sample, rows: Ints, columns: SparseColumns, request: SparsePathRequest,
    intercepts: Floats, starts: Ints, explained: Floats, null_gradient: Floats,
) -> tuple[int, int, NDArray[np.int32], Floats]:  # fmt: skip
    """Fit the `rows` of a sample of one; return a status, the path's length and its slopes.

    The coefficients are those of the unscaled columns. The slopes are the indices and values of a
    CSR matrix, whose rows begin at `starts`. `null_gradient` is set to the scaled slopes' gradient
    at the fit of the unpenalised columns.
    """
    state = _allocate_state(sample, rows, columns, request)
    likelihood, scalars, beta = state.likelihood, state.scalars, state.beta
    indices, values, starts[0] = np.empty(0, np.int32), np.empty(0), 0
    if not request.is_quadratic and check_response(likelihood) != OK:
        return check_response(likelihood), 0, indices, values
    scalars[INTERCEPT] = compute_null_intercept(likelihood) if sample.intercept else 0.0
    for i in range(len(rows)):
        likelihood.eta[i] = likelihood.offset[i] + scalars[INTERCEPT]
    scalars[DEVIANCE] = evaluate_likelihood(likelihood)
    adjust_score(state)

    p = len(beta)
    previous, is_working = np.empty(p), np.empty(p, np.bool_)
    for j in range(p):
        previous[j], is_working[j] = 0.0, False
    converged = _minimise_objective(state, is_working, 0.0, 0.0, NO)
    saturated = 2 * compute_saturated_log_likelihood(likelihood.sets)
    null_deviance = scalars[DEVIANCE] + saturated
    for j in range(p):
        is_working[j] = state.lasso[j] == 0 and state.ridge[j] == 0
    converged &= _minimise_objective(state, is_working, 0.0, 0.0, NO)
    level = 0.0
    for j in range(p):
        null_gradient[j] = state.gradient[j] = compute_column_dot(columns, j, state.adjusted_score)
        previous[j] = beta[j]
        if state.lasso[j] > 0:
            level = max(level, abs(state.gradient[j]) / state.lasso[j])

    count, last_decrease = 0, math.inf
    while converged and count < len(request.lambdas):
        report_progress(count / len(request.lambdas))
        target = max(request.lambdas[count], level * _MIN_LAMBDA_RATIO)
        is_requested = target == request.lambdas[count]
        decrease = max(level - target, 0.0)
        _extrapolate_path(state, previous, target, min(decrease / last_decrease, 2.0))
        for j in range(p):
            is_strong = abs(state.gradient[j]) >= state.lasso[j] * (target - decrease)
            is_working[j] = state.lasso[j] < math.inf and (is_strong or beta[j] != 0)
        tolerance = max(request.tolerance, 0.0 if is_requested else _INTERMEDIATE_TOLERANCE)
        converged = _minimise_objective(state, is_working, target, tolerance, YES)
        level, last_decrease = min(level, target), decrease or math.inf
        if is_requested:
            df, start = 0, starts[count]
            for j in range(p):
                df += beta[j] != 0
            if start + df > len(values):
                capacity = max(start + df * (len(request.lambdas) - count), start * 3 // 2)
                indices, values = _resize_array(indices, capacity), _resize_array(values, capacity)
            intercepts[count] = _store_slopes(state, indices[start:], values[start:])
            starts[count + 1] = start + df
            explained[count] = 1 - (scalars[DEVIANCE] + saturated) / null_deviance
            count += 1
            is_full = df > request.stop_rule.max_df and count >= MIN_POINT_COUNT
            if is_full or should_stop_path(request.stop_rule, explained, count - 1):
                break
    return OK if converged else _NO_CONVERGENCE, count, indices, values


@njit_internal
def _allocate_state(
    sample: Sample, rows: Ints, columns: SparseColumns, request: SparsePathRequest
) -> NewtonState:
    n, p = len(rows), len(request.lasso)
    scalars, beta, information = np.empty(AMPLIFICATION + 1), np.empty(p), np.empty(p)
    scalars[AMPLIFICATION], scalars[LEAST_LASSO] = 1.0, math.inf
    for j in range(p):
        scalars[LEAST_LASSO] = min(scalars[LEAST_LASSO], request.lasso[j] or math.inf)
        beta[j] = information[j] = 0.0
    return NewtonState(
        build_likelihood(sample, ZERO, rows, sample.efron), columns,
        sample.intercept, request.is_quadratic, request.is_approximate, request.class_count,
        scalars, request.lasso, request.ridge, request.lower, request.upper,
        beta, np.empty(p), information, np.empty(p),
        np.empty(p, np.int64), np.empty(p), np.empty(p), np.empty(p),
        np.empty(p), np.empty(p), np.empty(p),
        np.empty(n), np.empty(n), np.empty(n),
    )  # fmt: skip


@njit_internal
def _resize_array(array: NDArray[Any], capacity: int) -> NDArray[Any]:
    resized = np.empty(capacity, array.dtype)
    for i in range(len(array)):
        resized[i] = array[i]
    return resized


@njit_inline
def _store_slopes(state: NewtonState, indices: NDArray[np.int32], values: Floats) -> float:
    """Write the unscaled columns' non-zero slopes, and return their intercept."""
    intercept, df = state.scalars[INTERCEPT], 0
    for j in range(len(state.beta)):
        if state.beta[j] != 0:
            indices[df], values[df] = j, state.beta[j] / state.columns.scales[j]
            intercept, df = intercept - values[df] * state.columns.shifts[j], df + 1
    return float(intercept) if state.has_intercept else 0.0


@njit_inline
def _extrapolate_path(state: NewtonState, previous: Floats, level: float, ratio: float) -> None:
    """Repeat `ratio` times the change since `previous`, if that lowers the objective at `level`."""
    beta, count = state.beta, ZERO
    for j in range(len(beta)):
        if beta[j] != 0 and ratio > 0:
            state.free[count], state.step[count] = j, ratio * (beta[j] - previous[j])
            state.signs[count] = math.copysign(1.0, beta[j]) if state.lasso[j] else 0.0
            count += 1
        previous[j] = beta[j]
    if count:
        search_line(state, count, level, ONE)


@njit_borrowing
def _minimise_objective(
    state: NewtonState, is_working: Flags, level: float, tolerance: float, checks_all: bool
) -> bool:
    """Return whether Newton steps converged; without `checks_all`, on the working set alone."""
    scalars = state.scalars
    scalars[AMPLIFICATION] = max(1.0, scalars[AMPLIFICATION] / 2)
    may_enter, blocked_count, stalled_count, least_residual = YES, 1, 0, math.inf
    for _ in range(_MAX_ITERATIONS):
        threshold = max(tolerance / scalars[AMPLIFICATION], _MIN_THRESHOLD)
        if state.is_approximate and level > 0:
            threshold = tolerance
        count, entering_count, residual = _select_free_slopes(
            state, is_working, level, threshold, may_enter
        )
        is_stalled = least_residual / 2 <= residual < _MAX_STALLED_RESIDUAL
        stalled_count = stalled_count + 1 if is_stalled else 0
        least_residual = min(least_residual, residual)
        if residual <= threshold or stalled_count >= _MAX_STALLED_STEPS:
            if may_enter and not (checks_all and _extend_working_set(state, is_working, level)):
                return True
            # Rounding also shortens steps, so a stall must outlast the test of entering columns.
            if may_enter or residual <= threshold:
                least_residual = math.inf
            may_enter = YES
            continue
        is_settled = entering_count == 0 and blocked_count == 0
        reduction = _SETTLED_REDUCTION if is_settled else _UNSETTLED_REDUCTION
        if count <= _MAX_SMALL_COUNT:
            reduction = _SMALL_REDUCTION
        elif scalars[AMPLIFICATION] < _MAX_EASY_AMPLIFICATION:
            reduction = reduction**3 if state.is_quadratic else reduction**2
        solve_newton_step(state, count, level, max(reduction, 0.3 * threshold / residual))
        # After a shortened step no column enters, so that the steps cannot cycle.
        may_enter, blocked_count = search_line(state, count, level, ZERO)
    return False


@njit_inline
def _select_free_slopes(
    state: NewtonState, is_working: Flags, level: float, threshold: float, may_enter: bool
) -> tuple[int, int, float]:
    """Set up the Newton system; return its size, the entering count and the largest residual."""
    columns, beta, scalars = state.columns, state.beta, state.scalars
    count, entering_count, largest = ZERO, 0, abs(scalars[INTERCEPT_STEP])
    is_relative = state.is_approximate and level > 0
    if is_relative:
        largest *= scalars[CURVATURE_SUM] / (level * scalars[LEAST_LASSO])
    for j in range(len(beta)):
        if not is_working[j]:
            continue
        is_bound = beta[j] in (state.lower[j], state.upper[j]) or (
            beta[j] == 0 and state.lasso[j] > 0
        )
        if is_bound and not may_enter:
            continue
        gradient = state.gradient[j] = compute_column_dot(columns, j, state.adjusted_score)
        sign = math.copysign(1.0, beta[j] or gradient) if state.lasso[j] else 0.0
        residual = gradient - level * (state.lasso[j] * sign + state.ridge[j] * beta[j])
        limit = state.upper[j] if residual > 0 else state.lower[j]
        if beta[j] == limit or (beta[j] == 0 and residual * sign < 0):
            continue
        update_information(state, j)
        # The ridge term is left out, so that even under a huge one the slopes are accurate.
        unit = state.information[j]
        if is_relative:
            unit = level * (state.lasso[j] or scalars[LEAST_LASSO])
        size = abs(residual) / unit
        if is_bound and size <= threshold:
            continue
        state.free[count], state.signs[count], state.residual[count] = j, sign, residual
        state.preconditioner[count] = 1 / (state.information[j] + level * state.ridge[j])
        count, entering_count = count + 1, entering_count + is_bound
        largest = size if size > largest or math.isnan(size) else largest
    return count, entering_count, largest


@njit_inline
def _extend_working_set(state: NewtonState, is_working: Flags, level: float) -> bool:
    """Add the columns that the strong rule wrongly left out, and return whether there were any."""
    is_extended = False
    for j in range(len(is_working)):
        if not is_working[j] and state.lasso[j] < math.inf:
            state.gradient[j] = compute_column_dot(state.columns, j, state.adjusted_score)
            is_working[j] = abs(state.gradient[j]) > level * state.lasso[j]
            is_extended |= is_working[j]
    return is_extended
