"""The coefficient table and log-likelihood of one unpenalised fit, computed only on request."""

import math
from dataclasses import replace
from statistics import NormalDist
from typing import NamedTuple

import numpy as np

from selparity.core.arrays import Flags, Floats
from selparity.core.design_matrix import DenseMatrix
from selparity.core.fits import Fits
from selparity.core.method import MethodSpec
from selparity.core.problem import Batch
from selparity.kernels.deferral import is_deferred
from selparity.methods.unpenalised.fitter_factory import create_fitter
from selparity.methods.workspace import Workspace

_UPPER_TAIL = 0.975


class CoefficientTable(NamedTuple):
    """Wald inference for the unshrunken model: the intercept, then each column; NaN outside it."""

    estimate: Floats
    std_error: Floats
    statistic: Floats
    p_value: Floats
    conf_low: Floats
    conf_high: Floats


def has_inference(fits: Fits) -> bool:
    """Return whether a single fit ends in an unpenalised model, and has its standard errors."""
    return "standard_errors" in fits.extras and fits.aliased is not None and not fits.classes


def find_estimated_columns(batch: Batch, fits: Fits) -> Flags:
    assert fits.aliased is not None
    return np.asarray(fits.selected[0, batch.layout.term_of_column] & ~fits.aliased[0])


def compute_coefficient_table(batch: Batch, spec: MethodSpec, fits: Fits) -> CoefficientTable:
    """Return the tests of R's `summary`, and 95% intervals: by t for least squares, else by z."""
    errors = fits.extras["standard_errors"][0]
    estimates = _get_unshrunken_coefficients(batch, spec, fits)
    with np.errstate(divide="ignore", invalid="ignore"):
        statistics = estimates / errors
    if batch.family.is_least_squares:
        rank = find_estimated_columns(batch, fits).sum()
        rank += batch.layout.intercept and spec.options.get("residual_df") != "n-k"
        df = (batch.n if batch.weights is None else np.count_nonzero(batch.weights)) - rank
        p_values, quantile = _compute_t_tests(statistics, df)
    else:
        p_values = np.array([math.erfc(abs(z) / math.sqrt(2)) for z in statistics])
        quantile = NormalDist().inv_cdf(_UPPER_TAIL)
    bounds = estimates - quantile * errors, estimates + quantile * errors
    return CoefficientTable(estimates, errors, statistics, p_values, *bounds)


def _compute_t_tests(statistics: Floats, df: int) -> tuple[Floats, float]:
    """Return the p-values and the critical value."""
    if is_deferred():  # importing scipy would add a third to the command's time
        from selparity.kernels.t_test import compute_t_tests

        return compute_t_tests(statistics, float(df), 2 * (1 - _UPPER_TAIL))
    from scipy.special import stdtr, stdtrit

    return 2 * stdtr(df, -np.abs(statistics)), stdtrit(df, _UPPER_TAIL)


def compute_log_likelihood(batch: Batch, spec: MethodSpec, fits: Fits) -> float:
    """Return R's `logLik` of the unshrunken model; under Firth's correction, with its penalty."""
    if spec.options.get("firth"):
        from selparity.methods.unpenalised.firth_fitter import compute_firth_inference

        return float(
            compute_firth_inference(batch, find_estimated_columns(batch, fits)[None])[1][0]
        )
    coefficients = _get_unshrunken_coefficients(batch, spec, fits)
    predictor = batch.design.take(0).multiply(coefficients[None, 1:]) + coefficients[0]
    predictor += 0.0 if batch.offset is None else batch.offset
    if batch.family.is_least_squares:
        weights = np.ones(batch.n) if batch.weights is None else batch.weights[0]
        n, rss = np.count_nonzero(weights), weights @ (batch.y[0] - predictor[0]) ** 2
        with np.errstate(divide="ignore"):
            return (
                float(np.log(weights[weights > 0]).sum() - n * np.log(2 * np.pi * np.e * rss / n))
                / 2
            )
    return float(evaluate_predictors(batch, predictor)[1][0])


def evaluate_predictors(batch: Batch, predictors: Floats) -> tuple[Floats, Floats]:
    """Return the deviance and log-likelihood of each problem's whole linear predictor."""
    from selparity.kernels.likelihood.evaluation import evaluate_offsets
    from selparity.methods.likelihood import build_sample

    if not batch.family.has_intercept:
        predictors = predictors - predictors.mean(axis=1, keepdims=True)
    no_columns = DenseMatrix(np.empty((*predictors.shape, 0)))
    return evaluate_offsets(build_sample(replace(batch, design=no_columns, offset=predictors)))


def _get_unshrunken_coefficients(batch: Batch, spec: MethodSpec, fits: Fits) -> Floats:
    if fits.shrinkage is None:
        return np.asarray(fits.stack_coefficients()[0])
    fitter = create_fitter(Workspace(batch), firth=bool(spec.options.get("firth")))
    estimate = fitter.fit_columns(find_estimated_columns(batch, fits)[None], 0)
    return np.append(estimate.intercept, estimate.slopes)
