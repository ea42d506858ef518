"""The functions of a formula that make or read factors and text."""

from dataclasses import replace
from itertools import pairwise, product
from math import prod
from typing import Any

import numpy as np

from selparity.core.arrays import Flags, Floats
from selparity.core.limits import MAX_LEVELS
from selparity.formula.values import (
    StateCache,
    Text,
    is_na_constant,
    require_column,
    require_flag,
    to_constants,
    to_numbers,
)
from selparity.io.collation import make_english_sort_key
from selparity.io.columns import Dates, Factor, as_factor, as_text, format_levels

_MAX_COMBINATIONS = 1_000_000  # of interaction(), unused ones included


def coerce_to_factor(x: Any) -> Factor:
    """Return as.factor(x): a factor keeps its unused levels and its contrasts."""
    if type(require_column(x)) is Factor and not x.logical:
        return replace(x, parse_warning="")
    return _drop_unused_levels(as_factor(x))


def coerce_to_ordered(x: Any) -> Factor:
    factor = coerce_to_factor(x)
    return factor if factor.ordered else replace(_drop_unused_levels(factor), ordered=True)


def make_factor(
    get_state: StateCache, x: Any, levels: Any = None, labels: Any = None, *, ordered: Any = None
) -> Factor:
    factor = _drop_unused_levels(as_factor(require_column(x)))
    if levels is not None:
        factor = factor.with_levels(_to_level_names(levels))
    if labels is not None:
        factor = _apply_labels(_recode_to_fitted_levels(get_state, factor), labels)
    return factor if ordered is None else replace(factor, ordered=require_flag(ordered))


def make_ordered(get_state: StateCache, x: Any, levels: Any = None, labels: Any = None) -> Factor:
    return make_factor(get_state, x, levels, labels, ordered=True)


def set_reference_level(get_state: StateCache, x: Any, ref: Any) -> Factor:
    if type(x) is not Factor or x.ordered or x.logical or not isinstance(ref, str | float):
        raise ValueError("it needs an unordered factor, and a level's name in quotes or its index")

    def find_reference_level() -> str:
        if isinstance(ref, float) and ref not in range(1, len(x.levels) + 1):
            raise ValueError(f"ref must be a whole number from 1 to {len(x.levels)}, got {ref:g}")
        level = ref if isinstance(ref, str) else x.levels[int(ref) - 1]
        if level not in x.list_used_levels():
            raise ValueError(
                f"{level!r} is not among the levels {format_levels(x.list_used_levels())}"
            )
        return str(level)

    first = get_state(find_reference_level)
    return x.with_levels((first, *(level for level in x.levels if level != first)))


def make_interaction(*x: Any, drop: Any = False, sep: Any = ".") -> Factor:
    factors = [coerce_to_factor(value) for value in x]
    if not factors or not isinstance(sep, str):
        raise ValueError("it needs columns, and sep in quotes")
    if (count := prod(len(factor.levels) for factor in factors)) > _MAX_COMBINATIONS:
        raise ValueError(f"it has {count:,} levels; the limit is {_MAX_COMBINATIONS:,}")
    slowest_first = factors[::-1]
    codes = np.zeros(len(factors[0]), np.int64)
    for factor in slowest_first:
        codes = codes * len(factor.levels) + factor.codes
    codes[np.any([factor.codes < 0 for factor in factors], axis=0)] = -1
    combinations = product(*(factor.levels for factor in slowest_first))
    levels = tuple(sep.join(parts[::-1]) for parts in combinations)
    if not _is_each_distinct(levels):
        raise ValueError(f"sep={sep!r} gives two combinations the same name")
    result = Factor(codes, levels)
    return _drop_unused_levels(result) if require_flag(drop) else result


def cut_into_intervals(
    get_state: StateCache,
    x: Any,
    breaks: Any,
    labels: Any = None,
    include_lowest: Any = False,
    right: Any = True,
) -> Factor | Floats:
    if isinstance(x, Dates):
        raise ValueError("R cuts dates by calendar rules; wrap the column in as.numeric()")
    values = to_numbers(require_column(x))
    edges = np.array(sorted(to_numbers(edge) for edge in to_constants(breaks)))
    if len(edges) == 1:
        edges = get_state(lambda: _compute_equal_breaks(values, edges[0]))
    if not (np.diff(edges) > 0).all():
        raise ValueError("it needs distinct breaks, as in c(0, 10, Inf)")
    codes = np.searchsorted(edges, values, side="left" if require_flag(right) else "right") - 1
    codes[codes == len(edges) - 1] = -1  # above the last break, or NaN
    names = [f"({a},{b}]" if right else f"[{a},{b})" for a, b in pairwise(_format_breaks(edges))]
    if require_flag(include_lowest):
        end = 0 if right else len(names) - 1
        codes[values == edges[0 if right else -1]] = end
        names[end] = f"[{names[end][1:-1]}]"
    factor = Factor(codes, tuple(names))
    if labels is False:
        return _get_level_numbers(factor)
    return factor if labels is None else _apply_labels(factor, labels)


