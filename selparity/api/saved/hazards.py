"""Conversion between a baseline hazard and its stored form."""

from typing import Any

import numpy as np

from selparity.api.saved.schema import StoredHazard
from selparity.core.errors import InputError
from selparity.problems.arrays import as_numbers
from selparity.problems.survival import BaselineHazard


def validate_times(times: Any) -> list[float]:
    """Return the distinct times in increasing order."""
    values = np.atleast_1d(as_numbers(times, "times"))
    if values.ndim != 1 or not len(values) or not np.isfinite(values).all():
        raise InputError("times must be one or more finite numbers")
    return sorted(set(values.tolist()))


def encode_hazard(hazard: BaselineHazard, times: list[float] | None) -> list[StoredHazard]:
    """With `times`, keep the values at those that do not precede a stratum's first event."""
    stored = []
    for stratum, steps, values in zip(hazard.strata, hazard.times, hazard.log_hazards, strict=True):
        if times is not None:
            step_counts = np.searchsorted(steps, times, side="right")
            steps = tuple(time for time, count in zip(times, step_counts, strict=True) if count)
            values = tuple(values[count - 1] for count in step_counts if count)
        stored.append(
            StoredHazard(
                stratum=list(stratum), times=list(steps), log_cumulative_hazards=list(values)
            )
        )
    return stored


def decode_hazard(stored: list[StoredHazard]) -> BaselineHazard:
    strata = tuple(tuple(each.stratum) for each in stored)
    if not strata or len(set(strata)) < len(strata):
        raise ValueError("baseline_hazard must have one entry for each stratum")
    return BaselineHazard(
        strata,
        tuple(tuple(each.times) for each in stored),
        tuple(tuple(each.log_cumulative_hazards) for each in stored),
    )
