"""One arm's replicates as an Arrow table, and back. `docs/result-format.md` has the columns.

A row's content is independent of its batch: absent values are null.
"""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from selparity.core.arrays import Flags, Floats, Ints
from selparity.core.fits import Fits, Status
from selparity.core.outputs import FIELD_OUTPUTS, INTERCEPT, get_extra_output
from selparity.core.verdicts import VERDICTS, Verdicts

SCHEMA = pa.schema(
    {
        "rep": pa.int32(),
        "seed": pa.int32(),
        "status": pa.string(),
        "message": pa.string(),
        "warnings": pa.list_(pa.string()),
        "intercept": pa.float64(),
        "coefficients": pa.list_(pa.float64()),
        "truth": pa.list_(pa.float64()),
        "against": pa.string(),
        "verdict": pa.string(),
        "max_difference": pa.float64(),
        "cause": pa.string(),
        "cause_codes": pa.list_(pa.list_(pa.string())),
        "outputs_compared": pa.string(),
        "outputs_not_compared": pa.string(),
    }
)
KEY_COLUMNS = ("scenario", "method", "engine")
OUTPUT_COLUMNS = ("outputs_compared", "outputs_not_compared")
OUTPUT_SEPARATOR = "; "
METRIC_PREFIX = "metric "  # starts a metric's name among the outputs of a verdict
FIT = "fit_"  # starts the columns that hold the rest of a fit
# With a class axis, `intercept` is null, and `coefficients` has those of each class in turn.
CLASSES = "fit_classes"
_CLASS_INTERCEPTS = "fit_class_intercepts"

_STATUS_NAMES = pa.array([status.name.lower() for status in Status])
_STATUS_CODES = np.array(list(Status), np.int64)


def is_reserved(column: str) -> bool:
    """Return whether `column` is a reserved name; all other columns hold metrics."""
    return column in KEY_COLUMNS or column in SCHEMA.names or column.startswith(FIT)


def get_metric_name(column: str) -> str:
    """Return `inclusion` for `inclusion[x1]`."""
    return column.partition("[")[0]


def build_fit_rows(reps: Ints, seeds: Ints, fits: Fits, truth: Floats | None) -> pa.Table:
    size, fitted = len(fits), fits.status == Status.OK
    messages = {row: fits.get_message(row) for row in np.flatnonzero(~fitted).tolist()}
    columns = {field.name: pa.nulls(size, field.type) for field in SCHEMA} | {
        "rep": pa.array(reps, pa.int32()),
        "seed": pa.array(seeds, pa.int32()),
        "status": _STATUS_NAMES.take(np.searchsorted(_STATUS_CODES, fits.status)),
        "message": _build_sparse_column(messages, size, "message"),
        "warnings": _build_sparse_column(fits.warnings, size, "warnings"),
    }
    if truth is not None:
        columns["truth"] = _build_column(truth, np.ones(size, np.bool_))
    if fits.classes:
        labels = [fits.classes if is_fitted else None for is_fitted in fitted]
        columns[CLASSES] = pa.array(labels, pa.list_(pa.string()))
    for output, values in fits.iter_outputs():
        if output is INTERCEPT and fits.classes:
            columns[_CLASS_INTERCEPTS] = _build_column(values, fitted)
        elif output.is_required:
            columns[output.column_name] = _build_column(values, fitted)
        # An undeclared array may change in length between replicates, so it is not stored.
        elif output.is_stored and (output.is_declared or values.ndim == 1):
            is_set = ~np.isnan(values) if values.dtype.kind == "f" else values != 0
            present = fitted & is_set.reshape(size, -1).any(axis=1)
            columns[output.column_name] = _build_column(values, present)
    return pa.table(columns)


def with_metrics(rows: pa.Table, metrics: Mapping[str, Floats], fitted: Flags) -> pa.Table:
    """Null is a metric not computed, or no fit; NaN is one that does not apply."""
    return _set_columns(
        rows, {name: _build_column(values, fitted) for name, values in metrics.items()}
    )


def with_verdicts(rows: pa.Table, verdicts: Verdicts, against: str) -> pa.Table:
    codes = {row: diagnosis.codes for row, diagnosis in verdicts.diagnoses.items()}
    columns = {
        "against": pa.repeat(against, len(rows)),
        "verdict": pa.array(VERDICTS).take(verdicts.verdict),
        "max_difference": pa.array(verdicts.max_difference),
        "cause": _build_sparse_column(verdicts.causes, len(rows), "cause"),
        "cause_codes": _build_sparse_column(codes, len(rows), "cause_codes"),
    }
    return _set_columns(rows, columns)


