"""A path's coefficients between its lambdas."""

import numpy as np

from selparity.core.arrays import Floats
from selparity.kernels.interpolation import interpolate_path
from selparity.methods.penalised.paths import CoefficientPath


def interpolate_coefficients(path: CoefficientPath, lambdas: Floats) -> tuple[Floats, Floats]:
    """Return the intercepts and slopes at the decreasing `lambdas`, as `coef(s=)` does."""
    count = len(path.lambdas)
    intercepts = interpolate_path(path.lambdas, path.intercepts.reshape(count, -1), lambdas)
    if not isinstance(path.slopes, np.ndarray):
        return intercepts.ravel(), _interpolate_sparse_rows(path, lambdas)
    if path.slopes.ndim == 2:
        return intercepts.ravel(), interpolate_path(path.lambdas, path.slopes, lambdas)
    slopes = interpolate_path(path.lambdas, path.slopes.reshape(count, -1), lambdas)
    return intercepts, slopes.reshape(*intercepts.shape, -1)


def _interpolate_sparse_rows(path: CoefficientPath, lambdas: Floats) -> Floats:
    from scipy.sparse import csr_array

    indices = np.arange(float(len(path.lambdas)))
    positions = interpolate_path(path.lambdas, indices[:, None], lambdas).ravel()
    rows = np.tile(np.arange(len(lambdas), dtype=np.int32), 2)
    columns = np.append(np.floor(positions), np.ceil(positions)).astype(np.int32)
    shares = np.append(1 - positions % 1, positions % 1)
    weights = csr_array((shares, (rows, columns)), (len(lambdas), len(indices)))
    slopes: Floats = weights @ path.slopes
    return slopes
