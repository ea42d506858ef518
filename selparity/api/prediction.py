"""Predictions for new rows from a problem's coefficients."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from selparity.api.inputs import is_table, load_columns, load_table
from selparity.core.arrays import Floats
from selparity.core.errors import InputError, make_unknown_name_error

if TYPE_CHECKING:
    from selparity.problems.new_rows import FittedDesign
    from selparity.problems.survival import BaselineHazard

_TYPES = ("response", "link")


def predict_rows(
    problem: FittedDesign, intercepts: Floats, slopes: Floats, new: Any, type: str, offset: Any
) -> Floats:
    """Return an array (rows, *intercepts.shape); `slopes` has a further axis of columns."""
    from selparity.problems.new_rows import compute_linear_predictor

    if type not in _TYPES:
        raise make_unknown_name_error("type of prediction", type, _TYPES)
    rows = _load_rows(problem, new)
    products = [
        compute_linear_predictor(problem, each, rows, offset)
        for each in slopes.reshape(intercepts.size, len(problem.layout.names))
    ]
    link = np.column_stack(products).reshape(len(products[0]), *intercepts.shape)
    if problem.layout.intercept:
        link = link + intercepts
    return link if type == "link" else problem.family.compute_mean(link)


def predict_survival_rows(
    problem: FittedDesign,
    slopes: Floats,
    hazard: BaselineHazard | None,
    new: Any,
    times: Any,
    *,
    offset: Any = None,
    strata: Any = None,
) -> Floats:
    """Return survival probabilities (rows, times); `hazard` is None unless the model is Cox's."""
    from selparity.problems.new_rows import compute_linear_predictor
    from selparity.problems.survival import list_new_strata, predict_survival

    if hazard is None:
        raise InputError(
            f"survival probabilities are not supported for the {problem.family.name} family; "
            "they require a Cox model"
        )
    rows = _load_rows(problem, new)
    predictor = compute_linear_predictor(problem, slopes, rows, offset)
    return predict_survival(hazard, predictor, times, list_new_strata(problem.source, rows, strata))


def _load_rows(problem: FittedDesign, new: Any) -> Any:
    if not is_table(new):
        return new
    return load_table(new) if problem.source is None else load_columns(new)
