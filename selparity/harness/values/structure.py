"""The comparison of two results, field by field."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from selparity.core.values import NUMERIC_KINDS, Array, Frame, Null, Opaque, Record, Value
from selparity.harness.values import alignment
from selparity.harness.values.arrays import Tolerance, compare_arrays, find_missing
from selparity.harness.values.causes import find_cause
from selparity.harness.values.descriptions import describe_value, export_element, format_location
from selparity.harness.values.paths import FieldPath, find_match_depth, format_path, is_below
from selparity.harness.values.results import ArrayPair, CaseComparison, Difference, FieldSample

_EXACT = Tolerance(0.0, 0.0)
_SAME_INSTANT = Tolerance(0.0, 5e-7)  # a relative tolerance on epoch seconds would hide seconds
_CATEGORIES = {"factor": "text", "date": "datetime"} | dict.fromkeys(NUMERIC_KINDS, "number")
_MAX_LISTED_LABELS = 10
_SAMPLE_SIZE = 2


@dataclass(frozen=True, slots=True)
class ComparisonRules:
    tolerance: Tolerance
    tolerances: Mapping[str, Tolerance] = field(default_factory=dict)  # by field
    fields: Sequence[str] | None = None
    keys: Sequence[str] = ()

    def get_tolerance(self, path: FieldPath) -> Tolerance:
        """Return the tolerance of the innermost field that has one."""
        matches = {find_match_depth(name, path): each for name, each in self.tolerances.items()}
        matches[-1] = self.tolerance
        return matches[max(matches)]


class StructureComparer:
    """Compares one case's results. `known_fields` are reported as fields of their own."""

    def __init__(self, rules: ComparisonRules, known_fields: Sequence[str] = ()) -> None:
        self.result = CaseComparison()
        self.pairs: dict[FieldPath, ArrayPair] = {}
        self.visited: set[FieldPath] = set()
        self.used_keys = False
        self._rules = rules
        self._selectors = [*rules.tolerances, *(rules.fields or ()), *known_fields]

    def compare(self, candidate: Value, reference: Value) -> CaseComparison:
        self._compare_values(candidate, reference, ())
        for name in self._rules.fields or ():
            if all(find_match_depth(name, path) < 0 for path in self.visited):
                self._add_difference((name,), "named in fields, but absent", "absent", "absent")
        return self.result

    def _add_difference(self, path: FieldPath, message: str, *values: Any) -> Difference:
        shown: list[Any] = [
            describe_value(each) if isinstance(each, Value) else each for each in values
        ]
        self.result.differences.append(difference := Difference(path, message, *shown))
        return difference

    def _note_not_compared(self, path: FieldPath, attribute: str = "") -> None:
        text = format_path(path) + (attribute and f"@{attribute}")
        if not attribute or text not in self.result.not_compared[-8:]:
            self.result.not_compared.append(text)

    def _is_selected(self, path: FieldPath) -> bool:
        fields = self._rules.fields
        return fields is None or any(find_match_depth(name, path) >= 0 for name in fields)

    def _enter_field(self, path: FieldPath, *values: Value) -> bool:
        """Return whether `path` is selected, or may contain a field that is."""
        self.visited.add(path)
        if self._is_selected(path):
            return True
        if any(map(_has_fields, values)) and any(
            is_below(name, path) for name in self._rules.fields or ()
        ):
            return True
        self._note_not_compared(path)
        return False

    def _compare_values(self, candidate: Value, reference: Value, path: FieldPath) -> None:
        if not self._enter_field(path, candidate, reference):
            return
        for role, value in (("candidate", candidate), ("reference", reference)):
            if isinstance(value, Opaque):
                message = (
                    f"{format_path(path)} is {value.description}, which cannot be compared; "
                    + (
                        "convert it, or select other fields with fields="
                        if path
                        else "return a dictionary or a list of its values"
                    )
                )
                self.result.errors[role] = f"{self.result.errors.get(role, '')}\n{message}".strip()
            for name in sorted(value.attributes.keys() - {"class"}):
                self._note_not_compared(path, name)
        if isinstance(candidate, Opaque) or isinstance(reference, Opaque):
            return
        if isinstance(candidate, Null) and isinstance(reference, Null):
            self.result.compared[path] = 0.0
            return
        first, second = _coerce_value(candidate, reference), _coerce_value(reference, candidate)
        if isinstance(first, Array) and isinstance(second, Array):
            has_selectors = any(is_below(name, path) for name in self._selectors)
            if has_selectors and _is_splittable(first, second):
                first, second = alignment.split_array(first), alignment.split_array(second)
            else:
                self._compare_labelled_arrays(first, second, path)
                return
        if isinstance(first, Frame) and isinstance(second, Frame):
            self._compare_frames(first, second, path)
        elif type(first) is Record and type(second) is Record:
            self._compare_records(first, second, path)
        else:
            self._add_difference(path, "types differ", candidate, reference)

    def _compare_records(self, candidate: Record, reference: Record, path: FieldPath) -> None:
        if candidate.names is not None and reference.names is not None:
            match = alignment.align_names(candidate.names, reference.names)
        elif len(candidate.items) != len(reference.items):
            self._add_difference(path, "lengths differ", candidate, reference)
            return
        else:
            indices = list(range(len(reference.items)))
            match = alignment.Alignment(indices, indices, [], [])
            if candidate.names or reference.names:
                self._note_not_compared(path, "names")
        named = reference if reference.names is not None else candidate
        for first, second in zip(match.candidate, match.reference, strict=True):
            child = _extend_path(path, named, second)
            self._compare_values(candidate.items[first], reference.items[second], child)
        for index in match.candidate_only:
            item, child = candidate.items[index], _extend_path(path, candidate, index)
            if self._enter_field(child, item):
                self._add_difference(child, "only the candidate has this field", item, "absent")
        for index in match.reference_only:
            item, child = reference.items[index], _extend_path(path, reference, index)
            if self._enter_field(child, item):
                self._add_difference(child, "only the reference has this field", "absent", item)

    def _compare_frames(self, candidate: Frame, reference: Frame, path: FieldPath) -> None:
        keys, match = self._rules.keys, None
        first = alignment.get_row_keys(candidate, keys) if keys else None
        second = alignment.get_row_keys(reference, keys) if keys else None
        labels: Any = candidate.row_labels, reference.row_labels
        if any(labels) and not (all(labels) and (first is None or second is None)):
            self._note_not_compared(path, "row.names")
        if first is not None and second is not None:
            self.used_keys, labels = True, (first, second)
            match = alignment.align_keys(first, second)
            candidate = alignment.move_index_to_columns(candidate, keys)
            reference = alignment.move_index_to_columns(reference, keys)
        elif all(labels):
            match = alignment.align_names(*labels)
        elif candidate.row_count != reference.row_count:
            self._add_difference(path, "row counts differ", candidate, reference)
            return
        frames: list[Any] = [candidate, reference]
        if match:
            self._report_unmatched(path, "rows", match, *labels)
            frames[0] = alignment.take_indices(candidate, match.candidate)
            frames[1] = alignment.take_indices(reference, match.reference)
            row_labels = [str(labels[1][index]) for index in match.reference]
            for column in (*frames[0].items, *frames[1].items):
                if isinstance(column, Array):
                    column.labels = column.labels | {0: row_labels}
        self._compare_records(frames[0], frames[1], path)

    def _report_unmatched(
        self, path: FieldPath, noun: str, match: alignment.Alignment, first: Any, second: Any
    ) -> None:
        if count := len(match.candidate_only) + len(match.reference_only):
            self._add_difference(
                path,
                f"{count} {noun} are on one side only",
                [str(first[index]) for index in match.candidate_only[:_MAX_LISTED_LABELS]],
                [str(second[index]) for index in match.reference_only[:_MAX_LISTED_LABELS]],
            )

    def _compare_labelled_arrays(self, candidate: Any, reference: Any, path: FieldPath) -> None:
        if not self._is_selected(path):
            self._note_not_compared(path)
            return
        for axis in sorted(candidate.labels.keys() | reference.labels.keys()):
            first, second = candidate.labels.get(axis), reference.labels.get(axis)
            if first is None or second is None:
                self._note_not_compared(path, "names")
            elif first != second:
                match = alignment.align_names(first, second)
                self._report_unmatched(path, f"names of axis {axis}", match, first, second)
                candidate = alignment.take_indices(candidate, match.candidate, axis)
                reference = alignment.take_indices(reference, match.reference, axis)
        if candidate.kind == reference.kind == "factor":
            if (candidate.levels, candidate.ordered) != (reference.levels, reference.ordered):
                shown = [{"levels": a.levels, "ordered": a.ordered} for a in (candidate, reference)]
                self._add_difference(path, "factor levels differ", *shown)
        elif "factor" in (candidate.kind, reference.kind):
            self._note_not_compared(path, "levels")
        candidate = _adopt_kind(candidate, reference)
        reference = _adopt_kind(reference, candidate)
        if _get_category(candidate) != _get_category(reference):
            self._add_difference(path, "types differ", candidate, reference)
        else:
            self._compare_elements(candidate, reference, path)

    def _compare_elements(self, candidate: Array, reference: Array, path: FieldPath) -> None:
        category, shape = _get_category(reference), reference.values.shape
        tolerance = _SAME_INSTANT if category == "datetime" else _EXACT
        if category in ("number", "duration"):
            tolerance = self._rules.get_tolerance(path)
        flat_indices, pair = None, None
        if _is_dense(candidate) and _is_dense(reference):
            first, second = map(alignment.get_comparable_values, (candidate, reference))
            pair = ArrayPair(first, second, tolerance) if category in ("number", "text") else None
        elif candidate.values.shape == shape:
            flat_indices, first, second = alignment.gather_nonzero_entries(candidate, reference)
        if candidate.values.shape != shape:
            difference = self._add_difference(path, "shapes differ", candidate, reference)
            difference.cause = None if pair is None else find_cause(pair)
            return
        outcome = compare_arrays(first, second, tolerance)
        self.result.compared[path] = float(outcome.max_difference)
        self.result.value_count += math.prod(shape)
        if pair:
            self.pairs[path] = pair

        def export_pair(position: int) -> tuple[str | None, Any, Any]:
            flat = position if flat_indices is None else flat_indices[position]
            return (
                None if shape == (1,) else format_location(flat, candidate, reference),
                export_element(first.flat[position], candidate.kind),
                export_element(second.flat[position], reference.kind),
            )

        worst = int(np.ravel_multi_index(outcome.worst_index, first.shape)) if outcome.count else 0
        positions = sorted({*range(_SAMPLE_SIZE), outcome.max_flat_index, worst})
        self.result.samples[path] = FieldSample(
            math.prod(shape),
            tolerance if category in ("number", "duration") else None,
            [export_pair(position) for position in positions if position < first.size],
        )
        if not outcome.count:
            return
        message = f"{outcome.count} of {math.prod(shape)} values differ"
        if outcome.missing_count:
            message += f" ({outcome.missing_count} missing on one side only)"
        elif category in ("number", "duration"):
            message += f" (rtol={tolerance.rtol:g}, atol={tolerance.atol:g})"
        location, actual, expected = export_pair(worst)
        difference = self._add_difference(path, message, actual, expected)
        difference.is_elementwise, difference.location = True, location
        difference.cause = None if pair is None else find_cause(pair)


