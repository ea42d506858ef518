"""Least squares, from the factor that a batch's methods share."""

from collections.abc import Iterator

import numpy as np

from selparity.core.arrays import Flags, Floats, Ints
from selparity.kernels.fold_reduction import reduce_batch_folds
from selparity.kernels.gaussian_search import search_batch
from selparity.kernels.held_out import centre_by_fold, compute_loo_contributions
from selparity.kernels.least_squares import fit_batch
from selparity.kernels.reduction import ReducedFactors, reduce_batch
from selparity.kernels.search import SearchRule, SearchTrace, TermArrays
from selparity.kernels.sweep_search import ILL_CONDITIONED, search_batch_by_sweeps
from selparity.methods.resampling.folds import count_distinct_rows
from selparity.methods.unpenalised.fitter import Fitter, UnpenalisedEstimate
from selparity.methods.workspace import Workspace

_NO_HELD_OUT_ROWS = np.empty((0, 0, 0))
_MAX_FACTOR_CELLS = 1 << 20
_MAX_SWEEP_CELLS = 1 << 17  # of the data, and of the tableaux: both then stay in the cache


class GaussianFitter(Fitter):
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace
        self._batch = workspace.batch
        self._intercept = workspace.batch.layout.intercept

    def count_observations(self) -> Floats:
        return np.full(len(self._batch), float(self._batch.n))

    def search_terms(
        self, terms: TermArrays, rule: SearchRule, folds: Ints, trace: SearchTrace
    ) -> None:
        reduced, n, intercept = self._workspace.reduced, self._batch.n, self._intercept
        if not folds.shape[1]:
            search_batch(reduced, reduced, _NO_HELD_OUT_ROWS, n, intercept, terms, rule, trace)
            if self._batch.weights is not None:  # extractAIC counts rows of weight zero
                trace.values[:, :, 0] += (rule.penalty * (n - rule.rows))[:, None]
            return
        remaining = self._search_by_sweeps(terms, rule, folds, trace)
        for chunk, training, held_out in self._iter_fold_factors(folds, remaining):
            chunk_rule = rule._replace(penalty=rule.penalty[chunk], rows=rule.rows[chunk])
            chunk_trace = SearchTrace._make(field[chunk] for field in trace)
            full_factors = ReducedFactors._make(field[chunk] for field in reduced)
            search_batch(
                full_factors, training, held_out, n, intercept, terms, chunk_rule, chunk_trace
            )
            for field, values in zip(trace, chunk_trace, strict=True):
                field[chunk] = values

    def _search_by_sweeps(
        self, terms: TermArrays, rule: SearchRule, folds: Ints, trace: SearchTrace
    ) -> Ints:
        """Search the problems that the sweep operator suits; return the indices of the others."""
        workspace, p, fold_count = self._workspace, self._batch.p, int(folds.max())
        cell_count = max(self._batch.n, p * fold_count) * p
        if len(terms.forced) != p or cell_count > _MAX_SWEEP_CELLS:
            return np.arange(len(folds))
        start = trace.selected.copy()
        rows = self._batch.design.to_dense(), workspace.response, workspace.weights
        sizes = fold_count, self._get_max_fold_size(folds)
        search_batch_by_sweeps(
            *rows, folds, *sizes, workspace.reduced, self._intercept, terms, rule, trace
        )
        remaining = np.flatnonzero(trace.status == ILL_CONDITIONED)
        for field in trace if len(remaining) else ():
            field[remaining] = start[remaining] if field is trace.selected else 0
        return remaining

    def fit_columns(self, columns: Flags, lost_df: int) -> UnpenalisedEstimate:
        return UnpenalisedEstimate(
            *fit_batch(self._workspace.reduced, columns, self._intercept, lost_df)
        )

    def compute_contributions(
        self, columns: Flags, folds: Ints, is_centred: bool
    ) -> tuple[Floats, Ints]:
        is_leave_one_out = (folds.max(axis=1) == count_distinct_rows(self._batch)).all()
        contributions = (
            self._compute_by_downdates(columns, folds, is_centred)
            if is_leave_one_out
            else self._compute_by_refits(columns, folds, is_centred)
        )
        return contributions, np.zeros(len(columns), np.int64)

    def approximate_contributions(
        self, columns: Flags, folds: Ints, is_centred: bool
    ) -> tuple[Floats, Ints]:
        return self.compute_contributions(columns, folds, is_centred)  # DFBETA is exact here

    def fit_calibration(
        self, contributions: Floats, columns: Flags, folds: Ints, is_centred: bool
    ) -> UnpenalisedEstimate:
        response = self._centre_response(folds) if is_centred else self._workspace.response
        intercept = self._intercept and not is_centred
        reduced = reduce_batch(contributions, response, self._workspace.weights, intercept)
        return UnpenalisedEstimate(*fit_batch(reduced, columns, intercept, 0))

    def compute_held_out_error(self, columns: Flags, folds: Ints, predictor: Floats) -> Floats:
        squares = (self._centre_response(folds) - predictor) ** 2
        return np.asarray(np.average(squares, axis=1, weights=self._batch.weights))

    def estimate_intercept(self, slopes: Floats) -> Floats:
        means = self._workspace.reduced.means
        return np.asarray(means[:, -1] - (means[:, :-1] * slopes).sum(axis=1))

    def _centre_response(self, folds: Ints) -> Floats:
        y = self._workspace.response
        return centre_by_fold(y, self._workspace.weights, folds) if self._intercept else y

    def _get_max_fold_size(self, folds: Ints) -> int:
        # Drawn folds have the same sizes in every problem, unless rows have copies.
        has_equal_sizes = self._batch.folds is None and self._workspace.copy_groups is None
        distinct_folds = folds[:1] if has_equal_sizes else folds
        return max(int(np.bincount(fold_indices).max()) for fold_indices in distinct_folds)

    def _iter_fold_factors(
        self, folds: Ints, indices: Ints
    ) -> Iterator[tuple[slice | Ints, ReducedFactors, Floats]]:
        """Yield the factors of the folds, for a few megabytes of problems at a time."""
        if not len(indices):
            return
        X, y, weights = (
            self._batch.design.to_dense(),
            self._workspace.response,
            self._workspace.weights,
        )
        count, max_fold_size = int(folds.max()), self._get_max_fold_size(folds)
        step = max(1, _MAX_FACTOR_CELLS // (count * self._workspace.reduced.columns[0].size))
        for first in range(0, len(indices), step):
            span = slice(first, first + step)
            chunk = span if len(indices) == len(X) else indices[span]  # a slice copies no rows
            rows = X[chunk], y[chunk], weights[chunk], folds[chunk]
            yield chunk, *reduce_batch_folds(*rows, count, max_fold_size, self._intercept)

    def _compute_by_refits(self, columns: Flags, folds: Ints, is_centred: bool) -> Floats:
        X = self._batch.design.to_dense()
        contributions = np.empty_like(X)
        for chunk, training, _ in self._iter_fold_factors(folds, np.arange(len(X))):
            size = len(X[chunk])
            count = len(training.means) // size
            fold_columns = np.repeat(columns[chunk], count, axis=0)
            slopes = UnpenalisedEstimate(
                *fit_batch(training, fold_columns, self._intercept, 0)
            ).slopes
            fold_indices = folds[chunk] - 1 + count * np.arange(size)[:, None]
            means = training.means[fold_indices, :-1] if is_centred else 0.0
            contributions[chunk] = (X[chunk] - means) * slopes[fold_indices]
        return contributions

    def _compute_by_downdates(self, columns: Flags, folds: Ints, is_centred: bool) -> Floats:
        """Leave out each row with its copies, which is one downdate by their total weight."""
        X, y, weights = (
            self._batch.design.to_dense(),
            self._workspace.response,
            self._workspace.weights,
        )
        fold_weights = weights
        if self._workspace.copy_groups is not None:
            labels = folds + (self._batch.n + 1) * np.arange(len(folds))[:, None]
            totals = np.bincount(labels.ravel(), weights.ravel() if weights.size else None)
            fold_weights = totals[labels].astype(np.float64)
        reduced = self._workspace.reduced
        contributions, needs_refit = compute_loo_contributions(
            X, y, fold_weights, reduced, columns, self._intercept, is_centred
        )
        for b, row in zip(*np.nonzero(needs_refit), strict=True):
            training_rows = np.flatnonzero(folds[b] != folds[b, row])
            training_weights = weights[b, training_rows] if weights.size else weights[b]
            training = reduce_batch(
                X[b, training_rows][None],
                y[b, training_rows][None],
                training_weights[None],
                self._intercept,
            )
            slopes = UnpenalisedEstimate(
                *fit_batch(training, columns[b : b + 1], self._intercept, 0)
            ).slopes
            contributions[b, row] = (X[b, row] - is_centred * training.means[0, :-1]) * slopes[0]
        return contributions
