"""Leave-one-out slopes of a maximum-likelihood fit, approximated as R's `dfbeta` does."""

import numpy as np

from selparity.core.arrays import Flags, Floats, Ints
from selparity.core.family import Family
from selparity.kernels.likelihood.dfbeta import Influences, compute_batch_influences
from selparity.kernels.likelihood.sample import Sample
from selparity.methods.unpenalised.fitter import UnpenalisedEstimate

_MIN_LEVERAGE_COMPLEMENT = 1e-8  # a row of leverage 1 has no residual, and changes no slope


def approximate_held_out_slopes(
    sample: Sample, family: Family, estimate: UnpenalisedEstimate, columns: Flags, folds: Ints
) -> Floats:
    """Return b - DFBETA, as (size, n, p). The rows of a fold leave together."""
    size, n, p = sample.X.shape
    predictors = estimate.intercept[:, None] + (sample.X @ estimate.slopes[:, :, None])[:, :, 0]
    if not family.has_intercept:
        predictors -= predictors.mean(axis=1, keepdims=True)
    influences = Influences(np.zeros((size, n, 1 + p)), np.zeros((size, n)))
    compute_batch_influences(sample, columns, np.empty((size, 0), np.int64), predictors, influences)
    changes = influences.changes[:, :, 1:]
    if family.has_row_likelihood:
        deviances = family.compute_deviances(sample.y, predictors + sample.offset)
        is_weighted = sample.weights > 0
        changes *= np.sqrt(sample.weights * np.where(is_weighted, deviances, 0).clip(0))[:, :, None]
    complements = 1 - _sum_within_folds(influences.leverages, folds)
    complements[complements < _MIN_LEVERAGE_COMPLEMENT] = np.inf
    changes = _sum_within_folds(changes, folds) / complements[:, :, None]
    return np.asarray(estimate.slopes[:, None] - changes)


def _sum_within_folds(values: Floats, folds: Ints) -> Floats:
    """Replace each row's values by the sums over its fold."""
    if (folds.max(axis=1) == folds.shape[1]).all():
        return values
    sums, index = np.zeros_like(values), (np.arange(len(folds))[:, None], folds - 1)
    np.add.at(sums, index, values)
    return sums[index]
