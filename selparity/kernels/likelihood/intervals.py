"""Sums over the risk sets of (start, stop] rows, each of which is at risk for a range of events.

Subtracting the rows that leave would lose the digits of small risks. A disjoint sparse table
needs only additions: level L cuts the events into blocks of 2^(L - 1), and any range is the end
of an even block and the start of the next one, at one level. Level 0 holds single events. So a
row has two slots in the table, and a sum takes O(rows + events * log(events)).
"""

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.kernels.jit import njit_inline, njit_internal


@njit_inline
def count_table_slots(event_count: int) -> int:
    """Return the table's size; the last slot stands for an empty range."""
    return event_count * (_get_bit_length(event_count - 1) + 1) + 1


@njit_inline
def _get_bit_length(value: int) -> int:
    length = 0
    while value >> length > 0:
        length += 1
    return length


@njit_internal
def find_table_slots(
    starts: Floats, times: Floats, strata: Ints, event_rows: Ints, slots: Ints, bounds: Ints
) -> int:
    """Set each sorted row's two `slots`. An event's range excludes the events tied with it.

    Return the number of groups of rows that share no risk set, and set their `bounds`.
    """
    count = len(event_rows)
    unused = count_table_slots(count) - 1
    following = first = reach = group_count = 0
    for i in range(len(starts)):
        is_event = following < count and event_rows[following] == i
        first = max(first, following)
        while (
            is_event
            and first < count
            and times[event_rows[first]] == times[i]
            and strata[event_rows[first]] == strata[i]
        ):
            first += 1
        stop, limit = first, count
        while stop < limit:
            middle = (stop + limit) // 2
            if strata[event_rows[middle]] == strata[i] and times[event_rows[middle]] > starts[i]:
                stop = middle + 1
            else:
                limit = middle
        level = _get_bit_length(first ^ (stop - 1))
        slots[2 * i] = level * count + first if stop > first else unused
        slots[2 * i + 1] = level * count + stop - 1 if stop > first + 1 else unused
        if stop > following >= reach:
            bounds[group_count] = i if group_count else 0
            group_count += 1
        reach = max(reach, stop)
        following += is_event
    bounds[group_count] = len(starts)
    return group_count


@njit_internal
def sum_over_ranges(slots: Ints, table: Floats, risk: Floats, values: Floats, out: Floats) -> None:
    """Set `out` to each event's sum of `risk * values` over the rows whose range holds it."""
    count = len(out)
    for slot in range(len(table)):
        table[slot] = 0.0
    for i in range(len(risk)):
        table[np.uint64(slots[2 * i])] += risk[i] * values[i]
        table[np.uint64(slots[2 * i + 1])] += risk[i] * values[i]
    for event in range(count):
        out[event] = table[event]
    size, base = 1, count
    while size < count:
        for middle in range(size, count, 2 * size):
            total = 0.0
            for event in range(middle - size, middle):
                total += table[np.uint64(base + event)]
                out[np.uint64(event)] += total
            total = 0.0
            for event in range(min(middle + size, count) - 1, middle - 1, -1):
                total += table[np.uint64(base + event)]
                out[np.uint64(event)] += total
        size, base = 2 * size, base + count


@njit_internal
def accumulate_over_ranges(slots: Ints, table: Floats, values: Floats, out: Floats) -> None:
    """Set `out` to each row's sum of the events' `values` over its range."""
    count = len(values)
    for event in range(count):
        table[event] = values[event]
    size, base = 1, count
    while size < count:
        for middle in range(size, count, 2 * size):
            total = 0.0
            for event in range(middle - 1, middle - size - 1, -1):
                total += values[np.uint64(event)]
                table[np.uint64(base + event)] = total
            total = 0.0
            for event in range(middle, min(middle + size, count)):
                total += values[np.uint64(event)]
                table[np.uint64(base + event)] = total
        size, base = 2 * size, base + count
    table[len(table) - 1] = 0.0
    for i in range(len(out)):
        out[i] = table[np.uint64(slots[2 * i])] + table[np.uint64(slots[2 * i + 1])]
