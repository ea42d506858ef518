"""The adaptive lasso, whose penalty factors come from cross-validated ridge."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from selparity.core.arrays import Ints
from selparity.core.method import SINGLE_PREDICTOR_FAMILIES
from selparity.methods.penalised.paths import PathSettings, rescale_penalty_factors
from selparity.methods.penalised.penalty_factors import expand_penalty_factors
from selparity.methods.penalties.base import Penalty
from selparity.methods.penalties.elastic_net import Lasso, Ridge

if TYPE_CHECKING:
    from selparity.core.problem import Problem

_MIN_RELATIVE_SLOPE = 1e-7  # a smaller ridge slope is rounding error


class AdaptiveLasso(Lasso):
    summary = "the adaptive lasso"
    families = SINGLE_PREDICTOR_FAMILIES

    def adapt_to_problem(self, problem: Problem, folds: Ints | None) -> Penalty:
        """Divide the factors by the magnitudes of ridge's slopes at lambda.min.

        The slopes are on the scale that is penalised. No other option applies to the ridge fit.
        """
        from selparity.methods.tuning.validation_curves import cross_validate  # imports numba

        assert folds is not None
        settings = PathSettings(standardize=self.settings.standardize)
        ridge = cross_validate(problem, folds, Ridge(self.layout, self.factors, {}, settings))
        _, deviations = problem.design.compute_moments(problem.prior_weights)
        slopes = np.abs(ridge.path.get_slopes(ridge.best))
        magnitudes = slopes * deviations
        factors = expand_penalty_factors(self.parameters.get("penalty_factor"), self.layout)
        is_penalised = factors > 0
        is_kept = magnitudes >= _MIN_RELATIVE_SLOPE * magnitudes[is_penalised].max()
        adapted = np.where(is_penalised, np.inf, 0.0)
        np.divide(
            factors, magnitudes if settings.standardize else slopes, out=adapted, where=is_kept
        )
        return self.with_factors(rescale_penalty_factors(adapted))
