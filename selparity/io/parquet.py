"""Parquet files."""

from base64 import b64decode
from pathlib import Path

import pyarrow as pa
from pyarrow.parquet import ParquetFile

from selparity.core.limits import check_size
from selparity.io.arrow import convert_arrow_table
from selparity.io.origin import LoadedTable, TableFile, TableOrigin


def read_parquet_file(path: Path, member: str, options: TableFile) -> LoadedTable:
    with ParquetFile(path, pre_buffer=False) as file:
        check_size("the table", file.metadata.num_rows, file.metadata.num_columns)
        # Arrow restores only categories of text; the stored schema names the others.
        stored = (file.metadata.metadata or {}).get(b"ARROW:schema")
        declared = pa.ipc.read_schema(pa.py_buffer(b64decode(stored))) if stored else None
        frame = convert_arrow_table(file.read(), declared)
    return LoadedTable(frame, TableOrigin("parquet", path))
