"""Elastic-net paths of multinomial models, in glmnet's symmetric parameterisation.

Intercepts are (lambdas, classes), and slopes (lambdas, classes, columns).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.core.design_matrix import DenseMatrix
from selparity.core.fits import Status
from selparity.core.limits import MAX_CELLS
from selparity.core.path_stop_rule import NEVER, PathStopRule
from selparity.core.problem import Problem
from selparity.kernels.multinomial.descent import CAPACITY_EXCEEDED, ClassDescent
from selparity.kernels.multinomial.path import allocate_descent, solve_multinomial_path
from selparity.methods.penalised.multinomial_rows import (
    build_targets,
    compute_class_losses,
    require_no_limits,
)
from selparity.methods.penalised.multinomial_separation import has_finite_estimates
from selparity.methods.penalised.paths import CoefficientPath, FitRefusedError, PathSettings
from selparity.methods.penalised.row_space import find_row_space
from selparity.runtime.blas import limit_blas_threads

_TOLERANCE = 1e-10  # on the last step of the standardised slopes, which is then taken too
_FOLD_TOLERANCE = 1e-7
_TYPICAL_MAX_Z_SCORE = 5.0
_MIN_TOLERANCE = 1e-13
_INITIAL_CAPACITY = 520
_MAX_ACTIVE_COUNT = 5_000  # the information and its inverse then take 600 MB
# With fewer columns or less ridge, the active set is small enough to be the faster solver.
_MIN_DUAL_COLUMNS, _MIN_DUAL_COLUMNS_PER_ROW, _MAX_DUAL_ALPHA = 50, 0.7, 0.2
_MAX_SMALL_RIDGE_SIZE = 700  # coefficients, for which the same holds
_GRADIENT_ROUNDING = 1e-14
_NO_LAMBDAS = np.empty(0)


class MultinomialSolver:
    def __init__(self, problem: Problem, folds: Ints | None, settings: PathSettings) -> None:
        require_no_limits(settings)
        self.problem, self.settings, self._folds = problem, settings, folds
        self.X = problem.design.to_dense()
        self.weights = np.ones(problem.n) if problem.weights is None else problem.weights

    def get_training_set(self, fold: int) -> "_TrainingSet":
        is_held_out = np.zeros(self.problem.n, np.bool_)
        if fold and self._folds is not None:
            is_held_out = self._folds == fold
        rows = np.flatnonzero(~is_held_out & (self.weights > 0))
        return _TrainingSet(self, rows, np.flatnonzero(is_held_out))


def _compute_penalty_centres(values: Floats, alpha: float) -> Floats:
    """Return the shift of each row that minimises its elastic-net penalty.

    It is the median of the row and of the stationary points between its values. The lasso may
    have an interval of minima, of which this is the midpoint.
    """
    count = values.shape[1]
    if alpha < 1:
        offsets = np.linspace(-1, 1, count + 1) * alpha / (1 - alpha)
        values = np.hstack([values, values.mean(axis=1, keepdims=True) + offsets])
    ordered, middle = np.sort(values), (values.shape[1] - 1) // 2
    return (ordered[:, middle, None] + ordered[:, -1 - middle, None]) / 2


@dataclass(frozen=True)
class _Columns:
    """The columns of a training set that can enter, on the scale of the kernel."""

    indices: Ints
    vectors: Floats  # (1 + columns, rows), with the intercept's first
    centres: Floats
    scales: Floats
    factors: Floats
    units: Floats  # a coefficient times its unit is penalised


class _TrainingSet:
    def __init__(self, solver: MultinomialSolver, rows: Ints, held_out: Ints) -> None:
        self._solver, self._held_out, self._X = solver, held_out, solver.X[rows]
        self._has_intercept = solver.problem.layout.intercept
        self._shares = solver.weights[rows] / solver.weights[rows].sum()
        self._targets = build_targets(solver.problem, rows, self._shares)
        self._means, self._deviations = DenseMatrix(self._X).compute_moments(self._shares)

    def compute_lambda_max(self, factors: Floats) -> float:
        columns = self._standardise_columns(factors)
        descent = self._fit_unpenalised(columns.vectors, columns.factors * columns.units)
        is_penalised = (descent.lasso > 0) & (descent.bound > _GRADIENT_ROUNDING)
        return float((descent.bound[is_penalised] / descent.lasso[is_penalised]).max(initial=0))

    def solve_path(
        self, alpha: float, factors: Floats, lambdas: Floats, stop_early: bool
    ) -> CoefficientPath:
        columns, positive = self._standardise_columns(factors), lambdas[lambdas > 0]
        lasso = alpha * columns.factors * columns.units
        ridge = (1 - alpha) * columns.factors * columns.units**2
        if not columns.factors.all():
            self._fit_unpenalised(columns.vectors, columns.factors)
        solver = self._solver
        rule = solver.settings.get_stop_rule(solver.problem.family) if stop_early else NEVER
        if alpha == 0 and np.count_nonzero(ridge) > len(self._X):
            with limit_blas_threads():  # on matrices this small, BLAS threads mostly spin
                beta, explained = self._solve_wide_ridge(columns.vectors, ridge, positive, rule)
        else:
            beta, explained = self._solve(columns.vectors, alpha, lasso, ridge, positive, rule)
        if len(beta) == len(positive) < len(lambdas):
            descent = self._fit_unpenalised(columns.vectors, np.zeros(len(lasso)))
            beta = np.concatenate([beta, descent.beta.reshape(1, *beta.shape[1:])])
            null_shares = self._targets.sum(axis=1)
            null_logs = np.log(null_shares) if self._has_intercept else -np.log(len(null_shares))
            explained = np.append(explained, 1 + descent.loss[0] / (null_shares * null_logs).sum())
        return self._build_path(columns, alpha, lambdas[: len(beta)], beta, explained)

    def compute_held_out_loss(
        self, intercepts: Floats, slopes: Floats, by_row: bool
    ) -> tuple[Floats, Floats]:
        return compute_class_losses(
            self._solver.problem, self._held_out, intercepts, slopes, by_row
        )

    def _standardise_columns(self, factors: Floats) -> _Columns:
        indices = np.flatnonzero((factors < np.inf) & (self._deviations > 0))
        centres, scales = self._means[indices] * self._has_intercept, self._deviations[indices]
        vectors = np.empty((1 + len(indices), len(self._X)))
        vectors[0] = self._has_intercept
        np.subtract(self._X.T[indices], centres[:, None], out=vectors[1:])
        vectors[1:] /= scales[:, None]
        units = np.ones(len(indices)) if self._solver.settings.standardize else 1 / scales
        return _Columns(indices, vectors, centres, scales, factors[indices], units)

    def _build_path(
        self, columns: _Columns, alpha: float, lambdas: Floats, beta: Floats, explained: Floats
    ) -> CoefficientPath:
        """Centre `beta` (lambdas, 1 + columns, classes) as glmnet does, on the data's scale.

        The likelihood does not determine a column's mean over the classes, so the penalty does,
        even at lambda = 0. A column without a penalty has mean 0.
        """
        used = np.flatnonzero(beta[:, 1:].any(axis=(0, 2)))
        values = beta[:, 1 + used] * columns.units[used, None]
        is_free = columns.factors[used] == 0
        values[:, is_free] -= values[:, is_free].mean(axis=2, keepdims=True)
        # With a ridge part, the optimum at a positive lambda is unique.
        is_shifted = values.any(axis=2) & ~is_free & ((lambdas == 0) | (alpha == 1))[:, None]
        values[is_shifted] -= _compute_penalty_centres(values[is_shifted], alpha)
        scaled = values / (columns.scales * columns.units)[used, None]
        intercepts = beta[:, 0] - columns.centres[used] @ scaled
        intercepts -= intercepts.mean(axis=1, keepdims=True)
        slopes = np.zeros((*intercepts.shape, len(self._means)))
        slopes[..., columns.indices[used]] = scaled.transpose(0, 2, 1)
        return CoefficientPath(lambdas, intercepts, slopes, explained)

    @cached_property
    def _tolerance(self) -> float:
        """Held-out outliers magnify the error of the slopes, so they tighten the tolerance."""
        if not len(self._held_out):
            return _TOLERANCE
        distances = np.abs(self._solver.X[self._held_out] - self._means).max(axis=0)
        z_scores = distances / np.where(self._deviations > 0, self._deviations, np.inf)
        magnification = z_scores.max(initial=_TYPICAL_MAX_Z_SCORE) / _TYPICAL_MAX_Z_SCORE
        return max(_FOLD_TOLERANCE / float(magnification), _MIN_TOLERANCE)

    def _solve(
        self, vectors: Floats, alpha: float, lasso: Floats, ridge: Floats,
        lambdas: Floats, rule: PathStopRule,
    ) -> tuple[Floats, Floats]:  # fmt: skip
        """Return the coefficients (lambdas, 1 + columns, classes), and the deviance ratios."""
        is_wide = len(ridge) > max(_MIN_DUAL_COLUMNS_PER_ROW * len(self._X), _MIN_DUAL_COLUMNS)
        is_small_ridge = alpha == 0 and len(ridge) * len(self._targets) <= _MAX_SMALL_RIDGE_SIZE
        uses_dual = is_wide and alpha <= _MAX_DUAL_ALPHA and len(lambdas) and not is_small_ridge
        if uses_dual and (solution := self._solve_dual(vectors, lasso, ridge, lambdas, rule)):
            return solution
        status, _, beta, explained = self._run_kernel(vectors, lasso, ridge, lambdas, rule)
        if status != Status.OK:
            raise FitRefusedError(Status(status), "the multinomial fit did not converge")
        return beta, explained

    def _run_kernel(
        self, vectors: Floats, lasso: Floats, ridge: Floats, lambdas: Floats, rule: PathStopRule
    ) -> tuple[int, ClassDescent, Floats, Floats]:
        shape = len(lambdas), len(vectors), len(self._targets)
        total = shape[1] * shape[2]
        # Coefficients without a lasso penalty are all active.
        capacity = max(_INITIAL_CAPACITY, int(2 + np.count_nonzero(lasso == 0)) * shape[2])
        lasso, ridge = np.append(0.0, lasso), np.append(0.0, ridge)
        while (capacity := min(capacity, total + 1)) <= _MAX_ACTIVE_COUNT:
            descent = allocate_descent(vectors, self._targets, lasso, ridge, capacity)
            beta, explained = np.zeros((len(lambdas), total)), np.empty(len(lambdas))
            status, count = solve_multinomial_path(
                descent, lambdas, rule, self._tolerance, beta, explained
            )
            if status != CAPACITY_EXCEEDED:
                return status, descent, beta.reshape(shape)[:count], explained[:count]
            if capacity == _MAX_ACTIVE_COUNT:
                break
            capacity = min(2 * capacity, _MAX_ACTIVE_COUNT)
        raise FitRefusedError(
            Status.UNSUPPORTED,
            f"a multinomial fit is limited to {_MAX_ACTIVE_COUNT:,} non-zero coefficients; use "
            "fewer columns, or the lasso with a larger lambda or lambda_min_ratio",
        )

    def _solve_dual(
        self, vectors: Floats, lasso: Floats, ridge: Floats, lambdas: Floats, rule: PathStopRule
    ) -> tuple[Floats, Floats] | None:
        """Return what `_solve` does, or None if the dual solver fails."""
        from selparity.methods.penalised import dual_paths  # imports its kernels

        (class_count, n), is_free = self._targets.shape, np.append(self._has_intercept, ridge == 0)
        free = dual_paths.find_free_basis(vectors[is_free])
        if free is None or (2 * class_count + 3) * n**2 > MAX_CELLS:  # of its matrices
            return None
        contrasts = np.linalg.svd(np.ones((1, class_count)))[2][1:]
        model = dual_paths.DualModel(
            vectors[1:], np.where(ridge > 0, lasso, np.inf), np.where(ridge > 0, ridge, 1.0),
            np.kron(contrasts, free.basis), 0, self._targets, self._shares,
            np.zeros(class_count * n),
        )  # fmt: skip
        null_predictors = np.log(self._targets.sum(axis=1)).repeat(n)[None] * self._has_intercept
        path = dual_paths.extend_dual_path(
            model, lambdas, rule, len(self._held_out) > 0, np.empty(0), null_predictors, 1.0
        )
        if path is None:
            return None
        beta = np.zeros((len(path.slopes), len(vectors), class_count))
        beta[:, 1:] = path.slopes.transpose(0, 2, 1)
        coefficients = path.free_parts.reshape(-1, class_count, n) @ free.to_coefficients
        beta[:, is_free] = coefficients.transpose(0, 2, 1)
        return beta, path.explained

    def _solve_wide_ridge(
        self, vectors: Floats, ridge: Floats, lambdas: Floats, rule: PathStopRule
    ) -> tuple[Floats, Floats]:
        """Fit ridge in the span of the rows, which a rotation of its columns does not change."""
        is_free = np.append(True, ridge == 0)
        roots = np.sqrt(ridge[ridge > 0])[:, None]
        scaled = vectors[~is_free] / roots
        rotation = find_row_space(scaled.T)
        rotated = np.vstack([vectors[is_free], rotation.T @ scaled])
        free_count = np.count_nonzero(is_free)
        penalties = np.append(np.zeros(free_count - 1), np.ones(rotation.shape[1]))
        solved, explained = self._solve(rotated, 0.0, 0 * penalties, penalties, lambdas, rule)
        beta = np.empty((len(solved), len(vectors), solved.shape[2]))
        beta[:, is_free] = solved[:, :free_count]
        beta[:, ~is_free] = (rotation / roots) @ solved[:, free_count:]
        return beta, explained

    def _fit_unpenalised(self, vectors: Floats, lasso: Floats) -> ClassDescent:
        """Fit the columns whose `lasso` is 0; refuse if their estimates are infinite."""
        is_free = np.append(True, lasso == 0)
        if is_free[1:].any() and not has_finite_estimates(vectors[is_free], self._targets):
            raise FitRefusedError(Status.SEPARATION)
        status, descent, *_ = self._run_kernel(vectors, lasso, 0 * lasso, _NO_LAMBDAS, NEVER)
        if status != Status.OK:
            raise FitRefusedError(Status(status))
        size = descent.active.size[0]
        descent.beta[descent.active.columns[:size]] += descent.step[:size]
        return descent
