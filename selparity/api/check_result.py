"""What `check` returns."""

from __future__ import annotations

import html
import math
import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from selparity.core.verdicts import KNOWN, VERDICTS, Comparison, SkippedComparison
from selparity.reporting.agreement import describe_allowances, describe_outputs, group_by_outputs
from selparity.reporting.text import format_count, format_list

if TYPE_CHECKING:
    from pandas import DataFrame

_WIDTH = 100


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class CheckResult:
    """A comparison for each problem and method. True if none is `differ` or `failed`."""

    comparisons: Sequence[Comparison]
    skipped: Sequence[SkippedComparison]
    versions: dict[str, dict[str, str]]
    seed: int
    report: Path | None = None
    notes: Sequence[str] = ()  # further limits on what the check covers

    @property
    def left_out(self) -> dict[str, int]:
        """Return the number of skipped comparisons for each reason."""
        return dict(Counter(each.reason for each in self.skipped))

    @property
    def failures(self) -> list[Comparison]:
        return [each for each in self.comparisons if not each.passed]

    @property
    def passed(self) -> bool:
        return not self.failures

    @property
    def counts(self) -> dict[str, int]:
        return _count_verdicts(self.comparisons)

    def __bool__(self) -> bool:
        return self.passed

    def to_frame(self) -> DataFrame:
        from pandas import DataFrame

        return DataFrame([each.to_dict() for each in self.comparisons])

    def to_dict(self) -> dict[str, Any]:
        """Return what `check --json` prints. A number that is not finite is None."""
        comparisons = [
            {key: _to_json_value(value) for key, value in each.to_dict().items()}
            for each in self.comparisons
        ]
        return {
            "passed": self.passed,
            "counts": self.counts,
            "seed": self.seed,
            "comparisons": comparisons,
            "skipped": list(map(asdict, self.skipped)),
            "notes": list(self.notes),
            "left_out": self.left_out,
            "versions": self.versions,
        }

    def __repr__(self) -> str:
        rows = self._build_table()
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        table = "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows)
        return "\n\n".join([table, *self._format_remarks(), self._format_summary()])

    def _repr_html_(self) -> str:
        from pandas import DataFrame

        header, *rows = self._build_table()
        table = DataFrame(rows, columns=header).to_html(index=False, border=0)
        remarks = "".join(f"<pre>{html.escape(remark)}</pre>" for remark in self._format_remarks())
        return f"<p><strong>{html.escape(self._format_summary())}</strong></p>{table}{remarks}"

    def _build_table(self) -> list[list[str]]:
        by_method = defaultdict(list)
        for each in self.comparisons:
            by_method[each.method].append(each)
        rows = [["method", "verdict", "difference", "bound"]]
        for method, group in by_method.items():
            verdict = group[0].verdict if len(group) == 1 else _format_verdict_counts(group)
            measured = [each for each in group if not math.isnan(each.max_difference)]
            # A tie can select other terms, so its difference does not measure accuracy.
            worst = max(
                measured, key=lambda c: (c.verdict != "tie", c.max_difference), default=None
            )
            numbers = (f"{worst.max_difference:.1e}", f"{worst.bound:.1e}") if worst else ("", "")
            rows.append([method, verdict, *numbers])
        return rows

    def _format_remarks(self) -> list[str]:
        """Format each method's causes once: those of failures, or all for a single problem."""
        is_single_problem = len({each.problem for each in self.comparisons}) == 1
        groups = defaultdict(list)
        for each in self.comparisons:
            if each.diagnosis and (is_single_problem or not each.passed or each.verdict == KNOWN):
                groups[each.method, each.verdict, each.diagnosis.codes[0]].append(each)
        remarks = [_format_cause(group) for group in groups.values()]
        sentences = describe_allowances(self.comparisons)
        allowances = "\n".join(line for sentence in sentences for line in _wrap_text(sentence))
        remarks += filter(
            None, [self._describe_outputs(), allowances, self._describe_skipped(), *self.notes]
        )
        return remarks + ([f"Report: {self.report}"] if self.report else [])

    def _describe_outputs(self) -> str:
        groups = group_by_outputs(self.comparisons)
        lines = []
        for outputs, members in groups.items():
            sentences = describe_outputs(*outputs)
            if len(groups) > 1:
                methods = format_list(list(dict.fromkeys(each.method for each in members)))
                lines += _wrap_text(f"{methods} ({format_count(len(members), 'fit')})")
            for sentence in sentences:
                lines += _wrap_text(sentence, "  " * (len(groups) > 1))
        return "\n".join(lines)

    def _describe_skipped(self) -> str:
        lines = ["Skipped:"] if self.skipped else []
        for reason, count in self.left_out.items():
            problems = dict.fromkeys(each.problem for each in self.skipped if each.reason == reason)
            lines += _wrap_text(f"{count} on {', '.join(problems)}: {reason}", "  ")
        return "\n".join(lines)

    def _format_summary(self) -> str:
        first = self.comparisons[0]
        return (
            f"{'Passed' if self.passed else 'Not passed'}: {first.engine} against {first.against}, "
            f"{format_count(len(self.comparisons), 'fit')} compared with seed {self.seed}: "
            f"{_format_verdict_counts(self.comparisons)}"
            + (f"; {len(self.skipped)} skipped" if self.skipped else "")
        )


def _count_verdicts(comparisons: Iterable[Comparison]) -> dict[str, int]:
    counts = Counter(each.verdict for each in comparisons)
    return {verdict: counts[verdict] for verdict in VERDICTS + (KNOWN,) * (KNOWN in counts)}


def _format_verdict_counts(comparisons: Iterable[Comparison]) -> str:
    return ", ".join(
        f"{count} {name}" for name, count in _count_verdicts(comparisons).items() if count
    )


def _wrap_text(text: str, indent: str = "") -> list[str]:
    return textwrap.wrap(
        text, _WIDTH, initial_indent=indent, subsequent_indent=f"{indent}  ", break_on_hyphens=False
    )


def _format_cause(group: Sequence[Comparison]) -> str:
    first, *others = group
    assert first.diagnosis is not None
    wrapper = textwrap.TextWrapper(_WIDTH - 2, subsequent_indent="  ", break_on_hyphens=False)
    lines = [line for part in first.diagnosis.format_clauses() for line in wrapper.wrap(part)]
    lines += first.diagnosis.traceback.splitlines()
    if first.reproducer:
        lines.append(f"Smallest such problem: {first.reproducer}")
    if others:
        lines.append(f"Likewise on {format_list([each.problem for each in others], 6)}.")
    return "\n  ".join([f"{first.method} on {first.problem}: {first.verdict}", *lines])


def _to_json_value(value: Any) -> Any:
    if isinstance(value, tuple):
        return list(value)
    return None if isinstance(value, float) and not math.isfinite(value) else value
