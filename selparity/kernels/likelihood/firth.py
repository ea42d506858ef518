"""Firth's logistic regression: the maximum of log L + log det(information) / 2.

The penalised score is that of the data with h / 2 further successes and failures in each row, where
h is the row's leverage (Heinze and Schemper, 2002). The iteration takes scoring steps for those
data, and converges linearly; a slow one ends with Newton steps on the exact Hessian.

The objective can have several local maxima, so every fit starts from the model without slopes.
"""

import math
from typing import NamedTuple

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.kernels.jit import njit_inline, njit_internal, njit_vectorised
from selparity.kernels.likelihood.basis import Basis, build_orthonormal_basis, from_basis
from selparity.kernels.likelihood.columns import (
    add_multiple,
    combine_columns,
    compute_weighted_products,
    factorise_cholesky,
    project_columns,
    solve_cholesky,
)
from selparity.kernels.likelihood.fit import NO_CONVERGENCE
from selparity.kernels.likelihood.fold_fits import PreparedProblem
from selparity.kernels.likelihood.held_out import NO_FOLD, compute_fold_loss
from selparity.kernels.likelihood.newton import compute_max_change
from selparity.kernels.likelihood.sample import OK, exclude_fold, to_data_scale
from selparity.kernels.likelihood.state import (
    Likelihood,
    compute_null_intercept,
    evaluate_likelihood,
)
from selparity.kernels.literals import NO

_CONVERGED = 1e-10  # the last step's largest change of the linear predictor, relative to it
_NEWTON_MOVE = 1e-2  # Newton steps wait until scoring has chosen the maximum
_SLOW_RATE = 0.2  # the ratio of consecutive moves from which Newton steps repay their cost
_MAX_DRIFT = 1e-2  # a factorised matrix serves again until the predictor has moved this far
_MAX_ITERATIONS = 2000
_MAX_HALVINGS = 40
_ROUNDING = 1e-12  # of the objective, relative


class FirthFit(NamedTuple):
    """The deviances are -2 log L, so they do not subtract the saturated model."""

    basis: Basis
    values: Floats  # the coefficients of the basis
    leverages: Floats
    deviance: float
    penalised_deviance: float  # in the basis: the same in every orthonormal basis of the model
    status: int


class _Iterate(NamedTuple):
    basis: Basis
    whitened: Floats  # (rank, n): the basis, transformed to unit information
    leverages: Floats
    matrix: Floats  # (rank, rank) scratch
    zeros: Floats  # (rank,): the least pivots


@njit_internal
def build_firth_basis(problem: PreparedProblem, columns: Ints) -> Basis:
    return build_orthonormal_basis(problem.state, problem.design, columns, problem.state.weights)


@njit_internal
def fit_firth(problem: PreparedProblem, basis: Basis, free_count: int) -> FirthFit:
    """Estimate the first `free_count` coefficients; the others are 0, but count in the penalty.

    The linear predictor of every row is left in `problem.state.eta`.
    """
    state, rank, n = problem.state, len(basis.kept), len(problem.weights)
    iterate = _Iterate(
        basis, np.empty((rank, n)), np.empty(n), np.empty((rank, rank)), np.zeros(rank)
    )
    values, step, change = np.zeros(rank), np.empty(free_count), np.empty(n)
    if problem.intercept:
        values[0] = compute_null_intercept(state) * basis.triangle[0, 0]
    combine_columns(basis.vectors, basis.chosen, values, state.eta)
    add_multiple(1.0, state.offset, state.eta)
    deviance, objective = _evaluate_objective(state, iterate)
    factor, skews = np.empty((free_count, free_count)), np.empty(n)
    status, last_move, drift, is_slow, was_newton = NO_CONVERGENCE, math.inf, math.inf, NO, NO
    for _ in range(_MAX_ITERATIONS):
        if not math.isfinite(objective):
            break
        _compute_score(state, iterate, skews, change, step)
        is_newton = is_slow and last_move < _NEWTON_MOVE
        if drift > _MAX_DRIFT or is_newton != was_newton:
            was_newton, drift = _factorise_curvature(state, iterate, skews, is_newton, factor), 0.0
        solve_cholesky(factor, step)
        combine_columns(basis.vectors, basis.chosen[:free_count], step, change)
        move = compute_max_change(change, state.weights)
        limit, length, shift = objective + _ROUNDING * (abs(objective) + deviance), 1.0, 1.0
        for _ in range(_MAX_HALVINGS):
            add_multiple(shift, step, values)
            add_multiple(shift, change, state.eta)
            deviance, objective = _evaluate_objective(state, iterate)
            if objective <= limit:
                break
            length /= 2
            shift = -length
        if move < _CONVERGED * max(compute_max_change(state.eta, state.weights), 1.0):
            status = OK
            break
        is_slow |= _SLOW_RATE * last_move < move < _NEWTON_MOVE
        last_move, drift = move, drift + move
    return FirthFit(basis, values, iterate.leverages, deviance, objective, status)


