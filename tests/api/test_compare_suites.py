import json
import tomllib
from dataclasses import replace
from pathlib import Path
from xml.etree import ElementTree

import pytest

from selparity.adapters.r.setups import RSetup
from selparity.adapters.values.specification import open_side
from selparity.api.suite import BUNDLED_SUITES, compare_suite
from selparity.core.errors import InputError

PORT = """
def double(x): return [2 * item for item in x]
def total(x): return {"sum": sum(x) + 1e-6, "<b>": len(x) + 1}
"""
R_ORIGINAL = """
source("helper.R")
double <- function(x) factor_value * x
total <- function(x) list(sum = sum(x), "<b>" = length(x), call = "total")
"""
SUITE = """
[[comparison]]
name = "double"
candidate = "py:port.py:double"
reference = "rfile:original.R:double"
cases = [{ x = [0.1, 2.5] }, { x = [nan, inf] }]

[[comparison]]
name = "a/total"
candidate = "py:port.py:total"
reference = "rfile:original.R:total"
cases.short = { x = [1.5, 2.5] }
fields = ["sum", "<b>"]
tolerances = { sum = 1e-5 }
tolerance_reason = "The port adds a ridge."
known_differences = { "short:<b>" = "The port counts the intercept." }
"""


@pytest.fixture
def suite(tmp_path):
    files = {"port.py": PORT, "original.R": R_ORIGINAL, "helper.R": "factor_value <- 2"}
    for name, text in (files | {"suite.toml": SUITE}).items():
        (tmp_path / name).write_text(text)
    return tmp_path / "suite.toml"


def replace_text(path, old, new):
    assert old in path.read_text()
    path.write_text(path.read_text().replace(old, new))


def forbid_r(monkeypatch):
    monkeypatch.setattr(RSetup, "get_launch_settings", lambda _: pytest.fail("R was started"))


def test_suite_is_reported_recorded_and_replayed(suite, cli, monkeypatch):
    directory = suite.parent
    code, output, _ = cli("compare", suite, "--record", directory / "r", "--json")
    assert code == 0
    live = json.loads(output)["comparisons"]
    forbid_r(monkeypatch)
    replay = "compare", suite, "--replay", directory / "r"
    assert cli(*replay, "--out", directory / "out")[0] == 0
    replayed = json.loads((directory / "out/report.json").read_text())["comparisons"]
    assert [each | {"recorded_at": None} for each in replayed] == live
    for name in ("report.html", "report.md"):
        page = (directory / "out" / name).read_text()
        expected = [
            "adds a ridge",
            "counts the intercept",
            "Not compared: call",
            "4.000001",
            "R 4.",
        ]
        assert [
            text for text in [*expected, f"selparity compare {suite}"] if text not in page
        ] == []
        assert "<b>" not in page.replace("`", "")

    replace_text(directory / "port.py", "2 * item", "3 * item")
    code, output, _ = cli(*replay, "--out", directory / "out")
    assert code == 1
    assert "FAILED  double" in output
    junit = ElementTree.parse(directory / "out/junit.xml")
    assert (junit.getroot().get("tests"), len(junit.findall(".//failure"))) == ("3", 1)

    for name, old, new, cause in [
        ("helper.R", "2", "3", "the R source has changed"),
        ("original.R", "* x", "* -x", "the R source has changed"),
        ("suite.toml", "0.1,", "0.10000000000000002,", "case '0' has changed"),
        ("suite.toml", "inf] }", "inf] }, { x = 1 }", "case '2' is new"),
        ("suite.toml", ", { x = [nan, inf] }", "", "case '1' was removed"),
        ("suite.toml", 'name = "double"', 'name = "double"\nseed = 2', "the seed has changed"),
        ("suite.toml", 'name = "double"', 'name = "double"\nr = "R=4.4"', "choice of R"),
        ("r/double.json", '"cases"', '"other"', "not a valid recording"),
    ]:
        original = (directory / name).read_text()
        replace_text(directory / name, old, new)
        code, _, message = cli(*replay)
        assert (code, cause in message) == (2, True), message
        (directory / name).write_text(original)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("fields", "feilds", "comparison 'a/total': unknown key 'feilds'; did you mean 'fields'"),
        ('name = "double"', "", "comparison 1: name is missing"),
        ("a/total", "double", "another comparison has this name"),
        ("[[comparison]]", "[[comparisons]]", "did you mean 'comparison'"),
        ("short:<b>", "long:<b>", "unknown case 'long'"),
        ("1e-5", '"1e-5"', "rtol must be"),
        ("cases.short = { x = [1.5, 2.5] }", 'cases = "py:port.py:total"', "total failed"),
        (SUITE, "", r"no \[\[comparison\]\] table"),
    ],
)
def test_invalid_suite_is_refused_before_any_run(suite, monkeypatch, old, new, message):
    forbid_r(monkeypatch)
    replace_text(suite, old, new)
    with pytest.raises(InputError, match=message):
        compare_suite(suite)


def test_fixture_records_on_update_and_then_replays(selparity_recording, tmp_path, monkeypatch):
    assert selparity_recording.path.parts[-3:-1] == ("recordings", "test_compare_suites")

    def run_test(code, update=False):
        assertion = replace(selparity_recording, path=tmp_path / "test.json", update=update)
        return assertion("py:numpy:median", f"rfunc:function(a) {code}", [{"a": [1, 3]}])

    with pytest.raises(AssertionError, match="is missing: run pytest --selparity-update"):
        run_test("mean(a)")
    run_test("mean(a)", update=True)
    forbid_r(monkeypatch)
    assert run_test("mean(a)").recorded_at
    with pytest.raises(AssertionError, match="is stale: the R source has changed"):
        run_test("mean(a) + 1")


def test_source_hash_covers_a_local_package(tmp_path):
    (tmp_path / "DESCRIPTION").write_text("Package: original\n")
    hashes = set()
    for code in ("f <- function() 1", "f <- function() 2"):
        (tmp_path / "f.R").write_text(code)
        with open_side("rfunc:original::f", r=str(tmp_path)) as side:
            hashes.add(side.compute_source_hash())
    assert len(hashes) == 2


@pytest.mark.extended
def test_bundled_suite_passes_and_matches_its_report():
    tables = tomllib.loads((BUNDLED_SUITES / "libraries/suite.toml").read_text())["comparison"]
    # The others would install a second R.
    names = [table["name"] for table in tables if "r" not in table]
    result = compare_suite("libraries", only=names)
    assert result.passed, result
    assert len(result.entries) >= 25
    report = (Path(__file__).parents[2] / "reports/libraries/report.md").read_text()
    assert [table["name"] for table in tables if f"| {table['name']} |" not in report] == []
