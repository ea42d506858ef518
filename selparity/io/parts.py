"""The choice among the tables of a workbook or an R workspace."""

from collections.abc import Collection

from selparity.core.errors import InputError, make_unknown_name_error


def choose_member(kind: str, names: Collection[str], requested: str) -> str:
    if requested:
        if requested not in names:
            raise make_unknown_name_error(kind, requested, names)
        return requested
    if not names:
        raise InputError(f"it holds no {kind} with data")
    first, *others = names
    if others:
        raise InputError(f"it has the {kind}s {', '.join(names)}; pick one, as in FILE::{first}")
    return first
