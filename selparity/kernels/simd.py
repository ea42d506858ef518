"""Eight floats as one value, which kernels add and multiply with `+`, `-` and `*`.

The compiler's own vectoriser is effective on long loops only, and path solvers spend their time on
rows of 10 to 50 numbers. Nothing checks bounds: rows must be contiguous, and padded with zeros to
a multiple of `LANES`. LLVM maps the type onto whatever registers the processor has; without the
compiler, or with plain `njit`, it is a numpy slice.
"""

import numpy as np

from selparity.core.arrays import Floats
from selparity.kernels.deferral import call_with_compiler
from selparity.kernels.jit import njit_inline, njit_internal
from selparity.kernels.numba_mode import USES_PRIVATE_API

LANES = 8


def load_vector(row: Floats, first: int) -> Floats:
    return row[first : first + LANES].copy()


def store_vector(row: Floats, first: int, value: Floats) -> None:
    row[first : first + LANES] = value


def broadcast_scalar(value: float) -> Floats:
    return np.full(LANES, value)


def sum_vector(value: Floats) -> float:
    return float(value.sum())


def _register_primitives() -> None:
    if USES_PRIVATE_API:
        from selparity.kernels.numba_internals import lower_vectors

        lower_vectors("float64", LANES, load_vector, store_vector, broadcast_scalar, sum_vector)
        return
    from numba.extending import register_jitable

    for primitive in (load_vector, store_vector, broadcast_scalar, sum_vector):
        register_jitable(primitive)


call_with_compiler(_register_primitives)


@njit_internal
def allocate_padded(rows: int, columns: int) -> Floats:
    """Return a matrix whose padded rows each start a cache line."""
    width = (columns + LANES - 1) // LANES * LANES
    memory = np.zeros(rows * width + LANES)
    first = -(np.int64(memory.ctypes.data) // 8) % LANES
    return memory[first : first + rows * width].reshape(rows, width)


@njit_inline
def compute_padded_dot(left: Floats, right: Floats, length: int) -> float:
    products = broadcast_scalar(0.0)
    for j in range(0, length, LANES):
        products += load_vector(left, j) * load_vector(right, j)
    return sum_vector(products)


@njit_inline
def add_multiple(out: Floats, base: Floats, multiplier: float, row: Floats, length: int) -> None:
    """Set `out`, which may be either input, to `base + multiplier * row`."""
    for j in range(0, length, LANES):
        store_vector(
            out, j, load_vector(base, j) + broadcast_scalar(multiplier) * load_vector(row, j)
        )


@njit_inline
def set_multiple(out: Floats, multiplier: float, row: Floats, length: int) -> None:
    for j in range(0, length, LANES):
        store_vector(out, j, broadcast_scalar(multiplier) * load_vector(row, j))


@njit_inline
def clear_row(row: Floats, length: int) -> None:
    for j in range(0, length, LANES):
        store_vector(row, j, broadcast_scalar(0.0))
