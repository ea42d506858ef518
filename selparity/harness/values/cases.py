"""From the results of two sides to a verdict on each case."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence

from selparity.core.errors import InputError, make_unknown_name_error
from selparity.core.values import CallResult
from selparity.harness.values.causes import find_cause_across_cases
from selparity.harness.values.known_differences import KnownDifference
from selparity.harness.values.paths import FieldPath, find_match_depth, format_path
from selparity.harness.values.results import ArrayPair, CaseComparison, Difference
from selparity.harness.values.structure import ComparisonRules, StructureComparer

_MAX_RETAINED_VALUES = 1 << 20  # for causes across cases


class CaseComparer:
    """Takes results one case at a time, from live sides or any other source."""

    def __init__(
        self, rules: ComparisonRules, known: Mapping[str, Sequence[KnownDifference]]
    ) -> None:
        self._rules, self._known = rules, known
        self._cases: list[CaseComparison] = []
        self._visited: set[FieldPath] = set()
        self._used_keys = False
        self._pairs: dict[FieldPath, list[ArrayPair]] = defaultdict(list)
        self._incomplete_paths: set[FieldPath] = set()
        self._retained_count = 0

    def add_case(self, name: str, candidate: CallResult, reference: CallResult) -> None:
        known = self._known.get(name, ())
        results = {"candidate": candidate, "reference": reference}
        statuses = {candidate.status, reference.status}
        if statuses == {"returned"}:
            assert candidate.value is not None and reference.value is not None
            comparer = StructureComparer(self._rules, [each.field for each in known if each.field])
            case = comparer.compare(candidate.value, reference.value)
            case.verdict = "failed" if case.errors else "agree"
            self._record_fields(comparer)
        else:
            case = CaseComparison(verdict="refused" if statuses == {"raised"} else "failed")
            case.errors = {role: each.message for role, each in results.items() if not each.value}
        case.name = name
        case.warnings = {role: each.warnings for role, each in results.items() if each.warnings}
        if statuses == {"raised", "returned"}:
            message = f"only the {next(iter(case.errors))} raised an error"
            case.differences.append(Difference((), message, candidate.status, reference.status))
            if any(each.field is None for each in known):
                case.verdict = "agree"
        if case.verdict != "failed":
            _apply_known_differences(case, known)
        self._cases.append(case)

    def list_failing_cases(self) -> list[str]:
        return [case.name for case in self._cases if not case.passed]

    def finalize_cases(self) -> list[CaseComparison]:
        """Return the cases, after the checks that need all of them."""
        if all(case.passed for case in self._cases):
            if any(case.value_count for case in self._cases):
                self._require_used_options()
            else:
                for case in self._cases:
                    case.verdict = "failed"
                    case.differences.append(Difference((), "no case has a value to compare"))
        unexplained: dict[FieldPath, list[Difference]] = defaultdict(list)
        for case in self._cases:
            for difference in case.differences:
                if difference.cause is None and difference.is_elementwise:
                    unexplained[difference.path].append(difference)
        for path in unexplained.keys() - self._incomplete_paths:
            cause = find_cause_across_cases(self._pairs[path])
            for difference in unexplained[path]:
                difference.cause = cause
        return self._cases

    def _record_fields(self, comparer: StructureComparer) -> None:
        self._visited |= comparer.visited
        self._used_keys |= comparer.used_keys
        for path, pair in comparer.pairs.items():
            if self._retained_count + pair.reference.size > _MAX_RETAINED_VALUES:
                self._incomplete_paths.add(path)
                continue
            self._retained_count += pair.reference.size
            # Copies, because a view would keep the whole of its message in memory.
            copy = ArrayPair(pair.candidate.copy(), pair.reference.copy(), pair.tolerance)
            self._pairs[path].append(copy)

    def _require_used_options(self) -> None:
        """A pass must not list a tolerance or a key that had no effect."""
        for name in self._rules.tolerances:
            if all(find_match_depth(name, path) < 0 for path in self._visited):
                fields = sorted(map(format_path, self._visited))
                raise InputError(f"tolerances: {make_unknown_name_error('field', name, fields)}")
        if self._rules.keys and not self._used_keys:
            raise InputError(f"keys={list(self._rules.keys)}: no pair of frames has these columns")


def _apply_known_differences(case: CaseComparison, known: Sequence[KnownDifference]) -> None:
    stale = []
    for entry in known:
        covered = [each for each in case.differences if entry.covers(each.path)]
        for difference in covered:
            difference.known_reason = entry.reason
        if not covered:
            message = f"known difference {entry.key!r} no longer occurs; remove it"
            stale.append(Difference((entry.field,) if entry.field else (), message))
    case.differences += stale
    if case.differences:
        case.verdict = "known" if all(each.known_reason for each in case.differences) else "differ"
