"""Breiman's non-negative garrote."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.core.method import R_METHODS_DIRECTORY
from selparity.methods.penalised import solvers
from selparity.methods.penalised.paths import CoefficientPath, PathSolver
from selparity.methods.penalties.base import Penalty

if TYPE_CHECKING:
    from selparity.core.problem import Problem
    from selparity.methods.penalised.garrote_paths import GarroteTrainingSet


class Garrote(Penalty):
    """`lambda * sum(factors * c)`, where a slope is `c >= 0` times its unpenalised estimate.

    The `slopes` of `compute_value` and `apply_proximal_step` are these multipliers `c`.
    """

    summary = "the non-negative garrote"
    reference = "glmnet"
    r_script = R_METHODS_DIRECTORY / "other_penalties.R"

    def compute_value(self, slopes: Floats, lambda_: float) -> float:
        if (slopes[self.factors > 0] < 0).any():
            return np.inf
        return lambda_ * float(self.factors[slopes != 0] @ slopes[slopes != 0])

    def apply_proximal_step(self, slopes: Floats, lambda_: float, step: float) -> Floats:
        shrunk = np.maximum(slopes - step * lambda_ * self.factors, 0)
        return np.where(self.factors > 0, shrunk, slopes)

    def make_solver(self, problem: Problem, folds: Ints | None) -> PathSolver[GarroteTrainingSet]:
        from selparity.methods.penalised.garrote_paths import GarroteSolver  # imports numba

        return GarroteSolver(problem, folds, self.factors, self.settings)

    def solve_path(self, training: GarroteTrainingSet, lambdas: Floats) -> CoefficientPath:
        return training.lasso.solve_path(1.0, training.factors, lambdas, False)

    def solve_default_path(
        self, training: GarroteTrainingSet, problem: Problem, row_count: int
    ) -> CoefficientPath:
        return solvers.solve_default_path(
            training.lasso, problem.family, row_count, 1.0, training.factors, training.settings
        )
