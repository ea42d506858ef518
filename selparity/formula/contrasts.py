"""A factor's own contrasts, which R stores as a matrix or as the name of a function."""

import numpy as np

from selparity.core.errors import InputError, make_unknown_name_error
from selparity.io.columns import Contrasts, Factor

_FUNCTIONS = ("contr.treatment", "contr.poly", "contr.sum", "contr.helmert", "contr.SAS")


def resolve_contrasts(name: str, factor: Factor) -> tuple[bool, Contrasts | None]:
    """Return whether the contrasts are polynomial, and their matrix if they are not the default.

    As in R's model.frame, a factor with an unused level loses its own contrasts.
    """
    own, levels = factor.contrasts, factor.levels
    if own is None or factor.list_used_levels() != levels:
        return factor.ordered, None
    if not own.function:
        if len(own.matrix) != len(levels):
            raise InputError(
                f"the contrasts of {name} have {len(own.matrix)} rows for {len(levels)} levels"
            )
        return False, own
    if own.function not in _FUNCTIONS:
        raise make_unknown_name_error(f"contrast function of {name}", own.function, _FUNCTIONS)
    if own.function in ("contr.treatment", "contr.poly"):
        return own.function == "contr.poly", None
    matrix = np.eye(len(levels), len(levels) - 1)
    labels = tuple(map(str, range(1, len(levels))))
    if own.function == "contr.sum":
        matrix[-1] = -1
    elif own.function == "contr.helmert":
        level, column = np.indices(matrix.shape)
        matrix = np.where(level <= column, -1.0, level * (level == column + 1))
    else:
        labels = levels[:-1]
    return False, Contrasts(tuple(map(tuple, matrix.tolist())), labels)
