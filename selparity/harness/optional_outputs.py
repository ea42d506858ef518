"""Outputs that the built-in engines supply only when a comparison needs them."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import numpy as np

from selparity.adapters.engine import Engine
from selparity.core.arrays import Floats
from selparity.core.fits import Fits, Status
from selparity.core.method import MethodSpec
from selparity.core.outputs import COVARIANCE, OPTIONAL_OUTPUTS, PREDICTIONS
from selparity.core.problem import Batch
from selparity.harness.tolerances import is_selected

_PATH_DETAILS = {
    "path.lambdas": "path_lambda",
    "path.sizes": "path_size",
    "path.intercepts": "path_intercepts",
    "path.coefficients": "path_slopes",
    "path.deviance_ratio": "path_deviance_ratio",
    "path.cv_mean": "cv_mean",
    "path.cv_se": "cv_se",
}


def list_requested_outputs(results: Sequence[Fits], outputs: Collection[str] | None) -> set[str]:
    """Return the optional outputs that `outputs` names or, without it, that a result has."""
    names = {output.name for output in OPTIONAL_OUTPUTS}
    if outputs is None:
        return {name for fits in results for name in fits.extras if name in names}
    return {name for name in names if is_selected(name, outputs)}


def add_optional_outputs(
    engine: Engine, batch: Batch, spec: MethodSpec, fits: Fits, names: Collection[str]
) -> Fits:
    """Return the fit of a batch of one, with those of `names` that `engine` can supply.

    Nothing is derived for a user's function: a comparison covers only what it returned.
    """
    missing = set(names) - fits.extras.keys()
    if not missing or engine.is_external or fits.status[0] != Status.OK:
        return fits
    added = dict(_compute_outputs(engine, batch, spec, fits, missing))
    extras = {name: np.asarray(added[name], float)[None] for name in missing & added.keys()}
    return replace(fits, extras=fits.extras | dict(sorted(extras.items())))


def _compute_outputs(
    engine: Engine, batch: Batch, spec: MethodSpec, fits: Fits, names: Collection[str]
) -> Iterator[tuple[str, Floats]]:
    for name, key in _PATH_DETAILS.items():
        if key in fits.details:
            yield name, fits.details[key]
    if (slopes := fits.details.get("path_slopes")) is not None:
        is_nonzero = (slopes != 0).any(axis=1) if fits.classes else slopes != 0
        yield "path.df", is_nonzero.sum(axis=1)
    if fits.classes:
        return
    if PREDICTIONS.name in names:
        problem = batch.get_problem(0)
        predictor = problem.design.multiply(fits.slopes[0]) + fits.intercept[0]
        offset = 0.0 if problem.offset is None else problem.offset
        yield PREDICTIONS.name, problem.family.compute_mean(predictor + offset)
    if COVARIANCE.name in names:
        estimated = engine.compute_covariance(batch, spec, fits)
        if estimated is not None and fits.aliased is not None:
            columns = fits.selected[0, batch.layout.term_of_column] & ~fits.aliased[0]
            indices = np.flatnonzero([batch.layout.intercept, *columns])
            covariance = np.full((1 + batch.p, 1 + batch.p), np.nan)
            covariance[np.ix_(indices, indices)] = estimated.reshape(len(indices), len(indices))
            yield COVARIANCE.name, covariance
