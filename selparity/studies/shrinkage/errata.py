"""The error that accounts for the paper's cross-validation figures, reproduced deliberately.

Its Err_CV figures are those of held-out predictions without the training rows' mean response.
These values only test that explanation: no table, figure or result uses them.
"""

from functools import lru_cache

import numpy as np

from selparity.core.arrays import Floats
from selparity.core.problem import Batch
from selparity.studies.shrinkage.scenario import OLS, Scenario

CV_ERRATUM = "The paper's Err_CV seems to leave the training mean out of each prediction."
REDUCTION_ERRATUM = f"{CV_ERRATUM[:-1]}, and to divide the error after shrinkage by n - 1."

_BATCH_SIZE = 50


@lru_cache(maxsize=4)
def compute_erroneous_cv_error(scenario: Scenario) -> Floats:
    parts = np.split(
        np.arange(1, scenario.reps + 1), range(_BATCH_SIZE, scenario.reps, _BATCH_SIZE)
    )
    draws = (scenario.design.draw(scenario.results.seed, reps) for reps in parts)
    # Added to the stored result, so that a wrong result cannot pass as an erratum.
    excess = np.concatenate([_compute_excess_error(draw.batch) for draw in draws])
    return scenario.values(OLS, "optimistic_cv_error") + excess


def compute_erroneous_reduction(scenario: Scenario) -> Floats:
    shrunken = OLS.with_shrinkage("global")
    after = scenario.values(shrunken, "optimistic_cv_error") - scenario.values(
        shrunken, "apparent_reduction"
    )
    return compute_erroneous_cv_error(scenario) - after * scenario.n / (scenario.n - 1)


def _compute_excess_error(batch: Batch) -> Floats:
    """Return how much omitting the training mean adds to the leave-one-out error."""
    n, y = batch.n, batch.y
    X = batch.design.to_dense()
    X = X - X.mean(axis=1, keepdims=True)
    projected = X @ np.linalg.inv(X.mT @ X)
    fitted = y.mean(axis=1, keepdims=True) + np.matvec(projected, np.vecmat(y, X))
    held_out_errors = (y - fitted) / (1 - 1 / n - np.vecdot(projected, X))
    training_means = (y.sum(axis=1, keepdims=True) - y) / (n - 1)
    error: Floats = ((held_out_errors + training_means) ** 2 - held_out_errors**2).mean(axis=1)
    return error
