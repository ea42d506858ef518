"""Notes on how a table's factors were read, which a fit's output shows."""

from collections.abc import Mapping

from selparity.core.arrays import Flags
from selparity.formula.terms import Terms
from selparity.io.columns import Column, Factor, describe_case_variants


def get_modelled_level(response: Column) -> str | None:
    """Return the level of a binomial factor response that counts as a success."""
    if not isinstance(response, Factor) or response.logical:
        return None
    levels = response.list_used_levels()
    return levels[1] if len(levels) == 2 else None


def describe_factors(columns: Mapping[str, Column], kept: Flags) -> tuple[str, ...]:
    """Return notes on levels that differ only in case, and on contrasts that no longer apply."""
    notes = []
    for name, values in columns.items():
        if not isinstance(values, Factor) or values.logical:
            continue
        if len({*map(str.casefold, values.levels)}) < len(values.levels):
            notes.append(describe_case_variants(name, values[kept]))
        if values.contrasts and values[kept].list_used_levels() != values.levels:
            notes.append(f"{name} has an unused level, so its own contrasts are dropped, as in R")
    return tuple(filter(None, notes))


def describe_intervals(terms: Terms) -> tuple[str, ...]:
    if terms.clusters or not terms.response.is_call_to("Surv") or len(terms.response.args) < 3:
        return ()
    return ("folds and resamples treat each row as a subject; to group rows, add cluster(id)",)
