"""Shrinkage of a selected model's slopes, and cross-validation with the selection fixed."""

from collections.abc import Hashable
from dataclasses import dataclass

import numpy as np

from selparity.core.arrays import Flags, Floats, Ints
from selparity.core.fits import REASONS, Fits, Status
from selparity.core.method import MethodSpec
from selparity.methods.resampling.folds import count_distinct_rows
from selparity.methods.unpenalised.fitter import Fitter
from selparity.methods.unpenalised.groups import assign_shrinkage_groups
from selparity.methods.workspace import Workspace

_CLIP_BOUNDS = {"none": (-np.inf, np.inf), "zero": (0.0, np.inf), "unit": (0.0, 1.0)}


@dataclass(slots=True)
class Shrinker:
    workspace: Workspace
    fitter: Fitter
    key: Hashable
    columns: Flags  # in the model, and not aliased
    fits: Fits

    def apply_shrinkage(self, spec: MethodSpec, model_chi_square: Floats) -> None:
        fits, fitter, kind = self.fits, self.fitter, spec["shrink"]
        folds = [
            spec["post_cv"],
            spec["shrink_folds"] if kind not in ("none", "heuristic") else None,
        ]
        fold_count = max((count for count in folds if isinstance(count, int)), default=0)
        if fold_count:
            has_too_few_rows = count_distinct_rows(self.workspace.batch) < fold_count
            self._record_failures(np.where(has_too_few_rows, Status.TOO_FEW_ROWS, 0))
            if has_too_few_rows.all():
                return
        factors = None
        if kind != "none":
            factors = (
                self._compute_heuristic_factors(model_chi_square)
                if kind == "heuristic"
                else self._compute_calibrated_factors(spec)
            )
            factors = np.where(self.columns, np.clip(factors, *_CLIP_BOUNDS[spec["clip"]]), 0.0)
            fits.extras["unshrunken_slopes"] = fits.slopes
            fits.shrinkage = np.where(self.columns, factors, np.nan)
            fits.slopes = fits.slopes * factors
            fits.intercept = fitter.estimate_intercept(fits.slopes)
        if spec["post_cv"] is not None:
            self._cross_validate(spec["post_cv"], factors)

    def _compute_heuristic_factors(self, model_chi_square: Floats) -> Floats:
        count = self.columns.sum(axis=1)
        self._record_failures(
            np.where(np.isnan(model_chi_square) & (count > 0), Status.TOO_FEW_ROWS, 0)
        )
        with np.errstate(divide="ignore", invalid="ignore"):
            return np.asarray(1 - count / model_chi_square)[:, None]

    def _compute_calibrated_factors(self, spec: MethodSpec) -> Floats:
        is_centred = spec["shrink_center"]
        contributions, folds = self._get_contributions(
            spec["shrink_folds"], is_centred, by_dfbeta=spec["shrink_method"] == "dfbeta"
        )
        groups = assign_shrinkage_groups(self.workspace.batch.layout, spec)
        if not len(groups):
            return np.empty(self.columns.shape)
        members = groups[:, None] == np.arange(groups.max() + 1)
        if spec["shrink"] != "parameterwise":
            contributions = contributions @ members.astype(np.float64)
        estimate = self.fitter.fit_calibration(
            contributions, self.columns @ members, folds, is_centred
        )
        self._record_failures(estimate.status * self.columns.any(axis=1))
        return estimate.slopes[:, groups]

    def _cross_validate(self, count: int | str, factors: Floats | None) -> None:
        contributions, folds = self._get_contributions(count)
        extras, compute_error = (
            self.fits.extras,
            self.fitter.compute_held_out_error,
        )
        extras["post_cv_error"] = self.workspace.get_shared(
            (self.key, "post_cv", count),
            lambda: compute_error(self.columns, folds, np.einsum("bij->bi", contributions)),
        )
        if factors is not None and self.workspace.batch.family.is_least_squares:
            shrunken = np.einsum("bij,bj->bi", contributions, factors)
            extras["post_cv_shrunken_error"] = compute_error(self.columns, folds, shrunken)

    def _get_contributions(
        self, count: int | str, is_centred: bool = True, *, by_dfbeta: bool = False
    ) -> tuple[Floats, Ints]:
        folds, fitter = self.workspace.get_folds(count, drawn=True), self.fitter
        compute = fitter.approximate_contributions if by_dfbeta else fitter.compute_contributions
        contributions, status = self.workspace.get_shared(
            (self.key, "contributions", count, is_centred, by_dfbeta),
            lambda: compute(self.columns, folds, is_centred),
        )
        self._record_failures(status)
        return contributions, folds

    def _record_failures(self, status: Ints) -> None:
        newly_failed = np.flatnonzero(
            (self.fits.status == Status.OK) & (status > Status.TOO_FEW_ROWS)
        )
        for index in newly_failed.tolist():
            reason = REASONS[Status(int(status[index]))].partition(";")[0]
            self.fits.messages[index] = (
                f"in a refit behind the shrinkage factors or post_cv, {reason}; "
                "shrink=heuristic needs no refits"
            )
        self.fits.status = np.where(self.fits.status, self.fits.status, status)
