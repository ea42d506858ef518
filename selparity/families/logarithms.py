"""Logarithms in deviances, without scipy, whose import is a third of a small command's time."""

import numpy as np

from selparity.core.arrays import Floats


def multiply_by_log(factors: Floats, values: Floats) -> Floats:
    """Return `factors * log(values)`, or 0 where both are 0."""
    return np.asarray(factors * np.log(np.where(values == 0, factors == 0, values)))
