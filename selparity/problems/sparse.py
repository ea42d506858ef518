"""SciPy's sparse matrices and arrays, of any format, as predictors."""

import sys
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from selparity.core.arrays import Flags, Floats
from selparity.core.errors import InputError
from selparity.core.limits import check_sparse_size


def is_sparse_matrix(values: Any) -> bool:
    sparse = sys.modules.get("scipy.sparse")  # slow to import, and loaded if `values` is sparse
    return sparse is not None and bool(sparse.issparse(values))


def as_sparse_matrix(X: Any) -> Any:
    """Return `X` in the format of `SparseMatrix`, copied only if necessary and never modified."""
    from scipy.sparse import csc_array

    if X.ndim == 1:
        X = X.reshape(-1, 1)
    if X.ndim != 2 or not X.shape[1]:
        raise InputError(f"X must have rows and at least one column, not the shape {X.shape}")
    if X.dtype.kind not in "biuf":
        raise InputError(f"X must be an array of numbers: it holds {X.dtype}")
    check_sparse_size("X", X.shape[0], X.shape[1], X.nnz)
    # Duplicate entries are summed in the matrix's own type, as `toarray` sums them.
    matrix = csc_array(X)
    if not (matrix.has_canonical_format and matrix.data.all()):
        matrix = matrix.copy()
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    parts = zip((matrix.data, matrix.indices, matrix.indptr), ("f8", "i4", "i4"), strict=True)
    return csc_array(
        tuple(np.require(part, dtype, ("C", "W")) for part, dtype in parts), matrix.shape
    )


def iter_sparse_columns(
    matrix: Any, predicate: Callable[[Floats], Flags]
) -> Iterator[tuple[int, Floats]]:
    """Yield the index and dense values of each column with an entry that satisfies `predicate`."""
    entries = np.flatnonzero(predicate(matrix.data))
    for index in np.unique(np.searchsorted(matrix.indptr, entries, side="right") - 1).tolist():
        yield index, matrix[:, index : index + 1].toarray()[:, 0]
