"""Pickles of fits without their rows.

A `Problem` itself pickles whole, because workers need its rows. A result that is pickled exchanges
its problem for a `ProblemOutline`, after computing its members marked `@store_in_pickles`.
"""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from functools import wraps
from typing import Any, TypeVar

import numpy as np

from selparity.core.arrays import Floats
from selparity.core.errors import InputError, SelparityError
from selparity.core.family import Family
from selparity.core.problem import Layout, Problem, Source
from selparity.problems.counts import RowTotals, compute_row_totals

Value = TypeVar("Value")


@dataclass(frozen=True, slots=True, eq=False)
class ProblemOutline:
    """A problem's description. Reading any attribute of `Problem` that needs rows is an error."""

    family: Family
    layout: Layout
    n: int
    p: int
    name: str
    response_name: str
    dropped_rows: int
    missing_counts: tuple[tuple[str, int], ...]
    modelled_level: str | None
    notes: tuple[str, ...]
    source: Source | None  # with zero rows
    offset: Floats | None  # with zero rows
    totals: RowTotals
    results: Mapping[str, Any]  # each stored member's value, or the error that it raised

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") or name in self.__slots__ or not hasattr(Problem, name):
            raise AttributeError(name)
        raise InputError(
            f"this result needs the data (problem.{name}), which a pickled fit does not hold; "
            "compute it before pickling, or fit again"
        )


def store_in_pickles(method: Callable[[Any], Value]) -> Callable[[Any], Value]:
    """Mark a method without arguments that needs the data; put `@property` above it."""

    @wraps(method)
    def get_value(self: Any) -> Any:
        if not isinstance(self.problem, ProblemOutline):
            return method(self)
        value = self.problem.results[method.__name__]
        if isinstance(value, SelparityError):
            raise type(value)(*value.args)
        return value

    get_value.is_stored_in_pickles = True  # type: ignore[attr-defined]
    return get_value


def reduce_without_rows(result: Any) -> tuple[Any, ...]:
    """Return the value of `__reduce__` for a data class that has a field `problem`."""
    values = {each.name: getattr(result, each.name) for each in fields(result) if each.init}
    if isinstance(result.problem, Problem):
        values["problem"] = _build_outline(result.problem, _compute_stored_members(result))
    return type(result), tuple(values.values())


def _compute_stored_members(result: Any) -> dict[str, Any]:
    results = {}
    for name in dir(type(result)):
        member = getattr(type(result), name)
        method = member.fget if isinstance(member, property) else member
        if method is not None and getattr(method, "is_stored_in_pickles", False):
            try:
                results[name] = method(result)
            except SelparityError as error:
                results[name] = error
    return results


def _build_outline(problem: Problem, results: dict[str, Any]) -> ProblemOutline:
    source: Any = problem.source
    if source is not None:
        from selparity.problems.outline import remove_rows

        source = remove_rows(source)
    replaced = {
        "source": source,
        "offset": None if problem.offset is None else np.empty(0),
        "totals": compute_row_totals(problem),
        "results": results,
    }
    names = [each.name for each in fields(ProblemOutline) if each.name not in replaced]
    return ProblemOutline(**{name: getattr(problem, name) for name in names} | replaced)
