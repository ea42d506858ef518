"""Lower bounds on the RSS after several drops, which add up over the dropped columns.

Dropping the columns S raises the RSS by b' inv(V) b, where b holds their slopes and V is their
block of inv(X'X). If a diagonal D exceeds V in the positive semidefinite order, the increase is at
least the sum of b[j]**2 / D[j] over S. Drops only shrink V, so D stays valid in every submodel.
"""

import math

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.kernels.jit import njit_inline, njit_internal
from selparity.kernels.polling import check_interrupt
from selparity.kernels.updating import Models, compute_slope_and_variance

_SAFETY_FACTOR = 1 + 1e-6  # far above the rounding error of the eigenvalue and the slopes


@njit_internal
def compute_drop_weights(
    models: Models, slot: int, starts: Ints, free_terms: Ints, weights: Floats
) -> None:
    """Set `weights` to 1 / D on the columns of `free_terms`, in a model of full rank."""
    rank, column_count = models.rank[slot], 0
    columns = np.empty(rank, np.int64)
    for term in free_terms:
        for column in range(starts[term], starts[term + 1]):
            columns[column_count] = column
            column_count += 1
    check_interrupt(4 * rank * column_count**2)
    unit_rows = np.empty((column_count, rank))
    for index in range(column_count):
        column = columns[index]
        weights[column] = 1 / compute_slope_and_variance(models, slot, column)[1]
        for a in range(rank):
            unit_rows[index, a] = models.basis[slot, a, column] * math.sqrt(weights[column])
    eigenvalue = np.linalg.eigvalsh(np.dot(unit_rows, unit_rows.T))[-1]
    for index in range(column_count):
        weights[columns[index]] /= eigenvalue * _SAFETY_FACTOR


@njit_inline
def insert_sorted(values: Floats, count: int, value: float) -> None:
    """Insert `value` among the first `count` entries of `values`, which are ascending."""
    while count > 0 and values[count - 1] > value:
        values[count] = values[count - 1]
        count -= 1
    values[count] = value
