"""What an engine returns: one method's results on a batch, as arrays with a row per problem."""

from __future__ import annotations

from collections.abc import Iterator, MutableMapping
from dataclasses import dataclass, field, fields, replace
from enum import IntEnum, IntFlag
from typing import Any

import numpy as np

from selparity.core.arrays import Flags, Floats, Ints
from selparity.core.outputs import FIELD_OUTPUTS, Output, get_extra_output


class Status(IntEnum):
    """How a fit ended. The numbers are stored in results; R uses the names in lower case."""

    OK = 0
    FAILED = 1
    TIMED_OUT = 2
    DATA_MISMATCH = 3
    TOO_FEW_ROWS = 10
    EXACT_FIT = 11
    CONSTANT_RESPONSE = 12
    CONSTANT_FOLD = 13
    SINGULAR_FOLD = 14
    NO_VARYING_COLUMN = 15
    SEPARATION = 20
    MONOTONE_LIKELIHOOD = 21
    NO_CONVERGENCE = 22
    NO_EVENTS = 23
    FRACTIONAL_COUNTS = 24
    EMPTY_CLASS = 25
    UNSUPPORTED = 30


FIRST_REFUSAL = Status.TOO_FEW_ROWS  # from here on, the engine declined for a stated reason

_TRY_PENALISED = "; try a penalised method such as ridge-cv or lasso-cv"
REASONS = {
    Status.FAILED: "the engine failed",
    Status.TIMED_OUT: "the engine timed out",
    Status.DATA_MISMATCH: "R reads the data differently from selparity",
    Status.TOO_FEW_ROWS: "too few rows: the method needs more rows than the full model has "
    "coefficients, and a row for each fold; try a forward or penalised method",
    Status.EXACT_FIT: "the full model fits exactly, so its terms cannot be ranked",
    Status.CONSTANT_RESPONSE: "the response is constant",
    Status.CONSTANT_FOLD: "the response is constant once a fold is left out",
    Status.SINGULAR_FOLD: "the chosen model cannot be estimated once a row or fold is left out",
    Status.NO_VARYING_COLUMN: "no predictor varies",
    Status.SEPARATION: "separation: the estimates are infinite" + _TRY_PENALISED,
    Status.MONOTONE_LIKELIHOOD: "monotone likelihood: the estimates are infinite" + _TRY_PENALISED,
    Status.NO_CONVERGENCE: "the fit did not converge" + _TRY_PENALISED,
    Status.NO_EVENTS: "there are no events",
    Status.FRACTIONAL_COUNTS: "counts that are not whole numbers have no Poisson likelihood, and "
    "so no AIC or BIC; use a search by p-value or cross-validation",
    Status.EMPTY_CLASS: "a class of the response has no rows",
    Status.UNSUPPORTED: "the engine cannot fit this method to such a model",
}


class Note(IntFlag):
    """What a reader of a finished fit should know."""

    ENDED_IN_EXACT_FIT = 1
    PASSED_INFINITE_ESTIMATES = 2
    PASSED_NO_CONVERGENCE = 4
    NO_RESIDUAL_DF = 8


NOTES = {
    Note.ENDED_IN_EXACT_FIT: "the search ended in an exact fit",
    Note.PASSED_INFINITE_ESTIMATES: "a model on the way had infinite estimates "
    "(separation or a monotone likelihood)",
    Note.PASSED_NO_CONVERGENCE: "a model on the way did not converge",
    Note.NO_RESIDUAL_DF: "the search ran out of residual degrees of freedom: there are too few "
    "rows to assess the remaining terms; try a penalised method such as lasso-cv",
}


@dataclass(slots=True, eq=False)
class Steps:
    """The moves of each search; problem i has `count[i]` of them, and the rest is padding.

    `criterion` is the value that decided a move: extractAIC after it, its p-value, the mean
    held-out loss after it, or Cp at the knot that it leads to. `margin` is the distance, on that
    scale, to the next best choice, stopping included. On a lasso path `term` is a column.
    """

    count: Ints
    term: Ints
    action: Ints  # 1 adds, -1 drops
    criterion: Floats
    margin: Floats
    stop_criterion: Floats  # the final model's criterion, or the p-value of the move declined
    stop_margin: Floats  # how far stopping beat the best open move; inf if none was open
    of_columns: bool = False


