"""Recognises a different stationary point of MCP or SCAD."""

import numpy as np

from selparity.core.causes import Cause, Explanation
from selparity.harness.diagnosis.context import DiagnosisContext
from selparity.methods.penalised.group_paths import GroupSolver
from selparity.methods.penalised.paths import FitRefusedError
from selparity.methods.penalties.base import make_penalty
from selparity.methods.penalties.grouped import GroupPenalty

_MAX_STATIONARITY_ERROR = 1e-8
# Early stopping also leaves a small residual where the objective is nearly flat.
_MIN_DISTANCE_PER_ERROR = 1e6


def find_explanations(context: DiagnosisContext) -> list[Explanation]:
    """The candidate is stationary at its own lambda, where the native path has another point."""
    problem, candidate, spec = context.problem, context.candidate, context.spec
    penalty = make_penalty(spec, problem.layout)
    assert isinstance(penalty, GroupPenalty)
    is_fixed = isinstance(spec.options.get("lambda"), float)
    lambda_ = spec["lambda"] if is_fixed else candidate.lambda_ or context.native.lambda_
    if lambda_ is None or candidate.slopes[penalty.factors == np.inf].any():
        return []
    training = GroupSolver(problem, None, penalty).get_training_set(0)
    error = training.measure_stationarity(lambda_, candidate.intercept, candidate.slopes)
    if not error <= _MAX_STATIONARITY_ERROR:
        return []
    grid = np.empty(0) if is_fixed or penalty.settings.lambdas is None else penalty.settings.lambdas
    try:
        path = training.solve_path(np.append(grid[grid > lambda_], lambda_))
    except FitRefusedError:
        return []
    distance = context.case.measure_difference(candidate, path.intercepts[-1], path.slopes[-1])
    if distance <= max(context.case.bound, _MIN_DISTANCE_PER_ERROR * error):
        return []
    description = f"reaches a different stationary point at lambda={lambda_:.6g}"
    fix = "start each lambda from the solution at the previous one, and update in grpreg's order"
    return [(Cause("local-optimum", description, fix, {"lambda": float(lambda_)}),)]
