"""A basis of a design in which the columns of each penalised term are orthonormal."""

from typing import NamedTuple

import numpy as np

from selparity.core.arrays import Flags, Floats, Ints, allocate_aligned
from selparity.core.design_matrix import DesignMatrix
from selparity.core.problem import Layout
from selparity.kernels.group_descent.columns import Columns
from selparity.kernels.group_descent.path import Groups

_MIN_RELATIVE_SINGULAR_VALUE = 1e-10
_MIN_DUPLICATE_CORRELATION = 1 - 1e-13
_NO_INTS, _NO_FLOATS = np.empty(0, np.int64), np.empty(0)


class _Block(NamedTuple):
    """A group of several columns, whose basis is `centred columns @ to_slopes.T`."""

    columns: Ints
    vectors: Floats  # (rank, n)
    to_slopes: Floats  # (rank, columns)
    from_slopes: Floats  # (rank, columns)


class GroupBasis:
    """The groups are the intercept, the unpenalised columns, and then each penalised term.

    Constant and excluded columns are left out, and so are copies of a one-column term.
    """

    def __init__(self, design: DesignMatrix, layout: Layout, factors: Floats) -> None:
        self._design, self._has_intercept = design, layout.intercept
        self._means, self._deviations = design.compute_moments()
        is_usable = (self._deviations > 0) & (factors < np.inf)
        self.has_columns = bool(is_usable.any())
        labels = np.where(factors == 0, -1, layout.term_of_column)
        usable = np.flatnonzero(is_usable)
        usable = usable[np.argsort(labels[usable], kind="stable")]
        bounded = np.concatenate([[-2], labels[usable], [-3]])
        edges = (bounded[1:] != bounded[:-1]).nonzero()[0]
        firsts, ranks, leaders = edges[:-1], edges[1:] - edges[:-1], usable[edges[:-1]]
        is_single = ranks == 1
        blocks = {}
        for group in np.flatnonzero(~is_single).tolist():
            columns = usable[firsts[group] : firsts[group] + ranks[group]]
            blocks[group] = self._orthonormalise_columns(columns)
            ranks[group] = len(blocks[group].vectors)
        ranks[is_single] = ~self._find_duplicates(leaders[is_single], factors)
        starts = np.concatenate([[0], ranks.cumsum()]) + self._has_intercept
        self._blocks = [(int(starts[group]), block) for group, block in blocks.items()]
        is_single &= ranks > 0
        self._single_columns, self._single_slots = leaders[is_single], starts[:-1][is_single]
        multipliers = (factors[leaders] * np.sqrt(ranks))[ranks > 0]
        if self._has_intercept:
            starts, multipliers = np.append(0, starts), np.append(0.0, multipliers)
        is_first = np.concatenate([[True], starts[1:] > starts[:-1]])
        self.groups = Groups(starts[is_first], multipliers)
        self.size = int(starts[-1])

    def _take_standardised(self, columns: Ints) -> Floats:
        values = self._design.take_columns(columns).to_dense()
        return (values - self._means[columns]) / self._deviations[columns]

    def _orthonormalise_columns(self, columns: Ints) -> _Block:
        left, values, right = np.linalg.svd(self._take_standardised(columns), full_matrices=False)
        rank = np.count_nonzero(values > _MIN_RELATIVE_SINGULAR_VALUE * values[0])
        root, deviations = np.sqrt(len(left)), self._deviations[columns]
        scales, right = values[:rank, None] / root, right[:rank]
        return _Block(
            columns, left.T[:rank] * root, right / scales / deviations, right * scales * deviations
        )

    def _find_duplicates(self, columns: Ints, factors: Floats) -> Flags:
        """Flag all but the least penalised, and then the first, of columns equal up to scale."""
        probe = np.sin(np.arange(1.0, self._design.shape[0] + 1) ** 2)
        products = self._design.multiply_transposed((probe - probe.mean()) / len(probe))
        keys = np.abs(products[columns]) / self._deviations[columns]  # equal for copies
        order = np.argsort(keys)
        is_tied = np.diff(keys[order]) < 1e-9
        is_duplicate = np.zeros(len(columns), np.bool_)
        if not is_tied.any():
            return is_duplicate
        edges = np.flatnonzero(np.diff(is_tied, prepend=False, append=False))
        for first, last in edges.reshape(-1, 2).tolist():
            tied = np.sort(order[first : last + 1])
            tied = tied[np.argsort(factors[columns[tied]], kind="stable")]
            values = self._take_standardised(columns[tied])
            is_copy = np.abs(values.T @ values) > _MIN_DUPLICATE_CORRELATION * len(values)
            is_duplicate[tied] = np.tril(is_copy, -1).any(axis=1)
        return is_duplicate

    def build_columns(self) -> Columns:
        """Return the basis vectors; those of one-column terms stay sparse if the design is."""
        sources, scales = np.zeros(self.size, np.int64), np.zeros(self.size)
        sources[self._single_slots] = self._single_columns
        scales[self._single_slots] = 1 / self._deviations[self._single_columns]
        blocks = [(first, block.vectors) for first, block in self._blocks]
        if self._design.is_sparse:
            return self._build_sparse_columns(sources, scales, blocks)
        padded = allocate_aligned(self.size, self._design.shape[0])
        dense = padded[:, : self._design.shape[0]]
        dense[:] = self._design.to_dense().T[sources]
        dense -= self._means[sources, None]
        dense *= scales[:, None]
        dense[: self._has_intercept] = 1
        for first, vectors in blocks:
            dense[first : first + len(vectors)] = vectors
        return Columns(padded, _NO_INTS, _NO_INTS, _NO_FLOATS, _NO_FLOATS)

    def _build_sparse_columns(
        self, sources: Ints, scales: Floats, blocks: list[tuple[int, Floats]]
    ) -> Columns:
        from scipy import sparse

        matrix = self._design.get_values()[:, sources] @ sparse.diags_array(scales)
        for first, vectors in blocks:
            embedding = sparse.eye_array(len(vectors), self.size, k=first)
            matrix += sparse.csc_array(vectors.T) @ embedding
        matrix, means = sparse.csc_array(matrix), self._means[sources] * scales
        means[: self._has_intercept] = -1
        starts, rows = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int64)
        return Columns(np.empty((0, 0)), starts, rows, matrix.data, means)

    def to_data_scale(self, coefficients: Floats) -> tuple[Floats, Floats]:
        """Return the intercepts and slopes for rows of `coefficients` in this basis."""
        slopes = np.zeros((len(coefficients), len(self._means)))
        is_used = np.asarray(coefficients.any(axis=0))[self._single_slots]
        columns, slots = self._single_columns[is_used], self._single_slots[is_used]
        slopes[:, columns] = coefficients[:, slots] / self._deviations[columns]
        for first, block in self._blocks:
            part = coefficients[:, first : first + len(block.vectors)]
            slopes[:, block.columns] = part @ block.to_slopes
        if not self._has_intercept:
            return np.zeros(len(slopes)), slopes
        return coefficients[:, 0] - slopes @ self._means, slopes

    def from_data_scale(self, intercept: float, slopes: Floats) -> Floats:
        coefficients = np.zeros(self.size)
        coefficients[: self._has_intercept] = intercept + slopes @ self._means
        coefficients[self._single_slots] = (slopes * self._deviations)[self._single_columns]
        for first, block in self._blocks:
            part = block.from_slopes @ slopes[block.columns]
            coefficients[first : first + len(part)] = part
        return coefficients

    def compute_gradient(self, score: Floats) -> Floats:
        """Return the mean product of each basis vector with `score`."""
        gradient = np.zeros(self.size)
        gradient[: self._has_intercept] = score.sum()
        products = self._design.multiply_transposed(score - score.mean())
        columns = self._single_columns
        gradient[self._single_slots] = products[columns] / self._deviations[columns]
        for first, block in self._blocks:
            gradient[first : first + len(block.vectors)] = block.vectors @ score
        return gradient / len(score)
