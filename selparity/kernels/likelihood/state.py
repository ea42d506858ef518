"""The likelihood of one problem: its deviance, with derivatives by the linear predictor."""

import math
from typing import NamedTuple

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.kernels.jit import (
    njit_borrowing,
    njit_borrowing_vectorised,
    njit_inline,
    njit_inline_vectorised,
    njit_internal,
)
from selparity.kernels.likelihood.columns import compute_weighted_products
from selparity.kernels.likelihood.elementary import (
    LARGEST_EXPONENT,
    clamp_exponent,
    exp,
    sum_weighted_logs,
)
from selparity.kernels.likelihood.risk_sets import (
    RiskSets,
    accumulate_over_sets,
    rescale_risks,
    sum_over_sets,
)
from selparity.kernels.likelihood.row_kernel import (
    AIC_LOSS,
    EVALUATE,
    NULL_INTERCEPT,
    PARTIAL_LIKELIHOOD,
    SET_DERIVATIVES,
    SET_EXPECTED_CURVATURE,
    SET_INITIAL_PREDICTOR,
    call_row_kernel,
)


class Likelihood(NamedTuple):
    """A response, and its likelihood at the last `eta` evaluated. Weight 0 excludes a row."""

    row_kernel: int  # an address, or PARTIAL_LIKELIHOOD
    y: Floats  # the share of successes, the count, or 1 for an event
    weights: Floats
    offset: Floats
    saturated: Floats  # a row's log-likelihood when it is fitted exactly; 0 for Cox
    sets: RiskSets  # empty but for Cox
    eta: Floats
    score: Floats
    curvature: Floats  # the information's diagonal; for Cox, before the sets' means come off
    risk: Floats
    totals: Floats  # of risk, for each set
    per_set: Floats  # scratch


@njit_inline
def run_row_operation(state: Likelihood, operation: np.int64, extra: Floats) -> float:
    return call_row_kernel(
        state.row_kernel, operation, state.y, state.weights, extra,
        state.eta, state.score, state.curvature,
    )  # fmt: skip


@njit_borrowing
def evaluate_likelihood(state: Likelihood) -> float:
    """Set the score and curvature at `eta`; return the deviance (Cox: -2 log-likelihood)."""
    if state.row_kernel == PARTIAL_LIKELIHOOD:
        return _evaluate_cox(state)
    return run_row_operation(state, EVALUATE, state.saturated)


@njit_inline
def update_derivatives(state: Likelihood) -> None:
    """Set the score and curvature at `eta`, without the cost of the deviance where possible."""
    if state.row_kernel == PARTIAL_LIKELIHOOD:
        evaluate_likelihood(state)
    else:
        run_row_operation(state, SET_DERIVATIVES, state.saturated)


@njit_borrowing_vectorised
def compute_cox_deviance(state: Likelihood) -> float:
    """Return -2 log-likelihood at `eta`; set `totals`, and `risk` without the weights."""
    y, w, eta, risk, totals = state.y, state.weights, state.eta, state.risk, state.totals
    mass, overflow_count = state.sets.mass, 0
    for i in range(len(y)):
        overflow_count += abs(eta[i]) > LARGEST_EXPONENT
    total = rescale_risks(state.sets, eta, w, risk) if overflow_count else math.nan
    if not overflow_count or math.isnan(total):
        total = 0.0
        for i in range(len(y)):
            risk[i] = exp(eta[i])
            total -= w[i] * y[i] * clamp_exponent(eta[i])
    sum_over_sets(state.sets, risk, w, totals)
    for event in range(len(mass)):
        totals[event] = totals[event] if mass[event] > 0 else 1.0
    return 2 * (total + sum_weighted_logs(mass, totals))


@njit_inline_vectorised
def _evaluate_cox(state: Likelihood) -> float:
    y, w, score, curvature = state.y, state.weights, state.score, state.curvature
    risk, totals, hazard, mass = state.risk, state.totals, state.per_set, state.sets.mass
    deviance = compute_cox_deviance(state)
    for event in range(len(mass)):
        hazard[event] = mass[event] / totals[event]
    for i in range(len(y)):
        risk[i] *= w[i]
    accumulate_over_sets(state.sets, risk, hazard, curvature)
    for i in range(len(y)):
        score[i] = w[i] * y[i] - curvature[i]
    return deviance


