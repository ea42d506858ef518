"""A suite of function comparisons as JUnit XML."""

from collections.abc import Mapping, Sequence
from typing import Any
from xml.etree import ElementTree

from selparity.reporting.agreement import describe_outputs
from selparity.reporting.text import replace_unprintable

_OUTCOMES = {"differ": "failure", "failed": "error"}  # the other verdicts pass


def render_validation_junit(suite: Mapping[str, Any]) -> str:
    """Return a test suite for each comparison of `SuiteResult.to_dict`, with its cases."""
    all_cases = [case for each in suite["comparisons"] for case in each["cases"]]
    root = ElementTree.Element("testsuites", _count_outcomes(all_cases), name="selparity compare")
    for comparison in suite["comparisons"]:
        name, cases = comparison["name"], comparison["cases"]
        element = ElementTree.SubElement(
            root, "testsuite", _count_outcomes(cases), name=name, timestamp=suite["date"]
        )
        element.extend(_build_test_case(name, case) for case in cases)
    ElementTree.indent(root)
    return replace_unprintable(ElementTree.tostring(root, "unicode", xml_declaration=True))


def _count_outcomes(cases: Sequence[Mapping[str, Any]]) -> dict[str, str]:
    verdicts = [case["verdict"] for case in cases]
    counts = {f"{tag}s": str(verdicts.count(verdict)) for verdict, tag in _OUTCOMES.items()}
    return {"tests": str(len(cases)), **counts}


def _build_test_case(comparison_name: str, case: Mapping[str, Any]) -> ElementTree.Element:
    element = ElementTree.Element("testcase", classname=comparison_name, name=case["name"])
    lines = [difference["text"] for difference in case["differences"]]
    lines += [f"{role}: {message}" for role, message in case["errors"].items()]
    if tag := _OUTCOMES.get(case["verdict"]):
        outcome = ElementTree.SubElement(element, tag, message=lines[0].partition("\n")[0])
        outcome.text, lines = "\n".join(lines), []
    lines += describe_outputs(case["compared"], case["not_compared"])
    ElementTree.SubElement(element, "system-out").text = "\n".join([case["verdict"], *lines])
    return element
