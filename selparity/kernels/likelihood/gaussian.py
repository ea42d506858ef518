"""Least squares as a row likelihood, so that the sparse and dual solvers serve every family."""

import math

from selparity.core.arrays import Floats
from selparity.core.row_likelihood import RowLikelihood


def _evaluate_row(y: float, eta: float) -> tuple[float, float, float]:
    return (y - eta) ** 2 / 2, y - eta, 1.0


def _compute_null_intercept(y: Floats, weights: Floats, offset: Floats) -> float:
    total = weight_sum = 0.0
    for i in range(len(y)):
        total += weights[i] * (y[i] - offset[i])
        weight_sum += weights[i]
    return total / weight_sum


GAUSSIAN_ROWS = RowLikelihood(
    evaluate=_evaluate_row,
    compute_saturated_term=lambda y: 0.0,
    compute_expected_curvature=lambda eta: 1.0,
    compute_initial_predictor=lambda y, weight: y,
    compute_null_intercept=_compute_null_intercept,
    compute_aic_term=lambda y, eta, size: -((y - eta) ** 2) / 2,
    compute_held_out_loss=lambda y, eta: (y - eta) ** 2 / 2,
    response_range=(-math.inf, math.inf),
)
