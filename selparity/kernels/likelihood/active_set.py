"""The columns that a penalised fit moves, with an approximate inverse of their information.

The inverse is exact at some earlier point, and the latest steps correct it (L-BFGS). It only
steers: the optimum is judged by the true gradient.
"""

import math
from typing import NamedTuple

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.kernels.jit import (
    njit_borrowing,
    njit_borrowing_vectorised,
    njit_inline,
    njit_inline_vectorised,
    njit_internal,
)
from selparity.kernels.likelihood.columns import (
    add_multiple,
    compute_dot,
    factorise_cholesky,
    project_columns,
)
from selparity.kernels.literals import ZERO
from selparity.kernels.polling import check_interrupt

_HISTORY_SIZE = 8
# A column that the others explain gets this pivot. Its steps are then long, and end where
# another coefficient reaches 0 and leaves the set.
_MIN_PIVOT = 1e-11
_SMALL_PIVOT = 1e-6
_MIN_CHOLESKY_PIVOT = 1e-13


class ActiveSet(NamedTuple):
    """Arrays are indexed by position in `columns`."""

    size: Ints  # one value
    columns: Ints
    inverse: Floats
    positions: Ints  # 0, 1, 2, ...
    history_count: Ints  # one value: the steps since the memory was cleared
    steps: Floats  # (memory, capacity)
    changes: Floats  # of the gradient, over each step
    curvatures: Floats  # step times change
    multipliers: Floats  # scratch, for each stored step
    solved: Floats  # scratch


@njit_internal
def allocate_active_set(capacity: int) -> ActiveSet:
    active = ActiveSet(
        np.empty(1, np.int64),
        np.empty(capacity, np.int64),
        np.empty((capacity, capacity)),
        np.empty(capacity, np.int64),
        np.empty(1, np.int64),
        np.empty((_HISTORY_SIZE, capacity)),
        np.empty((_HISTORY_SIZE, capacity)),
        np.empty(_HISTORY_SIZE),
        np.empty(_HISTORY_SIZE),
        np.empty(capacity),
    )
    active.size[0] = active.history_count[0] = 0
    for position in range(capacity):
        active.positions[position] = position
    return active


@njit_borrowing
def set_inverse(active: ActiveSet, matrix: Floats) -> None:
    """Invert the lower triangle of `matrix`, which is overwritten, and clear the stored steps.

    Unlike `append_column`, a Cholesky factor stays positive definite at any condition number.
    """
    count, inverse = len(matrix), active.inverse
    buffer = active.solved[:count]
    for j in range(count):
        buffer[j] = max(_MIN_CHOLESKY_PIVOT * matrix[j, j], 1e-100)
    factorise_cholesky(matrix, buffer)
    for j in range(count):
        matrix[j, j] = matrix[j, j] or 1 / math.sqrt(buffer[j])
        for k in range(j + 1, count):
            matrix[j, k] = 0.0
    # Two rows at a time. If `count` is odd, row 0 stands alone.
    for j in range(count % 2, count, 2):  # invert the factor in place
        one, two = matrix[j], matrix[j + 1]
        _combine_rows(matrix, ZERO, one[:j], two[:j], inverse[0][:j], inverse[1][:j])
        for k in range(j):
            one[k] = -one[j] * inverse[0, k]
            two[k] = -two[j + 1] * (inverse[1, k] + two[j] * one[k])
        two[j] *= -two[j + 1] * one[j]
    if count % 2:
        inverse[0, 0] = 0.0
        for k in range(count):
            inverse[0, 0] += matrix[k, 0] ** 2
    for j in range(count % 2, count, 2):
        one, two = active.steps[0][:count], active.steps[1][:count]  # scratch, as they are cleared
        for k in range(j, count):
            one[k], two[k] = matrix[k, j], matrix[k, j + 1]
        _combine_rows(matrix, j, one, two, inverse[j][: j + 2], inverse[j + 1][: j + 2])
        for k in range(j):
            inverse[k, j], inverse[k, j + 1] = inverse[j, k], inverse[j + 1, k]
    active.history_count[0] = 0


