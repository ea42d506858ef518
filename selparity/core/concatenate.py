"""Joining the fits of several batches."""

from collections.abc import Sequence
from dataclasses import fields
from typing import Any

import numpy as np

from selparity.core.fits import Fits, Steps
from selparity.core.outputs import Axis


def concatenate_fits(parts: Sequence[Fits]) -> Fits:
    """Join fits in order. What a part lacks, as a declined fit may, is filled with NaN or 0."""
    if len(parts) == 1:
        return parts[0]
    sizes = [len(part) for part in parts]
    joined = Fits.allocate_rows(0, 0, 0)
    joined.status = np.concatenate([part.status for part in parts])
    joined.classes = next((part.classes for part in parts if part.classes), ())
    for output in dict.fromkeys(output for part in parts for output, _ in part.iter_outputs()):
        arrays = [part.get_values(output) for part in parts]
        if Axis.CLASS in output.axes and joined.classes:  # a part without classes has no fit
            arrays = [
                each if part.classes else None for each, part in zip(arrays, parts, strict=True)
            ]
        joined.set_values(output, _concatenate_padded(arrays, sizes))
    if searched := [part.steps for part in parts if part.steps is not None]:
        steps = {
            name: _concatenate_padded([getattr(part.steps, name, None) for part in parts], sizes)
            for name in (field.name for field in fields(Steps) if field.name != "of_columns")
        }
        joined.steps = Steps(**steps, of_columns=searched[0].of_columns)
    start = 0
    for part in parts:
        joined.messages |= {start + index: text for index, text in part.messages.items()}
        joined.warnings |= {start + index: texts for index, texts in part.warnings.items()}
        joined.seconds += part.seconds
        start += len(part)
    return joined


def _concatenate_padded(arrays: Sequence[Any], sizes: Sequence[int]) -> Any:
    present = [array for array in arrays if array is not None]
    # A user's output can be a scalar in one part and a vector in another.
    rank = max(array.ndim for array in present)
    shape = np.max([(*array.shape, *[1] * (rank - array.ndim)) for array in present], axis=0)
    dtype = present[0].dtype
    joined = np.full((sum(sizes), *shape[1:]), np.nan if dtype.kind == "f" else 0, dtype)
    start = 0
    for array, size in zip(arrays, sizes, strict=True):
        if array is not None:
            expanded = array.reshape(*array.shape, *[1] * (rank - array.ndim))
            joined[(slice(start, start + size), *map(slice, expanded.shape[1:]))] = expanded
        start += size
    return joined
