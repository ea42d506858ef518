"""From a batch's arrays to one problem's likelihood and standardised design."""

import math
from typing import NamedTuple

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.core.fits import Status
from selparity.kernels.jit import (
    njit_borrowing,
    njit_borrowing_vectorised,
    njit_inline,
    njit_internal,
)
from selparity.kernels.likelihood.risk_sets import find_risk_sets, set_event_weights
from selparity.kernels.likelihood.row_kernel import (
    HAS_INTERIOR_MEAN,
    PARTIAL_LIKELIHOOD,
    SET_SATURATED_TERMS,
)
from selparity.kernels.likelihood.state import Likelihood, run_row_operation
from selparity.kernels.polling import check_interrupt

OK = int(Status.OK)
_CONSTANT_RESPONSE = int(Status.CONSTANT_RESPONSE)
_NO_EVENTS = int(Status.NO_EVENTS)
_TILE = 64  # rows that are transposed together


class Sample(NamedTuple):
    """Problems of one family: `X` is (size, n, p), and the other arrays are (size, n)."""

    row_kernel: int  # an address, or PARTIAL_LIKELIHOOD
    efron: bool
    intercept: bool
    X: Floats
    y: Floats
    weights: Floats  # times the trials
    offset: Floats
    trials: Floats
    times: Floats
    strata: Ints
    order: Ints  # the rows as risk sets need them
    starts: Floats  # empty unless the rows are intervals
    clusters: Ints  # empty without clusters


class StandardisedDesign(NamedTuple):
    """Entry 0 is the intercept; entry j is `(x - centre) / scale` for column j - 1 of X."""

    vectors: Floats  # (1 + p, n)
    centre: Floats
    scale: Floats


@njit_internal
def build_likelihood(sample: Sample, b: int, rows: Ints, efron: bool) -> Likelihood:
    """Return the likelihood of problem `b` on `rows`, which follow `sample.order`."""
    n = len(rows)
    y, weights, offset, saturated = np.empty(n), np.empty(n), np.empty(n), np.empty(n)
    timed = n if sample.row_kernel == PARTIAL_LIKELIHOOD else 0
    times, strata = np.empty(timed), np.empty(timed, np.int64)
    level = 0.0
    for i in range(timed):
        times[i], strata[i] = sample.times[b, rows[i]], sample.strata[b, rows[i]]
        level += sample.offset[b, rows[i]] / n
    for i in range(n):
        y[i], weights[i] = sample.y[b, rows[i]], sample.weights[b, rows[i]]
        offset[i] = sample.offset[b, rows[i]] - level
        saturated[i] = 0.0
    starts = np.empty(n if len(sample.starts) else 0)
    clusters = np.empty(n if len(sample.clusters) else 0, np.int64)
    for i in range(len(starts)):
        starts[i] = sample.starts[b, rows[i]]
    for i in range(len(clusters)):
        clusters[i] = sample.clusters[b, rows[i]]
    sets = find_risk_sets(starts, times, y, strata, clusters)
    set_event_weights(sets, weights, efron)
    eta, score, curvature, risk = np.empty(n), np.empty(n), np.empty(n), np.empty(timed)
    totals, per_set = np.empty(len(sets.row)), np.empty(len(sets.row))
    state = Likelihood(
        sample.row_kernel, y, weights, offset, saturated, sets,
        eta, score, curvature, risk, totals, per_set,
    )  # fmt: skip
    if sample.row_kernel != PARTIAL_LIKELIHOOD:
        run_row_operation(state, SET_SATURATED_TERMS, saturated)
    return state


@njit_borrowing
def exclude_fold(state: Likelihood, weights: Floats, folds: Ints, fold: int, efron: bool) -> None:
    """Give the rows of a fold weight 0, and the others their `weights`."""
    check_interrupt(len(weights))
    kept = state.weights
    for i in range(len(kept)):
        kept[i] = 0.0 if folds[i] == fold else weights[i]
    set_event_weights(state.sets, kept, efron)


@njit_borrowing
def check_response(state: Likelihood) -> int:
    """Decline a response that lies wholly at one end of its range."""
    if state.row_kernel != PARTIAL_LIKELIHOOD:
        is_interior = run_row_operation(state, HAS_INTERIOR_MEAN, state.saturated)
        return OK if is_interior else _CONSTANT_RESPONSE
    for i in range(len(state.y)):
        if state.weights[i] > 0 and state.y[i] > 0:
            return OK
    return _NO_EVENTS


@njit_internal
def standardise_design(sample: Sample, b: int, rows: Ints, weights: Floats) -> StandardisedDesign:
    """Scale the columns to weighted deviation 1. One that is 0 once centred gets scale 0."""
    X, centred = sample.X[b], sample.intercept or sample.row_kernel == PARTIAL_LIKELIHOOD
    n, p = len(rows), X.shape[1]
    vectors, centre, scale = np.empty((p + 1, n)), np.empty(p + 1), np.empty(p + 1)
    for start in range(0, n, _TILE):
        for j in range(p):
            for i in range(start, min(start + _TILE, n)):
                vectors[j + 1, np.uint64(i)] = X[np.uint64(rows[np.uint64(i)]), j]
    total, anchor = 0.0, 0
    for i in range(n):
        vectors[0, i] = 1.0
        total += weights[i]
        anchor = i if weights[i] > weights[anchor] else anchor
    centre[0], scale[0] = 0.0, 1.0
    for j in range(1, p + 1):
        centre[j], scale[j] = _standardise_column(vectors[j], weights, total, anchor, centred)
    return StandardisedDesign(vectors, centre, scale)


@njit_borrowing_vectorised
def _standardise_column(
    x: Floats, weights: Floats, total: float, anchor: int, centred: bool
) -> tuple[float, float]:
    # Measured from one of its values, a constant column is exactly 0.
    origin = x[anchor] if centred else 0.0
    for i in range(len(x)):
        x[i] -= origin
    mean = squares = 0.0
    for i in range(len(x) if centred else 0):
        mean += weights[i] * x[i]
    mean /= total
    for i in range(len(x)):
        squares += weights[i] * (x[i] - mean) ** 2
    scale = math.sqrt(squares / total)
    inverse = 1 / scale if scale > 0 else 0.0
    for i in range(len(x)):
        x[i] = (x[i] - mean) * inverse
    return origin + mean, scale


@njit_inline
def to_data_scale(design: StandardisedDesign, beta: Floats, intercept: bool, out: Floats) -> None:
    """Turn standardised coefficients into the intercept and slopes of the columns as given."""
    centre, scale = design.centre, design.scale
    level = beta[0]
    for j in range(1, len(beta)):
        out[j] = beta[j] / scale[j] if beta[j] != 0 else 0.0
        level -= out[j] * centre[j]
    out[0] = level if intercept else 0.0
