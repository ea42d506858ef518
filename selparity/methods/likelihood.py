"""A batch as the likelihood kernels take it, and the held-out deviance of its predictors."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.core.design_matrix import DenseMatrix
from selparity.core.problem import Batch, Problem
from selparity.core.row_likelihood import RowLikelihood
from selparity.families.cox import SurvivalResponse
from selparity.families.hazards import merge_close_times
from selparity.kernels.likelihood.held_out import compute_deviances
from selparity.kernels.likelihood.row_kernel import PARTIAL_LIKELIHOOD, compile_row_kernel
from selparity.kernels.likelihood.sample import Sample
from selparity.kernels.risk_order import compute_risk_set_order

_NO_TIMES, _NO_STRATA = np.empty((0, 0)), np.empty((0, 0), np.int64)


def build_sample(
    batch: Batch, *, merge_times: bool = True, rows: RowLikelihood | None = None
) -> Sample:
    """With `merge_times`, times that differ by rounding are tied: so in coxph, not in glmnet.

    `rows` replaces the family's row likelihood.
    """
    family, response, shape = batch.family, batch.response, batch.y.shape
    y, times, efron = batch.y, _NO_TIMES, False
    strata: Ints = _NO_STRATA
    starts = clusters = None
    if isinstance(response, SurvivalResponse):
        row_kernel, efron = PARTIAL_LIKELIHOOD, response.ties == "efron"
        y, times, starts, clusters = response.events, batch.y, response.starts, response.clusters
        if merge_times:
            times, starts = merge_close_times(times, starts)
        strata = np.zeros(shape, np.int64) if response.strata is None else response.strata
        order = compute_risk_set_order(times, y, response.strata)
    else:
        row_kernel = compile_row_kernel(rows or family.get_row_likelihood(), family.name)
        order = np.empty(shape, np.int64)
        order[:] = np.arange(batch.n)
    trials = response.get_prior_weights(None)
    trials = np.ones(shape) if trials is None else trials
    return Sample(
        row_kernel,
        efron,
        batch.layout.intercept and family.has_intercept,
        batch.design.to_dense(),
        y,
        trials if batch.weights is None else trials * batch.weights,
        np.zeros(shape) if batch.offset is None else batch.offset,
        trials,
        times,
        strata,
        order,
        _NO_TIMES if starts is None else starts,
        _NO_STRATA if clusters is None else clusters,
    )


def build_response_sample(
    batch: Batch, *, merge_times: bool = True, rows: RowLikelihood | None = None
) -> Sample:
    """Return what `build_sample` does, without the columns."""
    no_columns = DenseMatrix(np.empty((*batch.y.shape, 0)))
    return build_sample(replace(batch, design=no_columns), merge_times=merge_times, rows=rows)


def compute_fit_deviances(problem: Problem, intercepts: Floats, slopes: Floats) -> Floats:
    """Return the deviance, as cv.glmnet scores it, at each row of `slopes`."""
    sample = build_response_sample(Batch.from_problem(problem))
    rows = sample.order[0]
    if sample.row_kernel == PARTIAL_LIKELIHOOD:
        predictors = problem.design.take(rows).multiply(slopes)
    else:
        predictors = problem.design.multiply(slopes)
        predictors += intercepts[:, None]
    return compute_deviances(sample, 0, rows, np.ascontiguousarray(predictors))


def compute_held_out_loss(batch: Batch, eta: Floats, folds: Ints) -> Floats:
    """Return each problem's held-out deviance over its sum of weights.

    `eta` includes the offset. For Cox models it is (size, folds, n), every row's linear predictor
    from the fit without each fold; otherwise (size, 1, n), each row's from the fit without it.
    """
    sample = build_response_sample(replace(batch, offset=None))
    losses = np.empty(len(batch))
    for b, rows in enumerate(sample.order):
        predictors = eta[b].take(rows, axis=1)
        losses[b] = compute_deviances(sample, b, rows, predictors).sum()
        if not batch.family.has_row_likelihood:
            for fold, predictor in enumerate(predictors, start=1):
                training = folds[b, rows] != fold
                losses[b] -= compute_deviances(
                    sample, b, rows[training], predictor[training][None]
                )[0]
    return np.asarray(losses / sample.weights.sum(axis=1))


def compute_fold_deviances(
    sample: Sample,
    training: Ints,
    held_out: Ints,
    predict_rows: Callable[[Ints], Floats],
    by_row: bool,
) -> tuple[Floats, Floats]:
    """Return fits' deviances on `held_out`, as a mean or by row, and the deviances' weights.

    `predict_rows` returns the linear predictors (fits, rows) of any rows, without the offset.
    """
    if sample.row_kernel == PARTIAL_LIKELIHOOD:
        total, rest = (
            compute_deviances(sample, 0, rows, predict_rows(rows))
            for rows in (sample.order[0], training)
        )
        units, sums = [held_out], [total - rest]
    else:
        units = list(held_out[:, None]) if by_row else [held_out]
        sums = [compute_deviances(sample, 0, unit, predict_rows(unit)) for unit in units]
    weight_sums = np.array([sample.weights[0, unit].sum() for unit in units])
    return np.array(sums) / np.where(weight_sums > 0, weight_sums, 1)[:, None], weight_sums
