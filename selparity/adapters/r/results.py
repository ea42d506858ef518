"""Fits from what `stack_fits` in r_scripts/batches.R returns."""

from typing import Any

import numpy as np

from selparity.adapters.r.wire import is_na
from selparity.core.arrays import Flags, Floats, Ints
from selparity.core.fits import REASONS, Fits, Note, Status, Steps
from selparity.core.outputs import FIELD_OUTPUTS, get_extra_output
from selparity.core.problem import Layout

_Stack = dict[str, Any]  # every fit's `values` end to end, and each one's count of them


def read_fits(reply: dict[str, Any], layout: Layout) -> Fits:
    parts = reply["fits"]
    status = np.array([Status[name.upper()] for name in parts["status"]["values"]], np.int64)
    classes = tuple(next(iter(_unstack_strings(parts["classes"]).values()), ()))
    shape = (len(status), len(classes)) if classes else (len(status),)
    predictor_count = len(classes) or 1
    slopes = _unstack_rows(parts["slopes"], predictor_count * len(layout.names))
    slopes = slopes.reshape(*shape, len(layout.names))
    aliased = is_na(slopes)
    slopes[aliased] = 0
    fits = Fits(
        status,
        _unstack_rows(parts["intercept"], predictor_count).reshape(shape),
        slopes,
        _read_selection(parts["selected"], slopes, layout),
        np.asarray(aliased.any(axis=1)) if classes else aliased,
        classes=classes,
        steps=_read_steps(reply["steps"]) if reply["steps"] else None,
        notes=_read_notes(parts["notes"]),
        extras={
            name: get_extra_output(name).reshape_rows(_unstack_rows(stack), layout)
            for name, stack in dict(reply["extras"]).items()
        },
        details=dict(reply["details"] or {}),
        warnings=_unstack_strings(parts["warnings"]),
        seconds=float(parts["seconds"]["values"].sum()),
    )
    for output in FIELD_OUTPUTS:
        stack = parts.get(output.key)
        if stack and stack["counts"].any() and fits.get_values(output) is None:
            fits.set_values(output, output.reshape_rows(_unstack_rows(stack), layout))
    for row, (message, *_) in _unstack_strings(parts["message"]).items():
        # R omits a refusal's standard message, also after a fold prefix.
        unfinished = not message or message.endswith(": ")
        fits.messages[row] = message + (REASONS[Status(status[row])] if unfinished else "")
    return fits


def _unstack_rows(stack: _Stack, width: int | None = None, fill: float = np.nan) -> Floats:
    counts = stack["counts"]
    rows = np.full((len(counts), counts.max() if width is None else width), fill, np.float64)
    if counts.any():
        rows[np.arange(rows.shape[1]) < counts[:, None]] = stack["values"]
    return rows


def _unstack_strings(stack: _Stack) -> dict[int, list[str]]:
    counts, ends = stack["counts"], stack["counts"].cumsum()
    rows = np.flatnonzero(counts).tolist()
    return {row: stack["values"][ends[row] - counts[row] : ends[row]] for row in rows}


def _read_notes(stack: _Stack) -> Ints:
    notes = np.zeros(len(stack["counts"]), np.int64)
    for row, names in _unstack_strings(stack).items():
        notes[row] = sum(Note[name.upper()] for name in names)
    return notes


def _read_selection(stack: _Stack, slopes: Floats, layout: Layout) -> Flags:
    if stack["counts"].any() or not layout.terms:
        return _unstack_rows(stack, len(layout.terms), 0) > 0
    return np.logical_or.reduceat(np.abs(slopes) > 0, layout.starts[:-1], axis=1)


def _read_steps(stacks: dict[str, _Stack]) -> Steps:
    absent = {"counts": np.zeros_like(stacks["stop_criterion"]["counts"])}
    term, action, criterion, margin = (
        stacks.get(name, absent) for name in ("term", "action", "criterion", "margin")
    )
    return Steps(
        term["counts"],
        _unstack_rows(term, fill=1).astype(np.int64) - 1,
        _unstack_rows(action, fill=0).astype(np.int64),
        _unstack_rows(criterion),
        _unstack_rows(margin),
        _unstack_rows(stacks["stop_criterion"], 1)[:, 0],
        _unstack_rows(stacks["stop_margin"], 1)[:, 0],
        of_columns=bool(_unstack_rows(stacks.get("of_columns", absent), 1, 0).any()),
    )