def with_outputs(rows: pa.Table, verdicts: Verdicts) -> pa.Table:
    """Record what was compared where both engines fitted. The study's metrics always are."""
    unfitted = np.isnan(verdicts.max_difference)
    columns = {}
    for column, names in zip(
        OUTPUT_COLUMNS, (verdicts.compared, verdicts.not_compared), strict=True
    ):
        text = OUTPUT_SEPARATOR.join(name for name in names if not name.startswith(METRIC_PREFIX))
        columns[column] = pa.array([text] * len(rows), pa.string(), mask=unfitted)
    return _set_columns(rows, columns)


def merge_rows(tables: Sequence[pa.Table]) -> pa.Table:
    """Return one row per replicate, in order; a later table's row replaces an earlier one's."""
    if len(tables) == 1:
        return tables[0]
    rows = pa.concat_tables(reversed(tables), promote_options="default")
    return rows.take(np.unique(get_replicate_numbers(rows), return_index=True)[1])


def get_replicate_numbers(rows: pa.Table) -> Ints:
    return np.asarray(rows["rep"].to_numpy(), np.int64)


def select_replicates(rows: pa.Table, reps: Ints) -> pa.Table:
    return rows.filter(np.isin(get_replicate_numbers(rows), reps))


def match_text(rows: pa.Table, column: str, text: str) -> Flags:
    return np.asarray(pc.equal(rows[column], text).fill_null(False).to_numpy(), np.bool_)


def get_statuses(rows: pa.Table) -> Ints:
    return np.asarray(_STATUS_CODES[pc.index_in(rows["status"], _STATUS_NAMES).to_numpy()])


def to_array(rows: pa.Table, column: str, width: int = 0, fill_value: Any = np.nan) -> np.ndarray:
    """Return a column with nulls as `fill_value`; an all-null list column has `width` columns."""
    if column not in rows.column_names:
        return np.full((len(rows), width) if width else len(rows), fill_value)
    values = rows[column]
    present = values.is_valid().to_numpy()
    shape: tuple[int, ...] = ()
    if pa.types.is_list(values.type):
        non_null = pc.list_flatten(values).to_numpy()
        shape = (len(non_null) // present.sum() if present.any() else width,)
    else:
        non_null = values.drop_null().to_numpy()
    array = np.full((len(rows), *shape), fill_value)
    array[present] = non_null.reshape(present.sum(), *shape)
    return array


def read_fits(rows: pa.Table, width: int) -> Fits:
    """Return the fits that the rows hold; their steps are not stored."""
    messages = enumerate(rows["message"].to_pylist()) if len(rows) else ()
    fits = Fits.allocate_rows(len(rows), width, width)
    fits.status = get_statuses(rows)
    fits.messages = {row: message for row, message in messages if message}
    outputs = {output.column_name: output for output in FIELD_OUTPUTS}
    for column in sorted(rows.column_names):
        if column.startswith(FIT) and column not in (CLASSES, _CLASS_INTERCEPTS):
            outputs.setdefault(column, get_extra_output(column.removeprefix(FIT)))
    for column, output in outputs.items():
        if output.is_required or (
            column in rows.column_names and rows[column].null_count < len(rows)
        ):
            row_width = width if output.get_axes() else 0
            fits.set_values(output, to_array(rows, column, row_width, output.fill_value))
    if classes := read_classes(rows):
        fits.classes, fits.intercept = classes, to_array(rows, _CLASS_INTERCEPTS)
        fits.slopes = fits.slopes.reshape(len(rows), len(classes), width)
    return fits


def read_classes(rows: pa.Table) -> tuple[str, ...]:
    """Return the labels of the class axis; none if no fitted row has one."""
    labels = rows[CLASSES].drop_null() if CLASSES in rows.column_names else []
    return tuple(labels[0].as_py()) if len(labels) else ()


def _build_column(values: np.ndarray, present: Flags) -> pa.Array:
    absent = None if present.all() else ~present
    if values.ndim == 1:
        return pa.array(values, mask=absent)
    offsets = np.zeros(len(values) + 1, np.int32)
    offsets[1:] = np.cumsum(present) * values[0].size
    flat = (values if absent is None else values[present]).ravel()
    return pa.ListArray.from_arrays(
        offsets, flat, mask=None if absent is None else pa.array(absent)
    )


def _build_sparse_column(values: Mapping[int, Any], size: int, column: str) -> pa.Array:
    kind = SCHEMA.field(column).type
    if not values:
        return pa.nulls(size, kind)
    return pa.array([values.get(row) or None for row in range(size)], kind)


def _set_columns(rows: pa.Table, columns: Mapping[str, pa.Array]) -> pa.Table:
    return pa.table({**dict(zip(rows.column_names, rows.columns, strict=True)), **columns})
