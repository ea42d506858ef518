"""Encodings, compression, options, quotes and the origin of delimited text."""

import bz2
import gzip
import io
import lzma
import sys

import numpy as np
import pytest

from selparity.core import limits
from selparity.core.errors import InputError
from selparity.io import TableFile, TextDialect, load_table_file, read_table
from selparity.io.columns import as_factor, describe_case_variants, read_column

TEXT = "größe,city\n1.5,Orléans\n2.5,Nice €\n"
EXPECTED = {"größe": [1.5, 2.5], "city": ["Orléans", "Nice €"]}


@pytest.fixture
def write_file(tmp_path):
    def write(content, name="table.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return write


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    ("suffix", "compress"),
    [("", bytes), (".gz", gzip.compress), (".bz2", bz2.compress), (".xz", lzma.compress)],
)
def test_encodings_and_compression(write_file, encoding, suffix, compress):
    path = write_file(compress(TEXT.encode(encoding)), f"table.csv{suffix}")
    assert read_table(path).to_dict("list") == EXPECTED


@pytest.mark.parametrize("level", ["µg/m³", "≤±°§", "東京", "Ã©", "ÉÉÉ", "🙂", "a\u00a0b"])
def test_utf8_is_never_read_as_cp1252(write_file, level):
    assert read_table(write_file(f"{level},y\n{level},1\nb,2\n"))[level].tolist() == [level, "b"]


def test_explicit_encoding(write_file):
    path = write_file("y,city\n1,Łódź\n2,Brno\n".encode("cp1250"))
    assert read_table(TableFile(path, encoding="cp1250")).city.tolist() == ["Łódź", "Brno"]
    with pytest.raises(InputError, match="not utf-8 text"):
        read_table(TableFile(path, encoding="utf8"))


def test_encoding_of_a_file_longer_than_the_sample(write_file):
    rows = "y,city\n" + f"1,{'é' * 499}\n" * 5000
    for encoding in ("utf-8", "utf-16"):
        assert read_table(write_file(rows.encode(encoding))).city.iloc[-1] == "é" * 499
    with pytest.raises(InputError, match="--encoding"):
        read_table(write_file(rows.encode() + "2,Orléans\n".encode("cp1252")))


def test_standard_input_is_copied_for_a_second_reader(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(TEXT.encode())))
    frame, origin = load_table_file("-")
    assert frame.to_dict("list") == EXPECTED
    assert origin.path.read_bytes() == TEXT.encode()
    assert read_table("-").equals(frame)


