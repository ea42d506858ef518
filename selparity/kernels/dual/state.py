"""The dual of an elastic net, and its gradient at given linear predictors.

Under a ridge penalty the slopes are a function of the rows' scores: the soft-thresholded products
with the columns, over the ridge. The mismatch is how far the predictors of those slopes are from
the given ones. It is the dual's gradient, and the slopes are the exact optimum for an offset that
is changed by that much.

A vector of predictors holds all rows of the first class, and then those of any further class.
"""

import math
from typing import NamedTuple

from selparity.core.arrays import Flags, Floats, Ints
from selparity.core.path_stop_rule import PathStopRule
from selparity.kernels.jit import (
    njit_borrowing,
    njit_inline,
    njit_inline_vectorised,
)
from selparity.kernels.likelihood.columns import (
    add_multiple,
    combine_columns,
    compute_dot,
    project_columns,
)
from selparity.kernels.likelihood.descent import decompose_score
from selparity.kernels.likelihood.row_kernel import EVALUATE, PARTIAL_LIKELIHOOD, call_row_kernel
from selparity.kernels.likelihood.state import Likelihood, evaluate_likelihood
from selparity.kernels.multinomial.softmax import apply_softmax

# Indices of `DualState.scalars`. EXTRA_STEPS are those that new factors would have saved.
DEVIANCE, SATURATED_TERM, NULL_DEVIANCE, EXTRA_STEPS = range(4)
_CHUNK = 32  # columns that stay in the cache between their two products


class DualProblem(NamedTuple):
    """Minimise `deviance / 2 + lambda * sum(lasso * |b| + ridge * b^2 / 2)`."""

    columns: Floats  # (p, n)
    lasso: Floats  # inf excludes the column
    ridge: Floats  # positive
    limits: Floats  # (2, p): lower and upper; (2, 0) if there are none
    free_basis: Floats  # orthonormal rows, which span the predictors of the unpenalised columns
    row_kernel: int  # unused with several classes
    y: Floats  # (classes, n); with several, the row's weight in its own class and otherwise 0
    weights: Floats
    offset: Floats
    lambdas: Floats
    stop_rule: PathStopRule
    tolerance: float  # of the mismatch
    max_rounding: float  # a mismatch below this that stops falling is accepted too
    working_ratio: float  # of a working column's gradient to its threshold


class DualState(NamedTuple):
    scalars: Floats
    partial_likelihood: Likelihood  # of a Cox model, on the next three vectors; otherwise unused
    # For each class and row:
    eta: Floats
    score: Floats
    curvature: Floats  # with several classes, before the row's mean comes off
    mismatch: Floats
    free_part: Floats  # the predictors less the offset and the penalised slopes' part
    bounded_score: Floats  # the score for which `bounds` hold
    row_scratch: Floats  # (3, n): the rows' saturated terms, then scratch
    class_scratch: Floats  # (2, classes, n)
    # For each class and column:
    slopes: Floats
    bounds: Floats  # on the absolute gradient; exact for a working column
    is_working: Flags
    working: Ints  # the first `working_counts` entries
    working_counts: Ints
    # For each column:
    lengths: Floats
    chosen: Ints  # scratch
    values: Floats  # scratch


@njit_borrowing
def evaluate_mismatch(problem: DualProblem, state: DualState, level: float) -> None:
    """Set the deviance, the score, the working columns' slopes and the mismatch from `eta`."""
    class_count, n = problem.y.shape
    _evaluate_likelihood(problem, state)
    mismatch = state.mismatch
    for i in range(len(mismatch)):
        mismatch[i] = problem.offset[i] - state.eta[i]
    for k in range(class_count):
        _add_fit(problem, state, level, k, mismatch[k * n : (k + 1) * n])
    for i in range(len(mismatch)):
        state.free_part[i] = -mismatch[i]
    for i in range(n if class_count > 1 else 0):  # a row's mean does not change its probabilities
        mean = 0.0
        for k in range(class_count):
            mean += mismatch[k * n + i] / class_count
        for k in range(class_count):
            mismatch[k * n + i] -= mean
    for c in range(len(problem.free_basis)):
        add_multiple(-compute_dot(problem.free_basis[c], mismatch), problem.free_basis[c], mismatch)


