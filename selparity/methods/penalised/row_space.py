"""The span of a wide design's rows, to which a ridge penalty confines the slopes."""

import numpy as np

from selparity.core.arrays import Floats

_MIN_EIGENVALUE_RATIO = 1e-13


def find_row_space(rows: Floats) -> Floats:
    """Return a matrix whose columns are an orthonormal basis of the span of `rows`."""
    values, vectors = np.linalg.eigh(rows @ rows.T)
    is_kept = values > _MIN_EIGENVALUE_RATIO * values[-1]
    basis: Floats = rows.T @ (vectors[:, is_kept] / np.sqrt(values[is_kept]))
    return basis
