"""Causes of differences between values. A cause is given only if undoing it gives agreement."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from selparity.harness.values.arrays import (
    CHUNK_SIZE,
    Tolerance,
    compare_arrays,
    find_missing,
)
from selparity.harness.values.results import ArrayPair, ValueCause

_MAX_PROOF_RTOL = 1e-3  # under a wider tolerance, a wrong cause could give agreement too
_MAX_COPIED_SIZE = 1 << 20  # causes that need whole copies are not tried on larger arrays
_SINGLE_PRECISION = Tolerance(16 * float(np.finfo(np.float32).eps), 0.0)

Hypothesis = tuple[str, str, Callable[[np.ndarray], np.ndarray]]


def find_cause(pair: ArrayPair) -> ValueCause | None:
    """Return the cause that explains every difference in a pair of arrays, if there is one."""
    tolerance = replace(pair.tolerance, rtol=min(pair.tolerance.rtol, _MAX_PROOF_RTOL))
    candidate, reference = pair.candidate, pair.reference

    def is_close(actual: np.ndarray, expected: np.ndarray = reference, **options: Any) -> bool:
        if actual.shape != expected.shape or not actual.size:
            return False
        return not compare_arrays(actual, expected, tolerance, **options).count

    if candidate.ndim == 2 and is_close(candidate.T):
        return ValueCause("transposed", "the candidate is the reference's transpose")
    is_small = max(candidate.size, reference.size) <= _MAX_COPIED_SIZE
    if is_small and (cause := _find_missing_value_cause(candidate, reference, is_close)):
        return cause
    if candidate.shape != reference.shape or "c" in (candidate.dtype.kind, reference.dtype.kind):
        return None
    if candidate.dtype != object:
        for code, explanation, undo in _propose_transforms(candidate, reference, tolerance):
            if is_close(candidate, transform=undo):
                return ValueCause(code, explanation)
        if is_small and candidate.ndim == 2 and len(candidate) > 1:
            signs = np.where(np.nansum(np.sign(candidate) * np.sign(reference), axis=0) < 0, -1, 1)
            if is_close(candidate * signs):
                columns = np.flatnonzero(signs < 0).tolist()
                return ValueCause("sign-flip", f"columns {columns} have the opposite sign")
        if is_small and _is_single_precision(candidate, reference):
            return ValueCause("single-precision", "the candidate's values are 32-bit floats")
    if is_small and candidate.size > 1:
        ordered = [_sort_present(each) for each in (candidate, reference)]
        if len(set(ordered[1][:CHUNK_SIZE].tolist())) > 2 and is_close(*ordered):
            return ValueCause("other-order", "the same values are in another order")
    return None


def find_cause_across_cases(pairs: Sequence[ArrayPair]) -> ValueCause | None:
    """Return the cause that explains one field in all the cases, including those that agree."""
    if len(pairs) < 2 or len({pair.reference.dtype == object for pair in pairs}) > 1:
        return None
    candidate = np.concatenate([pair.candidate.ravel() for pair in pairs])
    reference = np.concatenate([pair.reference.ravel() for pair in pairs])
    cause = find_cause(ArrayPair(candidate, reference, pairs[0].tolerance))
    if cause is None or cause.code in ("other-order", "missing-values"):  # these apply to one case
        return None
    return replace(cause, explanation=f"{cause.explanation}, in all {len(pairs)} cases")


def _sort_present(values: np.ndarray) -> np.ndarray:
    return np.sort(values[~find_missing(values)])


def _find_missing_value_cause(
    candidate: np.ndarray, reference: np.ndarray, is_close: Callable[..., bool]
) -> ValueCause | None:
    first, second = ~find_missing(candidate), ~find_missing(reference)
    if candidate.shape == reference.shape:
        if (first != second).any() and is_close(
            candidate[first & second], reference[first & second]
        ):
            return ValueCause("missing-values", "values that are present on both sides agree")
    elif candidate.ndim == reference.ndim == 1 and is_close(candidate[first], reference[second]):
        return ValueCause("missing-values", "the values agree once missing ones are dropped")
    return None


def _is_single_precision(candidate: np.ndarray, reference: np.ndarray) -> bool:
    with np.errstate(all="ignore"):
        is_float32 = np.array_equal(candidate.astype(np.float32), candidate, equal_nan=True)
        # Integers and short binary fractions are float32 values by coincidence.
        has_long_mantissa = (np.frexp(candidate)[0] * 2**16 % 1 > 0) & (candidate % 1 > 0)
    if not (is_float32 and has_long_mantissa.any()):
        return False
    return not compare_arrays(candidate, reference, _SINGLE_PRECISION).count


def _propose_transforms(
    candidate: np.ndarray, reference: np.ndarray, tolerance: Tolerance
) -> Iterator[Hypothesis]:
    """Yield the element-wise causes for which the values are varied enough to be evidence."""
    step = candidate.size // CHUNK_SIZE + 1
    actual, expected = (np.asarray(each.flat[::step], float) for each in (candidate, reference))
    is_evidence = np.isfinite(actual) & np.isfinite(expected)
    is_evidence &= ~np.isclose(actual, expected, 10 * tolerance.rtol, 100 * tolerance.atol)
    actual, expected = actual[is_evidence], expected[is_evidence]
    if not actual.size:
        return
    ordered = np.sort(expected)
    resolution = 10 * (tolerance.atol + tolerance.rtol * np.abs(ordered[1:]))
    distinct_count = 1 + int((np.diff(ordered) > resolution).sum())
    # One value is evidence only if a match to its many digits cannot be a coincidence.
    has_many_digits = any(float(f"{each[0]:.5g}") != each[0] for each in (actual, expected))
    if distinct_count < 2 and not (has_many_digits and tolerance.rtol <= 1e-6):
        return
    yield "sign-flip", "candidate = -reference", lambda values: -1.0 * values
    if np.abs(expected).min() > 1e3 * tolerance.atol:
        yield "reciprocal", "candidate = 1 / reference", lambda values: 1 / values
        yield "log-scale", "candidate = log(reference)", lambda values: np.exp(values * 1.0)
        yield "log-scale", "candidate = exp(reference)", lambda values: np.log(values * 1.0)
    offset = float(np.median(actual - expected))
    if abs(offset) == 1 and not (expected % 1).any() and min(actual.min(), expected.min()) >= 0:
        explanation = (
            f"the candidate counts from {int(offset > 0)}, the reference from {int(offset < 0)}"
        )
        yield "index-base", explanation, lambda values: values - offset
    if distinct_count < 3:  # a fitted constant takes up one value
        return
    largest = np.abs(expected).argmax()
    if factor := float(actual[largest] / expected[largest]):
        yield "constant-factor", f"candidate = {factor:.10g} * reference", lambda x: x / factor
    yield "constant-offset", f"candidate = reference + {offset:.10g}", lambda x: x - offset
