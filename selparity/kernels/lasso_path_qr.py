"""The exact lasso path of an ill-conditioned design, from a QR decomposition at each knot.

lasso_path.py works on cross-products, whose rounding error grows with the square of the condition
number. This is much slower, but its error grows only with the condition number itself.
"""

import numpy as np

from selparity.core.arrays import Floats
from selparity.kernels.lasso_path import CONSTANT

_ALIASING_TOLERANCE = 1e-7  # as in lm, relative to a column's length
_SINGULAR_VALUE_RANGE = (1e-11, 1e-4)  # relative to the largest; a smaller one is exact aliasing
_GRADIENT_TOLERANCE = 1e-13
_TIE_RATIO = 1 - 1e-11


def compute_unit_scales(columns: Floats, squares: Floats) -> Floats:
    """Return the multipliers that give a factor's predictors unit length, or 0 if constant."""
    lengths = np.einsum("ij,ij->i", columns[:-1], columns[:-1])
    return np.asarray(np.where(lengths > CONSTANT * squares[:-1], lengths, np.inf) ** -0.5)


def is_ill_conditioned(unit_columns: Floats) -> bool:
    """Return whether cross-products of these unit-length columns (one per row) are inaccurate."""
    values = np.linalg.svd(unit_columns, compute_uv=False)
    low, high = _SINGULAR_VALUE_RANGE
    return bool(((values > low * values[:1]) & (values < high * values[:1])).any())


def trace_path_by_qr(X: Floats, y: Floats, factors: Floats) -> tuple[Floats, Floats]:
    """Return the knots and the slopes at them; both are empty if the path does not end.

    The objective is RSS / 2 + lambda * sum(factors * |slopes|). Columns have a length near 1, or 0.
    """
    column_count = len(factors)
    active: list[int] = []
    for column in np.flatnonzero(factors == 0).tolist():
        residual = _project_out(np.linalg.qr(X[:, active])[0], X[:, column])
        if np.linalg.norm(residual) > _ALIASING_TOLERANCE:
            active.append(column)
    signs, penalty = np.zeros(column_count), np.inf
    lambdas, slopes = [], []
    for _ in range(8 * min(X.shape) + 8):
        basis, triangle = np.linalg.qr(X[:, active])
        residual_columns = _project_out(basis, X)
        lengths = np.linalg.norm(residual_columns, axis=0)
        rotated_signs = np.linalg.solve(triangle.T, factors[active] * signs[active])
        # level - lambda * rate: an active slope, or an inactive column's product with the residual.
        level, rate = _project_out(basis, y) @ residual_columns, -(basis @ rotated_signs) @ X
        level[active] = np.linalg.solve(triangle, y @ basis)
        rate[active] = np.linalg.solve(triangle, rotated_signs)
        side = np.where(signs == 0, np.sign(level), -signs)
        overshoot, approach = side * level, side * rate + np.where(signs == 0, factors, 0.0)
        can_change = (signs != 0) | (lengths > _ALIASING_TOLERANCE)
        can_change &= overshoot > _GRADIENT_TOLERANCE * np.linalg.norm(y) * np.where(
            signs, 1.0, lengths
        )
        events = np.divide(overshoot, approach, np.full(column_count, penalty), where=approach > 0)
        events = np.where(can_change, np.minimum(events, penalty), 0.0)
        highest = events.max(initial=0.0)
        if highest < penalty * _TIE_RATIO:
            penalty = highest
            lambdas.append(penalty)
            slopes.append(np.zeros(column_count))
            slopes[-1][active] = level[active] - penalty * rate[active]
        if highest == 0:
            return np.array(lambdas), np.array(slopes)
        column = int(np.argmax(events >= highest * _TIE_RATIO))
        if signs[column] == 0:
            signs[column] = side[column]
            active.append(column)
        else:
            signs[column] = slopes[-1][column] = 0.0
            active.remove(column)
    return np.empty(0), np.empty((0, column_count))


def _project_out(basis: Floats, values: Floats) -> Floats:
    return values - basis @ (basis.T @ values)
