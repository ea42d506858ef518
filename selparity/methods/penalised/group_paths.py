"""Paths of the group lasso, MCP and SCAD, under grpreg's conventions."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from selparity.core.arrays import Flags, Floats, Ints
from selparity.core.fits import Status
from selparity.core.problem import Problem
from selparity.families.cox import TIES, SurvivalResponse
from selparity.kernels.group_descent.loss import LEAST_SQUARES, Loss
from selparity.kernels.group_descent.path import (
    CAPACITY_EXCEEDED,
    FINISHED,
    NOT_CONVERGED,
    solve_group_path,
)
from selparity.kernels.group_descent.shape import Shape
from selparity.kernels.likelihood.row_kernel import PARTIAL_LIKELIHOOD, compile_row_kernel
from selparity.methods.penalised.group_basis import GroupBasis
from selparity.methods.penalised.paths import (
    CoefficientPath,
    ElasticNetTrainingSet,
    FitRefusedError,
    PathSolver,
)
from selparity.methods.penalised.solvers import fit_unpenalised, make_solver

if TYPE_CHECKING:
    from selparity.methods.penalties.grouped import GroupPenalty

# On the last step, which is then taken: what remains is ten to a hundred times smaller.
_TOLERANCE = 1e-8
_FOLD_TOLERANCE = 1e-7
_FIRST_CAPACITY = 256
_WIDE_LAMBDA_MIN_RATIO = 0.05


class GroupSolver:
    def __init__(self, problem: Problem, folds: Ints | None, penalty: GroupPenalty) -> None:
        if feature := _find_unsupported_feature(problem):
            message = f"{penalty.summary} does not support {feature}, because grpreg does not"
            raise FitRefusedError(Status.UNSUPPORTED, message)
        self.problem, self.folds, self.penalty = problem, folds, penalty

    @cached_property
    def family_solver(self) -> PathSolver[ElasticNetTrainingSet]:
        """The elastic-net solver, which supplies the held-out loss and tests for separation."""
        return make_solver(self.problem, self.folds)

    def get_training_set(self, fold: int) -> GroupTrainingSet:
        return GroupTrainingSet(self, fold)


def _find_unsupported_feature(problem: Problem) -> str:
    family, response, weights = problem.family, problem.response, problem.prior_weights
    if weights is not None and (weights != 1).any():
        return "weights or binomial trials"
    if problem.offset is not None and problem.offset.any():
        return "an offset"
    if family.has_intercept and not problem.layout.intercept:
        return "a model without an intercept"
    if family.accepts_factor and ((problem.y > 0) & (problem.y < 1)).any():
        return "a fractional response"
    if isinstance(response, SurvivalResponse):
        if response.starts is not None:
            return "Surv(start, stop, event)"
        if response.strata is not None and np.ptp(response.strata):
            return "strata"
        if response.ties != TIES[0]:
            return f"ties={response.ties!r}"
    return ""


class GroupTrainingSet:
    """Rows of a Cox model are sorted by time; tied times keep their order, as in grpsurv."""

    def __init__(self, solver: GroupSolver, fold: int) -> None:
        problem, penalty = solver.problem, solver.penalty
        self._solver, self._fold, self._penalty = solver, fold, penalty
        self._family, self._design, response = problem.family, problem.design, problem.response
        self._curvature_bound, self._lambda_min_ratio = penalty.conventions[problem.family.name]
        rows = (
            np.arange(problem.n) if solver.folds is None else np.flatnonzero(solver.folds != fold)
        )
        if isinstance(response, SurvivalResponse):
            rows = rows[np.argsort(response.y[rows], kind="stable")]
            response = replace(response.take(rows), y=np.arange(float(len(rows))))
            self._design = self._design.take(rows)
        elif fold:
            self._design, response = self._design.take(rows), response.take(rows)
        self._response = response
        self._loss, self._null_intercept, self._y_centre, self._y_scale = self._build_loss()
        self._basis = GroupBasis(self._design, problem.layout, penalty.factors)
        if not self._basis.has_columns:
            raise FitRefusedError(Status.NO_VARYING_COLUMN)
        self._columns = self._basis.build_columns()

    def _build_loss(self) -> tuple[Loss, float, float, float]:
        """Return the loss and its null intercept, and the centre and scale of the response."""
        family, y = self._family, self._response.y
        ones, saturated = np.ones(len(y)), np.zeros(len(y))
        row_kernel, intercept, centre, scale = LEAST_SQUARES, 0.0, 0.0, 1.0
        if isinstance(self._response, SurvivalResponse):
            row_kernel, y = PARTIAL_LIKELIHOOD, self._response.events
            if not y.any():
                raise FitRefusedError(Status.NO_EVENTS)
        elif family.is_least_squares:
            if not np.ptp(y):
                raise FitRefusedError(Status.CONSTANT_RESPONSE)
            centre, scale = float(y.mean()), float(y.std())
            y = (y - centre) / scale
        else:
            likelihood = family.get_row_likelihood()
            if y.mean() in likelihood.response_range:
                raise FitRefusedError(Status.CONSTANT_RESPONSE)
            row_kernel = compile_row_kernel(likelihood, family.name)
            intercept = float(family.compute_link(y.mean()))
        loss = Loss(row_kernel, np.array(y, float), ones, saturated, self._curvature_bound)
        return loss, intercept, centre, scale

    @cached_property
    def _family_set(self) -> ElasticNetTrainingSet:
        return self._solver.family_solver.get_training_set(self._fold)

    def compute_held_out_loss(
        self, intercepts: Floats, slopes: Floats, by_row: bool
    ) -> tuple[Floats, Floats]:
        return self._family_set.compute_held_out_loss(intercepts, slopes, by_row)

    def build_default_grid(self) -> Floats:
        settings, (row_count, column_count) = self._penalty.settings, self._design.shape
        default = self._lambda_min_ratio if row_count > column_count else _WIDE_LAMBDA_MIN_RATIO
        settings = replace(settings, lambda_min_ratio=settings.lambda_min_ratio or default)
        return settings.build_grid(self._lambda_max, row_count, column_count)

    @cached_property
    def _lambda_max(self) -> float:
        return self._run_kernel(np.empty(0))[2] * self._y_scale

    def solve_path(self, lambdas: Floats) -> CoefficientPath:
        """Return the path until the model is saturated or its estimates become infinite.

        A single lambda is reached along the default grid.
        """
        warm_start = np.empty(0)
        if len(lambdas) == 1 and self._lambda_max > lambdas[0]:
            warm_start = self.build_default_grid()
            warm_start = warm_start[warm_start > lambdas[0]]
        if lambdas[-1] == 0:
            self._require_finite_estimates(self._penalty.factors < np.inf)
        skipped = len(warm_start)
        coefficients, explained, _ = self._run_kernel(np.append(warm_start, lambdas))
        if len(coefficients) <= skipped:
            raise FitRefusedError(
                Status.NO_CONVERGENCE,
                f"the path ends above lambda={lambdas[0]:g}: the model is saturated, "
                "or its estimates are infinite",
            )
        intercepts, slopes = self._basis.to_data_scale(coefficients[skipped:])
        if self._family.is_least_squares:
            intercepts = self._y_centre + self._y_scale * intercepts
            slopes *= self._y_scale
        return CoefficientPath(lambdas[: len(slopes)], intercepts, slopes, explained[skipped:])

    def _require_finite_estimates(self, is_unpenalised: Flags) -> None:
        if is_unpenalised.any() and not self._family.is_least_squares:
            fit_unpenalised(self._family_set, is_unpenalised)

    def _run_kernel(self, lambdas: Floats) -> tuple[Floats, Floats, float]:
        """Return the coefficients and deviance ratios of the lambdas solved, and lambda_max."""
        self._require_finite_estimates(self._penalty.factors == 0)
        shape, size = Shape(*self._penalty.get_shape()), self._basis.size
        tolerance = _FOLD_TOLERANCE if self._fold else _TOLERANCE
        outcome, capacity = CAPACITY_EXCEEDED, _FIRST_CAPACITY
        while outcome == CAPACITY_EXCEEDED:
            coefficients, explained = np.zeros((len(lambdas), size)), np.empty(len(lambdas))
            outcome, count, lambda_max = solve_group_path(
                self._columns, self._loss, self._basis.groups, shape, self._null_intercept,
                lambdas / self._y_scale, tolerance, min(capacity, size), coefficients, explained,
            )  # fmt: skip
            capacity *= 4
        if outcome != FINISHED and not lambda_max:
            message = "the unpenalised terms alone saturate the model"
            raise FitRefusedError(Status.NO_CONVERGENCE, message)
        if outcome == NOT_CONVERGED:
            message = f"group descent did not converge at lambda={lambdas[count]:g}"
            raise FitRefusedError(Status.NO_CONVERGENCE, message)
        return coefficients[:count], explained[:count], lambda_max

    def measure_stationarity(self, lambda_: float, intercept: float, slopes: Floats) -> float:
        """Return the largest change in the linear predictor by an update of any one group.

        It is 0 at a stationary point. For least squares its unit is the response's deviation.
        """
        eta, (starts, multipliers) = self._design.multiply(slopes) + intercept, self._basis.groups
        score = self._family.compute_score(self._response, np.ones(len(eta)), eta)
        bound = self._curvature_bound
        bound = float(self._family.compute_mean(eta).max()) if np.isnan(bound) else bound
        current = bound * self._basis.from_data_scale(intercept, slopes)
        target = current + self._basis.compute_gradient(score)
        updated = self._penalty.threshold_groups(target, starts, lambda_ * multipliers, 1.0)
        return float(np.abs(updated - current).max() / (bound * self._y_scale))
