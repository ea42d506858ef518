"""The result of `selparity.compare`."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from textwrap import indent
from typing import Any

from selparity.harness.values.paths import format_path
from selparity.harness.values.results import CaseComparison, Difference
from selparity.harness.values.structure import ComparisonRules

_MAX_LISTED = 10
_ELEMENT_KEYS = ("location", "candidate", "reference")


@dataclass(frozen=True, slots=True, repr=False)
class CompareResult:
    """The verdict on each case. It is true if the comparison passed."""

    candidate: str
    reference: str
    cases: list[CaseComparison]
    rules: ComparisonRules
    seed: int
    versions: dict[str, dict[str, str]]  # by "candidate" and "reference"
    recorded_at: str | None = None  # set if the reference's results were replayed
    smallest_case: dict[str, str] | None = None  # of a strategy; as "python" and as "r" code

    @property
    def passed(self) -> bool:
        return all(case.passed for case in self.cases)

    def __bool__(self) -> bool:
        return self.passed

    def to_dict(self) -> dict[str, Any]:
        """Return the result in types that JSON can hold."""
        return {
            "passed": self.passed,
            "candidate": self.candidate,
            "reference": self.reference,
            "seed": self.seed,
            "rtol": float(self.rules.tolerance.rtol),
            "atol": float(self.rules.tolerance.atol),
            "tolerances": {name: float(each.rtol) for name, each in self.rules.tolerances.items()},
            "fields": self.rules.fields and list(self.rules.fields),
            "keys": list(self.rules.keys),
            "versions": self.versions,
            "recorded_at": self.recorded_at,
            "smallest_case": self.smallest_case,
            "cases": [_export_case(case) for case in self.cases],
        }

    def summarize_verdicts(self) -> str:
        counts = Counter(case.verdict for case in self.cases)
        return ", ".join(f"{count} {verdict}" for verdict, count in counts.items())

    def __repr__(self) -> str:
        summary = self.summarize_verdicts()
        outcome = "PASSED" if self.passed else "FAILED"
        lines = [f"{outcome}: {self.candidate} against {self.reference}: {summary}"]
        compared = [format_path(path) for case in self.cases for path in case.compared]
        lines.append(f"compared: {_join_names(compared) or 'nothing'}")
        if skipped := [path for case in self.cases for path in case.not_compared]:
            lines.append(f"not compared: {_join_names(skipped)}")
        if self.recorded_at:
            lines.append(f"reference replayed from a recording of {self.recorded_at}")
        notable = [case for case in self.cases if case.verdict != "agree"]
        if self.smallest_case:
            notable = self.cases[:1]
        for case in sorted(notable, key=lambda each: each.passed)[:_MAX_LISTED]:
            details = _truncate_list([_format_difference(each) for each in case.differences])
            details += [f"{role}:\n{indent(text, '  ')}" for role, text in case.errors.items()]
            lines += [f"case {case.name!r}: {case.verdict}", indent("\n".join(details), "  ")]
        if len(notable) > _MAX_LISTED:
            lines.append(f"and {len(notable) - _MAX_LISTED} more cases")
        if self.smallest_case:
            lines.append(f"as Python: {self.smallest_case['python']}")
            lines.append(f"as R: {self.smallest_case['r']}")
        return "\n".join(lines)


def _export_case(case: CaseComparison) -> dict[str, Any]:
    return {
        "name": case.name,
        "verdict": case.verdict,
        "compared": [format_path(path) for path in case.compared],
        "values": [
            {
                "path": format_path(path),
                "value_count": sample.value_count,
                "max_difference": case.compared[path],
                "rtol": sample.tolerance and float(sample.tolerance.rtol),
                "elements": [dict(zip(_ELEMENT_KEYS, row, strict=True)) for row in sample.elements],
            }
            for path, sample in case.samples.items()
        ],
        "not_compared": case.not_compared,
        "differences": [
            {
                "path": format_path(each.path),
                "candidate": each.candidate,
                "reference": each.reference,
                "cause": each.cause and str(each.cause),
                "location": each.location,
                "message": each.message,
                "known_reason": each.known_reason,
                "text": _format_difference(each),
            }
            for each in case.differences
        ],
        "errors": case.errors,
        "warnings": case.warnings,
    }


def _truncate_list(items: list[str]) -> list[str]:
    omitted_count = len(items) - _MAX_LISTED
    return [*items[:_MAX_LISTED], f"and {omitted_count} more"] if omitted_count > 0 else items


def _join_names(names: list[str]) -> str:
    return ", ".join(_truncate_list(list(dict.fromkeys(names))))


def _format_difference(difference: Difference) -> str:
    text = f"{format_path(difference.path)}: {difference.message}"
    if (difference.candidate, difference.reference) != (None, None):
        location = f"at {difference.location}, " if difference.location else ""
        text += (
            f"; {location}candidate {difference.candidate!r}, reference {difference.reference!r}"
        )
    if difference.cause:
        text += f"\n  {difference.cause}"
    if difference.known_reason:
        text += f"\n  known: {difference.known_reason}"
    return text
