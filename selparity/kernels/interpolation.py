"""Reading a path of coefficients between its lambdas."""

import numpy as np

from selparity.core.arrays import Floats
from selparity.kernels.jit import njit_cached


@njit_cached
def interpolate_path(lambdas: Floats, values: Floats, targets: Floats) -> Floats:
    """Interpolate rows linearly in lambda, holding the ends; both sets of lambdas decrease."""
    result = np.empty((len(targets), values.shape[1]))
    below = 0
    for i in range(len(targets)):
        while below < len(lambdas) - 1 and lambdas[below] > targets[i]:
            below += 1
        above, fraction = max(below - 1, 0), 0.0
        if above < below and targets[i] > lambdas[below]:
            fraction = (targets[i] - lambdas[below]) / (lambdas[above] - lambdas[below])
        for j in range(values.shape[1]):
            result[i, j] = values[below, j] + fraction * (values[above, j] - values[below, j])
    return result
