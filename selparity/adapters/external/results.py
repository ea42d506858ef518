"""Converts the results of external functions to `Fits`."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from selparity.adapters.external.function_result import FunctionResult as FunctionResult
from selparity.adapters.external.function_result import ResultShapeError as ResultShapeError
from selparity.core.arrays import Flags, Floats
from selparity.core.fits import Fits, Status, Steps
from selparity.core.outputs import OPAQUE_PREFIX, OUTPUTS, TEXT_PREFIX, get_extra_output
from selparity.core.problem import Batch, Layout

_INTERCEPT_NAMES = ("(Intercept)", "Intercept", "intercept", "const")
# Names that the harness reserves for the outputs that it derives.
_DERIVED_OUTPUTS = ("selected", "shrinkage", "coefficients", "step_criteria", "step_margins")
_ACTIONS = {"+": 1, "add": 1, "1": 1, "-": -1, "drop": -1, "remove": -1, "-1": -1}


@dataclass(slots=True)
class FunctionFailure:
    message: str
    status: Status = Status.FAILED


class UnsupportedModelError(Exception):
    """Raised by a procedure whose library cannot fit such a model."""


def collect_fits(batch: Batch, results: Sequence[FunctionResult | FunctionFailure]) -> Fits:
    """Return the fits of a batch; a result of the wrong shape is a failure."""
    layout, classes = batch.layout, batch.response.get_classes()
    fits = Fits.allocate_rows(len(batch), batch.p, len(layout.terms), classes=classes)
    paths: dict[int, list[tuple[int, int, float, float]] | None] = {}
    lambdas: dict[int, float | None] = {}
    extras: dict[int, dict[str, Floats]] = {}
    for row, result in enumerate(results):
        if isinstance(result, FunctionFailure):
            fits.status[row], fits.messages[row] = result.status, result.message
            continue
        try:
            intercept, slopes = _read_predictors(result, layout, classes)
            moves = None if result.steps is None else [_parse_move(s, layout) for s in result.steps]
            extras[row] = _read_extras(result, slopes[0] if classes else slopes, layout)
        except ResultShapeError as error:
            fits.messages[row] = f"wrong shape: {error}"
            continue
        fits.status[row], fits.intercept[row] = Status.OK, intercept
        fits.slopes[row] = np.where(np.isnan(slopes) & result.na_is_aliased, 0.0, slopes)
        is_nonzero = np.asarray(np.atleast_2d(fits.slopes[row]).any(axis=0))
        fits.selected[row] = _find_selected_terms(is_nonzero, layout)
        if (stated := extras[row].pop("selected", None)) is not None:
            fits.selected[row] |= stated > 0
            if (fits.selected[row] > stated).any():
                fits.status[row] = Status.FAILED
                fits.messages[row] = "wrong shape: 'selected' omits a term whose slope is not 0"
        paths[row], lambdas[row] = moves, result.lambda_
        if result.warnings:
            fits.warnings[row] = result.warnings
    if lambdas and None not in lambdas.values():
        fits.lambda_ = np.array([lambdas.get(row, np.nan) for row in range(len(batch))])
    if paths and None not in paths.values():
        fits.steps = _build_steps([paths.get(row) or [] for row in range(len(batch))])
    for name in dict.fromkeys(name for outputs in extras.values() for name in outputs):
        fits.extras[name] = _stack_rows(name, extras, len(batch), layout)
    if "shrinkage" in fits.extras:
        fits.shrinkage = fits.extras.pop("shrinkage")
    return fits


def _read_extras(result: FunctionResult, slopes: Floats, layout: Layout) -> dict[str, Floats]:
    extras = {}
    if result.standard_errors is not None:
        extras["standard_errors"] = _read_standard_errors(result.standard_errors, slopes, layout)
    for name, value in result.outputs.items():
        if name == "selected" and isinstance(value, list) and _are_labels(value, layout):
            columns = np.isin(layout.names, value).astype(np.float64)
            extras[name] = (
                np.isin(layout.terms, value) | _find_selected_terms(columns, layout)
            ).astype(float)
        elif name == "covariance" and isinstance(value, np.ndarray):
            extras[name] = _read_covariance(value, result, slopes, layout).ravel()
        elif (
            name == "shrinkage" and isinstance(value, np.ndarray) and value.size in (1, slopes.size)
        ):
            extras[name] = np.broadcast_to(value, slopes.shape)
        else:
            key = f"returned_{name}" if name in _DERIVED_OUTPUTS else name
            if value is None:
                extras[OPAQUE_PREFIX + key] = np.full(1, np.nan)
            elif isinstance(value, list):
                extras[TEXT_PREFIX + key] = np.array([*"\0".join(value).encode(), 0], np.float64)
            else:
                extras[key] = value
    return extras


def _are_labels(labels: Sequence[str], layout: Layout) -> bool:
    return set(labels) <= {*layout.terms, *layout.names, *_INTERCEPT_NAMES}


def _read_standard_errors(errors: FunctionResult, slopes: Floats, layout: Layout) -> Floats:
    """Return the intercept's standard error, then the slopes'; NaN for a parameter not fitted."""
    values = np.ravel(errors.values)
    if errors.names is None and values.size == 1:
        values = np.resize(values, len(slopes))
    intercept = np.nan if errors.names is None and values.size == len(slopes) else None
    try:
        intercept, values = _read_coefficients(
            FunctionResult(values, errors.names, intercept), layout
        )
    except ResultShapeError as error:
        raise ResultShapeError(f"standard_errors: {error}") from None
    values = np.where((values == 0) & (np.nan_to_num(slopes) == 0), np.nan, values)
    stated = errors.names is None or any(name in _INTERCEPT_NAMES for name in errors.names)
    return np.array([intercept if stated and layout.intercept else np.nan, *values])


def _read_covariance(
    values: Floats, result: FunctionResult, slopes: Floats, layout: Layout
) -> Floats:
    """Return the matrix over the intercept and all columns, with NaN for a parameter not fitted.

    Its rows are in the order of the named coefficients, or else of the columns. A matrix of
    another size is returned unchanged, for the comparison to report.
    """
    size = math.isqrt(values.size)
    is_fitted = np.append(layout.intercept, np.nan_to_num(slopes) != 0)
    if result.names is not None and result.intercept is None and len(result.names) == size:
        numbered = FunctionResult(np.arange(1.0, size + 1), result.names)
        positions = np.append(*_read_coefficients(numbered, layout)).astype(np.int64)
    elif size == layout.intercept + len(slopes):
        positions = np.arange(len(is_fitted)) + layout.intercept
    else:
        positions = np.cumsum(is_fitted) * is_fitted
    if size**2 != values.size or positions.max() != size:
        return values
    # Position 0 denotes an absent parameter.
    padded = np.pad(values.reshape(size, size), (1, 0), constant_values=np.nan)
    positions[~is_fitted & (np.diag(padded)[positions] == 0)] = 0
    return padded[np.ix_(positions, positions)]


def _stack_rows(
    name: str, extras: Mapping[int, Mapping[str, Floats]], size: int, layout: Layout
) -> Floats:
    rows = {row: outputs[name] for row, outputs in extras.items() if name in outputs}
    stacked = np.full((size, max(1, *map(len, rows.values()))), np.nan)
    for row, values in rows.items():
        stacked[row, : len(values)] = values
    return (OUTPUTS.get(name) or get_extra_output(name)).reshape_rows(stacked, layout)


def _find_selected_terms(slopes: Floats | Flags, layout: Layout) -> Flags:
    return np.bincount(layout.term_of_column, slopes != 0, len(layout.terms)) > 0


def _read_predictors(
    result: FunctionResult, layout: Layout, classes: Sequence[str]
) -> tuple[float | Floats, Floats]:
    """Return the intercept and slopes, with a first axis of `classes` if there are any."""
    if not classes:
        if result.by_class:
            raise ResultShapeError("expected a vector of coefficients, but got one for each class")
        return _read_coefficients(result, layout)
    # A function receives the classes' indices as y, so those take precedence as keys.
    for keys in ([str(index) for index in range(len(classes))], classes):
        if result.by_class.keys() == set(keys):
            pairs = [_read_coefficients(result.by_class[key], layout) for key in keys]
            return np.array([pair[0] for pair in pairs]), np.array([pair[1] for pair in pairs])
    raise ResultShapeError(
        f"expected {len(classes)} intercepts, and a matrix of coefficients with a row for each "
        "class; or {class: {name: value}}"
    )


def _read_coefficients(result: FunctionResult, layout: Layout) -> tuple[float, Floats]:
    values, count = np.asarray(result.values, dtype=np.float64), len(layout.names)
    if sum(length > 1 for length in values.shape) > 1:
        raise ResultShapeError(
            f"expected a vector of coefficients, but got the shape {values.shape}"
        )
    values = values.ravel()
    if not len(values) and result.intercept is None and layout.intercept:
        raise ResultShapeError("the result has no coefficients")
    if result.names is not None:
        return _read_named_coefficients(values, result.names, result.intercept, layout)
    if len(values) == count and (result.intercept is not None or not layout.intercept):
        return result.intercept or 0.0, values
    if len(values) == count + 1 and result.intercept is None:
        return values[0], values[1:]
    expected = f"{count} coefficients"
    if result.intercept is None and layout.intercept:
        expected = f"{count + 1} values (the intercept, then {expected})"
    raise ResultShapeError(
        f"expected {expected}, but got {len(values)}; name them, or give 0 if unselected"
    )


def _read_named_coefficients(
    values: Floats, names: Sequence[str], intercept: float | None, layout: Layout
) -> tuple[float, Floats]:
    if not len(names) == len(set(names)) == len(values):
        raise ResultShapeError("each coefficient needs a name of its own")
    column_indices = {name: index for index, name in enumerate(layout.names)}
    slopes = np.zeros(len(column_indices))
    for name, value in zip(names, values, strict=True):
        if (
            index := column_indices.get(name, column_indices.get(name.replace("`", "")))
        ) is not None:
            slopes[index] = value
        elif name in _INTERCEPT_NAMES and intercept is None:
            intercept = value
        else:
            raise ResultShapeError(
                f"{name!r} is not a column; they are {', '.join(layout.names[:8])}"
            )
    return intercept or 0.0, slopes


def _parse_move(step: Any, layout: Layout) -> tuple[int, int, float, float]:
    """Return a step's action, term, criterion and margin. A number is a column, from 0."""
    try:
        if isinstance(step, str):
            step = step.strip()[0], step.strip()[1:].strip()
        if not isinstance(step, Mapping):
            step = dict(zip(("action", "term", "criterion", "margin"), step, strict=False))
        action, name = _ACTIONS[str(step["action"]).lower()], step["term"]
        if isinstance(name, str) and name not in (*layout.terms, *layout.names):
            name = name.replace("`", "")
        if name in layout.terms:
            term = layout.terms.index(name)
        else:
            term = layout.term_of_column[
                layout.names.index(name) if isinstance(name, str) else name
            ]
        criterion, margin = np.array([step.get("criterion"), step.get("margin")], dtype=float)
        return action, int(term), criterion, margin
    except (LookupError, TypeError, ValueError):
        raise ResultShapeError(f"write a step as '+TERM' or ('drop', TERM), not {step!r}") from None


def _build_steps(paths: Sequence[Sequence[tuple[int, int, float, float]]]) -> Steps:
    table = np.zeros((4, len(paths), max(map(len, paths))))
    for row, path in enumerate(paths):
        table[:, row, : len(path)] = np.reshape(path, (-1, 4)).T
    action, term = table[:2].astype(np.int64)
    unstated = np.full(len(paths), np.nan)
    count = np.array([len(path) for path in paths], np.int64)
    return Steps(count, term, action, table[2], table[3], unstated, unstated)
