"""Cross-validation of a whole procedure, for any engine that runs in Python."""

from collections.abc import Callable, Iterator, MutableMapping
from copy import copy

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.core.errors import InputError
from selparity.core.fits import Fits, Status
from selparity.core.method import MethodSpec
from selparity.core.options import USER_FOLDS
from selparity.core.problem import Batch
from selparity.methods.resampling.folds import (
    assign_folds,
    count_distinct_rows,
    describe_fold_shortage,
)
from selparity.methods.resampling.resamples import iter_resample_batches
from selparity.methods.threads import map_in_threads
from selparity.runtime.progress import track_progress

FitFunction = Callable[[Batch, MethodSpec], Fits]

FOLD_COEFFICIENTS = "fold_coefficients"  # in the details of a single fit: (folds, 1 + p)
_MAX_ROWS_PER_BATCH = 1 << 20


def add_prediction_error(fits: Fits, batch: Batch, spec: MethodSpec, fit: FitFunction) -> Fits:
    """Add the error that `validate` specifies. If a fold fails, copy its status to the fit."""
    fits.status = fits.status.copy()
    fitted_indices = np.flatnonzero(fits.status == Status.OK)
    errors = np.full(len(batch), np.nan)
    inner_spec = spec.with_options(validate=None)
    fits.details = copy(fits.details)
    details = fits.details if len(batch) == 1 else None
    for index in track_progress(fitted_indices, len(fitted_indices)):
        single_batch = batch.take(slice(index, index + 1))
        errors[index], fits.status[index], message = compute_prediction_error(
            single_batch, inner_spec, spec["validate"], fit, details
        )
        if message:
            fits.messages[int(index)] = message
    fits.extras["prediction_error"] = errors
    return fits


def compute_prediction_error(
    single_batch: Batch,
    spec: MethodSpec,
    count: int | str,
    fit: FitFunction,
    details: MutableMapping[str, Floats] | None = None,
) -> tuple[float, int, str]:
    """Return the mean held-out loss of a batch of one, with a status and its message.

    `details` receives the coefficients without each fold.
    """
    if count == USER_FOLDS and single_batch.folds is None:
        raise InputError(f"validate={USER_FOLDS} requires a column of folds; got folds=None")
    row_count = int(count_distinct_rows(single_batch)[0])
    if isinstance(count, int) and count > row_count:
        return np.nan, Status.TOO_FEW_ROWS, describe_fold_shortage(row_count, count)
    folds = assign_folds(single_batch, count, drawn=True)[0]
    if folds.max() < 2:
        return np.nan, Status.TOO_FEW_ROWS, "cross-validation needs 2 or more folds; got 1"
    fold_count, classes = int(folds.max()), single_batch.response.get_classes()
    coefficients = np.empty((fold_count, *[len(classes)] * bool(classes), single_batch.p + 1))
    results = map_in_threads(
        lambda item: (item[0], fit(item[1], spec)),
        _iter_training_sets(single_batch, folds),
        single_batch.n * single_batch.p,
    )
    for fold_numbers, fits in track_progress(results, fold_count, lambda item: len(item[0])):
        for index in np.flatnonzero(fits.status != Status.OK).tolist():
            message = f"without fold {fold_numbers[index]}: {fits.get_message(index)}"
            return np.nan, int(fits.status[index]), message
        coefficients[fold_numbers - 1] = fits.stack_coefficients()
    if classes:
        return _compute_mean_class_loss(single_batch, coefficients, folds), Status.OK, ""
    if details is not None:
        details[FOLD_COEFFICIENTS] = coefficients
    return _compute_mean_loss(single_batch, coefficients, folds), Status.OK, ""


def _iter_training_sets(single_batch: Batch, folds: Ints) -> Iterator[tuple[Ints, Batch]]:
    """Yield batches of training sets of equal size, with the folds that they leave out."""
    problem, sizes = single_batch.get_problem(0), np.bincount(folds)
    step = max(1, _MAX_ROWS_PER_BATCH // single_batch.n)
    for size in np.unique(sizes[1:]):
        equal_size_folds = np.flatnonzero(sizes == size)
        for start in range(0, len(equal_size_folds), step):
            fold_numbers = equal_size_folds[start : start + step]
            rows = np.nonzero(folds != fold_numbers[:, None])[1].reshape(len(fold_numbers), -1)
            for training in iter_resample_batches(problem, rows, int(single_batch.seeds[0])):
                yield fold_numbers[: len(training)], training
                fold_numbers = fold_numbers[len(training) :]


def _compute_mean_class_loss(single_batch: Batch, coefficients: Floats, folds: Ints) -> float:
    problem, losses = single_batch.get_problem(0), np.empty(single_batch.n)
    for fold, by_class in enumerate(coefficients, 1):
        rows = np.flatnonzero(folds == fold)
        predictors = problem.design.take(rows).multiply(by_class[:, 1:]).T + by_class[:, 0]
        losses[rows] = problem.family.compute_deviances(
            problem.response.y[rows], predictors, held_out=True
        )
    return float(np.average(losses, weights=problem.weights))


def _compute_mean_loss(single_batch: Batch, coefficients: Floats, folds: Ints) -> float:
    design = single_batch.design.take(0)
    offset = 0.0 if single_batch.offset is None else single_batch.offset[0]
    if not single_batch.family.has_row_likelihood:  # a fold's loss involves every row
        predictor = design.multiply(coefficients[:, 1:]) + offset
    else:
        products = design.multiply_by_group(coefficients[:, 1:], folds - 1)
        predictor = (coefficients[folds - 1, 0] + products + offset)[None]
    if single_batch.family.is_least_squares:
        weights = None if single_batch.weights is None else single_batch.weights[0]
        return float(np.average((single_batch.y[0] - predictor[0]) ** 2, weights=weights))
    from selparity.methods.likelihood import compute_held_out_loss  # loads the likelihood kernels

    return float(compute_held_out_loss(single_batch, predictor[None], folds[None])[0])
