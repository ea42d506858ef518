"""Validation rows, evaluated with the levels and transformations of the training rows."""

from dataclasses import replace
from typing import Any

import numpy as np

from selparity.core.errors import InputError
from selparity.core.problem import Problem, RawInputs
from selparity.formula import nodes, outcome
from selparity.formula.evaluation import RowEvaluator
from selparity.io.columns import Factor
from selparity.problems import arrays
from selparity.problems.frame_columns import FrameColumns
from selparity.problems.frames import TableSource, evaluate_arrays, select_complete_rows
from selparity.problems.new_rows import convert_to_fitted_type


def build_array_holdout(problem: Problem, X: Any, y: Any) -> Problem:
    """Return the validation rows of a problem that was built from arrays."""
    if problem.offset is not None or "strata" in problem.response.get_arrays():
        raise InputError("holdout with an offset or strata requires tables that hold those columns")
    settings: dict[str, Any] = problem.response.get_settings()
    holdout = arrays.build_array_problem(X, y, family=problem.family.name, **settings)
    if holdout.p != problem.p:
        raise InputError(f"X has {problem.p} columns, but holdout has {holdout.p}")
    if ("starts" in holdout.response.get_arrays()) != ("starts" in problem.response.get_arrays()):
        raise InputError("the response of holdout must have as many columns as y")
    if holdout.modelled_level != problem.modelled_level:
        raise InputError("the response of holdout must have the same two levels as y")
    return replace(holdout, layout=problem.layout).attach_inputs(RawInputs(X, y))


def build_table_holdout(problem: Problem, frame: Any, weights: str | None) -> Problem:
    """Return the validation rows of a table's problem; `weights` names a column of both tables."""
    source = problem.source
    assert isinstance(source, TableSource)
    terms = source.design.terms
    wrappers = (terms.response, *terms.specials)
    variables = [node for each in wrappers for node in outcome.get_wrapped_variables(each)]
    variables += [*terms.variables, *([nodes.make_column_node(weights)] if weights else [])]
    columns = FrameColumns(frame).read_columns([*source.columns, *filter(None, [weights])])
    for name, fitted in source.columns.items():
        columns[name] = convert_to_fitted_type(name, columns[name], fitted)
    rows, kept, counts = select_complete_rows(
        RowEvaluator(columns, range(len(frame)), source.fitted_state), variables
    )
    fields = arrays.make_dropped_fields(kept, counts) if counts else {}
    values = evaluate_arrays(source.design, rows, problem.family)
    if problem.modelled_level is not None:
        values["y"] = _encode_levels(problem, rows.evaluate_variable(terms.response))
    if weights:
        values["weights"] = outcome.evaluate_numeric(nodes.make_column_node(weights), rows)
    for role, array in values.items():
        arrays.require_finite(array, problem.layout.names if role == "X" else [role], kept)
    ties = problem.response.get_settings().get("ties", "efron")
    return arrays.assemble_problem(values, problem.layout, problem.family, (), ties=ties, **fields)


def _encode_levels(problem: Problem, response: Any) -> Any:
    """Code a factor response as the training rows do, whatever its own order of levels."""
    assert isinstance(response, Factor)
    others = set(response.list_used_levels()) - {problem.modelled_level}
    if len(others) > 1:
        raise InputError(
            f"the response has the levels {sorted(others)}, and the fit models only one of two"
        )
    return np.asarray(response.map_codes((str(problem.modelled_level),)) == 0, np.float64)
