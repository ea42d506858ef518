"""Cases from a Hypothesis strategy. Hypothesis is imported only if the caller has imported it."""

from __future__ import annotations

import sys
from collections.abc import Callable
from contextlib import suppress
from random import Random
from typing import Any

from selparity.core.errors import InputError


class StopShrinking(BaseException):
    """Ends a search at once. Hypothesis would take an Exception for a failing example."""


def is_strategy(cases: Any) -> bool:
    strategies = sys.modules.get("hypothesis.strategies")
    return strategies is not None and isinstance(cases, strategies.SearchStrategy)


def draw_cases(strategy: Any, count: int, seed: int) -> list[Any]:
    """Return `count` examples, or all of them if the strategy has fewer."""
    cases: list[Any] = []

    def collect_case(case: Any) -> bool:
        cases.append(case)
        return False

    _search_strategy(strategy, collect_case, count, seed)
    return cases


def find_smallest_case(
    strategy: Any, is_failing: Callable[[Any], bool], count: int, seed: int
) -> Any:
    """Draw the examples of `draw_cases` again, and shrink the first that fails.

    Return None if none fails, if `is_failing` is not repeatable, or if it raises StopShrinking.
    """
    from hypothesis.errors import Flaky

    with suppress(StopShrinking, Flaky):
        return _search_strategy(strategy, is_failing, count, seed)
    return None


def _search_strategy(strategy: Any, condition: Callable[[Any], bool], count: int, seed: int) -> Any:
    from hypothesis import Phase, Verbosity, errors, find, settings

    options = settings(
        max_examples=count,
        database=None,
        deadline=None,
        derandomize=False,
        phases=[Phase.generate, Phase.shrink],
        verbosity=Verbosity.quiet,
    )
    try:
        return find(strategy, condition, settings=options, random=Random(seed))
    except errors.NoSuchExample:
        return None
    except (errors.Unsatisfiable, errors.InvalidArgument) as error:
        raise InputError(f"cases: the strategy gives no example: {error}") from None
