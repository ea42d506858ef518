"""Conversion of Python objects to language-independent values."""

from __future__ import annotations

import dataclasses
import datetime
import sys
from collections.abc import Mapping
from types import SimpleNamespace
from typing import Any

import numpy as np

from selparity.core.values import Array, Frame, Null, Opaque, Record, SparseMatrix, Value

_MAX_DEPTH = 100
_KINDS = {"b": "logical", "i": "integer", "u": "integer", "f": "double", "c": "complex"}
# In order of precedence: a bool is an int, and a datetime is a date.
_SCALAR_DTYPES: tuple[tuple[Any, str], ...] = (
    ((bool, np.bool_), "bool"),
    ((datetime.timedelta, np.timedelta64), "timedelta64"),
    ((int, np.integer), "int64"),
    ((float, np.float16, np.float32), "float64"),
    ((complex, np.complex64), "complex128"),
    (str, "object"),
    ((datetime.datetime, np.datetime64), "datetime64"),
    (datetime.date, "datetime64[D]"),
)


def convert_python_value(value: Any, depth: int = 0) -> Value:
    """Return `value` as a Value. A part of an unknown type becomes Opaque."""
    if depth > _MAX_DEPTH:
        raise RecursionError(f"the value is circular, or nested more than {_MAX_DEPTH} deep")
    if isinstance(value, Value):
        return value
    if value is None:
        return Null(can_be_missing=True)
    if isinstance(value, (np.ndarray, np.number, np.bool_, np.datetime64)):
        return _convert_array(np.atleast_1d(value), depth)
    if isinstance(value, bytes):
        return Array("raw", np.frombuffer(value, np.uint8))
    if (fields := _get_fields(value)) is not None:
        if isinstance(value, tuple):  # scipy's result tuples list their private state too
            fields = {name: item for name, item in fields.items() if not name.startswith("_")}
        items = [convert_python_value(item, depth + 1) for item in fields.values()]
        return Record(items, [_format_label(name) for name in fields])
    if isinstance(value, (list, tuple, range)):
        return _convert_sequence(value, depth)
    if _is_missing(value) or _get_scalar_dtype(value):
        return _convert_sequence([value], depth)
    if (sparse := sys.modules.get("scipy.sparse")) and sparse.issparse(value):
        return _convert_sparse(value)
    if type(value).__module__.startswith("polars.") and hasattr(value, "to_pandas"):
        value = value.to_pandas()
    if pandas := sys.modules.get("pandas"):
        if isinstance(value, pandas.DataFrame):
            return _convert_frame(value, depth)
        if isinstance(value, pandas.Series):
            return _attach_labels(_convert_column(value, depth), _get_labels(value.index))
        if isinstance(value, (pandas.Index, pandas.api.extensions.ExtensionArray)):
            return _convert_column(pandas.Series(value), depth)
    return Opaque(f"a Python object of type {type(value).__qualname__}")


def _get_fields(value: Any) -> Mapping[Any, Any] | None:
    if isinstance(value, Mapping):
        return value
    if isinstance(value, tuple) and hasattr(value, "_asdict"):
        return dict(value._asdict())
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {each.name: getattr(value, each.name) for each in dataclasses.fields(value)}
    return vars(value) if isinstance(value, SimpleNamespace) else None


def _is_missing(item: Any) -> bool:
    pandas = sys.modules.get("pandas")
    return item is None or (pandas is not None and (item is pandas.NA or item is pandas.NaT))


def _get_scalar_dtype(item: Any) -> str | None:
    return next((dtype for types, dtype in _SCALAR_DTYPES if isinstance(item, types)), None)


def _convert_sequence(items: Any, depth: int) -> Value:
    """Return an Array if the items are scalars of one kind, and otherwise a Record."""
    examples = {type(item): item for item in items}
    missing_types = {each for each, item in examples.items() if _is_missing(item)}
    missing = np.array([type(item) in missing_types for item in items], bool)
    present = [item for item in items if type(item) not in missing_types]
    dtypes = {_get_scalar_dtype(examples[each]) for each in examples.keys() - missing_types}
    if len(dtypes) > 1 and dtypes <= {"int64", "float64", "complex128"}:
        dtypes = {"complex128" if "complex128" in dtypes else "float64"}
    if len(dtypes) > 1 or None in dtypes:
        return Record([convert_python_value(item, depth + 1) for item in items])
    # R's NA is logical. An empty list is numeric(0), since R's arithmetic rejects list().
    dtype = dtypes.pop() if dtypes else "bool" if len(items) else "float64"
    if dtype in ("datetime64", "timedelta64"):
        present = [_convert_time(item) for item in present]
    try:
        values = np.array(present, dtype)
    except OverflowError:
        return Opaque("an integer beyond 64 bits")
    if missing.any():
        known, values = values, np.zeros(len(missing), values.dtype)
        values[~missing] = known
    if dtype == "object":
        values[missing] = None
        return Array("text", values)
    return _convert_array(np.ma.array(values, mask=missing) if missing.any() else values, depth)


