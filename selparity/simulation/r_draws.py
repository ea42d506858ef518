"""Regenerate a study's replicates in R, and compute their metrics there."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from selparity.adapters.r.bridge import call_r
from selparity.adapters.r.holdout import collect_holdout_arrays
from selparity.core.arrays import Flags, Floats
from selparity.core.fits import Fits, Status
from selparity.simulation.designs import Draw
from selparity.simulation.metrics import MetricSet

# The random numbers are equal; the products that correlate them round differently.
_DATA_TOLERANCE = 1e-10


@dataclass(frozen=True, slots=True)
class RDrawResult:
    difference: Floats  # the maximum relative difference in each replicate's data or slopes
    metrics: list[dict[str, Floats]]  # for each of the fits

    @property
    def matches(self) -> Flags:
        return self.difference <= _DATA_TOLERANCE


def draw_replicates_in_r(draw: Draw, metrics: MetricSet, fits: Sequence[Fits]) -> RDrawResult:
    """Draw the replicates from their seeds in R, and score R's `fits` there.

    Python computes the metrics that lack an R reference, and all of them if the design lacks one.
    """
    design = draw.design
    if design.r_function is None:
        return RDrawResult(
            np.zeros(len(draw)),
            [metrics.compute_columns(method_fits, draw) for method_fits in fits],
        )
    r_metrics = list(filter(metrics.has_r_reference, metrics.names))
    python_metrics = [name for name in metrics.names if name not in r_metrics]
    with design.open_r_generator() as (r_function, parameters):
        replicates = call_r(
            "redraw_and_score",
            design=r_function,
            parameters=parameters,
            family=design.family.name,
            seeds=draw.seeds,
            model_seeds=draw.model_seeds,
            metrics=r_metrics,
            fits=[_encode_fits(method_fits) for method_fits in fits],
        )
    columns = [column for name in r_metrics for column in metrics.list_columns(name)]
    scores = []
    for index, method_fits in enumerate(fits):
        values = np.full((len(columns), len(draw)), np.nan)
        for row in np.flatnonzero(method_fits.status == Status.OK):
            values[:, row] = replicates[row]["scores"][index]
        python_scores = metrics.compute_columns(method_fits, draw, only=python_metrics)
        scores.append(dict(zip(columns, values, strict=True)) | python_scores)
    differences = [
        _compute_data_difference(draw, row, replicate["data"])
        for row, replicate in enumerate(replicates)
    ]
    return RDrawResult(np.array(differences), scores)


def _encode_fits(fits: Fits) -> dict[str, Any]:
    return {
        "fitted": fits.status == Status.OK,
        "intercept": fits.intercept,
        "slopes": fits.slopes,
        "lambda": fits.lambda_,
        "shrinkage": fits.shrinkage,
        "extras": fits.extras,
    }


def _compute_data_difference(draw: Draw, row: int, reference: dict[str, Any]) -> float:
    batch = draw.batch
    candidate = {
        "x": batch.design.to_dense(),
        "offset": batch.offset,
        **batch.response.get_arrays(),
        **collect_holdout_arrays(batch),
    }
    if "beta" in draw.design.truth_fields:
        candidate["beta"] = draw.truth.beta
    differences = []
    for name, values in candidate.items():
        if values is None:
            continue
        if name not in reference or reference[name].shape != values[row].shape:
            return np.inf
        if values.dtype.kind == "i":  # group codes: only the partition of the rows matters
            pairs = np.unique(np.column_stack([values[row], reference[name]]), axis=0)
            if any(len(np.unique(codes)) != len(pairs) for codes in pairs.T):
                return np.inf
            continue
        size = np.abs(values[row]).max(axis=0)
        differences.append(
            np.max(np.abs(values[row] - reference[name]) / np.where(size > 0, size, 1))
        )
    return float(np.max(differences))
