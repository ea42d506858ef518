"""The options for reading a file, and the description of how it was read."""

from __future__ import annotations

import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from selparity.core.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from selparity.io.text_table import TextTable

MISSING = ("", "NA", "#N/A")


@dataclass(frozen=True)
class TableFile:
    """A path with options for reading it; accepted wherever a table's path is.

    Parameters
    ----------
    path
        The file, ``FILE::MEMBER`` for a sheet or an R object, or ``-`` for standard input.
    na
        Strings that mean a missing value, in addition to ``NA``, ``#N/A`` and an empty cell.
    separator, decimal, thousands
        The character between cells, the decimal mark, and the mark between groups of digits.
    encoding
        The name of a text encoding, such as ``cp1250``.
    header_row
        The line of a text file, or row of a sheet, that holds the column names; the first is 1.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> from selparity.io import read_table
    >>> with TemporaryDirectory() as directory:
    ...     path = Path(directory, "doses.csv")
    ...     _ = path.write_text("dose;y\\n0,5;3\\n?;8\\n1,5;4\\n")
    ...     table = read_table(TableFile(path, na="?", decimal=","))
    >>> table["dose"].tolist()
    [0.5, nan, 1.5]
    """

    path: str | os.PathLike[str]
    _: KW_ONLY
    na: str | Sequence[str] = ()
    separator: str | None = None
    decimal: str | None = None
    thousands: str | None = None
    encoding: str | None = None
    header_row: int | None = None

    def __post_init__(self) -> None:
        values = self.na if isinstance(self.na, list | tuple | set) else [self.na]
        object.__setattr__(self, "na", tuple(str(v).strip() for v in values if v is not None))
        if self.separator in ("\\t", "tab"):
            object.__setattr__(self, "separator", "\t")
        for name in ("separator", "thousands"):
            mark = getattr(self, name)
            if mark is not None and (len(mark) != 1 or mark.isalnum() or mark in '"\r\n'):
                raise InputError(f"{name} must be one punctuation mark or space; got {mark!r}")
        if self.decimal not in (None, ".", ","):
            raise InputError(f"decimal must be '.' or ','; got {self.decimal!r}")
        if self.decimal and self.decimal == self.thousands:
            raise InputError(f"decimal and thousands must differ; both are {self.decimal!r}")
        if self.header_row is not None and self.header_row < 1:
            raise InputError(f"header_row must be at least 1; got {self.header_row}")

    def __fspath__(self) -> str:
        return os.fspath(self.path)

    def __str__(self) -> str:
        return os.fspath(self.path)

    @property
    def missing_strings(self) -> tuple[str, ...]:
        """Return every spelling of a missing value: -99 also matches -99.0 and -99.00."""
        codes = [text for text in self.na if text.removeprefix("-").isdigit()]
        padded = (code + zeros for code in codes for zeros in (".0", ".00", ",0", ",00"))
        return (*MISSING, *self.na, *padded)


@dataclass(frozen=True, kw_only=True)
class TextDialect:
    """What another reader needs to parse the same text. An empty string means none."""

    separator: str  # " " means any run of spaces
    decimal: str
    thousands: str
    quote: str = '"'
    escape: str  # a backslash if that escapes a quote; otherwise quotes are doubled
    encoding: str  # a name that iconv knows; a byte-order mark may be present
    compression: str  # "gzip", "bzip2" or "xz"
    header_line: int  # the first line of the file is 1
    na: tuple[str, ...]
    row_names: bool  # the first cell of each row is a row name, which the header may omit


@dataclass(frozen=True)
class TableOrigin:
    format: str  # "text", "excel", "parquet", "rds", "rdata", "sas", "xport", "stata" or "spss"
    path: Path  # absolute; for standard input or a pipe, a copy that lasts until exit
    member: str = ""  # the sheet, or the object in an .RData file
    dialect: TextDialect | None = None


class LoadedTable(NamedTuple):
    frame: pd.DataFrame | TextTable
    origin: TableOrigin
