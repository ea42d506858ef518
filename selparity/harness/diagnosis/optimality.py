"""The optimality conditions of a penalised fit, under glmnet's conventions or others.

Coefficients are indexed with the intercept first. The penalty on each is l1 |b| + l2 b^2 / 2.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from selparity.core.arrays import Floats
from selparity.core.problem import Problem
from selparity.harness.diagnosis.causes import Settings
from selparity.harness.diagnosis.context import DiagnosisContext
from selparity.harness.diagnosis.gradients import compute_weighted_residuals, get_row_weights
from selparity.harness.disagreement import EngineResult
from selparity.harness.scaling import ITERATIVE_BOUND
from selparity.methods.penalties.base import make_penalty
from selparity.methods.penalties.elastic_net import ElasticNet


class Point(NamedTuple):
    """The result and its penalty, on the raw or the centred columns."""

    values: Floats
    gradient: Floats
    l1: Floats
    l2: Floats


class OptimalityConditions:
    def __init__(self, context: DiagnosisContext, problem: Problem, side: EngineResult) -> None:
        penalty = make_penalty(context.spec, problem.layout)
        if penalty is None:  # an unpenalised method: only the selected columns are free
            is_selected = (side.slopes != 0) | (context.spec.method.kind == "full")
            penalty = ElasticNet(problem.layout, np.where(is_selected, 1.0, np.inf))
        assert isinstance(penalty, ElasticNet)
        self.problem, self.alpha, self.factors = problem, penalty.alpha, penalty.factors
        self._default_scale = "n" if context.spec.options.get("standardize", True) else "none"
        weights = get_row_weights(problem)
        self.total_weight = float(weights.sum())
        self.shares = weights / self.total_weight
        self.means, deviations = problem.design.compute_moments(weights)
        varies = context.case.scaler.spreads[0] > 0
        self.deviations = deviations * varies
        self.target = problem.y - (0.0 if problem.offset is None else problem.offset)
        self.y_scales = self._compute_y_scales()
        self.units = np.append(1.0, np.where(varies, self.deviations, 1.0)) * self.y_scales["n"]
        residuals = compute_weighted_residuals(problem, side.intercept, side.slopes)
        # Centring before the product avoids cancellation in columns with large means.
        total, centred = residuals.sum(), residuals @ (problem.design.to_dense() - self.means)
        at_means = side.intercept + self.means @ side.slopes
        at_means *= abs(at_means) > 1e-12 * (abs(side.intercept) + self.y_scales["n"])
        self._frames = {
            False: (
                np.append(side.intercept, side.slopes),
                np.append(total, centred + total * self.means),
            ),
            True: (np.append(at_means, side.slopes), np.append(total, centred)),
        }
        self.tolerance = ITERATIVE_BOUND

    @classmethod
    def from_context(cls, context: DiagnosisContext, overrides: Settings) -> OptimalityConditions:
        return cls(context, context.apply_data_overrides(overrides), context.candidate)

    def is_satisfied(self, settings: Settings) -> bool:
        return bool(self.compute_violations(settings).max() <= self.tolerance)

    def compute_violations(self, settings: Settings) -> Floats:
        """Return how far each coefficient is from its condition, on the standardised scale."""
        values, gradient, l1, l2 = self.build_point(settings)
        with np.errstate(invalid="ignore"):
            active_violations = np.abs(gradient - l1 * np.sign(values) - l2 * values)
            violations = np.where(
                values != 0, active_violations, np.maximum(np.abs(gradient) - l1, 0)
            )
        return np.nan_to_num(violations / self.units, nan=np.inf, posinf=np.inf)

    def estimate_lambda(self, settings: Settings) -> float:
        """Return the lambda that suits the nonzero coefficients best; NaN if there are none."""
        values, gradient, l1, l2 = self.build_point({**settings, "lambda": 1.0})
        active = values != 0
        subgradient = (
            l1[active] * np.sign(values[active]) + l2[active] * values[active]
        ) / self.units[active]
        with np.errstate(invalid="ignore"):
            return float(
                np.maximum(
                    subgradient
                    @ (gradient[active] / self.units[active])
                    / (subgradient @ subgradient),
                    0,
                )
            )

    def is_centred(self, settings: Settings) -> bool:
        """Return whether `build_point` gives the intercept of the centred columns."""
        has_free_intercept = self.problem.layout.intercept and "intercept" not in settings
        return bool(
            settings.get("centred", has_free_intercept or not self.problem.family.has_intercept)
        )

    def build_point(self, settings: Settings) -> Point:
        has_intercept = self.problem.layout.intercept
        intercept = settings.get("intercept", "free" if has_intercept else "none")
        y_scale = self.y_scales[settings.get("y_scale", "n" if has_intercept else "uncentred")]
        l1, l2 = self._compute_strengths(settings, y_scale)
        scales = self._get_column_scales(settings.get("scale", self._default_scale))
        free = not self.problem.family.has_intercept or intercept == "free"
        intercept_factor = 0.0 if free else 1.0 if intercept == "penalised" else np.inf
        factors, scales = np.append(intercept_factor, self.factors), np.append(1.0, scales)
        kept = np.isfinite(factors) & (scales > 0)
        factors = np.where(kept, factors, 0.0)
        l1s = np.where(kept, l1 * factors * scales, np.inf)
        return Point(*self._frames[self.is_centred(settings)], l1s, l2 * factors * scales**2)

    def _compute_strengths(self, settings: Settings, y_scale: float) -> tuple[float, float]:
        size = settings.get("lambda", 0.0) * settings.get("times", 1.0)
        size *= self.y_scales["n"] if settings.get("lambda_in_y_units") else 1.0
        share = settings.get("alpha", self.alpha)
        size, share = {
            "swapped": (share, size),
            "size": (share, 0.5),
            "half": (size, 0.5),
            "reversed": (size, 1 - share),
        }.get(settings.get("mix", ""), (size, share))
        l1, l2 = size * share, size * (1 - share) / y_scale
        if settings.get("mix") == "converted" and l1:
            l2 = l1 / (l1 + l2) - l1
        return l1, l2

    def _get_column_scales(self, kind: str) -> Floats:
        if kind == "none":
            return np.ones(self.problem.p)
        return self.deviations * (self._correction if kind == "n-1" else 1.0)

    def _compute_y_scales(self) -> dict[str, float]:
        if not self.problem.family.is_least_squares:
            return dict.fromkeys(("n", "n-1", "uncentred", "none"), 1.0)
        spread = float(np.sqrt(self.shares @ (self.target - self.shares @ self.target) ** 2)) or 1.0
        uncentred = float(np.sqrt(self.shares @ self.target**2))
        return {"n": spread, "n-1": spread * self._correction, "uncentred": uncentred, "none": 1.0}

    @property
    def _correction(self) -> float:
        return float(np.sqrt(self.problem.n / (self.problem.n - 1)))
