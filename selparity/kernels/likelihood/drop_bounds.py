"""Lower bounds on the deviance after dropping a term, from the current fit alone.

Let d be the change of the linear predictor in one Newton step that sets the term's coefficients
to 0, and W the Wald statistic. Moving each fitted mean by s * d times its variance keeps the score
equations of the smaller model, so it gives a feasible point of the dual problem while s * |d| <= 1.
Weak duality then bounds the likelihood ratio below by W * (2 s - s^2 (1 + s max|d|)). This needs a
third derivative no larger than the second (Bach 2010), as the built-in likelihoods have.
"""

import math

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.kernels.jit import njit_internal
from selparity.kernels.likelihood.columns import (
    add_multiple,
    combine_columns,
    compute_dot,
    factorise_cholesky,
    solve_cholesky,
)
from selparity.kernels.likelihood.fold_fits import PreparedProblem
from selparity.kernels.likelihood.newton import (
    compute_max_change,
    factorise_information,
    start_newton,
)
from selparity.kernels.likelihood.row_kernel import PARTIAL_LIKELIHOOD

_MIN_PIVOT = 1e-7  # relative to its column; the Wald statistic then has six digits
_RELATIVE_SLACK, _ABSOLUTE_SLACK = 1e-3, 1e-5


@njit_internal
def compute_drop_bounds(
    problem: PreparedProblem,
    columns: Ints,
    beta: Floats,
    starts: Ints,
    bounds: Floats,
    estimates: Floats,
) -> None:
    """Bound the deviance without each term of a converged model that has no aliased column.

    `estimates` gets the coefficients after each term's Newton step. If the information is
    ill-conditioned, nothing is written.
    """
    values = np.empty(len(columns))
    for j in range(len(columns)):
        values[j] = beta[columns[j]]
    newton, deviance = start_newton(problem.state, problem.design.vectors, columns, values)
    if not factorise_information(problem.state, newton, _MIN_PIVOT):
        return
    first = int(problem.intercept)
    for term in range(len(starts) - 1):
        width = starts[term + 1] - starts[term]
        if first == len(columns) or columns[first] != starts[term] + 1 or not width:
            continue
        statistic = _compute_wald_step(newton.factor, values, first, width, newton.step)
        combine_columns(newton.vectors, columns, newton.step, newton.change)
        size = compute_max_change(newton.change, problem.state.weights)
        if problem.state.row_kernel == PARTIAL_LIKELIHOOD:
            size *= 2  # d counts from its mean in each risk set
        s = min(2 / (1 + math.sqrt(1 + 6 * size)), 1 / size)
        ratio = statistic * (2 * s - s * s * (1 + s * size))
        bounds[term] = deviance + (1 - _RELATIVE_SLACK) * ratio - _ABSOLUTE_SLACK
        for j in range(len(columns)):
            estimates[term, columns[j]] = values[j] + newton.step[j]
        first += width


@njit_internal
def _compute_wald_step(factor: Floats, beta: Floats, first: int, width: int, step: Floats) -> float:
    """Find the shortest step that zeroes `width` coefficients from `first`; return W."""
    covariances, block = np.zeros((width, len(beta))), np.empty((width, width))
    multipliers = np.empty(width)
    for a in range(width):
        covariances[a, first + a] = 1.0
        solve_cholesky(factor, covariances[a])
        multipliers[a] = beta[first + a]
        for b in range(width):
            block[a, b] = covariances[a, first + b]
    factorise_cholesky(block, np.zeros(width))
    solve_cholesky(block, multipliers)
    for j in range(len(step)):
        step[j] = 0.0
    for a in range(width):
        add_multiple(-multipliers[a], covariances[a], step)
    return compute_dot(multipliers, beta[first : first + width])
