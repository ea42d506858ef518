"""The multinomial elastic net at one lambda, by quasi-Newton steps on an active set.

The steps move all classes at once. Cycling over the classes, as glmnet does, converges slowly
wherever two classes are separated from the others.
"""

import math
from typing import NamedTuple

from selparity.core.arrays import Flags, Floats, Ints
from selparity.core.fits import Status
from selparity.kernels.jit import njit_borrowing, njit_inline, njit_internal
from selparity.kernels.likelihood.active_set import (
    ActiveSet,
    append_column,
    find_step,
    record_step,
    remove_column,
    set_inverse,
    solve_border,
)
from selparity.kernels.likelihood.columns import compute_dot, project_columns
from selparity.kernels.likelihood.descent import decompose_score
from selparity.kernels.multinomial.softmax import (
    Softmax,
    compute_information,
    evaluate_loss,
    multiply_information,
    project_coefficients,
)

OK, CAPACITY_EXCEEDED = int(Status.OK), -1
_NO_CONVERGENCE = int(Status.NO_CONVERGENCE)

_ROUNDING = 1e-10  # a gradient must exceed its penalty by this fraction
_MAX_ITERATIONS = 2000
_MAX_HALVINGS = 60
_STEPS_WITH_EXACT_INVERSE = 3
_SAFE_STEP = 1e-4  # over a shorter step, the objective's change may be rounding
_MAX_SHORTENED_STEP = 10.0  # where probabilities are nearly 0 or 1, a step can be 1e100
_NEGLIGIBLE_GAIN = 1e-26
_REGULAR, _SINGULAR, _EXCHANGED = range(3)


class ClassDescent(NamedTuple):
    model: Softmax
    active: ActiveSet  # its `columns` are coefficients
    loss: Floats  # one value
    extra_steps: Floats  # one value: the steps that an exact inverse would have saved
    # For each coefficient; the objective is loss + lambda * sum(lasso |b| + ridge b^2 / 2):
    lasso: Floats
    ridge: Floats
    beta: Floats
    sign: Floats  # 0 if inactive, or without a lasso penalty
    gradient: Floats  # of the log-likelihood; current for the active coefficients
    bound: Floats  # on an inactive coefficient's absolute gradient
    origin: Floats  # `beta` before the last step
    is_active: Flags
    # For each column:
    lengths: Floats
    candidates: Ints  # scratch
    candidate_gradients: Floats  # scratch
    # For each position in the active set:
    residual: Floats  # the objective's negative gradient
    previous_residual: Floats
    step: Floats
    products: Floats  # scratch
    # For each class and row:
    anchor: Floats  # the probabilities at which the active set's inverse is exact
    bounded_score: Floats  # the score for which `bound` holds
    per_row: Floats  # scratch


@njit_borrowing
def update_gradients(descent: ClassDescent) -> None:
    """Recompute the loss and the active gradients from `beta`."""
    model, coefficients = descent.model, descent.active.columns[: descent.active.size[0]]
    descent.loss[0] = evaluate_loss(model, coefficients, descent.beta)
    project_coefficients(model, coefficients, model.score, descent.products)
    for position in range(len(coefficients)):
        descent.gradient[coefficients[position]] = descent.products[position]


@njit_internal
def rebuild_inverse(descent: ClassDescent, lambda_: float, coupled_count: int) -> None:
    """Make the inverse exact at the current point, for the first `coupled_count` positions.

    The later ones get their ridge penalty alone, which must outweigh their information.
    """
    active, probabilities = descent.active, descent.model.probabilities
    for k in range(probabilities.shape[0]):
        for i in range(probabilities.shape[1]):
            descent.anchor[k, i] = probabilities[k, i]
    matrix = compute_information(descent.model, active.columns[:coupled_count])
    for position in range(len(matrix)):
        matrix[position, position] += lambda_ * descent.ridge[active.columns[position]]
    set_inverse(active, matrix)
    for position in range(coupled_count, active.size[0]):
        for other in range(position):
            active.inverse[position, other] = active.inverse[other, position] = 0.0
        active.inverse[position, position] = 1 / (lambda_ * descent.ridge[active.columns[position]])
    descent.extra_steps[0] = 0.0


