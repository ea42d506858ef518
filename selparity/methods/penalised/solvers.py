"""The choice of an elastic-net solver for a problem, and glmnet's default path."""

import numpy as np

from selparity.core.arrays import Flags, Floats, Ints
from selparity.core.family import Family
from selparity.core.problem import Problem
from selparity.methods.penalised.paths import (
    DEFAULT_SETTINGS,
    CoefficientPath,
    ElasticNetTrainingSet,
    PathSettings,
    PathSolver,
)

_MIN_GRID_ALPHA = 1e-3
_NAIVE_UPDATE_COLUMN_COUNT = 500  # glmnet's threshold for type.gaussian="naive"
_NULL_MODEL_LAMBDA = 9.9e35  # finite, so that ridge's first slopes still have a direction


def make_solver(
    problem: Problem, folds: Ints | None, settings: PathSettings = DEFAULT_SETTINGS
) -> PathSolver[ElasticNetTrainingSet]:
    """Return the elastic-net solver for `problem`. Only that solver's kernels are imported."""
    if problem.family.has_classes and problem.design.is_sparse:
        from selparity.methods.penalised.sparse_multinomial import SparseMultinomialSolver

        return SparseMultinomialSolver(problem, folds, settings, make_solver)
    if problem.family.has_classes:
        from selparity.methods.penalised.multinomial_paths import MultinomialSolver

        return MultinomialSolver(problem, folds, settings)
    if problem.design.is_sparse:
        from selparity.methods.penalised.sparse_paths import SparseSolver

        return SparseSolver(problem, folds, settings, make_solver)
    if problem.family.is_least_squares:
        from selparity.methods.penalised.gaussian_paths import GaussianSolver

        return GaussianSolver(problem, folds, settings)
    from selparity.methods.penalised.likelihood_paths import LikelihoodSolver

    return LikelihoodSolver(problem, folds, settings)


def solve_default_path(
    training: ElasticNetTrainingSet,
    family: Family,
    row_count: int,
    alpha: float,
    factors: Floats,
    settings: PathSettings = DEFAULT_SETTINGS,
) -> CoefficientPath:
    """Solve the elastic net on glmnet's grid for `row_count` rows, until glmnet would stop."""
    lambdas = build_default_grid(training, family, row_count, alpha, factors, settings)
    lambda_max, lambdas[0] = lambdas[0], _NULL_MODEL_LAMBDA
    path = training.solve_path(alpha, factors, lambdas, True)
    lambdas[0] = lambda_max
    return CoefficientPath(lambdas[: len(path.lambdas)], *path[1:])


def build_default_grid(
    training: ElasticNetTrainingSet,
    family: Family,
    row_count: int,
    alpha: float,
    factors: Floats,
    settings: PathSettings,
) -> Floats:
    # glmnet starts ridge's grid without the unpenalised columns, except in small linear models.
    is_small_linear = family.is_least_squares and len(factors) < _NAIVE_UPDATE_COLUMN_COUNT
    excludes_unpenalised = alpha == 0 and not is_small_linear
    grid_factors = np.where(factors == 0, np.inf, factors) if excludes_unpenalised else factors
    lambda_max = training.compute_lambda_max(grid_factors) / max(alpha, _MIN_GRID_ALPHA)
    return settings.build_grid(lambda_max, row_count, len(factors))


def fit_unpenalised(training: ElasticNetTrainingSet, is_included: Flags) -> CoefficientPath:
    """Return the unpenalised fit of the included columns, as a path of one point."""
    return training.solve_path(1.0, np.where(is_included, 1.0, np.inf), np.zeros(1), False)
