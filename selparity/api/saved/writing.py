"""A fit as a model file."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
from pydantic import ValidationError

from selparity import __version__
from selparity.api.saved import schema
from selparity.api.saved.hazards import encode_hazard, validate_times
from selparity.api.saved.model import SavedModel
from selparity.api.saved.tables import encode_table
from selparity.core.errors import InputError
from selparity.problems.frames import TableSource
from selparity.runtime.files import require_replaceable, write_file

if TYPE_CHECKING:
    from selparity.api.fit_result import FitResult


def check_model_file(path: Path, *, overwrite: bool = False) -> None:
    require_replaceable(path, overwrite=overwrite, signature=schema.SIGNATURE)


def save_model(
    result: FitResult, path: str | os.PathLike[str], times: Any = None, overwrite: bool = False
) -> None:
    content = format_model(result, times)
    write_file(Path(path), content, overwrite=overwrite, signature=schema.SIGNATURE)


def format_model(result: FitResult, times: Any = None) -> str:
    """Return the text of the model file; `times` restricts a Cox model's baseline hazard."""
    try:
        stored = _encode_model(result, times)
    except ValidationError as error:
        raise InputError(f"cannot save the model: {schema.describe_invalid_field(error)}") from None
    SavedModel(stored)  # a file that cannot be loaded must fail now, while the fit still exists
    return schema.format_model_file(stored)


def _encode_model(result: FitResult, times: Any) -> schema.StoredModel:
    problem, layout = result.problem, result.problem.layout
    hazard = result.baseline_hazard
    if times is not None and hazard is None:
        raise InputError(f"times applies only to Cox models, not to {problem.family.name} ones")
    times = None if times is None else validate_times(times)
    by_column = dict(zip(layout.names, result.slopes.T.tolist(), strict=True))
    inputs: schema.StoredTable | schema.StoredArray
    if isinstance(problem.source, TableSource):
        is_nonzero = (result.slopes.reshape(-1, len(layout.names)) != 0).any(axis=0)
        inputs = encode_table(
            problem.source, np.logical_or.reduceat(is_nonzero, layout.starts[:-1])
        )
        by_column = {name: by_column[name] for term in inputs.terms for name in term.coefficients}
    else:
        has_offset = problem.offset is not None
        inputs = schema.StoredArray(kind="array", columns=list(layout.names), has_offset=has_offset)
    return schema.StoredModel(
        format="selparity-model",
        format_version=schema.FORMAT_VERSION,
        selparity_version=__version__,
        method=result.method,
        family=problem.family.name,
        response=problem.response_name,
        row_count=result.n,
        modelled_level=result.modelled_level,
        classes=result.classes or [],
        intercept=result.fits.intercept[0].tolist() if layout.intercept else None,
        coefficients=by_column,
        inputs=inputs,
        baseline_hazard=None if hazard is None else encode_hazard(hazard, times),
        survival_times=times,
    )
