"""Column types of R, Arrow, Excel, SAS, Stata and SPSS: read correctly, or refused if used."""

import datetime
import decimal
import zipfile

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest

from selparity.adapters.r.datasets import load_dataset
from selparity.core import limits
from selparity.core.errors import InputError
from selparity.io import TableFile, as_frame, load_table_file, read_table
from selparity.io.columns import (
    MATRIX_COLUMNS_KEY,
    Contrasts,
    Factor,
    MatrixColumn,
    UnsupportedColumnError,
    read_column,
)
from selparity.problems.frames import build_frame_problem

DATES = [datetime.date(1970, 1, 3), None, datetime.date(2024, 1, 31)]
DAYS = [2, np.nan, 19753]


def assert_column(values, expected):
    """`expected` is numbers, a pair of levels and codes, or the pattern of a refusal."""
    if isinstance(expected, str):
        with pytest.raises(UnsupportedColumnError, match=f"column x .*{expected}"):
            read_column(values)
    elif isinstance(column := read_column(values), Factor):
        assert (column.levels, column.codes.tolist()) == expected
    else:
        np.testing.assert_array_equal(column, expected)


@pytest.fixture
def read_rds(tmp_path, run_r):
    def read(code):
        run_r(f"{code}; saveRDS(d, path)", path=str(tmp_path / "t.rds"))
        return read_table(tmp_path / "t.rds")

    return read


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("ts(c(7, 8, 9))", [7, 8, 9]),
        ("c(a = 7, b = 8, c = 9)", [7, 8, 9]),
        ("3:1", [3, 2, 1]),
        ("I(c(1L, NA, 3L))", [1, np.nan, 3]),
        ("as.Date(c('1970-01-03', NA, '2024-01-31'))", DAYS),
        (".POSIXct(c(60, 0, 90.5), 'UTC')", [60, 0, 90.5]),
        ("as.difftime(c(1, 2, 4), units = 'weeks')", [1, 2, 4]),
        ("structure(c(1, 2, 4), class = c('haven_labelled', 'vctrs_vctr', 'double'))", [1, 2, 4]),
        ("addNA(factor(c('b', NA, 'a')))", (("a", "b", "NA"), [1, 2, 0])),
        ("as.character(c(1e5, NA, 2))", (("1e+05", "2"), [0, -1, 1])),
        ("iconv(c('é', 'a', NA), 'UTF-8', 'latin1')", (("a", "é"), [1, 0, -1])),
        ("c(TRUE, NA, FALSE)", (("FALSE", "TRUE"), [1, -1, 0])),
        ("structure(c(1, 2, 4), class = 'integer64')", "R class integer64"),
        ("as.POSIXlt(.POSIXct(1:3, 'UTC'))", "R class POSIXlt"),
        ("list(1, 'a', lm(mpg ~ wt, mtcars))", "R type list"),
        ("list(1, compiler::cmpfun(function(f) lapply(f, function(x, ...) x)), sd)", "R type list"),
        ("c(1i, 2, 3)", "R type complex"),
        ("as.raw(1:3)", "R type raw"),
        ("array(1:12, c(3, 2, 2))", "shape"),
    ],
)
def test_r_column(read_rds, code, expected):
    frame = read_rds(f"d <- data.frame(y = c(5, 6, 4), row.names = c(3L, 1L, 2L)); d$x <- {code}")
    assert frame.y.tolist() == [5, 6, 4]
    assert_column(frame.x, expected)


def test_duplicate_r_names_are_refused_if_used(read_rds):
    frame = read_rds("d <- data.frame(y = 1:3, x = 4:6, x = c(1, 0, 2), check.names = FALSE)")
    with pytest.raises(InputError, match="2 columns have the header 'x'"):
        build_frame_problem(frame, "y ~ x")


