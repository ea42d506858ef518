"""Array types. Kernels get them C-contiguous and writable, so that each compiles once."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Flags = NDArray[np.bool_]

_CACHE_LINE_BYTES = 64


def allocate_aligned(row_count: int, column_count: int, dtype: Any = np.float64) -> NDArray[Any]:
    """Return a matrix of zeros, widened so that each row starts a cache line."""
    line = _CACHE_LINE_BYTES // np.dtype(dtype).itemsize
    width = -(-column_count // line) * line
    memory = np.zeros(row_count * width + line, dtype)
    first = -(memory.ctypes.data // memory.itemsize) % line
    return memory[first : first + row_count * width].reshape(row_count, width)
