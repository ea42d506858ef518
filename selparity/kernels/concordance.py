"""Harrell's concordance, as `survival::concordance(reverse = TRUE)` counts it."""

import math

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.kernels.jit import njit_cached, njit_inline
from selparity.kernels.risk_order import compute_risk_set_order


def compute_concordance(
    times: Floats,
    events: Floats,
    risks: Floats,
    weights: Floats | None = None,
    starts: Floats | None = None,
) -> float:
    """Return the share of comparable pairs in which the earlier event has the higher risk.

    An event is comparable with every later row, and with rows censored at its own time. Equal
    risks count half. Without a comparable pair the share is NaN. A pair counts as the
    product of its rows' `weights`. With `starts`, a row is comparable only with later events.
    """
    ranks = np.unique(risks, return_inverse=True)[1]
    return compute_rank_concordance(times, events, ranks, weights, starts)


def compute_rank_concordance(
    times: Floats, events: Floats, ranks: Ints, weights: Floats | None, starts: Floats | None
) -> float:
    """Return `compute_concordance` of risks that are given as dense ranks from 0."""
    order = compute_risk_set_order(times, events)
    tree = np.zeros(len(times) + 1)
    weights = np.ones(len(times)) if weights is None else weights[order].astype(float)
    starts = np.empty(0) if starts is None else starts[order].astype(float)
    return _count_concordant_pairs(
        times[order].astype(float),
        events[order].astype(float),
        ranks[order],
        weights,
        tree,
        starts,
        np.argsort(-starts),
    )


@njit_cached
def _count_concordant_pairs(
    times: Floats,
    events: Floats,
    ranks: Ints,
    weights: Floats,
    tree: Floats,
    starts: Floats,
    by_start: Ints,
) -> float:
    """Go from the last row in time to the first, counting the ranks seen in a Fenwick tree."""
    halves, pairs, counted_weight, counted, removed = 0.0, 0.0, 0.0, 0, 0
    for i in range(len(times)):
        if events[i] == 0:
            continue
        while counted < i and (times[counted] > times[i] or events[counted] == 0):
            _add_weight(tree, ranks[counted], weights[counted])
            counted_weight += weights[counted]
            counted += 1
        while removed < len(starts) and starts[by_start[removed]] >= times[i]:
            _add_weight(tree, ranks[by_start[removed]], -weights[by_start[removed]])
            counted_weight -= weights[by_start[removed]]
            removed += 1
        if removed == counted:  # all that is left in the tree is rounding error
            continue
        pairs += weights[i] * counted_weight
        for position in (ranks[i], ranks[i] + 1):  # the lower ranks, then the equal ones too
            while position:
                halves += weights[i] * tree[position]
                position -= position & -position
    return halves / (2 * pairs) if pairs else math.nan


@njit_inline
def _add_weight(tree: Floats, rank: int, weight: float) -> None:
    position = rank + 1
    while position < len(tree):
        tree[position] += weight
        position += position & -position
