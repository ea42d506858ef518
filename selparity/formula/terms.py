"""A formula's terms, as R's terms() lists them. Only the table's headers are needed."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from selparity.core.arrays import Ints
from selparity.core.errors import InputError
from selparity.core.limits import MAX_DEGREE, MAX_FORMULA_LENGTH, MAX_INTERACTIONS
from selparity.formula import nodes
from selparity.formula.nodes import Node, NodeKind

Term = tuple[int, ...]  # its variables' positions, ascending

_OPERATORS = ("(", "+", "-", ":", "*", "/", "%in%", "^")
_SPECIALS = ("offset", "strata", "cluster")
_MAX_PRODUCTS = 50 * MAX_INTERACTIONS


@dataclass(frozen=True, slots=True, eq=False)
class Terms:
    response: Node
    variables: tuple[Node, ...]  # in order of first mention, removed ones too
    terms: tuple[Term, ...]
    intercept: bool
    offsets: tuple[Node, ...]
    strata: tuple[Node, ...]
    code: str
    clusters: tuple[Node, ...] = ()  # at most one

    @property
    def specials(self) -> tuple[Node, ...]:
        """The calls on the right side that are not terms."""
        return (*self.offsets, *self.strata, *self.clusters)

    def get_label(self, term: Term) -> str:
        return ":".join(self.variables[index].label for index in term)


def read_terms(response: Node, predictors: Node, headers: Sequence[str]) -> Terms:
    """Expand the right side; `.` stands for those of `headers` that the response does not use."""
    if dots := sum(node.kind is NodeKind.DOT for node in predictors.iter_nodes()):
        if dots * len(headers) > MAX_FORMULA_LENGTH:
            raise InputError(f"the formula's dots stand for over {MAX_FORMULA_LENGTH:,} names")
        used = set(response.list_columns())
        others = [nodes.make_column_node(header) for header in headers if header not in used]
        if not others:
            raise InputError("the table has no column besides the response")
        predictors = _expand_dots(predictors, nodes.make_sum_node(others))
    expander = _TermExpander()
    terms = sorted(expander.expand_node(predictors, True), key=len)
    _check_interaction_count(sum(len(term) > 1 for term in terms))
    variables = tuple(expander.variables)
    if any(variables[index].code == response.code for term in terms for index in term):
        raise InputError(f"the response {response.label} is among the predictors too")
    if not terms:
        raise InputError("the formula has no predictors")
    offsets, strata, clusters = (
        tuple(node for node in expander.specials.values() if node.is_call_to(name))
        for name in _SPECIALS
    )
    if len(clusters) > 1:
        raise InputError("a formula with more than one cluster() is not supported")
    code = f"{response.code} ~ {predictors.code}"
    return Terms(
        response, variables, tuple(terms), expander.intercept, offsets, strata, code, clusters
    )


def find_margins(terms: Sequence[Term]) -> Ints:
    """Return the pairs (lower, higher) in which one term is part of another."""
    terms_by_variable = _index_terms_by_variable(
        (index, term) for index, term in enumerate(terms) if len(term) > 1
    )
    pairs = [
        (lower, higher)
        for lower, term in enumerate(terms)
        for higher in sorted(set.intersection(*(terms_by_variable[variable] for variable in term)))
        if higher != lower
    ]
    return np.array(pairs, np.int64).reshape(-1, 2)


def find_contrasted_factors(
    terms: Sequence[Term], factors: set[int], intercept: bool
) -> list[set[int]]:
    """Return, for each term, the factors that get contrasts and not a column for every level.

    A factor does if the rest of the term lies within an earlier term. Without an intercept,
    the first factor gets a column for every level.
    """
    terms_by_variable = _index_terms_by_variable(enumerate(terms))

    def is_rest_in_earlier_term(position: int, factor: int) -> bool:
        rest = [terms_by_variable[variable] for variable in terms[position] if variable != factor]
        return not rest or min(set.intersection(*rest)) < position

    coded = [
        {
            factor
            for factor in factors.intersection(term)
            if is_rest_in_earlier_term(position, factor)
        }
        for position, term in enumerate(terms)
    ]
    if not intercept:
        for term, contrasted in zip(terms, coded, strict=True):
            if present := factors.intersection(term):
                contrasted.discard(min(present))
                break
    return coded


def find_contrast_dependencies(
    terms: Sequence[Term], coded: Sequence[set[int]], factors: set[int], intercept: bool
) -> tuple[tuple[int, int], ...]:
    """Return the pairs (needed, dependent) that marginality does not protect.

    A factor in the dependent term has contrasts only while the needed one is in the model.
    """
    terms_by_variable = _index_terms_by_variable(enumerate(terms))
    with_factors = [index for index, term in enumerate(terms) if not factors.isdisjoint(term)]
    pairs, present = set(), set(terms)
    for position in with_factors:
        term, first = terms[position], with_factors[0]
        for factor in coded[position]:
            rest = tuple(variable for variable in term if variable != factor)
            if rest and rest not in present:
                pairs.add((min(set.intersection(*(terms_by_variable[v] for v in rest))), position))
        would_replace_intercept = (
            not intercept and min(factors.intersection(term)) in coded[position]
        )
        if would_replace_intercept and not set(terms[first]) <= set(term):
            pairs.add((first, position))
    return tuple(sorted(pairs))


def _index_terms_by_variable(terms: Iterable[tuple[int, Term]]) -> dict[int, set[int]]:
    terms_by_variable = defaultdict(set)
    for position, term in terms:
        for variable in term:
            terms_by_variable[variable].add(position)
    return terms_by_variable


def _expand_dots(node: Node, all_columns: Node, bracket: bool = False) -> Node:
    if node.kind is NodeKind.DOT:
        return nodes.make_call_node("(", [all_columns]) if bracket else all_columns
    if node.kind is NodeKind.SUM:
        pairs = zip(node.args, node.tags, strict=True)
        parts = [_expand_dots(part, all_columns, sign == "-") for part, sign in pairs]
        return nodes.make_sum_node(parts, node.tags)
    if node.is_call_to(*_OPERATORS):
        args = [_expand_dots(arg, all_columns, node.value != "(") for arg in node.args]
        return nodes.make_call_node(node.value, args)
    return node


class _TermExpander:
    """R's algebra of terms. Lists are in order of first occurrence, as in R."""

    def __init__(self) -> None:
        self.variables: list[Node] = []
        self.specials: dict[str, Node] = {}
        self.intercept = True
        self._positions: dict[str, int] = {}
        self._product_count = 0

    def expand_node(self, node: Node, adding: bool | None) -> list[Term]:
        """`adding` is False under a minus sign, and None inside a product."""
        if node.kind is NodeKind.SUM:
            return self._expand_sum(node.args, node.tags, adding)
        if node.is_call_to("(", "+", "-"):
            return self._expand_sum(node.args, ["-" if node.value == "-" else "+"], adding)
        if node.is_call_to(*_OPERATORS):
            return self._expand_product(node)
        if node.kind is NodeKind.CONSTANT:
            if adding is None or node.label not in ("0", "1"):
                raise InputError(f"{node.label} is not a term; arithmetic belongs inside I()")
            self.intercept = adding == (node.label == "1")
            return []
        if node.is_call_to(*_SPECIALS):
            if not adding:
                raise InputError(
                    f"{node.label} can only be added, on its own; other uses are not supported"
                )
            self.specials[node.code] = node
            return []
        if node.is_call_to("|"):
            raise InputError(f"random effects and conditioning are not supported: {node.label}")
        if node.code not in self._positions:
            self._positions[node.code] = len(self.variables)
            self.variables.append(node)
        return [(self._positions[node.code],)]

    def _expand_sum(
        self, parts: Sequence[Node], signs: Sequence[str], adding: bool | None
    ) -> list[Term]:
        terms: dict[Term, None] = {}
        for part, sign in zip(parts, signs, strict=True):
            if sign == "+":
                terms |= dict.fromkeys(self.expand_node(part, adding))
                continue
            for term in self.expand_node(part, None if adding is None else not adding):
                terms.pop(term, None)
        return list(terms)

    def _expand_product(self, node: Node) -> list[Term]:
        left = self._expand_operand(node, 0)
        if node.value == "^":
            power = node.args[1].value
            if node.args[1].kind is not NodeKind.CONSTANT or power not in range(2, MAX_DEGREE + 1):
                raise InputError(
                    f"outside I(), ^ crosses terms and takes a whole number from 2 to "
                    f"{MAX_DEGREE}, not {node.args[1].label}"
                )
            terms = left
            for _ in range(int(power) - 1):
                terms = self._cross_terms(left, terms)
            return terms
        right = self._expand_operand(node, 1)
        if node.value == ":":
            return self._cross_terms(left, right)
        if node.value == "%in%":
            return self._cross_terms(left, [_merge_terms(right)])
        terms = (
            [*right, *self._cross_terms(left, right)]
            if node.value == "*"
            else self._cross_terms([_merge_terms(left)], right)
        )
        return list(dict.fromkeys([*left, *terms]))

    def _cross_terms(self, left: list[Term], right: list[Term]) -> list[Term]:
        self._product_count += len(left) * len(right)
        if self._product_count > _MAX_PRODUCTS:  # most would be duplicates, but all take time
            _check_interaction_count(self._product_count)
        terms: dict[Term, None] = {}
        for first in left:
            terms |= dict.fromkeys(_merge_terms((first, second)) for second in right)
            _check_interaction_count(len(terms))
        return list(terms)

    def _expand_operand(self, node: Node, side: int) -> list[Term]:
        terms = self.expand_node(node.args[side], None)
        if not terms:
            raise InputError(f"{node.args[side].label} leaves no term for {node.value} to work on")
        return terms


def _merge_terms(terms: Iterable[Term]) -> Term:
    union = tuple(sorted({variable for term in terms for variable in term}))
    if len(union) > MAX_DEGREE:
        raise InputError(f"an interaction has {len(union)} variables; the limit is {MAX_DEGREE}")
    return union


def _check_interaction_count(interactions: int) -> None:
    if interactions > MAX_INTERACTIONS:
        raise InputError(f"the formula expands past the limit of {MAX_INTERACTIONS:,} interactions")
