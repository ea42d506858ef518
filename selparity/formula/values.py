"""The values that a formula's functions exchange, and conversions between them.

A value is a scalar (float, bool or str; NaN is NA); a tuple of scalars, from c(); a float array
or a `Factor` with a value for each row; or, from a basis, an array with a row per column.
A logical column is a `Factor` with `logical` set, so that it can hold NA.
"""

from collections.abc import Callable
from dataclasses import dataclass
from math import isnan
from typing import Any

import numpy as np

from selparity.io.columns import LOGICAL_LEVELS, Factor

# Calls its argument on the fitted table, and returns that cached result for new rows.
StateCache = Callable[[Callable[[], Any]], Any]


@dataclass(frozen=True, slots=True, eq=False)
class Text(Factor):
    """A character vector from ifelse() or as.character(); it enters a design as a factor."""


def is_logical(value: Any) -> bool:
    return isinstance(value, bool) or (isinstance(value, Factor) and value.logical)


def is_na_constant(value: Any) -> bool:
    return isinstance(value, float) and isnan(value)


def find_missing(value: Any) -> Any:
    """Return True for each row that is NA or NaN."""
    if isinstance(value, Factor):
        return value.codes < 0
    missing = np.isnan(value)
    return missing.any(axis=0) if missing.ndim == 2 else missing


def to_numbers(value: Any) -> Any:
    if isinstance(value, Factor):
        if value.logical:
            return np.where(value.codes < 0, np.nan, value.codes)
        raise ValueError(f"it needs numbers, but the column {value.parse_warning or 'is a factor'}")
    if isinstance(value, str | tuple) or np.ndim(value) > 1:
        raise ValueError("it needs one number for each row")
    return np.asarray(value, np.float64)[()]


def make_logical(is_true: Any, is_missing: Any = False) -> Any:
    if np.ndim(is_true) == 0:
        return np.nan if is_missing else bool(is_true)
    codes = np.where(is_missing, -1, is_true.astype(np.int64))
    return Factor(codes, LOGICAL_LEVELS, logical=True)


def require_column(value: Any) -> Any:
    if not isinstance(value, Factor) and getattr(value, "ndim", 0) != 1:
        raise ValueError("it needs a column")
    return value


def require_flag(value: Any) -> bool:
    if not isinstance(value, bool):
        raise ValueError("it takes only TRUE or FALSE there")
    return value


def to_constants(value: Any) -> tuple[Any, ...]:
    if isinstance(value, Factor) or getattr(value, "ndim", 0) > 0:
        raise ValueError("it needs constants, not a column")
    if is_na_constant(value):
        raise ValueError("it needs constants that are not NA")
    return value if isinstance(value, tuple) else (value,)


def to_number(value: Any) -> Any:
    to_constants(value)
    return to_numbers(value)
