"""Options that give a number for each column, by name or by position."""

import re

import numpy as np

from selparity.core.arrays import Floats
from selparity.core.errors import InputError, make_unknown_name_error
from selparity.core.problem import Layout

ColumnValues = dict[str, float] | tuple[float, ...]

_NUMBER_PATTERN = r"\s*([-+]?(?:inf|(?:\d+\.?\d*|\.\d+)(?:e[-+]?\d+)?))\s*(?:/|$)"


def parse_column_values(text: str, low: float, high: float, expected: str) -> ColumnValues:
    """Parse numbers from `low` to `high`, or raise `ValueError(expected)`.

    Examples
    --------
    >>> parse_column_values("wt:0/hp:2", 0, 9, ""), parse_column_values("0/2", 0, 9, "")
    ({'wt': 0.0, 'hp': 2.0}, (0.0, 2.0))
    """
    values: ColumnValues
    if re.fullmatch(f"(?:{_NUMBER_PATTERN})+", text, re.IGNORECASE):
        values = numbers = tuple(float(part) for part in text.rstrip("/").split("/"))
    else:
        named = re.compile(f"(.+?):{_NUMBER_PATTERN}", re.IGNORECASE)
        pairs = named.findall(text)
        values = {name.strip(): float(value) for name, value in pairs}
        if not pairs or named.sub("", text) or len(values) < len(pairs):
            raise ValueError(expected)
        numbers = tuple(values.values())
    if not low <= min(numbers) <= max(numbers) <= high:
        raise ValueError(expected)
    return values


def expand_column_values(
    option: str, given: ColumnValues | float | None, layout: Layout, default: float
) -> Floats:
    """Return a value for each column; one that `given` does not name gets `default`."""
    values, starts = np.full(len(layout.names), default), layout.starts
    if isinstance(given, dict):
        # Terms go first, so that one level of a factor can differ from the others.
        for name in sorted(given, key=lambda name: name not in layout.terms):
            if name in layout.terms:
                term = layout.terms.index(name)
                values[starts[term] : starts[term + 1]] = given[name]
            elif name in layout.names:
                values[layout.names.index(name)] = given[name]
            else:
                known = dict.fromkeys(layout.terms + layout.names)
                raise make_unknown_name_error(f"term in {option}", name, known)
    elif isinstance(given, tuple) and len(given) != len(values):
        raise InputError(f"{option} has {len(given)} values for {len(values)} columns")
    elif given is not None:
        values[:] = given
    return values
