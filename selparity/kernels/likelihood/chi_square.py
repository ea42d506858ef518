"""The p-value of a likelihood-ratio test."""

import math

from selparity.kernels.jit import njit_inline, njit_internal


@njit_internal
def log_upper_tail(statistic: float, df: int) -> float:
    """Return the log of a chi-square's upper tail, which is a finite sum for whole `df`."""
    half = statistic / 2
    if half <= 0:
        return 0.0
    total = _log_erfc_of_root(half) if df % 2 else -math.inf
    for index in range(df // 2):
        power = index + df % 2 / 2
        term = power * math.log(half) - half - math.lgamma(power + 1)
        total = max(total, term) + math.log1p(math.exp(-abs(total - term)))
    return min(total, 0.0)


@njit_inline
def _log_erfc_of_root(x: float) -> float:
    if x < 600:
        return math.log(math.erfc(math.sqrt(x)))
    t = 1 / (2 * x)  # erfc would underflow; this is its asymptotic series
    return -x - math.log(math.pi * x) / 2 + math.log1p(-t * (1 - 3 * t * (1 - 5 * t * (1 - 7 * t))))
