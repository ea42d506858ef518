"""Formula text to a tree, with R's tokens and R's operator precedence."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from unicodedata import normalize

from selparity.core.errors import InputError
from selparity.core.limits import MAX_FORMULA_LENGTH, MAX_NESTING
from selparity.formula import nodes
from selparity.formula.nodes import Node

_TOKEN = re.compile(
    r"""(?P<space>\s+|survival::(?=Surv\b|strata\b|cluster\b))
    |(?P<number>(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][-+]?[0-9]+)?L?)
    |(?P<name>(?:splines::[nb]s|rms::rcs)(?=\s*\()|(?:[^\W\d_]|\.)[\w.]*|`(?:[^`\\]|\\.)+`)
    |(?P<text>"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')
    |(?P<bracket>[()])
    |(?P<operator>%(?:in|/|)%|\*\*|[<>=!]=|(?!<-|->|::|&&|\|\||\|>)[-+*/^:~<>=!&|,])
    |(?P<other><-|->|::|&&|\|\||\|>|.)""",
    re.VERBOSE,
)
_CONSTANTS = {"TRUE": True, "FALSE": False, "Inf": float("inf"), "NA": float("nan")}
_COMPARISONS = ("<", ">", "<=", ">=", "==", "!=")
_UNESCAPED = {"n": "\n", "r": "\r", "t": "\t", **{char: char for char in "\\`'\""}}

# Lowest precedence first. "u" marks a prefix; "^u" is a sign in an exponent, which binds as ^ does.
_PRECEDENCE = (
    ",",
    "=",
    "~",
    "|",
    "&",
    "u!",
    " ".join(_COMPARISONS),
    "+ -",
    "* /",
    "%in% %% %/%",
    ":",
    "u+ u-",
    "^ ^u+ ^u-",
    "call",
)
_RANKS = {symbol: rank for rank, symbols in enumerate(_PRECEDENCE) for symbol in symbols.split()}


class _Operation(NamedTuple):
    symbol: str
    operands: tuple["_Tree", ...]


_Tree = _Operation | str  # a leaf is its token


class _Parser:
    """Precedence climbing over the tokens of `_iter_tokens`, which has checked their order."""

    def __init__(self, text: str) -> None:
        self._tokens = _iter_tokens(text)
        self._read_token()

    def _read_token(self) -> None:
        self._kind, self._token = next(self._tokens, ("end", ""))

    def parse_expression(self, min_rank: int = 0, depth: int = 0) -> _Tree:
        """Consume an operand, and the operators of at least `min_rank` that follow it."""
        tree = self._parse_operand(min_rank, depth)
        while self._kind == "operator" and (rank := _RANKS[self._token]) >= min_rank:
            symbol = self._token
            _check_nesting(depth)
            self._read_token()
            if symbol == "call":
                right = self._parse_bracketed(depth)
            else:  # only ^ associates to the right
                right = self.parse_expression(rank + (symbol != "^"), depth + 1)
            tree = _Operation(symbol, (tree, right))
        return tree

    def _parse_operand(self, min_rank: int, depth: int) -> _Tree:
        kind, token = self._kind, self._token
        if kind == "end":
            raise InputError("a formula needs the form response ~ predictors")
        if kind not in ("operator", "bracket"):
            self._read_token()
            return token
        _check_nesting(depth)
        if kind == "bracket":
            return _Operation("u(", (self._parse_bracketed(depth),))
        if _RANKS.get(token, -1) < min_rank:
            raise InputError("cannot read the formula: a '!' and its operand need brackets here")
        self._read_token()
        return _Operation(token, (self.parse_expression(_RANKS[token], depth + 1),))

    def _parse_bracketed(self, depth: int) -> _Tree:
        self._read_token()
        tree = self.parse_expression(0, depth + 2)
        self._read_token()
        return tree


def parse_formula(text: str) -> tuple[Node, Node]:
    """Return the two sides of `response ~ predictors`."""
    if len(text) > MAX_FORMULA_LENGTH:
        raise InputError(f"the formula is longer than {MAX_FORMULA_LENGTH:,} characters")
    tree = _Parser(text).parse_expression()
    if _get_symbol(tree) != "~":
        raise InputError("a formula needs the form response ~ predictors")
    response, predictors = (_build_node(side, 0) for side in _get_operands(tree))
    return response, predictors


