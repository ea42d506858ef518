"""The likelihood at a given linear predictor."""

import numpy as np

from selparity.core.arrays import Floats
from selparity.kernels.jit import njit_cached
from selparity.kernels.likelihood.sample import Sample, build_likelihood
from selparity.kernels.likelihood.state import compute_aic_loss, evaluate_likelihood


@njit_cached
def evaluate_offsets(sample: Sample) -> tuple[Floats, Floats]:
    """Return each problem's deviance and log-likelihood, with its offset as the predictor."""
    deviances, log_likelihoods = np.empty(len(sample.y)), np.empty(len(sample.y))
    for b in range(len(sample.y)):
        state = build_likelihood(sample, b, sample.order[b], sample.efron)
        for i in range(len(state.eta)):
            state.eta[i] = state.offset[i]
        deviances[b] = evaluate_likelihood(state)
        log_likelihoods[b] = -compute_aic_loss(state, sample.trials[b], deviances[b]) / 2
    return deviances, log_likelihoods
