"""Metrics of the slopes' estimation error."""

import numpy as np

from selparity.core.arrays import Floats
from selparity.core.fits import Fits
from selparity.simulation.designs import Draw
from selparity.simulation.metrics.metric import BuiltInMetric
from selparity.simulation.metrics.population import (
    compute_predictor_covariance,
    compute_predictor_variance,
)


def _compute_squared_errors(fits: Fits, draw: Draw) -> Floats:
    return (fits.slopes - draw.truth.beta) ** 2


def _compute_explained_variance(fits: Fits, draw: Draw) -> Floats:
    truth = draw.truth
    estimated = compute_predictor_variance(fits.slopes, truth)
    covariance = compute_predictor_covariance(fits.slopes, truth.beta, truth)
    return (
        100
        * np.where(estimated == 0, 0, covariance**2 / estimated)
        / compute_predictor_variance(truth.beta, truth)
    )


def _compute_selected_coverage(fits: Fits, draw: Draw) -> Floats:
    from scipy.special import stdtrit

    errors = fits.extras.get("standard_errors")
    if errors is None:
        return np.full(fits.slopes.shape, np.nan)
    df = np.full(len(fits), np.inf)
    if draw.batch.family.is_least_squares:
        df = draw.batch.n - (~np.isnan(errors)).sum(axis=1)
    distinct, df_index = np.unique(df, return_inverse=True)
    half_width = stdtrit(distinct, 0.975)[df_index, None] * errors[:, 1:]
    absolute_errors = np.abs(fits.extras.get("unshrunken_slopes", fits.slopes) - draw.truth.beta)
    return np.where(np.isnan(half_width), np.nan, 100.0 * (absolute_errors <= half_width))


def _compute_coverage(fits: Fits, draw: Draw) -> Floats:
    covered = _compute_selected_coverage(fits, draw)
    if "standard_errors" not in fits.extras:
        return covered
    is_excluded = np.isnan(covered) & (fits.slopes == 0)
    return np.where(is_excluded, 100.0 * (draw.truth.beta == 0), covered)


METRICS = (
    BuiltInMetric(
        "ce",
        "CE",
        "root-mean-square error of the slopes",
        lambda fits, draw: np.sqrt(_compute_squared_errors(fits, draw).mean(axis=1)),
        ("beta",),
        ideal=0,
        scales_with_noise=True,
    ),
    BuiltInMetric(
        "va",
        "VA (%)",
        "share of the true signal's variance accounted for",
        _compute_explained_variance,
        ("beta", "covariance"),
        ideal=100,
    ),
    BuiltInMetric(
        "bias",
        "Bias",
        "estimated minus true slope",
        lambda fits, draw: fits.slopes - draw.truth.beta,
        ("beta",),
        ideal=0,
        per_coefficient=True,
        scales_with_noise=True,
    ),
    BuiltInMetric(
        "squared_error",
        "Squared error",
        "squared error of the slope",
        _compute_squared_errors,
        ("beta",),
        ideal=0,
        per_coefficient=True,
        scales_with_noise=True,
    ),
    BuiltInMetric(
        "coverage",
        "Coverage (%)",
        "share of 95% intervals that cover the slope; that of a predictor left out is the point 0",
        _compute_coverage,
        ("beta",),
        ideal=95,
        per_coefficient=True,
    ),
    BuiltInMetric(
        "selected_coverage",
        "Coverage if kept (%)",
        "share of 95% intervals that cover the slope, where its predictor is kept",
        _compute_selected_coverage,
        ("beta",),
        ideal=95,
        per_coefficient=True,
    ),
)
