"""One projected Newton step of the elastic net on sparse columns.

With the signs of the free slopes fixed, the objective is smooth. Conjugate gradients solve for the
step with products by the columns alone, so no Gram matrix is formed. The intercept is eliminated
from that system, which centres the columns implicitly.
"""

import math
from typing import NamedTuple

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.kernels.jit import njit_borrowing, njit_inline, njit_inline_vectorised
from selparity.kernels.likelihood.row_kernel import PARTIAL_LIKELIHOOD
from selparity.kernels.likelihood.state import Likelihood, evaluate_likelihood, multiply_information
from selparity.kernels.polling import check_interrupt
from selparity.kernels.sparse.columns import (
    SparseColumns,
    add_column,
    compute_column_dot,
    compute_column_sums,
)

DAMPING = 1e-13  # times the total curvature; it changes no optimum
_MAX_STEP_GROWTH = 10.0  # a longer step, relative to the slopes, follows a null direction
_MAX_QUADRATIC_CHANGE = 0.01  # of a predictor; within it the trapezoid rule gives the loss
_MAX_BACKTRACKS = 60
_ROUNDING_ERROR = 1e-14  # of a sum, relative to the magnitudes of its terms

# Indices of `NewtonState.scalars`.
INTERCEPT, DEVIANCE, CURVATURE_SUM, INTERCEPT_STEP, LEAST_LASSO, AMPLIFICATION = range(6)


class NewtonState(NamedTuple):
    """The objective is `deviance / 2 + level * sum(lasso * |beta| + ridge * beta^2 / 2)`."""

    likelihood: Likelihood
    columns: SparseColumns
    has_intercept: bool
    is_quadratic: bool
    is_approximate: bool
    class_count: int  # over 1 if each stratum is one row of a multinomial model
    scalars: Floats
    # For each column.
    lasso: Floats  # inf excludes the column
    ridge: Floats
    lower: Floats
    upper: Floats
    beta: Floats
    gradient: Floats  # of the log-likelihood, once the intercept has adjusted
    information: Floats  # the diagonal, likewise; 0 until it is computed
    totals: Floats  # the column's product with the curvature; 0 if nothing centres it
    # For each free slope: those that the step may move.
    free: Ints
    signs: Floats  # 0 for a slope that may cross 0
    residual: Floats
    preconditioner: Floats  # the inverse of the Hessian's diagonal
    step: Floats
    direction: Floats
    product: Floats
    # For each row.
    adjusted_score: Floats
    row_change: Floats
    row_scratch: Floats


@njit_inline_vectorised
def adjust_score(state: NewtonState) -> None:
    """Take the intercept's own Newton step out of the score."""
    score, curvature = state.likelihood.score, state.likelihood.curvature
    score_sum = curvature_sum = 0.0
    for i in range(len(score)):
        score_sum += score[i]
        curvature_sum += curvature[i]
    step = score_sum / curvature_sum if state.has_intercept else 0.0
    adjusted = state.adjusted_score
    for i in range(len(score)):
        adjusted[i] = score[i] - step * curvature[i]
    state.scalars[CURVATURE_SUM], state.scalars[INTERCEPT_STEP] = curvature_sum, step


@njit_inline
def update_information(state: NewtonState, j: int) -> None:
    """Set column j's entries of `information` and `totals`, which least squares needs only once."""
    if not (state.is_quadratic and state.information[j]):
        total, squares = compute_column_sums(state.columns, j, state.likelihood.curvature)
        total *= state.has_intercept or state.likelihood.row_kernel == PARTIAL_LIKELIHOOD
        curvature_sum, state.totals[j] = state.scalars[CURVATURE_SUM], total
        squares -= total**2 / curvature_sum
        state.information[j] = max(squares, 0.0) + DAMPING * curvature_sum


@njit_inline_vectorised
def _multiply_columns(state: NewtonState, count: int, multiples: Floats) -> float:
    """Set `row_change` to the free columns times `multiples`; return its mean for the intercept."""
    change, total = state.row_change, 0.0
    for i in range(len(change)):
        change[i] = 0.0
    for k in range(count):
        add_column(state.columns, state.free[k], multiples[k], change)
        total += multiples[k] * state.totals[state.free[k]]
    return total / state.scalars[CURVATURE_SUM] if state.has_intercept else 0.0


