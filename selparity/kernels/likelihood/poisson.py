"""The row likelihood of Poisson models with the log link."""

import math

from selparity.core.arrays import Floats
from selparity.core.row_likelihood import RowLikelihood
from selparity.kernels.likelihood.elementary import exp


def _evaluate_row(y: float, eta: float) -> tuple[float, float, float]:
    mean = exp(eta)
    return mean - y * eta, y - mean, mean


def _compute_saturated_term(y: float) -> float:
    return y * math.log(y) - y if y > 0 else 0.0


def _compute_expected_curvature(eta: float) -> float:
    return exp(eta)


def _compute_initial_predictor(y: float, weight: float) -> float:
    return math.log(y + 0.1)


def _compute_null_intercept(y: Floats, weights: Floats, offset: Floats) -> float:
    observed = expected = 0.0
    for i in range(len(y)):
        observed += weights[i] * y[i]
        expected += weights[i] * exp(offset[i])
    return math.log(observed / expected)


def _compute_aic_term(y: float, eta: float, size: float) -> float:
    return y * eta - exp(eta) - math.lgamma(y + 1)


def _compute_held_out_loss(y: float, eta: float) -> float:
    root = exp(eta / 2)  # `exp` clamps its argument, but the square overflows where the mean does
    return root * root - y * eta


POISSON_ROWS = RowLikelihood(
    evaluate=_evaluate_row,
    compute_saturated_term=_compute_saturated_term,
    compute_expected_curvature=_compute_expected_curvature,
    compute_initial_predictor=_compute_initial_predictor,
    compute_null_intercept=_compute_null_intercept,
    compute_aic_term=_compute_aic_term,
    compute_held_out_loss=_compute_held_out_loss,
    response_range=(0.0, math.inf),
)
