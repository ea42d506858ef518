"""The predictors of one problem, or of a batch, behind one interface."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar

import numpy as np

from selparity.core.arrays import Flags, Floats, Ints

_MAX_CHEAP_CELLS = 10_000_000


class DesignMatrix(ABC):
    """The shape is (n, p) for a problem and (size, n, p) for a batch, without an intercept."""

    __slots__ = ()
    is_sparse: ClassVar[bool] = False

    @property
    @abstractmethod
    def shape(self) -> tuple[int, ...]: ...

    @abstractmethod
    def to_dense(self) -> Floats:
        """Return the values as a C-contiguous array, which the caller must not modify.

        A sparse matrix raises InputError if that array would exceed the size limit.
        """

    def is_cheap_to_densify(self) -> bool:
        """Return whether an optional analysis, such as a diagnosis, may call `to_dense`."""
        return not self.is_sparse or math.prod(self.shape) <= _MAX_CHEAP_CELLS

    def get_values(self) -> Any:
        """Return the values as they are stored: an array, or a sparse problem's `csc_array`."""
        return self.to_dense()

    @abstractmethod
    def take(self, index: Any) -> DesignMatrix:
        """Index the first axis as NumPy does: rows of a problem, or problems of a batch."""

    @abstractmethod
    def take_columns(self, columns: Ints | Flags) -> DesignMatrix: ...

    @abstractmethod
    def multiply(self, slopes: Floats) -> Floats:
        """Return the products (..., n) with `slopes` (..., p); leading axes broadcast."""

    def multiply_by_group(self, slopes: Floats, groups: Ints) -> Floats:
        """Return the product of each row i of a problem with `slopes[groups[i]]`."""
        return np.asarray(np.einsum("ij,ij->i", self.to_dense(), slopes[groups]))

    @abstractmethod
    def multiply_transposed(self, values: Floats) -> Floats:
        """Return the products (..., p) of the columns with `values` (..., n)."""

    @abstractmethod
    def compute_moments(self, weights: Floats | None = None) -> tuple[Floats, Floats]:
        """Return the columns' weighted means and standard deviations, with divisor n.

        The deviation of a column that is constant on the rows of positive weight is exactly 0.
        """


class DenseMatrix(DesignMatrix):
    __slots__ = ("_values",)

    def __init__(self, values: Floats) -> None:
        self._values = values

    @property
    def shape(self) -> tuple[int, ...]:
        return self._values.shape

    def to_dense(self) -> Floats:
        return self._values

    def take(self, index: Any) -> DenseMatrix:
        return DenseMatrix(self._values[index])

    def take_columns(self, columns: Ints | Flags) -> DenseMatrix:
        return DenseMatrix(np.ascontiguousarray(self._values[..., columns]))

    def multiply(self, slopes: Floats) -> Floats:
        if not isinstance(slopes, np.ndarray):  # a path's CSR slopes; SciPy would copy all columns
            used = np.unique(slopes.indices)
            return slopes[:, used].toarray() @ self._values[:, used].T
        if self._values.ndim == 2:
            return slopes @ self._values.T
        return np.matmul(self._values, slopes[..., None])[..., 0]

    def multiply_transposed(self, values: Floats) -> Floats:
        return np.matmul(values[..., None, :], self._values)[..., 0, :]

    def compute_moments(self, weights: Floats | None = None) -> tuple[Floats, Floats]:
        weights = np.ones(self.shape[:-1]) if weights is None else weights
        shares = weights / weights.sum(axis=-1, keepdims=True)
        # Shifting by one of the rows makes a constant column exactly 0.
        origin = np.take_along_axis(self._values, weights.argmax(axis=-1)[..., None, None], -2)
        shifted = self._values - origin
        offsets = np.matmul(shares[..., None, :], shifted)
        shifted -= offsets
        variances = np.matmul(shares[..., None, :], np.square(shifted, out=shifted))
        return (origin + offsets)[..., 0, :], np.sqrt(variances)[..., 0, :]
