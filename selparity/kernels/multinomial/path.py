"""Exact multinomial elastic-net paths on standardised columns."""

import math

import numpy as np

from selparity.core.arrays import Floats
from selparity.core.path_stop_rule import PathStopRule
from selparity.kernels.jit import njit_cached, njit_internal
from selparity.kernels.likelihood.active_set import ActiveSet, allocate_active_set
from selparity.kernels.multinomial.descent import (
    OK,
    ClassDescent,
    rebuild_inverse,
    solve_at_lambda,
    update_gradients,
)
from selparity.kernels.multinomial.softmax import Softmax
from selparity.kernels.path_stop import should_stop_path
from selparity.kernels.polling import report_progress

_MIN_LAMBDA_RATIO = 0.7  # longer moves are subdivided, so that few coefficients enter at once
_INTERMEDIATE_TOLERANCE = 1e-3
_MAX_RIDGE_EXCESS = 8.0  # the ratio of lambdas at which the inverse is rebuilt
_MIN_DOMINANT_RIDGE = 1.0  # a standardised column's information is at most 0.25
_NULL_MODEL_TOLERANCE = 1e-13
_MIN_EXTRAPOLATION_ORDER, _MAX_EXTRAPOLATION_ORDER = 3, 5


def allocate_descent(
    vectors: Floats, targets: Floats, lasso: Floats, ridge: Floats, capacity: int
) -> ClassDescent:
    """Return the state at the intercept-only model; `lasso` and `ridge` are per column.

    `vectors[0]` is all 1, or all 0 without an intercept.
    """
    (class_count, row_count), column_count = targets.shape, len(vectors)
    total = column_count * class_count
    column_indices, class_indices = np.divmod(np.arange(total), class_count)
    model = Softmax(
        vectors, targets.sum(axis=0), targets, np.empty_like(targets), np.empty_like(targets),
        column_indices, class_indices, np.empty(row_count), np.empty(row_count),
        np.empty(capacity + 1, np.int64), np.empty(capacity + 1, np.int64), np.empty(capacity),
    )  # fmt: skip
    descent = ClassDescent(
        model, _allocate_active_set(capacity), np.zeros(1), np.zeros(1),
        lasso[column_indices], ridge[column_indices], np.zeros(total), np.zeros(total),
        np.zeros(total), np.full(total, np.inf), np.zeros(total), np.zeros(total, np.bool_),
        np.sqrt(np.einsum("ji,ji->j", vectors, vectors)),
        np.empty(column_count, np.int64), np.empty(column_count),
        np.zeros(capacity), np.zeros(capacity), np.zeros(capacity), np.zeros(capacity),
        np.empty_like(targets), np.zeros_like(targets), np.empty_like(targets),
    )  # fmt: skip
    if vectors[0, 0]:
        shares, free_count = targets.sum(axis=1), class_count - 1
        descent.beta[:free_count] = np.log(shares[:-1] / shares[-1])
        descent.is_active[:free_count] = True
        descent.active.columns[:free_count] = np.arange(free_count)
        descent.active.size[0] = free_count
    return descent


@njit_cached
def _allocate_active_set(capacity: int) -> ActiveSet:
    return allocate_active_set(capacity)


