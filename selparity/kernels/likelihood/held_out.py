"""Deviances as cv.glmnet scores them: probabilities clipped, and ties by Breslow's rule."""

import math

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.kernels.jit import njit_borrowing, njit_cached, njit_inline
from selparity.kernels.likelihood.columns import compute_sum
from selparity.kernels.likelihood.risk_sets import compute_saturated_log_likelihood
from selparity.kernels.likelihood.row_kernel import HELD_OUT_DEVIANCE, PARTIAL_LIKELIHOOD
from selparity.kernels.likelihood.sample import Sample, build_likelihood, exclude_fold
from selparity.kernels.likelihood.state import Likelihood, compute_cox_deviance, run_row_operation
from selparity.kernels.literals import NO, ZERO

NO_FOLD = ZERO
_BRESLOW = NO  # for `efron`
_MAX_DIRECT_PREDICTOR = 200.0  # safely inside the bounds to which `exp` clamps eta


@njit_inline
def _compute_held_out_deviance(state: Likelihood) -> float:
    if state.row_kernel != PARTIAL_LIKELIHOOD:
        return run_row_operation(state, HELD_OUT_DEVIANCE, state.saturated)
    large_count = 0
    for i in range(len(state.eta)):
        large_count += abs(state.eta[i]) > _MAX_DIRECT_PREDICTOR
    if large_count and not len(state.sets.slots):  # needs nested risk sets
        return _compute_log_scale_cox_deviance(state)
    return compute_cox_deviance(state)


@njit_inline
def _compute_log_scale_cox_deviance(state: Likelihood) -> float:
    """Return -2 times Breslow's log-likelihood, from a running log-sum-exp of each risk set."""
    sets, eta, weights = state.sets, state.eta, state.weights
    for stratum in range(len(sets.bounds) - 1):
        largest, scaled_sum = -math.inf, 0.0
        for i in range(sets.bounds[stratum], sets.bounds[stratum + 1]):
            if weights[i] > 0 and eta[i] > largest:
                scaled_sum, largest = scaled_sum * math.exp(largest - eta[i]) + weights[i], eta[i]
            elif weights[i] > 0:
                scaled_sum += weights[i] * math.exp(eta[i] - largest)
            sets.running[i + stratum + 1] = largest + np.log(scaled_sum)
    total = 0.0
    for event in range(len(sets.row)):
        row = sets.row[event]
        if weights[row] > 0:
            total += weights[row] * (sets.running[sets.after[event]] - eta[row])
    return 2 * total


@njit_borrowing
def compute_fold_loss(state: Likelihood, weights: Floats, folds: Ints, fold: int) -> float:
    """Return what a fold's rows add to the deviance at `state.eta`; this changes the weights."""
    exclude_fold(state, weights, folds, fold, _BRESLOW)
    training = _compute_held_out_deviance(state) + 2 * compute_saturated_log_likelihood(state.sets)
    exclude_fold(state, weights, folds, NO_FOLD, _BRESLOW)
    return (
        _compute_held_out_deviance(state)
        + 2 * compute_saturated_log_likelihood(state.sets)
        - training
    )


@njit_cached
def compute_deviances(sample: Sample, b: int, rows: Ints, predictors: Floats) -> Floats:
    """Return the deviance of `rows` under each of `predictors` (count, len(rows)), offset aside."""
    state = build_likelihood(sample, b, rows, _BRESLOW)
    saturated = 2 * compute_saturated_log_likelihood(state.sets)
    eta, offset, deviances = state.eta, state.offset, np.empty(len(predictors))
    for index in range(len(predictors)):
        predictor = predictors[index]
        # A partial likelihood does not depend on the level, which could overflow the risks.
        is_partial = sample.row_kernel == PARTIAL_LIKELIHOOD
        level = compute_sum(predictor) / len(rows) if is_partial else 0.0
        for i in range(len(rows)):
            eta[i] = predictor[i] - level + offset[i]
        deviances[index] = _compute_held_out_deviance(state) + saturated
    return deviances
