"""Per-column contributions of a least-squares model to the predictions for held-out rows."""

import numpy as np

from selparity.core.arrays import Flags, Floats, Ints
from selparity.kernels.jit import njit_cached, njit_internal
from selparity.kernels.least_squares import fit_columns
from selparity.kernels.literals import ONE, ZERO
from selparity.kernels.polling import check_interrupt
from selparity.kernels.reduction import ReducedFactors
from selparity.kernels.updating import allocate_models

# If 1 - leverage is below this, a downdate is inaccurate or the training set rank deficient.
_MIN_LEVERAGE_COMPLEMENT = 1e-3
_BLOCK_ROWS = 256  # a BLAS call cannot be interrupted, so each stays short


@njit_cached
def compute_loo_contributions(
    X: Floats,
    y: Floats,
    weights: Floats,
    reduced: ReducedFactors,
    selected: Flags,
    intercept: bool,
    is_centred: bool,
) -> tuple[Floats, Flags]:
    """Return (x - mean) * slope without each row in turn, and the rows that need a refit.

    Unless `is_centred`, the mean is 0.
    """
    size, n, p = X.shape
    contributions, needs_refit = np.zeros((size, n, p)), np.empty((size, n), np.bool_)
    models = allocate_models(ONE, p, reduced.columns.shape[2], ZERO)
    slopes = np.empty(p)
    for b in range(size):
        fit_columns(models, reduced, b, selected[b], slopes)
        k, order, means = models.rank[0], models.order[0], reduced.means[b]
        inverse = np.empty((k, k))
        for c in range(k):
            for a in range(k):
                inverse[a, c] = models.basis[0, a, order[c]]
        intercept_leverage = 1 / reduced.totals[b, 0] if intercept else 0.0
        for first in range(0, n, _BLOCK_ROWS):
            row_count = min(_BLOCK_ROWS, n - first)
            check_interrupt(row_count * k * (k + 10))
            centred = np.empty((k, row_count))
            for c in range(k):
                for i in range(row_count):
                    centred[c, i] = X[b, first + i, order[c]] - means[order[c]]
            coordinates = np.dot(inverse, centred)
            influences = np.dot(inverse.T, coordinates)
            for i in range(row_count):
                row = first + i
                weight = weights[b, row] if weights.shape[1] else 1.0
                leverage, residual = intercept_leverage, y[b, row] - means[p]
                for c in range(k):
                    leverage += coordinates[c, i] ** 2
                    residual -= centred[c, i] * slopes[order[c]]
                leverage_complement = 1 - weight * leverage
                needs_refit[b, row] = leverage_complement < _MIN_LEVERAGE_COMPLEMENT
                step, centring_factor = (
                    weight * residual / leverage_complement,
                    1 / (1 - weight * intercept_leverage),
                )
                for c in range(k):
                    slope = slopes[order[c]] - step * influences[c, i]
                    x = centring_factor * centred[c, i] if is_centred else X[b, row, order[c]]
                    contributions[b, row, order[c]] = x * slope
    return contributions, needs_refit


@njit_cached
def centre_by_fold(y: Floats, weights: Floats, folds: Ints) -> Floats:
    """Return y less the weighted mean of the rows outside each row's fold."""
    size, n = y.shape
    centred = np.empty((size, n))
    for b in range(size):
        sums, totals = _sum_by_fold(y[b], weights[b], folds[b])
        for i in range(n):
            fold = folds[b, i]
            centred[b, i] = y[b, i] - y[b, 0] - (sums[0] - sums[fold]) / (totals[0] - totals[fold])
    return centred


@njit_internal
def _sum_by_fold(y: Floats, weights: Floats, folds: Ints) -> tuple[Floats, Floats]:
    """Sum y - y[0] and the weights by fold; index 0 has all rows."""
    sums, totals = np.zeros(len(y) + 1), np.zeros(len(y) + 1)
    for i in range(len(y)):
        weight = weights[i] if len(weights) else 1.0
        for fold in (folds[i], ZERO):
            sums[fold] += weight * (y[i] - y[0])
            totals[fold] += weight
    return sums, totals
