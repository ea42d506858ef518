"""The state of an elastic-net fit, and the moves that change it.

With the active coefficients' signs held, the objective is smooth. A coefficient leaves when a
step takes it to 0 or to a limit, and enters when its gradient outweighs its penalty.
"""

import math
from typing import NamedTuple

import numpy as np

from selparity.core.arrays import Flags, Floats, Ints
from selparity.kernels.jit import njit_borrowing, njit_inline, njit_inline_vectorised, njit_internal
from selparity.kernels.likelihood.active_set import (
    ActiveSet,
    append_column,
    find_step,
    remove_column,
    set_inverse,
    solve_border,
)
from selparity.kernels.likelihood.columns import (
    add_multiple,
    combine_columns,
    compute_dot,
    project_columns,
)
from selparity.kernels.likelihood.state import (
    Likelihood,
    compute_information,
    evaluate_likelihood,
    multiply_information,
)

_ROUNDING = 1e-10  # a gradient must pass its penalty by this share


class Descent(NamedTuple):
    state: Likelihood
    anchor: Likelihood  # at the point where the active set's inverse is exact
    vectors: Floats
    active: ActiveSet
    # For each column of the design:
    lasso: Floats  # the objective is deviance / 2 + lambda * (lasso |b| + ridge b^2 / 2)
    ridge: Floats
    limits: Floats  # (2, columns): lower and upper; (2, 0) if there are none
    beta: Floats  # 0 or a limit, outside the active set
    sign: Floats  # 0 without a lasso penalty
    gradient: Floats  # of the log-likelihood
    bound: Floats  # on an inactive column's absolute gradient
    lengths: Floats
    is_active: Flags
    candidates: Ints
    candidate_gradients: Floats  # scratch
    origin: Floats  # `beta` before the last step
    # For each position in the active set:
    residual: Floats  # the objective's negative gradient
    step: Floats
    previous_residual: Floats  # `residual` before the last step
    products: Floats  # scratch
    # For each row:
    bounded_score: Floats  # the score for which `bound` holds
    per_row: Floats  # scratch


@njit_inline
def _is_at_limit(descent: Descent, column: int) -> bool:
    """Return whether an inactive coefficient is not 0."""
    return bool(descent.beta[column] != 0 and not descent.is_active[column])


@njit_inline
def get_end(descent: Descent, column: int, sign: float, step: float) -> float:
    """Return the value at which a coefficient that moves along `step` leaves the active set."""
    if sign * step < 0:
        return 0.0
    if descent.limits.shape[1]:
        return float(descent.limits[1 if step > 0 else 0, column])
    return math.copysign(math.inf, step)


@njit_borrowing
def update_gradients(descent: Descent) -> float:
    """Bring the likelihood and the active gradients up to date; return the deviance."""
    state, values = descent.state, descent.products
    columns = descent.active.columns[: descent.active.size[0]]
    for position in range(len(columns)):
        values[position] = descent.beta[columns[position]]
    combine_columns(descent.vectors, columns, values, state.eta)
    add_multiple(1.0, state.offset, state.eta)
    for j in range(descent.limits.shape[1]):
        if _is_at_limit(descent, j):
            add_multiple(descent.beta[j], descent.vectors[j], state.eta)
    deviance = evaluate_likelihood(state)
    project_columns(descent.vectors, columns, state.score, values)
    for position in range(len(columns)):
        descent.gradient[columns[position]] = values[position]
    return deviance


@njit_inline
def set_residual(descent: Descent, level: float) -> float:
    """Set `residual` for lambda = `level`, and return the penalty."""
    columns, penalty = descent.active.columns, 0.0
    for position in range(descent.active.size[0]):
        j = columns[position]
        lasso, ridge = descent.lasso[j] * descent.sign[j], descent.ridge[j] * descent.beta[j]
        descent.residual[position] = descent.gradient[j] - level * (lasso + ridge)
        penalty += (lasso + ridge / 2) * descent.beta[j]
    for j in range(descent.limits.shape[1]):
        if _is_at_limit(descent, j):
            size = abs(descent.beta[j])
            penalty += (descent.lasso[j] + descent.ridge[j] * size / 2) * size
    return level * penalty


@njit_internal
def rebuild_inverse(descent: Descent, level: float) -> None:
    """Make the inverse exact at the current point."""
    active, anchor, count = descent.active, descent.anchor, descent.active.size[0]
    for i in range(len(anchor.eta)):
        anchor.eta[i] = descent.state.eta[i]
    evaluate_likelihood(anchor)
    matrix = np.empty((count, count))
    compute_information(anchor, descent.vectors, active.columns[:count], matrix, descent.products)
    for position in range(count):
        matrix[position, position] += level * descent.ridge[active.columns[position]]
    set_inverse(active, matrix)


