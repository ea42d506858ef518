"""The penalty of an information criterion."""

import math

import numpy as np

from selparity.core.method import MethodSpec
from selparity.core.problem import Problem


def compute_criterion_penalty(spec: MethodSpec, problem: Problem) -> float:
    """Return `k`, the cost of each coefficient: as given, else 2 for AIC and log(n) for BIC."""
    if spec.options.get("k") is not None:
        return float(spec["k"])
    if spec["criterion"] != "bic":
        return 2.0
    counted = problem.response.get_counted_rows()
    if counted is None:
        counted = np.ones(problem.n, np.bool_)
    if not problem.family.is_least_squares and problem.weights is not None:
        counted = counted & (problem.weights > 0)
    return math.log(max(1, counted.sum()))
