"""The search for the smallest sets of causes that explain a result."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import combinations, product
from typing import Any

from selparity.core.causes import Cause, Diagnosis, Explanation

Settings = Mapping[str, Any]


def find_minimal_cause_sets(
    groups: Iterable[Iterable[Cause]],
    reproduces_output: Callable[[Settings], Any],
    max_size: int = 4,
) -> list[Explanation]:
    """Return every smallest set of causes, at most one per group, that reproduces the output."""
    for sets in iter_cause_sets(groups, max_size):
        if found := [causes for causes in sets if reproduces_output(merge_settings(causes))]:
            return found
    return []


def iter_cause_sets(
    groups: Iterable[Iterable[Cause]], max_size: int
) -> Iterator[list[Explanation]]:
    """Yield the sets of each size from 0 up, with at most one cause per group."""
    choices = [group for group in map(list, groups) if group]
    for size in range(min(max_size, len(choices)) + 1):
        yield [causes for chosen in combinations(choices, size) for causes in product(*chosen)]


def merge_settings(causes: Explanation) -> dict[str, Any]:
    return {name: value for cause in causes for name, value in cause.parameters.items()}


def build_diagnosis(
    engine_name: str, explanations: Iterable[Explanation], code_order: Sequence[str] = ()
) -> Diagnosis:
    """Sort the explanations, shortest first, and the causes within each by `code_order`."""

    def get_rank(cause: Cause) -> int:
        return code_order.index(cause.code) if cause.code in code_order else len(code_order)

    ordered = [tuple(sorted(causes, key=get_rank)) for causes in explanations]
    ordered.sort(key=lambda causes: (len(causes), *map(get_rank, causes)))
    return Diagnosis(tuple(ordered), engine_name)
