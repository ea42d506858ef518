"""Columns by name, from a data frame or from arguments that give a value for each row."""

from collections import Counter
from collections.abc import Collection
from contextlib import suppress
from functools import cached_property
from typing import Any

import numpy as np

from selparity.core.errors import InputError, make_unknown_name_error
from selparity.core.limits import check_size
from selparity.formula.values import find_missing, is_logical, to_numbers
from selparity.io.columns import (
    MATRIX_COLUMNS_KEY,
    Column,
    Factor,
    MatrixColumn,
    UnsupportedColumnError,
    as_factor,
    read_column,
)
from selparity.problems import arrays
from selparity.problems.response import convert_records
from selparity.runtime.lazy_import import import_lazily

pd = import_lazily("pandas")

_SHORT_ROWS = 5_000


class FrameColumns:
    """A frame's columns by header, as text; an added column gets a name that no header has."""

    def __init__(self, frame: Any) -> None:
        """`frame` is a data frame or a `TextTable`."""
        self._table, self._row_count = frame, len(frame)
        self._is_frame = hasattr(type(frame), "iloc")
        check_size("the table", self._row_count, len(frame.columns))
        self._labels = frame.columns.tolist() if self._is_frame else frame.columns
        self.headers = list(map(str, self._labels))
        self._positions = {header: index for index, header in enumerate(self.headers)}
        self._added: dict[str, Column] = {}
        self.response_copies: set[str] = set()  # headers of columns that equal the response
        # Attributes outlive the columns that they describe, as after frame.drop().
        self.matrices: dict[str, MatrixColumn] = {
            name: matrix
            for name, matrix in frame.attrs.get(MATRIX_COLUMNS_KEY, {}).items()
            if name not in self._positions
            and all(map(self._positions.__contains__, matrix.columns))
        }

    @cached_property
    def _frame(self) -> Any:
        return self._table if self._is_frame else self._table.to_pandas()

    def add_column(
        self, argument_name: str, given: Any, reserved: Collection[str] = ()
    ) -> str | None:
        """Return the column's name for an argument that is a name already, or values."""
        if isinstance(given, str):
            self._require_column(given)
        if given is None or isinstance(given, str):
            return given
        values = self._validate_row_values(given, argument_name)
        if values.ndim != 1:
            raise InputError(f"{argument_name} must be one column, not of the shape {values.shape}")
        while (
            argument_name in self._positions
            or argument_name in self._added
            or argument_name in reserved
        ):
            argument_name += "_"
        self._added[argument_name] = read_column(values)
        return argument_name

    def add_response(self, y: Any, response_function: str | None) -> tuple[str, ...]:
        """Return the function that joins the response's columns ("" for one), and their names."""
        if isinstance(y, str):
            return "", y if y in self.matrices else str(self.add_column("y", y))
        values = self._validate_row_values(y, "y")
        if response_function:
            values = convert_records(values)
        if values.ndim == 1:
            parts = [values]
        else:
            parts = [part for _, part in pd.DataFrame(values, index=self._frame.index).items()]
        if len(parts) == 1:
            name = getattr(values, "name", None)
            return "", self._add_response_column((isinstance(name, str) and name) or "y", parts[0])
        if response_function == "Surv" and len(parts) == 3:
            return "Surv", *map(self._add_response_column, ("start", "stop", "status"), parts)
        if len(parts) != 2:
            raise InputError(
                f"y has {len(parts)} columns; it can have one or two, or three in a Cox model"
            )
        if response_function == "Surv":
            return "Surv", *map(self._add_response_column, ("time", "status"), parts)
        return "cbind", *map(self._add_response_column, ("successes", "failures"), parts)

    def _add_response_column(self, default_name: str, values: Any) -> str:
        """Return a column name for `values`, and record the table's columns that equal them."""
        name, column = getattr(values, "name", None), read_column(values)
        copies = self._find_equal_columns(values, column)
        self.response_copies.update(copies)
        if isinstance(name, str) and name in self._positions and name not in copies:
            # log(table.y) must not keep y as a predictor, but 2 * table.x + noise must keep x.
            raise InputError(
                f"y is named {name!r}, but its values differ from the table's column {name!r}; if "
                f"that column is the response, drop it or write a formula such as "
                f"'log({name}) ~ .', and if it is a predictor, pass y.to_numpy()"
            )
        if name in copies and isinstance(values, pd.Series) and values.equals(self._frame[name]):
            return str(name)
        for header, copy in copies.items():
            if header and not isinstance(copy, Factor) and not isinstance(column, Factor):
                return header
        return str(self.add_column(default_name, values))

    def _find_equal_columns(self, values: Any, column: Column) -> dict[str, Column]:
        """Return the table's columns that equal `values`, which `column` holds in R's types."""
        if not len(values):
            return {}
        first = getattr(values, "iloc", values)[0]
        matches = {}
        # Reading every column would double the time of a small fit, so test the first row first.
        for index, cell in enumerate(self._frame.iloc[:1].to_numpy()[0].tolist()):
            if _is_equal_cell(cell, first):
                with suppress(UnsupportedColumnError):
                    candidate = read_column(self._frame.iloc[:, index])
                    if _is_equal_column(candidate, column):
                        matches[self.headers[index]] = candidate
        return matches

    def read_columns(
        self, names: Collection[str], removed: Collection[str] = ()
    ) -> dict[str, Column]:
        """Return the named and the added columns.

        A `removed` column only drops its incomplete rows, so it is read as 0 and NaN.
        """
        columns = {name: self._read_missing_pattern(name) for name in removed}
        own = [n for n in dict.fromkeys(names) if n not in self._added and n not in columns]
        for name in own:
            self._require_column(name)
        if len(self._positions) < len(self.headers):
            counts = Counter(self.headers)
            if duplicates := [name for name in own if counts[name] > 1]:
                raise InputError(
                    f"{counts[duplicates[0]]} columns have the header {duplicates[0]!r}"
                )
        positions = [self._positions[name] for name in own]
        return dict(zip(own, self._read_columns_at(positions), strict=True)) | columns | self._added

    def _read_missing_pattern(self, name: str) -> Column:
        parts = self.matrices[name].columns if name in self.matrices else (name,)
        missing = np.zeros(self._row_count, np.bool_)
        for part in parts:
            try:
                missing |= find_missing(self.read_columns([part])[part])
            except UnsupportedColumnError:
                missing |= self._frame.iloc[:, self._positions[part]].isna().to_numpy()
        return np.where(missing, np.nan, 0.0)

    def _read_columns_at(self, positions: list[int]) -> list[Column]:
        """Return the columns at the distinct indices `positions`.

        A lookup in pandas takes longer than copying a short column, so those are copied in bulk.
        """
        found = {}
        if not self._is_frame:
            found = {i: c for i in positions if (c := self._table.read_column(i)) is not None}
        elif len(positions) > 4 and self._row_count < _SHORT_ROWS:
            frame = self._frame
            dtypes = frame.dtypes.tolist()
            plain = sorted(
                i for i in positions if isinstance(dtypes[i], np.dtype) and dtypes[i].kind in "iuf"
            )
            numbers = frame if len(plain) == len(dtypes) else frame.take(plain, axis=1)
            found = dict(zip(plain, numbers.to_numpy(np.float64).T, strict=True))
        return [
            found[i] if i in found else read_column(self._frame[self._labels[i]]) for i in positions
        ]

    def _require_column(self, name: str) -> None:
        if name in self.matrices:
            parts = " + ".join(self.matrices[name].columns[:3])
            raise InputError(
                f"column {name} is a matrix, which can only be the response; name its columns, "
                f"as in {parts}, or leave it out with - {name}"
            )
        if name not in self._positions:
            raise make_unknown_name_error("column", name, self.headers)

    def _validate_row_values(self, given: Any, argument_name: str) -> Any:
        values: Any = (
            given if hasattr(given, "iloc") or hasattr(given, "isna") else np.asarray(given)
        )
        if isinstance(given, np.ma.MaskedArray):
            values = arrays.as_numbers(given, argument_name)
        if values.shape[:1] != (self._row_count,):
            raise InputError(
                f"the table has {self._row_count} rows, "
                f"but {argument_name} has the shape {values.shape}"
            )
        arrays.require_same_index({"the table": self._frame, argument_name: values})
        return values


def _is_equal_cell(left: Any, right: Any) -> bool:
    if not pd.api.types.is_scalar(left) or not pd.api.types.is_scalar(right):
        return False
    if pd.isna(left) or pd.isna(right):
        return bool(pd.isna(left) and pd.isna(right))
    return bool(left == right)


def _is_equal_column(left: Column, right: Column) -> bool:
    """Compare by label if either is a factor, and otherwise as numbers; NA equals NA."""
    if all(is_logical(column) or not isinstance(column, Factor) for column in (left, right)):
        return np.array_equal(to_numbers(left), to_numbers(right), equal_nan=True)
    left, right = as_factor(left), as_factor(right)
    has_same_missing = np.array_equal(left.codes < 0, right.codes < 0)
    return has_same_missing and np.array_equal(left.map_codes(right.levels), right.codes)
