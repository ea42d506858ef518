"""CSV files that are safe to open in a spreadsheet."""

import re
from typing import Any

import pandas as pd

from selparity.reporting.blocks import Cell, Code, Mark, Number, Table
from selparity.reporting.estimate import Estimate

_FORMULA = re.compile(r"\s*[=+\-@]|[\t\r]")
_NUMBER = re.compile(r"[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf)", re.IGNORECASE)


def render_csv(frame: pd.DataFrame, missing: str = "") -> str:
    """Write numbers in full, and put ' before text that a spreadsheet would run as a formula."""
    safe = frame.copy(deep=False)
    for index, dtype in enumerate(frame.dtypes):
        if not pd.api.types.is_numeric_dtype(dtype):
            safe.isetitem(index, pd.array([*map(_as_text, frame.iloc[:, index])], dtype=object))
    safe.columns = pd.Index(map(_as_text, frame.columns))
    return safe.to_csv(index=False, lineterminator="\n", na_rep=missing)


def build_table_frame(table: Table) -> pd.DataFrame:
    """Return a table's unrounded values; an estimate's error and interval get columns."""
    columns = []
    for index, title in enumerate(table.columns):
        cells = [row[index] for row in table.rows]
        columns.append(pd.Series([*map(_get_raw_value, cells)], name=title, dtype=object))
        estimates = [cell for cell in cells if isinstance(cell, Estimate)]
        parts = ["mcse"] if estimates else []
        parts += ["low", "high"] if any(cell.interval for cell in estimates) else []
        for part in parts:
            values = [getattr(cell, part, None) for cell in cells]
            columns.append(pd.Series(values, name=f"{title} {part}", dtype=float))
    return pd.concat(columns, axis=1)


def _get_raw_value(cell: Cell) -> Any:
    if isinstance(cell, Estimate | Number):
        return cell.value
    return cell.text if isinstance(cell, Mark | Code) else cell


def _as_text(value: Any) -> Any:
    runs = isinstance(value, str) and _FORMULA.match(value) and not _NUMBER.fullmatch(value)
    return f"'{value}" if runs else value
