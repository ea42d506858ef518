"""Newton's method for one unpenalised model, with a proof that its estimate is finite.

After a linearised Newton step the residuals are orthogonal to the design. If the step moves no
linear predictor by as much as 1 they also keep their signs, and by Stiemke's lemma no direction
then separates the data. So short steps prove a finite estimate, and an infinite one shows as long
steps that no longer lower the deviance.
"""

import math
from typing import NamedTuple

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.kernels.jit import interpret_as, njit_borrowing, njit_inline, njit_internal
from selparity.kernels.likelihood.columns import (
    add_multiple,
    combine_columns,
    compute_dot,
    factorise_cholesky,
    project_columns,
    solve_cholesky,
)
from selparity.kernels.likelihood.state import (
    Likelihood,
    compute_information,
    evaluate_likelihood,
    update_derivatives,
)

LONG_STEP = 0.5  # a shorter Newton step always lowers the deviance
_MAX_HALVINGS = 40
_MAX_WARM_ITERATIONS = 14
_WARM_PIVOT = 1e-9  # below this, relative to its column, a fit needs an orthonormal basis
_MAX_PREDICTOR_DRIFT = 0.03  # the information serves again until the predictor has moved this far
# A step leaves an error of about its length times the drift since the information was computed.
_NEGLIGIBLE_ERROR = 3e-12


class Newton(NamedTuple):
    vectors: Floats
    chosen: Ints
    beta: Floats  # by position in `chosen`
    factor: Floats  # of the information
    gradient: Floats
    step: Floats
    change: Floats  # of the linear predictor


@njit_internal
def allocate_newton(vectors: Floats, chosen: Ints, beta: Floats) -> Newton:
    count = len(chosen)
    factor, change = np.empty((count, count)), np.empty(vectors.shape[1])
    return Newton(vectors, chosen, beta, factor, np.empty(count), np.empty(count), change)


@njit_internal
def start_newton(
    state: Likelihood, vectors: Floats, chosen: Ints, beta: Floats
) -> tuple[Newton, float]:
    """Move the likelihood to `beta`; return the iteration's arrays and the deviance."""
    combine_columns(vectors, chosen, beta, state.eta)
    add_multiple(1.0, state.offset, state.eta)
    return allocate_newton(vectors, chosen, beta), evaluate_likelihood(state)


@njit_borrowing
def factorise_information(state: Likelihood, newton: Newton, min_pivot: float) -> bool:
    """Factorise the information at `state.eta`; return whether it is regular."""
    sizes = newton.step
    compute_information(state, newton.vectors, newton.chosen, newton.factor, sizes)
    for j in range(len(sizes)):
        sizes[j] *= min_pivot
    return factorise_cholesky(newton.factor, sizes)


@njit_borrowing
def compute_newton_step(state: Likelihood, newton: Newton) -> float:
    """Find the next step; return how far it moves the linear predictor."""
    gradient, step = newton.gradient, newton.step
    project_columns(newton.vectors, newton.chosen, state.score, gradient)
    for j in range(len(step)):
        step[j] = gradient[j]
    solve_cholesky(newton.factor, step)
    combine_columns(newton.vectors, newton.chosen, step, newton.change)
    return compute_max_change(newton.change, state.weights)


@interpret_as(lambda change, weights: np.abs(change[weights > 0]).max(initial=0.0))
@njit_inline
def compute_max_change(change: Floats, weights: Floats) -> float:
    # Positive floats sort as their bits do, NaN last; and a maximum of integers is vectorised.
    largest = np.int64(0)
    for i in range(len(change)):
        size = abs(change[i]) if weights[i] > 0 else 0.0
        largest = max(largest, np.float64(size).view(np.int64))
    return np.int64(largest).view(np.float64)


@njit_borrowing
def apply_newton_step(state: Likelihood, newton: Newton, move: float, deviance: float) -> float:
    """Take the step, halved until the deviance does not rise; return the new deviance."""
    length = 1.0
    shift_estimate(state, newton, length)
    new_value = evaluate_likelihood(state)
    for _ in range(_MAX_HALVINGS):
        if new_value <= deviance or length * move < LONG_STEP:
            break
        length /= 2
        shift_estimate(state, newton, -length)
        new_value = evaluate_likelihood(state)
    return new_value


@njit_inline
def shift_estimate(state: Likelihood, newton: Newton, length: float) -> None:
    add_multiple(length, newton.step, newton.beta)
    add_multiple(length, newton.change, state.eta)


@njit_internal
def fit_warm(
    state: Likelihood, vectors: Floats, chosen: Ints, beta: Floats, tolerance: float
) -> float:
    """Improve `beta` until a step moves less than `tolerance` or is exact, and take that step too.

    Return the deviance, or NaN for a model that is aliased, ill-conditioned or slow to converge.
    """
    newton, deviance = start_newton(state, vectors, chosen, beta)
    is_converged, deviance = iterate_warm(state, newton, deviance, tolerance)
    return deviance if is_converged else math.nan


@njit_borrowing
def iterate_warm(
    state: Likelihood, newton: Newton, deviance: float, tolerance: float
) -> tuple[bool, float]:
    """Run `fit_warm` from an evaluated `state`; return whether it converged, and the deviance.

    If `deviance` is NaN, it is not computed, and a step that would need a line search fails.
    """
    drift, has_deviance = math.inf, not math.isnan(deviance)
    for _ in range(_MAX_WARM_ITERATIONS):
        if drift > _MAX_PREDICTOR_DRIFT:
            if not factorise_information(state, newton, _WARM_PIVOT):
                break
            drift = 0.0
        move = compute_newton_step(state, newton)
        if move < tolerance or move * (drift + move) < _NEGLIGIBLE_ERROR:
            shift_estimate(state, newton, 1.0)
            return True, deviance - compute_dot(newton.gradient, newton.step)
        if not move < (1e3 if has_deviance else LONG_STEP):
            break
        if has_deviance:
            deviance = apply_newton_step(state, newton, move, deviance)
        else:
            shift_estimate(state, newton, 1.0)
            update_derivatives(state)
        drift += move
    return False, deviance
