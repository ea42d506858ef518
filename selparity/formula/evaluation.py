"""The values of a formula's variables. Trees are interpreted: no text is ever run as code."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cache
from inspect import BoundArguments, signature
from itertools import count
from typing import Any

import numpy as np

from selparity.core.arrays import Flags, Ints
from selparity.core.errors import InputError
from selparity.formula.functions import FUNCTIONS, OPERATORS
from selparity.formula.nodes import Node, NodeKind
from selparity.formula.splines import RCS_NAMES, describe_unsupported_rcs_call
from selparity.io.columns import Column, Factor

BUILT_IN = {"T": True, "F": False, "pi": math.pi}  # unless a column has the name
_LEVEL_FUNCTIONS = ("factor", "ordered", "as.factor", "as.ordered", "as.character", "interaction")
# No computed column gives these models, so their message must not suggest one.
_UNSUPPORTED_MODELS = {
    **dict.fromkeys(
        ("frailty", "frailty.gamma", "frailty.gaussian", "frailty.t", "Error"),
        "selparity fits no random effects",
    ),
    **dict.fromkeys(("pspline", "s", "te", "ti", "lo"), "selparity fits no smoothing terms"),
    "ridge": "selparity fits no penalty that a formula specifies",
    "tt": "selparity fits no time-transformed terms",
    "strat": "it is rms's name for strata()",
}
_get_signature = cache(signature)


@dataclass(frozen=True, slots=True, eq=False)
class RowEvaluator:
    """A subset of rows. As in R's model.frame, variables are evaluated on all of its rows.

    `fitted_state` caches the values that functions such as scale() compute from the fitted table,
    for reuse on new rows. `evaluated` caches the results of calls.
    """

    columns: Mapping[str, Column]
    index: Ints | range
    fitted_state: dict[tuple[str, int], Any]
    evaluated: dict[str, Column] = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.index)

    def __getitem__(self, part: slice) -> RowEvaluator:
        return RowEvaluator(self.columns, self.index[part], self.fitted_state, self.evaluated)

    def select_rows(self, kept: Flags) -> RowEvaluator:
        """Return the rows that `kept`, a mask over the whole table, marks."""
        index = range(len(kept)) if kept.all() else np.flatnonzero(kept)
        return RowEvaluator(self.columns, index, self.fitted_state, self.evaluated)

    def evaluate_variable(self, node: Node) -> Column:
        """Return a value for each of these rows."""
        values, index = self.evaluate_all_rows(node), self.index
        rows = slice(index.start, index.stop) if isinstance(index, range) else index
        if isinstance(values, Factor):
            return values[rows]
        return values[..., rows].astype(np.float64, copy=False)

    def evaluate_all_rows(self, node: Node) -> Column:
        """Return a value for each row of the whole table, NA included."""
        if node.kind is NodeKind.COLUMN and node.value in self.columns:
            return self.columns[node.value]
        if node.code not in self.evaluated:
            with np.errstate(all="ignore"):
                values = self._evaluate_node(node)
            if not isinstance(values, Factor) and not getattr(values, "ndim", 0):
                raise InputError(f"{node.label} does not give a value for each row")
            self.evaluated[node.code] = values
        return self.evaluated[node.code]

    def _evaluate_node(self, node: Node) -> Any:
        if node.kind is NodeKind.CONSTANT:
            return node.value
        if node.kind is NodeKind.COLUMN:
            return self.columns[node.value] if node.value in self.columns else BUILT_IN[node.value]
        evaluate = (
            self._evaluate_without_nan
            if node.is_call_to(*_LEVEL_FUNCTIONS)
            else self._evaluate_node
        )
        args = [evaluate(arg) for arg in node.args]
        try:
            return self._apply_function(node, args)
        except InputError:
            raise
        except ValueError as error:
            raise InputError(f"cannot compute {node.label}: {error}") from None

    def _evaluate_without_nan(self, node: Node) -> Any:
        """R gives NaN, unlike NA, a level of its own; here the two are one value."""
        invalid_operations: list[str] = []
        with np.errstate(invalid="call", call=lambda error, _: invalid_operations.append(error)):
            values = self._evaluate_node(node)
        if invalid_operations and isinstance(values, np.ndarray) and np.isnan(values).any():
            raise InputError(
                f"{node.label} is NaN in some rows, which R would make a level; "
                "compute it as a column first"
            )
        return values

    def _apply_function(self, node: Node, args: list[Any]) -> Any:
        if node.kind is NodeKind.SUM:
            result = args[0]
            for sign, arg in zip(node.tags[1:], args[1:], strict=True):
                result = OPERATORS[sign](result, arg)
            return result
        if node.value in OPERATORS:
            return OPERATORS[node.value](*args)
        function = FUNCTIONS[node.value]
        has_state = "get_state" in _get_signature(function).parameters
        bound = bind_arguments(node, function, args, *[self._make_state_cache(node)] * has_state)
        return function(*bound.args, **bound.kwargs)

    def _make_state_cache(self, node: Node) -> Callable[[Callable[[], Any]], Any]:
        call_indices = count()

        def get_state(compute: Callable[[], Any]) -> Any:
            key = (node.code, next(call_indices))
            if key not in self.fitted_state:
                self.fitted_state[key] = compute()
            return self.fitted_state[key]

        return get_state


def bind_arguments(
    node: Node, function: Callable[..., Any], args: Iterable[Any], *first: Any
) -> BoundArguments:
    """Match arguments as R does: by keyword, and then by position among those left."""
    pairs = list(zip(node.tags, args, strict=True))
    named = {tag.replace(".", "_"): arg for tag, arg in pairs if tag}
    unnamed = [*first, *(arg for tag, arg in pairs if not tag)]
    try:
        if len(named) + len(unnamed) < len(pairs) + len(first) or "_" in "".join(node.tags):
            raise TypeError("a keyword is repeated or misspelt")
        if named:
            for name, parameter in _get_signature(function).parameters.items():
                if (
                    unnamed
                    and name not in named
                    and parameter.kind is parameter.POSITIONAL_OR_KEYWORD
                ):
                    named[name] = unnamed.pop(0)
        return _get_signature(function).bind(*unnamed, **named)
    except TypeError as error:
        raise InputError(f"{node.label} is not supported in this form: {error}") from None


def check_calls(node: Node) -> None:
    """Raise InputError for a call of an unknown function, before any data are read."""
    for part in node.iter_nodes():
        if part.kind is NodeKind.DOT:
            raise InputError(f"a . cannot stand in {node.label}")
        if part.is_call_to(*RCS_NAMES) and (reason := describe_unsupported_rcs_call(part)):
            raise InputError(f"{part.label} is not supported in this form: {reason}")
        if part.is_call_to(*_UNSUPPORTED_MODELS):
            raise InputError(f"{part.label} is not supported: {_UNSUPPORTED_MODELS[part.value]}")
        if (
            part.kind is NodeKind.CALL
            and part.value not in OPERATORS
            and part.value not in FUNCTIONS
        ):
            known = ", ".join(
                sorted((name for name in FUNCTIONS if "::" not in name), key=str.casefold)
            )
            raise InputError(
                f"formulas cannot use the function {part.value} there; compute it as a column "
                f"first, or use {known}"
            )
