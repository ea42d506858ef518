"""Sparse predictors. Every operation but `to_dense` takes memory proportional to the non-zeros."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np

from selparity.core.arrays import Flags, Floats, Ints
from selparity.core.design_matrix import DesignMatrix
from selparity.core.limits import check_dense_size

_BLOCK_ENTRY_COUNT = 1 << 14  # bounds the temporary arrays of `compute_moments`


class SparseMatrix(DesignMatrix):
    """One problem's predictors, as a float64 `csc_array` with sorted rows and no stored zeros."""

    __slots__ = ("_values",)
    is_sparse = True

    def __init__(self, values: Any) -> None:
        self._values = values

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._values.shape)

    def get_values(self) -> Any:
        return self._values

    def to_dense(self) -> Floats:
        check_dense_size(*self.shape)
        dense: Floats = self._values.toarray(order="C")
        return dense

    def take(self, index: Any) -> DesignMatrix:
        if index is None:
            return SparseBatch(self, np.arange(self.shape[0])[None])
        rows = np.arange(self.shape[0])[index]
        if rows.ndim == 2:
            return SparseBatch(self, rows)
        if np.array_equal(rows, np.arange(self.shape[0])):
            return self
        values = self._values[rows]
        values.sort_indices()
        return SparseMatrix(values)

    def take_columns(self, columns: Ints | Flags) -> SparseMatrix:
        return SparseMatrix(self._values[:, np.arange(self.shape[1])[columns]])

    def multiply(self, slopes: Floats) -> Floats:
        if isinstance(slopes, np.ndarray):
            return _multiply_vectors(self._values, slopes)
        products: Floats = (slopes @ self._values.T).toarray()  # the CSR slopes of a path
        return products

    def multiply_by_group(self, slopes: Floats, groups: Ints) -> Floats:
        entries = self._values.tocoo()
        terms = entries.data * slopes[groups[entries.row], entries.col]
        return np.bincount(entries.row, terms, self.shape[0]).astype(np.float64)

    def multiply_transposed(self, values: Floats) -> Floats:
        return _multiply_vectors(self._values.T, values)

    def compute_moments(self, weights: Floats | None = None) -> tuple[Floats, Floats]:
        weights = np.ones(self.shape[0]) if weights is None else weights
        means, deviations = np.empty((2, self.shape[1]))
        step = max(1, _BLOCK_ENTRY_COUNT * self.shape[1] // max(self._values.nnz, 1))
        for first in range(0, self.shape[1], step):
            block = slice(first, first + step)
            means[block], deviations[block] = _compute_moments(self._values[:, block], weights)
        return means, deviations


class SparseBatch(DesignMatrix):
    """A batch whose problems are the `rows` (size, n) of one sparse matrix."""

    __slots__ = ("_parent", "_rows")
    is_sparse = True

    def __init__(self, parent: SparseMatrix, rows: Ints) -> None:
        self._parent, self._rows = parent, rows

    @property
    def shape(self) -> tuple[int, ...]:
        return (*self._rows.shape, self._parent.shape[1])

    def to_dense(self) -> Floats:
        check_dense_size(self._rows.size, self.shape[-1])
        return self._parent.take(self._rows.ravel()).to_dense().reshape(self.shape)

    def take(self, index: Any) -> DesignMatrix:
        return self._parent.take(self._rows[index])

    def take_columns(self, columns: Ints | Flags) -> SparseBatch:
        return SparseBatch(self._parent.take_columns(columns), self._rows)

    def multiply(self, slopes: Floats) -> Floats:
        products = [problem.multiply(part) for problem, part in self._pair_problems(slopes)]
        return np.stack(products, axis=-2)

    def multiply_transposed(self, values: Floats) -> Floats:
        pairs = self._pair_problems(values)
        return np.stack([problem.multiply_transposed(part) for problem, part in pairs], axis=-2)

    def compute_moments(self, weights: Floats | None = None) -> tuple[Floats, Floats]:
        pairs = self._pair_problems(np.ones(self._rows.shape) if weights is None else weights)
        moments = np.stack([problem.compute_moments(part) for problem, part in pairs], axis=1)
        return moments[0], moments[1]

    def _pair_problems(self, vectors: Floats) -> Iterator[tuple[DesignMatrix, Floats]]:
        """Broadcast the problems against `vectors` (..., size, length), and yield the pairs."""
        *leading, size = np.broadcast_shapes(vectors.shape[:-1], self._rows.shape[:1])
        vectors = np.broadcast_to(vectors, (*leading, size, vectors.shape[-1]))
        for index in range(size):
            yield self.take(index % len(self._rows)), vectors[..., index, :]


def _multiply_vectors(matrix: Any, vectors: Floats) -> Floats:
    """Multiply one vector at a time: SciPy would copy a stack of them to transpose it."""
    products = np.empty((*vectors.shape[:-1], matrix.shape[0]))
    for index in np.ndindex(vectors.shape[:-1]):
        products[index] = matrix @ vectors[index]
    return products


def _compute_moments(matrix: Any, weights: Floats) -> tuple[Floats, Floats]:
    column_count = matrix.shape[1]
    columns = np.repeat(np.arange(column_count), np.diff(matrix.indptr))
    shares = weights[matrix.indices] / weights.sum()

    def sum_columns(entries: Floats | Flags) -> Floats:
        return np.bincount(columns, entries, column_count).astype(np.float64)

    # Shifting a column without zeros by one of its values makes a constant one exactly 0.
    is_full = sum_columns(shares > 0) == np.count_nonzero(weights)
    origins = np.zeros(column_count)
    origins[columns[shares > 0]] = matrix.data[shares > 0]
    origins *= is_full
    shifted = matrix.data - origins[columns]
    offsets = sum_columns(shares * shifted)
    zero_shares = np.where(is_full, 0.0, np.maximum(1 - sum_columns(shares), 0.0))
    variances = sum_columns(shares * (shifted - offsets[columns]) ** 2) + zero_shares * offsets**2
    return origins + offsets, np.sqrt(variances)
