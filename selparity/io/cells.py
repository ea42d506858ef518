"""From parsed cells to a table: blanks, logicals, numbers, dates and row names."""

import re
from functools import cache, reduce

import numpy as np
import pyarrow as pa

from selparity.core.errors import InputError
from selparity.io.columns import make_unsupported_column
from selparity.io.header import Header
from selparity.io.origin import TableFile
from selparity.io.summary_rows import check_summary_rows
from selparity.io.text_table import TextTable, convert_to_floats
from selparity.runtime.lazy_import import import_lazily

pc = import_lazily("pyarrow.compute")

UNSAVED_FORMULA = "#UNSAVED!"  # stands in a sheet's cell, followed by its address

_RELEASE_ROW_COUNT = 50_000  # Arrow returns the memory of each longer column once it is copied
_TRUE = ("TRUE", "True", "true", "T")
_FALSE = ("FALSE", "False", "false", "F")
_ISO_DATE = r"^\d{4}-\d\d-\d\d$"


def build_table(
    columns: list[pa.ChunkedArray], header: Header, separator: str, options: TableFile
) -> tuple[TextTable, str]:
    """Return the table and its decimal mark. `columns` is emptied, to save memory."""
    for index, name in enumerate(header.names):
        if not name and index and columns[index].null_count < len(columns[index]):
            raise InputError(f"column {index + 1} has values but no header")
    kept = [index for index, name in enumerate(header.names) if name and index >= header.row_names]
    names = [header.names[index] for index in kept]
    row_names = columns[:1] if header.row_names else []
    columns[:] = [columns[index] for index in kept]
    decimal, ambiguous = get_decimal_mark(options), dict[int, str]()
    if not decimal and options.thousands:
        decimal = "," if _find_marked_columns(columns, ",", options.thousands) else "."
    elif not decimal:
        decimal, ambiguous = _infer_decimal_mark(columns, names, separator)
    reasons = {
        index: f"has values such as {value!r}, whose mark may separate decimals or thousands; "
        "pass --decimal or --thousands"
        for index, value in ambiguous.items()
    }
    for index, column in enumerate(columns):
        if marker := _find_match(column, f"^{UNSAVED_FORMULA}"):
            reasons[index] = (
                f"has no saved value for the formula in {marker.removeprefix(UNSAVED_FORMULA)}; "
                "recalculate the workbook in a spreadsheet program, and save it"
            )
        if index not in reasons:
            columns[index] = _convert_text(column, decimal, options.thousands)
    check_summary_rows([*row_names, *columns])
    arrays = []
    for index in range(len(columns)):
        column, columns[index] = columns[index], None
        if index in reasons:
            column = make_unsupported_column(len(column), reasons[index])
        elif pa.types.is_floating(column.type):
            column = convert_to_floats(column)
        arrays.append(column)
        if len(column) > _RELEASE_ROW_COUNT:
            pa.default_memory_pool().release_unused()
    pa.default_memory_pool().release_unused()
    return TextTable(names, arrays), decimal


def get_decimal_mark(options: TableFile) -> str:
    """Return the decimal mark that the options give or imply, or an empty string."""
    return options.decimal or {".": ",", ",": "."}.get(options.thousands or "", "")


def has_all_null_rows(columns: list[pa.ChunkedArray]) -> bool:
    if not all(column.null_count for column in columns):
        return False
    return bool(pc.any(reduce(pc.and_, (column.is_null() for column in columns))).as_py())


def has_line_breaks(columns: list[pa.ChunkedArray]) -> bool:
    return any(_find_match(column, r"[\r\n]") for column in columns)


def trim_text(column: pa.ChunkedArray, missing: tuple[str, ...]) -> pa.ChunkedArray:
    """Return text without its outer blanks, and null for the strings in `missing`."""
    if not pa.types.is_string(column.type):
        return column
    text = pc.utf8_trim_whitespace(column)
    return pc.if_else(_find_members(text, missing), pa.nulls(1, text.type)[0], text)


