"""The results of `run`, with their text and HTML representations."""

from __future__ import annotations

from functools import cached_property
from html import escape
from typing import Any

from pandas import DataFrame
from rich.filesize import decimal

from selparity.reporting.blocks import Table
from selparity.reporting.cells import format_columns
from selparity.reporting.study_findings import build_findings
from selparity.reporting.study_tables import build_performance_tables
from selparity.reporting.study_view import StudyView
from selparity.reporting.text import format_count
from selparity.simulation.analysis.results import Results
from selparity.simulation.execution.forecast import Forecast
from selparity.simulation.storage.manifest import as_json

_MAX_FAILURE_LINES = 5


class StudyResult(Results):
    @cached_property
    def omitted_sections(self) -> list[str]:
        """A message for each hook that `report` did not execute, because it is not trusted."""
        return []

    def to_frame(self) -> DataFrame:
        return self.summary

    def to_dict(self) -> dict[str, Any]:
        """Return the verdict counts, and what they cover, as JSON values."""
        compared, not_compared = self.outputs
        agreement = self.agreement.astype(object)
        return {
            "passed": self.passed,
            "compared": compared,
            "not_compared": not_compared,
            "skipped": self.skipped.to_dict("records"),
            "omitted_sections": self.omitted_sections,
            "agreement": as_json(agreement.where(agreement.notna(), None).to_dict("records")),
        }

    def __repr__(self) -> str:
        view = StudyView(self)
        parts = [self.title or self.name]
        if not self.complete:
            parts.append("The run did not finish; this is what it had stored.")
        for table in build_performance_tables(view, view.lead)[:1]:
            parts.append(f"{table.caption}\n{_format_table(table)}")
        for finding in build_findings(view):
            parts.append("\n  ".join([f"{finding.question} {finding.answer}", *finding.details]))
        parts += filter(None, ["\n".join(self._format_failures()[:_MAX_FAILURE_LINES])])
        parts += self.omitted_sections
        page = self.folder / "report.html"
        parts.append(f"Report: {page}" if page.exists() else f"Results: {self.folder}")
        return "\n\n".join(parts)

    def _repr_html_(self) -> str:
        return f"<pre>{escape(repr(self))}</pre>"

    def _format_failures(self) -> list[str]:
        """Return a line for the first replicate of each arm that failed, and that differs."""
        failed = self.failures[self.failures["status"].isin(["failed", "timed_out"])]
        verdicts = self.disagreements[self.disagreements["verdict"].isin(["differ", "failed"])]
        entries = [(row, "failed", row.message) for row in failed.itertuples()]
        entries += [(row, row.verdict, row.cause) for row in verdicts.itertuples()]
        lines: dict[tuple[str, ...], str] = {}
        for row, outcome, reason in entries:
            location = f"scenario {row.scenario}, replicate {row.rep} (seed {row.seed})"
            line = f"{outcome}: {row.method} on {row.engine}, {location}: {reason}"
            lines.setdefault((outcome, row.method, row.engine), line)
        return list(lines.values())


class StudyForecast(Forecast):
    @classmethod
    def from_forecast(cls, forecast: Forecast) -> StudyForecast:
        return cls(forecast.scenarios, forecast.workers, forecast.at_most)

    def to_frame(self) -> DataFrame:
        return DataFrame(self.scenarios)

    def __repr__(self) -> str:
        header = ["scenario", "methods", "replicates", "through R", "to do", "time", "disk"]
        rows = [
            (
                s.id,
                s.methods,
                s.reps,
                s.checked,
                s.missing,
                _format_duration(s.seconds),
                _format_size(s.bytes),
            )
            for s in self.scenarios
        ]
        return (
            f"{_format_table(Table('', '', header, rows))}\n\n"
            f"{'At most' if self.at_most else 'About'} {_format_duration(self.seconds)} on "
            f"{format_count(self.workers, 'worker')}, besides starting and the report, and "
            f"{_format_size(self.bytes)} of disk. Nothing was written."
        )


def _format_table(table: Table) -> str:
    columns = []
    for column in format_columns(table):
        texts = [column.title, *(cell.text for cell in column.cells)]
        pad, width = str.rjust if column.numeric else str.ljust, max(map(len, texts))
        columns.append([pad(text, width) for text in texts])
    return "\n".join("  ".join(row).rstrip() for row in zip(*columns, strict=True))


def _format_duration(seconds: float) -> str:
    for unit, size in (("days", 86_400), ("h", 3_600), ("min", 60)):
        if seconds >= 2 * size:
            return f"{seconds / size:,.1f} {unit}"
    return f"{seconds:.1f} s"


def _format_size(count: float) -> str:
    return decimal(round(count))
