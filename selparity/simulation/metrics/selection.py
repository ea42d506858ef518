"""Selection metrics. A predictor is selected if its slope is not 0, in any class."""

import numpy as np

from selparity.core.arrays import Flags, Floats
from selparity.core.fits import Fits
from selparity.harness.scaling import find_nonzero_columns
from selparity.simulation.designs import Draw
from selparity.simulation.metrics.metric import BuiltInMetric, is_least_squares
from selparity.simulation.metrics.population import (
    compute_optimal_slopes,
    compute_predictor_deviations,
    compute_predictor_variance,
)

# An optimal slope below this fraction of the signal is treated as 0.
_ZERO_TOLERANCE = 1e-10


def _compute_selected_percentage(fits: Fits, mask: Flags) -> Floats:
    fraction: Floats = (find_nonzero_columns(fits) & mask).sum(axis=1) / mask.sum(axis=1)
    return 100 * fraction


def _match_true_model(fits: Fits, draw: Draw) -> Floats:
    return 100.0 * np.asarray((find_nonzero_columns(fits) == (draw.truth.beta != 0)).all(axis=1))


def _compute_r_squared_loss(fits: Fits, draw: Draw) -> Floats:
    truth = draw.truth
    slope_difference = truth.beta - compute_optimal_slopes(fits.slopes != 0, truth)
    return compute_predictor_variance(slope_difference, truth) / (
        compute_predictor_variance(truth.beta, truth) + truth.sigma2
    )


def _count_redundant(fits: Fits, draw: Draw) -> Floats:
    truth, selected = draw.truth, fits.slopes != 0
    effects = np.abs(compute_optimal_slopes(selected, truth)) * compute_predictor_deviations(truth)
    signal = np.sqrt(compute_predictor_variance(truth.beta, truth))
    count: Floats = (selected & (effects <= _ZERO_TOLERANCE * signal[:, None])).sum(axis=1)
    return count


METRICS = (
    BuiltInMetric(
        "tp",
        "TP (%)",
        "share of the true predictors kept",
        lambda fits, draw: _compute_selected_percentage(fits, draw.truth.beta != 0),
        ("beta",),
        supports_classes=True,
        ideal=100,
    ),
    BuiltInMetric(
        "fp",
        "FP (%)",
        "share of the false predictors kept",
        lambda fits, draw: _compute_selected_percentage(fits, draw.truth.beta == 0),
        ("beta",),
        supports_classes=True,
        ideal=0,
    ),
    BuiltInMetric(
        "size",
        "Size",
        "number of predictors kept",
        lambda fits, draw: find_nonzero_columns(fits).sum(axis=1),
        supports_classes=True,
    ),
    BuiltInMetric(
        "true_model",
        "True model (%)",
        "share of samples that keep exactly the true predictors",
        _match_true_model,
        ("beta",),
        supports_classes=True,
        ideal=100,
    ),
    BuiltInMetric(
        "inclusion",
        "Inclusion (%)",
        "share of samples that keep the predictor",
        lambda fits, draw: np.where(find_nonzero_columns(fits), 100.0, 0.0),
        supports_classes=True,
        per_coefficient=True,
    ),
    BuiltInMetric(
        "r2_loss",
        "Loss of R²",
        "population R² lost by selection",
        _compute_r_squared_loss,
        ("beta", "covariance", "sigma2"),
        is_least_squares,
        ideal=0,
    ),
    BuiltInMetric(
        "redundant",
        "Redundant",
        "predictors kept that have no effect in the chosen model",
        _count_redundant,
        ("beta", "covariance"),
        is_least_squares,
        ideal=0,
    ),
)
