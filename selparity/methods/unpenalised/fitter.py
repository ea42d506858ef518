"""The interface between a family and the searches and shrinkage."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from selparity.core.arrays import Flags, Floats, Ints
from selparity.kernels.search import SearchRule, SearchTrace, TermArrays


class UnpenalisedEstimate(NamedTuple):
    """Unpenalised fits, a row per problem."""

    status: Ints
    intercept: Floats
    slopes: Floats
    aliased: Flags
    standard_errors: Floats  # (size, 1 + p), NaN outside the model
    # The statistic in the heuristic factor 1 - k / model_chi_square: SS_explained / s^2, or the
    # likelihood ratio against the null model.
    model_chi_square: Floats
    residual_variance: Floats | None = None


class Fitter(ABC):
    """One family's unpenalised fits to one batch. `columns` (size, p) marks each model."""

    @abstractmethod
    def count_observations(self) -> Floats:
        """Return each problem's n for BIC."""

    @abstractmethod
    def search_terms(
        self, terms: TermArrays, rule: SearchRule, folds: Ints, trace: SearchTrace
    ) -> None:
        """Fill in the trace; by held-out loss, unless `folds` is (size, 0)."""

    @abstractmethod
    def fit_columns(self, columns: Flags, lost_df: int) -> UnpenalisedEstimate: ...

    @abstractmethod
    def compute_contributions(
        self, columns: Flags, folds: Ints, is_centred: bool
    ) -> tuple[Floats, Ints]:
        """Return (x - mean) * slope for each row and column, both from outside the row's fold.

        The array is (size, n, p); a status per problem comes with it. Unless `is_centred`, the
        mean is 0.
        """

    @abstractmethod
    def approximate_contributions(
        self, columns: Flags, folds: Ints, is_centred: bool
    ) -> tuple[Floats, Ints]:
        """Like `compute_contributions` for leave-one-out folds, with the slopes b - DFBETA."""

    @abstractmethod
    def fit_calibration(
        self, contributions: Floats, columns: Flags, folds: Ints, is_centred: bool
    ) -> UnpenalisedEstimate:
        """Regress the response on contributions (size, n, groups): the slopes are the factors."""

    @abstractmethod
    def compute_held_out_error(self, columns: Flags, folds: Ints, predictor: Floats) -> Floats:
        """Return the model's mean held-out loss; `predictor` has its summed contributions."""

    @abstractmethod
    def estimate_intercept(self, slopes: Floats) -> Floats:
        """Estimate the intercept again, with the slopes fixed."""
