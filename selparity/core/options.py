"""The options of methods, and parsers of their values."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from selparity.core.errors import InputError


@dataclass(frozen=True, slots=True)
class Option:
    """An option of a method, which users write as ``name=text``.

    Parameters
    ----------
    name, default, help
        The key, its value when omitted, and one line for ``selparity methods NAME``.
    parse
        Converts the text to the value, or raises ValueError with the values that it accepts.
    required
        Whether omitting the option is an error.
    needs
        Another option's name, then those of its values with which this option has an effect.
    families, excludes, r_packages
        These apply when the value is not the default: the only families that support it (None
        for all), the options that must then keep their defaults, and the R packages that it needs.
    """

    name: str
    parse: Callable[[str], Any]
    default: Any
    help: str
    required: bool = False
    needs: tuple[str, ...] = ()
    families: tuple[str, ...] | None = None
    excludes: tuple[str, ...] = ()
    r_packages: tuple[str, ...] = ()

    def supports_family(self, family: str) -> bool:
        """Return whether a value other than the default is supported for `family`."""
        return self.families is None or family in self.families

    def require_family(self, family: str) -> None:
        """Raise InputError unless `supports_family`."""
        if not self.supports_family(family):
            raise InputError(
                f"the option {self.name} is not supported for {family} models, "
                f"only for {', '.join(self.families or ())}"
            )


def parse_boolean(text: str) -> bool:
    """Parse true or false, in any case."""
    return make_choice_parser("true", "false")(text) == "true"


def make_choice_parser(*choices: str) -> Callable[[str], str]:
    """Return a case-insensitive parser of one of `choices`.

    Examples
    --------
    >>> make_choice_parser("aic", "bic")("BIC")
    'bic'
    """

    def parse_choice(text: str) -> str:
        for choice in choices:
            if choice.casefold() == text.casefold():
                return choice
        raise ValueError("one of " + ", ".join(choices))

    return parse_choice


def make_number_parser(
    low: float, high: float = math.inf, *, keyword: str = ""
) -> Callable[[str], Any]:
    """Return a parser of a finite number from `low` to `high`, or of `keyword` if that is given.

    Examples
    --------
    >>> make_number_parser(0, 1)("0.25")
    0.25
    """
    expected = f"a number from {low:g}" + (f" to {high:g}" if high < math.inf else " up")
    expected += f", or {keyword}" if keyword else ""

    def parse_number(text: str) -> float | str:
        if keyword and text.casefold() == keyword:
            return keyword
        try:
            value = float(text)
        except ValueError:
            raise ValueError(expected) from None
        if not (math.isfinite(value) and low <= value <= high):
            raise ValueError(expected)
        return value

    return parse_number


def parse_fold_count(text: str) -> int | str:
    """Parse a number of folds; "loo" means one row per fold, in row order."""
    if text.casefold() == "loo":
        return "loo"
    if not text.isdecimal() or int(text) < 2:
        raise ValueError("loo, or a whole number of folds from 2 up")
    return int(text)


USER_FOLDS = "folds"  # the value of `validate` that selects the data's own fold numbers


def _parse_validate(text: str) -> int | str:
    if text.casefold() == USER_FOLDS:
        return USER_FOLDS
    try:
        return parse_fold_count(text)
    except ValueError as expected:
        raise ValueError(f"{USER_FOLDS} (to use a column of folds), {expected}") from None


VALIDATE = Option(
    "validate",
    _parse_validate,
    None,
    "cross-validate the whole procedure: loo, a number of folds, or folds (the column of folds)",
)
