"""SAS, Stata and SPSS files. A labelled value is its number, as in those programs and in haven."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import pyreadstat

from selparity.core.limits import check_size
from selparity.io.origin import LoadedTable, TableFile, TableOrigin

_FORMATS: dict[str, tuple[str, Callable[..., Any]]] = {
    ".sas7bdat": ("sas", pyreadstat.read_sas7bdat),
    ".xpt": ("xport", pyreadstat.read_xport),
    ".dta": ("stata", pyreadstat.read_dta),
    ".sav": ("spss", pyreadstat.read_sav),
    ".zsav": ("spss", pyreadstat.read_sav),
}


def read_statistical_file(path: Path, member: str, options: TableFile) -> LoadedTable:
    format_name, read_file = _FORMATS[path.suffix.casefold()]
    _, metadata = read_file(path, encoding=options.encoding, metadataonly=True)
    check_size("the table", metadata.number_rows or 0, metadata.number_columns or 0)
    frame, _ = read_file(path, encoding=options.encoding)
    # These formats store missing text as an empty string.
    return LoadedTable(frame.mask(frame.isin([""])), TableOrigin(format_name, path))