def test_r_contrasts_and_surv_columns(read_rds):
    frame = read_rds(
        """d <- data.frame(f = gl(3, 1), g = C(gl(3, 1), helmert))
        contrasts(d$f) <- contr.sum(3); d$s <- survival::Surv(c(4, 5, 6), c(2, 1, 2))"""
    )
    assert read_column(frame.f).contrasts == Contrasts(((1, 0), (0, 1), (-1, -1)), ("1", "2"))
    assert read_column(frame.g).contrasts == Contrasts(function="contr.helmert")
    assert frame.attrs[MATRIX_COLUMNS_KEY] == {
        "s": MatrixColumn(("s.time", "s.status"), ("time", "status"), "right")
    }
    assert frame["s.status"].tolist() == [1, 0, 1]


@pytest.mark.parametrize(
    "code",
    [
        "eval(quote(function(x) x + 1), globalenv())",
        "mean",
        "sum",
        "eval(quote(glm(am ~ wt, binomial, mtcars)), globalenv())",
        "eval(quote(survival::coxph(survival::Surv(mpg, am) ~ wt, mtcars)), globalenv())",
        "list(as.raw(1:5), as.environment('package:stats'), .BaseNamespaceEnv)",
        "Matrix::Diagonal(3)",
    ],
)
def test_other_objects_in_a_workspace_are_ignored(tmp_path, run_r, code):
    path = tmp_path / "t.RData"
    run_r(f"a <- {code}; d <- cars; save(a, d, file = path)", path=str(path))
    frame, origin = load_table_file(path)
    assert (frame.shape, origin.format, origin.member) == ((50, 2), "rdata", "d")


@pytest.mark.parametrize("name", ["datasets::freeny", "survival::jasa", "lars::diabetes"])
def test_r_data_set_equals_its_saved_file(read_rds, name):
    package, item = name.split("::")
    expected = read_rds(f"d <- get_dataset('{item}', '{package}', NULL)")
    pd.testing.assert_frame_equal(actual := load_dataset(f"r:{name}"), expected)
    assert actual.attrs == expected.attrs


def test_size_limit_applies_while_an_r_file_is_decompressed(read_rds, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 10_000)
    with pytest.raises(InputError, match="limit of 10,000 bytes"):
        read_rds("d <- data.frame(y = numeric(1e4))")


def convert_through_parquet(table, path):
    pq.write_table(table, path)
    return read_table(path)


@pytest.mark.parametrize(
    "convert",
    [
        convert_through_parquet,
        lambda table, path: as_frame(table),
        lambda table, path: table.to_pandas(types_mapper=pd.ArrowDtype),
    ],
    ids=["parquet", "arrow", "pandas-arrow"],
)
@pytest.mark.parametrize(
    ("array", "expected"),
    [
        (pa.array([1, None, 3], pa.uint8()), [1, np.nan, 3]),
        (pa.array(np.array([1.5, 2, 3], np.float16)), [1.5, 2, 3]),
        (pa.array([decimal.Decimal("1.1"), None, decimal.Decimal(3)]), [1.1, np.nan, 3]),
        (pa.array([True, None, False]), (("FALSE", "TRUE"), [1, -1, 0])),
        (pa.array(["b", None, "a"], pa.large_string()), (("a", "b"), [1, -1, 0])),
        (pa.array(["b", None, "a"], pa.string_view()), (("a", "b"), [1, -1, 0])),
        (pa.array(["b", None, "a"]).dictionary_encode(), (("b", "a"), [0, -1, 1])),
        (pa.array([4, None, 10]).dictionary_encode(), (("4", "10"), [0, -1, 1])),
        (pa.nulls(3), [np.nan] * 3),
        (pa.array(DATES), DAYS),
        (pa.array(DATES, pa.date64()), DAYS),
        (pa.array(DATES).cast(pa.timestamp("ns")), DAYS),
        (pa.array([1, 2, 3], pa.timestamp("s")), "holds times"),
        (pa.array([1, 2, 3], pa.duration("s")), "duration"),
        (pa.array([1, 2, 3], pa.time32("s")), "time32"),
        (pa.array([b"a", b"b", b"a"]), "binary"),
        (pa.array([[1], [2], []]), "list"),
        (pa.array([{"a": 1}] * 3), "struct"),
        (pa.array([1, 0, 1], pa.int8()).cast(pa.bool8()), "bool8"),
    ],
    ids=lambda value: str(getattr(value, "type", "")),
)
def test_arrow_column(tmp_path, convert, array, expected):
    assert_column(convert(pa.table({"x": array}), tmp_path / "t.parquet").x, expected)


