"""A fit's coefficients as a data frame."""

from typing import Any

import numpy as np
from pandas import DataFrame, Series, concat

from selparity.core.arrays import Floats
from selparity.core.errors import InputError
from selparity.core.outputs import INTERCEPT_LABEL
from selparity.reporting.fit_summary import SummarisedFit, get_percentile_intervals

_RATIO_COLUMNS = ["estimate", "unshrunken", "conf_low", "conf_high", "low", "high"]


def build_coefficient_frame(result: SummarisedFit, exponentiate: bool) -> DataFrame:
    family, classes = result.problem.family, result.fits.classes
    if exponentiate and family.ratio_name is None:
        raise InputError(f"exponentiate is not supported for the {family.name} family")
    coefficients, intervals = result.fits.stack_coefficients()[0], get_percentile_intervals(result)
    if classes:
        frames = {
            label: _build_frame(result, values, intervals.get(label, {}))
            for label, values in zip(classes, coefficients, strict=True)
        }
        return concat(frames, names=["class"])
    frame = _build_frame(result, coefficients, intervals)
    if exponentiate:
        columns = frame.columns.intersection(_RATIO_COLUMNS)
        with np.errstate(over="ignore"):
            frame[columns] = np.exp(frame[columns])
    return frame


def _build_frame(result: SummarisedFit, estimates: Floats, intervals: dict[str, Any]) -> DataFrame:
    layout, bootstrap = result.problem.layout, result.bootstrap
    columns = {
        "term": [INTERCEPT_LABEL, *(layout.terms[term] for term in layout.term_of_column)],
        "selected": [True, *result.fits.selected[0, layout.term_of_column]],
        "estimate": estimates,
    }
    frame = DataFrame(columns, index=[INTERCEPT_LABEL, *layout.names]).rename_axis("name")
    for title, values in (("std_error", result.standard_errors), ("shrinkage", result.shrinkage)):
        if values is not None:
            frame[title] = Series(values, dtype=float)
    if (table := result.coefficient_table) is not None:
        if result.shrinkage is not None:
            frame["unshrunken"] = table.estimate
        frame = frame.assign(**{name: getattr(table, name) for name in table._fields[2:]})
    if bootstrap:
        frame["inclusion"] = frame["term"].map(bootstrap.inclusion)
        if intervals:
            frame = frame.join(DataFrame(intervals, index=["low", "high"]).T)
        if bootstrap.global_model is not None:
            frame["rmsd_ratio"] = Series(bootstrap.rmsd_ratio, dtype=float)
            frame["conditional_bias"] = Series(bootstrap.conditional_bias, dtype=float)
    return frame.iloc[int(not layout.intercept) :]
