"""One fit as a baseline stores it: by name, so that a change to the file can be reviewed."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from pydantic import Field

from selparity.core.fits import Fits, Note, Status, Steps
from selparity.core.outputs import FIELD_OUTPUTS, NOTE_FLAGS, Output
from selparity.core.problem import Layout
from selparity.harness.baseline.problems import StoredModel

_ACTIONS = {1: "add", -1: "drop"}
_StoredArray = float | list[float] | list[list[float]] | list[list[list[float]]]


class StoredSteps(StoredModel):
    moves: list[tuple[Literal["add", "drop"], str, float, float]]  # ..., criterion, margin
    stop: tuple[float, float]
    of_columns: bool = False

    @classmethod
    def from_fits(cls, steps: Steps, layout: Layout) -> StoredSteps:
        names = layout.names if steps.of_columns else layout.terms
        fields = (steps.action, steps.term, steps.criterion, steps.margin)
        rows = zip(*(field[0, : steps.count[0]].tolist() for field in fields), strict=True)
        moves: Any = [(_ACTIONS[action], names[term], *values) for action, term, *values in rows]
        stop = float(steps.stop_criterion[0]), float(steps.stop_margin[0])
        return cls(moves=moves, stop=stop, of_columns=steps.of_columns)

    def to_fits(self, layout: Layout) -> Steps:
        names = layout.names if self.of_columns else layout.terms
        return Steps(
            np.array([len(self.moves)]),
            np.array([[names.index(move[1]) for move in self.moves]], np.int64),
            np.array([[1 if move[0] == "add" else -1 for move in self.moves]], np.int64),
            np.array([[move[2] for move in self.moves]]),
            np.array([[move[3] for move in self.moves]]),
            np.array([self.stop[0]]),
            np.array([self.stop[1]]),
            self.of_columns,
        )


class StoredCase(StoredModel):
    """A fit or, with another status than "ok", a refusal."""

    problem: str
    method: str
    status: str
    classes: list[str] = []
    intercept: float | dict[str, float] = math.nan
    coefficients: dict[str, float] | dict[str, dict[str, float]] = {}
    selected: list[str] = []
    aliased: list[str] | None = None
    steps: StoredSteps | None = None
    lambda_: float | None = Field(None, alias="lambda")
    shrinkage: dict[str, float] | None = None
    notes: list[str] = []
    extras: dict[str, _StoredArray] = {}

    @classmethod
    def from_fits(cls, problem: str, method: str, fits: Fits, layout: Layout) -> StoredCase:
        status = Status(int(fits.status[0]))
        fields: dict[str, Any] = {
            "problem": problem,
            "method": method,
            "status": status.name.lower(),
        }
        if status != Status.OK:
            return cls(**fields)
        fields |= {"classes": list(fits.classes), "extras": {}}
        for output, values in fits.iter_outputs():
            if output.attribute:
                fields[output.name] = _encode_output(output, values[0], layout, fits.classes)
            else:
                fields["extras"][output.name] = values[0].tolist()
        if fits.steps is not None:
            fields["steps"] = StoredSteps.from_fits(fits.steps, layout)
        return cls(**fields)

    def to_fits(self, layout: Layout) -> Fits:
        """Raise KeyError or ValueError if a stored name is not one of the model's."""
        fits = Fits.allocate_rows(
            1, len(layout.names), len(layout.terms), Status[self.status.upper()]
        )
        if fits.status[0] != Status.OK:
            return fits
        fits.classes = tuple(self.classes)
        stored = self.model_dump(by_alias=True)
        for output in FIELD_OUTPUTS:
            if (value := stored[output.name]) is not None:
                axes = output.get_axes(fits.classes)
                labels = [axis.get_labels(layout, fits.classes) or () for axis in axes]
                fits.set_values(
                    output, np.array([_decode_output(output, value, labels)], output.dtype)
                )
        fits.extras = {name: np.array([values]) for name, values in self.extras.items()}
        if self.steps is not None:
            fits.steps = self.steps.to_fits(layout)
        return fits


def _encode_output(
    output: Output, values: np.ndarray, layout: Layout, classes: Sequence[str]
) -> Any:
    """Return flags as the labels of those that are set, and numbers by label."""
    if output is NOTE_FLAGS:
        return [str(note.name).lower() for note in Note(int(values))]
    labelled = output.label_values(values, layout, classes)
    if output.dtype is np.bool_:
        return [label for label, is_set in labelled.items() if is_set]
    if output.axes and not output.is_required:
        return {label: value for label, value in labelled.items() if not math.isnan(value)}
    return labelled


def _decode_output(output: Output, stored: Any, labels: Sequence[Sequence[str]]) -> Any:
    if output is NOTE_FLAGS:
        return sum(Note[note.upper()] for note in stored)
    if isinstance(stored, float) == bool(labels):
        raise ValueError(f"{output.name} has the wrong number of axes")
    if not labels:
        return stored
    if unknown := set(stored) - set(labels[0]):
        raise KeyError(min(unknown))
    if output.dtype is np.bool_:
        return [label in stored for label in labels[0]]
    values = stored if output.is_required else dict.fromkeys(labels[0], math.nan) | stored
    return [_decode_output(output, values[label], labels[1:]) for label in labels[0]]