@njit_internal
def _evaluate_objective(state: Likelihood, iterate: _Iterate) -> tuple[float, float]:
    """Set the leverages at `state.eta`; return -2 log L without and with the penalty."""
    deviance, basis, factor = evaluate_likelihood(state), iterate.basis, iterate.matrix
    for i in range(len(state.y)):
        deviance -= 2 * state.weights[i] * state.saturated[i]
    compute_weighted_products(basis.vectors, basis.chosen, state.curvature, factor)
    if not factorise_cholesky(factor, iterate.zeros):
        return deviance, math.inf
    _compute_leverages(state.curvature, iterate)
    objective = deviance
    for j in range(len(factor)):
        objective += 2 * math.log(factor[j, j])  # the diagonal is stored inverted
    return deviance, objective


@njit_vectorised
def _compute_leverages(curvature: Floats, iterate: _Iterate) -> None:
    """Fill in `whitened` and `leverages`; `matrix` holds the information's Cholesky factor."""
    basis, factor, leverages = iterate.basis, iterate.matrix, iterate.leverages
    for i in range(len(leverages)):
        leverages[i] = 0.0
    for j in range(len(factor)):
        row, vector, inverse = iterate.whitened[j], basis.vectors[j], factor[j, j]
        combine_columns(iterate.whitened, basis.chosen[:j], factor[j], row)
        for i in range(len(leverages)):
            row[i] = (vector[i] - row[i]) * inverse
            leverages[i] += curvature[i] * row[i] * row[i]


@njit_internal
def _compute_score(
    state: Likelihood, iterate: _Iterate, skews: Floats, scratch: Floats, out: Floats
) -> None:
    """Write the penalised score of the first `len(out)` coefficients, and 1/2 - each mean."""
    for i in range(len(skews)):
        residual = state.score[i] / state.weights[i] if state.weights[i] > 0 else 0.0
        skews[i] = 0.5 - state.y[i] + residual
        scratch[i] = state.score[i] + iterate.leverages[i] * skews[i]
    project_columns(iterate.basis.vectors, iterate.basis.chosen[: len(out)], scratch, out)


@njit_internal
def _factorise_curvature(
    state: Likelihood, iterate: _Iterate, skews: Floats, is_newton: bool, out: Floats
) -> bool:
    """Factorise the scoring matrix, or if `is_newton` a definite Hessian; return True for that."""
    basis, zeros = iterate.basis, iterate.zeros[: len(out)]
    if is_newton:
        _compute_negative_hessian(iterate, state.curvature, skews, out)
        if factorise_cholesky(out, zeros):
            return True
    curvatures = np.empty(len(skews))
    for i in range(len(skews)):
        increase = iterate.leverages[i] / state.weights[i] if state.weights[i] > 0 else 0.0
        curvatures[i] = state.curvature[i] * (1 + increase)
    compute_weighted_products(basis.vectors, basis.chosen[: len(out)], curvatures, out)
    factorise_cholesky(out, zeros)
    return False


@njit_internal
def _compute_negative_hessian(
    iterate: _Iterate, curvature: Floats, skews: Floats, out: Floats
) -> None:
    """Set the lower triangle of `out`, for as many leading coefficients as it has rows."""
    basis, weights = iterate.basis, np.empty(len(skews))
    for i in range(len(weights)):
        weights[i] = curvature[i] + iterate.leverages[i] * (0.25 - 3 * skews[i] ** 2)
    compute_weighted_products(basis.vectors, basis.chosen[: len(out)], weights, out)
    # Half the derivative of the whitened information by each coefficient.
    derivatives = np.empty((len(out), len(basis.kept), len(basis.kept)))
    for j in range(len(out)):
        for i in range(len(weights)):
            weights[i] = curvature[i] * skews[i] * basis.vectors[j, i]
        compute_weighted_products(iterate.whitened, basis.chosen, weights, derivatives[j])
        for k in range(j + 1):
            out[j, k] += 2 * _compute_trace_of_product(derivatives[j], derivatives[k])


@njit_inline
def _compute_trace_of_product(left: Floats, right: Floats) -> float:
    """Both matrices are symmetric, and given by their lower triangles."""
    total = 0.0
    for j in range(len(left)):
        total += left[j, j] * right[j, j]
        for k in range(j):
            total += 2 * left[j, k] * right[j, k]
    return total


@njit_internal
def write_coefficients(problem: PreparedProblem, fit: FirthFit, out: Floats) -> None:
    """Write the intercept and slopes on the data's scale; `fit.values` is overwritten."""
    beta = np.zeros(len(out))
    from_basis(fit.basis, fit.values, beta)
    to_data_scale(problem.design, beta, problem.intercept, out)


@njit_internal
def fit_firth_folds(problem: PreparedProblem, columns: Ints, out: Floats) -> tuple[float, int]:
    """Put each fold's fit in `out`; return the mean held-out deviance and a status."""
    state, loss, weight_sum, status = problem.state, 0.0, 0.0, OK
    for fold in range(1, problem.fold_count + 1):
        exclude_fold(state, problem.weights, problem.folds, fold, problem.efron)
        basis = build_firth_basis(problem, columns)
        fit = fit_firth(problem, basis, len(basis.kept))
        status = fit.status if status == OK else status
        write_coefficients(problem, fit, out[fold - 1])
        loss += compute_fold_loss(state, problem.weights, problem.folds, fold)
    exclude_fold(state, problem.weights, problem.folds, NO_FOLD, problem.efron)
    for weight in problem.weights:
        weight_sum += weight
    return loss / weight_sum, status
