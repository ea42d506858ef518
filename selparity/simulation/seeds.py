"""The seeds of a study's replicates.

The study's seed keys a permutation of R's non-negative integers, which is applied to the
replicate's number and the seed's purpose. So no two seeds of a study are equal, any one is found
without the others, and another key gives unrelated seeds.
"""

import hashlib
from typing import Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from selparity.core.arrays import Ints
from selparity.core.errors import InputError
from selparity.core.seeds import check_seed

Purpose = Literal["data", "folds", "model"]

_PURPOSES = get_args(Purpose)
_MASK = 2**31 - 1
LAST_REPLICATE = _MASK // len(_PURPOSES)


def derive_replicate_seeds(study_seed: int, reps: ArrayLike, purpose: Purpose = "data") -> Ints:
    """Return the argument of `set.seed` for each replicate; replicates count from 1."""
    numbers = np.asarray(reps, np.int64)
    if numbers.size and not 1 <= numbers.min() <= numbers.max() <= LAST_REPLICATE:
        raise InputError(f"replicates are numbered from 1 to {LAST_REPLICATE:,}")
    seeds = (numbers - 1) * len(_PURPOSES) + _PURPOSES.index(purpose)
    keys = hashlib.sha256(str(check_seed(study_seed)).encode()).digest()
    for added, multiplier in np.frombuffer(keys, "<u4").reshape(-1, 2).tolist():
        # Addition, odd multiplication and xorshift are each invertible modulo 2**31.
        seeds = ((seeds + added) & _MASK) * (multiplier | 1) & _MASK
        seeds ^= seeds >> 15
    return seeds
