"""The result of a suite of comparisons, from which its validation report is written."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from textwrap import indent
from typing import Any

from selparity import __version__
from selparity.api.compare_result import CompareResult
from selparity.runtime.files import require_replaceable_files
from selparity.runtime.git_checkout import describe_commit


@dataclass(frozen=True, slots=True)
class SuiteEntry:
    name: str
    result: CompareResult
    description: str = ""
    tolerance_reason: str = ""


@dataclass(frozen=True, slots=True, repr=False)
class SuiteResult:
    """It is true if every comparison passed."""

    title: str
    entries: list[SuiteEntry]
    command: str
    commit: str | None
    date: str
    not_run: tuple[str, ...] = ()  # the suite's comparisons that were not selected

    @classmethod
    def from_entries(
        cls,
        title: str,
        entries: list[SuiteEntry],
        command: str,
        directory: Path,
        not_run: tuple[str, ...] = (),
    ) -> SuiteResult:
        """Add the current date, and the commit of the repository that holds `directory`."""
        date = datetime.now(UTC).isoformat(timespec="seconds")
        return cls(title, entries, command, describe_commit(directory), date, not_run)

    @property
    def passed(self) -> bool:
        return all(entry.result.passed for entry in self.entries)

    def __bool__(self) -> bool:
        return self.passed

    def to_dict(self) -> dict[str, Any]:
        """Return the result in types that JSON can hold."""
        return {
            "passed": self.passed,
            "title": self.title,
            "date": self.date,
            "commit": self.commit,
            "command": self.command,
            "selparity_version": __version__,
            "not_run": list(self.not_run),
            "comparisons": [
                {
                    "name": entry.name,
                    "description": entry.description,
                    "tolerance_reason": entry.tolerance_reason,
                    **entry.result.to_dict(),
                }
                for entry in self.entries
            ],
        }

    def write_report(self, output_directory: Path, *, overwrite: bool = False) -> None:
        from selparity.reporting.validation_page import write_validation_report

        write_validation_report(self.to_dict(), output_directory, overwrite=overwrite)

    def __repr__(self) -> str:
        lines = []
        for entry in self.entries:
            result = entry.result
            if result.passed:
                lines.append(f"passed  {entry.name}: {result.summarize_verdicts()}")
            else:
                lines += [
                    f"FAILED  {entry.name}",
                    indent(str(result).removeprefix("FAILED: "), " " * 8),
                ]
        passed_count = sum(entry.result.passed for entry in self.entries)
        outcome = "PASSED" if self.passed else "FAILED"
        lines.append(f"{outcome}: {passed_count} of {len(self.entries)} comparisons passed")
        if self.not_run:
            lines[-1] += f"; {len(self.not_run)} not run"
        return "\n".join(lines)


def require_report_directory(output_directory: Path, *, overwrite: bool) -> None:
    """Raise InputError now if the report could not be written after the run."""
    from selparity.reporting.validation_page import VALIDATION_FILES

    require_replaceable_files(output_directory, VALIDATION_FILES, overwrite=overwrite)
