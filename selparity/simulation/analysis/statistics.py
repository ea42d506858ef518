"""Monte Carlo errors. `values[i]` is of replicate i + 1, and NaN is left out.

Each `samples` consecutive replicates share a model, and so are one cluster.
"""

import math

import numpy as np

from selparity.core.arrays import Floats

Z95 = 1.96


def compute_mean_and_error(values: Floats, samples: int = 1) -> tuple[float, float]:
    """Return the mean and its standard error; for whole clusters, that of their means."""
    known = ~np.isnan(values)
    count = int(np.count_nonzero(known))
    if not count:
        return math.nan, math.nan
    with np.errstate(invalid="ignore", over="ignore"):
        mean = float((values if count == len(values) else values[known]).mean())
        clusters = np.count_nonzero(_sum_clusters(known, samples))
        if clusters < 2:
            return mean, math.nan
        deviations = values - mean
        deviations[~known] = 0.0
        squares = np.square(_sum_clusters(deviations, samples)).sum()
    return mean, math.sqrt(squares * clusters / (clusters - 1)) / count


def compute_median_interval(values: Floats, samples: int = 1) -> tuple[float, float, float]:
    """Return the median and Woodruff's 95% interval, which needs no moments."""
    known = np.sort(values[~np.isnan(values)])
    count = len(known)
    if not count:
        return math.nan, math.nan, math.nan
    median = (float(known[(count - 1) // 2]) + float(known[count // 2])) / 2
    signs = (values > median).astype(np.int8) - (values < median)
    # Ties with the median have sign 0, and must not make the interval narrower.
    spread = max(np.square(_sum_clusters(signs, samples)).sum(), count)
    half_width = Z95 * math.sqrt(spread) / (2 * count)
    if half_width >= 0.5:
        return median, math.nan, math.nan
    tail_index = math.floor((0.5 - half_width) * (count - 1))
    return median, float(known[tail_index]), float(known[-1 - tail_index])


def compute_standard_deviation(values: Floats) -> float:
    known = values[~np.isnan(values)]
    with np.errstate(invalid="ignore", over="ignore"):
        return float(known.std(ddof=1)) if len(known) > 1 else math.nan


def _sum_clusters(values: np.ndarray, samples: int) -> np.ndarray:
    if samples == 1:
        return values
    return np.add.reduceat(values, np.arange(0, len(values), samples), dtype=float)
