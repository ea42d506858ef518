"""From R's vectors and their attributes to a data frame, for R files and R data sets alike."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from selparity.core.limits import check_size
from selparity.io.columns import (
    CONTRASTS_KEY,
    MATRIX_COLUMNS_KEY,
    Contrasts,
    MatrixColumn,
    make_unsupported_column,
)

ATTRIBUTES = ("names", "row.names", "class", "dim", "dimnames", "levels", "contrasts", "type")

# Classes whose stored values are what R's model.matrix uses. Any other class is refused if used.
_KNOWN_CLASSES = {
    *("logical", "integer", "double", "numeric", "character", "factor", "ordered", "AsIs"),
    *("Date", "IDate", "POSIXct", "POSIXt", "difftime", "hms", "ts", "mts", "units", "glue"),
    *("labelled", "haven_labelled", "vctrs_vctr", "table", "matrix", "array", "Surv"),
    *("poly", "basis", "bs", "ns"),
}
_ATOMIC_TYPES = ("logical", "integer", "double", "character")


class RVector(NamedTuple):
    """An R object. `values` holds numbers (NaN for NA), strings (None for NA) or RVectors."""

    type: str  # as R's typeof()
    values: Any
    attributes: dict[str, RVector]

    def get_attribute(self, name: str) -> list[Any]:
        return list(self.attributes[name].values) if name in self.attributes else []

    def get_column_names(self) -> list[str]:
        if self.is_data_frame():
            return ["NA" if name is None else name for name in self.get_attribute("names")]
        dimnames = self.get_attribute("dimnames")
        return [name or "" for name in dimnames[1].values] if len(dimnames) == 2 else []

    def is_data_frame(self) -> bool:
        return self.type == "list" and "data.frame" in self.get_attribute("class")

    def is_table(self) -> bool:
        return self.is_data_frame() or (self.type in _ATOMIC_TYPES and any(self.get_column_names()))


def build_frame(table: RVector) -> pd.DataFrame:
    """Convert a data frame or a matrix by position: row names never align anything."""
    row_count, labels = _count_rows(table), table.get_column_names()
    check_size("the table", row_count, len(labels))
    attrs: dict[str, dict[str, Any]] = {}
    columns = [
        column
        for name, vector in zip(labels, _split_columns(table), strict=True)
        for column in _flatten_column(name, vector, row_count, attrs)
    ]
    frame = pd.DataFrame({index: values for index, (_, values) in enumerate(columns)}, copy=False)
    frame.columns = [name for name, _ in columns]
    frame.attrs.update(attrs)
    return frame


def _count_rows(table: RVector) -> int:
    if not table.is_data_frame():
        return int(table.get_attribute("dim")[0])
    names = table.attributes["row.names"]
    is_compact = names.type != "character" and len(names.values) == 2 and np.isnan(names.values[0])
    return abs(int(names.values[1])) if is_compact else len(names.values)  # c(NA, -n) means 1:n


def _split_columns(table: RVector) -> list[RVector]:
    if table.is_data_frame():
        return list(table.values)
    row_count, column_count = map(int, table.get_attribute("dim"))
    starts = (index * row_count for index in range(column_count))
    return [RVector(table.type, table.values[start : start + row_count], {}) for start in starts]


def _flatten_column(
    name: str, vector: RVector, row_count: int, attrs: dict[str, dict[str, Any]]
) -> Iterator[tuple[str, Any]]:
    """Yield a column, or the columns of a matrix or nested data frame under write.csv's names."""
    if reason := _describe_unsupported_type(vector, row_count):
        yield name, make_unsupported_column(row_count, reason)
    elif vector.is_data_frame() or len(vector.values) > row_count:
        parts = _split_columns(vector)
        labels = vector.get_column_names() or [str(index + 1) for index in range(len(parts))]
        names = tuple(f"{name}.{label}" for label in labels)
        if not vector.is_data_frame():
            is_surv = "Surv" in vector.get_attribute("class")
            surv_type = vector.get_attribute("type")[0] if is_surv else ""
            matrix = MatrixColumn(names, tuple(labels), surv_type)
            attrs.setdefault(MATRIX_COLUMNS_KEY, {})[name] = matrix
        for part_name, part in zip(names, parts, strict=True):
            yield from _flatten_column(part_name, part, row_count, attrs)
    else:
        if "contrasts" in vector.attributes:
            contrasts = _convert_contrasts(vector.attributes["contrasts"])
            attrs.setdefault(CONTRASTS_KEY, {})[name] = contrasts
        yield name, _convert_values(vector)


def _describe_unsupported_type(vector: RVector, row_count: int) -> str:
    if vector.is_data_frame():
        return ""
    classes = vector.get_attribute("class")
    advice = "which is not read; convert it in R to numbers or a factor"
    if unknown := [name for name in classes if name not in _KNOWN_CLASSES]:
        return f"has the R class {unknown[0]}, {advice}"
    if vector.type not in _ATOMIC_TYPES:
        return f"has the R type {vector.type}, {advice}"
    shape = vector.get_attribute("dim") or [len(vector.values)]
    if len(shape) > 2 or shape[0] != row_count or 0 in shape[1:]:
        return f"has the shape {tuple(map(int, shape))} in a table of {row_count} rows"
    if "factor" in classes and len(levels := _get_levels(vector)) > len(set(levels)):
        return "is a factor with two levels of the same name"
    contrasts = vector.attributes.get("contrasts")
    if contrasts and contrasts.type not in _ATOMIC_TYPES:
        return "has contrasts that are neither a dense matrix nor a function's name"
    return ""


def _get_levels(vector: RVector) -> list[str]:
    return ["NA" if level is None else level for level in vector.get_attribute("levels")]


def _convert_values(vector: RVector) -> Any:
    classes, values = vector.get_attribute("class"), vector.values
    if vector.type == "character":
        return pd.Series(values, dtype="str").array
    if "factor" in classes:
        codes = np.nan_to_num(values).astype(np.int64) - 1
        return pd.Categorical.from_codes(codes, _get_levels(vector), ordered="ordered" in classes)
    missing = np.isnan(values)
    if vector.type == "logical":
        return pd.arrays.BooleanArray(values != 0, missing) if missing.any() else values != 0
    if "Date" in classes:
        days = values[~missing]
        # Fractional days, and years outside Python's 1 to 9999, stay plain numbers.
        if ((days == np.floor(days)) & (days > -719_000) & (days < 2_932_000)).all():
            seconds = (np.nan_to_num(values) * 86_400).astype(np.int64).view("datetime64[s]")
            return np.where(missing, np.datetime64("NaT", "s"), seconds)
    return values.astype(np.int64) if vector.type == "integer" and not missing.any() else values


def _convert_contrasts(contrasts: RVector) -> Contrasts:
    if contrasts.type == "character":
        return Contrasts(function=contrasts.values[0])
    level_count = int((contrasts.get_attribute("dim") or [len(contrasts.values)])[0])
    matrix = np.asarray(contrasts.values, np.float64).reshape(-1, level_count).T
    labels = contrasts.get_column_names() or [str(i + 1) for i in range(matrix.shape[1])]
    return Contrasts(tuple(map(tuple, matrix.tolist())), tuple(labels))
