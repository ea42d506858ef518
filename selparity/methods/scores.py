"""How well a linear predictor fits a response.

Each function takes a batch whose one column is the predictor without the offset, and returns a
value for each problem.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.core.design_matrix import DenseMatrix
from selparity.core.fits import Status
from selparity.core.problem import Batch, Layout
from selparity.core.response import Response
from selparity.families.binomial import BINOMIAL
from selparity.families.cox import COX, SurvivalResponse

_TIED_PREDICTORS = 1e-10  # of their range: equal rows can get predictors that differ by rounding


class Calibration(NamedTuple):
    """The regression of the response on the predictor; NaN if that has no finite estimate."""

    intercept: Floats
    slope: Floats
    likelihood_ratio: Floats


def attach_predictors(batch: Batch, predictors: Floats) -> Batch:
    """Return the batch with `predictors` (size, n) as its one column."""
    layout = Layout.from_columns(["predictor"], intercept=batch.family.has_intercept)
    design = DenseMatrix(np.ascontiguousarray(predictors)[:, :, None])
    return replace(batch, design=design, layout=layout, parent=None, rows=None)


def compute_scores(batch: Batch) -> dict[str, Floats]:
    """Return every score that applies to the batch's family."""
    family, scores = batch.family, {}
    if family is BINOMIAL:
        batch = _split_proportions(batch)
    calibration = estimate_calibration(batch)
    if family is BINOMIAL or family is COX:
        scores["c_index"] = compute_concordances(batch)
        scores["r_squared"] = _compute_nagelkerke_r_squared(batch, calibration)
    else:
        scores["r_squared"] = _compute_explained_deviance(batch)
    if family is BINOMIAL or family.is_least_squares:
        name = "brier" if family is BINOMIAL else "mean_squared_error"
        scores[name] = compute_mean_squared_errors(batch)
    if family.has_intercept:
        scores["calibration_intercept"] = calibration.intercept
    return scores | {"calibration_slope": calibration.slope}


def compute_mean_squared_errors(batch: Batch) -> Floats:
    """Return the mean squared error of the predicted mean; for a binary response, Brier's score."""
    return _average_rows(batch, (batch.y - batch.family.compute_mean(_add_offset(batch))) ** 2)


def compute_concordances(batch: Batch) -> Floats:
    """Return Harrell's C within strata or, for a binary response, the area under the ROC curve."""
    from selparity.kernels.concordance import compute_rank_concordance

    response, weights = batch.response, batch.prior_weights
    # For AUC, code each success as an event that precedes every failure.
    times, events, starts = -batch.y, batch.y, None
    if isinstance(response, SurvivalResponse):
        (times, starts), events = _separate_strata(response), response.events
    absent = [None] * len(batch)
    arguments = absent if weights is None else weights, absent if starts is None else starts
    ranks = rank_predictors(_add_offset(batch))
    return np.array([*map(compute_rank_concordance, times, events, ranks, *arguments)])


def rank_predictors(predictors: Floats) -> Ints:
    """Return dense ranks along the last axis, with values that differ by rounding tied."""
    order = np.argsort(predictors, axis=-1)
    values = np.take_along_axis(predictors, order, axis=-1)
    limits = _TIED_PREDICTORS * (values[..., -1:] - values[..., :1])
    ranks = np.empty_like(order)
    steps = np.diff(values, axis=-1, prepend=values[..., :1]) > limits
    np.put_along_axis(ranks, order, steps.cumsum(axis=-1), axis=-1)
    return ranks


def estimate_calibration(batch: Batch) -> Calibration:
    from selparity.methods.unpenalised.fitter_factory import create_fitter
    from selparity.methods.workspace import Workspace

    estimate = create_fitter(Workspace(batch)).fit_columns(np.ones((len(batch), 1), np.bool_), 0)
    is_fitted = estimate.status == Status.OK
    has_slope = is_fitted & ~estimate.aliased[:, 0]
    return Calibration(
        np.where(has_slope, estimate.intercept, np.nan),
        np.where(has_slope, estimate.slopes[:, 0], np.nan),
        np.where(is_fitted, estimate.model_chi_square, np.nan),
    )


def _add_offset(batch: Batch) -> Floats:
    predictors = batch.design.to_dense()[:, :, 0]
    return predictors if batch.offset is None else predictors + batch.offset


def _average_rows(batch: Batch, values: Floats) -> Floats:
    weights = np.ones_like(values) if batch.prior_weights is None else batch.prior_weights
    return np.asarray((weights * values).sum(axis=1) / weights.sum(axis=1))


def _split_proportions(batch: Batch) -> Batch:
    """Replace each row of counts or proportions by a weighted success and a weighted failure."""
    weights = batch.prior_weights
    if ((batch.y == 0) | (batch.y == 1)).all():
        return replace(batch, response=Response(batch.y), weights=weights)
    shares = np.hstack([batch.y, 1 - batch.y])
    return replace(
        batch,
        design=DenseMatrix(np.tile(batch.design.to_dense(), (1, 2, 1))),
        response=Response(np.hstack([np.ones_like(batch.y), np.zeros_like(batch.y)])),
        weights=shares if weights is None else shares * np.tile(weights, 2),
        offset=None if batch.offset is None else np.tile(batch.offset, 2),
    )


def _separate_strata(response: SurvivalResponse) -> tuple[Floats, Floats | None]:
    """Return stop and start times with each stratum in a period of its own."""
    if response.strata is None:
        return response.y, response.starts
    starts = np.full(response.y.shape, -np.inf) if response.starts is None else response.starts
    values, ranks = np.unique([response.y, starts], return_inverse=True)
    stops, starts = ranks.reshape(2, *starts.shape) + float(len(values)) * response.strata
    return stops, starts


def _compute_null_deviances(batch: Batch) -> Floats:
    from selparity.methods.likelihood import build_sample
    from selparity.methods.unpenalised.inference import evaluate_predictors
    from selparity.methods.unpenalised.likelihood_fitter import estimate_coefficients

    null = estimate_coefficients(build_sample(batch), np.zeros((len(batch), 1), np.bool_))
    offset = np.zeros(batch.y.shape) if batch.offset is None else batch.offset
    deviances = evaluate_predictors(batch, offset + null.intercept[:, None])[0]
    return np.where(null.status == Status.OK, deviances, np.nan)


def _compute_nagelkerke_r_squared(batch: Batch, calibration: Calibration) -> Floats:
    """As in rms::validate, this is the R squared of the recalibrated predictor."""
    weights = batch.prior_weights
    total = batch.n if weights is None else weights.sum(axis=1)
    gain = np.expm1(-calibration.likelihood_ratio / total)
    return np.asarray(gain / np.expm1(-_compute_null_deviances(batch) / total))


def _compute_explained_deviance(batch: Batch) -> Floats:
    if batch.family.is_least_squares:
        y = batch.y if batch.offset is None else batch.y - batch.offset
        variances = _average_rows(batch, (y - _average_rows(batch, y)[:, None]) ** 2)
        return 1 - compute_mean_squared_errors(batch) / np.where(
            np.ptp(y, axis=1), variances, np.nan
        )
    from selparity.methods.unpenalised.inference import evaluate_predictors

    return 1 - evaluate_predictors(batch, _add_offset(batch))[0] / _compute_null_deviances(batch)
