"""Differences that the user accepts, each with a reason."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass

from selparity.core.errors import InputError, make_unknown_name_error
from selparity.harness.values.paths import FieldPath, find_match_depth


@dataclass(frozen=True, slots=True)
class KnownDifference:
    key: str  # as written: CASE or CASE:FIELD
    field: str | None
    reason: str

    def covers(self, path: FieldPath) -> bool:
        return self.field is None or find_match_depth(self.field, path) >= 0


def parse_known_differences(
    reasons: Mapping[str, str], case_names: Collection[str]
) -> dict[str, list[KnownDifference]]:
    """Group the entries by case. A case's name may itself contain a colon."""
    by_case: dict[str, list[KnownDifference]] = {}
    for written, reason in reasons.items():
        case = key = str(written)
        if not (isinstance(reason, str) and reason.strip()):
            raise InputError(f"known_differences[{key!r}] must be a reason; got {reason!r}")
        while case not in case_names:
            if ":" not in case:
                raise InputError(
                    f"known_differences: {make_unknown_name_error('case', case, case_names)}"
                )
            case = case.rpartition(":")[0]
        field = key[len(case) + 1 :] or None
        by_case.setdefault(case, []).append(KnownDifference(key, field, reason))
    return by_case