def _convert_text(text: pa.ChunkedArray, decimal: str, thousands: str | None) -> pa.ChunkedArray:
    """Return a text column as logicals, dates or numbers if all of its values are such."""
    if not pa.types.is_string(text.type):
        return text
    if _is_logical_text(text[:100]) and _is_logical_text(text):
        return pc.if_else(text.is_null(), pa.nulls(1, pa.bool_())[0], _find_members(text, _TRUE))
    try:
        if _is_full_match(text, _ISO_DATE):
            return text.cast(pa.date32())
        if not thousands and decimal == ".":
            # Arrow's cast continues past a failure, so test the first values before all of them.
            pc.replace_substring(text[:100], "\u2212", "-").cast(pa.float64())
        numbers = pc.replace_substring(text, "\u2212", "-")
        if thousands or decimal == ",":
            if not _is_full_match(text, _build_number_pattern(decimal, thousands)):
                return text
            if thousands:
                numbers = pc.replace_substring(numbers, thousands, "")
            numbers = pc.replace_substring(numbers, decimal, ".")
        return numbers.cast(pa.float64())
    except pa.ArrowInvalid:
        return text


def _is_logical_text(text: pa.ChunkedArray) -> bool:
    return bool(pc.all(pc.or_(_find_members(text, _TRUE + _FALSE), text.is_null())).as_py())


def _build_number_pattern(decimal: str, thousands: str | None = None) -> str:
    grouped = rf"|[1-9]\d{{0,2}}({re.escape(thousands)}\d{{3}})+" if thousands else ""
    digits = rf"((\d+{grouped})([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?"
    return f"^[-+\u2212]?({digits}|(?i:inf|infinity|nan))$"


def _infer_decimal_mark(
    columns: list[pa.ChunkedArray], names: list[str], separator: str
) -> tuple[str, dict[int, str]]:
    """Return the decimal mark, and a value from each column where it may group thousands."""
    commas = _find_marked_columns(columns, ",")
    if not commas and separator != ";":
        return ".", {}
    points = _find_marked_columns(columns, ".")
    if not _is_thousands_pattern(columns, commas, ","):
        if points and _is_thousands_pattern(columns, points, "."):
            return ",", points
        floats = [index for index, column in enumerate(columns) if _has_fractions(column)]
        if others := [*points, *floats]:
            raise InputError(
                f"the numbers in column {names[min(commas)]} have commas and those in "
                f"{names[others[0]]} have points; use one decimal mark, or pass --decimal"
            )
        return ",", {}
    if separator == ";" and _is_thousands_pattern(columns, points, "."):
        return ".", commas | points
    return ".", commas


def _find_marked_columns(
    columns: list[pa.ChunkedArray], mark: str, thousands: str | None = None
) -> dict[int, str]:
    """Return a value with `mark` from each text column that is numeric if that marks decimals."""
    pattern = _build_number_pattern(mark, thousands)
    examples = ((index, _find_match(column, f"[{mark}]")) for index, column in enumerate(columns))
    return {i: value for i, value in examples if value and _is_full_match(columns[i], pattern)}


def _is_thousands_pattern(
    columns: list[pa.ChunkedArray], marked: dict[int, str], mark: str
) -> bool:
    pattern = rf"^[-+\x{{2212}}]?[1-9]\d{{0,2}}[{mark}]\d{{3}}$|^[^{mark}]*$"
    return all(_is_full_match(columns[index], pattern) for index in marked)


def _find_match(column: pa.ChunkedArray, pattern: str) -> str:
    """Return the first value that contains `pattern`, or an empty string."""
    if not pa.types.is_string(column.type):
        return ""
    is_match = pc.match_substring_regex(column, pattern)
    if not pc.any(is_match).as_py():
        return ""
    return str(column[pc.indices_nonzero(is_match)[0].as_py()].as_py())


def _find_members(text: pa.ChunkedArray, words: tuple[str, ...]) -> pa.ChunkedArray:
    return pc.is_in(text, _build_string_array(words))


@cache
def _build_string_array(words: tuple[str, ...]) -> pa.Array:
    """Return `pa.array(words)`, which would import pandas."""
    encoded = [word.encode() for word in words]
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    return pa.StringArray.from_buffers(
        len(words), pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))
    )


def _is_full_match(column: pa.ChunkedArray, pattern: str) -> bool:
    if not pa.types.is_string(column.type):
        return False
    if pc.all(pc.match_substring_regex(column[:100], pattern)).as_py() is False:
        return False  # most columns that fail do so at once
    return bool(pc.all(pc.match_substring_regex(column, pattern)).as_py())


def _has_fractions(column: pa.ChunkedArray) -> bool:
    is_float = pa.types.is_floating(column.type)
    return is_float and bool(pc.any(pc.greater(column, pc.floor(column))).as_py())
