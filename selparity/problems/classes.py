"""The labels of a response whose values are classes."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from selparity.core.errors import InputError
from selparity.core.response import Response
from selparity.families.multinomial import ClassResponse


def encode_classes(y: Any) -> tuple[Any, tuple[str, ...]]:
    """Return each label's index among R's `levels(factor(y))`, NaN if missing, and the levels."""
    from selparity.io.columns import as_factor, read_column

    y = y if hasattr(getattr(y, "dtype", None), "kind") else np.asarray(y)
    if y.ndim == 2 and y.shape[1] == 1:
        y = y.iloc[:, 0] if hasattr(y, "iloc") else y[:, 0]
    if y.ndim != 1:
        return y, ()
    factor = as_factor(read_column(y))
    return np.where(factor.codes < 0, np.nan, factor.codes), factor.levels


def label_classes(response: Response, levels: Sequence[str], has_offset: bool) -> Response:
    """Replace the classes of `response`, which are indices into `levels`, by those levels."""
    if has_offset:
        raise InputError("an offset is not supported in a model with a predictor for each class")
    assert isinstance(response, ClassResponse)
    if not levels:
        return response
    return replace(response, classes=tuple(levels[int(index)] for index in response.classes))
