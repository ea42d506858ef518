"""Standard errors of an unpenalised fit, as glm and coxph give them."""

import math

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.kernels.jit import njit_inline, njit_internal
from selparity.kernels.likelihood.basis import Basis, build_orthonormal_basis
from selparity.kernels.likelihood.columns import (
    combine_columns,
    compute_dot,
    factorise_cholesky,
    solve_cholesky,
)
from selparity.kernels.likelihood.row_kernel import PARTIAL_LIKELIHOOD
from selparity.kernels.likelihood.sample import StandardisedDesign
from selparity.kernels.likelihood.state import (
    Likelihood,
    compute_information,
    evaluate_expected_information,
    multiply_information,
    set_means,
)

_ACCURATE_PIVOT = 1e-5


@njit_internal
def compute_standard_errors(
    state: Likelihood, design: StandardisedDesign, kept: Ints, out: Floats, covariance: Floats
) -> None:
    """Fill in `out` for the kept columns, on the data's scale, at the fit in `state.eta`.

    Unless `covariance` is empty, their covariances are written to it.
    """
    evaluate_expected_information(state)
    basis = _as_basis(design, kept)
    factor, regular = _factorise_information(state, basis, _ACCURATE_PIVOT)
    if not regular:
        basis = build_orthonormal_basis(state, design, kept, state.curvature)
        factor, _ = _factorise_information(state, basis, 0.0)
    clusters, unit_count = state.sets.clusters, 0
    for cluster in clusters:
        unit_count = max(unit_count, cluster + 1)
    robust, unit_count = unit_count > 0, unit_count if unit_count else len(state.y)
    for weight in state.weights:
        robust |= state.row_kernel == PARTIAL_LIKELIHOOD and weight != np.rint(weight)
    count = len(basis.kept)
    contrast, direction = np.empty(count), np.empty(count)
    influence = np.empty(len(state.y) if robust else 0)
    # A covariance is a dot product: of two influences if robust, else contrast by direction.
    vectors = np.empty((count if len(covariance) else 1, unit_count if robust else count))
    for index in range(count):
        column, row = basis.kept[index], min(index, len(vectors) - 1)
        _set_contrast(design, basis, column, contrast)
        for j in range(count):
            direction[j] = contrast[j]
        solve_cholesky(factor, direction)
        if robust:
            compute_influence(state, basis, direction, influence)
            for unit in range(unit_count):
                vectors[row, unit] = 0.0
            for i in range(len(influence)):
                vectors[row, clusters[i] if len(clusters) else i] += influence[i]
        else:
            for j in range(count):
                vectors[row, j] = contrast[j]
        vector = vectors[row] if robust else direction
        out[column] = math.sqrt(compute_dot(vectors[row], vector))
        for earlier in range(index + 1 if len(covariance) else 0):
            other = basis.kept[earlier]
            covariance[column, other] = compute_dot(vectors[earlier], vector)
            covariance[other, column] = covariance[column, other]


@njit_internal
def _as_basis(design: StandardisedDesign, kept: Ints) -> Basis:
    triangle = np.empty((len(kept), len(kept)))
    for j in range(len(kept)):
        for k in range(j + 1):
            triangle[j, k] = j == k
    return Basis(design.vectors, kept, triangle, kept)


@njit_internal
def _factorise_information(state: Likelihood, basis: Basis, pivot: float) -> tuple[Floats, bool]:
    count = len(basis.kept)
    factor, sizes = np.empty((count, count)), np.empty(count)
    compute_information(state, basis.vectors, basis.chosen, factor, sizes)
    for j in range(count):
        sizes[j] *= pivot
    return factor, factorise_cholesky(factor, sizes)


@njit_inline
def _set_contrast(design: StandardisedDesign, basis: Basis, column: int, out: Floats) -> None:
    """Write a coefficient on the data's scale as a combination of the basis's coefficients."""
    for j in range(len(out)):
        other = basis.kept[j]
        value = 1.0 if other == column else -design.centre[other] if column == 0 else 0.0
        value /= design.scale[other]
        for k in range(j):
            value -= basis.triangle[j, k] * out[k]
        out[j] = value / basis.triangle[j, j]


@njit_internal
def compute_influence(
    state: Likelihood, basis: Basis, direction: Floats, influence: Floats
) -> None:
    """Write each row's influence along `direction`, from its weighted score residual."""
    sets = state.sets
    values = np.empty(len(state.y))
    means = np.empty(len(sets.row))
    combine_columns(basis.vectors, basis.chosen, direction, values)
    multiply_information(state, values, influence)
    set_means(state, values, means)
    first = 0
    while first < len(means):
        stop = first + sets.after[first] - sets.before[first]
        total = mass = 0.0
        for event in range(first, stop):
            total += sets.mass[event] * means[event]
            mass += sets.mass[event]
        for event in range(first, stop if mass > 0 else first):
            row = sets.row[event]
            influence[row] -= state.weights[row] * (values[row] - total / mass)
        first = stop
