"""An estimate of a sparse elastic net's cross-validated deviance, from all folds at once."""

from dataclasses import replace

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.core.path_stop_rule import NEVER
from selparity.core.problem import Problem
from selparity.kernels.float32_simd import IS_SUPPORTED, LANE_COUNT
from selparity.kernels.jit import is_interpreted
from selparity.kernels.sparse.fold_descent import estimate_deviances
from selparity.kernels.sparse.fold_lanes import FoldData, allocate_fold_lanes
from selparity.methods.penalised.paths import PathSettings
from selparity.methods.penalised.solvers import build_default_grid, make_solver
from selparity.methods.penalised.sparse_paths import SparseSolver


def estimate_deviance_curve(
    problem: Problem, folds: Ints, alpha: float, factors: Floats, settings: PathSettings
) -> tuple[Floats, Floats] | None:
    """Return the default grid and its mean deviances, or None if another solver is needed."""
    family = problem.family
    has_kernel = family.has_row_likelihood and not family.has_classes and problem.layout.intercept
    if not (has_kernel and IS_SUPPORTED) or is_interpreted():
        return None
    data, lambdas, y_scale = _build_fold_data(problem, folds, alpha, factors, settings)
    levels, deviances = lambdas / lambdas[0], np.zeros(len(lambdas))
    for first in range(0, len(data.lasso_shares), LANE_COUNT):
        if not estimate_deviances(allocate_fold_lanes(data, first), levels, deviances):
            return None
    return lambdas, deviances * y_scale**2 / len(data.y)


def _build_fold_data(
    problem: Problem, folds: Ints, alpha: float, factors: Floats, settings: PathSettings
) -> tuple[FoldData, Floats, float]:
    """Return the data, the default grid and the scale of the response.

    The mean weight and the first lambda become 1, for the range of single precision.
    """
    solver = SparseSolver(problem, folds, replace(settings, is_approximate=True), make_solver)
    whole = solver.get_training_set(0)
    lambdas = build_default_grid(whole, problem.family, problem.n, alpha, factors, settings)
    request = whole.build_request(alpha, factors, lambdas / whole.y_scale, NEVER)
    training_sets = map(solver.get_training_set, range(1, int(folds.max()) + 1))
    weight_sums, y_scales = np.array([(t.weights.sum(), t.y_scale) for t in training_sets]).T
    shares, unit = weight_sums / whole.weights.sum(), request.lambdas[0] / whole.weights.mean()
    sample, rows, lasso = whole.sample, whole.rows, unit * request.lasso
    data = FoldData(
        sample.row_kernel, request.is_quadratic, settings.standardize, request.tolerance,
        whole.columns, sample.y[0, rows], whole.weights / whole.weights.mean(),
        sample.offset[0, rows], folds[rows].astype(np.int64) - 1,
        lasso, unit * request.ridge, lasso[lasso > 0].min(),
        shares, shares * whole.y_scale / y_scales,
    )  # fmt: skip
    return data, lambdas, whole.y_scale
