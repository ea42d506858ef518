"""R's model.matrix, for the rows that are fitted and for new ones."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np

from selparity.core.arrays import Flags, Floats
from selparity.core.errors import InputError
from selparity.core.limits import MAX_LEVELS, MAX_ORDERED_LEVELS, check_size
from selparity.core.problem import Layout
from selparity.formula.contrasts import resolve_contrasts
from selparity.formula.evaluation import RowEvaluator
from selparity.formula.nodes import Node
from selparity.formula.polynomials import Polynomials
from selparity.formula.splines import list_restricted_suffixes
from selparity.formula.terms import (
    Terms,
    find_contrast_dependencies,
    find_contrasted_factors,
    find_margins,
)
from selparity.io.columns import LOGICAL_LEVELS, Contrasts, Factor, as_factor, format_levels

_BLOCK_CELLS = 1 << 18  # rows are filled a block at a time, which stays in the processor's cache


class Coding(NamedTuple):
    """How one variable becomes columns: `levels` for a factor, or else `width` numbers."""

    width: int = 1
    levels: tuple[str, ...] = ()
    ordered: bool = False
    own_contrasts: Contrasts | None = None
    suffixes: tuple[str, ...] = ()  # of numeric columns that have names, not numbers

    def list_suffixes(self, contrasts: bool) -> Sequence[str]:
        if self.suffixes:
            return self.suffixes
        if not self.levels:
            return [str(number) for number in range(1, self.width + 1)] if self.width > 1 else [""]
        if contrasts and self.own_contrasts:
            return self.own_contrasts.labels
        if contrasts and self.ordered:
            higher = (f"^{degree}" for degree in range(4, len(self.levels)))
            return [".L", ".Q", ".C", *higher][: len(self.levels) - 1]
        return self.levels[contrasts:]


_NUMERIC_CODING = Coding()


@dataclass(frozen=True, slots=True, eq=False)
class FormulaDesign:
    terms: Terms
    codings: dict[int, Coding]  # of the variables that are in some term
    contrasts: list[set[int]]  # for each term, the factors that have contrasts in it
    layout: Layout

    def build_matrix(self, rows: RowEvaluator, term_mask: Flags | None = None) -> Floats:
        """Return the design's columns; those of terms that are not `term_mask` are zero."""
        width = len(self.layout.names)
        check_size("the design", len(rows), width)
        matrix = np.empty((len(rows), width))
        step = max(256, _BLOCK_CELLS // width)
        positions = (
            range(len(self.contrasts)) if term_mask is None else np.flatnonzero(term_mask).tolist()
        )
        with np.errstate(all="ignore"):
            for first in range(0, len(rows), step):
                matrix[first : first + step] = self._build_block(
                    rows[first : first + step], positions
                ).T
        return matrix

    def _build_block(self, rows: RowEvaluator, positions: Sequence[int]) -> Floats:
        block = np.zeros((len(self.layout.names), len(rows)))
        starts = self.layout.starts.tolist()
        coded: dict[tuple[int, bool], Floats] = {}
        for position in positions:
            columns = None
            for variable in self.terms.terms[position]:
                key = (variable, variable in self.contrasts[position])
                if key not in coded:
                    node = self.terms.variables[variable]
                    coded[key] = _encode_variable(node, rows, self.codings[variable], key[1])
                columns = coded[key] if columns is None else _multiply_columns(columns, coded[key])
            block[starts[position] : starts[position + 1]] = columns
        return block


def build_formula_design(
    terms: Terms, rows: RowEvaluator, *, absorbs_intercept: bool, dropped: str = ""
) -> FormulaDesign:
    """Return the design of `terms`, with the factor levels that occur in `rows`.

    With `absorbs_intercept`, as in a Cox model, factors are coded as if there were an intercept,
    but none is fitted. `dropped` describes the rows that are not in `rows`, for error messages.
    """
    used = sorted({variable for term in terms.terms for variable in term})
    codings = tuple((index, _infer_coding(terms.variables[index], rows, dropped)) for index in used)
    return _build_design(terms, codings, absorbs_intercept)


def reject_parse_warning(node: Node, values: Factor) -> None:
    if values.parse_warning:
        raise InputError(
            f"column {node.label} {values.parse_warning}; make it plain numbers, with NA where "
            f"missing, or write factor({node.code}) in a formula if it is a factor"
        )


def _infer_coding(node: Node, rows: RowEvaluator, dropped: str) -> Coding:
    if isinstance(rows.columns.get(node.label), np.ndarray) and not node.args:
        return _NUMERIC_CODING
    values = rows.evaluate_variable(node)
    if not isinstance(values, Factor):
        width = len(values) if values.ndim == 2 else 1
        return Coding(width, suffixes=list_restricted_suffixes(node, width))
    if values.logical:
        return Coding(levels=LOGICAL_LEVELS)
    reject_parse_warning(node, values)
    levels = values.list_used_levels()
    advice = f"leave it out, as in the formula y ~ . - {node.code}"
    if len(levels) == 1:
        where = f" in the {len(rows):,} complete rows ({dropped})" if dropped else ""
        raise InputError(
            f"the factor {node.label} has only the level {levels[0]!r}{where}; {advice}"
        )
    if len(levels) == len(rows) > 3 and not node.args:
        raise InputError(f"column {node.label} differs in every row, as row names do; {advice}")
    if len(levels) > MAX_LEVELS:
        raise InputError(f"{node.label} has {len(levels):,} levels; the limit is {MAX_LEVELS:,}")
    ordered, own_contrasts = resolve_contrasts(node.label, values)
    if ordered and len(levels) > MAX_ORDERED_LEVELS:
        raise InputError(
            f"the ordered factor {node.label} has {len(levels)} levels, and R's contrasts "
            f"lose accuracy beyond {MAX_ORDERED_LEVELS}; write factor({node.code}, ordered = FALSE)"
        )
    return Coding(levels=levels, ordered=ordered, own_contrasts=own_contrasts)


@lru_cache(maxsize=64)
def _build_design(
    terms: Terms, by_variable: tuple[tuple[int, Coding], ...], absorbs_intercept: bool
) -> FormulaDesign:
    codings = dict(by_variable)
    factors = {index for index, coding in by_variable if coding.levels}
    contrasts = find_contrasted_factors(terms.terms, factors, terms.intercept or absorbs_intercept)
    suffixes = [
        [codings[variable].list_suffixes(variable in contrasted) for variable in term]
        for term, contrasted in zip(terms.terms, contrasts, strict=True)
    ]
    widths = [prod(map(len, parts)) for parts in suffixes]
    check_size("the design", 1, sum(widths))
    names = [
        ":".join(
            terms.variables[v].label + end
            for v, end in zip(term, parts_reversed[::-1], strict=True)
        )
        for term, parts in zip(terms.terms, suffixes, strict=True)
        for parts_reversed in product(*parts[::-1])  # the first variable varies fastest
    ]
    labels = [terms.get_label(term) for term in terms.terms]
    _require_distinct(names, "coefficients")
    _require_distinct(labels, "terms")
    layout = Layout(
        names=tuple(names),
        terms=tuple(labels),
        starts=np.cumsum([0, *widths], dtype=np.int64),
        degrees=np.array([len(term) for term in terms.terms], np.int64),
        margins=find_margins(terms.terms),
        forced=np.zeros(len(labels), np.bool_),
        intercept=terms.intercept and not absorbs_intercept,
        contrast_dependencies=find_contrast_dependencies(
            terms.terms, contrasts, factors, terms.intercept or absorbs_intercept
        ),
    )
    return FormulaDesign(terms, codings, contrasts, layout)


def _require_distinct(names: list[str], what: str) -> None:
    seen = {"(Intercept)"}
    for name in names:
        if name in seen:
            raise InputError(f"two {what} would both be named {name!r}; rename a column")
        seen.add(name)


def _encode_variable(node: Node, rows: RowEvaluator, coding: Coding, contrasts: bool) -> Floats:
    """Return the variable's columns, as rows."""
    values = rows.evaluate_variable(node)
    if not coding.levels:
        if isinstance(values, Factor):
            raise InputError(
                f"column {node.label} {values.parse_warning or 'is text'}, "
                "but was fitted as numbers"
            )
        return values if values.ndim == 2 else values[None]
    factor = as_factor(values)
    codes = factor.map_codes(coding.levels)
    if codes.min() < 0:
        row = int(codes.argmin())
        raise InputError(
            f"{node.label} has the unseen level {factor.levels[factor.codes[row]]!r} in row "
            f"{rows.index[row] + 1}; the model knows {format_levels(coding.levels)}"
        )
    if contrasts and coding.own_contrasts:
        return np.array(coding.own_contrasts.matrix, np.float64).T[:, codes]
    if contrasts and coding.ordered:
        return _compute_polynomial_contrasts(len(coding.levels))[:, codes]
    return (np.arange(int(contrasts), len(coding.levels))[:, None] == codes).astype(np.float64)


@lru_cache
def _compute_polynomial_contrasts(levels: int) -> Floats:
    scores = np.arange(1.0, levels + 1)
    return Polynomials.from_points(scores, levels - 1).evaluate_basis(scores)


def _multiply_columns(fast: Floats, slow: Floats) -> Floats:
    return (slow[:, None] * fast).reshape(-1, fast.shape[1])
