"""R's conventions for one model: aliasing, scaling and weights."""

import numpy as np

from selparity.core.arrays import Flags, Floats

Coefficients = tuple[float, Floats]

_RANK_TOLERANCE = 1e-7


def normalise_weights(weights: Floats | None, n: int) -> Floats:
    """Return weights that sum to 1."""
    return np.full(n, 1 / n) if weights is None else weights / weights.sum()


def standardise_columns(X: Floats, w: Floats) -> tuple[Floats, Floats, Floats]:
    """Return Z, means and deviations (over n, not n - 1); a constant column becomes 0."""
    varies = np.ptp(X[w > 0], axis=0) > 0
    means = w @ X
    deviations = np.where(varies, np.sqrt(w @ (X - means) ** 2), 1.0)
    return (X - means) / deviations * varies, means, deviations


def unstandardise_coefficients(
    intercept: float, slopes: Floats, means: Floats, deviations: Floats
) -> Coefficients:
    """Return the coefficients of the raw columns, given those of the standardised ones."""
    return intercept - float(means @ (slopes / deviations)), slopes / deviations


def find_estimable_columns(X: Floats, w: Floats) -> Flags:
    """Mark the columns that lm keeps: those that the intercept and earlier ones do not span."""
    basis = np.sqrt(w)[:, None]
    kept = np.zeros(X.shape[1], np.bool_)
    for index, column in enumerate(X.T * np.sqrt(w)):
        residual = column - basis @ (basis.T @ column)
        residual -= basis @ (basis.T @ residual)
        if np.linalg.norm(residual) > _RANK_TOLERANCE * np.linalg.norm(column):
            basis, kept[index] = np.column_stack([basis, residual / np.linalg.norm(residual)]), True
    return kept


def expand_slopes(slopes: Floats, columns: Flags) -> Floats:
    """Return a slope for every column: 0 for those not among `columns`."""
    all_slopes = np.zeros(len(columns))
    all_slopes[columns] = slopes
    return all_slopes


def as_two_classes(X: Floats, y: Floats, w: Floats) -> tuple[Floats, Floats, Floats]:
    """Return a row of successes and one of failures for each proportion, as classifiers need."""
    weights = np.concatenate([w * y, w * (1 - y)])
    used = weights > 0
    return np.vstack([X, X])[used], np.repeat([1.0, 0.0], len(y))[used], weights[used]
