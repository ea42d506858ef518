"""Checks on a response that several families share."""

from selparity.core.arrays import Floats, Ints
from selparity.core.errors import InputError


def require_one_column(values: Floats, name: str) -> None:
    if values.ndim == 2:
        raise InputError(
            f"the response {name} has {values.shape[1]} columns; multivariate responses are not "
            "supported, and only the binomial (successes, failures) and cox (time, status) "
            "families take two"
        )


def reject_strata(strata: Ints | None, family_name: str) -> None:
    if strata is not None:
        raise InputError(f"strata belong to Cox models, not to the {family_name} family")
