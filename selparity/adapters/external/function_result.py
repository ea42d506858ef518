"""The result of one call. Workers under another Python load this module, with numpy alone."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from selparity.core.arrays import Floats


@dataclass(slots=True)
class FunctionResult:
    """One call's result. Without `intercept`, `values` start with it or name it."""

    values: Floats
    names: Sequence[str] | None = None
    intercept: float | None = None
    steps: Sequence[Any] | None = None  # "+x", (action, term) or {"action": ..., "term": ...}
    lambda_: float | None = None
    na_is_aliased: bool = False  # as in R's fitted models; otherwise NaN is a wrong value
    warnings: list[str] = field(default_factory=list)
    standard_errors: FunctionResult | None = None  # in any form that coefficients can take
    outputs: dict[str, Floats | list[str] | None] = field(default_factory=dict)  # None: unreadable
    # A multinomial model's coefficients replace `values`. Keys are classes, or their indices.
    by_class: dict[str, FunctionResult] = field(default_factory=dict)


class ResultShapeError(ValueError):
    """A result that cannot be read as coefficients of the problem."""
