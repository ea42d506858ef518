"""Elastic-net paths and held-out losses for sparse predictors."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy.sparse import csr_array

from selparity.core.arrays import Flags, Floats, Ints
from selparity.core.design_matrix import DenseMatrix
from selparity.core.fits import Status
from selparity.core.path_stop_rule import NEVER, PathStopRule
from selparity.core.problem import Batch, Layout, Problem
from selparity.kernels.likelihood.gaussian import GAUSSIAN_ROWS
from selparity.kernels.likelihood.sample import Sample
from selparity.kernels.sparse.columns import SparseColumns, scale_columns
from selparity.kernels.sparse.path import SparsePathRequest, solve_sparse_path
from selparity.methods.likelihood import build_response_sample, compute_fold_deviances
from selparity.methods.penalised.paths import (
    CoefficientPath,
    ElasticNetTrainingSet,
    FitRefusedError,
    PathSettings,
    PathSolver,
)

_TOLERANCE = 1e-11  # of the standardised slopes' estimated error
_FOLD_TOLERANCE = 1e-8
_APPROXIMATE_TOLERANCE = 0.08  # of the violations that `SparsePathRequest` defines
_MIN_GRADIENT = 1e-14  # per unit of weight; a smaller one is rounding error
_DUPLICATE_TOLERANCE = 1e-11
_COX_BLOCK_SIZE = 4  # lambdas that are scored together

_SolverFactory = Callable[[Problem, Ints | None, PathSettings], PathSolver[ElasticNetTrainingSet]]


class SparseSolver:
    """`make_dense_solver` fits unpenalised models, on a dense copy of their columns alone."""

    def __init__(
        self,
        problem: Problem,
        folds: Ints | None,
        settings: PathSettings,
        make_dense_solver: _SolverFactory,
    ) -> None:
        self.problem, self.folds, self.settings = problem, folds, settings
        self.make_dense_solver = make_dense_solver
        self.sample = self._build_sample(problem)
        self.probes = np.random.default_rng(0).normal(size=(2, problem.n))

    def get_training_set(self, fold: int) -> "SparseTrainingSet":
        return SparseTrainingSet(self, fold)

    def _build_sample(self, problem: Problem) -> Sample:
        """Return the problem's sample without its columns."""
        rows = GAUSSIAN_ROWS if problem.family.is_least_squares else None
        return build_response_sample(Batch.from_problem(problem), merge_times=False, rows=rows)


