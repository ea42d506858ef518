"""Validation rows as r_scripts/holdout.R takes them."""

from typing import Any

from selparity.adapters.r.inputs import encode_inputs
from selparity.core.problem import Batch, Problem


def collect_holdout_arrays(data: Problem | Batch) -> dict[str, Any]:
    """Return flat arrays whose names start with `holdout_`; a batch's have a row per problem."""
    holdout = data.holdout
    if holdout is None:
        return {}
    columns = holdout.design.to_dense().swapaxes(-1, -2)
    arrays = holdout.response.get_arrays() | {
        "x": columns.reshape(*columns.shape[:-2], -1),
        "weights": holdout.weights,
        "offset": holdout.offset,
    }
    return {f"holdout_{name}": values for name, values in arrays.items() if values is not None}


def encode_holdout_inputs(problem: Problem) -> dict[str, Any] | None:
    """Return the arguments from which R builds the validation rows itself, if they are known."""
    holdout = problem.holdout
    if holdout is None or holdout.inputs is None:
        return None
    kept_rows = range(holdout.n) if holdout.kept_rows is None else holdout.kept_rows.nonzero()[0]
    return encode_inputs(holdout.inputs, problem) | {"kept_rows": [int(i) + 1 for i in kept_rows]}
