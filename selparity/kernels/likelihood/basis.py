"""An orthonormal basis for a model's columns, which also finds those that R calls aliased."""

import math
from typing import NamedTuple

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.kernels.jit import njit_inline, njit_internal
from selparity.kernels.likelihood.columns import (
    add_multiple,
    combine_columns,
    compute_dot,
    project_columns,
)
from selparity.kernels.likelihood.row_kernel import PARTIAL_LIKELIHOOD
from selparity.kernels.likelihood.sample import StandardisedDesign
from selparity.kernels.likelihood.state import Likelihood

# What is left of an aliased column, as a share of its length: glm measures the column as given,
# and coxph, which compares squares, measures it centred.
_GLM_TOLERANCE = 1e-11
_COX_TOLERANCE = float(np.finfo(np.float64).eps ** 0.375)


class Basis(NamedTuple):
    """Column `kept[j]` of the design is the sum of `triangle[j, k] * vectors[chosen[k]]`."""

    vectors: Floats
    chosen: Ints
    triangle: Floats
    kept: Ints


@njit_internal
def build_orthonormal_basis(
    state: Likelihood, design: StandardisedDesign, columns: Ints, weights: Floats
) -> Basis:
    """Apply Gram-Schmidt twice to each column, passing over those that earlier ones explain."""
    n, capacity = len(weights), min(len(columns), len(weights) + 1)
    vectors, triangle = np.empty((capacity, n)), np.zeros((capacity, capacity))
    chosen, kept = np.empty(capacity, np.int64), np.empty(capacity, np.int64)
    weighted, projections = np.empty(n), np.empty(capacity)
    rank = 0
    for column in columns:
        if design.scale[column] == 0:
            continue
        vector = vectors[rank]
        origin = (
            0.0
            if state.row_kernel == PARTIAL_LIKELIHOOD
            else design.centre[column] / design.scale[column]
        )
        squared_norm = 0.0
        for i in range(n):
            vector[i] = design.vectors[column, i]
            squared_norm += weights[i] * (vector[i] ** 2 + origin**2)
        _centre_within_strata(state.sets.bounds, weights, vector)
        for k in range(rank):
            triangle[rank, k] = 0.0
        for _ in range(2):
            _multiply_elementwise(weights, vector, weighted)
            project_columns(vectors, chosen[:rank], weighted, projections)
            combine_columns(vectors, chosen[:rank], projections, weighted)
            add_multiple(-1.0, weighted, vector)
            add_multiple(1.0, projections[:rank], triangle[rank])
        _multiply_elementwise(weights, vector, weighted)
        length = math.sqrt(compute_dot(vector, weighted))
        tolerance = _COX_TOLERANCE if state.row_kernel == PARTIAL_LIKELIHOOD else _GLM_TOLERANCE
        if length > tolerance * math.sqrt(squared_norm):
            for i in range(n):
                vector[i] /= length
            triangle[rank, rank], chosen[rank], kept[rank] = length, rank, column
            rank += 1
    return Basis(vectors, chosen[:rank], triangle, kept[:rank])


@njit_inline
def _multiply_elementwise(one: Floats, other: Floats, out: Floats) -> None:
    for i in range(len(out)):
        out[i] = one[i] * other[i]


@njit_inline
def _centre_within_strata(bounds: Ints, weights: Floats, vector: Floats) -> None:
    for stratum in range(len(bounds) - 1):
        total = mass = 0.0
        for i in range(bounds[stratum], bounds[stratum + 1]):
            total += weights[i] * vector[i]
            mass += weights[i]
        for i in range(bounds[stratum], bounds[stratum + 1]):
            vector[i] -= total / mass if mass > 0 else 0.0


@njit_inline
def from_basis(basis: Basis, values: Floats, beta: Floats) -> None:
    """Set the design's coefficients `beta` from those of the basis, which are overwritten."""
    for j in range(len(basis.kept) - 1, -1, -1):
        value = beta[basis.kept[j]] = values[j] / basis.triangle[j, j]
        for k in range(j):
            values[k] -= basis.triangle[j, k] * value
