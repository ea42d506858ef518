"""Statistics of independent replicates, with their Monte Carlo errors. NaN is left out."""

import math
from collections.abc import Callable

import numpy as np

from selparity.core.arrays import Flags, Floats
from selparity.reporting.estimate import Z95, Estimate

UNKNOWN = Estimate(math.nan, math.nan)
mean = Estimate.of_mean


def estimate_deviation(values: Floats) -> Estimate:
    """Return the standard deviation."""

    def compute_influence(x: Floats) -> tuple[float, Floats]:
        spread = x.std(ddof=1)
        return spread, (x - x.mean()) ** 2 / (2 * spread)

    return _estimate_by_influence(compute_influence, values)


def estimate_correlation(first: Floats, second: Floats) -> Estimate:
    def compute_influence(x: Floats, y: Floats) -> tuple[float, Floats]:
        x, y = (x - x.mean()) / x.std(), (y - y.mean()) / y.std()
        r = float((x * y).mean())
        return r, x * y - r * (x**2 + y**2) / 2

    return _estimate_by_influence(compute_influence, first, second)


def estimate_ratio_of_means(first: Floats, second: Floats) -> Estimate:
    def compute_influence(x: Floats, y: Floats) -> tuple[float, Floats]:
        ratio = x.mean() / y.mean()
        return ratio, (x - ratio * y) / y.mean()

    return _estimate_by_influence(compute_influence, first, second)


def estimate_quantile(values: Floats, level: float) -> Estimate:
    """The error comes from the order statistics that bound a 95% interval."""
    known = values[~np.isnan(values)]
    if not len(known):
        return UNKNOWN
    reach = Z95 * math.sqrt(level * (1 - level) / len(known))
    if reach >= min(level, 1 - level):
        return Estimate(float(np.quantile(known, level)), math.nan)
    low, value, high = np.quantile(known, [level - reach, level, level + reach]).tolist()
    return Estimate(value, (high - low) / (2 * Z95))


def estimate_frequency(flags: Flags, out_of: float = 100) -> Estimate:
    """The error adds two cases of each kind, so that it is not 0 when none was seen."""
    share = (flags.sum() + 2) / (len(flags) + 4)
    error = math.sqrt(share * (1 - share) / len(flags))
    return Estimate(out_of * float(flags.mean()), out_of * error)


def _estimate_by_influence(
    compute_influence: Callable[..., tuple[float, Floats]], *columns: Floats
) -> Estimate:
    known = ~np.isnan(columns).any(axis=0)
    if known.sum() < 3:
        return UNKNOWN
    with np.errstate(all="ignore"):
        value, parts = compute_influence(*(column[known] for column in columns))
    return Estimate(float(value), mean(parts).mcse)
