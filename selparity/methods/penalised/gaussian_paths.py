"""Elastic net paths and held-out errors for a Gaussian response."""

from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.core.fits import Status
from selparity.core.path_stop_rule import NEVER, PathStopRule
from selparity.core.problem import Batch, Problem
from selparity.families.gaussian import GAUSSIAN
from selparity.kernels.elastic_net.batch import fit_batch
from selparity.kernels.elastic_net.design import LOWER, UNIT, UPPER
from selparity.kernels.elastic_net.path import CAPACITY_EXCEEDED, FINISHED, solve_path
from selparity.kernels.elastic_net.refinement import MAX_UNREFINED_SLOPE, refine_slopes
from selparity.kernels.elastic_net.standardise import (
    SCALE,
    WITH_Y,
    compute_exact_centre,
    compute_max_gradient,
    compute_mean_squared_errors,
    compute_row_products,
    standardise_columns,
    standardise_gram,
    to_data_scale,
)
from selparity.methods.penalised.paths import CoefficientPath, FitRefusedError, PathSettings
from selparity.methods.threads import map_in_threads

if TYPE_CHECKING:
    from selparity.methods.penalised.gaussian_dual import DualSolver

_MAX_ALWAYS_TALL_COLUMNS = 100  # their Gram matrix is small for any row count
_MAX_EARLY_DUAL_ALPHA = 0.9
_MAX_CACHED_CELLS = 1 << 22
_WARM_START_RATIOS = 0.8 ** np.arange(1, 30)


def is_wide(n: int, p: int) -> bool:
    return p > max(n, _MAX_ALWAYS_TALL_COLUMNS)


def _get_max_active_df(alpha: float, row_count: int) -> int:
    """Return the measured size beyond which the dual costs less than the active set."""
    return int((0.3 + 2 * alpha) * row_count) + 64


def solve_batch(
    batch: Batch, alpha: float, factors: Floats, lambda_: float
) -> tuple[Floats, Floats] | None:
    """Return every problem's intercept and slopes, or None if one needs `GaussianSolver`."""
    if is_wide(batch.n, batch.p):
        return None
    y = batch.y if batch.offset is None else batch.y - batch.offset
    weights = np.empty((len(batch), 0)) if batch.weights is None else batch.weights
    intercepts, slopes, is_fitted = fit_batch(
        batch.design.to_dense(), y, weights, batch.layout.intercept, factors, alpha, lambda_
    )
    return (intercepts, slopes) if np.count_nonzero(is_fitted) == len(batch) else None


