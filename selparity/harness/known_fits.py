"""Known differences in a check of fits, written `PROBLEM` or `PROBLEM:OUTPUT`."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import replace

from selparity.core.causes import Diagnosis
from selparity.core.errors import InputError
from selparity.core.verdicts import KNOWN, Comparison
from selparity.harness.tolerances import is_selected
from selparity.harness.values.known_differences import KnownDifference

KnownByProblem = Mapping[str, Sequence[KnownDifference]]

# With these codes, the failure says nothing about how the two sides differ.
_UNACCEPTABLE_CODES = ("timed-out", "missing")


def accept_known_differences(
    comparisons: Sequence[Comparison], known: KnownByProblem
) -> list[Comparison]:
    """Give the verdict `known` to each failure that the entries of its problem cover entirely."""
    accepted = []
    for comparison in comparisons:
        entries = [each for each in known.get(comparison.problem, ()) if _covers(each, comparison)]
        if entries:
            fields = [each.field for each in entries if each.field]
            is_covered = len(fields) < len(entries) or all(
                is_selected(output, fields) for output in comparison.differing
            )
            comparison = replace(
                comparison,
                verdict=KNOWN if is_covered else comparison.verdict,
                known_differences={each.key: each.reason for each in entries},
            )
        accepted.append(comparison)
    return accepted


def reject_stale_differences(
    comparisons: Sequence[Comparison], known: KnownByProblem
) -> list[Comparison]:
    """Fail a comparison of each problem that has an entry which no longer occurs."""
    results = list(comparisons)
    used = {key for each in comparisons for key in each.known_differences}
    for problem, entries in known.items():
        if not (stale := [each.key for each in entries if each.key not in used]):
            continue
        indices = [index for index, each in enumerate(results) if each.problem == problem]
        if not indices:
            raise InputError(f"known_differences names {problem!r}, on which no fit was compared")
        if all(results[index].passed for index in indices):
            message = f"known difference {stale[0]!r} no longer occurs; remove it"
            diagnosis = Diagnosis.from_message("stale-known-difference", message)
            results[indices[0]] = replace(
                results[indices[0]], verdict="differ", diagnosis=diagnosis
            )
    if known and all(each.passed and not each.compared for each in results):
        raise InputError("no fit could be compared: each is a known failure, or is declined")
    return results


def _covers(entry: KnownDifference, comparison: Comparison) -> bool:
    if comparison.passed or comparison.code in _UNACCEPTABLE_CODES:
        return False
    return entry.field is None or any(
        is_selected(output, [entry.field]) for output in comparison.differing
    )
