"""A method for each tuner and each registered penalty that glmnet does not define."""

from dataclasses import replace

from selparity.methods.catalogue.penalised import GLMNET_PENALTY_NAMES
from selparity.methods.penalties.base import PENALTIES, PenalisedMethod, Penalty
from selparity.methods.penalties.grouped import GroupPenalty
from selparity.methods.tuning.tuner import TUNERS, Tuner


def _define_method(name: str, penalty: type[Penalty], tuner: Tuner) -> PenalisedMethod:
    method = tuner.define_method(name, penalty)
    method = replace(method, settings={**method.settings, "penalty_name": name})
    if not issubclass(penalty, GroupPenalty):
        return replace(method, runs_by_default=not tuner.criterion)
    method = replace(method, runs_by_default=False)  # grpreg needs another version of R
    if not penalty.is_convex:
        diagnoser = "selparity.harness.diagnosis.local_optimum:find_explanations"
        return replace(method, causes=("local-optimum",), diagnosers=(diagnoser,))
    return method


METHODS = tuple(
    _define_method(name, penalty, tuner)
    for name, penalty in PENALTIES.items()
    if name not in GLMNET_PENALTY_NAMES
    for tuner in TUNERS
)
