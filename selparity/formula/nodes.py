"""R expressions as trees; each node stores its R code and label."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from math import isnan
from typing import Any

from selparity.core.errors import InputError
from selparity.io.columns import as_text

RESERVED = frozenset(
    "if else repeat while function for in next break TRUE FALSE NULL Inf NaN NA "  # noqa: SIM905
    "NA_integer_ NA_real_ NA_character_ NA_complex_".split()
)
_SYNTACTIC = re.compile(r"([A-Za-z]|\.(?!\d))[A-Za-z0-9._]*")
_UNREACHABLE = re.compile(r"\.\.\.|\.\.\d+|\.?|.*\x00.*", re.DOTALL)
_UNSPACED = ("^", ":", "/", "%%", "%/%")
_ESCAPES = {"\\": "\\\\", "\n": "\\n", "\r": "\\r", "\t": "\\t"}


class NodeKind(Enum):
    COLUMN = auto()
    CONSTANT = auto()
    DOT = auto()
    CALL = auto()  # of a function or an operator; "(" counts as one
    SUM = auto()  # a + b - c is flat, so that thousands of terms need no recursion


@dataclass(frozen=True, slots=True, eq=False)
class Node:
    """`code` is exact R code; `label` is the name in R's output, without back quotes."""

    kind: NodeKind
    value: Any  # the column's name, the constant, or the function's name
    label: str
    code: str
    args: tuple[Node, ...] = ()
    tags: tuple[str, ...] = ()  # each argument's keyword, or each summand's sign

    def is_call_to(self, *functions: str) -> bool:
        return self.kind is NodeKind.CALL and self.value in functions

    def iter_nodes(self) -> Iterator[Node]:
        yield self
        for arg in self.args:
            yield from arg.iter_nodes()

    def list_columns(self) -> list[str]:
        return [node.value for node in self.iter_nodes() if node.kind is NodeKind.COLUMN]


DOT = Node(NodeKind.DOT, None, ".", ".")


def make_column_node(name: str) -> Node:
    if _UNREACHABLE.fullmatch(name):
        raise InputError(f"a formula cannot refer to a column named {name!r}; rename it")
    is_syntactic = _SYNTACTIC.fullmatch(name) and name not in RESERVED
    return Node(NodeKind.COLUMN, name, name, name if is_syntactic else _quote_text(name, "`"))


def make_constant_node(value: float | bool | str) -> Node:
    if isinstance(value, float) and isnan(value):
        return Node(NodeKind.CONSTANT, value, "NA", "NA")
    label = _quote_text(value, '"') if isinstance(value, str) else as_text(value)
    exact = not isinstance(value, float) or float(label) == value
    return Node(NodeKind.CONSTANT, value, label, label if exact else repr(value))


def make_call_node(function: str, args: Sequence[Node], keywords: Sequence[str] = ()) -> Node:
    tags = tuple(keywords) or ("",) * len(args)
    label = _format_call(function, [arg.label for arg in args], tags)
    code = _format_call(function, [arg.code for arg in args], tags)
    return Node(NodeKind.CALL, function, label, code, tuple(args), tags)


def make_sum_node(parts: Sequence[Node], signs: Sequence[str] = ()) -> Node:
    """Return the sum of the parts; the first sign is not written, and must be +."""
    if len(parts) == 1:
        return parts[0]
    tags = tuple(signs) or ("+",) * len(parts)
    label = " ".join(f"{sign} {part.label}" for sign, part in zip(tags, parts, strict=True))
    code = " ".join(f"{sign} {part.code}" for sign, part in zip(tags, parts, strict=True))
    return Node(NodeKind.SUM, None, label[2:], code[2:], tuple(parts), tags)


def _format_call(function: str, args: list[str], keywords: tuple[str, ...]) -> str:
    if function == "(":
        return f"({args[0]})"
    if function[0].isalpha():
        pairs = zip(keywords, args, strict=True)
        return f"{function}({', '.join(f'{key} = {arg}' if key else arg for key, arg in pairs)})"
    if len(args) == 1:
        return function + args[0]
    return (function if function in _UNSPACED else f" {function} ").join(args)


def _quote_text(text: str, quote: str) -> str:
    return quote + text.translate(str.maketrans({**_ESCAPES, quote: "\\" + quote})) + quote
