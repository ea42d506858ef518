"""Whether an unpenalised multinomial model has finite estimates."""

import numpy as np
from scipy.special import log_softmax

from selparity.core.arrays import Floats

_RANK_TOLERANCE = 1e-7  # qr's
_MIN_CURVATURE = 1e-10  # per unit of a predictor's mean square
_FINAL_STEP = 1e-5
_MAX_ITERATIONS = 200
_MAX_HALVINGS = 60


def has_finite_estimates(vectors: Floats, targets: Floats) -> bool:
    """Take Newton steps until they converge, or the curvature in some direction vanishes.

    `vectors` is (columns, rows). `targets` (classes, rows) has each row's share of the weight in
    its own class. The first class is the reference.
    """
    shares = targets.sum(axis=0)
    _, values, basis = np.linalg.svd(vectors * np.sqrt(shares), full_matrices=False)
    basis = basis[values > _RANK_TOLERANCE * values[0]] / np.sqrt(shares)
    logs = log_softmax(np.zeros_like(targets), axis=0)
    for _ in range(_MAX_ITERATIONS):
        probabilities = np.exp(logs[1:])
        curvatures, directions = np.linalg.eigh(_compute_information(basis, shares, probabilities))
        if curvatures.min(initial=1) <= _MIN_CURVATURE:
            return False
        gradient = (targets[1:] - shares * probabilities) @ basis.T
        step = directions @ (gradient.ravel() @ directions / curvatures)
        if np.abs(step).max(initial=0) < _FINAL_STEP:
            return True
        change = np.vstack([np.zeros(len(shares)), step.reshape(gradient.shape) @ basis])
        for halving in range(_MAX_HALVINGS):
            trial = log_softmax(logs + change / 2**halving, axis=0)
            if np.vdot(targets, trial - logs) > -1e-14:
                break
        logs = trial
    return False


def _compute_information(basis: Floats, shares: Floats, probabilities: Floats) -> Floats:
    rows = list(enumerate(probabilities))
    return np.block(
        [
            [(basis * (shares * own * ((k == j) - other))) @ basis.T for j, other in rows]
            for k, own in rows
        ]
    )