@njit_internal
def solve_at_lambda(descent: ClassDescent, lambda_: float, tolerance: float) -> int:
    """Descend until the next step, left in `descent.step`, is within `tolerance`.

    At `lambda_ = 0`, only the unpenalised coefficients enter. Return a status.
    """
    active, extra_steps = descent.active, descent.extra_steps
    objective = _compute_objective(descent, lambda_)
    for step_count in range(_MAX_ITERATIONS):
        if step_count and extra_steps[0] > _estimate_rebuild_cost(descent):
            rebuild_inverse(descent, lambda_, active.size[0])
        find_step(active, descent.residual, descent.step)
        has_converged = _is_step_negligible(descent, tolerance)
        if has_converged or step_count == 1:
            previous_size = active.size[0]
            outcome = _add_violators(descent, lambda_)
            is_singular = outcome == _SINGULAR
            if active.size[0] == len(descent.step):
                return CAPACITY_EXCEEDED
            if outcome == _EXCHANGED:
                rebuild_inverse(descent, lambda_, active.size[0])
                objective = _compute_objective(descent, lambda_)
                find_step(active, descent.residual, descent.step)
                has_converged = False
            elif active.size[0] > previous_size:
                find_step(active, descent.residual, descent.step)
                has_converged = _is_step_negligible(descent, tolerance) and not is_singular
                extra_steps[0] = math.inf if is_singular else extra_steps[0]
        if has_converged:
            return OK
        objective = _take_step(descent, lambda_, objective)
        extra_steps[0] += step_count >= _STEPS_WITH_EXACT_INVERSE
    return _NO_CONVERGENCE


@njit_inline
def _compute_objective(descent: ClassDescent, lambda_: float) -> float:
    """Return the objective, and set `residual`."""
    objective = descent.loss[0]
    for position in range(descent.active.size[0]):
        c = descent.active.columns[position]
        lasso = lambda_ * descent.lasso[c] * descent.sign[c]
        ridge = lambda_ * descent.ridge[c] * descent.beta[c]
        descent.residual[position] = descent.gradient[c] - lasso - ridge
        objective += (lasso + ridge / 2) * descent.beta[c]
    return float(objective)


@njit_inline
def _estimate_rebuild_cost(descent: ClassDescent) -> float:
    """Return the cost of an exact inverse, in steps."""
    size, (class_count, n) = descent.active.size[0], descent.anchor.shape
    step_cost = 2 * n * size + 15 * n * class_count + 2 * size**2
    return float(1 + (n * size**2 / 3 + size**3) / step_cost)


@njit_inline
def _is_step_negligible(descent: ClassDescent, tolerance: float) -> bool:
    step = descent.step[: descent.active.size[0]]
    for position in range(len(step)):
        if not abs(step[position]) <= tolerance:
            return abs(compute_dot(step, descent.residual)) < _NEGLIGIBLE_GAIN
    return True


@njit_borrowing
def _add_violators(descent: ClassDescent, lambda_: float) -> int:
    """Add the coefficients that would lower the objective, while the active set has capacity.

    Return _SINGULAR if this stopped at a nearly dependent one, which must first replace another,
    and _EXCHANGED if it stopped at one that has replaced another, which invalidates the inverse.
    """
    model, candidates, class_count = descent.model, descent.candidates, len(descent.anchor)
    for k in range(class_count):
        multiple, remainder = decompose_score(model.score[k], descent.bounded_score[k])
        count = 0
        for j in range(len(candidates)):
            c = j * class_count + k
            descent.bound[c] = multiple * descent.bound[c] + remainder * descent.lengths[j]
            candidates[count] = j
            count += (not descent.is_active[c]) & (descent.bound[c] >= lambda_ * descent.lasso[c])
        gradients = descent.candidate_gradients
        project_columns(model.vectors, candidates[:count], model.score[k], gradients)
        for index in range(count):
            c = candidates[index] * class_count + k
            descent.gradient[c], descent.bound[c] = gradients[index], abs(gradients[index])
            is_held = lambda_ == 0 and descent.lasso[c] + descent.ridge[c] > 0
            if is_held or not descent.bound[c] > lambda_ * descent.lasso[c] * (1 + _ROUNDING):
                continue
            if descent.active.size[0] == len(descent.step):
                return _REGULAR
            if not _is_last_class(descent, c):
                if _try_add_coefficient(descent, lambda_, c):
                    return _SINGULAR
            elif _shift_column(descent, c):
                return _EXCHANGED
    return _REGULAR


@njit_inline
def _is_last_class(descent: ClassDescent, coefficient: int) -> bool:
    """Return whether `coefficient` would make the information singular.

    Adding a constant to a column's coefficients in all classes leaves the likelihood unchanged.
    """
    class_count, active_count = len(descent.anchor), 0
    first = descent.model.column_indices[coefficient] * class_count
    for c in range(first, first + class_count):
        active_count += descent.is_active[c]
    return bool(active_count == class_count - 1 and descent.ridge[coefficient] == 0)


