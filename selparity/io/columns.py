"""A table's column as R would hold it: numbers or a factor."""

from __future__ import annotations

import datetime
import math
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.core.errors import InputError
from selparity.core.limits import MAX_LEVELS
from selparity.io.collation import make_english_sort_key
from selparity.runtime.lazy_import import import_lazily

pd = import_lazily("pandas")

LOGICAL_LEVELS = ("FALSE", "TRUE")
# What R, pandas and the tidyverse call a first column of row names.
ROW_NAME_HEADERS = {"", "Unnamed: 0", "...1", "rowname", "rownames", "row.names", "Row.names"}

# Numbers, dates and times as people write them: 1,234.5  12%  $5  <0.01  (3)  2024-01-31  10:30
_SIGN = r"[-+\u2212\u2013<>=≤≥~($€£¥'\s]"
_NUMBER_LIKE = re.compile(
    rf"{_SIGN}{{0,4}}[.,]?\d[\d.,'\u2019\s]*([eEdD][-+]?\d+)?[-%$€£)\s]{{0,3}}|[-+]?Inf"
)
_DIGIT = re.compile(r"\d")
_MONTH = r"[^\W\d]{3,10}\.?"
_DATE_LIKE = re.compile(
    r"\d{1,4}([-/.])\d{1,2}\1\d{1,4}([ T].*)?|\d{1,2}:\d\d(:[\d.]+)?"
    rf"|\d\d?\.? {_MONTH},? (19|20)\d\d|\d\d?-{_MONTH}-(19|20)?\d\d|{_MONTH} \d\d?, (19|20)\d\d"
)


# Keys of DataFrame.attrs, for what R stores on a column. Each maps column names to a class below.
CONTRASTS_KEY = "selparity.contrasts"
MATRIX_COLUMNS_KEY = "selparity.matrix_columns"


class Contrasts(NamedTuple):
    """A factor's own contrasts: a row of `matrix` for each level, or the name of an R function."""

    matrix: tuple[tuple[float, ...], ...] = ()
    labels: tuple[str, ...] = ()  # the suffixes of the coefficients' names
    function: str = ""


class MatrixColumn(NamedTuple):
    """A matrix or Surv column of R, which the frame holds as the plain `columns`."""

    columns: tuple[str, ...]
    labels: tuple[str, ...]
    surv_type: str = ""  # "right", "counting", ...; empty for a matrix


@dataclass(frozen=True, slots=True)
class UnsupportedValue:
    """Fills a column that cannot be read, so that only a model that uses it is refused."""

    reason: str


class UnsupportedColumnError(InputError):
    """`read_column` was given a column that has no meaning as numbers or as a factor."""


class Dates(np.ndarray):
    """Days since 1970-01-01. Indexing keeps the class; arithmetic returns plain numbers."""

    def __array_wrap__(self, array: Any, context: Any = None, return_scalar: bool = False) -> Any:
        return array[()] if return_scalar else array.view(np.ndarray)


@dataclass(frozen=True, slots=True, eq=False)
class Factor:
    """`codes` index `levels`, and are -1 where missing.

    `parse_warning` says why text may not be meant as a factor; an explicit factor() clears it.
    """

    codes: Ints
    levels: tuple[str, ...]
    ordered: bool = False
    logical: bool = False
    parse_warning: str = ""
    contrasts: Contrasts | None = None

    def __len__(self) -> int:
        return len(self.codes)

    def __getitem__(self, rows: Any) -> Factor:
        return Factor(
            self.codes[rows],
            self.levels,
            self.ordered,
            self.logical,
            self.parse_warning,
            self.contrasts,
        )

    def list_used_levels(self) -> tuple[str, ...]:
        counts = np.bincount(self.codes + 1, minlength=len(self.levels) + 1)[1:]
        return tuple(level for level, count in zip(self.levels, counts, strict=True) if count)

    def map_codes(self, levels: Sequence[str]) -> Ints:
        """Return each row's position among other levels, -1 if it has none."""
        if levels == self.levels:
            return self.codes
        position = {level: index for index, level in enumerate(levels)}
        return np.array([*(position.get(level, -1) for level in self.levels), -1])[self.codes]

    def with_levels(self, levels: tuple[str, ...]) -> Factor:
        return Factor(self.map_codes(levels), levels, self.ordered)


Column = np.ndarray | Factor


