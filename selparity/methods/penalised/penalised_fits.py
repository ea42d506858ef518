"""From penalised slopes to Fits."""

from collections.abc import Callable, MutableMapping
from typing import NamedTuple

import numpy as np

from selparity.core.arrays import Flags, Floats
from selparity.core.deferred_details import DeferredDetails
from selparity.core.fits import Fits, Status
from selparity.core.problem import Batch, Layout
from selparity.methods.penalised.paths import CoefficientPath, FitRefusedError
from selparity.runtime.progress import track_progress

PATH_KEYS = ("path_lambda", "path_intercepts", "path_slopes", "path_deviance_ratio")


class PenalisedFit(NamedTuple):
    intercept: float | Floats
    slopes: Floats
    lambda_: float
    extras: tuple[float, ...] = ()
    details: Callable[[], MutableMapping[str, Floats]] = dict  # called for single fits only
    notes: int = 0


def find_selected_terms(slopes: Floats, layout: Layout) -> Flags:
    """Return, for each row of slopes, the forced terms and those with a slope that is not 0."""
    is_selected: Flags = slopes != 0
    if is_selected.ndim == 3:  # by class
        is_selected = np.any(is_selected, axis=1)
    if len(layout.terms) < len(layout.names):
        is_selected = np.logical_or.reduceat(is_selected, layout.starts[:-1], axis=1)
    return is_selected | layout.forced


def build_path_details(path: CoefficientPath) -> MutableMapping[str, Floats]:
    """Return a path's entries in `Fits.details`. Sparse slopes become dense when they are read."""
    if isinstance(path.slopes, np.ndarray):
        return dict(zip(PATH_KEYS, path, strict=True))
    return DeferredDetails(PATH_KEYS, lambda: build_path_details(path.densify_slopes()))


def collect_fits(
    batch: Batch, fit: Callable[[int], PenalisedFit], extras: tuple[str, ...] = ()
) -> Fits:
    """Call `fit` for each problem; a `FitRefusedError` sets that problem's status."""
    classes = batch.response.get_classes()
    fits = Fits.allocate_rows(len(batch), batch.p, len(batch.layout.terms), Status.OK, classes)
    fits.lambda_, fits.notes = np.full(len(batch), np.nan), np.zeros(len(batch), np.int64)
    fits.extras = {name: np.full(len(batch), np.nan) for name in extras}
    for index in track_progress(range(len(batch)), len(batch)):
        try:
            result = fit(index)
        except FitRefusedError as error:
            fits.status[index] = error.status
            if error.message:
                fits.messages[index] = error.message
            continue
        fits.intercept[index], fits.slopes[index], fits.lambda_[index] = result[:3]
        fits.notes[index] = result.notes
        for name, value in zip(extras, result.extras, strict=True):
            fits.extras[name][index] = value
        if len(batch) == 1:
            fits.details = result.details()
    fits.selected = find_selected_terms(fits.slopes, batch.layout)
    return fits
