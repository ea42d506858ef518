"""The user's arguments as r_scripts/inputs.R takes them.

This module calls nothing in `selparity.problems`: a fault there must not reach R too.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from selparity.core.problem import Problem, RawInputs

if TYPE_CHECKING:
    from pandas import DataFrame, Series

_ROLES = ("weights", "offset", "strata", "folds")
_NUMERIC_TYPES = ("integer", "floating", "mixed-integer-float", "decimal", "empty")
_SECONDS_PER_DAY = 86_400


def get_inputs(problem: Problem) -> RawInputs:
    """Return the user's arguments or, for a derived problem, its table and formula."""
    if problem.inputs is not None:
        return problem.inputs
    assert problem.source is not None, "a problem without inputs needs a source"
    table = problem.source.table
    return RawInputs(
        table,
        formula=problem.source.formula,
        weights=problem.expand_rows(problem.weights),
        folds=problem.expand_rows(problem.folds),
        headers=table.columns,
    )


def encode_inputs(inputs: RawInputs, problem: Problem) -> dict[str, Any]:
    encoded = {
        "roles": {role: _encode_argument(getattr(inputs, role)) for role in _ROLES},
        "y": None if inputs.y is None else _encode_response(inputs.y),
    }
    if problem.source is None:
        return {**encoded, "x": encode_matrix(inputs.data)}
    return {
        **encoded,
        "origin": encode_origin(inputs),
        "formula": inputs.formula,
        "checked_formula": problem.source.formula,
    }


def get_reader_arguments(origin: Any) -> dict[str, Any]:
    """Return the arguments of `read_text_table` in tables.R for a text file's origin."""
    dialect = origin.dialect
    return {
        "path": str(origin.path),
        "separator": dialect.separator.strip(" "),
        "decimal": dialect.decimal,
        "thousands": dialect.thousands or None,
        "skip": dialect.header_line - 1,
        "encoding": dialect.encoding,
        "na": dialect.na,
        "backslash_escapes": bool(dialect.escape),
    }


def encode_origin(inputs: RawInputs) -> dict[str, Any]:
    origin = inputs.origin
    if isinstance(origin, str):  # r:PACKAGE::NAME
        from selparity.adapters.r.datasets import locate_dataset

        return {"format": "dataset", **locate_dataset(origin)._asdict()}
    if inputs.data is None and origin.format == "text":
        return {"format": "text", "arguments": get_reader_arguments(origin)}
    if inputs.data is None:
        return {"format": origin.format, "path": str(origin.path), "member": origin.member}
    return _encode_frame(inputs.data)


def _encode_frame(frame: DataFrame) -> dict[str, Any]:
    from selparity.io.columns import CONTRASTS_KEY, MATRIX_COLUMNS_KEY

    columns = {str(label): _encode_column(column) for label, column in frame.items()}
    contrasts = {
        name: {
            "name": given.function,
            "matrix": np.array(given.matrix) if given.matrix else None,
            "labels": given.labels or None,
        }
        for name, given in frame.attrs.get(CONTRASTS_KEY, {}).items()
        if name in columns and columns[name]["type"] == "factor"
    }
    matrices = {
        name: {"columns": given.columns, "is_surv": given.surv_type in ("right", "counting")}
        for name, given in frame.attrs.get(MATRIX_COLUMNS_KEY, {}).items()
        if name not in columns and columns.keys() >= set(given.columns)
    }
    return {"format": "columns", "columns": columns, "contrasts": contrasts, "matrices": matrices}


def encode_matrix(X: Any) -> Any:
    """Return a matrix as `decode_matrix` in sparse.R takes it: an array, or sparse entries."""
    if hasattr(X, "tocoo"):
        entries = X.reshape(X.shape[0], -1).tocoo(copy=True)
        entries.sum_duplicates()
        return {
            "rows": entries.row + 1,
            "columns": entries.col + 1,
            "values": entries.data.astype(np.float64),
            "shape": entries.shape,
        }
    dense: Any = np.ma.asarray(X.toarray() if hasattr(X, "toarray") else X, float)
    return np.asarray(dense.filled(np.nan)).reshape(len(dense), -1)


def _encode_response(y: Any) -> Any:
    """Return a column's name, or a list of columns."""
    if isinstance(y, str):
        return y
    if hasattr(y, "iloc"):
        if y.ndim == 2:
            return [_encode_column(column) for _, column in y.items()]
        return [{**_encode_column(y), "name": y.name if isinstance(y.name, str) else None}]
    values = y if hasattr(y, "isna") else np.asanyarray(y)
    if fields := getattr(values.dtype, "names", None):  # scikit-survival's (status, time) records
        status_first = values.dtype[0].kind == "b"
        return [_encode_argument(values[name]) for name in fields[:: -1 if status_first else 1]]
    return [_encode_argument(column) for column in (values.T if values.ndim == 2 else [values])]


def _encode_argument(argument: Any) -> Any:
    if argument is None or isinstance(argument, str):
        return argument
    if type(argument) is np.ndarray and argument.dtype.kind in "biuf":  # spares importing pandas
        return {"type": "plain", "values": argument.astype(np.float64)}
    import pandas as pd

    is_labelled = hasattr(argument, "isna")
    return _encode_column(pd.Series(argument if is_labelled else np.asanyarray(argument)))


def _encode_column(column: Series) -> dict[str, Any]:
    """Return the values of a column with the R type that corresponds to its pandas type."""
    import pandas as pd

    if hasattr(getattr(column.dtype, "pyarrow_dtype", None), "index_type"):  # an Arrow dictionary
        import pyarrow as pa

        column = pa.array(column).to_pandas()
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = column.cat.categories.to_series()
        return {
            "type": "factor",
            "values": column.cat.codes.to_numpy(np.int64) + 1,
            "levels": _encode_column(levels),
            "ordered": bool(column.cat.ordered),
        }
    inferred = pd.api.types.infer_dtype(column, skipna=True)
    if column.dtype.kind == "b" or inferred == "boolean":
        return {"type": "plain", "values": column.astype("boolean")}
    if column.dtype.kind in "iuf" or inferred in _NUMERIC_TYPES:
        return {"type": "plain", "values": column.to_numpy(np.float64, na_value=np.nan)}
    if inferred in ("date", "datetime", "datetime64"):
        times = pd.to_datetime(column, utc=True, errors="coerce")
        seconds = (times - pd.Timestamp(0, tz="UTC")).dt.total_seconds()
        return {"type": "date", "values": seconds.to_numpy(np.float64) / _SECONDS_PER_DAY}
    # R's strings cannot hold NUL.
    text = column.astype(object).map(lambda item: str(item).replace("\0", "\ufffd"), "ignore")
    return {"type": "plain", "values": text.astype(object)}
