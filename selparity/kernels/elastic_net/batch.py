"""The elastic net at one lambda, for a batch of problems that are not wide."""

import numpy as np

from selparity.core.arrays import Flags, Floats
from selparity.core.path_stop_rule import NEVER
from selparity.kernels.elastic_net.path import FINISHED, solve_path
from selparity.kernels.elastic_net.refinement import MAX_UNREFINED_SLOPE
from selparity.kernels.elastic_net.standardise import (
    SCALE,
    compute_exact_centre,
    compute_row_products,
    standardise_gram,
    to_data_scale,
)
from selparity.kernels.jit import njit_cached
from selparity.kernels.literals import NO


@njit_cached
def fit_batch(
    X: Floats,
    y: Floats,
    weights: Floats,
    intercept: bool,
    factors: Floats,
    alpha: float,
    lambda_: float,
) -> tuple[Floats, Floats, Flags]:
    """Return the intercepts and slopes, and which problems had an ordinary fit."""
    size, n, p = X.shape
    intercepts, slopes, fitted = np.zeros(size), np.zeros((size, p)), np.zeros(size, np.bool_)
    rows, lambdas, zeros = np.empty(n, np.int64), np.empty(1), np.zeros((p + 2, p + 2))
    constraints = np.empty((0, p))
    for b in range(size):
        count = 0
        for row in range(n):
            rows[count] = row
            count += weights.shape[1] == 0 or weights[b, row] > 0
        if count == 0:
            continue
        centre = compute_exact_centre(X[b], y[b], weights[b], rows[:count])
        products = compute_row_products(X[b], y[b], weights[b], rows[:count], centre)
        gram, moments, _ = standardise_gram(products, zeros, centre, intercept)
        lambdas[0] = lambda_ * moments[SCALE, p]
        solution, _, outcome = solve_path(
            gram, NO, moments, factors, constraints, alpha, lambdas, NEVER, p
        )
        largest = 0.0
        for j in range(p if outcome == FINISHED else 0):
            largest = max(largest, abs(solution[0, j]))
        if outcome == FINISHED and moments[SCALE, p] > 0 and largest <= MAX_UNREFINED_SLOPE:
            intercepts[b] = to_data_scale(solution, moments)[0]
            for j in range(p):
                slopes[b, j] = solution[0, j]
                fitted[b] |= moments[SCALE, j] > 0 and factors[j] < np.inf
    return intercepts, slopes, fitted