def test_size_limit_applies_to_decompressed_text(write_file, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FILE_BYTES", 1000)
    with pytest.raises(InputError, match="limit of 1,000 bytes"):
        read_table(write_file(gzip.compress(b"y,x\n" + b"1,2\n" * 1000), "t.csv.gz"))


def test_origin_holds_the_resolved_dialect(write_file):
    path = write_file("Trial 7\n\n;y;x\na;1,5;?\nb;2;3\nc;4;1\n")
    assert load_table_file(TableFile(path, na="?"))[1].dialect == TextDialect(
        separator=";",
        decimal=",",
        thousands="",
        escape="",
        encoding="utf-8",
        compression="",
        header_line=3,
        na=("", "NA", "#N/A", "?"),
        row_names=True,
    )


@pytest.mark.parametrize(
    ("content", "options", "expected"),
    [
        ("y;x\n1;1,087\n2;612\n", {"decimal": ","}, [1.087, 612]),
        ("y;x\n1;1,087\n2;612\n", {"thousands": ","}, [1087, 612]),
        ("y;x\n1;1.087\n2;612\n", {"decimal": "."}, [1.087, 612]),
        ("y;x\n1;1.087\n2;1.612.000,5\n", {"thousands": "."}, [1087, 1612000.5]),
        ("y,x\n1,1.087\n2,612\n", {"thousands": "."}, [1087, 612]),
        ("y;x\n1,5;1,087\n2;612\n", {}, [1.087, 612]),
        ("y;x\n1;1 087,5\n2;612\n", {"thousands": " "}, [1087.5, 612]),
        ("y,x\n1,?\n2,612\n", {"na": "?"}, [np.nan, 612]),
        ("y,x\n1, -99\n2,-99.0\n3,-990\n", {"na": [-99]}, [np.nan, np.nan, -990]),
        ("y:x\n1:5\n2:6\n", {"separator": ":"}, [5, 6]),
        ("a,b\nc,d\ny,x\n1,5\n2,6\n", {"header_row": 3}, [5, 6]),
        ("2020,2021\n1,5\n2,6\n", {"header_row": 1}, [5, 6]),
        ("y,x\n1,1970-01-03\n2,\n3,2024-01-31\n", {}, [2, np.nan, 19753]),
    ],
)
def test_last_column_is_read_as_the_options_say(write_file, content, options, expected):
    frame = read_table(TableFile(write_file(content), **options))
    np.testing.assert_array_equal(read_column(frame.iloc[:, -1]), expected)


@pytest.mark.parametrize(
    ("content", "options", "message"),
    [
        ("y;x\n1;1,087\n2;612\n", {}, "'1,087'.*--decimal or --thousands"),
        ("y;x\n1,5;1.087\n2;612\n", {}, "'1.087'.*--decimal or --thousands"),
        ("2020,2021\n1,5\n2,6\n", {}, "--header-row 1"),
        ("y,x\n1,2\n", {"decimal": ",", "thousands": ","}, "must differ"),
        ("y,x\n1,2\n", {"encoding": "utf-9"}, "unknown encoding"),
        ("y,x\n1,2\n", {"header_row": 9}, "no table"),
    ],
)
def test_ambiguous_input_is_refused(write_file, content, options, message):
    with pytest.raises(InputError, match=message):
        read_column(read_table(TableFile(write_file(content), **options)).iloc[:, -1])


def test_option_without_effect_is_refused(write_file):
    with pytest.raises(InputError, match="separator does not apply"):
        read_table(TableFile(write_file("", "t.parquet"), separator=";"))


@pytest.mark.parametrize("row_count", [30, 20_000])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "replacements",
    [
        {15: '1,2,"late'},
        {15: '1,"2,late'},
        {15: '1,2,"late', 20: '1,2,"early'},
        {15: '1,2,"late', 20: '1,2,6 ft 2"'},
        {15: '1,2,"late', 20: '1,2,"a, b"'},
    ],
)
def test_open_quote_is_refused_with_its_line(write_file, row_count, line_end, replacements):
    rows = [replacements.get(index, f"{index},7,ok") for index in range(1, row_count)]
    with pytest.raises(InputError, match="line 16 opens a quote"):
        read_table(write_file(line_end.join(["y,x,comment", *rows, ""])))


def test_quoted_line_breaks_and_inch_marks_are_text(write_file):
    frame = read_table(write_file('y,x,note\n1,2,"one,\ntwo"\n3,4,5" nail\n5,7,ok\n'))
    assert frame.note.tolist() == ["one,\ntwo", '5" nail', "ok"]
    assert len(read_table(write_file('y,note\n1,ok\n2,"late, wet\ncold, dark"\n4,ok\n'))) == 3


def test_equivalent_unicode_is_one_level_and_case_gets_a_note(write_file):
    factor = read_column(read_table(write_file("y,g\n1,caf\u00e9\n2,cafe\u0301\n4,Café\n")).g)
    assert (factor.levels, factor.codes.tolist()) == (("café", "Café"), [0, 0, 1])
    assert "'café' and 'Café'" in describe_case_variants("g", factor)
    assert not describe_case_variants("g", factor[:2])


def test_factor_of_dates_has_iso_levels(write_file):
    dates = read_column(read_table(write_file("y,d\n1,2024-02-01\n2,2024-01-31\n")).d)
    assert as_factor(dates).levels == ("2024-01-31", "2024-02-01")
