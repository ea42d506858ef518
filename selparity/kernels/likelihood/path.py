"""Exact elastic-net paths for likelihoods, by quasi-Newton steps on an active set."""

import math
from typing import NamedTuple

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.core.fits import Status
from selparity.core.path_stop_rule import MIN_POINT_COUNT, PathStopRule
from selparity.kernels.jit import njit_borrowing, njit_cached, njit_inline, njit_internal
from selparity.kernels.likelihood.active_set import allocate_active_set, find_step, record_step
from selparity.kernels.likelihood.columns import compute_dot
from selparity.kernels.likelihood.descent import (
    Descent,
    add_violators,
    apply_step,
    get_end,
    rebuild_inverse,
    set_residual,
    update_gradients,
)
from selparity.kernels.likelihood.risk_sets import compute_saturated_log_likelihood
from selparity.kernels.likelihood.sample import (
    OK,
    Sample,
    StandardisedDesign,
    build_likelihood,
    check_response,
    standardise_design,
    to_data_scale,
)
from selparity.kernels.likelihood.state import Likelihood, compute_null_intercept
from selparity.kernels.literals import ONE, ZERO
from selparity.kernels.path_stop import should_stop_path
from selparity.kernels.polling import report_progress

CAPACITY_EXCEEDED = -1  # a status: the path must be run again with more capacity for active columns
_NO_CONVERGENCE = int(Status.NO_CONVERGENCE)

_NONE, _UNPENALISED, _ALL = ZERO, ONE, ONE + ONE  # the columns that may enter

_MAX_ITERATIONS = 1000
_MAX_HALVINGS = 60
_STEPS_WITH_EXACT_INVERSE = 3  # what one lambda takes with an exact inverse
_SAFE_STEP = 1e-4  # over a shorter one, the objective's change may be rounding
_MIN_LAMBDA_RATIO = 0.7  # a ratio of lambdas; longer ones are broken up, so that few columns enter
_INTERMEDIATE_TOLERANCE = 1e-3
_TYPICAL_MAX_Z_SCORE = 5.0
_MIN_TOLERANCE = 1e-13


class PathRequest(NamedTuple):
    """`units` are the deviations by which slopes are penalised; if empty, the columns' own."""

    alpha: float
    factors: Floats
    units: Floats
    limits: Floats  # (2, p): the slopes' lower and upper limits; (2, 0) if there are none
    lambdas: Floats
    stop_rule: PathStopRule
    tolerance: float  # on the last step of the standardised slopes, which is then added too
    capacity: int
    held_out: Ints  # rows whose predictors must be accurate too


class _Progress(NamedTuple):
    deviance: float
    extra_steps: float  # steps that an exact inverse would have saved
    status: int


@njit_cached
def standardise_rows(sample: Sample, rows: Ints) -> StandardisedDesign:
    """Return the design that `solve_likelihood_path` takes for the rows of a sample of one."""
    weights = np.empty(len(rows))
    for i in range(len(rows)):
        weights[i] = sample.weights[0, rows[i]]
    return standardise_design(sample, ZERO, rows, weights)


