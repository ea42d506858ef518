"""A text table's own columns, against those of its data frame."""

import numpy as np
import pytest

from selparity.io import delimited, parse_table_file
from selparity.io.columns import Factor
from selparity.problems.frame_columns import FrameColumns

CELLS = {
    "number": ["1.5", "-2", "Inf", "NaN", "1e-300"],
    "text": ["b", "B", "a", "\u00e9", "e\u0301", " a "],
    "logical": ["TRUE", "F", "true"],
    "true": ["TRUE"],
    "date": ["2020-02-29", "1969-12-31", "0001-01-01"],
    "mixed": ["1", "2", "3", "<5"],
    "empty": [""],
}


def describe_column(column):
    if isinstance(column, Factor):
        return column.codes, column.levels, column.logical, column.parse_warning
    return type(column), column.dtype, np.asarray(column)


@pytest.mark.parametrize("row_count", [1, 2, 40, 400])
@pytest.mark.parametrize("missing", [[], ["NA"]], ids=["complete", "missing"])
def test_columns_equal_those_of_the_frame(tmp_path, monkeypatch, row_count, missing):
    monkeypatch.setattr(delimited, "_BLOCK_BYTES", 1000)  # several chunks in each column
    rng = np.random.default_rng(row_count)
    rows = np.transpose([rng.choice(cells + missing, row_count) for cells in CELLS.values()])
    path = tmp_path / "table.csv"
    path.write_text("\n".join(map(",".join, [CELLS, *rows])), encoding="utf-8")
    table = parse_table_file(path).frame
    actual, expected = (
        FrameColumns(each).read_columns(table.columns) for each in (table, table.to_pandas())
    )
    assert (table.columns, len(table)) == (list(CELLS), row_count)
    for name in CELLS:
        np.testing.assert_equal(describe_column(actual[name]), describe_column(expected[name]))