class GaussianSolver:
    def __init__(self, problem: Problem, folds: Ints | None, settings: PathSettings) -> None:
        self.settings = settings
        self.X, self.intercept = problem.design.to_dense(), problem.layout.intercept
        self.y = problem.y if problem.offset is None else problem.y - problem.offset
        self.weights = np.empty(0) if problem.weights is None else problem.weights
        self.folds = np.ones(problem.n, np.int64) if folds is None else folds
        self.wide = is_wide(problem.n, problem.p)
        self._fold_count = 1 if folds is None else int(folds.max())
        self._fold_products: dict[int, Floats] = {}
        # Reading such a fold's rows costs less than forming their products.
        self.has_short_folds = is_wide(problem.n // self._fold_count, problem.p)

    def get_training_set(self, fold: int) -> "GaussianTrainingSet":
        return GaussianTrainingSet(self, fold)

    def get_fold_rows(self, fold: int) -> Ints:
        return (self.folds == fold).nonzero()[0]

    def get_training_rows(self, fold: int) -> Ints:
        """Return the training rows of positive weight."""
        rows = (self.folds != fold).nonzero()[0]
        rows = rows[self.weights[rows] > 0] if len(self.weights) else rows
        if not len(rows):
            raise FitRefusedError(Status.CONSTANT_RESPONSE)
        return rows

    def standardise_fold(self, fold: int) -> tuple[Floats, Floats]:
        """Return a training set's columns if the data are wide, else its Gram matrix."""
        if self.wide:
            rows = self.get_training_rows(fold)
            return standardise_columns(self.X, self.y, self.weights, rows, self.intercept)
        total, part = self._total_products, self.get_fold_products(fold)
        gram, moments, accurate = standardise_gram(total, part, self.centre, self.intercept)
        if not accurate:
            data = self.X, self.y, self.weights, self.get_training_rows(fold)
            centre = compute_exact_centre(*data)
            products = compute_row_products(*data, centre)
            gram, moments, _ = standardise_gram(products, 0 * products, centre, self.intercept)
        return gram, moments

    def get_fold_products(self, fold: int) -> Floats:
        """Return the cross-products of [X y 1] on a fold's rows."""
        part = self._fold_products.get(fold)
        if part is None:
            part = compute_row_products(
                self.X, self.y, self.weights, self.get_fold_rows(fold), self.centre
            )
            is_reused = not self.has_short_folds
            if is_reused and part.size * len(self._fold_products) < _MAX_CACHED_CELLS:
                self._fold_products[fold] = part
        return part

    @cached_property
    def centre(self) -> Floats:
        return compute_exact_centre(self.X, self.y, self.weights, self.get_training_rows(0))

    @cached_property
    def _total_products(self) -> Floats:
        if self.has_short_folds:
            rows = np.arange(len(self.y))
            return compute_row_products(self.X, self.y, self.weights, rows, self.centre)
        total = np.zeros((len(self.centre) + 1,) * 2)
        folds = range(1, self._fold_count + 1)
        for part in map_in_threads(self.get_fold_products, folds, self.X.size // len(folds)):
            total += part
        return total


class GaussianTrainingSet:
    def __init__(self, data: GaussianSolver, fold: int) -> None:
        self._data, self._fold = data, fold
        self._matrix, self._moments = data.standardise_fold(fold)
        self._y_scale = float(self._moments[SCALE, -1])
        if self._y_scale == 0:
            raise FitRefusedError(Status.CONSTANT_RESPONSE)
        self._constraints = self._build_constraints()

    def _build_constraints(self) -> Floats:
        """Return the kernel's `constraints`, for standardised slopes."""
        settings = self._data.settings
        if settings.standardize and not settings.has_limits:
            return np.empty((0, self._moments.shape[1] - 1))
        scales = self._moments[SCALE, :-1]
        scales = np.where(scales > 0, scales, 1.0)
        limits = np.array(settings.get_limits(len(scales))) * (self._y_scale / scales)
        return np.vstack([np.ones_like(scales) if settings.standardize else scales, limits])

    def _has_unpenalised_limit(self, factors: Floats) -> bool:
        limits = self._constraints[LOWER : UPPER + 1]
        return bool(len(limits) and np.isfinite(limits[:, factors == 0]).any())

    def compute_lambda_max(self, factors: Floats) -> float:
        gradient = self._moments[WITH_Y]
        if np.count_nonzero(factors) < len(factors):
            unpenalised = (factors == 0).nonzero()[0]
            products = self._matrix[unpenalised]
            products = (
                products @ self._matrix.T if self._data.wide else products[:, : len(gradient)]
            )
            if self._has_unpenalised_limit(factors):
                null_factors = np.where(factors == 0, 0.0, np.inf)
                slopes = self._solve_standardised(1.0, null_factors, np.ones(1), NEVER)[0]
                slopes = slopes[0, unpenalised]
            else:
                gram = products[:, unpenalised]
                slopes = np.linalg.lstsq(gram, gradient[unpenalised], rcond=1e-13)[0]
            gradient = gradient - slopes @ products
        if len(self._constraints):
            factors = factors * self._constraints[UNIT]
        return compute_max_gradient(gradient, factors) / self._y_scale

    def solve_path(
        self, alpha: float, factors: Floats, lambdas: Floats, stop_early: bool
    ) -> CoefficientPath:
        settings, constraints = self._data.settings, self._constraints
        rule = settings.get_stop_rule(GAUSSIAN) if stop_early else NEVER
        scaled = lambdas * self._y_scale
        if not self._data.wide or lambdas[-1] == 0:
            slopes, explained = self._solve_standardised(alpha, factors, scaled, rule)
        elif alpha == 0 and not settings.has_limits:
            slopes, explained = self._make_dual_solver(factors).solve_ridge_path(scaled, rule)
        else:
            warm_start = self._build_warm_start_grid(alpha, factors, lambdas[0])
            solution = self._solve_standardised(alpha, factors, np.append(warm_start, scaled), rule)
            slopes, explained = (part[len(warm_start) :] for part in solution)
        data = self._data
        if not (self._fold or data.wide) and np.abs(slopes).max(initial=0) > MAX_UNREFINED_SLOPE:
            rows = data.get_training_rows(0)
            columns, _ = standardise_columns(data.X, data.y, data.weights, rows, data.intercept)
            refine_slopes(columns, slopes, factors, constraints, alpha, scaled)
        intercepts = to_data_scale(slopes, self._moments)
        settings.snap_to_limits(slopes)
        path = CoefficientPath(lambdas[: len(slopes)], intercepts, slopes, explained)
        return path.compress_slopes()

    def _build_warm_start_grid(self, alpha: float, factors: Floats, first: float) -> Floats:
        """Return lambdas above `first`; one large step would add many columns and remove them."""
        lambdas = self.compute_lambda_max(factors) / max(alpha, 0.1) * _WARM_START_RATIOS
        return lambdas[lambdas > first] * self._y_scale

    def _solve_standardised(
        self, alpha: float, factors: Floats, lambdas: Floats, rule: PathStopRule
    ) -> tuple[Floats, Floats]:
        # The lasso has at most one active column per row; beyond `capacity`, the dual is cheaper.
        capacity = min(len(factors), (1 if alpha == 1 else 2) * self._matrix.shape[1] + 64)
        if self._data.wide and alpha <= _MAX_EARLY_DUAL_ALPHA and lambdas[-1] > 0:
            capacity = min(capacity, _get_max_active_df(alpha, self._matrix.shape[1]))
        if self._has_unpenalised_limit(factors):  # which the dual cannot impose
            capacity = len(factors)
        slopes, explained, outcome = solve_path(
            self._matrix,
            self._data.wide,
            self._moments,
            factors,
            self._constraints,
            alpha,
            lambdas,
            rule,
            capacity,
        )
        solution = (slopes, explained) if outcome == FINISHED else None
        if outcome == CAPACITY_EXCEEDED and lambdas[-1] > 0:
            dual = self._make_dual_solver(factors)
            solution = dual.extend_path(slopes, explained, alpha, lambdas, rule, self._fold > 0)
        if solution is None:
            raise FitRefusedError(Status.NO_CONVERGENCE, "the elastic net did not converge")
        return solution

    def _make_dual_solver(self, factors: Floats) -> "DualSolver":
        from selparity.methods.penalised.gaussian_dual import DualSolver  # imports its kernels

        return DualSolver(self._matrix, factors, self._constraints)

    def compute_held_out_loss(
        self, intercepts: Floats, slopes: Floats, by_row: bool
    ) -> tuple[Floats, Floats]:
        data = self._data
        if not (by_row or data.has_short_folds):
            products = data.get_fold_products(self._fold)
            return compute_mean_squared_errors(products, data.centre, intercepts, slopes), products[
                -1, -1:
            ]
        rows = data.get_fold_rows(self._fold)
        weights = data.weights[rows] if len(data.weights) else np.ones(len(rows))
        losses = (data.y[rows, None] - intercepts - data.X[rows] @ slopes.T) ** 2
        if by_row:
            return losses, weights
        weight = weights.sum(keepdims=True)
        return (weights @ losses)[None] / (weight[0] or 1.0), weight
