"""Cox proportional-hazards models of right-censored times, or of (start, stop] intervals."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from selparity.core.arrays import Flags, Floats, Ints
from selparity.core.errors import InputError
from selparity.core.family import Family, RFamily
from selparity.core.grouping import split_rows_by_code
from selparity.core.path_stop_rule import PathStopRule
from selparity.core.response import Response
from selparity.families.hazards import compute_hazards, merge_close_times

TIES = ("efron", "breslow")


@dataclass(frozen=True, eq=False)
class SurvivalResponse(Response):
    """`y` is the time, and `events` is 1 for an event and 0 for a censored time."""

    events: Floats
    strata: Ints | None = None  # codes from 0
    ties: str = TIES[0]
    starts: Floats | None = None  # a row is at risk after its start, up to and including `y`
    clusters: Ints | None = None  # codes from 0, by first appearance in the user's data

    def split_by_stratum(self) -> list[Ints]:
        """Return the row indices of each stratum of one problem."""
        if self.strata is None:
            return [np.arange(len(self.y))]
        return split_rows_by_code(self.strata)

    def get_model_arguments(self) -> dict[str, Any]:
        ties = None if self.ties == TIES[0] else self.ties
        arguments: dict[str, Any] = {"strata": self.strata, "ties": ties}
        arguments |= {"starts": self.starts, "clusters": self.clusters}
        return {name: value for name, value in arguments.items() if value is not None}

    def to_columns(self) -> dict[str, Floats]:
        if self.starts is not None:
            return {"start": self.starts, "stop": self.y, "status": self.events}
        return {"time": self.y, "status": self.events}

    def format_formula(self, names: list[str]) -> str:
        return f"Surv({', '.join(names)})"

    def to_function_argument(self) -> Floats:
        return np.column_stack([self.y, self.events])

    def get_counted_rows(self) -> Flags:
        return self.events > 0


class CoxFamily(Family):
    name = "cox"
    adjective = "Cox"
    r = RFamily("coxph", glmnet_family='"cox"', package="survival")
    ratio_name = "hazard ratio"
    is_self_concordant = True
    has_intercept = False
    has_row_likelihood = False
    response_function = "Surv"
    path_stop_rule = PathStopRule(lag=4, min_gain=1e-3, is_relative=True)

    def build_response(
        self, values: Floats, name: str, strata: Ints | None = None, ties: str = "efron"
    ) -> SurvivalResponse:
        if values.ndim != 2 or values.shape[1] not in (2, 3):
            raise InputError(
                "a Cox model needs a time and a status: write Surv(time, status) ~ ..., "
                "or give y as the columns (time, status) or (start, stop, status)"
            )
        status = values[:, -1]
        events = status - (status.max() == 2)  # Surv reads 1 and 2 as censored and event
        if not ((events == 0) | (events == 1)).all():
            found = ", ".join(f"{value:g}" for value in np.unique(status)[:5])
            raise InputError(
                f"the status in {name} must be 0 and 1, or 1 and 2 (censored, event), not {found}"
                + "; competing risks and interval censoring are not supported"
                * (len(np.unique(status)) > 2)
            )
        stops, starts = values[:, -2].copy(), None
        if values.shape[1] == 3:
            starts = values[:, 0].copy()
            _check_intervals(starts, stops, name)
        return SurvivalResponse(stops, events, strata, ties, starts)

    def compute_mean(self, predictor: Floats) -> Floats:
        """Return the relative risk."""
        with np.errstate(over="ignore"):
            return np.exp(predictor)

    def compute_link(self, mean: Floats) -> Floats:
        return np.log(mean)

    def compute_deviances(self, y: Floats, predictor: Floats, *, held_out: bool = False) -> Floats:
        raise TypeError("a partial likelihood has no deviance for a single row")

    def compute_score(self, response: Any, weights: Floats, predictor: Floats) -> Floats:
        """Return the weighted martingale residuals."""
        events, risks = weights * response.events, weights * np.exp(predictor - predictor.max())
        hazards = np.zeros(len(risks))
        for rows in response.split_by_stratum():
            starts = None if response.starts is None else response.starts[rows]
            hazards[rows] = compute_hazards(
                response.y[rows], starts, events[rows], risks[rows], response.ties
            ).by_row
        return events - risks * hazards


def _check_intervals(starts: Floats, stops: Floats, name: str) -> None:
    merged_stops, merged_starts = merge_close_times(stops[None], starts[None])
    assert merged_starts is not None
    if len(empty := np.flatnonzero(merged_stops <= merged_starts)):
        raise InputError(
            f"the stop time in {name} must be later than the start time, but is not in "
            f"{len(empty):,} of {len(stops):,} rows; the first has start={starts[empty[0]]:g} "
            f"and stop={stops[empty[0]]:g}"
        )


COX = CoxFamily()
