"""The comparison of two engines' fits, output by output."""

from __future__ import annotations

from collections.abc import Collection, Iterator
from dataclasses import dataclass

import numpy as np

from selparity.core.arrays import Flags, Floats, Ints
from selparity.core.fits import Fits, Note, Status, Steps
from selparity.core.method import MethodSpec
from selparity.core.outputs import (
    FIELD_OUTPUTS,
    OPAQUE_PREFIX,
    OPTIONAL_OUTPUTS,
    OUTPUTS,
    STANDARD_ERRORS,
    TEXT_PREFIX,
    Axis,
    Output,
    Scale,
    get_extra_output,
)
from selparity.core.problem import Batch, Layout
from selparity.harness.fold_estimates import find_undefined_decisions
from selparity.harness.scaling import (
    DifferenceScaler,
    Metrics,
    compute_relative_differences,
    find_nonzero_columns,
    has_unpaired_intercept_error,
    pad_to_common_shape,
)
from selparity.harness.tolerances import (
    DEFAULT_TOLERANCES,
    FitTolerances,
    find_exceeding_rows,
    is_selected,
)

STEP_OUTPUTS = ("step_criteria", "step_margins")
_Differences = Iterator[tuple[str, Floats | None]]  # None: the output cannot be compared


@dataclass(frozen=True, slots=True)
class Measurement:
    """Every array has a row per problem."""

    fitted: Flags
    differences: dict[str, Floats]  # the largest scaled difference of each numeric output
    matches: dict[str, Flags]  # whether each compared output agrees
    tolerances: dict[str, float]  # the user's rtol for each output that has one
    not_compared: tuple[str, ...]
    largest: Floats
    bounds: Floats

    @property
    def compared(self) -> tuple[str, ...]:
        return tuple(self.matches)

    @property
    def agree(self) -> Flags:
        return np.all([self.fitted, *self.matches.values()], axis=0)

    def get_differing_outputs(self, row: int) -> list[str]:
        return [name for name, same in self.matches.items() if not same[row]]


def measure_outputs(
    batch: Batch,
    spec: MethodSpec,
    candidate: Fits,
    reference: Fits,
    metrics: Metrics | None = None,
    outputs: Collection[str] | None = None,
    tolerances: FitTolerances = DEFAULT_TOLERANCES,
) -> Measurement:
    """Compare every output that both fits have, or those of them that `outputs` names."""
    scaler, size = DifferenceScaler(batch), len(batch)
    fitted = (candidate.status == Status.OK) & (reference.status == Status.OK)
    # Both must retain a column, so that a faulty result cannot widen its own bound.
    retained = fitted[:, None] & find_nonzero_columns(candidate) & find_nonzero_columns(reference)
    bounds = scaler.compute_bounds(spec, retained)
    with np.errstate(all="ignore"):
        all_differences = dict(_measure_values(scaler, candidate, reference))
        for name, pair in (metrics or {}).items():
            metric_differences = compute_relative_differences(*pair, 1.0, allow_nan=True)
            all_differences[f"metric {name}"] = None if _are_all_nan(*pair) else metric_differences
        matches = {"selected": _match_terms(candidate, reference, batch.layout.starts)}
        if candidate.steps and reference.steps:
            same_moves = _match_moves(candidate.steps, reference.steps, batch.layout)
            same_count = candidate.steps.count == reference.steps.count
            matches["steps"] = same_count & same_moves.all(axis=1)
            same_decisions = np.column_stack([same_moves, matches["steps"]])
            same_decisions &= ~(_is_unconverged(candidate) | _is_unconverged(reference))[:, None]
            paths = candidate.steps, reference.steps
            limits = np.where(fitted, bounds, np.inf)
            all_differences.update(_measure_steps(scaler, spec, *paths, same_decisions, limits))
        elif candidate.steps or reference.steps:
            all_differences["steps"] = None
    returned = [*all_differences, *matches]
    differences = {
        name: difference.reshape(size, -1).max(axis=1, initial=0.0)
        for name, difference in all_differences.items()
        if difference is not None and is_selected(name, outputs)
    }
    matches = {name: ~(difference > bounds) for name, difference in differences.items()} | {
        name: same for name, same in matches.items() if is_selected(name, outputs)
    }
    applied = {}
    for name, difference in differences.items():
        if (rtol := tolerances.get_rtol(name)) is None:
            continue
        if name in STEP_OUTPUTS or name.startswith(
            "metric "
        ):  # their scaled differences are relative ones
            matches[name], applied[name] = difference <= rtol, rtol
        elif numbers := _get_numbers(name, candidate, reference):
            scaled = np.asarray(all_differences[name])
            exceeds = np.isinf(difference)
            if not exceeds.all():  # otherwise the two sides may not even have the same axes
                exceeds = find_exceeding_rows(*numbers, scaled, bounds, rtol)
            matches[name], applied[name] = ~exceeds, rtol
    not_compared = tuple(name for name in returned if name not in matches)
    largest = np.where(fitted, np.max([np.zeros(size), *differences.values()], axis=0), np.nan)
    return Measurement(fitted, differences, matches, applied, not_compared, largest, bounds)


