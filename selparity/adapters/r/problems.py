"""Problems as r_scripts/problem.R and batches.R take them."""

from itertools import count
from typing import Any
from weakref import WeakKeyDictionary

import numpy as np

from selparity.adapters.r.bridge import get_worker
from selparity.adapters.r.holdout import collect_holdout_arrays, encode_holdout_inputs
from selparity.adapters.r.inputs import encode_inputs, encode_matrix, get_inputs
from selparity.adapters.r.setups import RSetup
from selparity.core.defaults import DEFAULT_SEED
from selparity.core.problem import Batch, Problem

_cache_keys: WeakKeyDictionary[Problem, int] = WeakKeyDictionary()
_key_counter = count()


def encode_problem(problem: Problem, seed: int = DEFAULT_SEED) -> dict[str, Any]:
    """Return the layout and the arrays that selparity built."""
    return {
        **_encode_layout(problem),
        **_collect_row_arrays(problem),
        "x": _encode_design(problem),
        "seed": seed,
    }


def call_with_batch(
    setup: RSetup, function: str, batch: Batch, arguments: dict[str, Any], timeout: float
) -> Any:
    """Call an R function that takes `batch`.

    If the batch's parent has inputs, R builds the problem from them and compares it with ours.
    The worker caches the outcome, so the data are sent only after a cache miss.
    """
    worker, parent = get_worker(setup), batch.parent
    if parent is None or not has_inputs(parent):
        return worker.call(function, {"batch": _encode_arrays(batch), **arguments}, timeout)
    is_new = parent not in _cache_keys
    key = _cache_keys.setdefault(parent, next(_key_counter))
    request = {"batch": {"key": key, **_encode_rows(batch)}, **arguments}
    if not is_new and (reply := worker.call(function, request, timeout)) is not None:
        return reply
    kept_rows = np.arange(parent.n) if parent.kept_rows is None else parent.kept_rows.nonzero()[0]
    request["batch"] |= {
        "shared": _encode_layout(parent),
        "inputs": encode_inputs(get_inputs(parent), parent),
        "holdout_inputs": encode_holdout_inputs(parent),
        "candidate": {
            **_collect_row_arrays(parent),
            "x": _encode_design(parent),
            "kept_rows": kept_rows + 1,
        },
    }
    return worker.call(function, request, timeout)


def has_inputs(problem: Problem) -> bool:
    """Return whether R can build the problem itself; simulated problems are arrays only."""
    return problem.inputs is not None or problem.source is not None


def _encode_design(problem: Problem) -> Any:
    values = problem.design.get_values()
    return encode_matrix(values) if problem.design.is_sparse else values


def _encode_rows(batch: Batch) -> dict[str, Any]:
    return {"rows": None if batch.rows is None else batch.rows.T + 1, "seeds": batch.seeds}


def _encode_arrays(batch: Batch) -> dict[str, Any]:
    """Stacked arrays have a column per problem, which R slices fastest."""
    if batch.parent is not None:
        return {"shared": encode_problem(batch.parent), **_encode_rows(batch)}
    stacked = _collect_row_arrays(batch)
    stacked["x"] = batch.design.to_dense().transpose(0, 2, 1).reshape(len(batch), -1)
    columns = {name: values.T for name, values in stacked.items()}
    return {"shared": _encode_layout(batch), "stacked": columns, "seeds": batch.seeds}


def _encode_layout(data: Problem | Batch) -> dict[str, Any]:
    layout = data.layout
    return {
        "family": data.family.name,
        **data.response.get_settings(),
        "classes": data.response.get_classes() or None,
        "intercept": layout.intercept,
        "columns": layout.names or None,
        "terms": layout.terms or None,
        "assign": layout.term_of_column + 1,
        "forced": layout.forced,
        "has_holdout": data.holdout is not None,
        "interactions": len(layout.margins) > 0,
        "selection_fault": layout.describe_selection_conflict() or None,
    }


def _collect_row_arrays(data: Problem | Batch) -> dict[str, Any]:
    arrays = {
        "offset": data.offset,
        "weights": data.weights,
        "folds": data.folds,
        "row_ids": data.row_ids,
        **collect_holdout_arrays(data),
    }
    return data.response.get_arrays() | {
        name: values for name, values in arrays.items() if values is not None
    }