@njit_inline
def add_violators(descent: Descent, level: float, only_unpenalised: bool) -> tuple[int, bool]:
    """Add the columns that would lower the objective; return how many, or -1 if out of capacity.

    Also return whether this stopped at a nearly dependent column: a second one would make the
    inverse inaccurate until the first has replaced an active column.
    """
    candidates, candidate_gradients, before = (
        descent.candidates,
        descent.candidate_gradients,
        descent.active.size[0],
    )
    shrink, drift = decompose_score(descent.state.score, descent.bounded_score)
    count = 0
    for j in range(len(candidates)):
        bound = descent.bound[j] = shrink * descent.bound[j] + drift * descent.lengths[j]
        candidates[count] = j
        count += (not descent.is_active[j]) & (bound >= level * descent.lasso[j])
    project_columns(descent.vectors, candidates[:count], descent.state.score, candidate_gradients)
    for index in range(count):
        j = candidates[index]
        descent.gradient[j], descent.bound[j] = (
            candidate_gradients[index],
            abs(candidate_gradients[index]),
        )
        if descent.beta[j] != 0:  # at a limit, a gradient that is too small is a violation
            descent.bound[j] = math.inf
        if only_unpenalised and descent.lasso[j] + descent.ridge[j] > 0:
            continue
        if _is_violator(descent, level, j):
            if descent.active.size[0] == len(descent.residual):
                return -1, False
            if _try_add_column(descent, level, j):
                return descent.active.size[0] - before, True
    return descent.active.size[0] - before, False


@njit_inline
def _is_violator(descent: Descent, level: float, column: int) -> bool:
    gradient, beta = descent.gradient[column], descent.beta[column]
    if beta != 0:
        penalty = level * (descent.lasso[column] + descent.ridge[column] * abs(beta))
        return bool(math.copysign(1.0, beta) * gradient < penalty * (1 - _ROUNDING))
    is_steep = abs(gradient) > level * descent.lasso[column] * (1 + _ROUNDING)
    return bool(is_steep and get_end(descent, column, 0.0, gradient) != 0)


@njit_inline_vectorised
def decompose_score(score: Floats, previous: Floats) -> tuple[float, float]:
    """Split the score into a multiple of the previous one and a rest; return their sizes."""
    multiple = compute_dot(score, previous) / max(compute_dot(previous, previous), 1e-300)
    rest = 0.0
    for i in range(len(score)):
        rest += (score[i] - multiple * previous[i]) ** 2
        previous[i] = score[i]
    return max(abs(multiple), 1e-300), math.sqrt(rest)


@njit_inline
def _try_add_column(descent: Descent, level: float, column: int) -> bool:
    """Add a column, unless the step that the others are about to take would satisfy it."""
    active, count = descent.active, descent.active.size[0]
    vector, products = descent.vectors[column], descent.products[:count]
    multiply_information(descent.anchor, vector, descent.per_row)
    project_columns(descent.vectors, active.columns[:count], descent.per_row, products)
    solve_border(active, products)
    gradient, beta = descent.gradient[column], descent.beta[column]
    sign = math.copysign(1.0, beta if beta != 0 else gradient) if descent.lasso[column] > 0 else 0.0
    residual = (
        gradient - level * descent.lasso[column] * sign - level * descent.ridge[column] * beta
    )
    remainder = residual - compute_dot(descent.residual[:count], active.solved)
    direction = math.copysign(1.0, residual)
    is_one_sided = sign != 0 or get_end(descent, column, 0.0, -direction) == beta
    if not (remainder * direction if is_one_sided else abs(remainder)) > _ROUNDING * abs(gradient):
        return False
    descent.sign[column], descent.is_active[column], descent.residual[count] = sign, True, residual
    diagonal = compute_dot(vector, descent.per_row) + level * descent.ridge[column]
    return append_column(active, column, products, diagonal)


@njit_inline
def apply_step(descent: Descent) -> None:
    """Add `step` to `beta`. Drop a coefficient that reaches its end, and find the step again."""
    active, beta, step, residual = descent.active, descent.beta, descent.step, descent.residual
    while True:
        length, blocking_index, final_value = 1.0, -1, 0.0
        for position in range(active.size[0]):
            j = active.columns[position]
            end = get_end(descent, j, descent.sign[j], step[position])
            if (beta[j] + length * step[position] - end) * step[position] > 0:
                length = max((end - beta[j]) / step[position], 0.0)
                blocking_index, final_value = position, end
        if blocking_index >= 0 and active.history_count[0]:
            active.history_count[0] = 0  # every leg must descend on one and the same quadratic
        else:
            for position in range(active.size[0]):
                beta[active.columns[position]] += length * step[position]
                residual[position] *= 1 - length
            if blocking_index < 0:
                return
            j = active.columns[blocking_index]
            beta[j], descent.is_active[j], descent.bound[j] = final_value, False, math.inf
            remove_column(active, blocking_index)
            residual[blocking_index] = residual[active.size[0]]
        find_step(active, residual, step)