@njit_inline
def _shift_column(descent: ClassDescent, entering: int) -> bool:
    """Shift a column until `entering` replaces an active class, if that lowers the penalty."""
    class_count, beta, sign = len(descent.anchor), descent.beta, descent.sign
    first, sign_sum = descent.model.column_indices[entering] * class_count, 0.0
    for c in range(first, first + class_count):
        sign_sum += sign[c] * descent.is_active[c]
    if abs(sign_sum) <= 1:
        return False
    leaving, shift = entering, math.inf
    for c in range(first, first + class_count):
        if descent.is_active[c] and sign[c] * sign_sum > 0 and abs(beta[c]) < abs(shift):
            leaving, shift = c, beta[c]
    for c in range(first, first + class_count):
        beta[c] -= shift
    for position in range(descent.active.size[0]):
        if descent.active.columns[position] == leaving:
            descent.active.columns[position] = entering
    descent.is_active[entering], sign[entering] = True, -sign[leaving]
    descent.is_active[leaving], descent.bound[leaving] = False, math.inf
    return True


@njit_inline
def _try_add_coefficient(descent: ClassDescent, lambda_: float, c: int) -> bool:
    """Add `c` unless the others' next step satisfies it; return whether it is nearly dependent."""
    model, active, size = descent.model, descent.active, descent.active.size[0]
    products, gradient = descent.products[:size], descent.gradient[c]
    multiply_information(model, descent.anchor, c, descent.per_row)
    project_coefficients(model, active.columns[:size], descent.per_row, products)
    solve_border(active, products)
    sign = math.copysign(1.0, gradient) if descent.lasso[c] > 0 else 0.0
    residual = gradient - lambda_ * descent.lasso[c] * sign
    remainder = residual - compute_dot(descent.residual[:size], active.solved)
    threshold = _ROUNDING * abs(gradient) + (0.0 if lambda_ else 1e-14)
    if not (remainder * sign if sign else abs(remainder)) > threshold:
        return False
    descent.sign[c], descent.is_active[c], descent.residual[size] = sign, True, residual
    vector, own = model.vectors[model.column_indices[c]], descent.per_row[model.class_indices[c]]
    return append_column(active, c, products, compute_dot(vector, own) + lambda_ * descent.ridge[c])


@njit_borrowing
def _take_step(descent: ClassDescent, lambda_: float, objective: float) -> float:
    """Take the step, halved until the objective does not rise; return the new objective."""
    active, beta, size = descent.active, descent.beta, descent.active.size[0]
    length, is_whole = 0.0, True
    for position in range(size):
        descent.origin[active.columns[position]] = beta[active.columns[position]]
        descent.previous_residual[position] = descent.residual[position]
    while _advance_to_sign_change(descent):
        find_step(active, descent.residual, descent.step)
    for c in active.columns[:size]:
        length = max(length, abs(beta[c] - descent.origin[c]))
    for _ in range(_MAX_HALVINGS):
        update_gradients(descent)
        new_objective = _compute_objective(descent, lambda_)
        if new_objective <= objective or length < _SAFE_STEP:
            break
        # The dropped coefficients return, so the inverse must be rebuilt.
        active.size[0], descent.extra_steps[0], is_whole = size, math.inf, False
        share = min(0.5, _MAX_SHORTENED_STEP / length)
        length *= share
        for c in active.columns[:size]:
            beta[c] = descent.origin[c] + share * (beta[c] - descent.origin[c])
            descent.is_active[c] = True
    if is_whole and active.size[0] == size:
        record_step(active, descent.step[:size], descent.previous_residual, descent.residual)
    return new_objective


@njit_inline
def _advance_to_sign_change(descent: ClassDescent) -> bool:
    """Follow `step` until a coefficient reaches 0, and drop it; return whether one did."""
    active, beta, step, residual = descent.active, descent.beta, descent.step, descent.residual
    fraction, blocking = 1.0, -1
    for position in range(active.size[0]):
        c = active.columns[position]
        if descent.sign[c] * (beta[c] + fraction * step[position]) < 0:
            fraction, blocking = max(-beta[c] / step[position], 0.0), position
    if blocking >= 0 and active.history_count[0]:
        active.history_count[0] = 0  # all segments must descend on one quadratic
        return True
    for position in range(active.size[0]):
        beta[active.columns[position]] += fraction * step[position]
        residual[position] *= 1 - fraction
    if blocking >= 0:
        c = active.columns[blocking]
        beta[c], descent.is_active[c], descent.bound[c] = 0.0, False, math.inf
        remove_column(active, blocking)
        residual[blocking] = residual[active.size[0]]
    return blocking >= 0
