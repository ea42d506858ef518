"""The performance of a whole procedure: apparent, corrected for optimism and cross-validated."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.core.design_matrix import DenseMatrix
from selparity.core.problem import Batch, Problem
from selparity.methods.resampling.resamples import iter_resample_rows
from selparity.methods.scores import attach_predictors, compute_scores

Performance = dict[str, dict[str, float]]  # by score, then by the way in which it is estimated


def estimate_performance(
    problem: Problem,
    coefficients: Floats,
    seed: int,
    resampled: Floats | None = None,
    held_out: Floats | None = None,
) -> Performance:
    """Score the fit `coefficients`, whose first element is the intercept.

    `resampled` has the coefficients of each bootstrap resample, NaN where it was not fitted, and
    `held_out` has each row's linear predictor from the fit without its fold.
    """
    bare = replace(problem, design=DenseMatrix(np.empty((problem.n, 0))))
    all_rows = np.arange(problem.n)[None]
    apparent = _score_rows(bare, all_rows, predict_linear(problem, coefficients[None]))
    performance = {name: {"apparent": values.item()} for name, values in apparent.items()}
    if resampled is not None:
        parts = list(_iter_optimisms(problem, bare, seed, resampled))
        for name, estimates in performance.items():
            values = np.concatenate([part[name] for part in parts])
            values = values[np.isfinite(values)]
            optimism = float(values.mean()) if len(values) else np.nan
            estimates |= {"optimism": optimism, "corrected": estimates["apparent"] - optimism}
    if held_out is not None:
        for name, values in _score_rows(bare, all_rows, held_out[None]).items():
            performance[name]["cross_validated"] = values.item()
    return performance


def predict_linear(problem: Problem, coefficients: Floats) -> Floats:
    """Return the linear predictors (fits, n), without the offset."""
    return problem.design.multiply(coefficients[:, 1:]) + coefficients[:, :1]


def predict_held_out(problem: Problem, fold_coefficients: Floats, folds: Ints) -> Floats:
    """Return each row's linear predictor from the fit without its fold.

    A Cox predictor has no origin, so each fit's is measured from its value at the mean of all rows.
    """
    slopes, origins = fold_coefficients[:, 1:], fold_coefficients[:, 0]
    if not problem.family.has_intercept:
        origins = -slopes @ problem.design.compute_moments()[0]
    return np.asarray(problem.design.multiply_by_group(slopes, folds - 1) + origins[folds - 1])


def _iter_optimisms(
    problem: Problem, bare: Problem, seed: int, resampled: Floats
) -> Iterator[dict[str, Floats]]:
    """Yield each fit's scores on its own resample, minus its scores on the original rows."""
    first = 0
    for rows in iter_resample_rows(problem, seed, len(resampled)):
        coefficients, first = resampled[first : first + len(rows)], first + len(rows)
        is_fitted = ~np.isnan(coefficients[:, 0])
        if not is_fitted.any():
            continue
        rows, predictors = rows[is_fitted], predict_linear(problem, coefficients[is_fitted])
        training = _score_rows(bare, rows, np.take_along_axis(predictors, rows, axis=1))
        test = _score_rows(bare, np.tile(np.arange(problem.n), (len(rows), 1)), predictors)
        yield {name: training[name] - test[name] for name in training}


def _score_rows(bare: Problem, rows: Ints, predictors: Floats) -> dict[str, Floats]:
    batch = Batch.from_rows(bare, rows, np.zeros(len(rows), np.int64))
    with np.errstate(all="ignore"):
        return compute_scores(attach_predictors(batch, predictors))