@njit_inline
def _evaluate_likelihood(problem: DualProblem, state: DualState) -> None:
    (class_count, n), scratch = problem.y.shape, state.row_scratch
    if class_count == 1 and problem.row_kernel == PARTIAL_LIKELIHOOD:
        deviance = evaluate_likelihood(state.partial_likelihood)
        state.scalars[DEVIANCE] = deviance + state.scalars[SATURATED_TERM]
        return
    if class_count == 1:
        state.scalars[DEVIANCE] = call_row_kernel(
            problem.row_kernel, EVALUATE, problem.y[0], problem.weights, scratch[0],
            state.eta, state.score, state.curvature,
        )  # fmt: skip
        return
    probabilities, score = state.class_scratch[0], state.class_scratch[1]
    for k in range(class_count):
        for i in range(n):
            probabilities[k, i] = state.eta[k * n + i]
    loss = apply_softmax(probabilities, problem.y, problem.weights, score, scratch[1], scratch[2])
    state.scalars[DEVIANCE] = 2 * loss
    for i in range(n):
        own_class, other_sum = 0, 0.0
        for k in range(class_count):
            state.score[k * n + i] = score[k, i]
            state.curvature[k * n + i] = problem.weights[i] * probabilities[k, i]
            own_class += k * (problem.y[k, i] > 0)
            other_sum += score[k, i] * (problem.y[k, i] == 0)
        state.score[own_class * n + i] = -other_sum  # 1 less a probability near 1 would cancel


@njit_inline
def _add_fit(problem: DualProblem, state: DualState, level: float, k: int, fit: Floats) -> None:
    """Set class k's working slopes, and add their predictors to `fit`."""
    score, part = state.score[k * len(fit) : (k + 1) * len(fit)], state.row_scratch[1]
    for first in range(0, state.working_counts[k], _CHUNK):
        working, count = state.working[k][first : min(first + _CHUNK, state.working_counts[k])], 0
        project_columns(problem.columns, working, score, state.values)
        for position in range(len(working)):
            j, gradient = working[position], state.values[position]
            excess = max(abs(gradient) - level * problem.lasso[j], 0.0)
            slope = math.copysign(excess, gradient) / (level * problem.ridge[j])
            if problem.limits.shape[1]:
                slope = min(max(slope, problem.limits[0, j]), problem.limits[1, j])
            state.slopes[k, j], state.bounds[k, j] = slope, abs(gradient)
            state.chosen[count], state.values[count] = j, slope
            count += slope != 0
        combine_columns(problem.columns, state.chosen[:count], state.values, part)
        add_multiple(1.0, part, fit)


@njit_borrowing
def update_working_set(problem: DualProblem, state: DualState, level: float) -> bool:
    """Keep the columns near their thresholds; return whether one from outside exceeds its own.

    A gradient is computed again only if an exact bound cannot show that it is far below.
    """
    (class_count, n), has_violator = problem.y.shape, False
    near_level, lasso = problem.working_ratio * level, problem.lasso
    for k in range(class_count):
        score, bounds, count = state.score[k * n : (k + 1) * n], state.bounds[k], 0
        working, is_working = state.working[k], state.is_working[k]
        multiple, drift = decompose_score(score, state.bounded_score[k * n : (k + 1) * n])
        for j in range(len(bounds)):
            moved = multiple * bounds[j] + drift * state.lengths[j]
            bounds[j] = bounds[j] if is_working[j] else moved
            state.chosen[count] = j
            count += (not is_working[j]) & (bounds[j] >= near_level * lasso[j])
        project_columns(problem.columns, state.chosen[:count], score, state.values)
        for position in range(count):
            j = state.chosen[position]
            bounds[j] = abs(state.values[position])
            has_violator |= bounds[j] > level * lasso[j]
        count = 0
        for j in range(len(bounds)):
            working[count], is_working[j] = j, bounds[j] >= near_level * lasso[j]
            count += is_working[j]
        state.working_counts[k] = count
    return has_violator


@njit_inline_vectorised
def measure_error(problem: DualProblem, state: DualState) -> float:
    """Return the largest mismatch, or Newton step along an unpenalised direction."""
    largest, total, curvature_sum = 0.0, 0.0, 0.0
    for i in range(len(state.mismatch)):
        largest = max(largest, abs(state.mismatch[i]))
        total, curvature_sum = total + state.mismatch[i], curvature_sum + state.curvature[i]
    for c in range(len(problem.free_basis)):
        gradient = compute_dot(problem.free_basis[c], state.score)
        largest = max(largest, abs(gradient) * math.sqrt(len(state.score)) / curvature_sum)
    return largest if math.isfinite(total) else math.inf