def get_criterion_unit(scaler: DifferenceScaler, spec: MethodSpec) -> Floats:
    """Return the size below which a step criterion's difference counts absolutely."""
    criterion = spec.options.get("criterion")
    if spec.method.kind == "custom":
        return np.zeros(len(scaler.batch))
    if criterion == "cv":
        return 1e-6 * scaler.response_spread**2
    # A relative error in the residual sum of squares moves AIC, BIC and Cp by n times as much.
    return np.full(len(scaler.batch), 1e-4 if criterion == "p" else float(scaler.batch.n))


def compute_criterion_weight(spec: MethodSpec, a: Floats, b: Floats) -> Floats:
    """Return the factor that puts differences of p-values near 1 on the statistic's scale.

    There 1 - p is the statistic's square root, so a rounding error of 1e-15 moves p by 3e-8.
    """
    if spec.method.kind == "custom" or spec.options.get("criterion") != "p":
        return np.ones_like(a)
    return np.fmin(1.0, np.abs(1 - a) + np.abs(1 - b) + 1e-8)


def _get_numbers(name: str, a: Fits, b: Fits) -> tuple[Floats, Floats] | None:
    """Return both sides' values of an output, aligned with its differences; None for text."""
    output = OUTPUTS.get(name) or get_extra_output(name)
    first, second = a.get_values(output), b.get_values(output)
    if first is None or second is None:
        return None
    return pad_to_common_shape(first, second)


def _measure_values(scaler: DifferenceScaler, a: Fits, b: Fits) -> _Differences:
    for output in FIELD_OUTPUTS:
        is_returned = any(fits.get_values(output) is not None for fits in (a, b))
        if is_returned and output.scale not in (None, Scale.EXACT):
            yield from _measure_output(scaler, output.name, output, a, b)
    keys = [{_strip_type_prefix(key): key for key in fits.extras} for fits in (a, b)]
    for name in sorted(keys[0].keys() | keys[1].keys()):
        first, second = (side.get(name, OPAQUE_PREFIX) for side in keys)
        if first.startswith(OPAQUE_PREFIX) or second.startswith(OPAQUE_PREFIX):
            yield name, None
        elif first != second:  # text on one side, and numbers on the other
            yield name, np.full(len(a), np.inf)
        else:
            yield from _measure_output(scaler, name, get_extra_output(first), a, b)


def _measure_output(
    scaler: DifferenceScaler, name: str, output: Output, a: Fits, b: Fits
) -> _Differences:
    first, second = a.get_values(output), b.get_values(output)
    if first is None or second is None or output.scale is None:
        yield name, None
    elif Axis.CLASS in output.axes and a.classes != b.classes:
        yield name, np.full(len(a), np.inf)
    else:
        first, second = pad_to_common_shape(first, second)
        if output in OPTIONAL_OUTPUTS and a.get_values(output).ndim != b.get_values(output).ndim:
            yield name, np.full(len(a), np.inf)
            return
        if output is STANDARD_ERRORS and has_unpaired_intercept_error(first, second):
            yield "intercept_standard_error", None
            first, second = first[..., 1:], second[..., 1:]
        is_absent = output.attribute is None and _are_all_nan(first, second)
        yield name, None if is_absent else scaler.scale_differences(output, a, b)


