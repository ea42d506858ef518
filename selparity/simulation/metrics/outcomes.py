"""Test-set metrics for families that are fitted by maximum likelihood."""

import numpy as np

from selparity.core.arrays import Floats
from selparity.core.errors import InputError
from selparity.core.family import Family
from selparity.core.fits import Fits, Status
from selparity.core.problem import Batch, Layout
from selparity.families.binomial import BINOMIAL
from selparity.families.cox import COX
from selparity.methods.scores import (
    compute_concordances,
    compute_mean_squared_errors,
    estimate_calibration,
)
from selparity.simulation.designs import Draw
from selparity.simulation.designs.outcomes import build_outcome_batch
from selparity.simulation.metrics.metric import BuiltInMetric

_TEST_ROWS = ("test_X", "test_y")


def _is_likelihood_family(family: Family) -> bool:
    return not family.is_least_squares


def _get_test_batch(fits: Fits, draw: Draw) -> Batch:
    cache: dict[str, Batch] = {} if draw.metric_cache is None else draw.metric_cache
    if "test_batch" not in cache:
        cache["test_batch"] = _build_test_batch(fits, draw)
    return cache["test_batch"]


def _build_test_batch(fits: Fits, draw: Draw) -> Batch:
    """Return the test rows, with each fit's linear predictor as their one column."""
    family, extras = draw.batch.family, draw.truth.extras
    pairs = zip(extras["test_X"], fits.slopes, strict=True)
    eta = np.stack([np.asarray(X, float) @ slopes for X, slopes in pairs]) + fits.intercept[:, None]
    eta[fits.status != Status.OK] = 0
    y = np.stack([np.asarray(y, float) for y in extras["test_y"]])
    layout = Layout.from_columns(["eta"], intercept=family.has_intercept)
    test = build_outcome_batch(eta[:, :, None], y, family, layout, draw.batch.seeds)
    if test.prior_weights is not None:
        raise InputError("test_y must have one observation per row; got grouped counts")
    return test


def _compute_brier_score(fits: Fits, draw: Draw) -> Floats:
    return compute_mean_squared_errors(_get_test_batch(fits, draw))


def _compute_deviance(fits: Fits, draw: Draw) -> Floats:
    from selparity.methods.likelihood import compute_held_out_loss

    test = _get_test_batch(fits, draw)
    return compute_held_out_loss(
        test, test.design.to_dense().transpose(0, 2, 1), np.ones(test.y.shape, np.int64)
    )


def _compute_test_concordance(fits: Fits, draw: Draw) -> Floats:
    return compute_concordances(_get_test_batch(fits, draw))


def _compute_calibration_slope(fits: Fits, draw: Draw) -> Floats:
    return estimate_calibration(_get_test_batch(fits, draw)).slope


METRICS = (
    BuiltInMetric(
        "brier",
        "Brier score",
        "mean squared error of the predicted probability on the test rows",
        _compute_brier_score,
        _TEST_ROWS,
        lambda family: family is BINOMIAL,
        ideal=0,
    ),
    BuiltInMetric(
        "deviance",
        "Deviance",
        "deviance per test row",
        _compute_deviance,
        _TEST_ROWS,
        _is_likelihood_family,
        ideal=0,
    ),
    BuiltInMetric(
        "concordance",
        "Concordance",
        "share of comparable pairs of test rows put in the right order (AUC; Harrell's C)",
        _compute_test_concordance,
        _TEST_ROWS,
        lambda family: family is BINOMIAL or family is COX,
        ideal=1,
    ),
    BuiltInMetric(
        "calibration_slope",
        "Calibration slope",
        "slope of the test rows' response on the linear predictor; below 1, it is too extreme",
        _compute_calibration_slope,
        _TEST_ROWS,
        _is_likelihood_family,
        ideal=1,
        heavy_tailed=True,  # it diverges as the fitted slopes shrink to 0
    ),
)
