"""The totals that describe a problem's rows."""

from typing import NamedTuple

import numpy as np

from selparity.core.problem import Problem


class RowTotals(NamedTuple):
    event_count: int | None  # of a survival response, or of a binary one
    cluster_count: int | None
    is_weighted: bool


def compute_row_totals(problem: Problem) -> RowTotals:
    arrays, family = problem.response.get_arrays(), problem.family
    events, clusters = arrays.get("events"), arrays.get("clusters")
    is_binary = family.accepts_factor and not family.has_classes and list(arrays) == ["y"]
    if is_binary and np.isin(problem.y, (0, 1)).all():
        events = problem.y
    return RowTotals(
        None if events is None else int(events.sum()),
        None if clusters is None else len(np.unique(clusters)),
        problem.weights is not None,
    )
