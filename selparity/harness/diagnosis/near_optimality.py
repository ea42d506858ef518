"""Causes for a result that no convention reproduces exactly, because its solver stopped early.

A convention is named if the result's objective under it is near the minimum, and far nearer than
under R's conventions and under every rival. The remainder is reported as convergence.
"""

from collections.abc import Iterable
from functools import partial

import numpy as np

from selparity.core.arrays import Floats
from selparity.core.causes import Cause, Explanation
from selparity.harness.diagnosis.causes import Settings, iter_cause_sets, merge_settings
from selparity.harness.diagnosis.confirmation import check_predictions, mark_unconfirmed
from selparity.harness.diagnosis.context import DiagnosisContext, get_data_key
from selparity.harness.diagnosis.local_objective import LocalObjective, Optimum
from selparity.harness.diagnosis.optimality import OptimalityConditions

_MAX_COLUMN_COUNT = 300
_MAX_CAUSE_COUNT = 3
_MAX_EXCESS = 1e-3  # of the objective, under a named convention
_MAX_EXCESS_WITHOUT_CAUSES = 1e-7
_ROUNDING_EXCESS = 1e-15
_MIN_RATIO_TO_R = 100  # of the excess under R's conventions to that under the named ones
_MIN_RATIO_TO_RIVAL = 10


class _Objectives:
    """The candidate's objective under any settings. Without `lambda_`, it is estimated."""

    def __init__(self, context: DiagnosisContext, lambda_: float | None) -> None:
        self.context, self.lambda_ = context, lambda_
        self._by_data: dict[frozenset[str], LocalObjective] = {}

    def resolve_settings(self, settings: Settings) -> tuple[LocalObjective, Settings]:
        self.context.check_deadline()
        if (key := get_data_key(settings)) not in self._by_data:
            conditions = OptimalityConditions.from_context(self.context, settings)
            self._by_data[key] = LocalObjective(conditions, self.context.candidate)
        objective, lambda_ = self._by_data[key], self.lambda_
        if lambda_ is None:
            lambda_ = float(np.nan_to_num(objective.conditions.estimate_lambda(settings)))
        return objective, {"lambda": lambda_, **settings}

    def compute_excess_bound(self, settings: Settings) -> float:
        bound = LocalObjective.compute_excess_bound(*self.resolve_settings(settings))
        return float(np.nan_to_num(bound, nan=np.inf, posinf=np.inf))

    def find_optimum(self, settings: Settings) -> Optimum:
        if self.compute_excess_bound(settings) == np.inf:
            return Optimum(np.inf, np.inf)
        optimum = LocalObjective.find_optimum(*self.resolve_settings(settings))
        return optimum._replace(excess=max(optimum.excess, _ROUNDING_EXCESS))


def explain_near_optimum(
    context: DiagnosisContext, groups: Iterable[Iterable[Cause]], lambda_: float | None
) -> list[Explanation]:
    """Return the smallest sets of causes under which the candidate is nearly optimal."""
    if context.problem.p > _MAX_COLUMN_COUNT or _is_rounded(context.candidate.slopes):
        return []
    objectives = _Objectives(context, lambda_)
    excess_under_r = objectives.find_optimum({}).excess
    found = []
    for causes, optimum in _find_best_cause_sets(objectives, groups).items():
        settings = merge_settings(causes)
        is_exact = optimum.distance <= context.case.bound
        limit = excess_under_r / _MIN_RATIO_TO_R if causes else _MAX_EXCESS_WITHOUT_CAUSES
        if optimum.excess > min(limit, _MAX_EXCESS) or (
            not is_exact
            and LocalObjective.has_systematic_residual(*objectives.resolve_settings(settings))
        ):
            continue
        is_predicted = partial(_is_near_optimum, settings, lambda_, optimum.excess)
        if (outcome := check_predictions(context, is_predicted)) is False:
            continue
        if not causes and not outcome:
            continue  # one small error is no evidence of a solver
        causes = causes if outcome else mark_unconfirmed(causes)
        found.append(causes if is_exact else (*causes, _make_remainder(context, causes, optimum)))
    return found


def _find_best_cause_sets(
    objectives: _Objectives, groups: Iterable[Iterable[Cause]]
) -> dict[Explanation, Optimum]:
    """Return the smallest of the sets whose excess is comparable with the least."""
    bounds = [
        (objectives.compute_excess_bound(merge_settings(causes)), causes)
        for sets in iter_cause_sets(groups, _MAX_CAUSE_COUNT)
        for causes in sets
    ]
    optima, least = {}, _MAX_EXCESS
    for bound, causes in sorted(bounds, key=lambda pair: pair[0]):
        if bound > _MIN_RATIO_TO_RIVAL * least:
            break
        optima[causes] = objectives.find_optimum(merge_settings(causes))
        least = min(least, optima[causes].excess)
    best = [causes for causes in optima if optima[causes].excess <= _MIN_RATIO_TO_RIVAL * least]
    best.sort(key=lambda causes: (len(causes), optima[causes].excess))
    return {causes: optima[causes] for causes in best if len(causes) == len(best[0])}


def _is_near_optimum(
    settings: Settings, lambda_: float | None, first_excess: float, fresh: DiagnosisContext
) -> bool:
    """A solver's error varies widely between problems, so the limit is looser than at first."""
    objectives = _Objectives(fresh, lambda_)
    under_r = objectives.find_optimum({}) if settings else Optimum(0.0, 0.0)
    optimum = objectives.find_optimum(settings)
    limit = max(under_r.excess / 3, _MIN_RATIO_TO_R * first_excess, _MAX_EXCESS_WITHOUT_CAUSES)
    # The excess is linear in an inexact zero, and overstates it; the distance does not.
    return optimum.excess <= limit or optimum.distance < under_r.distance / _MIN_RATIO_TO_RIVAL


def _make_remainder(context: DiagnosisContext, causes: Explanation, optimum: Optimum) -> Cause:
    description = f"stops {optimum.distance:.1e} from the optimum"
    if causes:
        codes = " with ".join(dict.fromkeys(cause.code for cause in causes))
        description += (
            f" ({codes} explains the difference from {context.difference:.2g} down to that)"
        )
    fix = "tighten its tolerance and raise its limit on iterations, or else look for a small bug"
    parameters = {"remainder": optimum.distance}
    return Cause("early-stop", description, fix, parameters, is_confirmed=False)


def _is_rounded(slopes: Floats) -> bool:
    """Return whether the slopes have few digits: their error is then rounding, not convergence."""
    return all(float(f"{slope:.9g}") == slope for slope in slopes.tolist())
