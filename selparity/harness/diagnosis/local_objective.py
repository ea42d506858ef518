"""The objective near a result: a quadratic model of the loss, plus an elastic-net penalty.

The model is exact for least squares. For other families it is accurate near the result, which is
the only region in which a convention is accepted.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve, solve_triangular
from scipy.optimize import lsq_linear

from selparity.core.arrays import Floats
from selparity.harness.diagnosis.causes import Settings
from selparity.harness.diagnosis.gradients import compute_weighted_residuals
from selparity.harness.diagnosis.optimality import OptimalityConditions, Point
from selparity.harness.disagreement import EngineResult

_DIFFERENCE_STEP = 1e-4
_DAMPING = 1e-9  # makes the Hessian positive definite if columns are dependent
_MAX_SINE, _EXACT_SINE = 0.1, 1e-3


class Optimum(NamedTuple):
    """`excess` is the result's objective less the minimum; `distance` is its largest error."""

    excess: float
    distance: float


class LocalObjective:
    """All quantities are for standardised columns and, for least squares, a standardised y."""

    def __init__(self, conditions: OptimalityConditions, side: EngineResult) -> None:
        self.conditions = conditions
        self._y_scale = conditions.y_scales["n"]
        self._deviations = conditions.units / self._y_scale
        self._shifts = np.append(0.0, conditions.means) / self._deviations
        centred = self._compute_hessian(side)
        to_centred = np.eye(len(centred))
        to_centred[0] += self._shifts
        self._hessians = {True: centred, False: to_centred.T @ centred @ to_centred}

    def compute_excess_bound(self, settings: Settings) -> float:
        """Return a lower bound of the excess: the best gain from changing one coefficient."""
        (values, gradient, l1, l2), hessian = self._standardise_point(settings)
        if values[np.isinf(l1)].any():
            return np.inf
        curvatures = np.diag(hessian) + _DAMPING
        target = gradient + curvatures * values
        best = np.sign(target) * np.maximum(np.abs(target) - l1, 0) / (curvatures + l2)
        gains = _compute_linear_gains(Point(values, gradient, l1, l2), best)
        return float((gains - curvatures * (best - values) ** 2 / 2).max())

    def find_optimum(self, settings: Settings) -> Optimum:
        point, hessian = self._standardise_point(settings)
        values, gradient, l1, l2 = point
        if values[np.isinf(l1)].any():
            return Optimum(np.inf, np.inf)
        try:
            factor = np.linalg.cholesky(hessian + np.diag(l2 + _DAMPING))
        except np.linalg.LinAlgError:  # a negative penalty, or an overflowing likelihood
            return Optimum(np.inf, np.inf)
        # The dual is least squares in the subgradient, which the lasso's weights bound.
        smooth_gradient, is_bounded = gradient - l2 * values, l1 > 0
        is_zero = np.zeros(len(values), np.bool_)
        if is_bounded.any():
            inverse = solve_triangular(factor, np.eye(len(values)), lower=True)
            dual = lsq_linear(
                inverse[:, is_bounded],
                inverse @ smooth_gradient + factor.T @ values,
                (-l1[is_bounded], l1[is_bounded]),
                method="bvls",
                tol=1e-14,
            )
            smooth_gradient[is_bounded] -= dual.x
            is_zero[is_bounded] = dual.active_mask == 0
        best = np.where(is_zero, 0.0, values + cho_solve((factor, True), smooth_gradient))
        step = best - values
        excess = _compute_linear_gains(point, best).sum() - step @ hessian @ step / 2
        if not self.conditions.is_centred(settings):
            step[0] += self._shifts @ step
        return Optimum(abs(float(excess)), float(np.abs(step).max()))

    def has_systematic_residual(self, settings: Settings) -> bool:
        """Return whether one free parameter explains the residual, as convergence would not."""
        (values, gradient, l1, l2), hessian = self._standardise_point(settings)
        slopes, active = np.append(0.0, values[1:]), (values != 0) & np.isfinite(l1)
        if (slope_count := np.count_nonzero(slopes)) < 2:
            return True
        signs, inverse_scales = np.sign(slopes), 1 / self._deviations
        penalty = np.where(active, l1, 0) * np.sign(values) + l2 * values
        about_origin = slopes + np.eye(len(values))[0] * (self._shifts @ slopes)
        residual = (gradient - penalty)[active]

        def has_direction(limit: float, *directions: Floats) -> bool:
            return any(_compute_sine(residual, each[active]) < limit for each in directions)

        # Another size of penalty: a random residual is this near a direction about once in 100.
        limit = min(_MAX_SINE, 0.01 ** (1 / (slope_count - 1)))
        if has_direction(limit, penalty, signs, signs * inverse_scales):
            return True
        # A ridge, a shift or a factor: iterates come near these, so the match must be exact.
        to_raw = np.append(1.0, -self._shifts[1:] * self.conditions.is_centred(settings))
        raw_ridge = slopes * inverse_scales**2
        with_intercept = raw_ridge + to_raw * (to_raw @ values) * inverse_scales[0] ** 2
        ridges = slopes, raw_ridge, values * inverse_scales**2, with_intercept
        changes = (hessian @ each for each in (slopes, about_origin, values))
        return has_direction(_EXACT_SINE, hessian[0], *ridges, *changes)

    def _standardise_point(self, settings: Settings) -> tuple[Point, Floats]:
        values, gradient, l1, l2 = self.conditions.build_point(settings)
        units = self.conditions.units
        values = values * self._deviations / self._y_scale
        point = Point(values, gradient / units, l1 / units, l2 / self._deviations**2)
        if not self.conditions.problem.family.has_intercept:
            values[0], point.l1[0] = 0.0, np.inf
        return point, self._hessians[self.conditions.is_centred(settings)]

    def _compute_hessian(self, side: EngineResult) -> Floats:
        """Differentiate the family's score numerically, along each standardised column."""
        problem = self.conditions.problem
        columns = problem.design.to_dense() / self._deviations[1:] - self._shifts[1:]
        columns = np.column_stack([np.ones(problem.n), columns])
        step = _DIFFERENCE_STEP * self._y_scale
        changes = [
            compute_weighted_residuals(problem, side.intercept - step * column, side.slopes)
            - compute_weighted_residuals(problem, side.intercept + step * column, side.slopes)
            for column in columns.T
        ]
        hessian = np.array(changes) @ columns / (2 * step)
        return (hessian + hessian.T) / 2


def _compute_linear_gains(point: Point, best: Floats) -> Floats:
    """Return each coefficient's gain in the loss's linear term and in the penalty."""
    values, gradient, l1, l2 = point
    lasso_gains = np.where(np.isinf(l1), 0, l1) * (np.abs(values) - np.abs(best))
    return (gradient - l2 * (best + values) / 2) * (best - values) + lasso_gains


def _compute_sine(first: Floats, second: Floats) -> float:
    if not (first.any() and second.any()):
        return 1.0
    squared_cosine = float((first @ second) ** 2 / (first @ first) / (second @ second))
    return float(np.sqrt(max(0.0, 1 - squared_cosine)))
