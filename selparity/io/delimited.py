"""Delimited text, through Arrow's CSV reader."""

import csv
import io
import re
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

import pyarrow as pa
import pyarrow.csv

from selparity.core import limits
from selparity.core.errors import InputError
from selparity.core.limits import check_size
from selparity.io import streams
from selparity.io.cells import (
    build_table,
    get_decimal_mark,
    has_all_null_rows,
    has_line_breaks,
    trim_text,
)
from selparity.io.header import SAMPLE_RECORDS, Header, find_header, find_separator
from selparity.io.origin import LoadedTable, TableFile, TableOrigin, TextDialect
from selparity.io.quotes import check_quotes
from selparity.io.text_table import TextTable

_SAMPLE_CHARACTERS = 1 << 22
_BLOCK_BYTES = 1 << 22  # Arrow needs a whole line to fit
_BOM = "\ufeff"


def read_delimited_file(path: Path, member: str, options: TableFile) -> LoadedTable:
    file = _TextFile(path, options)
    try:
        return _read_text_table(file, options)
    except UnicodeError:
        raise InputError(
            f"it is not {file.encoding} text; name its encoding (--encoding)"
        ) from None


class _TextFile:
    """A file that can be read repeatedly, decompressed and decoded."""

    def __init__(self, path: Path, options: TableFile) -> None:
        self.path = path
        self.compression = streams.COMPRESSIONS.get(path.suffix.casefold(), "")
        self.size = path.stat().st_size
        if self.compression:
            with self.open_bytes() as stream:
                self.size = streams.copy_bytes(stream)
        encoding = options.encoding or streams.detect_encoding(path, self.compression)
        self.encoding = streams.normalize_encoding(encoding)

    def open_bytes(self, offset: int = 0) -> IO[bytes]:
        stream = streams.open_bytes(self.path, self.compression)
        stream.seek(offset)
        return stream

    def iterate_lines(self) -> Iterator[str]:
        with io.TextIOWrapper(self.open_bytes(), self.encoding, newline="") as text:
            yield from text


def _read_text_table(file: _TextFile, options: TableFile) -> LoadedTable:
    skipped_count = (options.header_row or 1) - 1

    def iterate_lines() -> Iterator[str]:
        lines = file.iterate_lines()
        first = [line.removeprefix(_BOM) for line in islice(lines, 1)]
        return islice(chain(first, lines), skipped_count, None)

    sample = "".join(islice(iterate_lines(), SAMPLE_RECORDS))
    if "\0" in sample:
        raise InputError("it has null bytes: it is not text, or it needs --encoding")
    separator = options.separator or find_separator(sample)
    # write.table escapes a quote with a backslash, where CSV doubles it
    escape = "\\" if re.search(r'\\"[^\s,;|"]', sample) else None
    is_space_separated = separator == " "

    def open_reader() -> Any:
        lines = (line.strip() + "\n" if is_space_separated else line for line in iterate_lines())
        return csv.reader(lines, delimiter=separator, skipinitialspace=True, escapechar=escape)

    try:
        reader = open_reader()
        first = [(record, reader.line_num) for record in islice(reader, SAMPLE_RECORDS)]
        header = find_header([record for record, _ in first], options)
        line_counts = [skipped_count + count for count in (0, *(count for _, count in first))]
        columns = None
        if file.encoding == "utf-8" and not (
            is_space_separated or escape or f'{separator} "' in sample
        ):
            columns = _parse_file_body(
                file, line_counts[header.record_index + 1], header, separator, options
            )
        # Arrow cannot tell an empty row from a row of NA
        if columns is None or has_all_null_rows(columns):
            body = islice(open_reader(), header.record_index + 1, None)
            columns = _parse_records(body, header, separator, options)
    except (InputError, csv.Error, pa.ArrowInvalid):  # an open quote explains most of these
        check_quotes(iterate_lines(), separator, escape, skipped_count + 1)
        raise
    if has_line_breaks(columns):
        check_quotes(iterate_lines(), separator, escape, skipped_count + 1)
    table, decimal = build_table(columns, header, separator, options)
    dialect = TextDialect(
        separator=separator,
        decimal=decimal,
        thousands=options.thousands or "",
        escape=escape or "",
        encoding=file.encoding,
        compression=file.compression,
        header_line=line_counts[header.record_index] + 1,
        na=options.missing_strings,
        row_names=header.row_names,
    )
    return LoadedTable(table, TableOrigin("text", file.path, dialect=dialect))


