"""The columns that make a likelihood's estimates infinite, for the message of a declined fit."""

import numpy as np

from selparity.core.arrays import Flags, Floats
from selparity.core.problem import Batch, Problem
from selparity.families.cox import SurvivalResponse

_MAX_PROGRAM_CELLS = 200_000  # a larger linear program would delay the message by seconds
_ZERO_TOLERANCE = 1e-7


def find_separating_columns(problem: Problem) -> list[str]:
    """Return the columns that each separate the response alone, or else a set that does so."""
    if not problem.design.is_cheap_to_densify():
        return []
    weights = problem.prior_weights
    has_weight = np.ones(problem.n, np.bool_) if weights is None else weights > 0
    seeds = np.zeros(1, np.int64)
    rows = np.flatnonzero(has_weight)[None]
    problem = problem if has_weight.all() else Batch.from_rows(problem, rows, seeds).get_problem(0)
    if isinstance(problem.response, SurvivalResponse):
        separates = _find_monotone_columns(problem.design.to_dense(), problem.response)
    else:
        # In an infinite direction, the linear predictor is >= 0 in the first rows and <= 0 in
        # the second; a row in both must stay at 0.
        with np.errstate(all="ignore"):
            link = problem.family.compute_link(problem.y)
        is_upper, is_lower = link != -np.inf, link != np.inf
        separates = _find_threshold_columns(problem, is_upper, is_lower)
        if not separates.any() and problem.n * problem.p <= _MAX_PROGRAM_CELLS:
            separates = _find_separating_combination(problem, is_upper, is_lower)
    return [problem.layout.names[index] for index in np.flatnonzero(separates)]


def _find_threshold_columns(problem: Problem, is_upper: Flags, is_lower: Flags) -> Flags:
    X = problem.design.to_dense()

    def find_range(rows: Flags) -> tuple[Floats, Floats]:
        where = rows[:, None]
        return X.min(0, where=where, initial=np.inf), X.max(0, where=where, initial=-np.inf)

    (upper_min, upper_max), (lower_min, lower_max) = find_range(is_upper), find_range(is_lower)
    if problem.layout.intercept:
        separates = (lower_max <= upper_min) | (upper_max <= lower_min)
    else:
        separates = ((lower_max <= 0) & (upper_min >= 0)) | ((upper_max <= 0) & (lower_min >= 0))
    return separates & (np.ptp(X, axis=0) > 0)


def _find_separating_combination(problem: Problem, is_upper: Flags, is_lower: Flags) -> Flags:
    """Find the infinite direction of least L1 norm in standardised columns, which is sparse."""
    from scipy.optimize import linprog

    X = problem.design.to_dense()
    X = X - X.mean(axis=0) * problem.layout.intercept
    scales = np.sqrt((X * X).mean(axis=0))
    intercept = np.full(problem.n, float(problem.layout.intercept))
    X = np.column_stack([X / np.where(scales > 0, scales, 1), intercept])
    signed = np.vstack([X[is_upper], -X[is_lower]])
    signed = np.hstack([signed, -signed])  # positive and negative parts of the coefficients
    solution = linprog(
        np.tile(np.append(np.ones(problem.p), 0), 2),
        A_ub=-signed,
        b_ub=np.zeros(len(signed)),
        A_eq=signed.sum(axis=0)[None],
        b_eq=[problem.n],
    )
    if not solution.success:
        return np.zeros(problem.p, np.bool_)
    sizes = solution.x.reshape(2, -1).sum(axis=0)[:-1]
    return np.asarray(sizes > _ZERO_TOLERANCE * sizes.max())


def _find_monotone_columns(design: Floats, response: SurvivalResponse) -> Flags:
    """Find the columns in which every event has the largest, or the least, value at risk."""
    is_largest, is_least = np.ones((2, design.shape[1]), np.bool_)
    for stratum_rows in response.split_by_stratum():
        rows = stratum_rows[np.argsort(-response.y[stratum_rows])]
        X, times, is_event = design[rows], -response.y[rows], response.events[rows] > 0
        if response.starts is not None:  # the risk sets are not nested
            for time in np.unique(times[is_event]):
                columns = np.flatnonzero(is_largest | is_least)
                at_risk = X[np.ix_((times <= time) & (response.starts[rows] < -time), columns)]
                failing = X[np.ix_(is_event & (times == time), columns)]
                is_largest[columns] &= failing.min(axis=0) == at_risk.max(axis=0)
                is_least[columns] &= failing.max(axis=0) == at_risk.min(axis=0)
            continue
        last_at_risk = np.searchsorted(times, times[is_event], side="right") - 1
        is_largest &= (X[is_event] == np.maximum.accumulate(X)[last_at_risk]).all(axis=0)
        is_least &= (X[is_event] == np.minimum.accumulate(X)[last_at_risk]).all(axis=0)
    return np.asarray(is_largest ^ is_least)  # with both, the column is constant in each risk set
