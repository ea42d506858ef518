"""Rows that are dropped for missing values, and the variables that drop them."""

from collections.abc import Iterable

import numpy as np

from selparity.core.arrays import Flags

MissingCounts = tuple[tuple[str, int], ...]

_MAX_NAMES = 6


def find_complete_rows(
    missing_by_name: Iterable[tuple[str, Flags]], row_count: int
) -> tuple[Flags, MissingCounts]:
    """Return the mask of complete rows, and the variables' missing counts, largest first."""
    kept, counts = np.ones(row_count, np.bool_), {}
    for name, missing in missing_by_name:
        if count := int(np.count_nonzero(missing)):
            kept &= ~missing
            counts[name] = count
    return kept, tuple(sorted(counts.items(), key=lambda item: -item[1]))


def describe_dropped_rows(dropped_count: int, counts: MissingCounts) -> str:
    """Return, for example, "42 dropped for missing values: 37 in Ozone, 7 in Solar.R"."""
    parts = [f"{count:,} in {name}" for name, count in counts[:_MAX_NAMES]]
    if len(counts) > _MAX_NAMES:
        parts.append(f"and {len(counts) - _MAX_NAMES:,} more variables")
    return f"{dropped_count:,} dropped for missing values" + f": {', '.join(parts)}" * bool(parts)
