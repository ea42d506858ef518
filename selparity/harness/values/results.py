"""What a comparison of values finds."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from selparity.harness.values.arrays import Tolerance
from selparity.harness.values.paths import FieldPath


@dataclass(frozen=True, slots=True)
class ValueCause:
    code: str
    explanation: str

    def __str__(self) -> str:
        return f"{self.code}: {self.explanation}"


@dataclass(slots=True)
class Difference:
    path: FieldPath
    message: str
    candidate: Any = None  # the element at `location`, or a description; JSON can hold either
    reference: Any = None
    location: str | None = None
    cause: ValueCause | None = None
    known_reason: str | None = None
    is_elementwise: bool = False  # and not a difference of type, shape, names or levels


@dataclass(frozen=True, slots=True)
class ArrayPair:
    """A field's aligned values, from which causes are proved."""

    candidate: np.ndarray
    reference: np.ndarray
    tolerance: Tolerance


@dataclass(frozen=True, slots=True)
class FieldSample:
    """A field's first elements and those that differ most, as a report shows them."""

    value_count: int
    tolerance: Tolerance | None  # None unless the field is numeric
    elements: list[tuple[str | None, Any, Any]]  # location, candidate, reference


@dataclass(slots=True)
class CaseComparison:
    """The outcome of one case.

    | verdict | meaning | passes |
    |---|---|---|
    | agree | every compared value agrees | yes |
    | known | every difference is a known difference | yes |
    | refused | both sides raised an error | yes |
    | differ | a difference, or a known difference that no longer occurs | no |
    | failed | an error on one side, a crash, a timeout, or nothing to compare | no |
    """

    name: str = ""
    verdict: str = "agree"
    compared: dict[FieldPath, float] = field(default_factory=dict)  # max absolute differences
    samples: dict[FieldPath, FieldSample] = field(default_factory=dict)
    not_compared: list[str] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)
    value_count: int = 0
    errors: dict[str, str] = field(default_factory=dict)  # by "candidate" or "reference"
    warnings: dict[str, list[str]] = field(default_factory=dict)

    @property
    def passed(self) -> bool:
        return self.verdict not in ("differ", "failed")
