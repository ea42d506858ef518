"""A check as JUnit XML, which CI servers display."""

from collections.abc import Sequence
from xml.etree import ElementTree

from selparity.core.verdicts import Comparison, SkippedComparison
from selparity.reporting.agreement import describe_allowances, describe_outputs
from selparity.reporting.text import replace_unprintable

JUNIT_SIGNATURE = 'name="selparity check"'
# The element that a verdict gets; the others pass.
_OUTCOMES = {"differ": "failure", "failed": "error", "refused": "skipped"}


def render_junit(
    comparisons: Sequence[Comparison],
    skipped: Sequence[SkippedComparison] = (),
    notes: Sequence[str] = (),
) -> str:
    """Return a suite for each pair of engines, with a case for each problem and method."""
    skipped = [*skipped, *(SkippedComparison("coverage", "not run", note) for note in notes)]
    root = ElementTree.Element(
        "testsuites", _count_outcomes(comparisons, skipped), name="selparity check"
    )
    for pair in dict.fromkeys((each.engine, each.against) for each in comparisons):
        members = [each for each in comparisons if (each.engine, each.against) == pair]
        name = " against ".join(pair)
        suite = ElementTree.SubElement(
            root, "testsuite", _count_outcomes(members, skipped), name=name
        )
        suite.extend([*map(_build_test_case, members), *map(_build_skipped_case, skipped)])
        skipped = ()  # they are listed once, in the first suite
    ElementTree.indent(root)
    return replace_unprintable(
        ElementTree.tostring(root, encoding="utf-8", xml_declaration=True).decode()
    )


def _count_outcomes(
    comparisons: Sequence[Comparison], skipped: Sequence[SkippedComparison]
) -> dict[str, str]:
    verdicts = [each.verdict for each in comparisons]
    return {
        "tests": str(len(verdicts) + len(skipped)),
        "failures": str(verdicts.count("differ")),
        "errors": str(verdicts.count("failed")),
        "skipped": str(verdicts.count("refused") + len(skipped)),
        "time": f"{sum(each.seconds + each.against_seconds for each in comparisons):.3f}",
    }


def _build_skipped_case(skipped: SkippedComparison) -> ElementTree.Element:
    case = ElementTree.Element("testcase", classname=skipped.problem, name=skipped.method)
    ElementTree.SubElement(case, "skipped", message=skipped.reason)
    return case


def _build_test_case(comparison: Comparison) -> ElementTree.Element:
    case = ElementTree.Element(
        "testcase",
        classname=comparison.problem,
        name=comparison.method,
        time=f"{comparison.seconds + comparison.against_seconds:.3f}",
    )
    cause = comparison.cause or comparison.verdict
    if comparison.verdict in _OUTCOMES:
        outcome = ElementTree.SubElement(
            case, _OUTCOMES[comparison.verdict], message=cause.partition("\n")[0]
        )
        outcome.text = cause
        if comparison.reproducer:
            outcome.text += f"\nSmallest problem that shows it: {comparison.reproducer}"
    lines = describe_outputs(comparison.compared, comparison.not_compared)
    lines += describe_allowances([comparison])
    if comparison.cause and comparison.verdict not in _OUTCOMES:
        lines.insert(0, cause)
    if lines:
        ElementTree.SubElement(case, "system-out").text = "\n".join(lines)
    return case
