"""Survival probabilities of a Cox model, as survfit() gives them, from a stored baseline hazard."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from selparity.core.arrays import Floats
from selparity.core.errors import InputError
from selparity.core.limits import check_size
from selparity.core.problem import Problem
from selparity.families.cox import SurvivalResponse
from selparity.families.hazards import compute_hazards, merge_close_times
from selparity.formula import outcome
from selparity.formula.evaluation import RowEvaluator
from selparity.formula.nodes import Node
from selparity.io.columns import Column, as_factor, format_levels, read_column
from selparity.problems.arrays import as_numbers
from selparity.problems.frame_columns import FrameColumns
from selparity.problems.frames import TableSource
from selparity.problems.new_rows import FrozenState, convert_to_fitted_type

Stratum = tuple[str, ...]  # the level of each stratifying variable


@dataclass(frozen=True, slots=True)
class BaselineHazard:
    """For each stratum, its event times and the log cumulative hazard at linear predictor 0."""

    strata: tuple[Stratum, ...]  # ((),) for a model without strata
    times: tuple[tuple[float, ...], ...]
    log_hazards: tuple[tuple[float, ...], ...]


def estimate_baseline_hazard(problem: Problem, slopes: Floats) -> BaselineHazard:
    """Return Breslow's estimate or, with ties="efron", Efron's; a NaN slope counts as 0."""
    response = problem.response
    if not isinstance(response, SurvivalResponse):
        raise InputError(
            f"survival probabilities are not supported for the {problem.family.name} family; "
            "they require a Cox model"
        )
    predictor = problem.design.multiply(np.nan_to_num(slopes)[None])[0]
    predictor = predictor if problem.offset is None else predictor + problem.offset
    weights = np.ones(problem.n) if problem.weights is None else problem.weights
    stops, starts = merge_close_times(
        response.y[None], None if response.starts is None else response.starts[None]
    )
    labels = _list_fitted_strata(problem, response)
    strata, times, log_hazards = [], [], []
    for rows in response.split_by_stratum():
        if not len(rows := rows[weights[rows] > 0]):
            continue
        shift = (predictor[rows].max() + predictor[rows].min()) / 2
        hazards = compute_hazards(
            stops[0, rows],
            None if starts is None else starts[0, rows],
            (weights[rows] * response.events[rows]),
            weights[rows] * np.exp(predictor[rows] - shift),
            response.ties,
        )
        has_event = hazards.increments > 0
        strata.append(labels[rows[0]] or ())
        times.append(tuple(hazards.times[has_event].tolist()))
        log_hazards.append(tuple((np.log(hazards.increments[has_event].cumsum()) - shift).tolist()))
    return BaselineHazard(tuple(strata), tuple(times), tuple(log_hazards))


def predict_survival(
    hazard: BaselineHazard,
    predictor: Floats,
    times: Any,
    strata: Sequence[Stratum | None] | None = None,
) -> Floats:
    """Return the probabilities (rows, times); after a stratum's last event they stay constant.

    `predictor` is the uncentred linear predictor with its offset. A row whose predictor is NaN,
    or whose stratum is None, gets NaN.
    """
    times = np.atleast_1d(as_numbers(times, "times"))
    if times.ndim != 1 or not len(times) or not np.isfinite(times).all():
        raise InputError("times must be one or more finite numbers")
    check_size("the survival probabilities", len(predictor), len(times))
    if strata is None and hazard.strata != ((),):
        raise InputError("the fit has strata: pass strata, with a value for each new row")
    if strata is not None and len(strata) != len(predictor):
        raise InputError(f"strata has {len(strata)} values for {len(predictor)} new rows")
    indices: dict[Stratum | None, int] = {label: i for i, label in enumerate(hazard.strata)}
    indices[None] = len(hazard.strata)
    log_hazards = np.full((len(hazard.strata) + 1, len(times)), np.nan)
    for index, (knots, values) in enumerate(zip(hazard.times, hazard.log_hazards, strict=True)):
        log_hazards[index] = np.append(-np.inf, values)[np.searchsorted(knots, times, "right")]
    for row, label in enumerate(strata or (), 1):
        if label in indices:
            continue
        if hazard.strata == ((),):
            raise InputError("the fit has no strata; do not pass strata")
        known = format_levels([", ".join(each) for each in hazard.strata])
        raise InputError(
            f"row {row} has the unseen stratum {', '.join(label or ())!r}; the model knows {known}"
        )
    selection: Any = 0 if strata is None else [indices[label] for label in strata]
    with np.errstate(over="ignore", under="ignore"):
        return np.asarray(np.exp(-np.exp(log_hazards[selection] + predictor[:, None])))


def list_new_strata(source: Any, new: Any, strata: Any = None) -> list[Stratum | None] | None:
    """Return the strata of new rows: the values `strata` if given, or else those in the table."""
    if strata is not None:
        return list_array_strata(strata)
    return read_stratum_labels(source, new) if isinstance(source, TableSource) else None


def read_stratum_labels(source: TableSource, frame: Any) -> list[Stratum | None] | None:
    """Return the stratum of each row of a data frame; None for a model without strata."""
    variables = _list_stratum_variables(source)
    if not variables:
        return None
    names = [name for node in variables for name in node.list_columns() if name in source.columns]
    columns = {
        name: convert_to_fitted_type(name, values, source.columns[name])
        for name, values in FrameColumns(frame).read_columns(names).items()
    }
    rows = RowEvaluator(columns, range(len(frame)), FrozenState(source.fitted_state))
    return _combine_labels([rows.evaluate_variable(node) for node in variables])


def list_array_strata(values: Any) -> list[Stratum | None]:
    """Return the strata for a `strata` argument that holds a value for each row."""
    if np.ndim(values) != 1:
        raise InputError(
            f"strata must have one value for each row, not the shape {np.shape(values)}"
        )
    return _combine_labels([read_column(values)])


def _list_stratum_variables(source: TableSource) -> list[Node]:
    wrappers = source.design.terms.strata
    return [node for wrapper in wrappers for node in outcome.get_wrapped_variables(wrapper)]


def _list_fitted_strata(problem: Problem, response: SurvivalResponse) -> Sequence[Stratum | None]:
    source, kept = problem.source, problem.kept_rows
    if response.strata is None:
        return [()] * problem.n
    if isinstance(source, TableSource):
        rows = RowEvaluator(source.columns, range(problem.n), source.fitted_state)
        rows = rows if kept is None else rows.select_rows(kept)
        return _combine_labels(list(map(rows.evaluate_variable, _list_stratum_variables(source))))
    if problem.inputs is None:
        return list_array_strata(response.strata)
    labels = list_array_strata(problem.inputs.strata)
    return labels if kept is None else [labels[row] for row in np.flatnonzero(kept)]


def _combine_labels(columns: list[Column]) -> list[Stratum | None]:
    labels = [
        np.array([*factor.levels, None], object)[factor.codes] for factor in map(as_factor, columns)
    ]
    return [None if None in row else row for row in zip(*labels, strict=True)]