def _iter_tokens(text: str) -> Iterator[tuple[str, str]]:
    """Yield each token's kind and text; a call is an operator between a name and a bracket."""
    previous, before, depth = "operator", "", 0
    for match in _TOKEN.finditer(text):
        kind, token = (
            str(match.lastgroup),
            match.group().replace("**", "^", match.lastgroup == "operator"),
        )
        if kind == "space":
            continue
        after_value = previous != "operator" and before != "("
        if kind == "other" or not _is_valid_successor(kind, token, previous, after_value):
            raise _make_token_error(text, match)
        depth += (token == "(") - (token == ")")
        if depth < 0:
            raise _make_token_error(text, match)
        if token == "(" and after_value:
            yield "operator", "call"
        elif kind == "operator" and not after_value:
            token = ("^u" if before.startswith("^") else "u") + token
        yield kind, token
        previous, before = kind, token
    if depth or previous == "operator":
        raise InputError("the formula ends too early" + (": a ( is not closed" if depth else ""))


def _is_valid_successor(kind: str, token: str, previous: str, after_value: bool) -> bool:
    if token == "(":
        return not after_value or previous == "name"
    if kind == "operator" or token == ")":
        return token in ("+", "-") or after_value != (token == "!")
    return not after_value


def _make_token_error(text: str, match: re.Match[str]) -> InputError:
    before = " ".join(text[max(0, match.start() - 30) : match.start()].split())
    if not before:
        return InputError("a formula needs the form response ~ predictors")
    hint = (
        "; put a name with spaces or signs in back quotes" if match.lastgroup != "bracket" else ""
    )
    return InputError(
        f"cannot read the formula: unexpected {match.group()!r} after {before!r}{hint}"
    )


def _check_nesting(depth: int) -> None:
    if depth > MAX_NESTING:
        raise InputError(f"the formula is nested more than {MAX_NESTING} deep")


def _get_symbol(tree: _Tree) -> str:
    return "" if isinstance(tree, str) else tree.symbol


def _get_operands(tree: _Tree) -> tuple[_Tree, ...]:
    return () if isinstance(tree, str) else tree.operands


def _build_node(tree: _Tree, depth: int) -> Node:
    if isinstance(tree, str):
        return _build_leaf_node(tree)
    symbol = tree.symbol
    _check_nesting(depth)
    if symbol in _COMPARISONS and _get_symbol(_get_operands(tree)[0]) in _COMPARISONS:
        raise InputError("cannot read the formula: a comparison of a comparison needs brackets")
    if symbol in ("~", ",", "="):
        raise InputError(f"cannot read the formula: a {symbol!r} is out of place")
    if symbol in ("+", "-"):
        parts, signs = _flatten_chain(tree, "+", "-")
        return nodes.make_sum_node([_build_node(part, depth + 1) for part in parts], signs)
    if symbol == "call":
        function, arguments = _get_operands(tree)
        return _build_call_node(str(function), arguments, depth)
    operator = symbol.rpartition("u")[2]
    return nodes.make_call_node(
        operator, [_build_node(arg, depth + 1) for arg in _get_operands(tree)]
    )


def _flatten_chain(tree: _Tree, *symbols: str) -> tuple[list[_Tree], list[str]]:
    parts, operators = [], []
    while _get_symbol(tree) in symbols:
        operators.append(_get_symbol(tree))
        tree, last = _get_operands(tree)
        parts.append(last)
    return [tree, *parts[::-1]], [symbols[0], *operators[::-1]]


def _build_call_node(function: str, arguments: _Tree, depth: int) -> Node:
    if not function[0].isalpha():
        raise InputError(f"formulas cannot use the function {function}")
    args, keywords = [], []
    for argument in _flatten_chain(arguments, ",")[0]:
        keyword, value = _get_operands(argument) if _get_symbol(argument) == "=" else ("", argument)
        if not isinstance(keyword, str):
            raise InputError("cannot read the formula: a '=' is out of place; compare with ==")
        keywords.append(keyword)
        args.append(_build_node(value, depth + 1))
    return nodes.make_call_node(function, args, keywords)


def _build_leaf_node(token: str) -> Node:
    if token == ".":
        return nodes.DOT
    if token[0] in "`'\"":
        text = re.sub(r"\\(.)", _decode_escape, token[1:-1])
        return (
            nodes.make_column_node(text)
            if token[0] == "`"
            else nodes.make_constant_node(normalize("NFC", text))
        )
    if token in _CONSTANTS:
        return nodes.make_constant_node(_CONSTANTS[token])
    if re.match(r"\.?[0-9]", token):
        return nodes.make_constant_node(float(token.removesuffix("L")))
    return nodes.make_column_node(token)


def _decode_escape(match: re.Match[str]) -> str:
    if match[1] not in _UNESCAPED:
        raise InputError(f"formulas cannot use the escape {match[0]}; type the character itself")
    return _UNESCAPED[match[1]]
