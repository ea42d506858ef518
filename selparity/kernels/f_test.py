"""The F test's p-value on the log scale, where it cannot underflow into a tie."""

import math

from selparity.kernels.jit import njit_inline


@njit_inline
def log_f_tail(log_rss_ratio: float, df: int, residual_df: float) -> float:
    """Return log P(F > f), given log(RSS of the smaller model / RSS of the larger)."""
    if log_rss_ratio == math.inf:
        return -math.inf
    if log_rss_ratio <= 0:
        return 0.0
    # The tail is the incomplete beta ratio I_x(a, b).
    a, b = residual_df / 2, df / 2
    x, complement = math.exp(-log_rss_ratio), -math.expm1(-log_rss_ratio)
    log_prefactor = (
        -a * log_rss_ratio + b * math.log(complement) + _log_gamma_ratio(a, b) - math.lgamma(b)
    )
    if complement > (b + 1) / (a + b + 2):
        return log_prefactor - math.log(a * _evaluate_continued_fraction(x, a, b))
    return math.log1p(
        -math.exp(log_prefactor) / (b * _evaluate_continued_fraction(complement, b, a))
    )


@njit_inline
def _log_gamma_ratio(a: float, b: float) -> float:
    """Return log(Gamma(a + b) / Gamma(a)); by Stirling's series where the two logs would cancel."""
    if a < 500:
        return math.lgamma(a + b) - math.lgamma(a)
    c = a + b
    series = (1 / c - 1 / a) / 12 - (1 / c**3 - 1 / a**3) / 360
    return (a - 0.5) * math.log1p(b / a) + b * (math.log(c) - 1) + series


@njit_inline
def _evaluate_continued_fraction(x: float, a: float, b: float) -> float:
    """Return 1 + d1/(1 + d2/(1 + ...)) of DLMF 8.17.22, by the ratios of its convergents."""
    value = numerators = 1.0
    denominators = math.inf
    for index in range(1, 100_000):
        m = index // 2
        d = -(a + m) * (a + b + m) if index % 2 else m * (b - m)
        d *= x / ((a + index - 1) * (a + index))
        numerators, denominators = 1 + d / numerators, 1 + d / denominators
        value *= numerators / denominators
        if index % 2 and abs(numerators / denominators - 1) < 1e-15:
            break
    return value
