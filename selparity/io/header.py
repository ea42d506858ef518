"""Detection of a text table's separator, header row and column names."""

import re
from collections import Counter
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

from selparity.core.errors import InputError
from selparity.io.columns import ROW_NAME_HEADERS
from selparity.io.origin import TableFile

SAMPLE_RECORDS = 100

_SEPARATORS = ("\t", ";", "|", ",", " ")  # earlier ones are less often part of a cell
_QUOTED = re.compile(r'"(?:[^"\\]|\\.)*"', re.DOTALL)
_NUMBER = re.compile(r"[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")
_VALUE = re.compile(f"{_NUMBER.pattern}|NA")
_PLAIN = re.compile(r"-?[0-9.]+([eE][-+]?[0-9]+)?")
_DECIMAL_POINT = re.compile(r"-?(0?\.\d+|\d+\.(\d\d?|\d{4,}))")
_FRACTION = re.compile(r"[-+]?\d*[.,]\d+")


class Header(NamedTuple):
    record_index: int  # among the records
    names: list[str]  # "" for a column without a header
    row_names: bool  # whether the first column holds them
    text_columns: set[int]  # those whose first cells are not all plain numbers
    has_decimal_points: bool  # whether some first cell has a point that cannot group thousands


def find_separator(sample: str) -> str:
    """Return the separator that splits most lines into equally many cells."""
    lines = [line for line in _QUOTED.sub("x", sample).splitlines() if line.strip()]

    def count_regular_lines(separator: str) -> int:
        counts = Counter(
            len(line.split()) - 1 if separator == " " else line.count(separator) for line in lines
        )
        del counts[0]
        # write.table leaves out the header of the row names
        return max((lines + (count - 1 in counts) for count, lines in counts.items()), default=0)

    scores = {separator: count_regular_lines(separator) for separator in _SEPARATORS}
    if 2 * max(scores[separator] for separator in _SEPARATORS[:-1]) > len(lines):
        plain = max(_SEPARATORS[:-1], key=scores.__getitem__)
        # Spaces are the separator only if all commas are decimal marks.
        if (
            plain != ","
            or not re.search(r"^[^,]*\s[^,]*$", lines[0])
            or not _has_only_decimal_commas(lines)
        ):
            return plain
    return max(_SEPARATORS, key=scores.__getitem__) if max(scores.values()) > 1 else ","


def _has_only_decimal_commas(lines: list[str]) -> bool:
    words = (word for line in lines for word in line.split() if "," in word)
    return all(re.fullmatch(r"[-+]?\d+,\d+([eE][-+]?\d+)?", word) for word in words)


def find_header(sample: Sequence[Sequence[str]], options: TableFile) -> Header:
    """Find the header among the first records, below any title, comments and empty rows.

    With `options.header_row`, the sample starts at the header.
    """
    records = [list(map(str.strip, record)) for record in sample]
    non_empty = [index for index, record in enumerate(records) if sum(map(bool, record)) > 1]
    non_empty = non_empty or [index for index, record in enumerate(records) if any(record)]
    if len(non_empty) < 2:
        raise InputError("it has no table: a header and at least one row are needed")
    widths = Counter(len(records[index]) for index in non_empty[1:][::-1])
    width = widths.most_common(1)[0][0]
    if options.header_row and not any(records[0]):
        raise InputError(f"header_row={options.header_row} is an empty line")
    position = 0 if options.header_row else _find_header_index(records, non_empty)
    names = _align_header(records[position], [records[i] for i in non_empty if i > position], width)
    is_numeric = all(_VALUE.fullmatch(name) for name in names if name)
    if is_numeric and not options.header_row and not _is_default_numbering(names):
        raise InputError(
            f"it has no header: line {position + 1} holds numbers; "
            f"if they are column names, pass --header-row {position + 1}"
        )
    missing = options.missing_strings
    cells = [cell for record in records[position + 1 :] for cell in enumerate(record)]
    text = {index for index, cell in cells if not _PLAIN.fullmatch(cell) and cell not in missing}
    has_points = any(_DECIMAL_POINT.fullmatch(cell) for index, cell in cells if index not in text)
    return Header(position, names, names[0] in ROW_NAME_HEADERS, text, has_points)


def _align_header(header: list[str], body: list[list[str]], width: int) -> list[str]:
    """Allow for separators at the ends of lines, and for write.table's unnamed row names."""
    named = _count_used_cells(header)
    if len(header) == width - 1 and named == max(map(_count_used_cells, body), default=0) - 1:
        first = [record[0] for record in body]
        if len(set(first)) < len(first) or all(map(_FRACTION.fullmatch, first[:3])):
            raise InputError(f"its header has {named} names, but its rows have {named + 1} cells")
        return ["", *header]
    return header[:named] + [""] * (width - named) if len(header) >= width - 1 else header


def _count_used_cells(record: list[str]) -> int:
    return max((index + 1 for index, cell in enumerate(record) if cell), default=0)


def _find_header_index(records: list[list[str]], non_empty: list[int]) -> int:
    """Return the first record of about the median size that is not a title or a comment."""
    sizes = {index: sum(map(bool, records[index])) for index in non_empty}
    median_size = sorted(sizes.values())[len(sizes) // 2]
    candidates = [index for index in non_empty if 2 * sizes[index] > median_size]
    has_numbers = [any(map(_NUMBER.fullmatch, records[index])) for index in candidates]
    for rank, (index, following) in enumerate(pairwise(candidates)):
        next_is_header = not any(map(_VALUE.fullmatch, records[following])) and any(
            has_numbers[rank + 2 :]
        )
        is_after_blank_line = following > index + 1 and not any(records[following - 1])
        is_title = (
            sizes[index] < sizes[following]
            or is_after_blank_line
            or records[index][0].startswith("#")
        )
        if not (next_is_header and is_title) and sizes[index] >= median_size - 1:
            return index
    return candidates[0]


def _is_default_numbering(names: list[str]) -> bool:
    """Return whether these are the headers that pandas gives to unnamed columns."""
    given = [name for name in names if name]
    return given == [str(number) for number in range(len(given))]
