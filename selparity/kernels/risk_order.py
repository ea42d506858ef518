"""The order of rows in which every risk set is a prefix of its stratum."""

import numpy as np

from selparity.core.arrays import Floats, Ints

_MIN_PACKED_SIZE = 600  # below this, the overhead of several NumPy calls exceeds their gain


def compute_risk_set_order(times: Floats, events: Floats, strata: Ints | None = None) -> Ints:
    """Sort the last axis by stratum, then by descending time, with censored rows before events.

    The sort is stable. `events` is 0 or 1.
    """
    if strata is not None or times.size < _MIN_PACKED_SIZE:
        return np.lexsort((events, -times) if strata is None else (events, -times, strata))
    # Only NumPy's unstable sorts are vectorised, so ties are broken by a key without ties.
    order, row_count = np.argsort(-times), times.shape[-1]
    descending = np.take_along_axis(times, order, axis=-1)
    is_new_time = descending[..., 1:] != descending[..., :-1]
    if is_new_time.all():
        return order
    keys = (np.take_along_axis(events, order, axis=-1) > 0).astype(np.int64)
    keys[..., 1:] += 2 * is_new_time.cumsum(axis=-1)
    return np.sort(keys * row_count + order) % row_count
