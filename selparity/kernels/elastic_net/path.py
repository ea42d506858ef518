"""The elastic net along a grid of lambdas, by an active-set method.

It minimises |y - Z b|^2 / 2 + sum(factors * (lasso * |b| + ridge * b^2 / 2)) for a y of unit
length. With the members' signs fixed that is a linear system: step towards its solution, drop a
slope that reaches 0 or a bound on the way, add columns whose gradient exceeds their penalty, and
repeat until the optimality conditions hold up to rounding.
"""

import math

import numpy as np

from selparity.core.arrays import Floats
from selparity.core.path_stop_rule import MIN_POINT_COUNT, PathStopRule
from selparity.kernels.elastic_net.active_set import (
    FACTORS,
    MARGIN,
    RESIDUAL,
    SCRATCH,
    SIGNS,
    SLOPES,
    STEP,
    ActiveSet,
    allocate_active_set,
    discard_member,
    extend_inverse,
    remove_member,
    solve_step,
)
from selparity.kernels.elastic_net.design import (
    HELD,
    LASSO_FACTOR,
    LOWER,
    UNIT,
    UPPER,
    GramDesign,
    allocate_design,
    compute_member_products,
    compute_violation,
    hold_column,
    update_gradient,
)
from selparity.kernels.elastic_net.standardise import LENGTH, WITH_Y
from selparity.kernels.jit import njit_cached, njit_inline
from selparity.kernels.literals import ZERO
from selparity.kernels.path_stop import should_stop_path
from selparity.kernels.polling import check_interrupt, report_progress
from selparity.kernels.simd import add_multiple, clear_row, compute_padded_dot, set_multiple

FINISHED, CAPACITY_EXCEEDED, NOT_CONVERGED = range(3)
_TOLERANCE = 1e-12
_COARSE_TOLERANCE = 1e-3  # of the squared residual: enough while the members may still change
_SHIFT_RANGE = 1.3
_MAX_ITERATIONS_PER_FACTOR = 5


@njit_cached
def solve_path(
    matrix: Floats,
    wide: bool,
    moments: Floats,
    factors: Floats,
    constraints: Floats,
    alpha: float,
    lambdas: Floats,
    stop_rule: PathStopRule,
    capacity: int,
) -> tuple[Floats, Floats, int]:
    """Return the standardised slopes and the fraction explained at each lambda, and the outcome.

    The outcome is CAPACITY_EXCEEDED once the path needs more than `capacity` members.
    `allocate_design` describes `constraints`.
    """
    design, active = (
        allocate_design(matrix, wide, moments[LENGTH], factors, constraints),
        allocate_active_set(capacity),
    )
    slopes, explained = np.zeros((len(lambdas), len(factors))), np.zeros(len(lambdas))
    size, shift, iterations = ZERO, math.inf, 0
    for index in range(len(lambdas)):
        report_progress(index / len(lambdas))
        lasso, ridge = lambdas[index] * alpha, lambdas[index] * (1 - alpha)
        is_stale = shift > _SHIFT_RANGE * ridge and iterations > _MAX_ITERATIONS_PER_FACTOR
        if is_stale or shift > 100 * ridge:
            shift = ridge / _SHIFT_RANGE if len(lambdas) > 1 else ridge
            size = _recompute_factor(design, active, size, shift)
        size, iterations, outcome = _solve_at_lambda(design, active, size, lasso, ridge, shift)
        if outcome != FINISHED:
            return slopes[:index], explained[:index], outcome
        df = 0
        for j in range(len(factors) if design.is_bounded else 0):
            slopes[index, j] = design.columns[HELD, j]
            explained[index] += slopes[index, j] * (moments[WITH_Y, j] + design.gradient[j])
            df += slopes[index, j] != 0
        for i in range(size):
            j = active.members[i]
            slopes[index, j] = active.vectors[SLOPES, i]
            explained[index] += slopes[index, j] * (moments[WITH_Y, j] + design.gradient[j])
            df += slopes[index, j] != 0
        is_too_large = df > stop_rule.max_df and index + 1 >= MIN_POINT_COUNT
        if is_too_large or should_stop_path(stop_rule, explained, index):
            return slopes[: index + 1], explained[: index + 1], FINISHED
    return slopes, explained, FINISHED


