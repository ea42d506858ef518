"""The end of a wide elastic-net path, for binomial, Poisson and Cox models."""

import numpy as np

from selparity.core.arrays import Flags, Floats, Ints
from selparity.core.path_stop_rule import PathStopRule
from selparity.kernels.jit import njit_cached
from selparity.kernels.likelihood.row_kernel import PARTIAL_LIKELIHOOD
from selparity.kernels.likelihood.sample import Sample, StandardisedDesign, build_likelihood
from selparity.kernels.likelihood.state import Likelihood
from selparity.kernels.literals import ZERO
from selparity.methods.penalised.dual_paths import DualModel, extend_dual_path, find_free_basis
from selparity.methods.penalised.paths import CoefficientPath


def extend_likelihood_path(
    sample: Sample, rows: Ints, design: StandardisedDesign, units: Floats, alpha: float,
    factors: Floats, head: CoefficientPath, lambdas: Floats, stop_rule: PathStopRule,
    is_fold: bool,
) -> CoefficientPath | None:  # fmt: skip
    """Continue `head` along `lambdas`, or return None if the dual solver fails.

    `units` are the deviations by which slopes are penalised; if empty, the columns' own. The first
    point of `head` may precede `lambdas`, at an infinite lambda.
    """
    (vectors, centres, scales), is_kept = design, _find_informative_rows(sample, rows)
    weight_sum = sample.weights[0, rows].sum()
    if not is_kept.all():
        rows, vectors = rows[is_kept], vectors.compress(is_kept, axis=1)
    weights, offset = sample.weights[0, rows], sample.offset[0, rows]
    is_included = (scales[1:] > 0) & (factors < np.inf) & (units > 0 if len(units) else True)
    scales = np.where(is_included, scales[1:], 1.0)
    units = np.where(is_included, units / scales, 1.0) if len(units) else np.ones(len(scales))
    is_free, is_penalised = is_included & (factors == 0), is_included & (factors > 0)
    is_cox, constants = sample.row_kernel == PARTIAL_LIKELIHOOD, vectors[: int(sample.intercept)]
    if is_cox:
        constants = 1.0 * (np.unique(sample.strata[0, rows])[:, None] == sample.strata[0, rows])
    free = find_free_basis(np.vstack([constants, vectors[1:][is_free]]))
    if free is None:
        return None
    weighted = np.where(is_penalised, factors, 1.0) * weight_sum * units
    model = DualModel(
        vectors[1:], np.where(is_penalised, alpha * weighted, np.inf),
        (1 - alpha) * weighted * units, free.basis,
        sample.row_kernel, sample.y[:, rows].copy(), weights, offset,
    )  # fmt: skip
    if is_cox:
        model = model._replace(partial_likelihood=_build_likelihood(sample, rows))
    predictors = head.slopes[-2:] * scales @ vectors[1:] + offset
    predictors += sample.intercept * (head.intercepts + head.slopes @ centres[1:])[-2:, None]
    unexplained = 1 - head.explained[-1]
    head = CoefficientPath(*(part[head.lambdas < np.inf] for part in head))
    tail = extend_dual_path(
        model, lambdas, stop_rule, is_fold, head.explained, predictors, unexplained
    )
    if tail is None:
        return None
    slopes, coefficients = tail.slopes[:, 0], tail.free_parts @ free.to_coefficients
    slopes[:, is_free] = coefficients[:, len(constants) :]
    slopes /= scales
    intercepts = np.zeros(len(slopes))
    if sample.intercept:
        intercepts = coefficients[:, 0] - slopes @ centres[1:]
    solved = lambdas[len(head.lambdas) :][: len(slopes)], intercepts, slopes, tail.explained
    return CoefficientPath(*map(np.concatenate, zip(head, solved, strict=True)))


def _find_informative_rows(sample: Sample, rows: Ints) -> Flags:
    """Flag the rows with weight and, in a Cox model, only those at risk at some event."""
    is_kept: Flags = sample.weights[0, rows] > 0
    if sample.row_kernel == PARTIAL_LIKELIHOOD:
        # Times decrease within a stratum, so a row is at risk at the events that follow it.
        events, strata = np.flatnonzero(is_kept & (sample.y[0, rows] > 0)), sample.strata[0, rows]
        following = np.searchsorted(events, np.arange(len(rows)))
        is_kept &= np.append(strata[events], -1)[following] == strata
    return is_kept


@njit_cached
def _build_likelihood(sample: Sample, rows: Ints) -> Likelihood:
    return build_likelihood(sample, ZERO, rows, sample.efron)
