"""One unpenalised fit: from a warm start if that works, and otherwise from where R starts."""

import math
from typing import NamedTuple

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.core.fits import Status
from selparity.kernels.jit import njit_inline, njit_internal
from selparity.kernels.likelihood.basis import build_orthonormal_basis, from_basis
from selparity.kernels.likelihood.columns import project_columns
from selparity.kernels.likelihood.newton import (
    LONG_STEP,
    apply_newton_step,
    compute_max_change,
    compute_newton_step,
    factorise_information,
    fit_warm,
    start_newton,
)
from selparity.kernels.likelihood.row_kernel import PARTIAL_LIKELIHOOD
from selparity.kernels.likelihood.sample import OK, StandardisedDesign
from selparity.kernels.likelihood.state import (
    Likelihood,
    compute_null_intercept,
    initialise_working_response,
)

NO_CONVERGENCE = int(Status.NO_CONVERGENCE)
_SEPARATION = int(Status.SEPARATION)
_MONOTONE_LIKELIHOOD = int(Status.MONOTONE_LIKELIHOOD)

# Moves of the linear predictor in the last step. A warm fit's information may be slightly old,
# and a deviance is off by the square of the move, so ranking needs less than estimating.
_CONVERGED, CONVERGED_WARM, _CONVERGED_TO_RANK = 1e-8, 1e-10, 1e-5
_MIN_DEVIANCE_CHANGE = 1e-12  # a relative change of the deviance
_MAX_ITERATIONS = 100
_MIN_PIVOT = 1e-14


class NewtonFit(NamedTuple):
    """Without a finite estimate, these are the values at which R's iteration stops."""

    beta: Floats  # for every column of the design; 0 if left out or aliased
    kept: Ints  # the columns that are not aliased
    deviance: float
    status: int


@njit_internal
def make_null_start(state: Likelihood, design: StandardisedDesign, intercept: bool) -> NewtonFit:
    """Return a start without slopes."""
    beta = np.zeros(len(design.scale))
    if intercept:
        beta[0] = compute_null_intercept(state)
    return NewtonFit(beta, np.empty(0, np.int64), math.nan, OK)


@njit_internal
def fit_model(
    state: Likelihood,
    design: StandardisedDesign,
    columns: Ints,
    start: NewtonFit,
    ranking_only: bool,
) -> NewtonFit:
    """Fit the columns, and leave the linear predictor of every row in `state.eta`.

    With `ranking_only`, all that counts is the deviance and the rank that R would give.
    """
    beta = np.zeros(len(design.scale))
    if start.status == OK:
        values = np.empty(len(columns))
        for j in range(len(columns)):
            values[j] = start.beta[columns[j]]
        tolerance = _CONVERGED_TO_RANK if ranking_only else CONVERGED_WARM
        deviance = fit_warm(state, design.vectors, columns, values, tolerance)
        if not math.isnan(deviance):
            for j in range(len(columns)):
                beta[columns[j]] = values[j]
            return NewtonFit(beta, columns, deviance, OK)
    return _fit_cold(state, design, columns, beta, ranking_only)


@njit_internal
def _fit_cold(
    state: Likelihood, design: StandardisedDesign, columns: Ints, beta: Floats, ranking_only: bool
) -> NewtonFit:
    weights, target = np.empty(len(state.y)), np.empty(len(state.y))
    initialise_working_response(state, weights, target)
    basis = build_orthonormal_basis(state, design, columns, weights)
    values, r_estimate = np.empty(len(basis.kept)), np.empty(len(basis.kept))
    project_columns(basis.vectors, basis.chosen, target, values)
    newton, deviance = start_newton(state, basis.vectors, basis.chosen, values)

    status, r_has_stopped = NO_CONVERGENCE, False
    for count in range(1, _MAX_ITERATIONS + 1):
        regular = factorise_information(state, newton, _MIN_PIVOT)
        move = compute_newton_step(state, newton)
        previous, deviance = deviance, apply_newton_step(state, newton, move, deviance)
        if not r_has_stopped:
            for j in range(len(values)):
                r_estimate[j] = values[j]
            r_has_stopped = _has_r_stopped(state.row_kernel, count, previous, deviance)
        # An outlier's predictor, and with it its rounding, can be very large.
        predictor_scale = max(compute_max_change(state.eta, state.weights), 1.0)
        if regular and move < min(_CONVERGED * predictor_scale, LONG_STEP / 10):
            status = OK
            break
        is_flat = previous - deviance < _MIN_DEVIANCE_CHANGE * (abs(deviance) + 0.1)
        if is_flat and (move >= LONG_STEP or not regular):
            status = _MONOTONE_LIKELIHOOD if state.row_kernel == PARTIAL_LIKELIHOOD else _SEPARATION
            break
        if r_has_stopped and ranking_only:
            break
    if status != OK:
        values = r_estimate
        _, deviance = start_newton(state, basis.vectors, basis.chosen, values)
    from_basis(basis, values, beta)
    return NewtonFit(beta, basis.kept, deviance, status)


@njit_inline
def _has_r_stopped(row_kernel: int, steps: int, previous: float, deviance: float) -> bool:
    """Apply the default rule of coxph, or of glm, whose first iteration was the regression."""
    if row_kernel == PARTIAL_LIKELIHOOD:
        return steps == 20 or abs(previous - deviance) <= 1e-9 * abs(deviance)
    return steps + 1 == 25 or abs(previous - deviance) < 1e-8 * (abs(deviance) + 0.1)
