"""Aggregate an arm's replicates: statuses, verdicts, warnings and time."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from selparity.core.causes import get_leading_code
from selparity.core.fits import FIRST_REFUSAL, Status
from selparity.core.verdicts import VERDICTS, Verdict
from selparity.simulation.analysis.columns import read_rows
from selparity.simulation.planning.plan import Key
from selparity.simulation.storage import rows
from selparity.simulation.storage.manifest import ArmRecord, ScenarioRecord
from selparity.simulation.storage.store import ResultStore

_COLUMNS = (
    "seed",
    "status",
    "message",
    "warnings",
    "against",
    "verdict",
    "max_difference",
    "cause",
    *rows.OUTPUT_COLUMNS,
)
_MAX_EXAMPLES = 20  # of each verdict
_MAX_MESSAGES = 20  # distinct ones; a message may hold a number, and so differ in every replicate
_OVERFLOW_MESSAGE = "other messages"


@dataclass(slots=True)
class Occurrence:
    """How often a message was given, and the first replicate that gave it."""

    rep: int
    seed: int
    count: int = 0


@dataclass(slots=True)
class OutcomeCounts:
    reps: int = 0
    failed: int = 0
    refused: int = 0
    seconds: float = 0.0
    max_difference: float = math.nan
    verdicts: Counter[str] = field(default_factory=Counter)
    causes: Counter[tuple[str, str]] = field(default_factory=Counter)  # by verdict and code
    outputs: dict[str, set[str]] = field(default_factory=lambda: defaultdict(set))  # by column
    unrecorded_count: int = 0  # verdicts stored without the names of their outputs
    disagreements: list[dict[str, Any]] = field(default_factory=list)
    failures: dict[tuple[str, str], Occurrence] = field(default_factory=dict)  # status, message
    warnings: dict[tuple[str, str], Occurrence] = field(default_factory=dict)

    def add_rows(self, arm: ArmRecord, table: pa.Table) -> None:
        self.reps += len(table)
        if _has_any(table, "message"):
            status = rows.get_statuses(table)
            self.refused += int((status >= FIRST_REFUSAL).sum())
            self.failed += int(((status != Status.OK) & (status < FIRST_REFUSAL)).sum())
            for row in _list_non_null_rows(table, "message"):
                _count_occurrence(self.failures, row["status"], row["message"], row)
        if _has_any(table, "warnings"):
            for row in _list_non_null_rows(table, "warnings"):
                for message in dict.fromkeys(row["warnings"]):
                    _count_occurrence(self.warnings, "warning", message, row)
        if _has_any(table, "verdict"):
            is_requested = rows.match_text(table, "against", arm.against) & (
                rows.get_replicate_numbers(table) <= arm.checked
            )
            self._add_verdicts(table.filter(is_requested))

    def get_verdict_counts(self) -> list[int]:
        """Return how many replicates were compared, and how many had each verdict."""
        return [self.verdicts.total(), *(self.verdicts[verdict] for verdict in VERDICTS)]

    def _add_verdicts(self, table: pa.Table) -> None:
        differences = table["max_difference"].to_numpy()
        self.max_difference = float(np.fmax.reduce(differences, initial=self.max_difference))
        self.unrecorded_count += int(np.count_nonzero(~np.isnan(differences)))
        if rows.OUTPUT_COLUMNS[0] in table.column_names:
            self.unrecorded_count -= len(table[rows.OUTPUT_COLUMNS[0]].drop_null())
            for column in rows.OUTPUT_COLUMNS:
                for text in filter(None, table[column].unique().to_pylist()):
                    self.outputs[column].update(text.split(rows.OUTPUT_SEPARATOR))
        self.verdicts[str(Verdict.AGREE)] += table["cause"].null_count
        for row in _list_non_null_rows(table, "cause"):
            verdict = row["verdict"]
            self.verdicts[verdict] += 1
            if verdict != str(Verdict.REFUSED):
                self.causes[verdict, get_leading_code(row["cause"])] += 1
                if self.verdicts[verdict] <= _MAX_EXAMPLES:
                    self.disagreements.append(row)


def count_outcomes(store: ResultStore, scenario: ScenarioRecord) -> dict[Key, OutcomeCounts]:
    counts = {arm.key: OutcomeCounts() for arm in scenario.arms}
    for arm, table, chunk in read_rows(store, scenario, _COLUMNS):
        counts[arm.key].add_rows(arm, table)
        fits, seconds = chunk.timing[arm.key]
        counts[arm.key].seconds += seconds * len(table) / max(fits, 1)
    return counts


def _has_any(table: pa.Table, column: str) -> bool:
    return bool(table[column].null_count < len(table))


def _list_non_null_rows(table: pa.Table, column: str) -> list[dict[str, Any]]:
    return list(table.filter(table[column].is_valid()).to_pylist())


def _count_occurrence(
    occurrences: dict[tuple[str, str], Occurrence], kind: str, message: str, row: dict[str, Any]
) -> None:
    key = (
        (kind, message)
        if (kind, message) in occurrences or len(occurrences) < _MAX_MESSAGES
        else (kind, _OVERFLOW_MESSAGE)
    )
    occurrences.setdefault(key, Occurrence(row["rep"], row["seed"])).count += 1
