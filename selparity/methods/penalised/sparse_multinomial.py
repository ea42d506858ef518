"""Multinomial elastic-net paths for sparse predictors.

The likelihood is that of a Cox model with a stratum for each row. A stratum has an entry for each
class, and the row's own class is its event. The sparse kernel solves that model, whose columns
are a copy of the predictors, with an intercept, for each class.
"""

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.core.path_stop_rule import NEVER
from selparity.core.problem import Problem
from selparity.kernels.likelihood.row_kernel import PARTIAL_LIKELIHOOD
from selparity.kernels.likelihood.sample import Sample
from selparity.kernels.sparse.columns import SparseColumns
from selparity.kernels.sparse.path import SparsePathRequest
from selparity.methods.penalised.multinomial_rows import (
    build_targets,
    compute_class_losses,
    require_no_limits,
)
from selparity.methods.penalised.paths import CoefficientPath
from selparity.methods.penalised.sparse_paths import SparseSolver, SparseTrainingSet, run_kernel


class SparseMultinomialSolver(SparseSolver):
    def get_training_set(self, fold: int) -> SparseTrainingSet:
        require_no_limits(self.settings)
        return _TrainingSet(self, fold)

    def _build_sample(self, problem: Problem) -> Sample:
        weights = np.ones(problem.n) if problem.weights is None else problem.weights
        sample = _build_stratified_sample(np.zeros(problem.n, np.int64), weights, np.zeros(1))
        return sample._replace(intercept=problem.layout.intercept)


class _TrainingSet(SparseTrainingSet):
    def compute_held_out_loss(
        self, intercepts: Floats, slopes: Floats, by_row: bool
    ) -> tuple[Floats, Floats]:
        return compute_class_losses(self._problem, self._held_out, intercepts, slopes, by_row)

    def _run_kernel(self, request: SparsePathRequest) -> tuple[CoefficientPath, Floats]:
        has_intercept, p = self._problem.layout.intercept, self._problem.p
        targets = build_targets(self._problem, self.rows, self.weights)
        class_count, classes = len(targets), targets.argmax(axis=0)
        null_predictors = np.log(targets.sum(axis=1)) * has_intercept
        # The last class has no unpenalised coefficient, because the likelihood ignores a shift.
        lasso = np.tile(np.append(request.lasso, 0 if has_intercept else np.inf), (class_count, 1))
        ridge = np.tile(np.append(request.ridge, 0), (class_count, 1))
        is_free = (lasso[0] == 0) & (ridge[0] == 0)
        lasso[-1, is_free], limits = np.inf, np.full(lasso.size, np.inf)
        path, gradient = run_kernel(
            _build_stratified_sample(classes, self.weights, null_predictors),
            np.arange(targets.size),
            _repeat_columns(self.columns, classes, class_count),
            request._replace(
                lasso=lasso.ravel(), ridge=ridge.ravel(), lower=-limits, upper=limits,
                stop_rule=request.stop_rule._replace(max_df=NEVER.max_df), class_count=class_count,
            ),
        )  # fmt: skip
        scaled = path.densify_slopes().slopes.reshape(-1, class_count, p + 1)
        # glmnet's convention: the shift of a column's slopes is the one of least penalty.
        is_lasso = scaled.any(axis=(0, 1)) & ~is_free & (ridge[0] == 0)
        scaled[..., is_lasso] -= np.median(scaled[..., is_lasso], axis=1, keepdims=True)
        scaled[..., is_free] -= scaled[..., is_free].mean(axis=1, keepdims=True)
        slopes = scaled[..., :p] / np.where(self.columns.scales > 0, self.columns.scales, 1.0)
        intercepts = null_predictors + scaled[..., p] - slopes @ self.columns.shifts
        intercepts -= intercepts.mean(axis=1, keepdims=True)
        largest_gradient = np.abs(gradient).reshape(class_count, -1).max(axis=0)[:p]
        return path._replace(intercepts=intercepts, slopes=slopes), largest_gradient


def _find_positions(classes: Ints, class_count: int) -> Ints:
    """Return the entry (classes, rows) of each class in each row's stratum; the event is last."""
    within = (np.arange(class_count)[:, None] - classes - 1) % class_count
    positions: Ints = np.arange(len(classes)) * class_count + within
    return positions


def _build_stratified_sample(classes: Ints, weights: Floats, offsets: Floats) -> Sample:
    """`offsets` has a value for each class."""
    class_count, size = len(offsets), len(offsets) * len(classes)
    order, offset = np.arange(size)[None], np.empty((1, size))
    offset[0, _find_positions(classes, class_count)] = offsets[:, None]
    strata, is_event = order // class_count, order % class_count == class_count - 1
    return Sample(
        PARTIAL_LIKELIHOOD, False, False, np.empty((1, size, 0)), 1.0 * is_event, weights[strata],
        offset, np.ones((1, size)), np.ones((1, size)), strata, order,
        np.empty((0, 0)), np.empty((0, 0), np.int64),
    )  # fmt: skip


def _repeat_columns(columns: SparseColumns, classes: Ints, class_count: int) -> SparseColumns:
    """Return, for each class in turn, the scaled columns and then an intercept."""
    n, positions = len(classes), _find_positions(classes, class_count).astype(np.uint32)
    lengths = np.tile(np.append(np.diff(columns.starts.astype(np.int64)), n), class_count)
    return SparseColumns(
        np.append(0, lengths.cumsum()).astype(np.uint64),
        positions.take(np.append(columns.rows, np.arange(n)), axis=1).ravel(),
        np.tile(np.append(columns.values, np.ones(n)), class_count),
        np.zeros(len(lengths)),
        np.ones(len(lengths)),
    )
