"""Two-sided p-values and critical values of Student's t, from the tail of F(1, df).

This module is for interpreted kernels only: it calls `log_f_tail` from Python.
"""

import math

import numpy as np

from selparity.core.arrays import Floats
from selparity.kernels.f_test import log_f_tail

_BISECTION_COUNT = 64  # to the last bit


def compute_t_tests(statistics: Floats, df: float, level: float) -> tuple[Floats, float]:
    """Return each P(|T| > |statistic|), and the t at which that is `level`; NaN unless df > 0."""
    p_values = np.full(len(statistics), math.nan)
    if not df > 0:
        return p_values, math.nan
    for index, statistic in enumerate(statistics.tolist()):
        if not math.isnan(statistic):
            p_values[index] = math.exp(_compute_log_tail(abs(statistic), df))
    # The Cauchy distribution (df = 1) has the largest critical value.
    lower, upper, log_level = 0.0, 1 / level, math.log(level)
    for _ in range(_BISECTION_COUNT):
        middle = (lower + upper) / 2
        if _compute_log_tail(middle, df) > log_level:
            lower = middle
        else:
            upper = middle
    return p_values, upper


def _compute_log_tail(t: float, df: float) -> float:
    return log_f_tail(math.log1p(t * t / df), 1, df)