@njit_inline
def set_means(state: Likelihood, values: Floats, out: Floats) -> None:
    """Set `out` to the mean of `values` in each risk set, weighted by risk."""
    totals = state.totals
    sum_over_sets(state.sets, state.risk, values, out)
    for event in range(len(totals)):
        out[event] /= totals[event]


@njit_borrowing
def _set_column_means(state: Likelihood, vectors: Floats, chosen: Ints, out: Floats) -> None:
    inverse_totals = state.per_set
    for event in range(len(inverse_totals)):
        inverse_totals[event] = 1 / state.totals[event]
    for j in range(len(chosen)):
        means = out[j]
        sum_over_sets(state.sets, state.risk, vectors[chosen[j]], means)
        for event in range(len(means)):
            means[event] *= inverse_totals[event]


@njit_borrowing
def compute_information(
    state: Likelihood, vectors: Floats, chosen: Ints, out: Floats, sizes: Floats
) -> None:
    """Set the lower triangle of `out` to the information; `sizes` scale its rounding errors."""
    count = len(chosen)
    compute_weighted_products(vectors, chosen, state.curvature, out)
    for j in range(count):
        sizes[j] = out[j, j]
    if state.row_kernel == PARTIAL_LIKELIHOOD:
        _subtract_mean_products(state, vectors, chosen, out)


@njit_internal
def _subtract_mean_products(state: Likelihood, vectors: Floats, chosen: Ints, out: Floats) -> None:
    count = len(chosen)
    means, products = np.empty((count, len(state.totals))), np.empty((count, count))
    indices = np.empty(count, np.int64)
    for j in range(count):
        indices[j] = j
    _set_column_means(state, vectors, chosen, means)
    compute_weighted_products(means, indices, state.sets.mass, products)
    for j in range(count):
        for k in range(j + 1):
            out[j, k] -= products[j, k]


@njit_borrowing
def multiply_information(state: Likelihood, values: Floats, out: Floats) -> None:
    """Set `out` to how fast the score falls as `eta` moves along `values`."""
    curvature = state.curvature
    if state.row_kernel != PARTIAL_LIKELIHOOD:
        for i in range(len(values)):
            out[i] = curvature[i] * values[i]
        return
    means, mass, totals = state.per_set, state.sets.mass, state.totals
    set_means(state, values, means)
    for event in range(len(mass)):
        means[event] *= mass[event] / totals[event]
    accumulate_over_sets(state.sets, state.risk, means, out)
    for i in range(len(values)):
        out[i] = curvature[i] * values[i] - out[i]


@njit_internal
def compute_null_intercept(state: Likelihood) -> float:
    """Return a starting value for the intercept of the model without slopes."""
    return run_row_operation(state, NULL_INTERCEPT, state.offset)


@njit_internal
def evaluate_expected_information(state: Likelihood) -> None:
    """Set the score, and the curvature that R uses: the expected one, but for Cox models."""
    evaluate_likelihood(state)
    if state.row_kernel != PARTIAL_LIKELIHOOD:
        run_row_operation(state, SET_EXPECTED_CURVATURE, state.saturated)


@njit_internal
def initialise_working_response(state: Likelihood, weights: Floats, target: Floats) -> None:
    """Set the weights and weighted response of glm's first regression; coxph starts from 0."""
    is_cox = state.row_kernel == PARTIAL_LIKELIHOOD
    if is_cox:
        for i in range(len(target)):
            state.eta[i] = state.offset[i]
    else:
        run_row_operation(state, SET_INITIAL_PREDICTOR, state.saturated)
    evaluate_expected_information(state)
    for i in range(len(target)):
        weights[i] = state.curvature[i]
        target[i] = weights[i] * (state.eta[i] - state.offset[i]) + state.score[i]
        target[i] = 0.0 if is_cox else target[i]


@njit_internal
def compute_aic_loss(state: Likelihood, trials: Floats, deviance: float) -> float:
    """Return R's AIC less its penalty."""
    if state.row_kernel == PARTIAL_LIKELIHOOD:
        return deviance
    is_grouped, sizes = False, np.empty(len(trials))
    for i in range(len(trials)):
        is_grouped |= trials[i] > 1
    for i in range(len(trials)):
        sizes[i] = trials[i] if is_grouped else state.weights[i]
    return run_row_operation(state, AIC_LOSS, sizes)
