"""The least-squares fit of selected columns, from a factor, with lm's rule for aliasing."""

import math

import numpy as np

from selparity.core.arrays import Flags, Floats, Ints
from selparity.core.fits import Status
from selparity.kernels.jit import njit_cached, njit_inline
from selparity.kernels.literals import ONE, ZERO
from selparity.kernels.reduction import ReducedFactors
from selparity.kernels.updating import (
    ALIASED,
    IGNORED,
    IN,
    OUT,
    Models,
    add_column,
    allocate_models,
    compute_residual_squares,
    compute_slope_and_variance,
    load_factor,
)

_CONSTANT_RESPONSE = int(Status.CONSTANT_RESPONSE)


@njit_cached
def fit_batch(
    reduced: ReducedFactors, selected: Flags, intercept: bool, lost_df: int
) -> tuple[Ints, Floats, Floats, Flags, Floats, Floats, Floats]:
    """Return the fields of an UnpenalisedEstimate."""
    size, width, m = reduced.columns.shape
    p = width - 1
    status, aliased = np.zeros(size, np.int64), np.empty((size, p), np.bool_)
    slopes, standard_errors = np.empty((size, p)), np.empty((size, width))
    intercepts, model_chi_square, variance = np.empty(size), np.empty(size), np.empty(size)
    models = allocate_models(ONE, p, m, ZERO)
    for b in range(size):
        if is_constant(reduced, b):
            status[b] = _CONSTANT_RESPONSE
        fit_columns(models, reduced, b, selected[b], slopes[b])
        rank, means = models.rank[0], reduced.means[b]
        df = reduced.totals[b, 1] - rank - intercept + lost_df
        variance[b] = compute_residual_squares(models, ZERO, p) / df if df > 0 else math.nan
        intercepts[b] = means[p]
        for j in range(p):
            intercepts[b] -= means[j] * slopes[b, j]
            aliased[b, j] = models.roles[0, j] == ALIASED
            standard_errors[b, j + 1] = math.nan
            if models.roles[0, j] == IN:
                standard_errors[b, j + 1] = math.sqrt(
                    variance[b] * compute_slope_and_variance(models, ZERO, j)[1]
                )
        explained, leverage = 0.0, 1 / reduced.totals[b, 0]
        for a in range(rank):
            explained += models.columns[0, p, a] ** 2
            projection = 0.0
            for j in range(p):
                projection += models.basis[0, a, j] * means[j]
            leverage += projection**2
        standard_errors[b, 0] = math.sqrt(variance[b] * leverage) if intercept else math.nan
        model_chi_square[b] = explained / variance[b]
    return status, intercepts, slopes, aliased, standard_errors, model_chi_square, variance


@njit_inline
def fit_columns(
    models: Models, reduced: ReducedFactors, index: int, selected: Flags, slopes: Floats
) -> None:
    """Fit the selected columns in order, in slot 0; an aliased one gets slope 0."""
    p = len(selected)
    load_factor(models, ZERO, reduced, index)
    for j in range(p):
        models.roles[0, j] = OUT if selected[j] else IGNORED
        slopes[j] = 0.0
    for j in range(p):
        if selected[j]:
            add_column(models, ZERO, j, j, p, ZERO)
    order = models.order[0]
    for a in range(models.rank[0] - 1, -1, -1):
        remainder = models.columns[0, p, a]
        for later in range(a + 1, models.rank[0]):
            remainder -= models.columns[0, order[later], a] * slopes[order[later]]
        slopes[order[a]] = remainder / models.columns[0, order[a], a]


@njit_inline
def is_constant(reduced: ReducedFactors, index: int) -> bool:
    """Return whether y varies by no more than the rounding of its mean."""
    variation = 0.0
    for value in reduced.columns[index, -1]:
        variation += value**2
    return bool(variation <= 1e-28 * reduced.squares[index, -1])
