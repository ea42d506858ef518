"""A simulated quantity with its Monte Carlo error, and the digits that the error supports."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from selparity.core.arrays import Floats
from selparity.simulation.analysis.statistics import (
    Z95,
    compute_mean_and_error,
    compute_median_interval,
)

MISSING = "\N{EN DASH}"


@dataclass(frozen=True, slots=True)
class Estimate:
    """The 95% interval is `value` ± 1.96 `mcse`, unless `interval` gives another."""

    value: float
    mcse: float
    interval: tuple[float, float] | None = None
    best: bool = False  # set in bold in a table
    count: int | None = None  # the replicates with a value, shown if some have none

    @classmethod
    def of_mean(cls, values: ArrayLike, samples: int = 1) -> Estimate:
        """Return the mean, leaving out NaN. Each `samples` values in a row share a model."""
        return cls(*compute_mean_and_error(np.asarray(values, float).ravel(), samples))

    @classmethod
    def of_median(cls, values: ArrayLike, samples: int = 1) -> Estimate:
        return cls.from_interval(
            *compute_median_interval(np.asarray(values, float).ravel(), samples)
        )

    @classmethod
    def of_median_difference(cls, first: Floats, second: Floats, samples: int = 1) -> Estimate:
        """Return the difference of two medians, on the replicates that both have.

        The median of the differences will not do: it is 0 if two methods mostly choose alike.
        A median moves as the mean of the signs about it does, and those can be paired.
        """
        pair = align_pair(first, second)
        medians = [cls.of_median(values, samples) for values in pair]
        moves = []
        for values, median in zip(pair, medians, strict=True):
            signs = np.sign(values - median.value)
            moves.append(signs * median.mcse / (cls.of_mean(signs, samples).mcse or 1.0))
        error = cls.of_mean(moves[0] - moves[1], samples).mcse
        return cls(medians[0].value - medians[1].value, error)

    @classmethod
    def from_interval(cls, value: float, low: float, high: float) -> Estimate:
        """Return an estimate with a 95% interval of its own, and the error that this implies."""
        return cls(value, (high - low) / (2 * Z95), (low, high))

    @property
    def low(self) -> float:
        return self.interval[0] if self.interval else self.value - Z95 * self.mcse

    @property
    def high(self) -> float:
        return self.interval[1] if self.interval else self.value + Z95 * self.mcse

    @property
    def decimals(self) -> int | None:
        """Return the last decimal place worth showing, or None if the error does not say.

        The interval's half-width keeps two digits if they are 35 or less, and otherwise one.
        """
        half = (self.high - self.low) / 2
        return -math.floor(math.log10(half / 3.55)) if 0 < half < math.inf else None

    def format_text(self, decimals: int | None = None) -> str:
        suffix = "" if self.count is None else f" [{self.count:,}]"
        return self._format_value(decimals) + suffix

    def _format_value(self, decimals: int | None) -> str:
        decimals = self.decimals if decimals is None else decimals
        if decimals is None or not math.isfinite(self.value) or math.isnan(self.mcse):
            whole = float(self.value).is_integer() and abs(self.value) < 1e6
            return format_fixed(self.value, 0) if whole else format_significant(self.value, 4)
        if self.interval:
            value, low, high = (format_fixed(x, decimals) for x in (self.value, *self.interval))
            return f"{value} ({low} to {high})"
        return f"{format_fixed(self.value, decimals)} ± {format_fixed(Z95 * self.mcse, decimals)}"

    def __str__(self) -> str:
        return self.format_text()


def align_pair(first: Floats, second: Floats) -> Floats:
    """Return two methods' values as two rows, with NaN in both where either has none."""
    count = min(len(first), len(second))
    pair = np.array([first[:count], second[:count]])
    pair[:, np.isnan(pair).any(axis=0)] = np.nan
    return pair


def format_fixed(value: float, decimals: int) -> str:
    """Round to a decimal place (negative for tens and up); extreme sizes get an exponent."""
    if not math.isfinite(value):
        return format_significant(value)
    rounded = round(float(value), decimals)
    if rounded and (abs(rounded) >= 1e9 or decimals > 6):
        digits = math.floor(math.log10(abs(rounded))) + decimals
        return f"{rounded:.{min(max(digits, 0), 15)}e}"
    return "0" if decimals > 6 else f"{rounded:z,.{max(decimals, 0)}f}"


def format_significant(value: float, digits: int = 3) -> str:
    if math.isnan(value):
        return MISSING
    if math.isinf(value):
        return "∞" if value > 0 else "-∞"
    if value == 0:
        return "0"
    return format_fixed(value, digits - 1 - int(f"{value:.{digits - 1}e}".partition("e")[2]))