@njit_cached
def solve_likelihood_path(
    sample: Sample, rows: Ints, design: StandardisedDesign, request: PathRequest,
    coefficients: Floats, explained: Floats,
) -> tuple[int, int, float]:  # fmt: skip
    """Fit the rows of a sample of one; return a status, the path's length and its first knot."""
    state = build_likelihood(sample, ZERO, rows, sample.efron)
    if check_response(state) != OK:
        return check_response(state), 0, math.nan
    descent = _initialise_descent(
        state, build_likelihood(sample, ZERO, rows, sample.efron), design, request
    )
    if sample.intercept:
        descent.active.columns[0], descent.active.size[0], descent.is_active[0] = 0, 1, True
        descent.beta[0] = compute_null_intercept(state)
    else:
        descent.lasso[0] = math.inf
    progress = _Progress(update_gradients(descent), 0.0, OK)
    rebuild_inverse(descent, 0.0)
    progress = _solve_at_lambda(descent, progress, 0.0, _NONE, 0.0)
    saturated = 2 * compute_saturated_log_likelihood(state.sets)
    null = progress.deviance + saturated
    progress = _solve_at_lambda(descent, progress, 0.0, _UNPENALISED, 0.0)
    knot = level = _compute_lambda_max(descent)
    best, count, largest_ridge = np.empty(len(descent.beta)), 0, 0.0
    tolerance = _scale_tolerance(sample.X[0], design, request)
    for target in request.lambdas:
        report_progress(count / len(request.lambdas))
        if target < math.inf:
            while level * _MIN_LAMBDA_RATIO > target:
                level *= _MIN_LAMBDA_RATIO
                largest_ridge = max(largest_ridge, level)
                progress = _solve_at_lambda(descent, progress, level, _ALL, _INTERMEDIATE_TOLERANCE)
            level = min(level, target)
            # An inverse with far too much ridge in it would make every step look short.
            if request.alpha < 1 and 2 * target < largest_ridge:
                rebuild_inverse(descent, target)
                largest_ridge = target
            largest_ridge = max(largest_ridge, target)
            progress = _solve_at_lambda(descent, progress, target, _ALL, tolerance)
        is_too_large = _add_last_step(descent, best) > request.stop_rule.max_df
        to_data_scale(design, best, sample.intercept, coefficients[count])
        explained[count] = 1 - (progress.deviance + saturated) / null
        count += 1
        is_last = is_too_large and count >= MIN_POINT_COUNT
        if (
            progress.status != OK
            or is_last
            or should_stop_path(request.stop_rule, explained, count - 1)
        ):
            break
    return progress.status, count, knot


@njit_inline
def _scale_tolerance(X: Floats, design: StandardisedDesign, request: PathRequest) -> float:
    """Tighten the tolerance for held-out outliers, which magnify the error of the slopes."""
    max_z_score = _TYPICAL_MAX_Z_SCORE
    for row in request.held_out:
        for j in range(X.shape[1]):
            distance, scale = abs(X[row, j] - design.centre[j + 1]), design.scale[j + 1]
            if scale > 0 and distance > max_z_score * scale:
                max_z_score = distance / scale
    return max(request.tolerance * _TYPICAL_MAX_Z_SCORE / max_z_score, _MIN_TOLERANCE)


@njit_internal
def _initialise_descent(
    state: Likelihood, anchor: Likelihood, design: StandardisedDesign, request: PathRequest
) -> Descent:
    width, n, capacity = len(design.scale), len(state.y), request.capacity
    lasso, ridge, beta, sign = np.empty(width), np.empty(width), np.empty(width), np.empty(width)
    bound, lengths, is_active = np.empty(width), np.empty(width), np.empty(width, np.bool_)
    weight_sum, bounded_score = 0.0, np.empty(n)
    for i in range(n):
        weight_sum += state.weights[i]
        bounded_score[i] = 0.0
    for j in range(width):
        beta[j], sign[j], bound[j], is_active[j] = 0.0, 0.0, math.inf, False
        lengths[j] = math.sqrt(compute_dot(design.vectors[j], design.vectors[j]))
        factor = request.factors[j - 1] if j else 0.0
        unit = request.units[j - 1] / design.scale[j] if j and len(request.units) else 1.0
        lasso[j] = weight_sum * factor * request.alpha * unit
        ridge[j] = weight_sum * factor * (1 - request.alpha) * unit**2
        if factor == math.inf or design.scale[j] == 0 or unit == 0:
            lasso[j], ridge[j] = math.inf, 0.0
    limits = np.empty((2, width if request.limits.shape[1] else 0))
    for j in range(limits.shape[1]):
        limits[0, j], limits[1, j] = -math.inf, math.inf
        for side in range(2 if j and design.scale[j] > 0 else 0):
            limits[side, j] = request.limits[side, j - 1] * design.scale[j]
    return Descent(
        state, anchor, design.vectors, allocate_active_set(capacity),
        lasso, ridge, limits, beta, sign, np.empty(width), bound, lengths, is_active,
        np.empty(width, np.int64), np.empty(width), np.empty(width),
        np.empty(capacity), np.empty(capacity), np.empty(capacity), np.empty(capacity),
        bounded_score, np.empty(n),
    )  # fmt: skip


@njit_inline
def _compute_lambda_max(descent: Descent) -> float:
    """Return the lambda at which the first column with a lasso penalty enters."""
    knot, curvature = 0.0, descent.state.curvature
    rounding = 1e-14 * math.sqrt(compute_dot(curvature, curvature))
    for j in range(len(descent.lasso)):
        if 0 < descent.lasso[j] < math.inf:
            gradient = abs(compute_dot(descent.vectors[j], descent.state.score))
            if gradient > rounding * descent.lengths[j]:
                knot = max(knot, gradient / descent.lasso[j])
    return knot


