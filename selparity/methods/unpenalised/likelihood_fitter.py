"""Unpenalised maximum-likelihood fits."""

import numpy as np

from selparity.core.arrays import Flags, Floats, Ints
from selparity.core.fits import Status
from selparity.kernels.likelihood.refit import Refits, refit_batch
from selparity.kernels.likelihood.sample import Sample
from selparity.kernels.likelihood.scorer import search_batch
from selparity.kernels.search import SearchRule, SearchTrace, TermArrays
from selparity.methods.likelihood import build_sample
from selparity.methods.unpenalised.fitter import Fitter, UnpenalisedEstimate
from selparity.methods.workspace import Workspace


class LikelihoodFitter(Fitter):
    def __init__(self, work: Workspace) -> None:
        self._work = work
        self._sample = work.get_shared("sample", lambda: build_sample(work.batch))

    def count_observations(self) -> Floats:
        counted = self._sample.weights > 0
        if (rows := self._work.batch.response.get_counted_rows()) is not None:
            counted &= rows
        return np.asarray(counted.sum(axis=1), np.float64)

    def search_terms(
        self, terms: TermArrays, rule: SearchRule, folds: Ints, trace: SearchTrace
    ) -> None:
        sample = self._sample
        bounds_drops = self._work.batch.family.is_self_concordant and rule.drops and not folds.size
        search_batch(sample, folds, terms, rule, bounds_drops, trace)
        if self._work.batch.family.aic_requires_integers and not (rule.by_p_value or folds.size):
            fractional = np.abs(sample.y - np.rint(sample.y)) > 1e-7 * np.maximum(sample.y, 1)
            trace.status[(fractional & (sample.weights > 0)).any(axis=1)] = Status.FRACTIONAL_COUNTS

    def fit_columns(self, columns: Flags, lost_df: int) -> UnpenalisedEstimate:
        no_folds = np.empty((len(columns), 0), np.int64)
        return _convert_to_estimate(self._refit_columns(columns, no_folds), columns)

    def compute_contributions(
        self, columns: Flags, folds: Ints, is_centred: bool
    ) -> tuple[Floats, Ints]:
        refits = self._refit_columns(columns, folds)
        slopes = refits.coefficients[np.arange(len(folds))[:, None], folds, 1:]
        return slopes * self._compute_predictors(is_centred), refits.status

    def approximate_contributions(
        self, columns: Flags, folds: Ints, is_centred: bool
    ) -> tuple[Floats, Ints]:
        from selparity.methods.unpenalised.dfbeta import approximate_held_out_slopes

        estimate, family = self.fit_columns(columns, 0), self._work.batch.family
        slopes = approximate_held_out_slopes(self._sample, family, estimate, columns, folds)
        return slopes * self._compute_predictors(is_centred), estimate.status

    def fit_calibration(
        self, contributions: Floats, columns: Flags, folds: Ints, is_centred: bool
    ) -> UnpenalisedEstimate:
        return estimate_coefficients(
            self._sample._replace(X=np.ascontiguousarray(contributions)), columns
        )

    def compute_held_out_error(self, columns: Flags, folds: Ints, predictor: Floats) -> Floats:
        return self._refit_columns(columns, folds, scored=True).held_out_deviance

    def estimate_intercept(self, slopes: Floats) -> Floats:
        sample, size = self._sample, len(slopes)
        if not sample.intercept:
            return np.zeros(size)
        offset = sample.offset + (sample.X @ slopes[:, :, None])[:, :, 0]
        intercept_only = sample._replace(X=np.empty((*offset.shape, 0)), offset=offset)
        return estimate_coefficients(intercept_only, np.empty((size, 0), np.bool_)).intercept

    def _refit_columns(self, columns: Flags, folds: Ints, *, scored: bool = False) -> Refits:
        return _run_refits(self._sample, columns, folds, scored=scored)

    def _compute_predictors(self, is_centred: bool) -> Floats:
        # The calibration has an intercept, or needs none, so one centre serves every fold.
        sample = self._sample
        if not is_centred or (self._work.batch.family.has_intercept and not sample.intercept):
            return sample.X
        weight_fractions = sample.weights / sample.weights.sum(axis=1, keepdims=True)
        return np.asarray(sample.X - weight_fractions[:, None] @ sample.X)


def estimate_coefficients(sample: Sample, columns: Flags) -> UnpenalisedEstimate:
    no_folds = np.empty((len(columns), 0), np.int64)
    return _convert_to_estimate(_run_refits(sample, columns, no_folds), columns)


def _convert_to_estimate(refits: Refits, columns: Flags) -> UnpenalisedEstimate:
    coefficients = refits.coefficients[:, 0]
    return UnpenalisedEstimate(
        refits.status,
        coefficients[:, 0].copy(),
        coefficients[:, 1:].copy(),
        columns & ~refits.estimated[:, 1:],
        refits.standard_errors,
        refits.likelihood_ratio,
    )


def estimate_covariances(sample: Sample, columns: Flags) -> Floats:
    """Return (size, 1 + p, 1 + p) covariance matrices, with NaN outside each model."""
    no_folds = np.empty((len(columns), 0), np.int64)
    return _run_refits(sample, columns, no_folds, with_covariance=True).covariance


def _run_refits(
    sample: Sample,
    columns: Flags,
    folds: Ints,
    *,
    scored: bool = False,
    with_covariance: bool = False,
) -> Refits:
    refits = allocate_refits(columns, folds, with_covariance=with_covariance)
    refit_batch(sample, columns, folds, scored, refits)
    return refits


def allocate_refits(columns: Flags, folds: Ints, *, with_covariance: bool = False) -> Refits:
    size, width = len(columns), 1 + columns.shape[1]
    return Refits(
        np.zeros(size, np.int64),
        np.zeros((size, 1 + (folds.max() if folds.size else 0), width)),
        np.zeros((size, width), np.bool_),
        np.full((size, width), np.nan),
        np.zeros(size),
        np.zeros(size),
        np.full((size, width, width) if with_covariance else (size, 0, 0), np.nan),
    )
