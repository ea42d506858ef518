"""Sixteen single-precision floats as one value: a row of a matrix, and one cache line.

As in simd.py, kernels combine such values with `+`, `-`, `*` and `/`. Only numba's private API
compiles them, so a caller must check `IS_SUPPORTED` and have another route.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from selparity.kernels.deferral import call_with_compiler
from selparity.kernels.jit import njit_inline
from selparity.kernels.numba_mode import USES_PRIVATE_API

LANE_COUNT = 16
IS_SUPPORTED = USES_PRIVATE_API

Lanes = NDArray[Any]  # float32: one value, or a matrix with a value in each row


def load_lanes(matrix: Lanes, index: int) -> Lanes:
    row: Lanes = matrix[index].copy()
    return row


def store_lanes(matrix: Lanes, index: int, value: Lanes) -> None:
    matrix[index] = value


def fill_lanes(value: float) -> Lanes:
    return np.full(LANE_COUNT, value, np.float32)


def sum_lanes(value: Lanes) -> float:
    return float(value.sum())


def select_greater(left: Lanes, right: Lanes, if_greater: Lanes, otherwise: Lanes) -> Lanes:
    return np.where(left > right, if_greater, otherwise)


def is_any_greater(left: Lanes, right: Lanes) -> bool:
    return bool((left > right).any())


def find_lane_maximum(value: Lanes) -> float:
    return float(np.fmax.reduce(value))


def _register_primitives() -> None:
    if IS_SUPPORTED:
        from selparity.kernels.numba_internals import lower_vector_comparisons, lower_vectors

        lower_vectors("float32", LANE_COUNT, load_lanes, store_lanes, fill_lanes, sum_lanes)
        lower_vector_comparisons(select_greater, is_any_greater, find_lane_maximum)


call_with_compiler(_register_primitives)


@njit_inline
def select_maximum(left: Lanes, right: Lanes) -> Lanes:
    return select_greater(left, right, left, right)


@njit_inline
def select_minimum(left: Lanes, right: Lanes) -> Lanes:
    return select_greater(right, left, left, right)


@njit_inline
def compute_magnitude(value: Lanes) -> Lanes:
    return select_maximum(fill_lanes(0.0) - value, value)
