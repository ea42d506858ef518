"""The `holdout` argument: the validation rows by which the `-holdout` methods choose a model."""

from dataclasses import replace
from typing import Any

from selparity.api.inputs import is_table, load_raw_table
from selparity.core.errors import InputError
from selparity.core.problem import Problem, RawInputs


def attach_holdout(problem: Problem, holdout: Any) -> Problem:
    """Return `problem` with validation rows: a table for a table, or ``(X, y)`` for arrays."""
    if holdout is None:
        return problem
    from selparity.problems.holdout import build_array_holdout, build_table_holdout

    inputs = problem.inputs or RawInputs(None)
    if problem.source is None and not (isinstance(holdout, tuple) and len(holdout) == 2):
        raise InputError("a fit to arrays requires holdout=(X, y)")
    by_value = [role for role in ("y", "offset", "strata") if _is_values(getattr(inputs, role))]
    if problem.source is not None and (by_value or not is_table(holdout)):
        raise InputError(
            "a fit to a table requires a table as holdout, and column names (not values) for "
            "the response, offset and strata"
        )
    try:
        if problem.source is None:
            rows = build_array_holdout(problem, *holdout)
        else:
            weights = None if _is_values(inputs.weights) else inputs.weights
            frame, raw = load_raw_table(holdout, inputs.y, inputs.formula, weights)
            rows = build_table_holdout(problem, frame, weights).attach_inputs(raw)
    except InputError as error:
        raise InputError(f"holdout: {error}") from None
    return replace(problem, holdout=rows).attach_inputs(problem.inputs)


def _is_values(argument: Any) -> bool:
    return argument is not None and not isinstance(argument, str)