@dataclass(slots=True, eq=False)
class Fits:
    """Rows whose status is not OK hold nothing meaningful.

    `core.outputs` declares the arrays, including those in `extras`, which a check compares where
    both engines return them. `details` hold data for plots and summaries, such as paths and
    curves; they are kept for single fits only, and `harness.optional_outputs` compares some.
    """

    status: Ints
    intercept: Floats  # 0 without one
    slopes: Floats  # 0 if not selected or aliased
    selected: Flags  # per term
    aliased: Flags | None = None  # per column: in the model, but NA in R
    steps: Steps | None = None
    lambda_: Floats | None = None
    shrinkage: Floats | None = None  # per column; NaN outside the model
    notes: Ints | None = None  # bits of Note
    extras: dict[str, Floats] = field(default_factory=dict)
    details: MutableMapping[str, Floats] = field(default_factory=dict)
    messages: dict[int, str] = field(default_factory=dict)  # replace REASONS for that problem
    warnings: dict[int, list[str]] = field(default_factory=dict)
    seconds: float = 0.0  # CPU time on the whole batch, shared work split evenly
    classes: tuple[str, ...] = ()  # the labels of the class axis; without any, there is no axis

    def __len__(self) -> int:
        return len(self.status)

    @classmethod
    def allocate_rows(
        cls,
        size: int,
        columns: int,
        terms: int,
        status: Status = Status.FAILED,
        classes: tuple[str, ...] = (),
    ) -> Fits:
        """Return fits to be filled in row by row."""
        shape = (size, len(classes)) if classes else (size,)
        return cls(
            status=np.full(size, int(status), np.int64),
            intercept=np.full(shape, np.nan),
            slopes=np.full((*shape, columns), np.nan),
            selected=np.zeros((size, terms), np.bool_),
            classes=classes,
        )

    def stack_coefficients(self) -> Floats:
        """Return the intercept, then the slopes, along the last axis."""
        return np.concatenate([self.intercept[..., None], self.slopes], axis=-1)

    def get_values(self, output: Output) -> Any:
        """Return the array of `output`, or None if these fits lack it."""
        return getattr(self, output.attribute) if output.attribute else self.extras.get(output.name)

    def set_values(self, output: Output, values: np.ndarray) -> None:
        if output.attribute:
            setattr(self, output.attribute, values)
        else:
            self.extras[output.name] = values

    def iter_outputs(self) -> Iterator[tuple[Output, np.ndarray]]:
        """Yield the declaration and the array of each output that these fits have."""
        for output in (*FIELD_OUTPUTS, *map(get_extra_output, self.extras)):
            if (values := self.get_values(output)) is not None:
                yield output, values

    def take(self, index: slice | Ints | Flags) -> Fits:
        """Return the fits at `index`, without details."""
        rows = list(enumerate(np.arange(len(self))[index].tolist()))
        return Fits(
            **_index_arrays(self, index),
            steps=self.steps and replace(self.steps, **_index_arrays(self.steps, index)),
            extras={name: values[index] for name, values in self.extras.items()},
            messages={new: self.messages[old] for new, old in rows if old in self.messages},
            warnings={new: self.warnings[old] for new, old in rows if old in self.warnings},
            seconds=self.seconds * len(rows) / max(len(self), 1),
            classes=self.classes,
        )

    def get_message(self, index: int) -> str:
        """Return the reason why problem `index` has no fit."""
        return self.messages.get(index) or REASONS[Status(int(self.status[index]))]


def _index_arrays(owner: Fits | Steps, index: slice | Ints | Flags) -> dict[str, Any]:
    values = {each.name: getattr(owner, each.name) for each in fields(owner)}
    return {name: value[index] for name, value in values.items() if isinstance(value, np.ndarray)}