def read_column(values: Any) -> Column:
    """Return numbers, NaN where missing and not copied, `Dates`, or a factor.

    Raises UnsupportedColumnError for a column of any other type.
    """
    dtype = values.dtype
    array = getattr(values, "array", values)  # a Series' methods are slower than its array's
    if dtype.kind in "iuf":
        plain = isinstance(dtype, np.dtype)
        return np.asarray(array) if plain else array.to_numpy(np.float64, na_value=np.nan)
    name = getattr(values, "name", None)
    try:
        if isinstance(dtype, pd.ArrowDtype) and hasattr(dtype.pyarrow_dtype, "index_type"):
            array = array.__arrow_array__().to_pandas().array  # a dictionary is a category
        if not isinstance(array.dtype, pd.CategoricalDtype):
            return _read_objects(array)
    except UnsupportedColumnError as error:
        subject = "a column" if name is None else f"column {name}"
        raise UnsupportedColumnError(f"{subject} {error}") from None
    labels = [as_text(level) for level in array.categories.tolist()]
    factor = _merge_equal_levels(array.codes.astype(np.int64), labels, bool(array.ordered))
    contrasts = getattr(values, "attrs", {}).get(CONTRASTS_KEY, {}).get(name)
    return replace(factor, contrasts=contrasts) if contrasts else factor


def make_unsupported_column(row_count: int, reason: str) -> np.ndarray:
    """Return a column that `read_column` refuses with "column NAME `reason`"."""
    return np.full(row_count, UnsupportedValue(reason), object)


def describe_case_variants(name: str, factor: Factor) -> str:
    """Return a note if two levels in use differ only in case, or else an empty string."""
    seen: dict[str, str] = {}
    for level in factor.list_used_levels():
        if (other := seen.setdefault(level.casefold(), level)) != level:
            return (
                f"{name} has the separate levels {other!r} and {level!r}, which differ only in case"
            )
    return ""


def _read_objects(values: Any) -> Column:
    if isinstance(values, pd.arrays.NumpyExtensionArray):
        values = values.to_numpy()
    if str(values.dtype) == "null[pyarrow]":
        return np.full(len(values), np.nan)
    try:
        codes, uniques = pd.factorize(values.astype(object) if values.dtype.kind == "U" else values)
    except (TypeError, NotImplementedError):
        raise UnsupportedColumnError(f"holds lists or other objects ({values.dtype})") from None
    distinct = list(pd.Index(uniques) if uniques.dtype.kind in "mM" else uniques.tolist())
    return build_coded_column(codes, distinct, values.dtype)


def build_coded_column(codes: Ints, distinct: list[Any], dtype: Any = None) -> Column:
    """Return the column of the values `distinct[codes]`; a code of -1 is a missing value."""
    if distinct and all(isinstance(value, bool | np.bool_) for value in distinct):
        return Factor(np.array([*distinct, -1], np.int64)[codes], LOGICAL_LEVELS, logical=True)
    if all(isinstance(value, Real) or type(value).__name__ == "Decimal" for value in distinct):
        return np.array([*distinct, np.nan], np.float64)[codes]
    if all(isinstance(value, datetime.date) for value in distinct):
        return np.array([*map(_count_days, distinct), np.nan])[codes].view(Dates)
    for value in distinct:
        if isinstance(value, UnsupportedValue):
            raise UnsupportedColumnError(value.reason)
    others = [value for value in distinct if not isinstance(value, str | Real)]
    if others and isinstance(dtype, pd.ArrowDtype):
        raise UnsupportedColumnError(f"has the type {dtype}; convert it to numbers or text")
    parse_warning = (
        f"holds values such as {others[0]}, which are not numbers or text" if others else ""
    )
    return _build_text_factor(codes, distinct, parse_warning)


def _count_days(date: datetime.date) -> float:
    if isinstance(date, datetime.datetime) and (date.tzinfo or date.time() != datetime.time()):
        raise UnsupportedColumnError(
            f"holds times, such as {date}, whose unit is ambiguous; convert to dates or numbers"
        )
    return date.toordinal() - datetime.date(1970, 1, 1).toordinal()


