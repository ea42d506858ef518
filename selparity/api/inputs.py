"""The one place where whatever a user passes as data becomes a problem."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from selparity.core.errors import InputError
from selparity.core.problem import Problem, RawInputs
from selparity.problems.arrays import build_array_problem

if TYPE_CHECKING:
    from pandas import DataFrame

    from selparity.io import TableOrigin
    from selparity.io.text_table import TextTable

_FORMATS_READ_BY_R = ("text", "rds", "rdata")


def make_problem(
    data: Any,
    y: Any = None,
    *,
    formula: str | None = None,
    family: str | None = None,
    weights: Any = None,
    force: Iterable[str] | None = (),
    ties: str = "efron",
    folds: Any = None,
    offset: Any = None,
    strata: Any = None,
) -> Problem:
    """Return the problem that the arguments describe.

    Parameters
    ----------
    data, y, formula
        Arrays `X` and `y`; or a table (a data frame, a file or ``r:PACKAGE::NAME``) with the
        response's column name, its values, or a formula; or a formula followed by a table.
    family
        Without one, ``Surv(...)`` implies Cox and anything else is Gaussian.
    weights, folds, offset, strata
        A value for each row or, with a table, a column's name.
    """
    if isinstance(data, Problem):
        return data
    if isinstance(data, str) and formula is None and _is_formula(data) and is_table(y):
        data, y, formula = y, None, data
    if not is_table(data):
        if formula is not None or isinstance(y, str):
            raise InputError("a formula or a column name needs a table with named columns")
        return build_array_problem(
            data,
            y,
            family=family or "gaussian",
            weights=weights,
            offset=offset,
            strata=strata,
            folds=folds,
            force=force,
            ties=ties,
        ).attach_inputs(RawInputs(data, y, None, weights, offset, strata, folds))
    if (y is None) == (formula is None):
        raise InputError("give either the response (--y COLUMN) or a formula (--formula 'y ~ .')")
    from selparity.problems.frames import build_frame_problem

    frame, inputs = load_raw_table(data, y, formula, weights, offset, strata, folds)
    return build_frame_problem(
        frame,
        formula,
        y=y,
        family=family,
        weights=weights,
        offset=offset,
        strata=strata,
        folds=folds,
        force=force,
        ties=ties,
        name=_get_data_name(data),
    ).attach_inputs(inputs)


def load_raw_table(data: Any, *arguments: Any) -> tuple[DataFrame | TextTable, RawInputs]:
    """Return a table, and the inputs from which R loads it; `arguments` follow `data`."""
    frame, origin = _load_with_origin(data)
    is_read_by_r = isinstance(origin, str) or getattr(origin, "format", "") in _FORMATS_READ_BY_R
    description: dict[str, Any] = {
        "origin": origin,
        "headers": frame.columns,
        "attributes": frame.attrs,
    }
    return frame, RawInputs(None if is_read_by_r else frame, *arguments, **description)


def is_table(data: Any) -> bool:
    if type(data) is np.ndarray:
        return False
    return isinstance(data, str | os.PathLike | Mapping) or hasattr(data, "columns")


def load_table(data: Any) -> DataFrame:
    """Return the data frame for a file, ``r:PACKAGE::NAME``, a dict of columns or a frame."""
    from selparity.io import as_frame

    return as_frame(load_columns(data))


def load_columns(data: Any) -> DataFrame | TextTable:
    """Like `load_table`, but a text file is not converted to a data frame."""
    return _load_with_origin(data)[0]


def _load_with_origin(data: Any) -> tuple[DataFrame | TextTable, TableOrigin | str | None]:
    if isinstance(data, str) and data.startswith("r:"):
        from selparity.adapters.r.datasets import load_dataset

        return load_dataset(data), data
    from selparity.io import as_frame, parse_table_file
    from selparity.io.text_table import TextTable

    if isinstance(data, str | os.PathLike):
        return parse_table_file(data)
    return data if isinstance(data, TextTable) else as_frame(data), None


def _is_formula(text: str) -> bool:
    return "~" in text.removeprefix("~/") and not os.path.isfile(text)


def _get_data_name(data: Any) -> str:
    if isinstance(data, str) and data.startswith("r:"):
        return data
    return Path(data).name if isinstance(data, str | os.PathLike) else "data"
