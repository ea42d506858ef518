"""exp and log as plain arithmetic, good to a few units in the last position.

A loop that calls the C library's runs one value at a time, which would be most of a fit's cost.
"""

import math

import numpy as np

from selparity.core.arrays import Floats
from selparity.kernels.jit import interpret_as, njit_inline_vectorised

LARGEST_EXPONENT = 650.0  # weighted sums of the results cannot overflow

_LOG_TWO = math.log(2)
_EXP_SERIES = np.array([1 / math.factorial(power) for power in range(13, -1, -1)])
_ATANH_SERIES = np.array([2 / power for power in range(23, 0, -2)])
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_PRODUCT_BLOCK = 1024  # this many mantissas, each within a factor of sqrt(2) of 1, cannot overflow


@njit_inline_vectorised
def _evaluate_polynomial(series: Floats, x: float) -> float:
    """Apply Horner's rule to pairs of terms, which halves the chain of dependent operations."""
    total = series[0] * x + series[1]
    for index in range(2, len(series), 2):
        total = total * (x * x) + (series[index] * x + series[index + 1])
    return float(total)


@njit_inline_vectorised
def clamp_exponent(x: float) -> float:
    x = x if x < LARGEST_EXPONENT else LARGEST_EXPONENT
    return x if x > -LARGEST_EXPONENT else -LARGEST_EXPONENT


@interpret_as(lambda x: math.exp(clamp_exponent(x)))
@njit_inline_vectorised
def exp(x: float) -> float:
    """Return the exponential of `clamp_exponent(x)`."""
    x = clamp_exponent(x)
    doublings = np.rint(x * (1 / _LOG_TWO))
    total = _evaluate_polynomial(_EXP_SERIES, x - doublings * _LOG_TWO)
    return total * np.int64((np.int64(np.int32(doublings)) + 1023) << 52).view(np.float64)


@njit_inline_vectorised
def _split_float(x: float) -> tuple[float, np.int64]:
    """Return the mantissa nearest to 1, and the binary exponent."""
    bits = np.float64(x).view(np.int64)
    doublings = (bits - _ROOT_HALF_BITS) >> 52
    return np.int64(bits - (doublings << 52)).view(np.float64), doublings


@interpret_as(lambda x: math.log(x))
@njit_inline_vectorised
def log(x: float) -> float:
    """Return the logarithm of a positive, finite, normal number."""
    mantissa, doublings = _split_float(x)
    ratio = (mantissa - 1) / (mantissa + 1)
    total = _evaluate_polynomial(_ATANH_SERIES, ratio * ratio)
    return np.int32(doublings) * _LOG_TWO + total * ratio


@interpret_as(lambda weights, values: weights @ np.log(values[: len(weights)]))
@njit_inline_vectorised
def sum_weighted_logs(weights: Floats, values: Floats) -> float:
    """Return the sum of `weights * log(values)`; weights of 0 and 1 need only a product."""
    general_count, total = 0, 0.0
    for i in range(len(weights)):
        general_count += (weights[i] != 0) & (weights[i] != 1)
    if general_count:
        for i in range(len(weights)):
            total += weights[i] * log(values[i])
        return total
    for start in range(0, len(weights), _PRODUCT_BLOCK):
        product, exponent = 1.0, np.int64(0)
        for i in range(np.uint64(start), np.uint64(min(start + _PRODUCT_BLOCK, len(weights)))):
            value = values[i]
            mantissa, doublings = _split_float(value if weights[i] else 1.0)
            product, exponent = product * mantissa, exponent + doublings
        total += log(product) + exponent * _LOG_TWO
    return total