@njit_cached
def solve_multinomial_path(
    descent: ClassDescent,
    lambdas: Floats,
    stop_rule: PathStopRule,
    tolerance: float,
    coefficients: Floats,
    explained: Floats,
) -> tuple[int, int]:
    """Fill the rows of `coefficients`, which start at 0; return a status and the path's length.

    Without `lambdas`, this leaves the fit of the unpenalised columns in `descent`.
    """
    update_gradients(descent)
    null_loss = descent.loss[0]
    rebuild_inverse(descent, 0.0, descent.active.size[0])
    status = solve_at_lambda(descent, 0.0, _NULL_MODEL_TOLERANCE)
    level, has_ridge = 0.0, False
    for c in range(len(descent.beta)):
        has_ridge |= descent.ridge[c] > 0
        if descent.lasso[c] > 0:
            level = max(level, descent.bound[c] / descent.lasso[c])
    free_count = descent.active.size[0]
    least_ridge = _activate_ridge_coefficients(descent) if len(lambdas) else 0.0
    first_size = descent.active.size[0]
    inverse_level = math.inf if first_size > free_count else 0.0  # the largest on its diagonal
    stable_count = 0  # the latest points with one active set
    for index in range(len(lambdas)):
        report_progress(index / len(lambdas))
        if stable_count >= _MIN_EXTRAPOLATION_ORDER:
            first = index - min(stable_count, _MAX_EXTRAPOLATION_ORDER)
            _extrapolate_path(descent, lambdas[first : index + 1], coefficients[first:index])
        is_final = False
        while status == OK and not is_final:
            is_final = level * _MIN_LAMBDA_RATIO <= lambdas[index]
            lambda_ = lambdas[index] if is_final else level * _MIN_LAMBDA_RATIO
            level = min(level, lambda_)
            if has_ridge and _MAX_RIDGE_EXCESS * lambda_ < inverse_level:
                size = descent.active.size[0]
                is_dominant = size == first_size and lambda_ * least_ridge > _MIN_DOMINANT_RIDGE
                rebuild_inverse(descent, lambda_, free_count if is_dominant else size)
                inverse_level = lambda_
            inverse_level = max(inverse_level, lambda_)
            # Too much ridge in the inverse shortens the steps, by at most this factor.
            excess = inverse_level / lambda_ if has_ridge else 1.0
            limit = tolerance if is_final else _INTERMEDIATE_TOLERANCE
            status = solve_at_lambda(descent, lambda_, limit / excess)
        if status != OK:
            return status, index
        for position in range(descent.active.size[0]):
            c = descent.active.columns[position]
            value = descent.beta[c] + descent.step[position]
            coefficients[index, c] = value if value * descent.sign[c] >= 0 else 0.0
        is_stable = index > 1
        for c in range(len(descent.beta) if is_stable else 0):
            is_stable &= (coefficients[index, c] == 0) == (coefficients[index - 1, c] == 0)
        stable_count = stable_count + 1 if is_stable else 1
        explained[index] = 1 - descent.loss[0] / null_loss
        if should_stop_path(stop_rule, explained, index):
            return status, index + 1
    return status, len(lambdas)


@njit_internal
def _activate_ridge_coefficients(descent: ClassDescent) -> float:
    """Activate the coefficients whose only penalty is ridge; return the least of those penalties.

    That is 0 if there is a lasso penalty too.
    """
    active, least = descent.active, math.inf
    for c in range(len(descent.beta)):
        if descent.lasso[c] > 0:
            least = 0.0
        elif descent.ridge[c] > 0:
            active.columns[active.size[0]], descent.is_active[c] = c, True
            active.size[0], least = active.size[0] + 1, min(least, descent.ridge[c])
    update_gradients(descent)
    return least


@njit_internal
def _extrapolate_path(descent: ClassDescent, lambdas: Floats, solutions: Floats) -> None:
    """Start at the polynomial through `solutions`, if `lambdas` are a fine geometric grid."""
    ratio, order = lambdas[-1] / lambdas[-2], len(solutions)
    for index in range(order):
        if ratio < _MIN_LAMBDA_RATIO or abs(lambdas[index + 1] / lambdas[index] - ratio) > 1e-9:
            return
    for c in descent.active.columns[: descent.active.size[0]]:
        value, multiplier = 0.0, -1.0
        for lag in range(1, order + 1):
            multiplier *= (lag - order - 1) / lag  # the binomial coefficients, alternating
            value += multiplier * solutions[order - lag, c]
        if value * descent.sign[c] >= 0:
            descent.beta[c] = value
    update_gradients(descent)
