"""Cross-validation that leaves out the end of a path, where its error is clearly not the least.

Most of an exact path's cost is at its smallest lambdas. Approximate fits on a coarse grid estimate
the whole curve, and the exact solver then stops shortly after the last lambda that could be chosen.
Every reported number comes from that solver, whose fits do not depend on where it stops.
"""

from dataclasses import replace
from typing import Any

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.core.errors import SelparityError
from selparity.core.fits import REASONS
from selparity.core.problem import Problem
from selparity.methods.penalised.paths import FitRefusedError
from selparity.methods.penalties.base import Penalty
from selparity.methods.threads import use_threads
from selparity.methods.tuning.measures import DEVIANCE
from selparity.methods.tuning.validation_curves import (
    ValidatedPaths,
    ValidationCurve,
    cross_validate,
    validate_paths,
)

MIN_DIMENSION = 150  # with fewer rows or columns, the exact path is cheap
_MIN_LAMBDA_COUNT = 60
_STRIDE = 3  # lambdas of the grid for each one of the coarse grid
_MARGIN = 0.01  # an estimate within this fraction of the least could be the least
_MAX_ERROR_SHARE = 0.5  # of the margin and of an error's excess over the least


def validate_leading_lambdas(
    problem: Problem, folds: Ints, penalty: Penalty
) -> ValidatedPaths | None:
    """Return the exact start of the curve, past its minimum, or None if all of it is needed."""
    settings = penalty.settings
    # A slope at its limit can end a fold's path early, which the estimates would not follow.
    is_plain_path = settings.lambdas is None and settings.max_df is None and not settings.has_limits
    if not (
        min(problem.n, problem.p) >= MIN_DIMENSION
        and problem.p > 2 * _MARGIN * problem.n  # overfitting adds about p / n to the error
        and is_plain_path
        and settings.lambda_count >= _MIN_LAMBDA_COUNT
        and penalty.parameters.get("measure", DEVIANCE) == DEVIANCE
        and penalty.has_approximate_paths(problem)
    ):
        return None
    try:
        lambdas, estimates = _estimate_curve(problem, folds, penalty)
    except FitRefusedError:  # the exact solver may still converge, or will name the cause
        return None
    least = estimates.min()
    # A NaN rules nothing out. The coarse lambda after the last candidate is exact too.
    last = np.flatnonzero(~(estimates > least + _MARGIN * abs(least)))[-1] + 1
    if last >= len(lambdas) - 1:
        return None
    leading = validate_paths(problem, folds, _replace_settings(penalty, min_lambda=lambdas[last]))
    return leading if _confirms_estimates(*_get_curve(leading), lambdas, estimates) else None


def complete_curve(
    problem: Problem, folds: Ints, penalty: Penalty, leading: ValidationCurve, thread_count: int
) -> ValidationCurve:
    """Return the whole curve, of which `leading` is the start."""
    try:
        with use_threads(thread_count):
            curve = cross_validate(problem, folds, penalty)
    except FitRefusedError as error:
        reason = error.message or REASONS[error.status]
        raise SelparityError(
            f"the path cannot be solved to its end ({reason}); raise lambda_min_ratio"
        ) from None
    # The problem shares its arrays with the caller.
    count = len(leading.mean)
    if len(curve.mean) < count or not np.allclose(curve.mean[:count], leading.mean, 1e-10, 0):
        raise SelparityError("the data were modified after the fit; fit again to read its path")
    if curve.best >= count:
        raise SelparityError(
            f"the fit ruled out lambda={curve.path.lambdas[curve.best]:g}, which has the least "
            f"cross-validated error; fit again with dfmax={problem.p} to solve every lambda"
        )
    curve.mean[:count], curve.se[:count] = leading.mean, leading.se  # they differ by rounding
    return curve._replace(best=leading.best, within_one_se=leading.within_one_se)


def _estimate_curve(problem: Problem, folds: Ints, penalty: Penalty) -> tuple[Floats, Floats]:
    coarse_count = (penalty.settings.lambda_count - 1) // _STRIDE + 1
    approximate = _replace_settings(penalty, lambda_count=coarse_count, is_approximate=True)
    curve = approximate.estimate_deviance_curve(problem, folds)
    return curve or _get_curve(validate_paths(problem, folds, approximate))


def _replace_settings(penalty: Penalty, **settings: Any) -> Penalty:
    return replace(penalty, settings=replace(penalty.settings, **settings))


def _get_curve(validated: ValidatedPaths) -> tuple[Floats, Floats]:
    return validated.paths[0].lambdas, validated.mean[0]


def _confirms_estimates(
    lambdas: Floats, errors: Floats, coarse_lambdas: Floats, estimates: Floats
) -> bool:
    """Return whether the exact `errors` are near their estimates, from the minimum onwards."""
    best = int(errors.argmin())
    is_compared = (coarse_lambdas >= lambdas[-1]) & (
        coarse_lambdas <= lambdas[max(best - _STRIDE, 0)]
    )
    exact = np.interp(-coarse_lambdas[is_compared], -lambdas, errors)
    allowed = _MAX_ERROR_SHARE * (_MARGIN * abs(errors[best]) + exact - errors[best])
    is_near = np.abs(estimates[is_compared] - exact) <= allowed
    return bool(is_near.all() and best < len(errors) - 1)
