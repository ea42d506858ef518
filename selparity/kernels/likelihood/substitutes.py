"""The NumPy forms of the loops in columns.py, which run in their place in interpreted kernels."""

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.kernels.deferral import check_time_budget


def compute_sum(vector: Floats) -> float:
    return vector.sum()


def compute_dot(one: Floats, other: Floats) -> float:
    total: float = one.dot(other[: len(one)])
    return total


def add_multiple(factor: float, values: Floats, out: Floats) -> None:
    out[: len(values)] += factor * values


def project_columns(vectors: Floats, chosen: Ints, values: Floats, out: Floats) -> None:
    check_time_budget()
    out[: len(chosen)] = vectors[chosen, : len(values)] @ values


def combine_columns(vectors: Floats, chosen: Ints, factors: Floats, out: Floats) -> None:
    out[:] = factors[: len(chosen)] @ vectors[chosen, : len(out)]


def compute_weighted_products(vectors: Floats, chosen: Ints, weights: Floats, out: Floats) -> None:
    check_time_budget()
    columns, count = vectors[chosen, : len(weights)], len(chosen)
    np.copyto(out[:count, :count], columns * weights @ columns.T, where=np.tri(count, dtype=bool))


def accumulate_products(one: Floats, other: Floats, out: Floats) -> None:
    out[:] = (one[: len(out)] * other[: len(out)]).cumsum()


def accumulate_backwards(values: Floats, factors: Floats, out: Floats) -> None:
    out[:] = factors[: len(out)] * values[: len(out)][::-1].cumsum()[::-1]
