"""The cross-validated error along a penalty's paths, and cv.glmnet's two rules."""

from typing import NamedTuple

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.core.fits import REASONS, Status
from selparity.core.problem import Problem
from selparity.methods.penalised.interpolation import interpolate_coefficients
from selparity.methods.penalised.paths import CoefficientPath, FitRefusedError
from selparity.methods.penalties.base import Penalty
from selparity.methods.threads import map_in_threads
from selparity.methods.tuning.measures import DEVIANCE, compute_predictors, get_measure
from selparity.methods.tuning.tuner import MIN_FOLD_COUNT
from selparity.runtime.progress import track_progress

_MIN_GROUPED_FOLD_SIZE = 3  # cv.glmnet scores smaller folds by row
_TIE_TOLERANCE = 1e-13  # a curve is flat, up to rounding, where no fold's fit changes


class ValidationCurve(NamedTuple):
    """A path on all rows, its cross-validated error, and the indices of both rules' lambdas."""

    path: CoefficientPath
    mean: Floats
    se: Floats
    best: int
    within_one_se: int


class ValidatedPaths(NamedTuple):
    """The candidate paths on all rows, with their cross-validated errors."""

    paths: list[CoefficientPath]
    mean: Floats  # (paths, lambdas)
    se: Floats
    notes: int
    is_maximised: bool

    def select_curves(self) -> list[tuple[int, ValidationCurve]]:
        """Return each rule's path index and curve. Ties go to large lambda, then the first path."""
        losses = -self.mean if self.is_maximised else self.mean
        choices = apply_rules(losses.T.ravel(), self.se.T.ravel())
        (best, best_path), (within, within_path) = (divmod(i, len(self.paths)) for i in choices)
        return [
            (i, ValidationCurve(self.paths[i], self.mean[i], self.se[i], best, within))
            for i in (best_path, within_path)
        ]


def cross_validate(problem: Problem, folds: Ints, penalty: Penalty) -> ValidationCurve:
    """Return the curve of the path that holds the smallest cross-validated error."""
    return validate_paths(problem, folds, penalty).select_curves()[0][1]


def apply_rules(mean: Floats, se: Floats) -> tuple[int, int]:
    """Return the first index of the smallest error, and the first within one SE of it."""
    smallest = mean.min()
    best = int((mean <= smallest + _TIE_TOLERANCE * abs(smallest)).argmax())
    return best, int((mean <= mean[best] + se[best]).argmax())


def validate_paths(problem: Problem, folds: Ints, penalty: Penalty) -> ValidatedPaths:
    """Solve the paths of all rows and of each training set, and score the latter."""
    sizes = np.bincount(folds)[1:].tolist()
    if len(sizes) < MIN_FOLD_COUNT or 0 in sizes:
        raise FitRefusedError(
            Status.TOO_FEW_ROWS, "cross-validation needs 3 or more folds, none empty"
        )
    measure = get_measure(penalty.parameters.get("measure", DEVIANCE), problem.family)
    if measure and problem.n < measure.min_fold_size * len(sizes):
        raise FitRefusedError(
            Status.TOO_FEW_ROWS,
            f"measure={measure.name} needs {measure.min_fold_size} rows per fold; use fewer folds",
        )
    solver, lambdas = penalty.make_solver(problem, folds), penalty.settings.lambdas
    paths, notes = penalty.solve_candidate_paths(
        solver.get_training_set(0), problem, problem.n, lambdas
    )
    grid, by_row = paths[0].lambdas, problem.n < _MIN_GROUPED_FOLD_SIZE * len(sizes)
    # Interpolation on a coarse grid would add to the error of approximate fits.
    has_own_grid = penalty.has_grid_per_fold and not penalty.settings.is_approximate
    fold_lambdas = lambdas if has_own_grid else grid

    def score_fold(fold: int) -> tuple[tuple[Floats, Floats], int]:
        """Return the held-out losses with their weights, and the notes."""
        try:
            training = solver.get_training_set(fold)
            fitted = penalty.solve_candidate_paths(
                training, problem, problem.n - sizes[fold - 1], fold_lambdas
            )
        except FitRefusedError as error:
            raise _make_fold_error(error, fold) from None
        fits = [interpolate_coefficients(path, grid) for path in fitted.paths]
        intercepts, slopes = (
            fits[0] if len(fits) == 1 else map(np.concatenate, zip(*fits, strict=True))
        )
        if measure is None:
            return training.compute_held_out_loss(intercepts, slopes, by_row), fitted.notes
        held_out = problem.take_rows(folds == fold)
        predictors = compute_predictors(held_out, intercepts, slopes)
        return measure.compute_loss(held_out, predictors, by_row), fitted.notes

    fold_losses = []
    scores = map_in_threads(score_fold, range(1, len(sizes) + 1), problem.n * problem.p)
    for fold_loss, fold_notes in track_progress(scores, len(sizes)):
        fold_losses.append(fold_loss)
        notes |= fold_notes
    losses, weights = map(np.concatenate, zip(*fold_losses, strict=True))
    if not weights.any():
        raise FitRefusedError(Status.TOO_FEW_ROWS, "no fold has a comparable pair of rows")
    weights = (weights / weights.sum())[:, None]
    with np.errstate(over="ignore", invalid="ignore"):  # a Poisson loss can be huge, or inf
        mean = (weights * losses).sum(axis=0)
        variance = (weights * (losses - mean) ** 2).sum(axis=0) / (len(losses) - 1)
    mean, se = mean.reshape(len(paths), -1), np.sqrt(variance).reshape(len(paths), -1)
    return ValidatedPaths(paths, mean, se, notes, measure is not None and measure.is_maximised)


def _make_fold_error(error: FitRefusedError, fold: int) -> FitRefusedError:
    is_constant = error.status in (Status.CONSTANT_RESPONSE, Status.NO_EVENTS)
    message = f"without fold {fold}: {error.message or REASONS[error.status]}"
    return FitRefusedError(Status.CONSTANT_FOLD if is_constant else error.status, message)
