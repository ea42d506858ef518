"""The row likelihood of logistic models; `y` is the proportion of successes."""

import math

import numpy as np

from selparity.core.arrays import Floats
from selparity.core.row_likelihood import RowLikelihood
from selparity.kernels.likelihood.elementary import exp, log

_MAX_HELD_OUT_LOGIT = math.log((1 - 1e-5) / 1e-5)


def _evaluate_row(y: float, eta: float) -> tuple[float, float, float]:
    # In terms of the less likely outcome, so that nothing cancels near 0 or 1.
    odds = exp(-abs(eta))
    larger_probability = 1 / (1 + odds)
    observed = 1 - y if eta > 0 else y
    residual = observed - odds * larger_probability
    return (
        log(1 + odds) + observed * abs(eta),
        -residual if eta > 0 else residual,
        odds * larger_probability * larger_probability,
    )


def _compute_saturated_term(y: float) -> float:
    return y * math.log(y) + (1 - y) * math.log1p(-y) if 0 < y < 1 else 0.0


def _compute_expected_curvature(eta: float) -> float:
    odds = exp(-abs(eta))
    return odds / (1 + odds) ** 2


def _compute_initial_predictor(y: float, weight: float) -> float:
    return math.log((weight * y + 0.5) / (weight * (1 - y) + 0.5))


def _compute_null_intercept(y: Floats, weights: Floats, offset: Floats) -> float:
    """Return the estimate, which is exact if the offset is constant."""
    successes = weight_sum = offset_sum = 0.0
    for i in range(len(y)):
        successes += weights[i] * y[i]
        weight_sum += weights[i]
        offset_sum += weights[i] * offset[i]
    return math.log(successes / (weight_sum - successes)) - offset_sum / weight_sum


def _compute_aic_term(y: float, eta: float, size: float) -> float:
    """Round the counts first, as R does."""
    trials, successes = np.rint(size), np.rint(size * y)
    term: float = successes * eta - trials * (max(eta, 0.0) + log(1 + exp(-abs(eta))))
    if 0 < successes < trials:
        failures = trials - successes
        term += math.lgamma(trials + 1) - math.lgamma(successes + 1) - math.lgamma(failures + 1)
    return term / size


def _compute_held_out_loss(y: float, eta: float) -> float:
    magnitude = _MAX_HELD_OUT_LOGIT if abs(eta) > _MAX_HELD_OUT_LOGIT else abs(eta)
    return log(1 + exp(-magnitude)) + (1 - y if eta > 0 else y) * magnitude


BINOMIAL_ROWS = RowLikelihood(
    evaluate=_evaluate_row,
    compute_saturated_term=_compute_saturated_term,
    compute_expected_curvature=_compute_expected_curvature,
    compute_initial_predictor=_compute_initial_predictor,
    compute_null_intercept=_compute_null_intercept,
    compute_aic_term=_compute_aic_term,
    compute_held_out_loss=_compute_held_out_loss,
    response_range=(0.0, 1.0),
)
