"""The lasso at the lambda with the least leave-one-out error."""

import math
from functools import partial

import numpy as np

from selparity.core.arrays import Floats
from selparity.core.fits import Fits, Status
from selparity.core.method import MethodSpec
from selparity.kernels.interpolation import interpolate_path
from selparity.kernels.lasso_loo import compute_held_out_errors, minimise_squared_error
from selparity.kernels.lasso_path import CONSTANT
from selparity.kernels.lasso_path_qr import (
    compute_unit_scales,
    trace_path_by_qr,
)
from selparity.methods.penalised.lars import get_knots, make_unit_penalty_factors
from selparity.methods.penalised.paths import FitRefusedError
from selparity.methods.penalised.penalised_fits import PenalisedFit, collect_fits
from selparity.methods.workspace import Workspace
from selparity.runtime.progress import track_progress

_MIN_ROW_COUNT = 3
_CURVE_POINTS = 2000
_MIN_DOWNDATE_SLACK = 1e-3  # 1 - leverage; below it, a downdate loses digits


def fit_lasso_loo(work: Workspace, spec: MethodSpec) -> Fits:
    return collect_fits(work.batch, partial(_fit_problem, work), ("cv_error",))


def _fit_problem(work: Workspace, index: int) -> PenalisedFit:
    columns, means, squares, (weight, _) = (part[index] for part in work.reduced)
    X, y, weights = _merge_copies(work, index)
    rows = np.count_nonzero(weights) if len(weights) else len(y)
    if rows < _MIN_ROW_COUNT:
        raise FitRefusedError(Status.TOO_FEW_ROWS, "leave-one-out needs 3 or more distinct rows")
    if columns[-1] @ columns[-1] <= CONSTANT * squares[-1]:
        raise FitRefusedError(Status.CONSTANT_RESPONSE)
    factors = make_unit_penalty_factors(work.batch.layout)
    path = get_knots(work, index, factors)
    if path.by_qr:
        unit_X = (X - means[:-1]) * compute_unit_scales(columns, squares)
        knots, errors = _compute_errors_by_qr(
            unit_X, y - means[-1], weights, factors, work.batch.layout.intercept
        )
    else:
        centred_weight = weight if work.batch.layout.intercept else math.inf
        knots, errors = compute_held_out_errors(
            X, y, weights, columns, means, squares, factors, centred_weight
        )
    if not (len(knots) and len(path.lambdas)):
        raise FitRefusedError(Status.NO_CONVERGENCE, "a lasso path did not terminate")
    order = knots.argsort()
    best, min_error, curve = minimise_squared_error(knots, errors, order)
    if best == math.inf:
        best = max(knots[order[-1]], path.lambdas[0])
    slopes = interpolate_path(path.lambdas, path.slopes, np.array([best]))[0]

    def build_details() -> dict[str, Floats]:
        distinct = np.arange(len(order) - 1, rows - 2, -1, dtype=int)  # every row has a knot at 0
        reported = distinct[:: 1 + len(distinct) // _CURVE_POINTS]
        return {
            "path_lambda": path.lambdas,
            "path_slopes": path.slopes,
            "cv_lambda": knots[order[reported]],
            "cv_mean": curve[reported] / weight,
        }

    return PenalisedFit(
        means[-1] - slopes @ means[:-1], slopes, best, (min_error / weight,), build_details
    )


def _merge_copies(work: Workspace, index: int) -> tuple[Floats, Floats, Floats]:
    """Return X, y and the weights of the distinct rows; each has the total weight of its copies."""
    X, y, weights = work.batch.design.to_dense()[index], work.response[index], work.weights[index]
    if work.copy_groups is None:
        return X, y, weights
    groups = work.copy_groups[index]
    first_indices = np.unique(groups, return_index=True)[1]
    totals = np.bincount(groups, weights if len(weights) else np.ones(len(groups)))
    return X[first_indices], y[first_indices], np.asarray(totals, np.float64)


def _compute_errors_by_qr(
    X: Floats, y: Floats, weights: Floats, factors: Floats, intercept: bool
) -> tuple[Floats, Floats]:
    """Compute `compute_held_out_errors`' result from a downdated QR factor for each row."""
    roots = np.sqrt(weights) if len(weights) else np.ones(len(y))
    rows = (roots[:, None] * np.column_stack([np.ones(len(y)), X, y]))[roots > 0]
    basis, triangle = np.linalg.qr(rows)
    knots, errors = [], []
    for index, row in track_progress(enumerate(rows), len(rows)):
        slack = 1 - basis[index] @ basis[index]
        if slack < _MIN_DOWNDATE_SLACK:
            factor = np.delete(rows, index, axis=0)
        else:
            factor = triangle - np.outer(basis[index], row) / (1 + math.sqrt(slack))
        ones = factor[:, 0]
        means = intercept * (ones @ factor) / (ones @ ones)
        training, held_out = factor - np.outer(ones, means), row - row[0] * means
        lambdas, slopes = trace_path_by_qr(training[:, 1:-1], training[:, -1], factors)
        if not len(lambdas):
            return lambdas, lambdas
        knots.append(lambdas)
        errors.append(held_out[-1] - slopes @ held_out[1:-1])
    return np.concatenate(knots), np.concatenate(errors)
