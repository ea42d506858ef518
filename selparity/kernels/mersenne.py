"""The Mersenne Twister (Matsumoto and Nishimura, 1998), seeded and sampled from as R does it.

A state is 624 words followed by the position of the next one.
"""

import numpy as np
from numpy.typing import NDArray

from selparity.core.arrays import Floats, Ints
from selparity.kernels.jit import njit_cached, njit_inline, njit_internal

State = NDArray[np.uint32]

WORDS = 624
_LAG = 397
_SKIPPED_BY_SEEDING = 51
_WORD_TO_UNIT = 2.0**-32
_MIN_UNIFORM = 0.5 * 2.328306437080797e-10


def _compute_congruential_jumps() -> tuple[State, State]:
    """Return a and c such that word i of a seed's state is a[i] * seed + c[i], modulo 2^32."""
    jumps = [(1, 0)]
    for _ in range(_SKIPPED_BY_SEEDING + WORDS):
        multiplier, increment = jumps[-1]
        jumps.append((69069 * multiplier % 2**32, (69069 * increment + 1) % 2**32))
    multipliers, increments = zip(*jumps[-WORDS:], strict=True)
    return np.array(multipliers, np.uint32), np.array(increments, np.uint32)


_MULTIPLIERS, _INCREMENTS = _compute_congruential_jumps()


@njit_inline
def seed_state(state: State, seed: int) -> None:
    """Do `set.seed(seed)`."""
    start = np.uint32(seed & 0xFFFFFFFF)
    for i in range(WORDS):
        state[i] = (np.uint64(_MULTIPLIERS[i]) * start + _INCREMENTS[i]) & np.uint64(0xFFFFFFFF)
    state[WORDS] = WORDS


@njit_inline
def _mix_words(upper: np.int64, lower: np.int64) -> np.int64:
    joined = (upper & 0x80000000) | (lower & 0x7FFFFFFF)
    return (joined >> 1) ^ (-(joined & 1) & 0x9908B0DF)


@njit_internal
def _regenerate_state(state: State) -> None:
    for i in range(WORDS - _LAG):
        state[i] = state[i + _LAG] ^ _mix_words(np.int64(state[i]), np.int64(state[i + 1]))
    for i in range(_LAG - 1):
        index = i + WORDS - _LAG
        state[index] = state[i] ^ _mix_words(np.int64(state[index]), np.int64(state[index + 1]))
    state[WORDS - 1] = state[_LAG - 1] ^ _mix_words(np.int64(state[WORDS - 1]), np.int64(state[0]))
    state[WORDS] = 0


@njit_inline
def _temper_word(stored: int) -> int:
    word = np.int64(stored)
    word ^= word >> 11
    word ^= (word << 7) & 0x9D2C5680
    word ^= (word << 15) & 0xEFC60000
    return int(word ^ (word >> 18))


@njit_inline
def _draw_word(state: State) -> int:
    if state[WORDS] == WORDS:
        _regenerate_state(state)
    state[WORDS] += 1
    return _temper_word(state[state[WORDS] - 1])


@njit_inline
def _convert_to_uniform(word: int) -> float:
    return max(word * _WORD_TO_UNIT, _MIN_UNIFORM)


@njit_inline
def draw_uniform(state: State) -> float:
    """Do `runif(1)`, which is never 0 or 1."""
    return _convert_to_uniform(_draw_word(state))


@njit_inline
def fill_uniforms(state: State, out: Floats) -> None:
    """Do `runif(length(out))`, in loops that vectorise."""
    filled_count = 0
    while filled_count < len(out):
        if state[WORDS] == WORDS:
            _regenerate_state(state)
        words = state[state[WORDS] : WORDS]
        unfilled = out[filled_count:]
        count = min(len(words), len(unfilled))
        for i in range(count):
            unfilled[i] = _convert_to_uniform(_temper_word(words[i]))
        state[WORDS] += count
        filled_count += count


@njit_inline
def count_bits(limit: int) -> int:
    """Return how many bits the numbers below `limit` need."""
    bits = 0
    while 1 << bits < limit:
        bits += 1
    return bits


@njit_inline
def draw_index(state: State, limit: int, bits: int) -> int:
    """Do `sample.int(limit, 1) - 1`, by rejection from the words' upper halves."""
    while True:
        index = _draw_word(state) >> 16
        for _ in range(bits >> 4):
            index = (index << 16) | (_draw_word(state) >> 16)
        index &= (1 << bits) - 1
        if index < limit:
            return index


@njit_inline
def sample_without_replacement(state: State, pool: Ints, out: Ints) -> None:
    """Fill `out` from `pool`, whose last item replaces each item drawn."""
    bits = count_bits(len(pool))
    for i in range(len(out)):
        remaining_count = len(pool) - i
        if remaining_count << 1 <= 1 << bits:
            bits -= 1
        index = draw_index(state, remaining_count, bits)
        out[i] = pool[index]
        pool[index] = pool[remaining_count - 1]


@njit_cached
def fill_folds(seeds: Ints, count: int, state: State, pool: Ints, folds: Ints) -> None:
    """Set row i of `folds` to `set.seed(seeds[i]); sample(rep_len(1:count, n))`."""
    for i in range(len(seeds)):
        fold = 0
        for row in range(len(pool)):
            fold = 1 if fold == count else fold + 1
            pool[row] = fold
        seed_state(state, seeds[i])
        sample_without_replacement(state, pool, folds[i])
