"""A quadratic model of the log-likelihood of the working set."""

import math
from typing import NamedTuple

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.kernels.jit import (
    njit_borrowing_vectorised,
    njit_inline,
    njit_internal,
)
from selparity.kernels.likelihood.columns import (
    compute_dot,
)
from selparity.kernels.simd import allocate_padded

# Indices into `Model.counts`. FACTOR_SIZE is 0 if the factor is out of date.
MEMBER_COUNT, SLOT_COUNT, FACTOR_SIZE, SWEEP_COUNT = range(4)


class Model(NamedTuple):
    """The working set. A *member* is a group that has entered; each of its columns has a *slot*."""

    counts: Ints
    groups: Ints  # by member, increasing; so are the next four
    first_slots: Ints
    sizes: Ints
    pieces: Ints
    multipliers: Floats
    columns: Ints  # by slot; so are the next five
    coefficients: Floats
    gradient: Floats  # the model's mean score at `coefficients`
    origin: Floats  # the coefficients at which `minimise_model` started
    gram: Floats
    hessian: Floats
    factor: Floats  # of the penalised Hessian of `factor_slots`
    factor_slots: Ints
    changed_slots: Ints  # scratch
    trial_factor: Floats  # scratch
    scratch: Floats


@njit_internal
def allocate_model(capacity: int, is_least_squares: bool) -> Model:
    """Return an empty model whose arrays of floats are padded with zeros."""
    integers, floats = np.zeros((7, capacity), np.int64), allocate_padded(4, capacity)
    gram = allocate_padded(capacity, capacity)
    hessian = gram if is_least_squares else allocate_padded(capacity, capacity)
    return Model(
        np.zeros(4, np.int64), integers[0], integers[1], integers[2], integers[3], floats[0],
        integers[4], floats[1], floats[2], floats[3], gram, hessian,
        np.empty((capacity, capacity)), integers[5], integers[6],
        np.empty((capacity, capacity)), allocate_padded(4, capacity),
    )  # fmt: skip


@njit_inline
def compute_norm(values: Floats, first: int, size: int) -> float:
    if size == 1:
        return abs(float(values[first]))
    squares = 0.0
    for slot in range(first, first + size):
        squares += values[slot] ** 2
    return math.sqrt(squares)


@njit_borrowing_vectorised
def compute_predictor_distance(model: Model, one: Floats, other: Floats) -> float:
    """Return the root mean square difference of the linear predictors of two coefficient sets."""
    count, total = model.counts[SLOT_COUNT], 0.0
    difference = model.scratch[0, :count]
    for slot in range(count):
        difference[slot] = one[slot] - other[slot]
    for slot in range(count):
        if difference[slot]:
            total += difference[slot] * compute_dot(difference, model.gram[slot])
    return math.sqrt(abs(total))
