"""The inverse of an active set. It only steers a solver, so an error would not change a fit."""

import numba
import numpy as np

from selparity.kernels.likelihood.active_set import allocate_active_set, set_inverse


@numba.njit
def invert_lower_triangle(matrix):
    active = allocate_active_set(len(matrix) + 1)
    set_inverse(active, matrix)
    return active.inverse[:-1, :-1]


def test_the_inverse_is_exact_at_every_remainder_of_the_block_sizes():
    rng = np.random.default_rng(1)
    for size in [*range(1, 14), 50, 51]:
        columns = rng.normal(size=(size, 2 * size))
        matrix = columns @ columns.T

        actual = invert_lower_triangle(np.where(np.tri(size), matrix, np.nan))

        np.testing.assert_allclose(actual @ matrix, np.eye(size), atol=1e-12)
