"""Tables from files: delimited text, Excel, Parquet, and the formats of statistical programs."""

from __future__ import annotations

import os
from collections.abc import Callable, Mapping
from dataclasses import fields
from pathlib import Path
from typing import TYPE_CHECKING, Any

from selparity.core.errors import InputError
from selparity.core.limits import MAX_FILE_BYTES
from selparity.io.origin import LoadedTable, TableFile, TableOrigin, TextDialect
from selparity.io.streams import COMPRESSIONS, copy_standard_input, copy_to_temporary_file

if TYPE_CHECKING:
    from pandas import DataFrame

__all__ = [
    "LoadedTable",
    "TableFile",
    "TableOrigin",
    "TextDialect",
    "as_frame",
    "load_table_file",
    "parse_table_file",
    "read_table",
]

# The key of `_load_reader` for each suffix. Any other suffix means delimited text.
_READERS = {
    ".xlsx": "excel",
    ".xlsm": "excel",
    ".parquet": "parquet",
    ".pq": "parquet",
    ".rds": "r_data",
    ".rda": "r_data",
    ".rdata": "r_data",
    **dict.fromkeys((".sas7bdat", ".xpt", ".dta", ".sav", ".zsav"), "readstat"),
}
_UNSUPPORTED_SUFFIXES = (".xls", ".ods", ".json", ".feather", ".zip", ".zst", ".tar")
_OPTIONS = tuple(field.name for field in fields(TableFile)[1:])
_READER_OPTIONS = {
    "delimited": _OPTIONS,
    "excel": ("na", "decimal", "thousands", "header_row"),
    "readstat": ("encoding",),
}


def read_table(file: str | os.PathLike[str]) -> DataFrame:
    """Read a file; ``FILE::NAME`` picks a workbook's sheet or an object in an .rda file."""
    return load_table_file(file)[0]


def load_table_file(file: str | os.PathLike[str]) -> tuple[DataFrame, TableOrigin]:
    """Read a path or a `TableFile`, and return the frame with a description of its origin."""
    table, origin = parse_table_file(file)
    return as_frame(table), origin


def parse_table_file(file: str | os.PathLike[str]) -> LoadedTable:
    """Like `load_table_file`, but delimited text stays a `TextTable`."""
    options = file if isinstance(file, TableFile) else TableFile(file)
    path, member = Path(file).expanduser(), ""
    try:
        if "::" in path.name and not path.exists():
            name, _, member = path.name.partition("::")
            path = path.with_name(name)
        return _read_file(path, member, options)
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(
            f"cannot read {path}: {error.strerror or _format_first_line(error)}"
        ) from None
    except MemoryError:
        raise
    except Exception as error:  # each library has errors of its own for a damaged file
        raise InputError(f"cannot read {path} as a table: {_format_first_line(error)}") from error


def as_frame(data: Any) -> DataFrame:
    """Return a pandas frame for one, a dict of columns, an Arrow stream or a `to_pandas` method."""
    from pandas import DataFrame

    if isinstance(data, DataFrame):
        return data
    try:
        if hasattr(data, "__arrow_c_stream__"):
            import pyarrow as pa

            from selparity.io.arrow import convert_arrow_table

            return convert_arrow_table(pa.table(data))
        return DataFrame(dict(data)) if isinstance(data, Mapping) else data.to_pandas()
    except (AttributeError, TypeError, ValueError) as error:
        raise InputError(f"cannot use this {type(data).__name__} as a table: {error}") from None


def _read_file(path: Path, member: str, options: TableFile) -> LoadedTable:
    is_compressed = path.suffix.casefold() in COMPRESSIONS
    suffix = (path.with_suffix("") if is_compressed else path).suffix.casefold()
    reader = _READERS.get(suffix, "delimited")
    if suffix in _UNSUPPORTED_SUFFIXES:
        raise InputError(f"{suffix} files are not read; save the table as CSV, .xlsx or Parquet")
    if is_compressed and reader != "delimited":
        raise InputError(f"only text is read from a {path.suffix} file; decompress it first")
    if member and reader not in ("excel", "r_data"):
        raise InputError(f"the file holds one table, so ::{member} picks nothing")
    for name in _OPTIONS:
        if getattr(options, name) and name not in _READER_OPTIONS.get(reader, ()):
            raise InputError(f"the option {name} does not apply to {suffix} files")
    if os.fspath(options) == "-":
        path = copy_standard_input()
    elif path.is_fifo() or (path.is_file() and str(path.parent) in ("/dev", "/dev/fd")):
        # Another process, such as R, cannot reopen a pipe or a file descriptor.
        with path.open("rb") as pipe:
            path = copy_to_temporary_file(pipe, path.suffix)
    if (size := path.stat().st_size) > MAX_FILE_BYTES:
        raise InputError(f"the file has {size:,} bytes; the limit is {MAX_FILE_BYTES:,}")
    return _load_reader(reader)(path.absolute(), member, options)


def _load_reader(reader: str) -> Callable[[Path, str, TableFile], LoadedTable]:
    """Import only the reader that is needed, since each has a library that is slow to import."""
    match reader:
        case "delimited":
            from selparity.io.delimited import read_delimited_file

            return read_delimited_file
        case "excel":
            from selparity.io.excel import read_workbook

            return read_workbook
        case "parquet":
            from selparity.io.parquet import read_parquet_file

            return read_parquet_file
        case "r_data":
            from selparity.io.r_data import read_r_file

            return read_r_file
        case "readstat":
            from selparity.io.readstat import read_statistical_file

            return read_statistical_file
    raise KeyError(reader)


def _format_first_line(error: Exception) -> str:
    return (str(error).strip() or type(error).__name__).splitlines()[0][:200]
