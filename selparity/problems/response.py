"""The response as a family takes it: the family's lookup, and conversions to numbers."""

from typing import Any

import numpy as np

from selparity.core.errors import InputError, make_unknown_name_error
from selparity.core.family import Family, get_family
from selparity.families.cox import TIES


def check_family(name: str, ties: str) -> Family:
    """Return the family of that name; raise InputError if `name` or `ties` is unknown."""
    family = get_family(name)
    if ties == "exact":
        raise InputError("ties='exact' is not supported")
    if ties not in TIES:
        raise make_unknown_name_error("way of handling ties", str(ties), TIES)
    return family


def convert_records(y: Any) -> Any:
    """Return scikit-survival's (status, time) records as two columns, or else `y` unchanged."""
    fields = getattr(getattr(y, "dtype", None), "names", None) or ()
    if len(fields) != 2:
        return y
    time, status = sorted(fields, key=lambda field: y.dtype[field].kind == "b")
    return np.column_stack([y[time], y[status]])


def encode_labels(y: Any) -> tuple[Any, str | None]:
    """Return 0 and 1 for two labels, and the label coded as 1; numbers are returned unchanged."""
    y = y if hasattr(getattr(y, "dtype", None), "kind") else np.asarray(y)
    if y.ndim != 1 or y.dtype.kind not in "OUT":
        return y, None
    from selparity.io.columns import encode_binary_response, read_column
    from selparity.problems.notes import get_modelled_level

    column = read_column(y)
    return encode_binary_response(column, "y"), get_modelled_level(column)
