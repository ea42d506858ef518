"""Population quantities of a linear predictor, a row for each replicate.

Products are taken replicate by replicate, so that their rounding does not depend on the batch.
"""

import numpy as np

from selparity.core.arrays import Flags, Floats
from selparity.simulation.designs import Truth


def compute_predictor_covariance(first: Floats, second: Floats, truth: Truth) -> Floats:
    """Return the covariance of the two linear predictors with these slopes."""
    covariance: Floats = np.vecdot(first, np.matvec(_get_covariance(truth), second))
    return covariance


def compute_predictor_variance(slopes: Floats, truth: Truth) -> Floats:
    return compute_predictor_covariance(slopes, slopes, truth)


def compute_predictor_deviations(truth: Truth) -> Floats:
    return np.sqrt(np.diagonal(_get_covariance(truth), axis1=1, axis2=2))


def compute_optimal_slopes(selected: Flags, truth: Truth) -> Floats:
    """Return the slopes of the population's regression on the kept predictors alone."""
    covariance = _get_covariance(truth)
    response_covariance = np.matvec(covariance, truth.beta)
    slopes = np.zeros(selected.shape)
    sizes = selected.sum(axis=1)
    for size in np.unique(sizes[sizes > 0]):
        rows = np.flatnonzero(sizes == size)[:, None]
        columns = np.nonzero(selected[rows[:, 0]])[1].reshape(-1, size)
        submatrices = covariance[rows[..., None], columns[..., None], columns[:, None]]
        solved = np.linalg.solve(submatrices, response_covariance[rows, columns, None])
        slopes[rows, columns] = solved[..., 0]
    return slopes


def _get_covariance(truth: Truth) -> Floats:
    assert truth.covariance is not None, "the metric's requirements must include covariance"
    return truth.covariance