@njit_borrowing_vectorised
def _combine_rows(
    triangle: Floats, first: int, one: Floats, two: Floats, out_one: Floats, out_two: Floats
) -> None:
    """Combine the rows of a lower triangle from `first` on, by the factors `one` and by `two`."""
    check_interrupt(2 * len(out_one) * (len(one) - first))
    for i in range(len(out_one)):
        out_one[i] = out_two[i] = 0.0
    head = first + (len(one) - first) % 4
    for k in range(first, head):
        length = min(len(out_one), k + 1)
        add_multiple(one[k], triangle[k][:length], out_one)
        add_multiple(two[k], triangle[k][:length], out_two)
    for k in range(head, len(one), 4):
        ra, rb, rc, rd = triangle[k], triangle[k + 1], triangle[k + 2], triangle[k + 3]
        a, b, c, d = one[k], one[k + 1], one[k + 2], one[k + 3]
        e, f, g, h = two[k], two[k + 1], two[k + 2], two[k + 3]
        for i in range(min(len(out_one), k + 4)):
            w, x, y, z = ra[i], rb[i], rc[i], rd[i]
            out_one[i] += a * w + b * x + c * y + d * z
            out_two[i] += e * w + f * x + g * y + h * z


@njit_inline
def solve_border(active: ActiveSet, products: Floats) -> None:
    """Set `solved` to the inverse times a new column's products with the active ones."""
    project_columns(active.inverse, active.positions[: len(products)], products, active.solved)


@njit_borrowing
def append_column(active: ActiveSet, column: int, products: Floats, diagonal: float) -> bool:
    """Add a column, after `solve_border`; `diagonal` is its product with itself.

    Return whether the others nearly explain it, which costs the inverse most of its digits.
    """
    count, inverse, solved = len(products), active.inverse, active.solved
    pivot = max(diagonal - compute_dot(products, solved), _MIN_PIVOT * diagonal, 1e-100)
    _add_outer(inverse, solved[:count], 1 / pivot)
    for position in range(count):
        inverse[position, count] = inverse[count, position] = -solved[position] / pivot
    inverse[count, count] = 1 / pivot
    for slot in range(min(active.history_count[0], _HISTORY_SIZE)):
        active.steps[slot, count] = 0.0
        active.changes[slot, count] = compute_dot(products, active.steps[slot])
    active.columns[count], active.size[0] = column, count + 1
    return pivot < _SMALL_PIVOT * diagonal


@njit_inline
def remove_column(active: ActiveSet, position: int) -> None:
    """Swap a column with the last, and leave it just beyond `size`."""
    last, inverse, solved, columns = (
        active.size[0] - 1,
        active.inverse,
        active.solved,
        active.columns,
    )
    for other in range(last + 1):
        solved[other] = inverse[position, other]
    _add_outer(inverse, solved[: last + 1], -1 / solved[position])
    for other in range(last):
        value = inverse[last, last if other == position else other]
        inverse[position, other] = inverse[other, position] = value
    columns[position], columns[last] = columns[last], columns[position]
    active.size[0], active.history_count[0] = last, 0


@njit_inline_vectorised
def _add_outer(matrix: Floats, vector: Floats, factor: float) -> None:
    for j in range(len(vector)):
        scaled = factor * vector[j]
        for k in range(len(vector)):
            matrix[j, k] += scaled * vector[k]


@njit_inline
def record_step(active: ActiveSet, step: Floats, before: Floats, after: Floats) -> None:
    """Keep a step, with the negative gradients on either side of it."""
    curvature = compute_dot(step, before) - compute_dot(step, after)
    if not curvature > 0:
        return
    slot = active.history_count[0] % _HISTORY_SIZE
    for position in range(len(step)):
        active.steps[slot, position] = step[position]
        active.changes[slot, position] = before[position] - after[position]
    active.curvatures[slot] = curvature
    active.history_count[0] += 1


@njit_borrowing
def find_step(active: ActiveSet, residual: Floats, step: Floats) -> None:
    """Set `step` to the corrected inverse times `residual`, the negative gradient."""
    count, newest = active.size[0], active.history_count[0] - 1
    oldest, rest = max(newest + 1 - _HISTORY_SIZE, 0), active.solved[:count]
    for position in range(count):
        rest[position] = residual[position]
    for index in range(newest, oldest - 1, -1):
        slot = index % _HISTORY_SIZE
        multiplier = active.multipliers[slot] = (
            compute_dot(rest, active.steps[slot]) / active.curvatures[slot]
        )
        add_multiple(-multiplier, active.changes[slot][:count], rest)
    project_columns(active.inverse, active.positions[:count], rest, step)
    for index in range(oldest, newest + 1):
        slot = index % _HISTORY_SIZE
        multiplier = compute_dot(step[:count], active.changes[slot]) / active.curvatures[slot]
        add_multiple(active.multipliers[slot] - multiplier, active.steps[slot][:count], step)
