"""A function's result, in a form that is independent of its language.

Workers under another Python import this module, so it needs only numpy and Python 3.9.
"""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any

import numpy as np

NUMERIC_KINDS = ("integer", "double", "complex")
SECONDS_PER_DAY = 86400


@dataclass(eq=False)
class Value:
    """The base class of the nodes below."""

    def __post_init__(self) -> None:
        self.attributes: dict[str, Value] = {}  # R attributes that no other field represents


@dataclass(eq=False)
class Null(Value):
    can_be_missing: bool  # Python's None stands for NULL or NA; R's NULL is only NULL


@dataclass(eq=False)
class Array(Value):
    """A vector, matrix or array. A scalar is a vector of length 1.

    | kind | values |
    |---|---|
    | logical, integer, double, complex, raw | numpy's corresponding dtype |
    | text, factor | objects: `str`, or None if missing |
    | date | days since 1970-01-01 |
    | datetime | seconds since 1970-01-01 UTC |
    | duration | seconds |
    """

    kind: str
    values: Any  # an ndarray, or a SparseMatrix
    missing: Any = None  # a mask of R's NA; an unmasked NaN is missing too
    labels: dict[int, list[str]] = field(default_factory=dict)  # by axis
    levels: list[str] | None = None
    ordered: bool = False


@dataclass(eq=False)
class SparseMatrix:
    """Triplets with 0-based indices, in column-major order and without duplicates."""

    shape: tuple[int, int]
    rows: np.ndarray
    columns: np.ndarray
    data: np.ndarray


@dataclass(eq=False)
class Record(Value):
    """A list, tuple, dictionary, data class, or an S3 or S4 object."""

    items: list[Value]
    names: list[str] | None = None


@dataclass(eq=False)
class Frame(Record):
    """A data frame, whose items are its columns."""

    row_count: int = 0
    row_labels: list[str] | None = None
    index_levels: dict[str, Value] = field(default_factory=dict)  # named levels of a pandas index


@dataclass(eq=False)
class Opaque(Value):
    """A value that cannot be transferred. It is an error only where it is needed."""

    description: str


@dataclass(eq=False)
class CallResult:
    """The outcome of one case on one side."""

    status: str  # "returned"; "raised" if the function rejected the case; else "failed"
    value: Value | None = None  # None unless it returned
    message: str = ""
    warnings: list[str] = field(default_factory=list)
    is_timeout: bool = False


def normalize_name(name: str) -> str:
    """Return the spelling under which names match: `.` and `_` are the same."""
    return name.replace(".", "_")


def match_parameter(name: str, parameters: list[str]) -> str:
    """Return the parameter that an argument `name` denotes (`lambda` is `lambda_`), or `name`."""
    if name in parameters:
        return name
    key = normalize_name(name).rstrip("_")
    return next((each for each in parameters if normalize_name(each).rstrip("_") == key), name)
