"""One problem, and the fits of a model to all its rows and to those outside each fold."""

import math
from typing import NamedTuple

import numpy as np

from selparity.core.arrays import Flags, Floats, Ints
from selparity.core.fits import Status
from selparity.kernels.jit import njit_borrowing, njit_inline, njit_internal
from selparity.kernels.likelihood.columns import add_multiple
from selparity.kernels.likelihood.fit import CONVERGED_WARM, NewtonFit, fit_model
from selparity.kernels.likelihood.held_out import NO_FOLD, compute_fold_loss
from selparity.kernels.likelihood.newton import (
    Newton,
    allocate_newton,
    compute_newton_step,
    factorise_information,
    iterate_warm,
    start_newton,
)
from selparity.kernels.likelihood.row_kernel import PARTIAL_LIKELIHOOD
from selparity.kernels.likelihood.sample import (
    OK,
    Sample,
    StandardisedDesign,
    build_likelihood,
    check_response,
    exclude_fold,
    standardise_design,
    to_data_scale,
)
from selparity.kernels.likelihood.state import Likelihood, update_derivatives
from selparity.kernels.literals import NO
from selparity.kernels.polling import report_progress

_CONSTANT_FOLD = int(Status.CONSTANT_FOLD)
_MIN_PIVOT = 1e-7  # relative to its column
_MIN_REPORTED_FOLDS = 100  # with fewer, the caller's loop is the better measure of progress


class PreparedProblem(NamedTuple):
    """A problem with its rows in the sample's order."""

    state: Likelihood
    design: StandardisedDesign
    intercept: bool
    efron: bool
    weights: Floats  # of all rows
    folds: Ints
    fold_count: int


@njit_internal
def prepare_problem(sample: Sample, folds: Ints, b: int) -> PreparedProblem:
    """Prepare problem `b`; `folds` is (size, n), or (size, 0) for none."""
    rows = sample.order[b]
    state = build_likelihood(sample, b, rows, sample.efron)
    design = standardise_design(sample, b, rows, state.weights)
    weights, row_folds, count = np.empty(len(rows)), np.empty(folds.shape[1], np.int64), 0
    for i in range(len(rows)):
        weights[i] = state.weights[i]
    for i in range(len(row_folds)):
        row_folds[i] = folds[b, rows[i]]
        count = max(count, row_folds[i])
    return PreparedProblem(state, design, sample.intercept, sample.efron, weights, row_folds, count)


@njit_internal
def list_model_columns(problem: PreparedProblem, chosen: Flags) -> Ints:
    """Return the design's entries for the chosen columns of X, after the intercept."""
    columns, count = np.empty(len(chosen) + 1, np.int64), 0
    for j in range(len(chosen) + 1):
        if chosen[j - 1] if j else problem.intercept:
            columns[count] = j
            count += 1
    return columns[:count]


@njit_inline
def _exclude_problem_fold(problem: PreparedProblem, fold: int) -> None:
    exclude_fold(problem.state, problem.weights, problem.folds, fold, problem.efron)


@njit_borrowing
def check_fold_responses(problem: PreparedProblem) -> int:
    """Decline a response that is constant, or becomes so without a fold."""
    status = check_response(problem.state)
    if status != OK or not problem.fold_count:
        return status
    for fold in range(1, problem.fold_count + 1):
        _exclude_problem_fold(problem, fold)
        if check_response(problem.state) != OK:
            status = _CONSTANT_FOLD
    _exclude_problem_fold(problem, NO_FOLD)
    return status


@njit_borrowing
def _refit_fold(state: Likelihood, full: Newton, saved: Floats, newton: Newton) -> bool:
    """Fit the rows that have weight, into `newton.beta`; return False if that needs `fit_model`.

    The first step uses `full`, the factorised information of all rows at their estimate.
    `saved` holds the predictor and the score there.
    """
    for i in range(len(state.eta)):
        state.eta[i], state.score[i] = saved[0, i], saved[1, i] if state.weights[i] > 0 else 0.0
    if state.row_kernel == PARTIAL_LIKELIHOOD:  # a row's score depends on the other rows
        update_derivatives(state)
    compute_newton_step(state, full)
    for j in range(len(full.beta)):
        newton.beta[j] = full.beta[j] + full.step[j]
    add_multiple(1.0, full.change, state.eta)
    update_derivatives(state)
    return iterate_warm(state, newton, math.nan, CONVERGED_WARM)[0]


@njit_internal
def fit_folds(
    problem: PreparedProblem, columns: Ints, full_fit: NewtonFit, scored: bool, out: Floats
) -> tuple[float, int]:
    """Put each fold's fit in `out`; return the held-out deviance, if `scored`, and a status."""
    state, design, status = problem.state, problem.design, OK
    values, beta = np.empty(len(columns)), np.zeros(len(full_fit.beta))
    for j in range(len(columns)):
        values[j] = full_fit.beta[columns[j]]
    full = start_newton(state, design.vectors, columns, values)[0]
    is_regular = full_fit.status == OK and factorise_information(state, full, _MIN_PIVOT)
    newton = allocate_newton(design.vectors, columns, np.empty(len(columns)))
    saved = np.empty((2, len(state.eta)))
    for i in range(len(state.eta)):
        saved[0, i], saved[1, i] = state.eta[i], state.score[i]
    loss = weight_sum = 0.0
    for fold in range(1, problem.fold_count + 1):
        if problem.fold_count > _MIN_REPORTED_FOLDS:
            report_progress((fold - 1) / problem.fold_count)
        _exclude_problem_fold(problem, fold)
        if is_regular and _refit_fold(state, full, saved, newton):
            for j in range(len(columns)):
                beta[columns[j]] = newton.beta[j]
            to_data_scale(design, beta, problem.intercept, out[fold - 1])
        else:
            fit = fit_model(state, design, columns, full_fit, ranking_only=NO)
            status = fit.status if status == OK else status
            to_data_scale(design, fit.beta, problem.intercept, out[fold - 1])
        if scored:
            loss += compute_fold_loss(state, problem.weights, problem.folds, fold)
    _exclude_problem_fold(problem, NO_FOLD)
    for weight in problem.weights:
        weight_sum += weight
    return loss / weight_sum, status