def _extend_path(path: FieldPath, record: Record, index: int) -> FieldPath:
    return (*path, (record.names and record.names[index]) or index)


def _is_dense(array: Array) -> bool:
    return isinstance(array.values, np.ndarray)


def _has_fields(value: Value) -> bool:
    return isinstance(value, Record) or (isinstance(value, Array) and 0 in value.labels)


def _is_splittable(first: Array, second: Array) -> bool:
    """Return whether the arrays are vectors whose elements have names."""
    is_vector = len(first.values.shape) == len(second.values.shape) == 1
    return is_vector and (0 in first.labels or 0 in second.labels)


def _get_category(array: Array) -> str:
    return _CATEGORIES.get(array.kind, array.kind)


def _adopt_kind(array: Array, other: Array) -> Array:
    """Give an array in which every element is missing the kind of `other`: NA has no type."""
    if _get_category(array) == _get_category(other) or not _is_dense(array):
        return array
    if not find_missing(alignment.get_comparable_values(array)).all():
        return array
    fill = None if _get_category(other) == "text" else np.nan
    return replace(array, kind=other.kind, values=np.full(array.values.shape, fill), missing=None)


def _coerce_value(value: Value, other: Value) -> Value:
    """Return `value` in the form of `other`, where the two forms can hold the same data."""
    if isinstance(value, Null) and value.can_be_missing and isinstance(other, Array):
        return Array("double", np.array([np.nan]))
    if isinstance(value, Array) and _is_dense(value):
        if isinstance(other, Frame):
            return alignment.convert_matrix_to_frame(value) if value.values.ndim == 2 else value
        if isinstance(other, Record) and (value.values.ndim == 1 or other.names is None):
            return alignment.split_array(value)
    if isinstance(value, Frame) and type(other) is Record and other.names is not None:
        labels = {0: value.row_labels} if value.row_labels else {}
        columns = [replace(c, labels=labels) if isinstance(c, Array) else c for c in value.items]
        return Record(columns, value.names)
    return value
