"""Causes for the choice of another knot on a lasso path, or of a knot on another path."""

from functools import cache

import numpy as np

from selparity.core.arrays import Floats
from selparity.core.causes import Cause, Explanation
from selparity.harness.diagnosis.causes import Settings
from selparity.harness.diagnosis.confirmation import Predicate, find_confirmed_cause_sets
from selparity.harness.diagnosis.context import DiagnosisContext
from selparity.methods.penalised.lars import Knots, solve_lars_path

_CP = "use Cp = RSS / s2 - n + 2 df"
_DF = "count a variable in df at the knot where it leaves, as lars does"
_S2 = "use the last knot's RSS / (n - df), counting the intercept"
_PATHS = [
    Cause(
        "no-standardisation",
        "does not standardise the columns",
        "scale each centred column to unit length, and the slopes back after",
        {"raw": True},
    ),
    Cause("no-intercept", "fits no intercept", "centre X and y", {"through_origin": True}),
]
_CRITERIA = [
    Cause("other-criterion", "charges log n for each df (BIC)", _CP, {"bic": True}),
    Cause("other-criterion", "uses n log(RSS / n) + 2 df", _CP, {"log": True}),
    Cause("other-criterion", "uses n log(RSS / n) + df log n", _CP, {"log": True, "bic": True}),
    Cause("variance-estimate", "estimates the variance as RSS / n", _S2, {"variance": "n"}),
    Cause("variance-estimate", "estimates the variance as RSS / (n - 1)", _S2, {"variance": "n-1"}),
    Cause("variance-estimate", "estimates the variance as RSS / (n - p)", _S2, {"variance": "n-p"}),
    Cause("variance-estimate", "takes y's own variance for the noise's", _S2, {"variance": "y"}),
    Cause("early-stop", "takes the knot before the best", "take the next", {"shift": -1}),
    Cause("late-stop", "takes the knot after the best", "take the one before", {"shift": 1}),
]
_COUNTS = [
    Cause("other-criterion", "counts nonzero slopes as df, as LassoLarsIC", _DF, {"nonzero": True})
]


def find_explanations(context: DiagnosisContext) -> list[Explanation]:
    groups = map(context.filter_causes, (_PATHS, _CRITERIA, _COUNTS))
    return find_confirmed_cause_sets(context, groups, _make_predicate)


def _make_predicate(context: DiagnosisContext) -> Predicate:
    @cache
    def solve_path(raw: bool, through_origin: bool) -> Knots:
        problem = context.apply_data_overrides({"through_origin": through_origin})
        if not raw:
            return solve_lars_path(problem)
        deviations = problem.design.compute_moments()[1]
        return solve_lars_path(
            problem, np.median(deviations) / np.where(deviations > 0, deviations, 1.0)
        )

    def reproduces_output(settings: Settings) -> bool:
        knots = solve_path("raw" in settings, "through_origin" in settings)
        index = int(_compute_criterion(knots, context.problem.n, settings).argmin()) + settings.get(
            "shift", 0
        )
        index = min(max(index, 0), len(knots.rss) - 1)
        difference = context.case.measure_difference(
            context.candidate, knots.intercepts[index], knots.slopes[index]
        )
        return difference <= context.case.bound

    return reproduces_output


def _compute_criterion(knots: Knots, n: int, settings: Settings) -> Floats:
    rss, last = knots.rss, knots.df[-1]
    df = knots.df[0] + np.count_nonzero(knots.slopes, axis=1) if "nonzero" in settings else knots.df
    variances = {"n": rss[-1] / n, "n-1": rss[-1] / (n - 1), "y": rss[0] / (n - 1)}
    variances |= {"n-p": rss[-1] / (n - last + 1), "n-df": rss[-1] / (n - last)}
    fit = (
        n * np.log(rss) if "log" in settings else rss / variances[settings.get("variance", "n-df")]
    )
    return fit + (np.log(n) if "bic" in settings else 2) * df
