"""Sums over the risk sets of a Cox model.

Rows are sorted by stratum, then from the last time to the first, with the censored before the
events at one time. Every risk set, with or without its tied events, then starts its stratum, and
its sum is a running sum. Efron's rule for ties mixes those two sums. Rows with start times also
leave the risk sets, so intervals.py sums over those.
"""

import math
from typing import NamedTuple

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.kernels.jit import njit_borrowing, njit_inline, njit_inline_vectorised, njit_internal
from selparity.kernels.likelihood.columns import accumulate_backwards, accumulate_products
from selparity.kernels.likelihood.elementary import exp
from selparity.kernels.likelihood.intervals import (
    accumulate_over_ranges,
    count_table_slots,
    find_table_slots,
    sum_over_ranges,
)

# Log-scale limits of `rescale_risks`. A sum that is _MAX_LOG_GAP below another is lost in rounding.
_MIN_LOG_LEVEL, _MAX_LOG_LEVEL, _MAX_LOG_GAP = -550.0, 640.0, 45.0


class RiskSets(NamedTuple):
    """An entry per event. `before` and `after` index `running`, on either side of its ties."""

    bounds: Ints  # stratum s has rows bounds[s]:bounds[s + 1]; with start times, a finer partition
    row: Ints
    before: Ints
    after: Ints
    share: Floats  # how much of its ties has left the risk set; 0 for Breslow
    mass: Floats  # the mean weight of its ties; 0 if it has no weight itself
    running: Floats  # scratch: row i of stratum s ends at i + s + 1; with start times, the table
    slots: Ints  # two per row, in the table; empty without start times
    clusters: Ints  # per row; empty without clusters


@njit_internal
def find_risk_sets(
    starts: Floats, times: Floats, events: Floats, strata: Ints, clusters: Ints
) -> RiskSets:
    """Return the risk sets of sorted rows, which `set_event_weights` must then complete."""
    n = len(times)
    bounds, row = np.empty(n + 1, np.int64), np.empty(n, np.int64)
    before, after = np.empty(n, np.int64), np.empty(n, np.int64)
    stratum, count = -1, 0
    for i in range(n):
        starts_stratum = i == 0 or strata[i] != strata[i - 1]
        if starts_stratum:
            stratum += 1
            bounds[stratum] = i
        if events[i] > 0:
            tied = not starts_stratum and events[i - 1] > 0 and times[i] == times[i - 1]
            row[count], after[count] = i, i + stratum + 1
            before[count] = before[count - 1] if tied else i + stratum
            count += 1
    bounds[stratum + 1] = n
    for event in range(count - 2, -1, -1):
        if before[event] == before[event + 1]:
            after[event] = after[event + 1]
    group_count, scratch_size = stratum + 1, n + stratum + 1
    slots = np.empty(2 * len(starts), np.int64)
    if len(starts):
        group_count = find_table_slots(starts, times, strata, row[:count], slots, bounds)
        scratch_size = count_table_slots(count)
    return RiskSets(
        bounds[: group_count + 1],
        row[:count],
        before[:count],
        after[:count],
        np.empty(count),
        np.empty(count),
        np.empty(scratch_size),
        slots,
        clusters,
    )


@njit_inline
def set_event_weights(sets: RiskSets, weights: Floats, efron: bool) -> None:
    row, share, mass = sets.row, sets.share, sets.mass
    first = 0
    while first < len(row):
        stop = first + sets.after[first] - sets.before[first]
        if stop == first + 1:
            mass[first], share[first], first = weights[row[first]], 0.0, stop
            continue
        total, tied, removed = 0.0, 0, 0
        for event in range(first, stop):
            total += weights[row[event]]
            tied += weights[row[event]] > 0
        for event in range(first, stop):
            counts = weights[row[event]] > 0
            mass[event] = total / tied if counts else 0.0
            share[event] = removed / tied if counts and efron else 0.0
            removed += counts
        first = stop


@njit_borrowing
def compute_saturated_log_likelihood(sets: RiskSets) -> float:
    """Return the partial likelihood's limit when each time's events outweigh all later rows."""
    total, first = 0.0, 0
    while first < len(sets.row):
        stop = first + sets.after[first] - sets.before[first]
        tied = 0.0
        for event in range(first, stop):
            tied += sets.mass[event]
        for event in range(first, stop):
            if sets.mass[event] > 0 and (tied != 1 or sets.share[event] > 0):
                total -= sets.mass[event] * math.log(tied * (1 - sets.share[event]))
        first = stop
    return total