def _strip_type_prefix(key: str) -> str:
    return key.removeprefix(TEXT_PREFIX).removeprefix(OPAQUE_PREFIX)


def _are_all_nan(a: Floats, b: Floats) -> bool:
    return bool(np.isnan(a).all() and np.isnan(b).all())


def _match_terms(a: Fits, b: Fits, starts: Ints) -> Flags:
    """An engine that gives only numbers cannot show that it kept a wholly aliased term."""
    same = a.selected == b.selected
    if (a.aliased is None) != (b.aliased is None) and same.size:
        aliased, other = (b.aliased, a) if a.aliased is None else (a.aliased, b)
        assert aliased is not None
        same |= np.logical_and.reduceat(aliased & ~find_nonzero_columns(other), starts[:-1], axis=1)
    return same.all(axis=1)


def _match_moves(a: Steps, b: Steps, layout: Layout) -> Flags:
    """Mark each step up to which the paths are equal; padding repeats the last step's flag."""
    shared_count = np.minimum(a.count, b.count)
    width = int(shared_count.max())
    used = np.arange(width) < shared_count[:, None]
    terms = [np.where(used, steps.term[:, :width], 0) for steps in (a, b)]
    if a.of_columns != b.of_columns:
        terms[b.of_columns] = layout.term_of_column[terms[b.of_columns]]
    same = (terms[0] == terms[1]) & (a.action[:, :width] == b.action[:, :width])
    return np.logical_and.accumulate(same | ~used, axis=1)


def _is_unconverged(fits: Fits) -> Flags:
    """Mark the searches whose criteria depend on the iteration at which a solver stopped."""
    notes = np.zeros(len(fits), np.int64) if fits.notes is None else fits.notes
    return (notes & int(Note.PASSED_INFINITE_ESTIMATES | Note.PASSED_NO_CONVERGENCE)) > 0


def _measure_steps(
    scaler: DifferenceScaler,
    spec: MethodSpec,
    a: Steps,
    b: Steps,
    same_decisions: Flags,
    bounds: Floats,
) -> _Differences:
    """Compare the values of the decisions that both make. NaN is a value not reported."""
    values = [_stack_step_values(steps, same_decisions.shape[1] - 1) for steps in (a, b)]
    weight = compute_criterion_weight(spec, values[0][0], values[1][0])
    unit = get_criterion_unit(scaler, spec)[:, None]
    for name, first, second in zip(STEP_OUTPUTS, *values, strict=True):
        differences = compute_relative_differences(first, second, unit, allow_nan=True)
        differences = np.where(np.isinf(differences), differences, weight * differences)
        comparable = same_decisions & ~np.isnan(first) & ~np.isnan(second)
        differing = comparable & (differences > bounds[:, None])
        comparable &= ~find_undefined_decisions(
            scaler.batch, spec, b, differing, of_margins=name == "step_margins"
        )
        if comparable.any():
            yield name, np.where(comparable, differences, 0.0)
            # A margin is a difference of criteria, so it has their absolute error.
            unit = np.fmax(unit, np.nan_to_num(np.minimum(abs(first), abs(second)), posinf=0))
        elif not _are_all_nan(first, second):
            yield name, None


def _stack_step_values(steps: Steps, width: int) -> list[Floats]:
    """Return the criteria and the margins: `width` moves, padded with NaN, and then the stop."""
    used = np.arange(width) < steps.count[:, None]
    pairs = (steps.criterion, steps.stop_criterion), (steps.margin, steps.stop_margin)
    return [
        np.column_stack([np.where(used, moves[:, :width], np.nan), stop]) for moves, stop in pairs
    ]
