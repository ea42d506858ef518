"""Errors that a user can mend. Each message is one line that names the cause."""

from collections.abc import Iterable
from difflib import get_close_matches


class SelparityError(Exception):
    exit_code = 1


class InputError(SelparityError, ValueError):
    """The data, formula, method or study cannot be used as given."""

    exit_code = 2


class SetupError(SelparityError, RuntimeError):
    """Something that the work needs, such as R, is missing or broken."""

    exit_code = 3


def make_unknown_name_error(kind: str, name: str, known: Iterable[str]) -> InputError:
    """Return the error for a name that is not among `known`, with the nearest that is."""
    choices = {choice.casefold(): choice for choice in known}
    if nearest := get_close_matches(name.casefold(), choices, n=1):
        return InputError(f"unknown {kind} {name!r}; did you mean {choices[nearest[0]]!r}?")
    listed = ", ".join(list(choices.values())[:25]) + (", ..." if len(choices) > 25 else "")
    return InputError(
        f"unknown {kind} {name!r}; " + (f"known: {listed}" if listed else "none exist")
    )