def test_pandas_integer_category_in_parquet(tmp_path):
    pd.DataFrame({"x": pd.Categorical([8, 4, None, 10])}).to_parquet(tmp_path / "t.parquet")
    assert_column(read_table(tmp_path / "t.parquet").x, (("4", "8", "10"), [1, 0, -1, 2]))


@pytest.mark.parametrize(
    ("series", "expected"),
    [
        (pl.Series(["b", None, "a"], dtype=pl.Categorical), (("a", "b"), [1, -1, 0])),
        (pl.Series(["b", None, "a"], dtype=pl.Enum(["b", "a"])), (("b", "a"), [0, -1, 1])),
        (pl.Series(["b", None, "a"]), (("a", "b"), [1, -1, 0])),
        (pl.Series([1, None, 3]), [1, np.nan, 3]),
        (pl.Series(DATES), DAYS),
        (pl.Series([[1], [2], []]), "list"),
    ],
)
def test_polars_column(tmp_path, series, expected):
    frame = pl.DataFrame({"x": series})
    frame.write_parquet(tmp_path / "t.parquet")
    assert_column(as_frame(frame).x, expected)
    assert_column(read_table(tmp_path / "t.parquet").x, expected)


@pytest.mark.parametrize(
    ("name", "write"),
    [
        ("t.dta", pyreadstat.write_dta),
        ("t.sav", pyreadstat.write_sav),
        ("t.xpt", pyreadstat.write_xport),
    ],
)
def test_stata_spss_and_sas(tmp_path, name, write):
    write(pd.DataFrame({"y": [1.5, None, 3], "g": ["b", "", "a"], "d": DATES}), tmp_path / name)
    frame = read_table(tmp_path / name)
    assert_column(frame.y, [1.5, np.nan, 3])
    assert_column(frame.g, (("a", "b"), [1, -1, 0]))
    assert_column(frame.d, DAYS)


def write_workbook(path, rows, merges=()):
    workbook = openpyxl.Workbook()
    for row in rows:
        workbook.active.append(row)
    for merge in merges:
        workbook.active.merge_cells(merge)
    workbook.save(path)
    return path


def test_merged_cells_hold_for_their_rows(tmp_path):
    rows = [
        ["Title"],
        ["g", "y", "x", "d"],
        ["b", 1, 5, DATES[0]],
        [None, 2],
        ["a", 4, 7, DATES[2]],
    ]
    frame = read_table(write_workbook(tmp_path / "t.xlsx", rows, ["A1:D1", "A3:A4", "B4:C4"]))
    assert_column(frame.g, (("a", "b"), [1, 1, 0]))
    assert_column(frame.x, [5, 2, 7])
    assert_column(frame.d, DAYS)


@pytest.mark.parametrize(
    ("saved", "expected"), [("", "formula in B2"), ("0", "formula in B2"), ("3", [3, 5])]
)
def test_formula_needs_a_saved_value(tmp_path, saved, expected):
    path = write_workbook(tmp_path / "t.xlsx", [["y", "x"], [1.5, "=2*A2"], [2, 5]])
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(tmp_path / "u.xlsx", "w") as target:
        for name in source.namelist():
            content = source.read(name).replace(b"<v />", f"<v>{saved}</v>".encode())
            target.writestr(name, content)
    frame = read_table(tmp_path / "u.xlsx")
    assert_column(frame.y, [1.5, 2])
    assert_column(frame.x, expected)


def test_options_apply_to_a_sheet(tmp_path):
    path = write_workbook(tmp_path / "t.xlsx", [[2020, 2021], [1.5, "?"], ["2,5", 5]])
    frame = read_table(TableFile(path, header_row=1, na="?", decimal=","))
    np.testing.assert_array_equal(frame[["2020", "2021"]], [[1.5, np.nan], [2.5, 5]])
