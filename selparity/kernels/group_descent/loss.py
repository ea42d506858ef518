"""The deviance, score and curvature of a linear predictor, for unit weights."""

import math
from typing import NamedTuple

import numpy as np

from selparity.core.arrays import Floats
from selparity.kernels.jit import njit_borrowing_vectorised
from selparity.kernels.likelihood.columns import (
    accumulate_backwards,
    accumulate_products,
    compute_dot,
)
from selparity.kernels.likelihood.elementary import exp, sum_weighted_logs
from selparity.kernels.likelihood.row_kernel import EVALUATE, PARTIAL_LIKELIHOOD, call_row_kernel

LEAST_SQUARES = -1  # instead of the address of a row kernel
# The rows of a curvature array. Only a partial likelihood uses the last two.
DIAGONAL, RISK, INVERSE_RISK_SUM = range(3)
CURVATURE_ROW_COUNT = 3


class Loss(NamedTuple):
    """For a partial likelihood, `y` is the events, and row i's risk set is the rows from i on."""

    row_kernel: int
    y: Floats
    ones: Floats
    saturated_terms: Floats
    curvature_bound: float  # NaN for the largest curvature at the current predictor


@njit_borrowing_vectorised
def evaluate_loss(loss: Loss, eta: Floats, score: Floats, curvature: Floats) -> tuple[float, float]:
    """Set `score` and `curvature`; return the deviance, and the curvature of the majoriser."""
    y, n, deviance = loss.y, len(eta), 0.0
    diagonal = curvature[DIAGONAL]
    if loss.row_kernel == LEAST_SQUARES:
        for i in range(n):
            score[i] = y[i] - eta[i]
            deviance += score[i] * score[i]
    elif loss.row_kernel == PARTIAL_LIKELIHOOD:
        risks, inverse_sums = curvature[RISK], curvature[INVERSE_RISK_SUM]
        for i in range(n):
            risks[i] = exp(eta[i])
        accumulate_backwards(risks, loss.ones, inverse_sums)
        deviance = 2 * (sum_weighted_logs(y, inverse_sums) - compute_dot(y, eta))
        for i in range(n):
            inverse_sums[i] = y[i] / inverse_sums[i]
        accumulate_products(inverse_sums, loss.ones, diagonal)
        for i in range(n):
            diagonal[i] *= risks[i]
            score[i] = y[i] - diagonal[i]
    else:
        deviance = call_row_kernel(
            loss.row_kernel, EVALUATE, y, loss.ones, loss.saturated_terms, eta, score, diagonal
        )
    if not math.isnan(loss.curvature_bound):
        return deviance, loss.curvature_bound
    # Positive floats sort as their bits do, and a maximum of integers is vectorised.
    largest = np.int64(0)
    for i in range(n):
        largest = max(largest, np.float64(diagonal[i]).view(np.int64))
    return deviance, np.int64(largest).view(np.float64)


@njit_borrowing_vectorised
def apply_curvature(loss: Loss, curvature: Floats, vector: Floats, out: Floats) -> None:
    """Set `out` to the Hessian by the linear predictor, times `vector`."""
    diagonal, n = curvature[DIAGONAL], len(vector)
    if loss.row_kernel != PARTIAL_LIKELIHOOD:
        for i in range(n):
            out[i] = diagonal[i] * vector[i]
        return
    risks, inverse_sums = curvature[RISK], curvature[INVERSE_RISK_SUM]
    for i in range(n):
        out[i] = risks[i] * vector[i]
    accumulate_backwards(out, inverse_sums, out)
    accumulate_products(out, inverse_sums, out)
    for i in range(n):
        out[i] = diagonal[i] * vector[i] - risks[i] * out[i]
