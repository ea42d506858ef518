"""The choice of a model from a sequence with one model of each size."""

from collections.abc import Callable, Hashable
from typing import NamedTuple

import numpy as np

from selparity.core.arrays import Flags, Floats, Ints
from selparity.core.fits import REASONS, Fits, Status
from selparity.core.method import MethodSpec
from selparity.core.problem import Batch, Problem
from selparity.methods.penalised.paths import FitRefusedError
from selparity.methods.resampling.folds import count_distinct_rows, describe_fold_shortage
from selparity.methods.tuning.losses import (
    compute_holdout_errors,
    compute_total_losses,
    find_first_minimum,
)
from selparity.methods.unpenalised.final_fit import Selection, fit_final_model
from selparity.methods.unpenalised.fitter_factory import create_fitter
from selparity.methods.workspace import Workspace
from selparity.runtime.progress import track_progress


class ModelSequence(NamedTuple):
    """For each problem, a model for each number of terms, forced terms included."""

    selected: Flags  # (problems, sizes, terms)
    exists: Flags  # (problems, sizes)
    status: Ints


FindSequence = Callable[[Workspace], ModelSequence]


def fit_from_sequence(
    workspace: Workspace, spec: MethodSpec, key: Hashable, find_sequence: FindSequence
) -> Fits:
    """Fit the model that `size`, the validation rows or cross-validation chooses."""
    batch = workspace.batch
    sequence = workspace.get_shared(key, lambda: find_sequence(workspace))
    status, messages = sequence.status.copy(), {}
    sizes, errors = np.zeros(len(batch), np.int64), np.full(len(batch), np.nan)
    for index in np.flatnonzero(status == Status.OK).tolist():
        try:
            if spec["size"] is not None:
                sizes[index] = _require_size(sequence.exists[index], spec["size"])
                continue
            if spec["criterion"] == "holdout":
                fitted = workspace.get_shared(
                    (key, "coefficients"),
                    lambda: fit_sequence(workspace, sequence, firth=spec["firth"]),
                )
                curve = compute_holdout_errors(batch.get_problem(index), *fitted.take(index))
            else:
                curve = _cross_validate_sizes(workspace, index, spec["folds"], find_sequence)
            sizes[index] = find_first_minimum(np.where(sequence.exists[index], curve, np.nan))
            errors[index] = curve[sizes[index]]
        except FitRefusedError as error:
            status[index], messages[index] = error.status, error.message
    selected = sequence.selected[np.arange(len(batch)), sizes]
    rule = spec["size"], spec["criterion"], spec.options.get("folds")
    fits = fit_final_model(workspace, spec, Selection((key, rule), selected, status))
    fits.messages |= messages
    if spec["size"] is None:
        fits.extras["holdout_error" if spec["criterion"] == "holdout" else "cv_error"] = errors
    return fits


class SequenceCoefficients(NamedTuple):
    """NaN where a size has no model, or its model has no finite estimate."""

    intercepts: Floats  # (problems, sizes)
    slopes: Floats  # (problems, sizes, columns)

    def take(self, index: int) -> tuple[Floats, Floats]:
        return self.intercepts[index], self.slopes[index]


def fit_sequence(
    workspace: Workspace, sequence: ModelSequence, *, firth: bool = False
) -> SequenceCoefficients:
    batch, fitter = workspace.batch, create_fitter(workspace, firth=firth)
    intercepts = np.full(sequence.exists.shape, np.nan)
    slopes = np.full((*sequence.exists.shape, batch.p), np.nan)
    for size in np.flatnonzero(sequence.exists.any(axis=0)):
        columns = sequence.selected[:, size].take(batch.layout.term_of_column, axis=1)
        estimate = fitter.fit_columns(columns, 0)
        is_fitted = sequence.exists[:, size] & (estimate.status == Status.OK)
        intercepts[is_fitted, size] = estimate.intercept[is_fitted]
        slopes[is_fitted, size] = estimate.slopes[is_fitted]
    return SequenceCoefficients(intercepts, slopes)


def _require_size(exists: Flags, size: int) -> int:
    if size >= len(exists) or not exists[size]:
        sizes = np.flatnonzero(exists)
        message = f"size={size}, but the models have from {sizes[0]} to {sizes[-1]} terms"
        raise FitRefusedError(Status.UNSUPPORTED, message)
    return size


def _cross_validate_sizes(
    workspace: Workspace, index: int, fold_count: int | str, find_sequence: FindSequence
) -> Floats:
    """Return each size's mean held-out loss; every training set has its own sequence."""
    batch = workspace.batch
    row_count = count_distinct_rows(batch)[index]
    if isinstance(fold_count, int) and batch.folds is None and fold_count > row_count:
        raise FitRefusedError(Status.TOO_FEW_ROWS, describe_fold_shortage(row_count, fold_count))
    problem, folds = batch.get_problem(index), workspace.get_folds(fold_count)[index]
    fold_numbers = track_progress(range(1, folds.max() + 1), int(folds.max()))
    total = sum(_score_fold(problem, folds, fold, find_sequence) for fold in fold_numbers)
    return np.asarray(total / (problem.n if problem.weights is None else problem.weights.sum()))


def _score_fold(problem: Problem, folds: Ints, fold: int, find_sequence: FindSequence) -> Floats:
    training = Workspace(Batch.from_problem(problem.take_rows(folds != fold)))
    sequence = find_sequence(training)
    if status := Status(sequence.status[0]):
        reason = REASONS[status]
        raise FitRefusedError(status, f"without fold {fold}: {reason}")
    coefficients = fit_sequence(training, sequence).take(0)
    return compute_total_losses(problem.take_rows(folds == fold), *coefficients)
