"""Logistic fits with Firth's correction."""

import numpy as np

from selparity.core.arrays import Flags, Floats, Ints
from selparity.core.problem import Batch
from selparity.kernels.likelihood.firth_refit import refit_firth_batch
from selparity.kernels.likelihood.firth_scorer import search_firth_batch
from selparity.kernels.likelihood.refit import Refits
from selparity.kernels.search import SearchRule, SearchTrace, TermArrays
from selparity.methods.likelihood import build_sample
from selparity.methods.unpenalised.likelihood_fitter import LikelihoodFitter, allocate_refits


class FirthFitter(LikelihoodFitter):
    """Searches, fits and cross-validates. The options exclude shrinkage, so nothing calibrates."""

    def search_terms(
        self, terms: TermArrays, rule: SearchRule, folds: Ints, trace: SearchTrace
    ) -> None:
        search_firth_batch(self._sample, folds, terms, rule, trace)

    def _refit_columns(self, columns: Flags, folds: Ints, *, scored: bool = False) -> Refits:
        refits = allocate_refits(columns, folds)
        refit_firth_batch(self._sample, columns, folds, refits, np.empty(len(columns)))
        return refits


def compute_firth_inference(batch: Batch, columns: Flags) -> tuple[Floats, Floats]:
    """Return logistf's covariance matrices, (size, 1 + p, 1 + p), and penalised log-likelihoods."""
    no_folds, log_likelihoods = np.empty((len(batch), 0), np.int64), np.full(len(batch), np.nan)
    refits = allocate_refits(columns, no_folds, with_covariance=True)
    refit_firth_batch(build_sample(batch), columns, no_folds, refits, log_likelihoods)
    return refits.covariance, log_likelihoods