def _convert_time(item: Any) -> Any:
    if hasattr(item, "to_numpy"):  # pandas' scalars, which have nanoseconds
        return item.to_numpy()
    if getattr(item, "tzinfo", None) is not None:
        return (item - item.utcoffset()).replace(tzinfo=None)
    return item


def _convert_array(array: Any, depth: int) -> Value:
    if array.dtype.names:
        fields = {name: array[name] for name in array.dtype.names}
        return convert_python_value(fields, depth + 1)
    if array.dtype.kind in "OUT":
        flat = _convert_sequence(array.ravel().tolist(), depth)
        if not array.size:
            return Array("text", np.empty(array.shape, object))
        if isinstance(flat, Array):
            flat.values = flat.values.reshape(array.shape)
            flat.missing = None if flat.missing is None else flat.missing.reshape(array.shape)
        elif array.ndim > 1:
            return Record([_convert_array(row, depth + 1) for row in array])
        return flat
    missing = array.mask if np.any(getattr(array, "mask", False)) else None
    values = np.asarray(array)
    if values.dtype.kind in "mM":
        return _convert_times(values, missing)
    if values.dtype.kind not in _KINDS or values.dtype.char in "gG":
        return Opaque(f"an array of dtype {values.dtype}")
    return Array(_KINDS[values.dtype.kind], values, missing)


def _convert_times(values: np.ndarray, missing: Any) -> Value:
    missing = np.isnat(values) if missing is None else missing | np.isnat(values)
    unit = np.datetime_data(values.dtype)[0]
    if values.dtype.kind == "m":
        if unit in ("Y", "M"):
            return Opaque(f"an array of dtype {values.dtype}")
        return Array("duration", values / np.timedelta64(1, "s"), missing)
    if unit in ("Y", "M", "W", "D"):
        return Array("date", values.astype("M8[D]").astype(np.int64).astype(float), missing)
    microseconds = values.astype("M8[us]")
    if (microseconds != values)[~missing].any():
        return Opaque("a datetime with nanoseconds, which R's POSIXct cannot represent")
    return Array("datetime", microseconds.astype(np.int64) / 1e6, missing)


def _convert_sparse(matrix: Any) -> Value:
    if matrix.ndim != 2 or matrix.dtype.kind not in "biuf":
        return Opaque(f"a sparse array of shape {matrix.shape} and dtype {matrix.dtype}")
    compressed = matrix.tocsc(copy=True)
    compressed.sum_duplicates()
    triplets = compressed.tocoo()
    values = SparseMatrix(matrix.shape, triplets.row, triplets.col, triplets.data)
    return Array(_KINDS[matrix.dtype.kind], values)


def _convert_column(column: Any, depth: int) -> Value:
    missing = column.isna().to_numpy()
    if column.dtype == "category":
        levels = [_format_label(level) for level in column.cat.categories]
        values = np.array([*levels, None], object)[column.cat.codes.to_numpy()]
        return Array("factor", values, levels=levels, ordered=bool(column.cat.ordered))
    if timezone := getattr(column.dtype, "tz", None):
        instants = _convert_times(column.dt.tz_convert(None).to_numpy(), missing)
        instants.attributes["tzone"] = convert_python_value(str(timezone))
        return instants
    if isinstance(column.dtype, np.dtype) and column.dtype.kind != "O":
        return _convert_array(np.ma.array(column.to_numpy(), mask=missing), depth)
    dtype = getattr(column.dtype, "numpy_dtype", None)
    if dtype is not None and dtype.kind in _KINDS:
        values = column.to_numpy(dtype, na_value=dtype.type(0))
        return _convert_array(np.ma.array(values, mask=missing), depth)
    objects = np.where(missing, np.array(None), column.to_numpy(object))
    if missing.all() and str(column.dtype).startswith("str"):
        return Array("text", objects)
    return _convert_array(objects, depth)


def _convert_frame(frame: Any, depth: int) -> Frame:
    index = frame.index
    return Frame(
        [_convert_column(column, depth + 1) for _, column in frame.items()],
        _get_labels(frame.columns),
        len(frame),
        _get_labels(index),
        {
            str(name): convert_python_value(index.get_level_values(level), depth + 1)
            for level, name in enumerate(index.names)
            if name is not None
        },
    )


def _attach_labels(column: Value, labels: list[str] | None) -> Value:
    if isinstance(column, Array) and labels is not None:
        column.labels[0] = labels
    elif isinstance(column, Record):
        column.names = labels
    return column


def _get_labels(index: Any) -> list[str] | None:
    """Return None for pandas' default index, which holds positions and not names."""
    is_range = isinstance(index, sys.modules["pandas"].RangeIndex)
    if is_range and index.name is None and (index.start, index.step) == (0, 1):
        return None
    return [_format_label(label) for label in index]


def _format_label(label: Any) -> str:
    """Format a name or level as R's `as.character` does."""
    if isinstance(label, tuple):
        return ".".join(map(_format_label, label))
    if isinstance(label, (bool, np.bool_)):
        return str(label).upper()
    if isinstance(label, datetime.datetime):
        return str(label).removesuffix(" 00:00:00")
    return f"{label:.15g}" if isinstance(label, (float, np.floating)) else str(label)
