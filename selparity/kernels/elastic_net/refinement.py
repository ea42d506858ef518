"""Solve again, by QR, the points of a path at which cross-products lose too many digits."""

import numpy as np

from selparity.core.arrays import Floats
from selparity.kernels.elastic_net.design import unpack_constraints

# Only nearly collinear columns, whose effects cancel, have standardised slopes above this.
MAX_UNREFINED_SLOPE = 10.0


def refine_slopes(
    columns: Floats,
    slopes: Floats,
    factors: Floats,
    constraints: Floats,
    alpha: float,
    lambdas: Floats,
) -> None:
    """Update `slopes` in place, keeping each point's active set and signs.

    `columns` holds the standardised [X y], one column per row; the objective is that of path.py.
    """
    units, lower, upper = unpack_constraints(constraints)
    factor = np.asarray(np.linalg.qr(columns.T, mode="r"))
    for index in np.flatnonzero(np.abs(slopes).max(axis=1) > MAX_UNREFINED_SLOPE).tolist():
        is_held = (slopes[index] <= lower) | (slopes[index] >= upper)
        active = np.flatnonzero(slopes[index] * ~is_held)
        response = factor[:, -1] - factor[:, :-1] @ (slopes[index] * is_held)
        penalties = lambdas[index] * factors[active] * units[active]
        signs = np.sign(slopes[index, active])
        ridge_rows = np.diag(np.sqrt((1 - alpha) * penalties * units[active]))
        basis, triangle = np.linalg.qr(np.vstack([factor[:, active], ridge_rows]))
        if not triangle.diagonal().all():
            continue
        shrinkage = np.linalg.solve(triangle.T, alpha * penalties * signs)
        refined = np.linalg.solve(triangle, response @ basis[: len(factor)] - shrinkage)
        is_inside = (lower[active] <= refined) & (refined <= upper[active])
        if is_inside.all() and (alpha * penalties * signs * refined >= 0).all():
            slopes[index, active] = refined
