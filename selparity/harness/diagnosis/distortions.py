"""Causes that change a result after the fit, and that apply to every method."""

from collections.abc import Iterator
from functools import partial
from itertools import compress

import numpy as np

from selparity.core.causes import Cause, Explanation
from selparity.harness.diagnosis.context import Adjustment, DiagnosisContext
from selparity.harness.diagnosis.gradients import compute_weighted_residuals
from selparity.harness.diagnosis.optimality import OptimalityConditions
from selparity.harness.disagreement import EngineResult
from selparity.methods.penalties.base import make_penalty
from selparity.methods.penalties.elastic_net import ElasticNet

_ZERO_THRESHOLDS = (1e-5, 1e-4, 1e-3)  # on the scale of differences
_MIN_SLACK = 1e-4  # relative, in the optimality condition of a zero slope
_MAX_SINGLE_PRECISION_ERROR = 1e-3

_CENTRED_INTERCEPT = Cause(
    "centred-intercept",
    "returns the intercept of the centred columns",
    "subtract the column means times the slopes from the intercept",
)
_STANDARDISED_SLOPES = Cause(
    "standardised-slopes",
    "returns the slopes of the standardised columns",
    "divide each slope by its column's deviation, and move the intercept to the raw columns",
)
SINGLE_PRECISION = Cause("single-precision", "computes in float32", "use float64 throughout")


def iter_corrections(context: DiagnosisContext) -> Iterator[tuple[Cause, Adjustment]]:
    """Yield each distortion that the candidate may have, and the function that reverses it."""
    for is_centred in (True, False)[not context.problem.layout.intercept :]:
        if is_centred:
            yield _CENTRED_INTERCEPT, partial(_unstandardise_result, None, True)
        for ddof in (0, 1):
            yield _STANDARDISED_SLOPES, partial(_unstandardise_result, ddof, is_centred)


def _unstandardise_result(
    ddof: int | None, is_centred: bool, context: DiagnosisContext
) -> EngineResult:
    problem, side = context.problem, context.candidate
    means, deviations = problem.design.compute_moments(problem.prior_weights)
    slopes = side.slopes
    if ddof is not None:
        deviations = deviations * np.sqrt(problem.n / (problem.n - ddof))
        slopes = slopes / np.where(deviations > 0, deviations, 1.0)
    return context.with_coefficients(side.intercept - float(is_centred * means @ slopes), slopes)


def is_improvement(corrected: DiagnosisContext, original: DiagnosisContext) -> bool:
    """Return whether a correction approaches R's result, or makes the residuals sum to zero."""
    after, before = (
        abs(compute_weighted_residuals(original.problem, side.intercept, side.slopes).sum())
        for side in (corrected.candidate, original.candidate)
    )
    has_wrong_level = before > original.case.bound * original.case.scaler.response_spread[0]
    return 3 * corrected.difference <= original.difference or bool(
        has_wrong_level and 1000 * after <= before
    )


def make_zeros_cause(threshold: float = _ZERO_THRESHOLDS[0]) -> Cause:
    return Cause(
        "inexact-zeros",
        "returns tiny slopes where the optimum has zeros, and so selects their terms",
        f"set a slope to 0 if its standardised value is below {threshold:g}",
        {"threshold": threshold},
    )


def list_zero_thresholds(context: DiagnosisContext) -> list[float]:
    """For a lasso's result with no exact zero, return the thresholds that clear further slopes."""
    penalty = make_penalty(context.spec, context.problem.layout)
    if not isinstance(penalty, ElasticNet) or penalty.alpha == 0:
        return []
    counts = [np.count_nonzero(clear_tiny_slopes(t, context).slopes) for t in _ZERO_THRESHOLDS]
    is_effective = np.diff([context.problem.p, *counts]) < 0
    return list(compress(_ZERO_THRESHOLDS, is_effective & context.candidate.slopes.all()))


def clear_tiny_slopes(threshold: float, context: DiagnosisContext) -> EngineResult:
    side, scaler = context.candidate, context.case.scaler
    sizes = scaler.scale_slope_differences(side.slopes[None])[0]
    cleared = np.where((sizes < threshold) & (scaler.spreads[0] > 0), side.slopes, 0.0)
    shift = scaler.means[0] @ cleared * context.problem.layout.intercept
    return context.with_coefficients(side.intercept + shift, side.slopes - cleared)


def has_strict_zero(context: DiagnosisContext) -> bool:
    """Return whether the candidate selects a column that is clearly outside the optimum.

    At a knot of the path, or beside an equal column, rounding alone decides whether a slope is 0.
    """
    conditions = OptimalityConditions(context, context.problem, context.native)
    settings = {"lambda": context.native_lambda}
    if not conditions.is_satisfied(settings):
        return False
    _, gradient, l1, _ = conditions.build_point(settings)
    is_outside = (np.abs(gradient) < (1 - _MIN_SLACK) * l1)[1:] & (context.native.slopes == 0)
    return bool(context.candidate.slopes[is_outside & (conditions.deviations > 0)].any())


def find_single_precision(context: DiagnosisContext) -> list[Explanation]:
    """A float64 slope is exactly a float32 by chance once in 2**29."""
    slopes = context.candidate.slopes
    is_single = slopes.any() and np.array_equal(slopes, slopes.astype(np.float32))
    has_few_bits = np.array_equal(slopes, slopes.astype(np.float16))
    is_close = context.difference <= _MAX_SINGLE_PRECISION_ERROR
    return [(SINGLE_PRECISION,)] * bool(is_single and is_close and not has_few_bits)