@njit_borrowing
def rescale_risks(sets: RiskSets, eta: Floats, weights: Floats, risk: Floats) -> float:
    """Set `risk` for an `eta` that overflows `exp`, preserving each row's share of each set.

    Each set is shifted so that its largest predictor exceeds the previous set's by at most
    _MAX_LOG_GAP. Return the loss less the weighted log sums of `risk`, or NaN if the shifted
    predictors still overflow or the rows have start times, whose sets are not nested.
    """
    if len(sets.slots):
        return math.nan
    loss, event = 0.0, 0
    for stratum in range(len(sets.bounds) - 1):
        start, end = sets.bounds[stratum], sets.bounds[stratum + 1]
        largest, level, shift = -math.inf, _MIN_LOG_LEVEL, 0.0
        while event < len(sets.row) and sets.row[event] < end:
            stop, previous, row = sets.after[event] - stratum, largest, sets.row[event]
            for i in range(start, stop):
                largest = max(largest, eta[i]) if weights[i] > 0 else largest
            if largest > previous:
                level += min(largest - previous, _MAX_LOG_GAP)
                shift = largest - level
            if level > _MAX_LOG_LEVEL:
                return math.nan
            for i in range(start, stop):
                risk[i] = exp(eta[i] - shift)
            loss += sets.mass[event] * shift - weights[row] * eta[row]
            start, event = stop, event + 1
        for i in range(start, end):
            risk[i] = 0.0  # in no risk set
    return loss


@njit_inline_vectorised
def sum_over_sets(sets: RiskSets, risk: Floats, values: Floats, out: Floats) -> None:
    """Set `out` to each event's sum of `risk * values` over its risk set."""
    if len(sets.slots):
        _sum_with_start_times(sets, risk, values, out)
        return
    bounds, before, after, share = sets.bounds, sets.before, sets.after, sets.share
    running = sets.running
    for stratum in range(len(bounds) - 1):
        start, stop = bounds[stratum], bounds[stratum + 1]
        running[start + stratum] = 0.0
        sums = running[start + stratum + 1 : stop + stratum + 1]
        accumulate_products(risk[start:], values[start:], sums)
    for event in range(len(share)):
        whole = out[event] = running[np.uint64(after[event])]
        if share[event] > 0:
            out[event] = whole + share[event] * (running[np.uint64(before[event])] - whole)


@njit_inline_vectorised
def accumulate_over_sets(sets: RiskSets, risk: Floats, values: Floats, out: Floats) -> None:
    """Set `out` to each row's `risk` times the sum of `values` over the sets that hold it."""
    if len(sets.slots):
        _accumulate_with_start_times(sets, risk, values, out)
        return
    bounds, before, after, share = sets.bounds, sets.before, sets.after, sets.share
    running = sets.running
    for slot in range(len(running)):
        running[slot] = 0.0
    for event in range(len(share)):
        running[np.uint64(after[event])] += values[event] * (1 - share[event])
        if share[event] > 0:
            running[np.uint64(before[event])] += values[event] * share[event]
    for stratum in range(len(bounds) - 1):
        start, stop = bounds[stratum], bounds[stratum + 1]
        accumulate_backwards(running[start + stratum + 1 :], risk[start:], out[start:stop])


@njit_borrowing
def _sum_with_start_times(sets: RiskSets, risk: Floats, values: Floats, out: Floats) -> None:
    sum_over_ranges(sets.slots, sets.running, risk, values, out)
    row, share, first = sets.row, sets.share, 0
    while first < len(row):
        stop, tied = first + sets.after[first] - sets.before[first], 0.0
        for event in range(first, stop):
            tied += risk[row[event]] * values[row[event]]
        for event in range(first, stop):
            out[event] += (1 - share[event]) * tied
        first = stop


@njit_borrowing
def _accumulate_with_start_times(sets: RiskSets, risk: Floats, values: Floats, out: Floats) -> None:
    accumulate_over_ranges(sets.slots, sets.running, values, out)
    row, share, first = sets.row, sets.share, 0
    while first < len(row):
        stop, tied = first + sets.after[first] - sets.before[first], 0.0
        for event in range(first, stop):
            tied += (1 - share[event]) * values[event]
        for event in range(first, stop):
            out[row[event]] += tied
        first = stop
    for i in range(len(out)):
        out[i] *= risk[i]