def coerce_to_numeric(get_state: StateCache, x: Any) -> Any:
    """Return as.numeric(x): for a factor, the index from 1 of each row's level."""
    if isinstance(x, Text):
        try:
            return np.array([*map(float, x.levels), np.nan])[x.codes]
        except ValueError:
            raise ValueError(f"the text {format_levels(x.levels)} is not all numbers") from None
    if isinstance(x, Factor) and not (x.logical or x.parse_warning):
        return _get_level_numbers(_recode_to_fitted_levels(get_state, x))
    return to_numbers(x)


def coerce_to_text(x: Any) -> Text:
    return _sort_text(as_factor(require_column(x)))


def choose_text(is_yes: Flags, is_missing: Flags, yes: Any, no: Any) -> Text:
    """Return ifelse() of two results that are each a string, `Text` or NA."""
    levels: dict[str, int] = {}

    def encode_text(value: Any) -> Any:
        if is_na_constant(value):
            return -1
        if isinstance(value, str):
            return levels.setdefault(value, len(levels))
        codes = [levels.setdefault(level, len(levels)) for level in value.levels]
        return np.array([*codes, -1])[value.codes]

    codes = np.where(is_missing, -1, np.where(is_yes, encode_text(yes), encode_text(no)))
    return _sort_text(Factor(codes, tuple(levels)))


def _sort_text(factor: Factor) -> Text:
    levels = tuple(sorted(factor.list_used_levels(), key=make_english_sort_key))
    return Text(factor.map_codes(levels), levels)


def _drop_unused_levels(factor: Factor) -> Factor:
    return factor.with_levels(factor.list_used_levels())


def _get_level_numbers(factor: Factor) -> Floats:
    return np.where(factor.codes < 0, np.nan, factor.codes + 1.0)


def _recode_to_fitted_levels(get_state: StateCache, factor: Factor) -> Factor:
    levels = get_state(lambda: factor.levels)
    recoded = factor.with_levels(levels)
    for row in np.flatnonzero((recoded.codes < 0) & (factor.codes >= 0))[:1]:
        raise ValueError(
            f"it has the unseen level {factor.levels[factor.codes[row]]!r} in row {row + 1}; "
            f"the model knows {format_levels(levels)}"
        )
    return recoded


def _to_level_names(value: Any) -> tuple[str, ...]:
    names = tuple(map(as_text, to_constants(value)))
    if not _is_each_distinct(names):
        raise ValueError("levels and labels must all differ")
    return names


def _apply_labels(factor: Factor, labels: Any) -> Factor:
    names = _to_level_names(labels)
    if len(names) != len(factor.levels):
        raise ValueError(f"it has {len(names)} labels for {len(factor.levels)} levels")
    return replace(factor, levels=names)


def _compute_equal_breaks(values: Floats, interval_count: float) -> Floats:
    """Divide the range equally, and move the outer breaks outwards by 0.1% of it."""
    if not 2 <= interval_count <= MAX_LEVELS:
        raise ValueError(f"breaks must be from 2 to {MAX_LEVELS:,} intervals, or a list in c()")
    present = values[~np.isnan(values)]
    if not (present.size and np.isfinite(present).all() and np.ptp(present) > 0):
        raise ValueError("it needs finite values that vary")
    edges = np.linspace(present.min(), present.max(), int(interval_count) + 1)
    edges[[0, -1]] += np.array([-1, 1]) * np.ptp(present) / 1000
    return edges


def _format_breaks(edges: Floats) -> tuple[str, ...]:
    # R formats infinite values to a common width, so Inf is padded beside -Inf.
    infinity = " Inf" if edges[0] == -np.inf else "Inf"
    names = {np.inf: infinity, -np.inf: "-Inf"}
    for digits in range(3, 13):
        texts = tuple(names.get(edge, f"{edge + 0.0:.{digits}g}") for edge in edges)
        if _is_each_distinct(texts):
            return texts
    raise ValueError("its breaks are equal to 12 significant digits")


def _is_each_distinct(texts: tuple[str, ...]) -> bool:
    return len(set(texts)) == len(texts)
