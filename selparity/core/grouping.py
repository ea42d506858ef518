"""Rows grouped by an integer code."""

import numpy as np

from selparity.core.arrays import Ints


def split_rows_by_code(codes: Ints) -> list[Ints]:
    """Return the row indices of each code, in order of the codes."""
    order = np.argsort(codes, kind="stable")
    return np.split(order, np.flatnonzero(np.diff(codes[order])) + 1)