class SparseTrainingSet:
    def __init__(self, solver: SparseSolver, fold: int) -> None:
        self._solver, self._fold, self._problem = solver, fold, solver.problem
        sample, family = solver.sample, solver.problem.family
        order = sample.order[0]
        is_held_out = np.zeros(len(order), np.bool_)
        if solver.folds is not None:
            is_held_out = solver.folds[order] == fold
        self._training_rows, self._held_out = order[~is_held_out], order[is_held_out]
        self.rows = self._training_rows[sample.weights[0, self._training_rows] > 0]
        if not len(self.rows):
            has_events = family.has_row_likelihood
            raise FitRefusedError(Status.CONSTANT_RESPONSE if has_events else Status.NO_EVENTS)
        self.weights = sample.weights[0, self.rows]
        self._is_shift_invariant = sample.intercept or not family.has_intercept
        self.sample, self._y_mean, self.y_scale = sample, 0.0, 1.0
        if family.is_least_squares:  # glmnet standardises the response too
            y = (sample.y - sample.offset)[0]
            (mean,), (deviation,) = DenseMatrix(y[self.rows, None]).compute_moments(self.weights)
            self._y_mean = mean * sample.intercept
            self.y_scale = float(np.hypot(deviation, mean - self._y_mean))
            if self.y_scale == 0:
                raise FitRefusedError(Status.CONSTANT_RESPONSE)
            standardised = (y[None] - self._y_mean) / self.y_scale
            self.sample = sample._replace(y=standardised, offset=np.zeros_like(standardised))

    def compute_lambda_max(self, factors: Floats) -> float:
        request = self.build_request(1.0, factors, np.empty(0), NEVER)
        gradient = np.abs(self._run_kernel(request)[1])
        is_counted = (request.lasso > 0) & (gradient > _MIN_GRADIENT * self.weights.sum())
        return float((gradient[is_counted] / request.lasso[is_counted]).max(initial=0)) * (
            self.y_scale
        )

    def solve_path(
        self, alpha: float, factors: Floats, lambdas: Floats, stop_early: bool
    ) -> CoefficientPath:
        penalised = lambdas[lambdas > 0]
        if not len(penalised):
            return self._fit_unpenalised(alpha, factors)
        settings = self._solver.settings
        rule = settings.get_stop_rule(self._problem.family) if stop_early else NEVER
        request = self.build_request(alpha, factors, penalised / self.y_scale, rule)
        path = self._run_kernel(request)[0]
        path = path._replace(lambdas=penalised[: len(path.lambdas)])
        if len(path.lambdas) < len(penalised) or len(penalised) == len(lambdas):
            return path
        path, last = path.densify_slopes(), self._fit_unpenalised(alpha, factors)
        return CoefficientPath(*map(np.concatenate, zip(path, last, strict=True)))

    def compute_held_out_loss(
        self, intercepts: Floats, slopes: Floats, by_row: bool
    ) -> tuple[Floats, Floats]:
        vars(self).pop("columns", None)  # frees the scaled copy, which scoring does not need
        design, rows = self._problem.design, (self._training_rows, self._held_out)

        def predict_rows(rows: Ints) -> Floats:
            return design.take(rows).multiply(slopes) + intercepts[:, None]

        if self._problem.family.has_row_likelihood:
            return compute_fold_deviances(self._solver.sample, *rows, predict_rows, by_row)
        # A partial likelihood needs the predictors of all rows, which outweigh the matrix.
        losses = []
        for first in range(0, len(intercepts), _COX_BLOCK_SIZE):
            predictors = design.multiply(slopes[first : first + _COX_BLOCK_SIZE])
            take_rows = partial(np.take, predictors, axis=1)
            loss, weight = compute_fold_deviances(self._solver.sample, *rows, take_rows, by_row)
            losses.append(loss)
        return np.hstack(losses), weight

    @cached_property
    def columns(self) -> SparseColumns:
        matrix, row_indices = self._problem.design.get_values(), np.full(self._problem.n, -1)
        row_indices[self.rows] = np.arange(len(self.rows))
        return scale_columns(
            matrix.indptr, matrix.indices, matrix.data,
            row_indices, self.weights, self._is_shift_invariant,
        )  # fmt: skip

    def build_request(
        self, alpha: float, factors: Floats, lambdas: Floats, rule: PathStopRule
    ) -> SparsePathRequest:
        settings, family, scales = self._solver.settings, self._problem.family, self.columns.scales
        if not (family.is_least_squares or factors.all()):
            self._fit_unpenalised(
                1.0, np.where(factors == 0, 0.0, np.inf)
            )  # refuses infinite estimates
        is_included = (scales > 0) & (factors < np.inf)
        scales = np.where(is_included, scales, 1.0)
        units = 1.0 if settings.standardize else 1 / scales
        weighted = np.where(is_included, factors, 0.0) * self.weights.sum() * units
        lasso = np.where(is_included, alpha * weighted, np.inf)
        ridge = (1 - alpha) * weighted * units
        lower, upper = (side * scales / self.y_scale for side in settings.get_limits(len(scales)))
        is_candidate = is_included & (ridge == 0) & ((factors == 0) | bool(len(lambdas)))
        if is_candidate.any():
            self._exclude_duplicates(lasso, is_candidate, lower, upper)
        tolerance = _FOLD_TOLERANCE if self._fold else _TOLERANCE
        tolerance = _APPROXIMATE_TOLERANCE if settings.is_approximate else tolerance
        return SparsePathRequest(
            lasso, ridge, lower, upper, lambdas, rule, tolerance,
            settings.is_approximate, family.is_least_squares, 1,
        )  # fmt: skip

    def _exclude_duplicates(
        self, lasso: Floats, is_candidate: Flags, lower: Floats, upper: Floats
    ) -> None:
        """Of standardised columns that are equal up to sign, keep the first of least penalty.

        The lasso cannot tell them apart. Columns are compared by their products with two vectors.
        """
        is_training, probes = np.zeros(self._problem.n), self._solver.probes
        is_training[self.rows] = 1
        means = self._is_shift_invariant * (probes @ is_training)[:, None] / len(self.rows)
        probes = (probes - means) * is_training
        columns = np.flatnonzero(is_candidate)
        keys = self._problem.design.multiply_transposed(probes)[:, columns]
        keys /= self.columns.scales[columns] * np.sqrt(len(self.rows))
        signs = np.sign(keys[0])
        order = np.argsort(np.abs(keys[0]))
        keys = (keys * signs)[:, order]
        is_repeat = (np.abs(np.diff(keys)) <= _DUPLICATE_TOLERANCE).all(axis=0)
        edges = np.flatnonzero(np.diff(is_repeat, prepend=False, append=False))
        for first, last in edges.reshape(-1, 2):
            group = columns[order[first : last + 1]]
            kept = group[np.lexsort((group, lasso[group]))][0]
            if np.isinf(lower[kept]) and np.isinf(upper[kept]):
                lasso[group[group != kept]] = np.inf

    def _run_kernel(self, request: SparsePathRequest) -> tuple[CoefficientPath, Floats]:
        """Return what `run_kernel` does, on the scale of the response."""
        path, gradient = run_kernel(self.sample, self.rows, self.columns, request)
        slopes: Any = path.slopes
        slopes.data *= self.y_scale
        if self._solver.settings.has_limits:  # undoing the scaling can exceed a limit by rounding
            lower, upper = self._solver.settings.get_limits(self._problem.p)
            np.clip(slopes.data, lower[slopes.indices], upper[slopes.indices], out=slopes.data)
        path = path._replace(intercepts=self._y_mean + self.y_scale * path.intercepts)
        is_mostly_zero = 2 * slopes.nnz < math.prod(slopes.shape)
        return path if is_mostly_zero else path.densify_slopes(), gradient

    def _fit_unpenalised(self, alpha: float, factors: Floats) -> CoefficientPath:
        """Use the dense solver, which detects aliased columns and infinite estimates.

        Apart from exclusions, the penalty only decides how a multinomial model is centred.
        """
        problem, settings, is_included = self._problem, self._solver.settings, factors < np.inf
        columns = np.flatnonzero(is_included) if is_included.any() else np.zeros(1, np.int64)
        layout = Layout.from_columns(list(map(str, columns)), intercept=problem.layout.intercept)
        design = DenseMatrix(problem.design.take_columns(columns).to_dense())
        if settings.has_limits:
            lower, upper = (side[columns] for side in settings.get_limits(problem.p))
            settings = replace(settings, lower_limits=lower, upper_limits=upper)
        solver = self._solver.make_dense_solver(
            replace(problem, design=design, layout=layout), self._solver.folds, settings
        )
        training = solver.get_training_set(self._fold)
        fit = training.solve_path(alpha, factors[columns], np.zeros(1), False)
        slopes = np.zeros((*fit.intercepts.shape, problem.p))
        slopes[..., columns] = fit.slopes
        return fit._replace(slopes=slopes)


def run_kernel(
    sample: Sample, rows: Ints, columns: SparseColumns, request: SparsePathRequest
) -> tuple[CoefficientPath, Floats]:
    """Return a path with CSR slopes, and the gradient at the fit of the unpenalised columns."""
    count, p = len(request.lambdas), len(request.lasso)
    intercepts, starts = np.empty(count), np.empty(count + 1, np.int64)
    explained, gradient = np.empty(count), np.empty(p)
    status, count, indices, values = solve_sparse_path(
        sample, rows, columns, request, intercepts, starts, explained, gradient
    )
    if status != Status.OK:
        raise FitRefusedError(Status(status))
    size = starts[count]
    pointers = starts[: count + 1].astype(np.int32 if size < 2**31 else np.int64)
    slopes = csr_array((values[:size], indices[:size], pointers), (count, p))
    path = CoefficientPath(request.lambdas[:count], intercepts[:count], slopes, explained[:count])
    return path, gradient
