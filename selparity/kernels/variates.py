"""Normal, exponential, chi-square and t variates that consume the stream as R's do.

The exponential is Ahrens and Dieter's algorithm SA (1972); the gamma is their GS (1974) for
shapes below 1 and their GD (1982) otherwise. The order of operations decides the last bit.
"""

import math
from itertools import accumulate

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.kernels.jit import njit_cached, njit_inline
from selparity.kernels.mersenne import (
    State,
    count_bits,
    draw_index,
    draw_uniform,
    fill_uniforms,
    sample_without_replacement,
    seed_state,
)
from selparity.kernels.normal_quantile import (
    CENTRAL_HALF_WIDTH,
    compute_central_quantile,
    compute_tail_depth,
    compute_tail_quantile,
    evaluate_polynomial,
)

EXPONENTIAL, CHI_SQUARE, STUDENT = range(3)

_TWO_TO_27 = 134217728.0
_LOG_2 = math.log(2.0)
_EXPONENTIAL_SERIES = np.array(
    [*accumulate(_LOG_2**k / math.factorial(k) for k in range(1, 16)), 1.0]
)
_GD_Q0 = (2.424e-4, 2.4511e-4, -7.388e-5, 0.00144121, 0.00801191, 0.02083148, 0.04166669, 0.0)
_GD_LOG = (0.1233795, -0.1367177, 0.1423657, -0.1662921, 0.2000062, -0.250003, 0.3333333, 0.0)


@njit_inline
def _combine_uniforms(coarse: float, fine: float) -> float:
    """Make one uniform of two, since 32 bits would truncate the normal's tails."""
    return (np.floor(_TWO_TO_27 * coarse) + fine) / _TWO_TO_27


@njit_inline
def _draw_normal(state: State) -> float:
    probability = _combine_uniforms(draw_uniform(state), draw_uniform(state))
    if abs(probability - 0.5) <= CENTRAL_HALF_WIDTH:
        return compute_central_quantile(probability)
    return compute_tail_quantile(probability, compute_tail_depth(probability))


@njit_inline
def _fill_normals(state: State, out: Floats, scratch: Floats, tail_indices: Ints) -> None:
    """Run `_draw_normal` for a block, in branch-free passes that vectorise except for the log."""
    uniforms, probabilities, tails = scratch[0], scratch[1], scratch[2]
    fill_uniforms(state, uniforms[: 2 * len(out)])
    for i in range(len(out)):
        probabilities[i] = _combine_uniforms(uniforms[2 * i], uniforms[2 * i + 1])
    for i in range(len(out)):
        out[i] = compute_central_quantile(probabilities[i])
    count = 0
    for i in range(len(out)):
        probability = probabilities[i]
        tail_indices[np.uint64(count)], probabilities[np.uint64(count)] = i, probability
        count += abs(probability - 0.5) > CENTRAL_HALF_WIDTH
    for i in range(count):
        tails[i] = compute_tail_depth(probabilities[i])
    for i in range(count):
        tails[i] = compute_tail_quantile(probabilities[i], tails[i])
    for i in range(count):
        out[tail_indices[i]] = tails[i]


@njit_inline
def _draw_exponential(state: State) -> float:
    integer_part = 0.0
    u = 2.0 * draw_uniform(state)
    while u <= 1.0:
        integer_part += _LOG_2
        u *= 2.0
    u -= 1.0
    if u <= _LOG_2:
        return integer_part + u
    minimum = draw_uniform(state)
    for k in range(1, len(_EXPONENTIAL_SERIES)):
        minimum = min(minimum, draw_uniform(state))
        if u <= _EXPONENTIAL_SERIES[k]:
            break
    return integer_part + minimum * _LOG_2


@njit_inline
def _draw_gamma_small_shape(state: State, shape: float) -> float:
    upper_bound = 1.0 + 0.36787944117144233 * shape
    while True:
        p = upper_bound * draw_uniform(state)
        if p >= 1.0:
            x = -math.log((upper_bound - p) / shape)
            threshold = (1.0 - shape) * math.log(x)
        else:
            x = threshold = math.exp(math.log(p) / shape)
        if _draw_exponential(state) >= threshold:
            return x


