import math
from xml.etree import ElementTree

import pytest

from selparity.core.causes import Diagnosis
from selparity.core.verdicts import VERDICTS, Comparison
from selparity.reporting.check_page import write_check_report
from selparity.reporting.junit import render_junit


def make_comparison(verdict, method="lasso-cp"):
    message = ("error", "\x1b[31m<boom>\n  line 2") if verdict == "failed" else ("code", "why")
    diagnosis = None if verdict == "agree" else Diagnosis.from_message(*message)
    difference = math.nan if verdict in ("refused", "failed") else 2e-12
    return Comparison("a&b", method, "native", "r", verdict, difference, 1e-8, diagnosis=diagnosis)


def render_page(verdicts, directory):
    comparisons = [make_comparison(verdict) for verdict in verdicts]
    write_check_report(comparisons, directory, versions={"r": {"R": "4.5.3"}}, seed=7)
    return (directory / "report.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("verdicts", "finding_text"),
    [
        (["agree"] * 3, "✓ Yes, on all 3 fits"),
        (["agree", "agree", "refused"], "✓ Yes, on all 2 fits"),
        (["agree", "tie"], "✓ Yes, on 1 of 2 fits; none differs"),
        (["agree", "differ", "failed"], "✗ No, not on 2 of 3 fits"),
        (["refused"], "Not checked: no fit was compared"),
    ],
)
def test_the_first_line_answers_whether_the_engines_agree(verdicts, finding_text, tmp_path):
    page = render_page(verdicts, tmp_path)
    assert f"**Do Python and R agree?** {finding_text}\n" in page
    assert ("## Disagreements" in page) == finding_text.startswith("✗")
    assert "R 4.5.3" in page
    assert (tmp_path / "junit.xml").exists()


def test_junit_fails_exactly_what_the_check_fails():
    root = ElementTree.fromstring(render_junit([make_comparison(name, name) for name in VERDICTS]))
    outcomes = {case.get("name"): [child.tag for child in case] for case in root.iter("testcase")}
    assert outcomes == {
        "agree": [],
        "tie": ["system-out"],
        "tolerance": ["system-out"],
        "differ": ["failure"],
        "refused": ["skipped"],
        "failed": ["error"],
    }
    assert [root.get(key) for key in ("tests", "failures", "errors", "skipped")] == [*"6111"]
    assert root.find(".//error").text.endswith("<boom>\n  line 2")
    assert root.find(".//testcase").get("classname") == "a&b"
