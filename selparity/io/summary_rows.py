"""Detection of rows that hold the sum, mean, median or standard deviation of other rows.

A real observation can equal a statistic by chance, so each matching cell scores -log10 of an
estimate of that chance, and a row is a summary when its cells reach `_MIN_SCORE` together.
"""

from itertools import islice

import numpy as np
import pyarrow as pa

from selparity.core.arrays import Floats, Ints
from selparity.core.errors import InputError
from selparity.io.text_table import convert_to_floats
from selparity.runtime.lazy_import import import_lazily

pc = import_lazily("pyarrow.compute")

_STATISTICS = ("sum", "mean", "standard deviation", "median")
_MIN_SCORE = 5.0
_LABEL_SCORE = 2.5  # for a text cell unlike the rest of its column
_MAX_COLUMNS = 12
_MAX_CELLS = 2_000_000  # a long table gives enough evidence in fewer columns
_MAX_BLOCK_ROWS = 8  # consecutive summary rows at the end of a table
_MAX_SUBTOTAL_ROW = 500  # the first subtotal is searched for up to this row
_MAX_MEDIAN_ROWS = 10_000
_RELATIVE_ERROR = 1e-9
_UNITS = 10.0 ** -np.arange(8)


def check_summary_rows(columns: list[pa.ChunkedArray]) -> None:
    """Raise InputError if a row summarises the rows above it, or the first totals the others."""
    row_count = len(columns[0]) if columns else 0
    if row_count < 3:
        return
    numeric = (convert_to_floats(column) for column in columns if pa.types.is_floating(column.type))
    varying = (x for x in numeric if np.fmin.reduce(x) < np.fmax.reduce(x))
    column_count = min(max(_MAX_CELLS // row_count, 3), _MAX_COLUMNS)
    if not (arrays := list(islice(varying, column_count))):
        return
    table = np.array(arrays).T  # column-major, since the statistics accumulate down columns
    table[np.isinf(table)] = np.nan
    texts = [column for column in columns if pa.types.is_string(column.type)][:_MAX_COLUMNS]
    # Each pair is (body_count, row): does `row` summarise the first `body_count` rows?
    block = range(max(2, row_count - _MAX_BLOCK_ROWS), row_count)
    pairs = [(row, row) for row in range(2, min(block.start, _MAX_SUBTOTAL_ROW))]
    pairs += [(count, row) for row in block for count in range(row, block.start - 1, -1)]
    with np.errstate(all="ignore"):
        _check_pairs(table, texts, np.array(pairs), is_reversed=False)
        if (abs(2 * table[0] - np.nansum(table, axis=0)) < 0.1 * abs(table[0])).any():
            _check_pairs(table[::-1], texts, np.array([[row_count - 1] * 2]), is_reversed=True)


def _check_pairs(
    table: Floats, texts: list[pa.ChunkedArray], pairs: Ints, *, is_reversed: bool
) -> None:
    counts, rows = pairs.T
    chances, widths = _estimate_chances(table, counts, rows)
    if is_reversed:
        chances[1:] = np.nan
    present = ~np.isnan(table[rows])
    # A row inside the table, or apart from its body, is one of many: it needs more evidence.
    thresholds = (
        _MIN_SCORE + np.log10(np.minimum(len(table) - counts, rows + 1)) + (rows - counts) / 2
    )
    upper_bounds = _score_rows(chances, present, is_labelled=True).max(axis=0)
    for pair in np.flatnonzero(upper_bounds >= thresholds):
        count, row = int(counts[pair]), int(rows[pair])
        index = 0 if is_reversed else row
        is_labelled = any(_is_label(text, index, int(is_reversed), count) for text in texts)
        # A value is at least as likely as its frequency in the body.
        frequencies = [(abs(table[:count] - table[row]) <= w / 2).mean(0) for w in widths[:, pair]]
        scores = _score_rows(np.maximum(chances[:, pair], frequencies), present[pair], is_labelled)
        if scores.max() >= thresholds[pair]:
            label = next((f" ({t[index].as_py()!r})" for t in texts if t[index].is_valid), "")
            raise InputError(
                f"row {index + 1} under the header{label} is a summary: it holds the "
                f"{_STATISTICS[scores.argmax()]} of the {count} rows "
                f"{'below' if is_reversed else 'above'} it; delete the summary rows"
            )


def _estimate_chances(table: Floats, counts: Ints, rows: Ints) -> tuple[Floats, Floats]:
    """Return the chance of each match, NaN for a mismatch, and the width of its rounding interval.

    Both have the shape (statistic, pair, column).
    """
    statistics, values = _compute_statistics(table, counts), table[rows]
    _, means, deviations, _ = statistics
    sizes = counts[:, None]
    value_units = _find_units(values)
    body_units = np.minimum.accumulate(_find_units(table[:_MAX_SUBTOTAL_ROW]))
    body_units = body_units[np.minimum(counts, _MAX_SUBTOTAL_ROW) - 1]
    rounding = _RELATIVE_ERROR * (abs(values) + deviations)
    errors = 2 * abs(statistics - values)
    widths = np.full(statistics.shape, np.nan)
    sum_units = body_units * np.sqrt(sizes)  # the terms of a sum may have been rounded too
    widths[0] = np.where(errors[0] <= sum_units + rounding, sum_units + rounding, np.nan)
    for width in (value_units + rounding, np.minimum(value_units, body_units) + rounding):
        widths = np.where(errors <= width, np.fmin(widths, width), widths)
    chances = widths / (2.5 * deviations + abs(values - means))
    largest = np.fmax.accumulate(abs(table))[counts - 1]
    chances[0] /= np.where(abs(values) > largest, sizes, 1)  # few values exceed all others
    # Each term of a doubling series is near the sum of the earlier terms.
    chances[0] = np.maximum(chances[0], 1e-3 * (largest > 0.45 * abs(values)))
    return chances, widths


def _compute_statistics(table: Floats, counts: Ints) -> Floats:
    """Return `_STATISTICS` of table[:count] for each count; medians only near the table's end."""
    present = ~np.isnan(table)
    columns = np.arange(table.shape[1])
    shift = table[present.argmax(axis=0), columns]
    centred = np.where(present, table - shift, 0)
    n, first, second = (x.cumsum(axis=0)[counts - 1] for x in (present, centred, centred**2))
    medians = np.full(n.shape, np.nan)
    if len(table) <= _MAX_MEDIAN_ROWS:
        for count in set(counts[counts >= len(table) - _MAX_BLOCK_ROWS].tolist()):
            ordered, size = np.sort(table[:count], axis=0), present[:count].sum(axis=0)
            middle = ordered[size // 2, columns] + ordered[(size - 1) // 2, columns]
            medians[counts == count] = middle / 2
    deviations = np.sqrt((second - first**2 / n) / (n - 1))
    return np.array([first + n * shift, first / n + shift, deviations, medians])


def _find_units(values: Floats) -> Floats:
    """Return the unit of each value's last decimal: 0.01 for 2.25, 1 for an integer or NaN."""
    scaled = np.divide.outer(values, _UNITS)
    is_fractional = abs(scaled - scaled.round()) > 1e-14 * abs(scaled)
    return np.where(is_fractional, 0, _UNITS).max(axis=-1)


def _score_rows(chances: Floats, present: np.ndarray, is_labelled: bool) -> Floats:
    """Return a score for each statistic; the last axis, of columns, is summed."""
    # A likely match is no evidence: sparse columns would add up to a false alarm.
    cells = np.where(chances > 0.2, 0, -np.log10(np.maximum(chances, 1e-12)))
    has_sums = np.nansum(cells[0], axis=-1, keepdims=True) > np.nansum(cells[1], -1, keepdims=True)
    cells[0] = np.where(has_sums, np.fmax(cells[0], cells[1]), cells[0])  # totals with averages
    mismatch_counts = (np.isnan(cells) & present).sum(axis=-1)
    scores: Floats = np.nansum(cells, axis=-1) + _LABEL_SCORE * is_labelled - mismatch_counts
    if not is_labelled:  # an observation may have imputed means in some of its cells
        scores[1:] *= mismatch_counts[1:] == 0
    return scores


def _is_label(text: pa.ChunkedArray, index: int, start: int, body_count: int) -> bool:
    """Return whether a cell is new in a column of repeated values, or is unlike its identifiers."""
    body, cell = text.slice(start, body_count), text[index].as_py()
    if cell is None:
        return not body.null_count
    distinct = pc.unique(body)
    if pc.is_in(text[index : index + 1], distinct)[0].as_py():
        return False
    if 2 * len(distinct) <= body_count:
        return True
    all_have_digits = pc.all(pc.match_substring_regex(distinct, r"\d")).as_py()
    return bool(all_have_digits) and not any(map(str.isdigit, cell))
