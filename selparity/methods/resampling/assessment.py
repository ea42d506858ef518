"""All that resampling adds to one fit: its stability and its performance."""

from typing import Any, NamedTuple

import numpy as np

from selparity.core.fits import Fits
from selparity.core.method import MethodSpec
from selparity.core.problem import Batch
from selparity.methods.resampling.bootstrap import BatchFitter, Bootstrap, run_bootstrap
from selparity.methods.resampling.folds import assign_folds
from selparity.methods.resampling.performance import (
    Performance,
    estimate_performance,
    predict_held_out,
)
from selparity.methods.resampling.resamples import Resampling
from selparity.methods.resampling.validation import FOLD_COEFFICIENTS


class Assessment(NamedTuple):
    bootstrap: Bootstrap | None
    performance: Performance | None


def assess_fit(
    fit_batch: BatchFitter, batch: Batch, spec: MethodSpec, fits: Fits, resampling: Resampling
) -> Assessment:
    """Assess the fit of a batch of one problem, by the engine function that made it."""
    problem, seed = batch.get_problem(0), int(batch.seeds[0])
    bootstrap = resampled = held_out = None
    if resampling.bootstrap:
        count, subsample = int(resampling.bootstrap), resampling.subsample
        bootstrap = run_bootstrap(fit_batch, problem, spec, seed, count, subsample)
    if count := int(resampling.optimism or 0):
        if bootstrap and bootstrap.subsample is None and bootstrap.fitted[:count].any():
            resampled = bootstrap.estimates[:count]
        if resampled is None or len(resampled) < count:
            resampled = run_bootstrap(
                fit_batch, problem, spec, seed, count, with_global_model=False
            ).estimates
    if FOLD_COEFFICIENTS in fits.details and not fits.classes:
        folds = assign_folds(batch, spec["validate"], drawn=True)[0]
        held_out = predict_held_out(problem, fits.details[FOLD_COEFFICIENTS], folds)
    if resampled is None and held_out is None:
        return Assessment(bootstrap, None)
    coefficients = fits.stack_coefficients()[0]
    return Assessment(
        bootstrap, estimate_performance(problem, coefficients, seed, resampled, held_out)
    )


def list_assessment_outputs(assessment: Assessment) -> dict[str, Any]:
    """Return the numbers under the names that a check compares."""
    outputs: dict[str, Any] = {
        f"performance.{score}.{estimate}": value
        for score, estimates in (assessment.performance or {}).items()
        for estimate, value in estimates.items()
    }
    if (bootstrap := assessment.bootstrap) is None:
        return outputs
    results, absent = bootstrap.to_dict(), [np.nan] * (not bootstrap.layout.intercept)
    outputs["bootstrap.inclusion"] = [*results["inclusion"].values()]
    if pairs := results["pairwise_inclusion"]:
        outputs["bootstrap.pairwise_inclusion"] = [[*row.values()] for row in pairs.values()]
    if results["intervals"] and not bootstrap.classes:
        lows, highs = zip(*results["intervals"].values(), strict=True)
        outputs |= {"bootstrap.low": [*absent, *lows], "bootstrap.high": [*absent, *highs]}
    for name in ("rmsd_ratio", "conditional_bias"):
        if results[name]:
            outputs[f"bootstrap.{name}"] = [*absent, *results[name].values()]
    return outputs
