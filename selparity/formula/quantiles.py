"""Sample quantiles, to the last bit as R's quantile() gives them."""

import numpy as np

from selparity.core.arrays import Floats


def compute_quantiles(ascending: Floats, probabilities: Floats) -> Floats:
    """Hyndman and Fan's type 7. NumPy's differs in the last bit, which moves rows in cut()."""
    rank = 1 + (len(ascending) - 1) * probabilities
    lower, upper = (ascending[round_(rank).astype(int) - 1] for round_ in (np.floor, np.ceil))
    weight = rank % 1
    return np.where(lower == upper, lower, (1 - weight) * lower + weight * upper)
