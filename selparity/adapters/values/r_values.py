"""Conversion between language-independent values and R objects."""

from __future__ import annotations

from typing import Any

import numpy as np

from selparity.adapters.r.wire import NA_DOUBLE, NA_INTEGER, RObject
from selparity.core.errors import InputError
from selparity.core.values import (
    SECONDS_PER_DAY,
    Array,
    Frame,
    Null,
    Opaque,
    Record,
    SparseMatrix,
    Value,
)

_SECONDS_PER_UNIT = {
    "secs": 1,
    "mins": 60,
    "hours": 3600,
    "days": SECONDS_PER_DAY,
    "weeks": 7 * SECONDS_PER_DAY,
}
_TIME_ATTRIBUTES: dict[str, dict[str, Any]] = {
    "date": {"class": "Date"},
    "datetime": {"class": ["POSIXct", "POSIXt"], "tzone": "UTC"},
    "duration": {"class": "difftime", "units": "secs"},
}


def convert_r_object(source: RObject | None) -> Value:
    """Return an object that `export_value` in values.R has prepared."""
    if source is None:
        return Null(can_be_missing=False)
    attributes = dict(source.attributes)
    classes = attributes["class"].data if "class" in attributes else []
    value: Value
    if "selparity_opaque" in classes:
        return Opaque(source.data[0])
    if "selparity_sparse" in classes:
        return _read_sparse(*source.data)
    if source.type == "list":
        value = _read_list(source.data, classes, attributes)
    else:
        value = _read_array(source, classes, attributes)
    value.attributes = {name: convert_r_object(each) for name, each in attributes.items()}
    return value


def _read_labels(labels: RObject) -> list[str]:
    return ["NA" if label is None else str(label) for label in labels.data]


def _read_dimnames(dimnames: RObject | None) -> dict[int, list[str]]:
    axes = enumerate(dimnames.data if dimnames else [])
    return {axis: _read_labels(labels) for axis, labels in axes if labels is not None}


def _read_list(data: list[Any], classes: list[str], attributes: dict[str, Any]) -> Value:
    if "dim" in attributes and len(attributes["dim"].data) > 1:
        return Opaque("an R list with dimensions")
    items = [convert_r_object(item) for item in data]
    names = _read_labels(attributes.pop("names")) if "names" in attributes else None
    if "data.frame" not in classes:
        return Record(items, names)
    rows = attributes.pop("row.names")
    if rows.type == "integer" and len(rows.data) == 2 and rows.data[0] == NA_INTEGER:
        return Frame(items, names, abs(int(rows.data[1])))  # R's compact form of 1:n
    is_default = rows.type == "integer" and (rows.data == np.arange(len(rows.data)) + 1).all()
    return Frame(items, names, len(rows.data), None if is_default else _read_labels(rows))


@np.errstate(invalid="ignore")  # R's NA is a signalling NaN
def _read_array(source: RObject, classes: list[str], attributes: dict[str, Any]) -> Array:
    values = np.array(source.data, object) if source.type == "character" else source.data
    if "dim" in attributes:
        values = values.reshape(attributes.pop("dim").data, order="F")
    array = Array("text" if source.type == "character" else source.type, values)
    array.labels = _read_dimnames(attributes.pop("dimnames", None))
    if "names" in attributes and values.ndim == 1:
        array.labels[0] = _read_labels(attributes.pop("names"))
    if source.type in ("logical", "integer") and (missing := values == NA_INTEGER).any():
        array.missing = missing
    if source.type == "logical":
        array.values = values != 0
    elif "factor" in classes:
        levels = _read_labels(attributes.pop("levels"))
        array.values = np.array([None, *levels], object)[np.maximum(values, 0)]
        array.kind, array.levels, array.ordered = "factor", levels, "ordered" in classes
    elif "integer64" in classes:  # 64-bit integers in the bytes of doubles
        del attributes["class"]
        array.kind, array.values = "integer", values.view(np.int64)
        array.missing = array.values == np.iinfo(np.int64).min
    elif "Date" in classes or "POSIXct" in classes:
        array.kind, array.values = "date" if "Date" in classes else "datetime", values * 1.0
    elif "difftime" in classes:
        unit = attributes.pop("units").data[0]
        array.kind, array.values = "duration", values * float(_SECONDS_PER_UNIT[unit])
    return array


