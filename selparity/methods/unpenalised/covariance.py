"""The covariance matrix of an unpenalised fit, computed only on request."""

import numpy as np

from selparity.core.arrays import Flags, Floats
from selparity.core.fits import Fits
from selparity.core.problem import Batch, Problem
from selparity.methods.unpenalised.inference import find_estimated_columns, has_inference


def compute_covariance(batch: Batch, fits: Fits, *, firth: bool = False) -> Floats | None:
    """Return R's `vcov(complete = FALSE)` of a single fit; None if it has no standard errors."""
    if not has_inference(fits):
        return None
    columns = find_estimated_columns(batch, fits)
    if batch.family.is_least_squares:
        variance = fits.extras["residual_variance"].item()
        return np.asarray(variance * _invert_cross_product(batch.get_problem(0), columns))
    from selparity.methods.likelihood import build_sample
    from selparity.methods.unpenalised.likelihood_fitter import estimate_covariances

    indices = np.flatnonzero([batch.layout.intercept, *columns])
    if firth:
        from selparity.methods.unpenalised.firth_fitter import compute_firth_inference

        return compute_firth_inference(batch, columns[None])[0][0][np.ix_(indices, indices)]
    return estimate_covariances(build_sample(batch), columns[None])[0][np.ix_(indices, indices)]


def _invert_cross_product(problem: Problem, columns: Flags) -> Floats:
    """Return the inverse of X'WX, from centred columns so that large means cost no digits."""
    X = problem.design.take_columns(columns).to_dense()
    weights = np.ones(problem.n) if problem.weights is None else problem.weights
    means = np.average(X, axis=0, weights=weights) * problem.layout.intercept
    root = np.linalg.inv(np.linalg.qr(np.sqrt(weights)[:, None] * (X - means), mode="r"))
    if not problem.layout.intercept:
        return np.asarray(root @ root.T)
    root = np.vstack([-means @ root, root])
    inverse = root @ root.T
    inverse[0, 0] += 1 / weights.sum()
    return np.asarray(inverse)
