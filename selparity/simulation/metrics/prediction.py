"""Prediction metrics of linear models: population, test-set and training-set errors."""

import numpy as np

from selparity.core.arrays import Floats
from selparity.core.fits import Fits
from selparity.core.problem import Batch, Problem
from selparity.simulation.designs import Draw
from selparity.simulation.metrics.metric import BuiltInMetric, is_least_squares
from selparity.simulation.metrics.population import compute_predictor_variance


def _compute_model_error(fits: Fits, draw: Draw) -> Floats:
    truth = draw.truth
    return (fits.intercept - truth.intercept) ** 2 + compute_predictor_variance(
        fits.slopes - truth.beta, truth
    )


def _subtract_offset(data: Batch | Problem) -> Floats:
    return data.y if data.offset is None else data.y - data.offset


def _compute_squared_errors(fits: Fits, data: Batch | Problem) -> Floats:
    errors: Floats = (
        _subtract_offset(data)
        - fits.intercept[:, None]
        - np.matvec(data.design.to_dense(), fits.slopes)
    )
    return errors**2


def _compute_test_error(fits: Fits, draw: Draw) -> Floats:
    table, rows = draw.batch.parent, draw.truth.extras["test_rows"]
    assert table is not None
    total: Floats = np.take_along_axis(_compute_squared_errors(fits, table), rows, axis=1).sum(
        axis=1
    )
    return total / rows.shape[1]


def _compute_r_squared(fits: Fits, draw: Draw) -> Floats:
    unexplained: Floats = _compute_squared_errors(fits, draw.batch).mean(axis=1)
    return 1 - unexplained / _subtract_offset(draw.batch).var(axis=1)


METRICS = (
    BuiltInMetric(
        "prediction_error",
        "Prediction error",
        "expected squared error on a new row",
        lambda fits, draw: draw.truth.sigma2 + _compute_model_error(fits, draw),
        ("beta", "covariance", "sigma2"),
        is_least_squares,
        ideal=0,
        scales_with_noise=True,
    ),
    BuiltInMetric(
        "model_error",
        "Model error",
        "prediction error beyond the noise's variance",
        _compute_model_error,
        ("beta", "covariance"),
        is_least_squares,
        ideal=0,
        scales_with_noise=True,
    ),
    BuiltInMetric(
        "relative_test_error",
        "Relative test error",
        "prediction error over the noise's variance",
        lambda fits, draw: 1 + _compute_model_error(fits, draw) / draw.truth.sigma2,
        ("beta", "covariance", "sigma2"),
        is_least_squares,
        ideal=1,
    ),
    BuiltInMetric(
        "test_error",
        "Test error",
        "mean squared error on the test rows",
        _compute_test_error,
        ("test rows",),
        is_least_squares,
        ideal=0,
    ),
    BuiltInMetric(
        "r2",
        "R²",
        "R² on the rows fitted, unadjusted",
        _compute_r_squared,
        supports_family=is_least_squares,
    ),
)
