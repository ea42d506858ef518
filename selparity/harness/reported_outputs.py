"""What `fit` reports beyond the coefficients, as outputs for a check to compare."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from selparity.adapters.engine import Engine
from selparity.core.errors import SelparityError
from selparity.core.fits import Fits, Status
from selparity.core.method import MethodSpec
from selparity.core.outputs import OPAQUE_PREFIX
from selparity.core.problem import Batch
from selparity.methods.resampling.resamples import Resampling
from selparity.methods.unpenalised.inference import has_inference

# Below this share of the response's variance, the residual variance is largely rounding error.
_MIN_RESIDUAL_VARIANCE = 1e-8


def add_reported_outputs(
    engines: Sequence[Engine],
    batch: Batch,
    spec: MethodSpec,
    results: Sequence[Fits],
    resampling: Resampling,
) -> list[Fits]:
    """Return each engine's fit with its own coefficient table, stability and performance.

    The table and cross-validated scores are derived from the fit, and so are left out for a
    user's function or a baseline: a comparison covers only what it returned.
    """
    if any(fits.status[0] != Status.OK for fits in results):
        return list(results)
    is_built_in = all(engine.is_built_in for engine in engines)
    has_table = is_built_in and all(map(has_inference, results)) and "residual_df" in spec.options
    is_exact = has_table and all(_is_nearly_exact(batch, fits) for fits in results)
    extended = []
    for engine, fits in zip(engines, results, strict=True):
        added = {}
        try:
            if is_exact:
                added[f"{OPAQUE_PREFIX}coefficient_table"] = np.array(np.nan)
            elif has_table:
                added |= engine.compute_inference(batch, spec, fits)
            if resampling or (is_built_in and spec["validate"] is not None):
                added |= engine.assess_fit(batch, spec, fits, resampling)
        except SelparityError as error:
            status = np.array([Status.FAILED], np.int64)
            extended.append(replace(fits, status=status, messages={0: str(error)}))
            continue
        extras = {name: np.asarray(values, float)[None] for name, values in added.items()}
        extended.append(replace(fits, extras=fits.extras | extras))
    return extended


def _is_nearly_exact(batch: Batch, fits: Fits) -> bool:
    variance = fits.extras.get("residual_variance")
    return variance is not None and not variance.item() > _MIN_RESIDUAL_VARIANCE * batch.y.var()
