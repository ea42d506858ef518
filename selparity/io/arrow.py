"""From an Arrow table to a data frame, without reinterpreting any type."""

from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from selparity.io.collation import make_english_sort_key
from selparity.io.columns import make_unsupported_column

_KNOWN_TYPES = (
    pa.types.is_null,
    pa.types.is_boolean,
    pa.types.is_integer,
    pa.types.is_floating,
    pa.types.is_decimal,
    pa.types.is_string,
    pa.types.is_large_string,
    pa.types.is_string_view,
    pa.types.is_date,
    pa.types.is_timestamp,
)


def convert_arrow_table(table: pa.Table, declared: pa.Schema | None = None) -> pd.DataFrame:
    """Convert `table`. `declared` is its schema before Parquet dropped the dictionary types."""
    index_names = (table.schema.pandas_metadata or {}).get("index_columns", [])
    names, columns = [], []
    for field, column in zip(declared or table.schema, table.columns, strict=True):
        if field.name not in index_names:
            names.append(field.name)
            columns.append(_convert_column(field, column))
    frame = pd.DataFrame(dict(enumerate(columns)), copy=False)
    frame.columns = names
    return frame


def _convert_column(field: pa.Field, column: pa.ChunkedArray) -> Any:
    metadata = field.metadata or {}
    is_category = pa.types.is_dictionary(field.type)
    value_type = field.type.value_type if is_category else field.type
    extension = metadata.get(b"ARROW:extension:name", b"").decode()
    if extension or not any(is_type(value_type) for is_type in _KNOWN_TYPES):
        reason = f"has the Arrow type {extension or value_type}, which is not read"
        return make_unsupported_column(len(column), f"{reason}; convert it to numbers or text")
    if pa.types.is_dictionary(column.type):
        if pa.types.is_string_view(column.type.value_type):
            column = column.cast(pa.dictionary(pa.int32(), pa.large_string(), field.type.ordered))
        # A polars Categorical has no level order: its dictionary is in order of first use.
        if any(key.startswith(b"_PL_CATEGORICAL") for key in metadata):
            return _sort_levels(pc.cast(column, pa.large_string()).to_pandas())
    elif is_category:
        return pd.Categorical(column.to_pandas(), ordered=field.type.ordered)
    elif pa.types.is_floating(value_type) or pa.types.is_integer(value_type):
        return column.to_numpy()  # a Series for each of many columns is slow
    return column.to_pandas(date_as_object=False)


def _sort_levels(text: pd.Series) -> pd.Categorical:
    return pd.Categorical(text, sorted(text.dropna().unique(), key=make_english_sort_key))
