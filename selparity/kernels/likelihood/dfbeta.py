"""Each row's influence on the slopes of a maximum-likelihood fit, in time linear in the rows."""

import math
from typing import NamedTuple

import numpy as np

from selparity.core.arrays import Flags, Floats, Ints
from selparity.kernels.jit import njit_cached, njit_internal
from selparity.kernels.likelihood.basis import Basis, build_orthonormal_basis, from_basis
from selparity.kernels.likelihood.columns import (
    combine_columns,
    factorise_cholesky,
    solve_cholesky,
)
from selparity.kernels.likelihood.fold_fits import list_model_columns, prepare_problem
from selparity.kernels.likelihood.row_kernel import PARTIAL_LIKELIHOOD
from selparity.kernels.likelihood.sample import Sample, to_data_scale
from selparity.kernels.likelihood.standard_errors import compute_influence
from selparity.kernels.likelihood.state import (
    Likelihood,
    compute_information,
    evaluate_expected_information,
)
from selparity.kernels.polling import check_interrupt


class Influences(NamedTuple):
    """For Cox models `changes` is DFBETA, and the leverages stay 0.

    For the other families it lacks the factor |deviance residual| / (1 - leverage).
    """

    changes: Floats  # (size, n, 1 + p), the intercept first
    leverages: Floats  # (size, n)


@njit_cached
def compute_batch_influences(
    sample: Sample, chosen: Flags, no_folds: Ints, predictors: Floats, out: Influences
) -> None:
    """Fill in `out` at the linear `predictors` (size, n), which exclude the offset."""
    for b in range(len(chosen)):
        problem = prepare_problem(sample, no_folds, b)
        state, design, rows = problem.state, problem.design, sample.order[b]
        for i in range(len(rows)):
            state.eta[i] = predictors[b, rows[i]] + state.offset[i]
        evaluate_expected_information(state)
        columns = list_model_columns(problem, chosen[b])
        basis = build_orthonormal_basis(state, design, columns, state.curvature)
        changes, leverages = _compute_basis_influences(state, basis)
        values, beta = np.empty(len(basis.kept)), np.zeros(len(design.scale))
        for i in range(len(rows)):
            check_interrupt(len(values) ** 2)
            for j in range(len(values)):
                values[j] = changes[j, i]
            from_basis(basis, values, beta)
            to_data_scale(design, beta, problem.intercept, out.changes[b, rows[i]])
            out.leverages[b, rows[i]] = leverages[i]


@njit_internal
def _compute_basis_influences(state: Likelihood, basis: Basis) -> tuple[Floats, Floats]:
    rank, n = len(basis.kept), len(state.y)
    factor, direction = np.empty((rank, rank)), np.empty(rank)
    compute_information(state, basis.vectors, basis.chosen, factor, direction)
    factorise_cholesky(factor, np.zeros(rank))
    changes, leverages = np.empty((rank, n)), np.zeros(n)
    for j in range(rank):
        for k in range(rank):
            direction[k] = j == k
        solve_cholesky(factor, direction)
        if state.row_kernel == PARTIAL_LIKELIHOOD:
            compute_influence(state, basis, direction, changes[j])
            for i in range(n):
                changes[j, i] = -changes[j, i]
            continue
        combine_columns(basis.vectors, basis.chosen, direction, changes[j])
        for i in range(n):
            leverages[i] += state.curvature[i] * basis.vectors[j, i] * changes[j, i]
            changes[j, i] *= math.copysign(math.sqrt(state.curvature[i]), state.score[i])
    return changes, leverages
