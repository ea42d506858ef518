"""The gradient of the log-likelihood with respect to the linear predictor."""

import numpy as np

from selparity.core.arrays import Floats
from selparity.core.problem import Problem


def get_row_weights(problem: Problem) -> Floats:
    weights = problem.prior_weights
    return np.ones(problem.n) if weights is None else weights


def compute_weighted_residuals(
    problem: Problem, intercept: float | Floats, slopes: Floats
) -> Floats:
    """Return u for which the gradient of the mean log-likelihood is X'u."""
    weights = get_row_weights(problem)
    offset = 0.0 if problem.offset is None else problem.offset
    predictor = intercept + problem.design.multiply(slopes) + offset
    return problem.family.compute_score(problem.response, weights, predictor) / weights.sum()
