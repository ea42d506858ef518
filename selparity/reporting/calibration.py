"""The calibration plot of one fit: observed against predicted, in groups of rows."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from selparity.core.arrays import Floats
from selparity.core.problem import Problem
from selparity.families.cox import SurvivalResponse
from selparity.methods.resampling.performance import Performance, predict_linear
from selparity.methods.scores import rank_predictors
from selparity.reporting.style import BLUE, GREY, VERMILION

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_MAX_GROUP_COUNT, _MIN_GROUP_SIZE = 10, 10
_ESTIMATE_LABELS = {"corrected": "corrected for optimism", "cross_validated": "cross-validated"}


class CalibrationPoints(NamedTuple):
    """A value for each group of rows: a mean or, for a Cox model, a relative hazard."""

    predicted: Floats
    observed: Floats
    expected: dict[str, Floats]  # in new data, under each estimate of the calibration line
    is_hazard: bool


def compute_calibration_points(
    problem: Problem, coefficients: Floats, performance: Performance
) -> CalibrationPoints:
    family, response = problem.family, problem.response
    weights = np.ones(problem.n) if problem.prior_weights is None else problem.prior_weights
    offset = np.zeros(problem.n) if problem.offset is None else problem.offset
    predictor = predict_linear(problem, coefficients[None])[0]
    ranks = rank_predictors(predictor + offset)
    group_count = min(_MAX_GROUP_COUNT, max(2, problem.n // _MIN_GROUP_SIZE))
    cuts = np.quantile(ranks[weights > 0], np.arange(1, group_count) / group_count)
    groups = np.searchsorted(cuts, ranks)
    totals = np.bincount(groups, weights)

    def average_groups(values: Floats) -> Floats:
        return np.bincount(groups, weights * values)[totals > 0] / totals[totals > 0]

    def predict_groups(intercept: float, slope: float) -> Floats:
        line = intercept + slope * predictor + offset
        if isinstance(response, SurvivalResponse):
            return np.exp(average_groups(line) - np.average(line, weights=weights))
        return average_groups(family.compute_mean(line))

    predicted, observed = predict_groups(0, 1), average_groups(problem.y)
    if isinstance(response, SurvivalResponse):
        residuals = family.compute_score(response, weights, predictor + offset)
        events = average_groups(response.events)
        expected_events = events - np.bincount(groups, residuals)[totals > 0] / totals[totals > 0]
        observed = predicted * events / np.where(events > 0, expected_events, np.nan)
    intercepts = performance.get("calibration_intercept", {})
    expected = {
        f"{label} (slope {slope:.2f})": predict_groups(intercepts.get(estimate, 0.0), slope)
        for estimate, label in _ESTIMATE_LABELS.items()
        if np.isfinite(slope := performance["calibration_slope"].get(estimate, np.nan))
    }
    return CalibrationPoints(predicted, observed, expected, isinstance(response, SurvivalResponse))


def draw_calibration(ax: Axes, points: CalibrationPoints) -> None:
    from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter

    x = np.sort(points.predicted)
    order = np.argsort(points.predicted)
    ax.plot(x[[0, -1]], x[[0, -1]], color=GREY, linestyle=":", label="ideal")
    for (label, values), style in zip(points.expected.items(), ("-", "--"), strict=False):
        ax.plot(x, values[order], color=VERMILION, linestyle=style, label=label)
    ax.plot(x, points.observed[order], "o", color=BLUE, label=f"observed in {len(x)} groups")
    quantity = "relative hazard" if points.is_hazard else "mean"
    ax.set(title="Calibration", xlabel=f"predicted {quantity}", ylabel=f"observed {quantity}")
    if points.is_hazard:
        ax.set(xscale="log", yscale="log")
        for axis in (ax.xaxis, ax.yaxis):
            axis.set_major_locator(LogLocator(subs=(1, 2, 5)))
            axis.set_major_formatter(FormatStrFormatter("%g"))
            axis.set_minor_formatter(NullFormatter())
    ax.legend(frameon=False)