def _read_sparse(shape: Any, rows: Any, columns: Any, data: Any, dimnames: Any) -> Value:
    entries = _read_array(data, [], {})
    if entries.missing is not None:
        return Opaque("a logical sparse matrix with NA")
    matrix = SparseMatrix(tuple(shape.data.tolist()), rows.data, columns.data, entries.values)
    return Array(entries.kind, matrix, labels=_read_dimnames(dimnames))


def build_r_object(value: Value, path: str) -> RObject | None:
    """Return `value` for R, or raise InputError with the `path` of a part that cannot be sent."""
    if isinstance(value, Opaque):
        raise InputError(f"{path} is {value.description}, which cannot be sent to R")
    if isinstance(value, Record):
        result = _build_list(value, path)
    elif not isinstance(value, Array):
        return None
    elif isinstance(value.values, SparseMatrix):
        result = _build_sparse(value)
    else:
        result = _build_array(value, path)
    for name, attribute in value.attributes.items():
        result.attributes[name] = build_r_object(attribute, f"{path}@{name}")
    return result


def _build_list(record: Record, path: str) -> RObject:
    keys = record.names or range(len(record.items))
    pairs = zip(keys, record.items, strict=True)
    result = RObject("list", [build_r_object(item, f"{path}[{key!r}]") for key, item in pairs])
    if record.names:
        result.attributes["names"] = record.names
    if isinstance(record, Frame):
        names = record.names or [f"V{index + 1}" for index in range(len(record.items))]
        labels = record.row_labels
        if labels and len(set(labels)) < len(labels):
            raise InputError(f"{path} has duplicate index labels, which R forbids: reset the index")
        result.attributes |= {
            "names": RObject("character", names),
            "class": "data.frame",
            "row.names": labels or RObject("integer", np.array([NA_INTEGER, -record.row_count])),
        }
    return result


def _build_dimnames(array: Array) -> RObject:
    axes = range(len(array.values.shape))
    return RObject("list", [array.labels.get(axis) or None for axis in axes])


def _build_array(array: Array, path: str) -> RObject:
    result = _build_vector(array, path)
    if array.values.ndim > 1:
        result.attributes["dim"] = array.values.shape
        if array.labels:
            result.attributes["dimnames"] = _build_dimnames(array)
    elif array.labels:
        result.attributes["names"] = RObject("character", array.labels[0])
    return result


def _build_vector(array: Array, path: str) -> RObject:
    kind, values = array.kind, array.values.ravel("F")
    missing = np.False_ if array.missing is None else array.missing.ravel("F")
    if kind == "text":
        if any(text and "\0" in text for text in values):
            raise InputError(f"{path} contains a NUL character, which R's strings cannot hold")
        return RObject("character", values.tolist())
    if kind == "factor":
        levels = array.levels or []
        codes = {None: NA_INTEGER} | {level: code for code, level in enumerate(levels, 1)}
        if len(codes) <= len(levels):
            raise InputError(f"{path} has categories that are equal as text: {levels}")
        classes = ["ordered", "factor"] if array.ordered else "factor"
        attributes = {"levels": RObject("character", levels), "class": classes}
        return RObject("integer", np.array([codes[level] for level in values]), attributes)
    if kind == "raw":
        return RObject("raw", values)
    if kind == "integer":
        present = np.where(missing, 0, values)
        magnitude = max(int(present.max(initial=0)), -int(present.min(initial=0)))
        if magnitude > 2**53:
            raise InputError(f"{path} has an integer beyond 2^53, which R cannot represent")
        kind = "integer" if magnitude < 2**31 else "double"
    if kind in ("logical", "integer"):
        return RObject(kind, np.where(missing, NA_INTEGER, values.astype(np.int32)))
    if missing.any():
        values = np.where(missing, NA_DOUBLE, values)
    r_type = "complex" if kind == "complex" else "double"
    return RObject(r_type, values, dict(_TIME_ATTRIBUTES.get(kind, {})))


def _build_sparse(array: Array) -> RObject:
    matrix, is_logical = array.values, array.kind == "logical"
    class_name = "lgCMatrix" if is_logical else "dgCMatrix"
    slots = {
        "i": RObject("integer", matrix.rows),
        "p": RObject("integer", np.searchsorted(matrix.columns, np.arange(matrix.shape[1] + 1))),
        "Dim": matrix.shape,
        "Dimnames": _build_dimnames(array),
        "x": RObject("logical" if is_logical else "double", matrix.data),
        "factors": RObject("list", []),
        "class": RObject("character", [class_name], {"package": "Matrix"}),
    }
    return RObject("S4", [], slots)
