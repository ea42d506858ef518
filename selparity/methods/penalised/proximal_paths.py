"""The path of any penalty for any family, by proximal gradient descent.

It minimises `-log-likelihood / sum(weights) + penalty` over standardised slopes; for a linear
model the first term is half the mean squared error. Steps are accelerated if the penalty is convex.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.core.fits import Status
from selparity.core.problem import Problem
from selparity.methods.penalised.paths import CoefficientPath, FitRefusedError, PathSettings
from selparity.methods.penalised.solvers import fit_unpenalised, make_solver

if TYPE_CHECKING:
    from selparity.methods.penalties.base import Penalty

_TOLERANCE = 1e-13  # of the optimality residual, relative to the magnitudes that are rounded
_MAX_ITERATIONS = 100_000
_STEP_GROWTH = 1.1


class ProximalSolver:
    """The family's elastic-net solver supplies the unpenalised fits and the held-out loss."""

    def __init__(self, problem: Problem, folds: Ints | None, settings: PathSettings) -> None:
        self.problem, self.folds, self.settings = problem, folds, settings
        self.family_solver = make_solver(problem, folds, settings)

    def get_training_set(self, fold: int) -> ProximalTrainingSet:
        return ProximalTrainingSet(self, fold)


class ProximalTrainingSet:
    """Coefficient vectors hold the intercept of the centred columns, then standardised slopes."""

    def __init__(self, solver: ProximalSolver, fold: int) -> None:
        problem = solver.problem
        self._family_set = solver.family_solver.get_training_set(fold)
        weights = np.ones(problem.n) if problem.prior_weights is None else problem.prior_weights
        is_training = weights > 0
        if solver.folds is not None:
            is_training &= solver.folds != fold
        if not is_training.any():
            raise FitRefusedError(Status.CONSTANT_RESPONSE)
        self._family, self._has_intercept = problem.family, problem.layout.intercept
        self._design = problem.design.take(is_training)
        self._response = problem.response.take(is_training)
        self._offset = 0.0 if problem.offset is None else problem.offset[is_training]
        self._weights = weights[is_training] / weights[is_training].sum()
        means, self._deviations = self._design.compute_moments(self._weights)
        self._means = means * (self._has_intercept or not self._family.has_intercept)

    def compute_held_out_loss(
        self, intercepts: Floats, slopes: Floats, by_row: bool
    ) -> tuple[Floats, Floats]:
        return self._family_set.compute_held_out_loss(intercepts, slopes, by_row)

    def compute_null_gradient(self, factors: Floats) -> Floats:
        """Return the standardised slopes' gradient at the fit of the unpenalised columns."""
        return self._compute_gradient(self._fit_null_model(factors), self._get_scales(factors))[1:]

    def solve_path(self, penalty: Penalty, lambdas: Floats) -> CoefficientPath:
        """Solve at each lambda, starting from the solution at the previous one."""
        factors = penalty.factors
        scales, coefficients = self._get_scales(factors), self._fit_null_model(factors)
        if lambdas[-1] == 0:
            fit_unpenalised(self._family_set, factors < np.inf)  # refuses infinite estimates
        # An excluded column has a scale of 0, so any finite factor keeps its slope at 0.
        penalty = penalty.with_factors(np.where(factors < np.inf, factors, 1.0))
        gradient_scale = np.abs(self._compute_gradient(coefficients, scales)).max()
        solutions = np.empty((len(lambdas), len(coefficients)))
        for index, lambda_ in enumerate(lambdas.tolist()):
            coefficients = solutions[index] = self._minimise_objective(
                penalty, lambda_, coefficients, scales, gradient_scale
            )
        slopes = solutions[:, 1:] * scales
        intercepts = (solutions[:, 0] - slopes @ self._means) * self._has_intercept
        return CoefficientPath(lambdas, intercepts, slopes, np.full(len(lambdas), np.nan))

    def _get_scales(self, factors: Floats) -> Floats:
        is_usable = (self._deviations > 0) & (factors < np.inf)
        if not is_usable.any():
            raise FitRefusedError(Status.NO_VARYING_COLUMN)
        return 1 / np.where(is_usable, self._deviations, np.inf)

    def _fit_null_model(self, factors: Floats) -> Floats:
        fit = fit_unpenalised(self._family_set, factors == 0)
        intercept = (fit.intercepts[0] + fit.slopes[0] @ self._means) * self._has_intercept
        return np.append(intercept, fit.slopes[0] * self._deviations)

    def _compute_gradient(self, coefficients: Floats, scales: Floats) -> Floats:
        """Return the gradient of the mean log-likelihood; it is not finite after an overflow."""
        slopes = coefficients[1:] * scales
        constant = coefficients[0] - slopes @ self._means
        predictor = self._design.multiply(slopes) + constant + self._offset
        with np.errstate(over="ignore", invalid="ignore", divide="ignore"):
            score = self._family.compute_score(self._response, self._weights, predictor)
            total = score.sum()
            products = self._design.multiply_transposed(score) - total * self._means
            return np.append(total * self._has_intercept, products * scales)

    def _minimise_objective(
        self, penalty: Penalty, lambda_: float, start: Floats, scales: Floats, gradient_scale: float
    ) -> Floats:
        """Run FISTA with backtracking and gradient restarts (O'Donoghue and Candès, 2015)."""
        current = origin = start
        gradient = origin_gradient = self._compute_gradient(start, scales)
        step, momentum = 1.0, 1.0
        for _ in range(_MAX_ITERATIONS):
            residuals = penalty.compute_optimality_residual(current[1:], gradient[1:], lambda_)
            tolerance = _TOLERANCE * (gradient_scale + np.abs(current).max())
            if max(residuals.max(), abs(gradient[0])) <= tolerance:
                return current
            trial = origin + step * origin_gradient
            trial[1:] = penalty.apply_proximal_step(trial[1:], lambda_, step)
            trial_gradient, change = self._compute_gradient(trial, scales), trial - origin
            # For a concave log-likelihood, this bound on the curvature guarantees descent.
            with np.errstate(over="ignore", invalid="ignore"):
                is_descent = (
                    2 * step * (origin_gradient - trial_gradient) @ change <= change @ change
                )
            if not is_descent:
                step /= 2
                if step == 0:
                    break
                continue
            if not penalty.is_convex or change @ (trial - current) < 0:
                momentum = 1.0
            next_momentum = (1 + math.sqrt(1 + 4 * momentum**2)) / 2
            origin = trial + (momentum - 1) / next_momentum * (trial - current)
            origin_gradient = (
                trial_gradient if momentum == 1 else self._compute_gradient(origin, scales)
            )
            current, gradient, momentum = trial, trial_gradient, next_momentum
            step = min(step * _STEP_GROWTH, 1.0)
        raise FitRefusedError(
            Status.NO_CONVERGENCE,
            f"proximal gradient descent did not converge at lambda={lambda_:g}",
        )
