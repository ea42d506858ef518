"""The quasi-Newton direction of the dual, as a fall in the rows' scores.

For each class, the Hessian is the inverse curvatures on the diagonal, plus the outer products of
the columns in the model over their ridge penalties. Its Cholesky factor is from some earlier
point, and the latest steps correct it (L-BFGS). The scores must stay orthogonal to the unpenalised
columns and, with several classes, sum to 0 in each row.
"""

import math
from typing import NamedTuple

from selparity.core.arrays import Floats, Ints
from selparity.kernels.dual.state import DualProblem, DualState
from selparity.kernels.jit import njit_borrowing, njit_inline, njit_inline_vectorised
from selparity.kernels.likelihood.columns import add_multiple, compute_dot, solve_cholesky
from selparity.kernels.likelihood.state import multiply_information
from selparity.kernels.literals import NO, YES

MIN_CURVATURE = 1e-100
_MAX_CURVATURE_RATIO = 4.0


class InverseHessian(NamedTuple):
    """`factors` are as `solve_cholesky` takes them.

    There is one for each class and, with several, one of the sum of the classes' inverses.
    """

    factors: Floats
    variances: Floats  # the inverse curvatures in the factors
    covariance: Floats  # (n, n): the inverse information of a Cox model's rows; otherwise empty
    scratch: Floats  # (2, n)
    free_images: Floats  # for each of `free_basis`: the direction that changes its score by 1
    # The latest steps:
    history_count: Ints  # one value
    steps: Floats
    changes: Floats  # of the mismatch, over each step
    curvatures: Floats  # step times change
    multipliers: Floats  # scratch


@njit_borrowing
def set_free_images(problem: DualProblem, state: DualState, inverse: InverseHessian) -> None:
    """Complete `inverse`, once its factors are set."""
    for c in range(len(problem.free_basis)):
        image = inverse.free_images[c]
        for i in range(len(image)):
            image[i] = problem.free_basis[c, i]
        _apply_factors(inverse, image)
        restore_orthogonality(problem, state, inverse, image, c, NO)
        scale = 1 / compute_dot(image, problem.free_basis[c])
        for i in range(len(image)):
            image[i] *= scale


@njit_inline_vectorised
def has_curvature_drifted(state: DualState, inverse: InverseHessian) -> bool:
    """Return whether the factors would misjudge some row's step by more than a small multiple."""
    count = 0
    for i in range(len(state.curvature)):
        ratio = max(state.curvature[i], MIN_CURVATURE) * inverse.variances[i]
        count += (ratio > _MAX_CURVATURE_RATIO) | (ratio < 1 / _MAX_CURVATURE_RATIO)
    return count > 0


@njit_borrowing
def _apply_factors(inverse: InverseHessian, vector: Floats) -> None:
    n, totals, part = inverse.factors.shape[1], inverse.scratch[0], inverse.scratch[1]
    class_count = len(vector) // n
    for k in range(class_count):
        solve_cholesky(inverse.factors[k], vector[k * n : (k + 1) * n])
    if class_count == 1:
        return
    for i in range(n):
        totals[i] = 0.0
        for k in range(class_count):
            totals[i] += vector[k * n + i]
    solve_cholesky(inverse.factors[class_count], totals)
    for k in range(class_count):
        for i in range(n):
            part[i] = totals[i]
        solve_cholesky(inverse.factors[k], part)
        add_multiple(-1.0, part, vector[k * n : (k + 1) * n])


@njit_inline
def restore_orthogonality(
    problem: DualProblem, state: DualState, inverse: InverseHessian,
    direction: Floats, count: int, removes_score: bool,
) -> None:  # fmt: skip
    """Set the products of `direction` with `free_basis[:count]` to 0, or to the score's."""
    for c in range(count):
        target = compute_dot(problem.free_basis[c], state.score) if removes_score else 0.0
        excess = compute_dot(problem.free_basis[c], direction) - target
        add_multiple(-excess, inverse.free_images[c], direction)


@njit_borrowing
def find_direction(
    problem: DualProblem, state: DualState, inverse: InverseHessian, direction: Floats
) -> None:
    capacity, newest = len(inverse.steps), inverse.history_count[0] - 1
    oldest, free_count = max(newest + 1 - capacity, 0), len(problem.free_basis)
    for i in range(len(direction)):
        direction[i] = state.mismatch[i]
    for index in range(newest, oldest - 1, -1):
        slot = index % capacity
        product = compute_dot(direction, inverse.steps[slot])
        inverse.multipliers[slot] = product / inverse.curvatures[slot]
        add_multiple(-inverse.multipliers[slot], inverse.changes[slot], direction)
    _apply_factors(inverse, direction)
    restore_orthogonality(problem, state, inverse, direction, free_count, NO)
    for index in range(oldest, newest + 1):
        slot = index % capacity
        multiplier = compute_dot(direction, inverse.changes[slot]) / inverse.curvatures[slot]
        add_multiple(inverse.multipliers[slot] - multiplier, inverse.steps[slot], direction)
    restore_orthogonality(problem, state, inverse, direction, free_count, YES)


@njit_borrowing
def convert_direction(
    state: DualState, inverse: InverseHessian, direction: Floats, step: Floats
) -> None:
    """Set `step` to the change in the predictors that lowers the score by `direction`."""
    is_diagonal = len(inverse.covariance) == 0
    residual, scales = inverse.scratch[0], inverse.scratch[1]
    for i in range(len(step)):
        step[i] = direction[i] / max(state.curvature[i], MIN_CURVATURE) if is_diagonal else 0.0
    for _ in range(0 if is_diagonal else 2):  # an old inverse, rescaled, and one refinement
        multiply_information(state.partial_likelihood, step, residual)
        for i in range(len(step)):
            scales[i] = 1 / math.sqrt(state.curvature[i] * inverse.variances[i])
            residual[i] = (direction[i] - residual[i]) * scales[i]
        for i in range(len(step)):
            step[i] += scales[i] * compute_dot(inverse.covariance[i], residual)


@njit_inline
def record_step(state: DualState, inverse: InverseHessian, step: Floats, mismatch: Floats) -> None:
    """Keep a `step`, the fall in the score from the point with `mismatch`, which is overwritten."""
    add_multiple(-1.0, state.mismatch, mismatch)
    curvature, slot = compute_dot(step, mismatch), inverse.history_count[0] % len(inverse.steps)
    if curvature > 0:
        for i in range(len(step)):
            inverse.steps[slot, i], inverse.changes[slot, i] = step[i], mismatch[i]
        inverse.curvatures[slot] = curvature
        inverse.history_count[0] += 1