@njit_inline
def _add_last_step(descent: Descent, out: Floats) -> int:
    """Write the coefficients after the step, and return the number of slopes that are not 0."""
    for j in range(len(out)):
        out[j] = descent.beta[j]
    for position in range(descent.active.size[0]):
        j = descent.active.columns[position]
        step = descent.step[position]
        value, end = descent.beta[j] + step, get_end(descent, j, descent.sign[j], step)
        out[j] = end if (value - end) * step > 0 else value
    df = 0
    for j in range(1, len(out)):
        df += out[j] != 0
    return df


@njit_borrowing
def _solve_at_lambda(
    descent: Descent, progress: _Progress, level: float, scope: int, tolerance: float
) -> _Progress:
    """Descend until the next step, left in `descent.step`, is within the tolerance."""
    deviance, extra_steps, status = progress
    active, residual, step = descent.active, descent.residual, descent.step
    objective = deviance / 2 + set_residual(descent, level)
    for taken in range(_MAX_ITERATIONS if status == OK else 0):
        if taken and extra_steps > _estimate_rebuild_cost(active.size[0], len(descent.per_row)):
            rebuild_inverse(descent, level)
            extra_steps = 0.0
        find_step(active, residual, step)
        done = _has_converged(descent, tolerance)
        # The first step follows the path; only then is it clear which columns must enter.
        if scope != _NONE and (done or taken == 1):
            admitted, singular = add_violators(descent, level, scope == _UNPENALISED)
            if admitted < 0:
                return _Progress(deviance, extra_steps, CAPACITY_EXCEEDED)
            if admitted:
                find_step(active, residual, step)
                done = _has_converged(descent, tolerance) and not singular
                extra_steps = math.inf if singular else extra_steps
        if done:
            return _Progress(deviance, extra_steps, status)

        deviance, objective, whole = _run_line_search(descent, level, objective)
        extra_steps = extra_steps + (taken >= _STEPS_WITH_EXACT_INVERSE) if whole else math.inf
    return _Progress(deviance, extra_steps, _NO_CONVERGENCE if status == OK else status)


@njit_inline
def _estimate_rebuild_cost(count: int, n: int) -> float:
    """Return the cost of an exact inverse, in steps."""
    return 1 + (n * count**2 / 4 + count**3) / (2 * n * count + 20 * n + 2 * count**2)


@njit_inline
def _has_converged(descent: Descent, tolerance: float) -> bool:
    """Say whether the step is within the tolerance, or moves the predictor only by rounding."""
    count, step = descent.active.size[0], descent.step
    for position in range(count):
        if not abs(step[position]) <= tolerance:
            gain = compute_dot(step[:count], descent.residual)
            return abs(gain) < 1e-22 * compute_dot(descent.state.curvature, descent.vectors[0])
    return True


@njit_inline
def _run_line_search(descent: Descent, level: float, objective: float) -> tuple[float, float, bool]:
    """Take the step, halved until the objective does not rise.

    Return the deviance, the objective and whether the step was whole. If not, the columns that it
    dropped are back, and the inverse must be refreshed.
    """
    active, beta, origin, previous_residual = (
        descent.active,
        descent.beta,
        descent.origin,
        descent.previous_residual,
    )
    count, size, whole = active.size[0], 0.0, True
    for position in range(count):
        origin[active.columns[position]] = beta[active.columns[position]]
        previous_residual[position], size = (
            descent.residual[position],
            max(size, abs(descent.step[position])),
        )
    apply_step(descent)
    for _ in range(_MAX_HALVINGS):
        deviance = update_gradients(descent)
        new_value = deviance / 2 + set_residual(descent, level)
        if new_value <= objective or size < _SAFE_STEP:
            break
        active.size[0], size, whole = count, size / 2, False
        for j in active.columns[:count]:
            beta[j], descent.is_active[j] = (beta[j] + origin[j]) / 2, True
    if whole and active.size[0] == count:
        record_step(active, descent.step[:count], previous_residual, descent.residual)
    return deviance, new_value, whole