@njit_inline
def _solve_at_lambda(
    design: GramDesign,
    active: ActiveSet,
    size: int,
    lasso: float,
    ridge: float,
    shift: float,
) -> tuple[int, int, int]:
    """Return the new size, the most iterations that a step took, and the outcome."""
    slopes = active.vectors[SLOPES]
    iterations, has_no_violators = 0, False
    for _ in range(200 + 20 * len(active.members)):
        check_interrupt((size + 8) * len(design.limits) + design.wide * design.matrix.size // 4)
        slack = _TOLERANCE * (1 + math.sqrt(compute_padded_dot(slopes, slopes, size)))
        squares = _fill_residual(design, active, size, lasso, ridge)
        tolerance = max(slack**2 / 4, 0.0 if has_no_violators else _COARSE_TOLERANCE * squares)
        size, step_iterations = _take_newton_steps(design, active, size, ridge - shift, tolerance)
        iterations = max(iterations, step_iterations)
        count = update_gradient(design, active.members, slopes, size, lasso, ridge, slack)
        has_no_violators = count == 0
        optimal = _fill_residual(design, active, size, lasso, ridge) <= slack**2 * (1 + size)
        if has_no_violators and optimal:
            return size, iterations, FINISHED
        if not has_no_violators:
            if size == len(active.members) - MARGIN:
                return size, iterations, CAPACITY_EXCEEDED
            size = _add_violators(design, active, size, count, lasso, ridge, shift, optimal)
    return size, iterations, NOT_CONVERGED


@njit_inline
def _fill_residual(
    design: GramDesign, active: ActiveSet, size: int, lasso: float, ridge: float
) -> float:
    """Compute each member's optimality residual, and return the sum of squares."""
    vectors = active.vectors
    for i in range(size):
        penalty_gradient = vectors[FACTORS, i] * (
            lasso * vectors[SIGNS, i] + ridge * vectors[SLOPES, i]
        )
        vectors[RESIDUAL, i] = design.gradient[active.members[i]] - penalty_gradient
    return compute_padded_dot(vectors[RESIDUAL], vectors[RESIDUAL], size)


@njit_inline
def _take_newton_steps(
    design: GramDesign, active: ActiveSet, size: int, excess: float, tolerance: float
) -> tuple[int, int]:
    """Take Newton steps, dropping members at 0 or a bound, until one can be taken in full."""
    vectors = active.vectors
    slopes, residual, previous = vectors[SLOPES], vectors[RESIDUAL], vectors[SCRATCH]
    while True:
        set_multiple(previous, 1.0, residual, size)
        iterations = solve_step(active, size, excess, tolerance)
        position, length = _find_first_blocked(design, active, size)
        add_multiple(slopes, slopes, min(length, 1.0), vectors[STEP], size)
        if length > 1:
            return size, iterations
        set_multiple(residual, length, residual, size)
        add_multiple(residual, residual, 1 - length, previous, size)
        size = _drop_member(design, active, size, position)


@njit_inline
def _get_end(design: GramDesign, column: int, sign: float, step: float) -> float:
    """Return the value at which a slope that moves along `step` leaves the active set."""
    return 0.0 if sign * step < 0 else design.columns[UPPER if step > 0 else LOWER, column]


@njit_inline
def _find_first_blocked(design: GramDesign, active: ActiveSet, size: int) -> tuple[int, float]:
    """Return the member that the step first takes to its end, and at what multiple of the step."""
    position, length, vectors = ZERO, math.inf, active.vectors
    for i in range(size):
        end = _get_end(design, active.members[i], vectors[SIGNS, i], vectors[STEP, i])
        speed, distance = abs(vectors[STEP, i]), abs(end - vectors[SLOPES, i])
        if speed * length > distance:
            position, length = i, distance / speed
    return position, length


@njit_inline
def _drop_member(design: GramDesign, active: ActiveSet, size: int, position: int) -> int:
    column, vectors = active.members[position], active.vectors
    design.limits[column] = design.columns[LASSO_FACTOR, column]
    hold_column(
        design, column, _get_end(design, column, vectors[SIGNS, position], vectors[STEP, position])
    )
    remove_member(active, size, position)
    return size - 1


@njit_inline
def _add_violators(
    design: GramDesign,
    active: ActiveSet,
    size: int,
    count: int,
    lasso: float,
    ridge: float,
    shift: float,
    optimal: bool,
) -> int:
    """Add the largest violators; many smaller violations vanish once those are active."""
    max_violation = 0.0
    for column in design.violators[:count]:
        max_violation = max(max_violation, compute_violation(design, column, lasso, ridge))
    first, max_size = size, min(size + 8 + size // 2, len(active.members) - MARGIN)
    for column in design.violators[:count]:
        if size < max_size and compute_violation(design, column, lasso, ridge) >= max_violation / 4:
            if _append_member(design, active, size, column, lasso, shift):
                size += 1
            elif size == first and optimal:
                return _exchange_member(design, active, size, column, lasso, shift)
    return size


@njit_inline
def _append_member(
    design: GramDesign,
    active: ActiveSet,
    size: int,
    column: int,
    lasso: float,
    shift: float,
) -> bool:
    unit = design.columns[UNIT, column]
    if not _border_factor(design, active, size, column, shift * design.limits[column] * unit):
        return False
    active.members[size], active.vectors[FACTORS, size] = column, design.limits[column] * unit
    active.vectors[SIGNS, size] = _get_entry_sign(design, column, lasso) / unit
    active.vectors[SLOPES, size] = design.columns[HELD, column]
    hold_column(design, column, 0.0)
    design.limits[column] = math.inf
    return True


@njit_inline
def _get_entry_sign(design: GramDesign, column: int, lasso: float) -> float:
    """Return the sign that a column's slope keeps as a member; 0 without a lasso penalty."""
    held = design.columns[HELD, column]
    sign = math.copysign(1.0, held if held != 0 else design.gradient[column])
    return sign if lasso * design.limits[column] > 0 else 0.0


@njit_inline
def _border_factor(
    design: GramDesign, active: ActiveSet, size: int, column: int, extra: float
) -> bool:
    products = active.vectors[SCRATCH]
    compute_member_products(design, column, active.members, size, products)
    return extend_inverse(active, size, products, design.lengths[column] ** 2 + extra)


@njit_inline
def _exchange_member(
    design: GramDesign,
    active: ActiveSet,
    size: int,
    column: int,
    lasso: float,
    shift: float,
) -> int:
    """Replace a member by a column that the members span, if the same fit then costs less."""
    slopes, step = active.vectors[SLOPES], active.vectors[STEP]
    held = design.columns[HELD, column]
    direction = math.copysign(1.0, -held if held != 0 else design.gradient[column])
    set_multiple(step, -direction, step, size)
    position, length = _find_first_blocked(design, active, size)
    end = _get_end(design, column, _get_entry_sign(design, column, lasso), direction)
    length = min(length, abs(end - held))
    if lasso == 0 or not length < 1e6:  # the violation is rounding error
        design.limits[column] = math.inf
        return size
    add_multiple(slopes, slopes, length, step, size)
    if length == abs(end - held):  # the column reaches its own end before any member does
        hold_column(design, column, end)
        return size
    size = _drop_member(design, active, size, position)
    if not _append_member(design, active, size, column, lasso, shift):
        return size
    slopes[size] += direction * length
    return size + 1


@njit_inline
def _recompute_factor(design: GramDesign, active: ActiveSet, size: int, shift: float) -> int:
    for i in range(size):
        clear_row(active.inverse[i], i + 1)
    position = ZERO
    while position < size:
        column, factor = active.members[position], active.vectors[FACTORS, position]
        if _border_factor(design, active, position, column, shift * factor):
            position += 1
        else:
            design.limits[column] = design.columns[LASSO_FACTOR, column]
            discard_member(active, size, position)
            size -= 1
    return size
