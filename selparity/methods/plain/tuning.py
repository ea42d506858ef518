"""glmnet's grid and cross-validation, around any solver."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from selparity.core.arrays import Flags, Floats, Ints
from selparity.core.family import get_family
from selparity.core.path_stop_rule import PathStopRule
from selparity.methods.plain.models import (
    Coefficients,
    normalise_weights,
    standardise_columns,
)

Path = tuple[Floats, Floats]  # decreasing lambdas; a row for each, with the intercept first


def solve_glmnet_path(
    solve: Callable[[Floats], Iterable[Coefficients]],
    X: Floats,
    y: Floats,
    w: Floats,
    alpha: float,
    family: str,
) -> Path:
    """Solve along glmnet's own grid, and stop where glmnet does. The weights sum to 1."""
    mean = w @ y
    lambda_max = np.abs((w * (y - mean)) @ standardise_columns(X, w)[0]).max() / max(alpha, 1e-3)
    grid = np.geomspace(lambda_max, lambda_max * (1e-2 if len(y) < X.shape[1] else 1e-4), 100)
    distribution = get_family(family)
    null_predictor = distribution.compute_link(np.full(len(y), mean))
    null_deviance = w @ distribution.compute_deviances(y, null_predictor)
    rows, explained = [np.append(null_predictor[0], np.zeros(X.shape[1]))], [0.0]
    for intercept, slopes in solve(grid[1:]):
        rows.append(np.append(intercept, slopes))
        deviance = w @ distribution.compute_deviances(y, intercept + X @ slopes)
        explained.append(float(1 - deviance / null_deviance))
        if len(rows) >= 5 and _should_stop_path(explained, distribution.path_stop_rule):
            break
    return grid[: len(rows)], np.array(rows)


def _should_stop_path(explained: list[float], rule: PathStopRule) -> bool:
    min_gain = rule.min_gain * (explained[-1] if rule.is_relative else 1.0)
    return explained[-1] > 0.999 or explained[-1] - explained[-1 - rule.lag] < min_gain


def cross_validate_path(
    solve_path: Callable[[Flags], Path],
    X: Floats,
    y: Floats,
    weights: Floats | None,
    family: str,
    folds: Ints,
    rule: str,
) -> dict[str, Any]:
    """Choose as cv.glmnet does: each fold has its own grid, interpolated at the full grid."""
    lambdas, coefficients = solve_path(np.ones(len(y), np.bool_))
    w, losses = normalise_weights(weights, len(y)), np.empty((len(y), len(lambdas)))
    for fold in np.unique(folds):
        held_out = folds == fold
        fold_lambdas, rows = solve_path(~held_out)
        fitted = np.array([np.interp(-lambdas, -fold_lambdas, column) for column in rows.T])
        predictor = fitted[0] + X[held_out] @ fitted[1:]
        losses[held_out] = get_family(family).compute_deviances(
            y[held_out, None], predictor, held_out=True
        )
    if len(y) >= 3 * folds.max():  # otherwise the standard error is over rows, not folds
        members = w * (folds == np.unique(folds)[:, None])
        w = members.sum(axis=1)
        losses = members @ losses / w[:, None]
    mean = w @ losses
    error = np.sqrt(w @ (losses - mean) ** 2 / (len(w) - 1))
    chosen = best = mean.argmin()
    if rule == "1se":
        chosen = np.argmax(mean <= mean[best] + error[best])
    intercept, *slopes = coefficients[chosen]
    return {"intercept": intercept, "coefficients": slopes, "lambda": lambdas[chosen]}