@njit_inline
def _log_quotient(t: float, shape: float, s: float) -> float:
    """Return the log of the ratio of GD's transformed gamma density to the normal's."""
    q0 = evaluate_polynomial(_GD_Q0, 1.0 / shape)
    v = t / (s + s)
    if abs(v) <= 0.25:
        return q0 + 0.5 * t * t * evaluate_polynomial(_GD_LOG, v)
    return q0 - s * t + 0.25 * t * t + (2.0 * shape - 1.0) * math.log(1.0 + v)


@njit_inline
def _compute_laplace_envelope(shape: float, s: float) -> tuple[float, float, float]:
    """Return the centre, scale and height of the envelope of GD's last rejection step."""
    if shape <= 3.686:
        return 0.463 + s + 0.178 * (shape - 0.5), 1.235, 0.195 / s - 0.079 + 0.16 * s
    if shape <= 13.022:
        return 1.654 + 0.0076 * (shape - 0.5), 1.68 / s + 0.275, 0.062 / s + 0.024
    return 1.77, 0.75, 0.1515 / s


@njit_inline
def _draw_gamma_large_shape(state: State, shape: float) -> float:
    s = math.sqrt(shape - 0.5)
    t = _draw_normal(state)
    x = s + 0.5 * t
    if t >= 0.0:
        return x * x
    u = draw_uniform(state)
    if (5.656854 - 12.0 * s) * u <= t * t * t:
        return x * x
    if x > 0.0 and math.log(1.0 - u) <= _log_quotient(t, shape, s):
        return x * x
    centre, scale, height = _compute_laplace_envelope(shape, s)
    while True:
        e = _draw_exponential(state)
        u = 2.0 * draw_uniform(state) - 1.0
        t = centre + math.copysign(scale * e, u)
        if t >= -0.71874483771719:
            excess = math.expm1(_log_quotient(t, shape, s))
            if excess > 0.0 and height * abs(u) <= excess * math.exp(e - 0.5 * t * t):
                x = s + 0.5 * t
                return x * x


@njit_inline
def _draw_chi_square(state: State, df: float) -> float:
    if df < 2.0:
        return 2.0 * _draw_gamma_small_shape(state, df / 2.0)
    return 2.0 * _draw_gamma_large_shape(state, df / 2.0)


@njit_cached
def seed_states(seeds: Ints, states: State) -> None:
    for i in range(len(seeds)):
        seed_state(states[i], seeds[i])


@njit_cached
def draw_uniforms(states: State, out: Floats) -> None:
    """Fill each row of `out` from the stream in that row of `states`; so do the next two."""
    for i in range(len(states)):
        fill_uniforms(states[i], out[i])


@njit_cached
def draw_normals(states: State, out: Floats, scratch: Floats, tail_indices: Ints) -> None:
    """`scratch` has three rows, each twice as long as `tail_indices`."""
    for i in range(len(states)):
        for first in range(0, out.shape[1], len(tail_indices)):
            _fill_normals(
                states[i], out[i][first : first + len(tail_indices)], scratch, tail_indices
            )


@njit_cached
def draw_by_rejection(states: State, out: Floats, distribution: int, df: float) -> None:
    for i in range(len(states)):
        state = states[i]
        for j in range(out.shape[1]):
            if distribution == EXPONENTIAL:
                out[i, j] = _draw_exponential(state)
            elif distribution == CHI_SQUARE:
                out[i, j] = _draw_chi_square(state, df)
            else:
                numerator = _draw_normal(state)
                out[i, j] = numerator / math.sqrt(_draw_chi_square(state, df) / df)


@njit_cached
def fill_with_replacement(state: State, limit: int, out: Ints) -> None:
    bits = count_bits(limit)
    for i in range(len(out)):
        out[i] = draw_index(state, limit, bits)


@njit_cached
def fill_without_replacement(state: State, pool: Ints, out: Ints) -> None:
    sample_without_replacement(state, pool, out)
