"""The seeds that R accepts. This is apart from `rng`, whose import loads numba."""

from numbers import Real
from typing import Any

from selparity.core.errors import InputError

LARGEST_SEED = 2**31 - 1


def check_seed(seed: Any) -> int:
    """Return `seed` as an int if `set.seed` would take it as it is."""
    if type(seed) is int or (isinstance(seed, Real) and not isinstance(seed, bool)):
        value: Any = seed
        if abs(value) <= LARGEST_SEED and value == int(value):
            return int(value)
    raise InputError(
        f"the seed must be a whole number from -{LARGEST_SEED} to {LARGEST_SEED}, not {seed!r}"
    )
