"""Factors of training sets and of their held-out rows."""

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.kernels.jit import njit_cached
from selparity.kernels.reduction import ReducedFactors, allocate_factors, reduce_folds


@njit_cached
def reduce_batch_folds(
    X: Floats,
    y: Floats,
    weights: Floats,
    folds: Ints,
    fold_count: int,
    max_fold_size: int,
    intercept: bool,
) -> tuple[ReducedFactors, Floats]:
    """Return `reduce_folds` of each problem in turn; no fold has more than `max_fold_size` rows."""
    size, n, p = X.shape
    training = allocate_factors(size * fold_count, n, p)
    held_out = np.zeros((size * fold_count, p + 1, min(max_fold_size, p + 1)))
    for b in range(size):
        factors, held_out_factors = reduce_folds(
            X[b], y[b], weights[b], folds[b], fold_count, intercept
        )
        for fold in range(fold_count):
            slot = b * fold_count + fold
            for j in range(p + 1):
                training.means[slot, j] = factors.means[fold, j]
                training.squares[slot, j] = factors.squares[fold, j]
                for i in range(factors.columns.shape[2]):
                    training.columns[slot, j, i] = factors.columns[fold, j, i]
                for i in range(held_out_factors.shape[2]):
                    held_out[slot, j, i] = held_out_factors[fold, j, i]
            for j in range(2):
                training.totals[slot, j] = factors.totals[fold, j]
    return training, held_out
