"""Values and elements as they appear in a difference."""

import math
from typing import Any

import numpy as np

from selparity.core.values import Array, Frame, Opaque, Record, Value


def describe_value(value: Value) -> str:
    if isinstance(value, Array):
        return f"{value.kind} of shape {tuple(value.values.shape)}"
    if isinstance(value, Frame):
        return f"data frame of shape {(value.row_count, len(value.items))}"
    if isinstance(value, Record):
        return f"list of length {len(value.items)}"
    return value.description if isinstance(value, Opaque) else "NULL"


def export_element(element: Any, kind: str) -> Any:
    """Return an element of `get_comparable_values` as JSON can hold it; None if it is missing."""
    element = element.item() if isinstance(element, np.generic) else element
    if element is None or element != element:
        return None
    if isinstance(element, complex) or element in (math.inf, -math.inf):
        return str(element)
    if kind in ("date", "datetime") and abs(element) < 1e12:
        return np.datetime_as_string(np.datetime64(round(element * 1e6), "us"), "auto").item()
    return bool(element) if kind == "logical" else element


def format_location(flat_index: int, *arrays: Array) -> str:
    """Return an index such as `[2, 'age']`: labels where an array has them, else 0-based."""
    shape = arrays[0].values.shape
    index = map(int, np.unravel_index(flat_index, shape) if len(shape) > 1 else [flat_index])
    labels = {axis: each for array in arrays for axis, each in array.labels.items()}
    return str([labels[axis][i] if axis in labels else i for axis, i in enumerate(index)])
