"""The elastic net of wide data where far more columns are in the model than there are rows.

The objective is that of `kernels/elastic_net/path.py`. Every lambda must be positive, and no
unpenalised slope may have a bound.
"""

import numpy as np

from selparity.core.arrays import Floats
from selparity.core.path_stop_rule import PathStopRule
from selparity.kernels.elastic_net.design import LOWER, UNIT, UPPER, unpack_constraints
from selparity.kernels.likelihood.gaussian import GAUSSIAN_ROWS
from selparity.kernels.likelihood.row_kernel import compile_row_kernel
from selparity.kernels.path_stop import should_stop_path
from selparity.methods.penalised.dual_paths import DualModel, extend_dual_path


class DualSolver:
    """Works on the penalised columns and y, less their regressions on the unpenalised ones."""

    def __init__(self, columns: Floats, factors: Floats, constraints: Floats) -> None:
        self._unpenalised, self._penalised = factors == 0, (factors > 0) & (factors < np.inf)
        constraints = unpack_constraints(constraints)[:, self._penalised]
        units, self._bounds = constraints[UNIT], constraints[LOWER : UPPER + 1]
        self._lasso_factors = factors[self._penalised] * units
        self._factors = self._lasso_factors * units  # of the ridge
        unpenalised = columns[:-1][self._unpenalised]
        self._regressions = columns @ np.linalg.pinv(unpenalised, rcond=1e-7)
        projected = columns - self._regressions @ unpenalised if len(unpenalised) else columns
        self._Z = projected[:-1] if self._penalised.all() else projected[:-1][self._penalised]
        self._y = projected[-1]

    def solve_ridge_path(self, lambdas: Floats, stop_rule: PathStopRule) -> tuple[Floats, Floats]:
        """Return the slopes and the shares explained, without bounds, from one decomposition."""
        scaled = self._Z / np.sqrt(self._factors)[:, None]
        values, vectors = np.linalg.eigh(scaled.T @ scaled)
        values[values < 1e-13 * values[-1]] = 0
        duals = self._y @ vectors / (values + lambdas[:, None])  # the residuals over lambda
        explained = 1 - ((lambdas[:, None] * duals) ** 2).sum(axis=1)
        ends = (i + 1 for i in range(len(lambdas)) if should_stop_path(stop_rule, explained, i))
        count = next(ends, len(lambdas))
        slopes = (duals[:count] * (values > 0)) @ vectors.T @ self._Z.T / self._factors
        return self._add_unpenalised_slopes(slopes), explained[:count]

    def extend_path(
        self,
        slopes: Floats,
        explained: Floats,
        alpha: float,
        lambdas: Floats,
        stop_rule: PathStopRule,
        is_fold: bool,
    ) -> tuple[Floats, Floats] | None:
        """Extend the slopes and shares of the first lambdas, or return None on failure."""
        n, known = len(self._y), slopes[:, self._penalised]
        # With -y as the offset, small residuals keep their relative precision.
        model = DualModel(
            self._Z, alpha * self._lasso_factors, (1 - alpha) * self._factors, np.empty((0, n)),
            compile_row_kernel(GAUSSIAN_ROWS, "gaussian"), np.zeros((1, n)), np.ones(n), -self._y,
            unit=1 / np.sqrt(n),
        )  # fmt: skip
        if np.isfinite(self._bounds).any():
            model = model._replace(limits=np.ascontiguousarray(self._bounds))
        predictors = (known[-2:] @ self._Z if len(known) else np.zeros((1, n))) - self._y
        tail = extend_dual_path(
            model,
            lambdas,
            stop_rule,
            is_fold,
            explained,
            predictors,
            predictors[-1] @ predictors[-1],
        )
        if tail is None:
            return None
        slopes = self._add_unpenalised_slopes(np.concatenate([known, tail.slopes[:, 0]]))
        return slopes, np.append(explained, tail.explained)

    def _add_unpenalised_slopes(self, penalised: Floats) -> Floats:
        if self._penalised.all():
            return penalised
        slopes = np.zeros((len(penalised), len(self._unpenalised)))
        slopes[:, self._penalised] = penalised
        slopes[:, self._unpenalised] = self._regressions[-1] - slopes @ self._regressions[:-1]
        return slopes