@njit_inline
def _multiply_class_information(
    curvature: Floats, class_count: int, values: Floats, out: Floats
) -> None:
    """Do what `multiply_information` does, for strata of one size that are each one risk set."""
    size = np.uint64(class_count)
    for stratum in range(np.uint64(len(values)) // size):
        first, total, weight = stratum * size, 0.0, 0.0
        for i in range(first, first + size):
            total, weight = total + curvature[i] * values[i], weight + curvature[i]
        mean = total / weight
        for i in range(first, first + size):
            out[i] = curvature[i] * (values[i] - mean)


@njit_inline_vectorised
def _multiply_hessian(state: NewtonState, count: int, level: float) -> float:
    """Set `product` to the Hessian times `direction`, and return their inner product."""
    direction, change, weighted = state.direction, state.row_change, state.row_scratch
    mean, curvature = _multiply_columns(state, count, direction), state.likelihood.curvature
    if state.class_count > 1:
        _multiply_class_information(curvature, state.class_count, change, weighted)
    elif state.likelihood.row_kernel == PARTIAL_LIKELIHOOD:
        multiply_information(state.likelihood, change, weighted)
    else:
        weighted = change
        for i in range(len(change)):
            change[i] = curvature[i] * (change[i] - mean)
    total, damping = 0.0, DAMPING * state.scalars[CURVATURE_SUM]
    for k in range(count):
        j = state.free[k]
        value = compute_column_dot(state.columns, j, weighted)
        value += (level * state.ridge[j] + damping) * direction[k]
        state.product[k] = value
        total += value * direction[k]
    return total


@njit_inline_vectorised
def _update_residual(state: NewtonState, count: int, length: float) -> tuple[float, float]:
    """Move along `direction`; return the squared norms of the residual and of the step."""
    step, residual, direction, product = state.step, state.residual, state.direction, state.product
    preconditioner, norm, step_norm = state.preconditioner, 0.0, 0.0
    for k in range(count):
        step[k] += length * direction[k]
        residual[k] -= length * product[k]
        norm += residual[k] ** 2 * preconditioner[k]
        step_norm += step[k] ** 2
    return norm, step_norm


@njit_borrowing
def solve_newton_step(state: NewtonState, count: int, level: float, reduction: float) -> None:
    """Set `step`, by conjugate gradients, until the residual has fallen by `reduction`.

    The amplification becomes at least the inverse of the step's Rayleigh quotient, which estimates
    the ratio of the slopes' error to the preconditioned residual.
    """
    step, residual, direction = state.step, state.residual, state.direction
    preconditioner, norm, slope_norm, gain = state.preconditioner, 0.0, 1.0, 0.0
    for k in range(count):
        step[k], direction[k] = 0.0, residual[k] * preconditioner[k]
        norm += residual[k] * direction[k]
        slope_norm += state.beta[state.free[k]] ** 2
    target = norm * reduction**2
    for _ in range(20 + 10 * count):
        if not norm > target:
            break
        check_interrupt(len(state.row_change) + 50 * count)
        curvature = _multiply_hessian(state, count, level)
        if not curvature > 0:
            break
        gain += norm * norm / curvature
        next_norm, step_norm = _update_residual(state, count, norm / curvature)
        if step_norm > _MAX_STEP_GROWTH**2 * slope_norm:
            return
        momentum, norm = next_norm / norm, next_norm
        for k in range(count):
            direction[k] = residual[k] * preconditioner[k] + momentum * direction[k]
    diagonal_gain = 0.0
    for k in range(count):
        diagonal_gain += step[k] ** 2 / preconditioner[k]
    if gain > 0:
        state.scalars[AMPLIFICATION] = max(state.scalars[AMPLIFICATION], diagonal_gain / gain)


@njit_inline
def _get_bound(state: NewtonState, k: int) -> float:
    """Return the value at which the step of free slope k is blocked: 0 or a limit."""
    if state.signs[k] * state.step[k] < 0:
        return 0.0
    return float(state.upper[state.free[k]] if state.step[k] > 0 else state.lower[state.free[k]])


@njit_borrowing
def search_line(state: NewtonState, count: int, level: float, trial_count: int) -> tuple[bool, int]:
    """Take the step, projected on the bounds and shortened until the objective does not rise.

    Return whether the step was whole, and the number of slopes that reached a bound. After
    `trial_count` rejected lengths (0 for no such limit), the state is unchanged.
    """
    beta, step, moved, change = state.beta, state.step, state.product, state.direction
    eta, first_breakpoint, length = state.likelihood.eta, math.inf, 1.0
    for k in range(count):
        distance = (_get_bound(state, k) - beta[state.free[k]]) / step[k]
        if 0 < distance < first_breakpoint:
            first_breakpoint = distance
    for trial in range(trial_count or _MAX_BACKTRACKS):
        check_interrupt(len(eta) + 50 * count)
        penalty_change, blocked_count = 0.0, 0
        for k in range(count):
            j, bound = state.free[k], _get_bound(state, k)
            is_blocked = step[k] != 0 and (bound - beta[j]) / step[k] <= length
            moved[k] = bound if is_blocked else beta[j] + length * step[k]
            change[k], blocked_count = moved[k] - beta[j], blocked_count + is_blocked
            penalty_change += level * state.lasso[j] * (abs(moved[k]) - abs(beta[j]))
            penalty_change += level * state.ridge[j] * (beta[j] + change[k] / 2) * change[k]
        shift = length * state.scalars[INTERCEPT_STEP] - _multiply_columns(state, count, change)
        if (
            _try_residuals(state, shift, penalty_change)
            if state.is_quadratic
            else _try_predictors(state, shift, penalty_change)
        ):
            for k in range(count):
                beta[state.free[k]] = moved[k]
            return trial == 0, blocked_count
        shorter = length * (0.5 if trial < 2 else 0.25)
        length = first_breakpoint if shorter < first_breakpoint < length else shorter
    return False, 0


@njit_inline_vectorised
def _try_predictors(state: NewtonState, shift: float, penalty_change: float) -> bool:
    """Add `row_change` and `shift` to the predictors, unless that raises the objective."""
    likelihood, change, previous_eta = state.likelihood, state.row_change, state.row_scratch
    eta, score, gain, magnitude, large_count = likelihood.eta, likelihood.score, 0.0, 0.0, 0
    for i in range(len(eta)):
        change[i] += shift
        previous_eta[i], eta[i] = eta[i], eta[i] + change[i]
        gain += score[i] * change[i]
        magnitude += abs(score[i] * change[i])
        large_count += abs(change[i]) > _MAX_QUADRATIC_CHANGE
    deviance = evaluate_likelihood(likelihood)
    if large_count:
        gain, magnitude = state.scalars[DEVIANCE] - deviance, abs(deviance)
    else:  # the difference of the deviances would be lost in rounding
        for i in range(len(eta)):
            gain += score[i] * change[i]
    if math.isfinite(deviance) and penalty_change - gain / 2 <= _ROUNDING_ERROR * magnitude:
        state.scalars[INTERCEPT] += shift
        state.scalars[DEVIANCE] = deviance
        adjust_score(state)
        return True
    for i in range(len(eta)):
        eta[i] = previous_eta[i]
    evaluate_likelihood(likelihood)
    return False


@njit_inline_vectorised
def _try_residuals(state: NewtonState, shift: float, penalty_change: float) -> bool:
    """Do what `_try_predictors` does for least squares, which needs `adjusted_score` alone."""
    score, curvature, change = state.adjusted_score, state.likelihood.curvature, state.row_change
    scalars, gain, magnitude, score_sum = state.scalars, 0.0, 0.0, 0.0
    intercept_step = scalars[INTERCEPT_STEP]
    for i in range(len(score)):
        before, step = score[i] + intercept_step * curvature[i], change[i] + shift
        gain += (2 * before - curvature[i] * step) * step
        magnitude += abs(before * step)
        score_sum += before - curvature[i] * step
    if not penalty_change - gain / 2 <= _ROUNDING_ERROR * magnitude:
        return False
    scalars[INTERCEPT_STEP] = score_sum / scalars[CURVATURE_SUM] if state.has_intercept else 0.0
    scalars[INTERCEPT], scalars[DEVIANCE] = scalars[INTERCEPT] + shift, scalars[DEVIANCE] - gain
    shift += scalars[INTERCEPT_STEP] - intercept_step
    for i in range(len(score)):
        score[i] -= curvature[i] * (change[i] + shift)
    return True
