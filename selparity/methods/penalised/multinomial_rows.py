"""What the dense and the sparse multinomial solver share."""

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.core.fits import Status
from selparity.core.problem import Problem
from selparity.methods.penalised.paths import FitRefusedError, PathSettings


def require_no_limits(settings: PathSettings) -> None:
    if settings.has_limits:
        message = "lower_limits and upper_limits are not supported in multinomial models"
        raise FitRefusedError(Status.UNSUPPORTED, message)


def build_targets(problem: Problem, rows: Ints, weights: Floats) -> Floats:
    """Return the array (classes, rows) of each row's weight in its own class, and otherwise 0."""
    response = problem.response.take(rows)
    targets = np.ascontiguousarray(response.to_indicators().T * weights)
    if not (is_present := targets.any(axis=1)).all():
        label = response.get_classes()[is_present.argmin()]
        raise FitRefusedError(Status.EMPTY_CLASS, f"class {label!r} has no rows")
    return targets


def compute_class_losses(
    problem: Problem, rows: Ints, intercepts: Floats, slopes: Floats, by_row: bool
) -> tuple[Floats, Floats]:
    """Return each fit's deviance on `rows`, as a mean or by row, and the deviances' weights."""
    slopes = slopes.reshape(-1, problem.p)
    used = np.flatnonzero(slopes.any(axis=0))
    products = problem.design.take(rows).take_columns(used).multiply(slopes[:, used])
    predictors = products.reshape(*intercepts.shape, -1) + intercepts[..., None]
    losses = problem.family.compute_deviances(
        problem.response.y[rows], predictors.transpose(0, 2, 1), held_out=True
    )
    weights = np.ones(len(rows)) if problem.weights is None else problem.weights[rows]
    if by_row:
        return losses.T, weights
    total = weights.sum(keepdims=True)
    return (losses @ weights / (total[0] or 1))[None], total
