"""The element-wise comparison of two arrays, in memory that does not grow with their size."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from selparity.core.errors import InputError

CHUNK_SIZE = 1 << 16


@dataclass(frozen=True, slots=True)
class Tolerance:
    """Numbers agree if |candidate - reference| <= atol + rtol * |reference|."""

    rtol: float
    atol: float

    def __post_init__(self) -> None:
        for name in ("rtol", "atol"):
            value: Any = getattr(self, name)
            is_number = isinstance(value, Real) and not isinstance(value, bool)
            if not (is_number and 0 <= value < math.inf):
                raise InputError(f"{name} must be a finite number >= 0; got {value!r}")


@dataclass(slots=True)
class ArrayDifference:
    count: int = 0  # of the elements that differ
    missing_count: int = 0  # of those that are missing on one side only
    worst_index: tuple[int, ...] = ()  # of the element that most exceeds its bound
    worst_excess: float = -1.0  # its difference divided by its bound
    max_difference: float = 0.0  # absolute, over the numbers that are finite on both sides
    max_flat_index: int = 0  # of the element that has `max_difference`


def compare_arrays(
    candidate: np.ndarray,
    reference: np.ndarray,
    tolerance: Tolerance,
    *,
    transform: Callable[[np.ndarray], np.ndarray] | None = None,
) -> ArrayDifference:
    """Compare arrays of one shape, after applying `transform` to the candidate's elements.

    NaN equals only NaN, and an infinity only itself. Arrays of objects are compared for equality,
    with None as the missing value.
    """
    if candidate.shape != reference.shape:
        raise ValueError(f"shapes differ: {candidate.shape} and {reference.shape}")
    result = ArrayDifference()
    for offset, actual, expected in _iterate_chunks(candidate, reference):
        with np.errstate(all="ignore"):
            actual = transform(actual) if transform else actual
            excess = _compute_excess(actual, expected, tolerance, result, offset)
        if count := np.count_nonzero(excess):
            result.count += int(count)
            result.missing_count += int((find_missing(actual) != find_missing(expected)).sum())
            if excess[worst := int(excess.argmax())] > result.worst_excess:
                result.worst_excess = float(excess[worst])
                index = np.unravel_index(offset + worst, candidate.shape)
                result.worst_index = tuple(map(int, index))
    return result


def find_missing(values: np.ndarray) -> np.ndarray:
    missing: np.ndarray = values == np.array(None) if values.dtype == object else np.isnan(values)
    return missing


def _iterate_chunks(first: np.ndarray, second: np.ndarray) -> Iterator[tuple[int, Any, Any]]:
    flat = [each.ravel() if each.flags.c_contiguous else each.flat for each in (first, second)]
    for start in range(0, first.size, CHUNK_SIZE):
        yield start, flat[0][start : start + CHUNK_SIZE], flat[1][start : start + CHUNK_SIZE]


def _compute_excess(
    candidate: np.ndarray,
    reference: np.ndarray,
    tolerance: Tolerance,
    result: ArrayDifference,
    offset: int,
) -> np.ndarray:
    """Return 0 where elements agree, else difference / bound; update `result.max_difference`."""
    if candidate.dtype == object or reference.dtype == object:
        return np.where(candidate == reference, 0.0, np.inf)
    is_equal = candidate == reference
    if is_equal.all():
        return ~is_equal
    dtype = np.result_type(candidate, reference, np.float64)
    difference = np.abs(np.subtract(candidate, reference, dtype=dtype))
    if candidate.dtype.kind in "iu" and reference.dtype.kind in "iu":
        difference = np.maximum(difference, ~is_equal)  # doubles merge integers beyond 2**53
    is_finite = np.isfinite(difference)
    largest = int(np.where(is_finite, difference, 0).argmax())
    if is_finite[largest] and difference[largest] > result.max_difference:
        result.max_difference, result.max_flat_index = difference[largest], offset + largest
    bound = tolerance.atol + tolerance.rtol * np.abs(reference.astype(dtype, copy=False))
    agrees = is_equal | (is_finite & (difference <= bound))
    agrees |= np.isnan(candidate) & np.isnan(reference)
    return np.where(agrees, 0.0, np.where(is_finite, difference / bound, np.inf))
