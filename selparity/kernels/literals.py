"""Constants to pass between kernels. numba compiles a callee again for each literal it is given."""

from typing import cast

import numpy as np

ZERO = cast(int, np.int64(0))
ONE = cast(int, np.int64(1))
YES = cast(bool, np.True_)
NO = cast(bool, np.False_)
