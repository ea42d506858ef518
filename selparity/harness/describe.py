"""Descriptions of where two results differ. `harness.diagnosis` finds the cause."""

from collections.abc import Sequence

import numpy as np

from selparity.core.outputs import OUTPUTS, PREDICTIONS, get_extra_output
from selparity.harness.disagreement import Disagreement, EngineResult, Move
from selparity.harness.outputs import STEP_OUTPUTS, Measurement, get_criterion_unit
from selparity.harness.scaling import compute_relative_differences, pad_to_common_shape

_MAX_NAMES = 6


def describe_difference(case: Disagreement, measured: Measurement, row: int) -> str:
    """Name the first step that differs, else the terms, else the value that differs most."""
    differing = measured.get_differing_outputs(row)
    finite = case.has_finite_coefficients()
    numeric = [name for name in differing if name in measured.differences]
    if "steps" in differing and (finite or not numeric):
        return describe_divergence(case)
    if "selected" in differing and (finite or not numeric):
        return _describe_terms(case)
    # The other outputs follow from lambda and the coefficients.
    primary = [name for name in ("lambda", "coefficients", "intercept") if name in numeric]
    worst = (
        primary[0] if primary else max(numeric, key=lambda name: measured.differences[name][row])
    )
    size = f"a gap of {measured.differences[worst][row]:.2g} against a bound of {case.bound:.2g}"
    if worst in measured.tolerances:
        size = f"beyond rtol={measured.tolerances[worst]:g}"
    others = [name for name in differing if name != worst and not primary]
    with np.errstate(all="ignore"):
        text = f"{_describe_value(case, worst)}, {size}"
    return f"{text}; they also disagree on {format_names(others)}" if others else text


def describe_divergence(case: Disagreement) -> str:
    assert case.first_divergent_step is not None
    step, *moves = case.first_divergent_step
    descriptions = (
        _describe_move(case, side, move) for side, move in zip(case.sides, moves, strict=True)
    )
    return f"at step {step}, " + " and ".join(descriptions)


def format_names(names: Sequence[str]) -> str:
    omitted_count = len(names) - _MAX_NAMES
    return ", ".join(names[:_MAX_NAMES]) + (
        f" and {omitted_count} more" if omitted_count > 0 else ""
    )


def _describe_move(case: Disagreement, side: EngineResult, move: Move) -> str:
    layout, steps = case.problem.layout, side.fits.steps
    names = layout.names if steps is not None and steps.of_columns else layout.terms
    verb = "adds" if move.action > 0 else "drops"
    text = f"{side.name} " + (f"{verb} {names[move.term]}" if move.action else "stops")
    if np.isnan(move.margin):
        return text
    return f"{text} (criterion {move.criterion:.8g}, margin {move.margin:.3g})"


def _describe_terms(case: Disagreement) -> str:
    parts = []
    for side, other in (case.sides, case.sides[::-1]):
        unmatched = [
            case.problem.layout.terms[t] for t in np.flatnonzero(side.selected > other.selected)
        ]
        if unmatched:
            parts.append(f"only {side.name} selects {format_names(unmatched)}")
    return " and ".join(parts)


def _describe_value(case: Disagreement, output: str) -> str:
    candidate, reference = case.sides
    shapes = [side.fits.extras.get(output, np.empty(0)).shape[1:] for side in case.sides]
    if output in OUTPUTS and shapes[0] != shapes[1]:
        parts = (f"{shape} in {side.name}" for shape, side in zip(shapes, case.sides, strict=True))
        return f"{output} has shape {' and '.join(parts)}"
    if (located := _locate_difference(case, output)) is None:
        return f"{candidate.name} and {reference.name} disagree on {output}"
    subject, (first, second) = located
    digits = next((d for d in range(9, 17) if f"{first:.{d}g}" != f"{second:.{d}g}"), 17)
    values = f"{first:.{digits}g} in {candidate.name} and {second:.{digits}g} in {reference.name}"
    return f"{subject} is {values}"


def _locate_difference(case: Disagreement, output: str) -> tuple[str, list[float]] | None:
    """Return the element of `output` that differs most, and each side's value of it."""
    candidate, reference = sides = case.sides
    names = case.problem.layout.names
    if any(side.fits.classes for side in sides) and output not in STEP_OUTPUTS:
        return _locate_element(case, output)
    if output == "coefficients":
        column = int(
            case.scaler.scale_slope_differences(
                (candidate.slopes - reference.slopes)[None]
            ).argmax()
        )
        return f"the slope of {names[column]}", [side.slopes[column] for side in sides]
    if output == "intercept":
        if case.measure_difference(candidate, reference.intercept, candidate.slopes) > case.bound:
            return "the intercept", [side.intercept for side in sides]
        at_means = [side.intercept + side.slopes @ case.scaler.means[0] for side in sides]
        return "the prediction at the column means", at_means
    if output in STEP_OUTPUTS:
        field = "criterion" if output == "step_criteria" else "margin"
        pairs = zip(candidate.moves, reference.moves, strict=False)
        values = np.array([[getattr(move, field) for move in pair] for pair in pairs]).T
        unit = get_criterion_unit(case.scaler, case.spec)[0]
        differences = compute_relative_differences(values[0], values[1], unit, allow_nan=True)
        step = int(np.where(np.isnan(values).any(axis=0), 0, differences).argmax())
        return f"the {field} of step {step + 1} ({output})", values[:, step].tolist()
    return _locate_element(case, output)


def _locate_element(case: Disagreement, name: str) -> tuple[str, list[float]] | None:
    output = OUTPUTS.get(name) or get_extra_output(name)
    fits = [side.row_fits for side in case.sides]
    arrays = [each.get_values(output) for each in fits]
    if any(array is None for array in arrays) or fits[0].classes != fits[1].classes:
        return None
    first, second = (array[0] for array in pad_to_common_shape(*arrays))
    layout, classes = case.problem.layout, fits[0].classes
    # An element of an undeclared vector, such as a residual, could disclose a row of the data.
    if output is PREDICTIONS or not output.has_declared_shape(first.shape, layout, classes):
        return (name, [first.item(), second.item()]) if first.size == 1 else None
    index = np.unravel_index(case.scaler.scale_differences(output, *fits).argmax(), first.shape)
    axes = (axis.get_labels(layout, classes) for axis in output.get_axes(classes))
    labels = [axis[int(i)] if axis else str(i + 1) for axis, i in zip(axes, index, strict=True)]
    return name + (f"[{', '.join(labels)}]" if labels else ""), [first[index], second[index]]
