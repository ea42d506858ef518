"""Metrics read from a method's outputs; NaN if the method lacks the output."""

from collections.abc import Callable

import numpy as np

from selparity.core.arrays import Floats
from selparity.core.fits import Fits
from selparity.simulation.designs import Draw
from selparity.simulation.metrics.metric import BuiltInMetric, is_least_squares


def _fill_missing(values: Floats | None, fits: Fits) -> Floats:
    return np.full(len(fits), np.nan) if values is None else values


def _make_extra_getter(name: str) -> Callable[[Fits, Draw], Floats]:
    return lambda fits, draw: _fill_missing(fits.extras.get(name), fits)


def _compute_apparent_reduction(fits: Fits, draw: Draw) -> Floats:
    return _make_extra_getter("post_cv_error")(fits, draw) - _make_extra_getter(
        "post_cv_shrunken_error"
    )(fits, draw)


def _compute_mean_factor(fits: Fits, draw: Draw) -> Floats:
    factors = _fill_missing(fits.shrinkage, fits).reshape(len(fits), -1)
    mean: Floats = np.nansum(factors, axis=1) / (~np.isnan(factors)).sum(axis=1)
    return mean


METRICS = (
    BuiltInMetric(
        "validated_error",
        "Validated error",
        "cross-validated error of the whole procedure",
        _make_extra_getter("prediction_error"),
        supports_classes=True,
        ideal=0,
        scales_with_noise=True,
    ),
    BuiltInMetric(
        "optimistic_cv_error",
        "Post-selection CV error (optimistic)",
        "cross-validated error of the chosen model alone, optimistic after selection",
        _make_extra_getter("post_cv_error"),
        scales_with_noise=True,
    ),
    BuiltInMetric(
        "apparent_reduction",
        "Apparent reduction",
        "fall in the optimistic cross-validated error by shrinkage",
        _compute_apparent_reduction,
        supports_family=is_least_squares,
        scales_with_noise=True,
    ),
    BuiltInMetric(
        "tuning_error",
        "Tuning CV error (optimistic)",
        "cross-validated error at the chosen penalty, optimistic after tuning",
        _make_extra_getter("cv_error"),
        supports_classes=True,
        scales_with_noise=True,
    ),
    BuiltInMetric(
        "residual_variance",
        "s²",
        "estimated variance of the noise",
        _make_extra_getter("residual_variance"),
        supports_family=is_least_squares,
        scales_with_noise=True,
    ),
    BuiltInMetric(
        "penalty",
        "λ",
        "the penalty, on the scale of the method's R reference",
        lambda fits, draw: _fill_missing(fits.lambda_, fits),
        supports_classes=True,
        scales_with_noise=True,
    ),
    BuiltInMetric(
        "chosen_alpha",
        "Chosen level",
        "the level that alpha=auto chose",
        _make_extra_getter("alpha"),
    ),
    BuiltInMetric(
        "mean_factor", "Mean factor", "mean shrinkage factor of the slopes", _compute_mean_factor
    ),
)
