"""Products with a dense or sparse design whose groups of columns are orthonormal."""

from typing import NamedTuple

from selparity.core.arrays import Floats, Ints
from selparity.kernels.jit import njit_borrowing_vectorised, njit_inline_vectorised
from selparity.kernels.likelihood.columns import (
    combine_columns,
    compute_dot,
    compute_sum,
    project_columns,
)
from selparity.kernels.polling import check_interrupt


class Columns(NamedTuple):
    """Column j is `dense[j]`, padded; if `dense` is empty, it is a CSC column less `means[j]`."""

    dense: Floats
    starts: Ints
    rows: Ints
    values: Floats
    means: Floats


@njit_inline_vectorised
def project_column(columns: Columns, j: int, vector: Floats, vector_sum: float) -> float:
    if len(columns.dense):
        return compute_dot(vector, columns.dense[j])
    total = -columns.means[j] * vector_sum
    for entry in range(columns.starts[j], columns.starts[j + 1]):
        total += columns.values[entry] * vector[columns.rows[entry]]
    return total


@njit_borrowing_vectorised
def compute_mean_products(columns: Columns, chosen: Ints, vector: Floats, out: Floats) -> None:
    """Set `out[j]` to the mean product of column `chosen[j]` with `vector`."""
    if len(columns.dense):
        project_columns(columns.dense, chosen, vector, out)
    else:
        check_interrupt(len(vector) + len(columns.values))
        vector_sum = compute_sum(vector)
        for j in range(len(chosen)):
            out[j] = project_column(columns, chosen[j], vector, vector_sum)
    for j in range(len(chosen)):
        out[j] *= 1 / len(vector)


@njit_borrowing_vectorised
def compute_combination(columns: Columns, chosen: Ints, factors: Floats, out: Floats) -> None:
    """Set `out` to the sum of `factors[j]` times column `chosen[j]`."""
    if len(columns.dense):
        combine_columns(columns.dense, chosen, factors, out)
        return
    constant = 0.0
    for j in range(len(chosen)):
        constant -= factors[j] * columns.means[chosen[j]]
    for i in range(len(out)):
        out[i] = constant
    for j in range(len(chosen)):
        for entry in range(columns.starts[chosen[j]], columns.starts[chosen[j] + 1]):
            out[columns.rows[entry]] += factors[j] * columns.values[entry]
