"""Elastic-net paths of models that are fitted by maximum likelihood."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.core.family import Family
from selparity.core.fits import Status
from selparity.core.path_stop_rule import NEVER
from selparity.core.problem import Batch, Problem
from selparity.kernels.likelihood.path import (
    CAPACITY_EXCEEDED,
    PathRequest,
    solve_likelihood_path,
    standardise_rows,
)
from selparity.kernels.likelihood.sample import Sample, StandardisedDesign
from selparity.kernels.path_stop import should_stop_path
from selparity.methods.likelihood import build_sample, compute_fold_deviances
from selparity.methods.penalised.paths import CoefficientPath, FitRefusedError, PathSettings
from selparity.methods.penalised.row_space import find_row_space
from selparity.methods.unpenalised.likelihood_fitter import estimate_coefficients

# On the last step, which is then taken: what remains is ten to a hundred times smaller.
_TOLERANCE = 1e-10
_FOLD_TOLERANCE = 1e-7
_MIN_DUAL_DF, _MIN_DUAL_COLUMNS_PER_DF = 60, 1.5
_MAX_DUAL_ALPHA, _MAX_COX_DUAL_ALPHA = 0.9, 0.3  # with less ridge, the dual takes many steps
_DEFAULT_SCALES = np.empty(0)
_NO_LIMITS = np.empty((2, 0))
_INFINITE_LAMBDA = np.array([np.inf])


class LikelihoodSolver:
    def __init__(self, problem: Problem, folds: Ints | None, settings: PathSettings) -> None:
        self.settings = settings
        self._sample = build_sample(Batch.from_problem(problem), merge_times=False)
        self._family = problem.family
        self._folds = None if folds is None else folds[self._sample.order[0]]

    def get_training_set(self, fold: int) -> "_TrainingSet":
        order = self._sample.order[0]
        if not fold or self._folds is None:
            return _TrainingSet(self._sample, self._family, self.settings, order, order[:0])
        held_out = self._folds == fold
        return _TrainingSet(
            self._sample, self._family, self.settings, order[~held_out], order[held_out]
        )


@dataclass
class _TrainingSet:
    sample: Sample
    family: Family
    settings: PathSettings
    rows: Ints
    held_out: Ints

    @cached_property
    def _design(self) -> StandardisedDesign:
        return standardise_rows(self.sample, self.rows)

    def compute_lambda_max(self, factors: Floats) -> float:
        self._require_finite_without_penalty(factors)
        return self._run_kernel(
            self.sample, 1.0, factors, self._get_penalty_scales(), _INFINITE_LAMBDA, False
        )[1]

    def solve_path(
        self, alpha: float, factors: Floats, lambdas: Floats, stop_early: bool
    ) -> CoefficientPath:
        self._require_finite_without_penalty(factors)
        penalised = lambdas[lambdas > 0]
        if not len(penalised):
            return self._fit_unpenalised(factors)
        path = None
        if self._can_use_dual(alpha, factors):
            path = self._solve_with_dual(alpha, factors, penalised, stop_early)
        path = path or self._solve_on_active_set(alpha, factors, penalised, stop_early)
        if len(path.lambdas) < len(penalised) or len(penalised) == len(lambdas):
            return path
        last = self._fit_unpenalised(factors)
        if not len(self.held_out):  # only the path on all rows reports its deviance
            last = last._replace(explained=self._run_kernel_without_penalty(factors).explained)
        return CoefficientPath(*map(np.concatenate, zip(path, last, strict=True)))

    def compute_held_out_loss(
        self, intercepts: Floats, slopes: Floats, by_row: bool
    ) -> tuple[Floats, Floats]:
        def predict_rows(rows: Ints) -> Floats:
            return slopes @ self.sample.X[0, rows].T + intercepts[:, None]

        return compute_fold_deviances(self.sample, self.rows, self.held_out, predict_rows, by_row)

    def _run_kernel(
        self,
        sample: Sample,
        alpha: float,
        factors: Floats,
        units: Floats,
        lambdas: Floats,
        stop_early: bool,
        max_df: int = NEVER.max_df,
    ) -> tuple[CoefficientPath, float]:
        """Return a path at positive lambdas, and the lambda at which it leaves the null model."""
        width = len(factors) + 1
        coefficients, explained = np.empty((len(lambdas), width)), np.empty(len(lambdas))
        settings = self.settings
        rule = settings.get_stop_rule(self.family) if stop_early else NEVER
        if sample is not self.sample:  # rotated columns do not count the slopes
            rule = rule._replace(max_df=NEVER.max_df)
        if max_df < rule.max_df:
            rule = rule._replace(max_df=max_df)
        limits = np.array(settings.get_limits(len(factors))) if settings.has_limits else _NO_LIMITS
        tolerance = _FOLD_TOLERANCE if len(self.held_out) else _TOLERANCE
        design = self._design if sample is self.sample else standardise_rows(sample, self.rows)
        status, capacity = CAPACITY_EXCEEDED, len(self.rows)
        while status == CAPACITY_EXCEEDED:
            capacity = min(2 * capacity + 8, width)
            request = PathRequest(
                float(alpha),
                factors,
                units,
                limits,
                lambdas,
                rule,
                tolerance,
                capacity,
                self.held_out,
            )
            status, count, lambda_max = solve_likelihood_path(
                sample, self.rows, design, request, coefficients, explained
            )
        if status != Status.OK:
            raise FitRefusedError(Status(status))
        solved = coefficients[:count]
        settings.snap_to_limits(solved[:, 1:])
        return CoefficientPath(
            lambdas[:count], solved[:, 0], solved[:, 1:], explained[:count]
        ), lambda_max

    def _run_kernel_without_penalty(self, factors: Floats) -> CoefficientPath:
        """Return the fit at lambda 0, within the limits; its estimates must be finite."""
        factors, scales = np.where(factors < np.inf, 0.0, np.inf), self._get_penalty_scales()
        path = self._run_kernel(self.sample, 1.0, factors, scales, np.ones(1), False)[0]
        return path._replace(lambdas=np.zeros(1))

    def _get_penalty_scales(self) -> Floats:
        """Without an intercept, glmnet still scales by the deviations about the means."""
        centred = self.sample.intercept or not self.family.has_intercept
        if centred:
            return _DEFAULT_SCALES if self.settings.standardize else np.ones(self.sample.X.shape[2])
        return self._compute_moments()[1]

    def _compute_moments(self) -> tuple[Floats, Floats]:
        """Return the columns' means, and the scales by which their slopes are penalised."""
        X, weights = self.sample.X[0, self.rows], self.sample.weights[0, self.rows]
        origin = X[weights.argmax()]  # so that a constant column gives exactly 0
        shift = np.average(X - origin, axis=0, weights=weights)
        squares = np.average((X - origin - shift) ** 2, axis=0, weights=weights)
        return origin + shift, np.sqrt(squares) if self.settings.standardize else np.sign(squares)

    def _can_use_dual(self, alpha: float, factors: Floats) -> bool:
        is_plain = not self.settings.has_limits and self.settings.max_df is None
        is_wide = len(factors) > _MIN_DUAL_COLUMNS_PER_DF * self._get_max_active_df(alpha)
        if not self.family.has_row_likelihood:
            is_plain &= alpha <= _MAX_COX_DUAL_ALPHA and not len(self.sample.starts)
        return is_plain and is_wide and alpha <= _MAX_DUAL_ALPHA

    def _get_max_active_df(self, alpha: float) -> int:
        """Return the measured size beyond which the dual costs less than the active set."""
        return max(int((0.4 + alpha) * len(self.rows)), _MIN_DUAL_DF)

    def _solve_with_dual(
        self, alpha: float, factors: Floats, lambdas: Floats, stop_early: bool
    ) -> CoefficientPath | None:
        """Start the path on an active set, and continue it in the dual once that set is large."""
        units, max_df = self._get_penalty_scales(), self._get_max_active_df(alpha)
        rule = self.settings.get_stop_rule(self.family) if stop_early else NEVER
        if alpha == 0:
            head = self._run_kernel(self.sample, 1.0, factors, units, _INFINITE_LAMBDA, False)[0]
        else:
            request = self.sample, alpha, factors, units, lambdas, stop_early, max_df
            head = self._run_kernel(*request)[0]
            count = len(head.lambdas)
            if count == len(lambdas) or should_stop_path(rule, head.explained, count - 1):
                return head
        from selparity.methods.penalised.likelihood_dual import extend_likelihood_path

        return extend_likelihood_path(
            self.sample, self.rows, self._design, units, alpha, factors, head, lambdas, rule,
            len(self.held_out) > 0,
        )  # fmt: skip

    def _solve_on_active_set(
        self, alpha: float, factors: Floats, lambdas: Floats, stop_early: bool
    ) -> CoefficientPath:
        is_wide = np.count_nonzero(factors) > len(self.rows)
        if alpha == 0 and is_wide and not self.settings.has_limits:
            return self._solve_wide_ridge(factors, lambdas, stop_early)
        units = self._get_penalty_scales()
        return self._run_kernel(self.sample, alpha, factors, units, lambdas, stop_early)[0]

    def _solve_wide_ridge(
        self, factors: Floats, lambdas: Floats, stop_early: bool
    ) -> CoefficientPath:
        """Fit ridge in the span of the rows, which a rotation of its columns does not change."""
        X, (means, deviations) = self.sample.X[0], self._compute_moments()
        free = np.flatnonzero((factors == 0) & (deviations > 0))
        usable = (factors > 0) & (deviations > 0)
        scales = np.where(usable, 1 / np.where(usable, deviations * np.sqrt(factors), 1), 0)
        centre = (
            means
            if self.sample.intercept or not self.family.has_intercept
            else np.zeros_like(means)
        )
        scaled = (X - centre) * scales
        rotation = find_row_space(scaled[self.rows])
        rotated = self.sample._replace(X=np.hstack([X[:, free], scaled @ rotation])[None])
        rotated_factors = np.concatenate([np.zeros(len(free)), np.ones(rotation.shape[1])])
        path = self._run_kernel(
            rotated, 0.0, rotated_factors, np.ones(len(rotated_factors)), lambdas, stop_early
        )[0]
        slopes = path.slopes[:, len(free) :] @ rotation.T * scales
        intercepts = path.intercepts - self.sample.intercept * (slopes @ centre)
        slopes[:, free] = path.slopes[:, : len(free)]
        return CoefficientPath(path.lambdas, intercepts, slopes, path.explained)

    def _require_finite_without_penalty(self, factors: Floats) -> None:
        if not factors.all():
            self._fit_unpenalised(np.where(factors == 0, 0, np.inf))

    def _fit_unpenalised(self, factors: Floats) -> CoefficientPath:
        columns = np.flatnonzero(np.isfinite(factors))
        weights = self.sample.weights.copy()
        weights[0, self.held_out] = 0
        sample = self.sample._replace(X=self.sample.X.take(columns, axis=2), weights=weights)
        fit = estimate_coefficients(sample, np.ones((1, len(columns)), np.bool_))
        if fit.status[0] != Status.OK:
            raise FitRefusedError(Status(fit.status[0]))
        slopes = np.zeros((1, len(factors)))
        slopes[:, columns] = fit.slopes
        lower, upper = self.settings.get_limits(len(factors))
        if self.settings.has_limits and ((slopes < lower) | (slopes > upper)).any():
            return self._run_kernel_without_penalty(factors)
        return CoefficientPath(np.zeros(1), fit.intercept, slopes, np.full(1, np.nan))
