"""The times and hazards of a Cox model, in NumPy."""

from typing import NamedTuple

import numpy as np

from selparity.core.arrays import Floats, Ints

_TIME_TOLERANCE = float(np.sqrt(np.finfo(np.float64).eps))


class Hazards(NamedTuple):
    """The hazards of one stratum, at a risk of 1."""

    times: Floats  # distinct and ascending
    increments: Floats  # at each of `times`
    by_row: Floats  # cumulative, over each row's time at risk


def merge_close_times(stops: Floats, starts: Floats | None) -> tuple[Floats, Floats | None]:
    """Tie the times of each problem (size, n) that differ only by rounding, as coxph does."""
    if starts is None:
        return _merge_close_values(stops), None
    stops, starts = np.hsplit(_merge_close_values(np.hstack([stops, starts])), 2)
    return np.ascontiguousarray(stops), np.ascontiguousarray(starts)


def _merge_close_values(times: Floats) -> Floats:
    """Give neighbours within an absolute or a relative tolerance the earlier one's time."""
    ascending = np.sort(times)
    differences = ascending[:, 1:] - ascending[:, :-1]
    is_close = (differences > 0) & (differences <= _TIME_TOLERANCE * max(1.0, np.abs(times).max()))
    if not is_close.any():
        return times
    times = times.copy()
    for index in np.flatnonzero(is_close.any(axis=1)):
        distinct, time_index = np.unique(times[index], return_inverse=True)
        tolerance = _TIME_TOLERANCE * max(1.0, np.abs(distinct).mean())
        starts_group = np.diff(distinct, prepend=-np.inf) > tolerance
        times[index] = distinct[starts_group][starts_group.cumsum() - 1][time_index]
    return times


def compute_hazards(
    stops: Floats, starts: Floats | None, events: Floats, risks: Floats, ties: str
) -> Hazards:
    """`events` and `risks` are weighted. Efron's method removes tied events in equal shares."""
    distinct_times, time_index = np.unique(stops, return_inverse=True)

    def sum_by_time(index: Ints, values: Floats) -> Floats:
        return np.bincount(index, values, len(distinct_times)).astype(float)

    is_event = events > 0
    event_index = np.sort(time_index[is_event])
    tie_counts = np.bincount(event_index, minlength=len(distinct_times))[event_index]
    tie_ranks = np.arange(len(event_index)) - np.searchsorted(event_index, event_index)
    removed = tie_ranks / tie_counts * (ties == "efron")
    if starts is None:
        at_risk = np.cumsum(sum_by_time(time_index, risks)[::-1])[::-1][event_index]
    else:
        entry_index = np.searchsorted(distinct_times, starts, side="right")
        at_risk = _sum_over_ranges(entry_index, time_index + 1, risks, event_index)
    at_risk -= removed * sum_by_time(time_index, risks * is_event)[event_index]
    by_event = sum_by_time(time_index, events)[event_index] / tie_counts / at_risk
    increments = sum_by_time(event_index, by_event)
    cumulative = np.cumsum(increments)
    by_row = cumulative[time_index]
    by_row -= is_event * sum_by_time(event_index, by_event * removed)[time_index]
    if starts is not None:
        by_row -= np.append(0.0, cumulative)[entry_index]
    return Hazards(distinct_times, increments, by_row)


def _sum_over_ranges(first: Ints, stop: Ints, values: Floats, points: Ints) -> Floats:
    """Sum the `values` whose range first:stop holds each point.

    A segment tree needs no subtraction, which would lose the digits of small values.
    """
    totals = np.zeros(len(points))
    while (is_open := first < stop).any():
        size = int(max(stop.max(), points.max(initial=0))) + 1
        for end, node in ((first, first), (stop, stop - 1)):
            is_taken = is_open & (end % 2 == 1)
            totals += np.bincount(node[is_taken], values[is_taken], size)[points]
        first, stop, points = (first + 1) // 2, stop // 2, points // 2
    return totals