def _parse_file_body(
    file: _TextFile, skipped_count: int, header: Header, separator: str, options: TableFile
) -> list[pa.ChunkedArray]:
    """Parse the UTF-8 text that follows the first `skipped_count` lines."""
    lines = file.iterate_lines()
    offset = sum(len(line.encode()) for line in islice(lines, skipped_count))
    # A cell takes at least one byte, so a smaller file cannot exceed the limit.
    row_count = _estimate_row_count(lines, file.size) if file.size > limits.MAX_CELLS else 0
    check_size("the table, by an estimate,", row_count, len(header.names))
    try:
        return _parse_columns(lambda: file.open_bytes(offset), header, separator, options)
    except pa.ArrowInvalid as error:
        raise UnicodeError if "invalid UTF8" in str(error) else error from None


def _estimate_row_count(lines: Iterable[str], byte_count: int) -> int:
    sample_size = line_count = 0
    for line in lines:
        sample_size, line_count = sample_size + len(line), line_count + 1
        if sample_size > _SAMPLE_CHARACTERS:
            break
    return byte_count * line_count // max(sample_size, 1)


def read_sheet_records(records: Iterator[list[str]], options: TableFile) -> TextTable:
    """Read the rows of a sheet, which may end early."""
    records = islice(records, (options.header_row or 1) - 1, None)
    first = list(islice(records, SAMPLE_RECORDS))
    width = max(map(len, first), default=0)
    header = find_header(list(_pad_records(first, width)), options)
    body = _pad_records(chain(first[header.record_index + 1 :], records), width)
    return build_table(_parse_records(body, header, ",", options), header, ",", options)[0]


def _parse_records(
    records: Iterable[list[str]], header: Header, separator: str, options: TableFile
) -> list[pa.ChunkedArray]:
    """Parse rows of cells by rewriting the non-empty ones as standard CSV."""
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator)
    for count, record in enumerate(record for record in records if "".join(record).strip()):
        check_size("the table", count, len(header.names))
        writer.writerow(record)
    encoded = text.getvalue().encode()
    return _parse_columns(lambda: pa.BufferReader(encoded), header, separator, options)


def _pad_records(records: Iterable[list[str]], width: int) -> Iterator[list[str]]:
    for record in records:
        fits = width and not any(record[width:])
        yield (record + [""] * width)[:width] if fits else record


def _parse_columns(
    open_body: Callable[[], Any], header: Header, separator: str, options: TableFile
) -> list[pa.ChunkedArray]:
    # With type inference, Arrow would hold the whole text in memory.
    def read_with_types(types: list[pa.DataType]) -> pa.Table:
        with open_body() as body:
            return _read_typed_table(body, types, separator, options.missing_strings)

    indices = range(len(header.names))
    # Arrow would take any point as a decimal mark, and a padded " -99" as a number.
    may_group = separator == ";" and not header.has_decimal_points
    keeps_text = may_group or get_decimal_mark(options) == "," or options.na
    text_columns = indices if keeps_text else header.text_columns
    try:
        table = read_with_types(
            [pa.string() if i in text_columns else pa.float64() for i in indices]
        )
    except pa.ArrowInvalid:  # text further down a column of numbers
        table = read_with_types([pa.string()] * len(indices))
    return [trim_text(column, options.missing_strings) for column in table.columns]


def _read_typed_table(
    body: Any, types: list[pa.DataType], separator: str, missing: tuple[str, ...]
) -> pa.Table:
    ragged = []

    def handle_invalid_row(row: Any) -> str:
        if row.text.strip(separator + ' \t"'):
            ragged.append(row)
        return "error" if ragged else "skip"

    schema = {str(index): kind for index, kind in enumerate(types)}
    try:
        return pyarrow.csv.read_csv(
            body,
            pyarrow.csv.ReadOptions(
                column_names=list(schema), block_size=_BLOCK_BYTES, use_threads=False
            ),
            pyarrow.csv.ParseOptions(
                delimiter=separator, newlines_in_values=True, invalid_row_handler=handle_invalid_row
            ),
            pyarrow.csv.ConvertOptions(
                column_types=schema, null_values=missing, strings_can_be_null=True
            ),
        )
    except pa.ArrowInvalid:
        if not ragged:
            raise
    row = ragged[0]
    raise InputError(
        f"row {row.number} under the header has {row.actual_columns} cells, "
        f"not {row.expected_columns}: {row.text[:60]!r}"
    )
