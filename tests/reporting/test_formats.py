"""Whatever a name holds, each format's own parser must read it back as that text."""

import csv
import html
import re
from decimal import Decimal
from xml.etree import ElementTree

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from selparity.core.errors import InputError
from selparity.reporting.blocks import (
    Claim,
    Claims,
    Code,
    Figure,
    Finding,
    Mark,
    Panel,
    Report,
    Section,
    Table,
)
from selparity.reporting.csv_file import render_csv
from selparity.reporting.estimate import Estimate
from selparity.reporting.latex import escape_latex, render_latex
from selparity.reporting.markdown_page import render_markdown
from selparity.reporting.plots import bars, intervals, lines
from selparity.reporting.write import write_report

NAMES = ["<b>", "=1+1", "a|b", "50%_x", "$x$", '"); q("', "_x", "$\\bad{$", "`a`", "体重"]
MARKDOWN = MarkdownIt("commonmark").enable(["table", "strikethrough"])


def build_awkward_report():
    points = {name: Estimate(index, 0.5) for index, name in enumerate(NAMES)}
    panels = [
        Panel("<b>", intervals(points), "$x$", "50%_x"),
        Panel("$x$", lines(["a|b", "<b>"], {name: [e, e] for name, e in points.items()})),
        Panel("bars", bars(["$x$"], {"<b>": [1], "=1+1": [2]})),
    ]
    rows = [(name, Code(name), Mark(name, "good"), point) for name, point in points.items()]
    claims = [
        Claim("<b>", "=1+1", Decimal("0.50"), 0.52, 0.02, "holds"),
        Claim("a|b", "50%_x", None, 3.0, None, "fails", "$x$"),
    ]
    blocks = [
        Table("../<b>", "<b>", ["<b>", "=1+1", "a|b", "50%_x"], rows),
        Table("B", "The same name, once it is fit for a file.", ["x"], [[1]]),
        Figure("$x$", '"); q("', panels),
        Section("<b>", [*NAMES, Code("```\n<b>")], folded=True),
        Claims("<b>", claims),
    ]
    return Report("<b>", "a|b", [Section("<b>", blocks)], [Finding("<b>", "<b>", ["<b>"], "bad")])


@pytest.fixture(scope="module")
def directory(tmp_path_factory):
    return write_report(build_awkward_report(), tmp_path_factory.mktemp("report")).parent


def read_utf8(path):
    return path.read_text(encoding="utf-8")


def extract_text(tag, page):
    return [html.unescape(text) for text in re.findall(f"<{tag}(?: [^>]*)?>([^<]*)</{tag}>", page)]


def test_exports_get_safe_and_distinct_names(directory):
    files = {path.relative_to(directory).as_posix() for path in directory.rglob("[!.]*.*")}
    tables = {f"tables/{name}.{kind}" for name in ("b", "b-2") for kind in ("csv", "tex")}
    figures = {"figures/x.svg", "figures/x.pdf"}
    assert files == {"report.html", "report.md", "claims.csv", *tables, *figures}
    assert (directory / "figures/x.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.parametrize("kind", ["html", "md"])
def test_names_stay_text_in_pages(directory, kind):
    page = read_utf8(directory / f"report.{kind}")
    page = MARKDOWN.render(page) if kind == "md" else page
    assert "<b>" not in page
    for tag in ("td", "p", "code"):
        assert set(NAMES) <= set(extract_text(tag, page))


def test_names_stay_text_in_figures(directory):
    texts = [
        text.text for text in ElementTree.parse(directory / "figures/x.svg").iterfind(".//{*}text")
    ]
    for name in NAMES:
        assert texts.count(name) >= 2  # on an axis, and in the legend


def test_a_painter_that_fails_is_named_in_one_line(tmp_path):
    figure = Figure("f", "", [Panel("Mine", lambda ax: ax.plot([1, 2], [1]))])
    with pytest.raises(InputError, match="cannot draw the panel 'Mine': ValueError"):
        write_report(Report("", "", [figure]), tmp_path)


def test_the_same_report_gives_the_same_bytes(directory, tmp_path):
    write_report(build_awkward_report(), tmp_path)
    for path in directory.rglob("*.*"):
        assert (tmp_path / path.relative_to(directory)).read_bytes() == path.read_bytes()


@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.text("a1 \n_*`<>&;#$|\\[]()!~-+=.:", min_size=1).filter(str.strip))
def test_markdown_reads_no_markup_in_any_text(text):
    blocks = [text, Table("", "", [text], [[text]]), Section(text, [])]
    page = MARKDOWN.render(render_markdown(Report(text, "", blocks), {}))
    for tag in ("h1", "h2", "p", "th", "td"):
        assert extract_text(tag, page) == [" ".join(text.split())]


def test_csv_disarms_formulas_and_keeps_numbers():
    texts = ["=1+1", "+A1", "-2+3", "@SUM(A1)", " =1", "-0.5", "-inf", "a=b", '"); q("', None]
    frame = pd.DataFrame({"=x": texts, "kind": pd.Categorical(texts), "value": -1 / 3})
    head, *rows = csv.reader(render_csv(frame).splitlines())
    expected = [f"'{text}" for text in texts[:5]] + texts[5:9] + [""]
    assert head == ["'=x", "kind", "value"]
    assert rows == [[text, text, repr(-1 / 3)] for text in expected]
    assert frame["=x"][0] == "=1+1"


def test_exported_tables_keep_every_digit(tmp_path):
    rows = [["a", Estimate(1 / 3, 0.1), Estimate.from_interval(2.0, 1.0, 4.0)], ["b", None, None]]
    write_report(Report("", "", [Table("t", "", ["method", "x", "y"], rows)]), tmp_path)
    first, second = csv.DictReader(read_utf8(tmp_path / "tables/t.csv").splitlines())
    assert (float(first["x"]), float(first["x mcse"]), first["y high"]) == (1 / 3, 0.1, "4.0")
    assert set(second.values()) == {"b", ""}


def test_claims_are_exported_and_failures_come_first(directory):
    claims = pd.read_csv(directory / "claims.csv")
    assert list(claims)[:6] == ["id", "claim", "published", "computed", "mcse", "verdict"]
    assert list(claims["verdict"]) == ["holds", "fails"]
    page = read_utf8(directory / "report.md")
    assert page.index("Claims that fail (1)") < page.index("Claims that hold (1)")
    assert "| 0.50 | 0.52 ± 0.04 |" in page


@pytest.mark.parametrize(
    ("text", "escaped"),
    [
        ("50%_x", r"50\%\_x"),
        ("$x$", r"\$x\$"),
        ("<b>", r"\textless{}b\textgreater{}"),
        ("a|b&c", r"a\textbar{}b\&c"),
        (r"\input{x}", r"\textbackslash{}input\{x\}"),
        ("[1]--\n\n2", "{[}1{]}-{}- 2"),
        ("λ ≤ ∞", r"$\lambda$ $\le$ $\infty$"),
    ],
)
def test_latex_escapes(text, escaped):
    assert escape_latex(text) == escaped


def test_latex_tables_break_over_pages_when_long():
    row = ["a", Estimate(-1.234, 0.02, best=True)]
    short, long = (render_latex(Table("t", "c", ["m", "x"], [row] * count)) for count in (1, 99))
    assert r"a & \textbf{$-$1.23 $\pm$ 0.04} \\" in short
    assert r"\begin{tabular}{lr}" in short
    assert r"\begin{longtable}{lr}" in long
