"""Excel workbooks. A sheet's cells go through the reader of delimited text."""

import datetime
import warnings
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import iterparse
from zipfile import ZipFile

from openpyxl import load_workbook
from openpyxl.utils import coordinate_to_tuple
from openpyxl.worksheet.cell_range import CellRange
from openpyxl.xml.constants import SHEET_MAIN_NS

from selparity.core.errors import InputError
from selparity.core.limits import MAX_FILE_BYTES
from selparity.io.cells import UNSAVED_FORMULA, get_decimal_mark
from selparity.io.delimited import read_sheet_records
from selparity.io.header import SAMPLE_RECORDS
from selparity.io.origin import LoadedTable, TableFile, TableOrigin
from selparity.io.parts import choose_member

_ROW, _FORMULA, _VALUE, _MERGE = (
    f"{{{SHEET_MAIN_NS}}}{tag}" for tag in ("row", "f", "v", "mergeCell")
)


def read_workbook(path: Path, member: str, options: TableFile) -> LoadedTable:
    with ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_FILE_BYTES:
            raise InputError(f"the workbook unpacks to more than {MAX_FILE_BYTES:,} bytes")
    with (
        warnings.catch_warnings(action="ignore"),  # of styles and extensions
        closing(load_workbook(path, read_only=True, data_only=True)) as workbook,
    ):
        names = [sheet.title for sheet in workbook.worksheets if member or _has_table(sheet)]
        member = choose_member("sheet", names, member)
        decimal = get_decimal_mark(options) or "."
        rows = _iterate_resolved_rows(workbook[member])
        records = ([_format_cell(value, decimal) for value in row] for row in rows)
        frame = read_sheet_records(records, options).to_pandas()
    return LoadedTable(frame, TableOrigin("excel", path, member))


def _has_table(sheet: Any) -> bool:
    rows = islice(_iterate_rows(sheet), SAMPLE_RECORDS)
    filled = (sum(value not in (None, "") for value in row) for row in rows)
    return sheet.sheet_state == "visible" and sum(count > 1 for count in filled) > 1


def _iterate_rows(sheet: Any) -> Iterator[tuple[Any, ...]]:
    sheet.reset_dimensions()  # some programs record them wrongly
    yield from sheet.iter_rows(values_only=True)


def _iterate_resolved_rows(sheet: Any) -> Iterator[list[Any]]:
    """Yield rows in which merged cells hold their value, and unsaved formulas are marked."""
    merges, unsaved = _scan_sheet(sheet)
    active: list[tuple[CellRange, Any]] = []
    for row_number, values in enumerate(_iterate_rows(sheet), 1):
        cells = dict(enumerate(values, 1)) | unsaved.get(row_number, {})
        active = [(merge, value) for merge, value in active if merge.max_row >= row_number]
        active += [(merge, cells.get(merge.min_col)) for merge in merges.get(row_number, [])]
        for merge, value in active:
            # Text that spans columns is a title or a remark, not a value of each column.
            last_column = merge.max_col if isinstance(value, int | float) else merge.min_col
            cells |= dict.fromkeys(range(merge.min_col, last_column + 1), value)
        yield [cells.get(column) for column in range(1, max(cells, default=0) + 1)]


def _scan_sheet(sheet: Any) -> tuple[dict[int, list[CellRange]], dict[int, dict[int, str]]]:
    """Return merged ranges by first row, and unsaved formulas by row and column.

    openpyxl reports neither when it streams values.
    """
    merges = defaultdict(list)
    empty, zero, has_result = [], [], False
    with sheet._get_source() as source:
        for _, element in iterparse(source):
            if element.tag == _MERGE:
                merge = CellRange(element.attrib["ref"])
                merges[merge.min_row].append(merge)
            elif element.tag == _ROW:
                for cell in (cell for cell in element if cell.find(_FORMULA) is not None):
                    value = cell.findtext(_VALUE)
                    if value is None or (not value and cell.get("t") != "str"):
                        empty.append(cell.attrib["r"])
                    elif value == "0":
                        zero.append(cell.attrib["r"])
                    else:
                        has_result = True
                element.clear()
    # XlsxWriter stores 0 for every formula, and asks Excel to calculate on opening.
    if not has_result and getattr(sheet.parent.calculation, "fullCalcOnLoad", False):
        empty += zero
    unsaved: dict[int, dict[int, str]] = defaultdict(dict)
    for address in empty:
        row_number, column = coordinate_to_tuple(address)
        unsaved[row_number][column] = UNSAVED_FORMULA + address
    return merges, unsaved


def _format_cell(value: Any, decimal: str) -> str:
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        return value.date().isoformat()
    if isinstance(value, float):
        return str(value).replace(".", decimal)
    return "" if value is None else str(value)
