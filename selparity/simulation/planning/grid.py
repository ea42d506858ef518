"""The points of a sweep, and their names."""

import hashlib
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

_MAX_VALUE_LENGTH = 24


def expand_grid(grid: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(grid, values, strict=True)) for values in product(*grid.values())]


def format_point_id(design: Mapping[str, Any], point: Mapping[str, Any]) -> str:
    """Name a point by how it differs from the design, so that no other point affects its name."""
    texts = {key: format_parameter(point[key]) for key in sorted(point)}
    changed = [
        key for key in texts if key not in design or format_parameter(design[key]) != texts[key]
    ]
    return ",".join(f"{key}={texts[key]}" for key in changed) or "base"


def format_parameter(value: Any) -> str:
    """Write a parameter's value briefly: 4.0 as 4, and a long list as its hash."""
    text = _format_full_value(value)
    if isinstance(value, str) or len(text) <= _MAX_VALUE_LENGTH:
        return text
    return hashlib.sha256(text.encode()).hexdigest()[:8]


def _format_full_value(value: Any) -> str:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return "/".join(map(_format_full_value, value))
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return str(getattr(value, "__name__", value))
