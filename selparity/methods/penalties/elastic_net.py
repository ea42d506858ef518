"""The elastic net, the lasso and ridge, as glmnet defines them."""

from __future__ import annotations

from typing import TYPE_CHECKING, ClassVar

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.core.method import ALL_FAMILIES, MethodSpec
from selparity.core.options import Option, make_number_parser
from selparity.methods.penalised import solvers
from selparity.methods.penalised.path_options import DFMAX, GRID_OPTIONS, SOLVER_OPTIONS
from selparity.methods.penalised.paths import CoefficientPath, ElasticNetTrainingSet, PathSolver
from selparity.methods.penalties.base import Penalty, get_penalty_type

if TYPE_CHECKING:
    from selparity.core.problem import Batch, Problem


class ElasticNet(Penalty):
    """`lambda * sum(factors * (alpha * |b| + (1 - alpha) * b^2 / 2))`.

    For a linear model, as in glmnet, the response is standardised too: `b` and `lambda` are both
    divided by its standard deviation. The path solvers read only `alpha` and `factors`, so a
    penalty with another formula must subclass `Penalty`.

    Examples
    --------
    >>> from selparity.core.problem import Layout
    >>> penalty = ElasticNet(Layout.from_columns("ab"), np.ones(2), {"alpha": 1.0})
    >>> penalty.apply_proximal_step(np.array([2.0, 0.3]), lambda_=0.5, step=1.0).tolist()
    [1.5, 0.0]
    """

    summary = "the elastic net"
    reference = "glmnet"
    options: ClassVar[tuple[Option, ...]] = (
        Option("alpha", make_number_parser(0, 1), 0.5, "the lasso's share of the penalty"),
        *SOLVER_OPTIONS,
    )
    grid_options = (*GRID_OPTIONS, DFMAX)
    families = ALL_FAMILIES
    default_alpha: ClassVar[float] = 0.5
    has_grid_per_fold = True

    @property
    def alpha(self) -> float:
        return float(self.parameters.get("alpha", self.default_alpha))

    def compute_value(self, slopes: Floats, lambda_: float) -> float:
        values = self.alpha * np.abs(slopes) + (1 - self.alpha) * slopes**2 / 2
        return lambda_ * float(self.factors[slopes != 0] @ values[slopes != 0])

    def apply_proximal_step(self, slopes: Floats, lambda_: float, step: float) -> Floats:
        is_included = self.factors < np.inf
        weights = step * lambda_ * np.where(is_included, self.factors, 0.0)
        thresholded = slopes - np.clip(slopes, -self.alpha * weights, self.alpha * weights)
        return is_included * thresholded / (1 + (1 - self.alpha) * weights)

    def make_solver(
        self, problem: Problem, folds: Ints | None
    ) -> PathSolver[ElasticNetTrainingSet]:
        return solvers.make_solver(problem, folds, self.settings)

    def solve_path(self, training: ElasticNetTrainingSet, lambdas: Floats) -> CoefficientPath:
        return training.solve_path(self.alpha, self.factors, lambdas, False)

    def solve_default_path(
        self, training: ElasticNetTrainingSet, problem: Problem, row_count: int
    ) -> CoefficientPath:
        path = solvers.solve_default_path(
            training, problem.family, row_count, self.alpha, self.factors, self.settings
        )
        return self.settings.truncate_path(path)

    def has_approximate_paths(self, problem: Problem) -> bool:
        return problem.design.is_sparse and self.alpha > 0

    def estimate_deviance_curve(
        self, problem: Problem, folds: Ints
    ) -> tuple[Floats, Floats] | None:
        from selparity.methods.penalised import sparse_estimates  # imports numba

        arguments = problem, folds, self.alpha, self.factors, self.settings
        return sparse_estimates.estimate_deviance_curve(*arguments)

    def solve_batch(self, batch: Batch, lambda_: float) -> tuple[Floats, Floats] | None:
        settings = self.settings
        if batch.design.is_sparse or not batch.family.is_least_squares:
            return None
        if settings.has_limits or not settings.standardize:
            return None
        from selparity.methods.penalised.gaussian_paths import solve_batch  # imports numba

        return solve_batch(batch, self.alpha, self.factors, lambda_)


class Lasso(ElasticNet):
    summary = "the lasso"
    options: ClassVar[tuple[Option, ...]] = SOLVER_OPTIONS
    default_alpha = 1.0


class Ridge(ElasticNet):
    summary = "ridge"
    options: ClassVar[tuple[Option, ...]] = SOLVER_OPTIONS
    default_alpha = 0.0


def is_elastic_net(spec: MethodSpec) -> bool:
    """Return whether a method's penalty is the elastic net or one of its special cases."""
    penalty_type = get_penalty_type(spec)
    return penalty_type is not None and issubclass(penalty_type, ElasticNet)