def as_factor(values: Column) -> Factor:
    """Return R's factor(values), though unused levels stay."""
    if isinstance(values, Factor):
        return Factor(values.codes, values.levels, values.ordered)
    if values.dtype.kind == "b":
        return Factor(values.astype(np.int64), LOGICAL_LEVELS)
    is_date = isinstance(values, Dates)
    values = np.asarray(values)
    missing = np.isnan(values)
    distinct = np.unique(values[~missing])
    codes = np.where(missing, -1, distinct.searchsorted(values))
    if is_date:
        return _merge_equal_levels(codes, distinct.astype("datetime64[D]").astype(str).tolist())
    return _merge_equal_levels(codes, [format_number(value) for value in distinct.tolist()])


def encode_binary_response(column: Column, name: str) -> Floats:
    """Return 0 for a factor's first level and 1 for its second, as glm does."""
    if not isinstance(column, Factor):
        return column.astype(np.float64)
    levels = column.levels if len(column.levels) == 2 else column.list_used_levels()
    if len(levels) > 2:
        raise InputError(
            f"the binomial response {name} has {len(levels)} levels "
            f"({format_levels(levels)}), not two; "
            f"name the success, as in I({name} == {levels[-1]!r}) ~ ..."
        )
    return np.where(column.codes < 0, np.nan, column.map_codes(levels))


def as_text(value: Any) -> str:
    """Return R's as.character(value)."""
    if isinstance(value, str):
        return value
    if isinstance(value, bool | np.bool_):
        return LOGICAL_LEVELS[int(value)]
    return format_number(float(value)) if isinstance(value, Real) else str(value)


def format_number(value: float) -> str:
    """Write 15 significant digits at most, in scientific notation only where that is shorter."""
    if not math.isfinite(value):
        return "Inf" if value > 0 else "-Inf"
    mantissa, exponent = f"{value + 0.0:.14e}".split("e")
    mantissa = mantissa.rstrip("0").rstrip(".")
    decimals = len(mantissa.partition(".")[2]) - int(exponent)
    return min(f"{value + 0.0:.{max(decimals, 0)}f}", f"{mantissa}e{exponent}", key=len)


def format_levels(levels: Sequence[str]) -> str:
    return ", ".join(map(repr, levels[:6])) + (", ..." if len(levels) > 6 else "")


def _merge_equal_levels(codes: Ints, labels: list[str], ordered: bool = False) -> Factor:
    labels = [unicodedata.normalize("NFC", label) for label in labels]
    factor = Factor(codes, tuple(labels), ordered)
    return factor.with_levels(tuple(dict.fromkeys(labels)))


def _build_text_factor(codes: Ints, distinct: Sequence[Any], parse_warning: str) -> Factor:
    factor = _merge_equal_levels(codes, [as_text(value) for value in distinct])
    if len(factor.levels) <= MAX_LEVELS:  # beyond it no design is made, and sorting is slow
        factor = factor.with_levels(tuple(sorted(factor.levels, key=make_english_sort_key)))
    return replace(factor, parse_warning=parse_warning or _make_parse_warning(factor))


def _make_parse_warning(factor: Factor) -> str:
    """Return a warning if half of the levels, or of the rows, look like numbers or dates."""
    if not _DIGIT.search("".join(factor.levels)):
        return ""
    counts = np.bincount(factor.codes + 1)[1:]
    for pattern in (_DATE_LIKE, _NUMBER_LIKE):
        is_match = np.array(
            [len(v) < 50 and bool(pattern.fullmatch(v.strip())) for v in factor.levels]
        )
        if 2 * is_match.sum() >= len(is_match) or 2 * counts[is_match].sum() >= counts.sum():
            if pattern is _DATE_LIKE:
                example = factor.levels[is_match.argmax()]
                return f"holds dates or times as text, such as {example!r}"
            is_unparsed = (
                ~is_match if not is_match.all() else np.isnan(_parse_numbers(factor.levels))
            )
            if not is_unparsed.any():
                return f"holds numbers as text, such as {factor.levels[0]!r}"
            row = int(np.append(is_unparsed, False)[factor.codes].argmax())
            text = factor.levels[factor.codes[row]]
            option = "--thousands" if re.search(r"\d[.,'\s]\d{3}", text) else "--na"
            return f"looks numeric, but has the text {text!r} in row {row + 1} (see {option})"
    return ""


def _parse_numbers(levels: tuple[str, ...]) -> Floats:
    return np.asarray(pd.to_numeric(np.array(levels, object), errors="coerce"), np.float64)
