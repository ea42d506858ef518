"""The losses by which tuners compare fits, and their common rule for ties."""

import numpy as np

from selparity.core.arrays import Floats
from selparity.core.fits import Status
from selparity.core.problem import Problem
from selparity.methods.penalised.paths import FitRefusedError
from selparity.methods.tuning.measures import compute_predictors

_TIE_TOLERANCE = 1e-11  # relative


def compute_total_losses(problem: Problem, intercepts: Floats, slopes: Floats) -> Floats:
    """Return each fit's weighted sum of squares, or its deviance as cv.glmnet scores it."""
    if not (problem.family.is_least_squares or problem.family.has_classes):
        from selparity.methods.likelihood import compute_fit_deviances  # imports numba

        return compute_fit_deviances(problem, intercepts, slopes)
    predictors = compute_predictors(problem, intercepts, slopes)
    weights = np.ones(problem.n) if problem.prior_weights is None else problem.prior_weights
    with np.errstate(over="ignore", invalid="ignore"):  # an infinite loss is never chosen
        return problem.family.compute_deviances(problem.y, predictors, held_out=True) @ weights


def compute_holdout_errors(problem: Problem, intercepts: Floats, slopes: Floats) -> Floats:
    """Return each fit's mean loss on the problem's validation rows."""
    holdout = problem.holdout
    if holdout is None:
        message = "the method requires validation rows; got holdout=None"
        raise FitRefusedError(Status.UNSUPPORTED, message)
    total_weight = holdout.n if holdout.prior_weights is None else holdout.prior_weights.sum()
    return compute_total_losses(holdout, intercepts, slopes) / total_weight


def find_first_minimum(values: Floats) -> int:
    """Return the index of the first value that equals the least up to rounding; NaN is skipped."""
    least = np.fmin.reduce(values)
    slack = _TIE_TOLERANCE * abs(least) if np.isfinite(least) else 0.0
    return int((values <= least + slack).argmax())
