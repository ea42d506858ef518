"""The quadratic models of up to 16 training sets, each in a lane of single-precision vectors.

One pass over the non-zeros serves them all. A held-out row has curvature 0 in its fold's lane,
which then holds its prediction.
"""

import math
from typing import NamedTuple

import numpy as np

from selparity.core.arrays import Flags, Floats, Ints, allocate_aligned
from selparity.kernels.float32_simd import (
    LANE_COUNT,
    Lanes,
    compute_magnitude,
    fill_lanes,
    load_lanes,
    select_maximum,
    store_lanes,
)
from selparity.kernels.jit import njit_borrowing, njit_inline
from selparity.kernels.likelihood.row_kernel import (
    HELD_OUT_DEVIANCE,
    NULL_INTERCEPT,
    SET_DERIVATIVES,
    SET_SATURATED_TERMS,
    call_row_kernel,
)
from selparity.kernels.literals import YES
from selparity.kernels.sparse.columns import SparseColumns

_MAX_WORKING_RESIDUAL = 20.0  # a row's curvature is raised to keep its residual within this
_MIN_CURVATURE = 1e-30
_MIN_INFORMATION_RATIO = 1e-5  # of a column's sum of squares; a smaller one is rounding error
_BLOCK_SIZE = 128  # rows whose likelihood is evaluated together

_SHIFT, _CURVATURE_SUM = range(2)  # rows of `FoldLanes.sums`


class FoldData(NamedTuple):
    """A model with an intercept, on all rows. The penalties are as in `SparsePathRequest`."""

    row_kernel: int
    is_quadratic: bool
    standardize: bool
    tolerance: float
    columns: SparseColumns
    y: Floats
    weights: Floats
    offset: Floats
    folds: Ints  # from 0
    lasso: Floats
    ridge: Floats
    least_lasso: float
    lasso_shares: Floats  # the multiple of `lasso` in each training set
    ridge_shares: Floats


class FoldLanes(NamedTuple):
    """Lane k leaves out fold `first_fold + k`. Its predictor is `targets - residuals - shift`.

    The shift holds the change of the intercept, so that centring leaves the updates sparse.
    """

    data: FoldData
    first_fold: int
    lane_count: int
    block: Floats  # scratch
    is_active: Flags  # false only for a column whose slope is 0 in every lane
    sums: Lanes
    # For each row.
    targets: Lanes  # the working response
    residuals: Lanes
    curvature: Lanes
    # For each column.
    lasso: Lanes
    ridge: Lanes
    beta: Lanes
    previous: Lanes  # `beta` at the lambda before
    information: Lanes
    totals: Lanes  # the column's product with the curvature


def allocate_fold_lanes(data: FoldData, first_fold: int) -> FoldLanes:
    n, p = len(data.y), len(data.lasso)
    sums, *matrices = (
        allocate_aligned(count, LANE_COUNT, np.float32) for count in [2] + [n] * 3 + [p] * 6
    )
    return FoldLanes(
        data, first_fold, min(LANE_COUNT, len(data.lasso_shares) - first_fold),
        np.empty((3, _BLOCK_SIZE)), np.zeros(p, np.bool_), sums, *matrices,
    )  # fmt: skip


@njit_inline
def initialise_lanes(lanes: FoldLanes) -> None:
    """Start from the null model, and give each training set the penalties of its own deviations."""
    data, y, weight_sum = lanes.data, lanes.data.y, fill_lanes(_MIN_CURVATURE)
    null = call_row_kernel(data.row_kernel, NULL_INTERCEPT, y, data.weights, data.offset, y, y, y)
    for i in range(len(y)):
        store_lanes(lanes.targets, i, fill_lanes(data.offset[i] + null))
        for lane in range(lanes.lane_count):
            lanes.curvature[i, lane] = data.weights[i] * (data.folds[i] != lanes.first_fold + lane)
        weight_sum += load_lanes(lanes.curvature, i)
    store_lanes(lanes.sums, _CURVATURE_SUM, weight_sum)
    for j in range(len(data.lasso)):
        compute_gradient(lanes, j, YES)
        store_lanes(lanes.lasso, j, fill_lanes(math.inf))  # it stays for a constant column
        for lane in range(lanes.lane_count):
            weight, fold = lanes.sums[_CURVATURE_SUM, lane], lanes.first_fold + lane
            variance, mean = lanes.information[j, lane] / weight, lanes.totals[j, lane] / weight
            if variance > 2 * (_MIN_INFORMATION_RATIO * mean**2 + _MIN_CURVATURE / weight):
                variance = variance if data.standardize else 1.0
                lanes.lasso[j, lane] = data.lasso[j] * data.lasso_shares[fold] * math.sqrt(variance)
                lanes.ridge[j, lane] = data.ridge[j] * data.ridge_shares[fold] * variance


@njit_borrowing
def update_models(lanes: FoldLanes) -> None:
    """Expand the likelihood about the current predictors, and let the intercepts take a step."""
    targets, residuals, curvature = lanes.targets, lanes.residuals, lanes.curvature
    shift, floor = load_lanes(lanes.sums, _SHIFT), fill_lanes(_MIN_CURVATURE)
    least_ratio = fill_lanes(0.0 if lanes.data.is_quadratic else 1 / _MAX_WORKING_RESIDUAL)
    score_sum, curvature_sum = fill_lanes(0.0), floor
    for first in range(0, len(targets), _BLOCK_SIZE):
        end = min(first + _BLOCK_SIZE, len(targets))
        for i in range(first, end):
            store_lanes(targets, i, load_lanes(targets, i) - load_lanes(residuals, i) - shift)
        _evaluate_block(lanes, first, end)
        block_score = block_curvature = fill_lanes(0.0)  # sums by block lose less to rounding
        for i in range(first, end):
            score, weight = load_lanes(residuals, i), load_lanes(curvature, i)
            weight = select_maximum(least_ratio * compute_magnitude(score), weight)
            residual = score / select_maximum(weight, floor)
            store_lanes(curvature, i, weight)
            store_lanes(residuals, i, residual)
            store_lanes(targets, i, load_lanes(targets, i) + residual)
            block_score, block_curvature = block_score + score, block_curvature + weight
        score_sum, curvature_sum = score_sum + block_score, curvature_sum + block_curvature
    store_lanes(lanes.sums, _SHIFT, fill_lanes(0.0) - score_sum / curvature_sum)
    store_lanes(lanes.sums, _CURVATURE_SUM, curvature_sum)


@njit_inline
def _evaluate_block(lanes: FoldLanes, first: int, end: int) -> None:
    """Set `residuals` to the score, and `curvature`, at the predictors in `targets`."""
    y, weights = lanes.data.y[first:end], lanes.data.weights[first:end]
    eta, score, curvature = lanes.block[0], lanes.block[1], lanes.block[2]
    for lane in range(np.uint64(lanes.lane_count)):
        for i in range(np.uint64(len(y))):
            eta[i] = lanes.targets[np.uint64(first) + i, lane]
        call_row_kernel(
            lanes.data.row_kernel, SET_DERIVATIVES, y, weights, y, eta, score, curvature
        )
        for i in range(np.uint64(len(y))):
            lanes.residuals[np.uint64(first) + i, lane] = score[i]
            lanes.curvature[np.uint64(first) + i, lane] = curvature[i]
    for i in range(first, end):
        held_out = lanes.data.folds[i] - lanes.first_fold
        if 0 <= held_out < lanes.lane_count:
            lanes.residuals[i, held_out] = lanes.curvature[i, held_out] = 0.0


@njit_inline
def compute_held_out_deviance(lanes: FoldLanes) -> float:
    """Return the deviance of the lanes' folds, each under the fit that left it out."""
    data, kernel, total = lanes.data, lanes.data.row_kernel, 0.0
    eta, weights, saturated = lanes.block[0], lanes.block[1], lanes.block[2]
    for first in range(0, len(data.y), _BLOCK_SIZE):
        y = data.y[first : first + _BLOCK_SIZE]
        for i in range(first, first + len(y)):
            is_held_out = 0 <= data.folds[i] - lanes.first_fold < lanes.lane_count
            lane = data.folds[i] - lanes.first_fold if is_held_out else 0
            residual = lanes.residuals[i, lane] + lanes.sums[_SHIFT, lane]
            eta[i - first] = lanes.targets[i, lane] - residual
            weights[i - first] = data.weights[i] * is_held_out
        call_row_kernel(kernel, SET_SATURATED_TERMS, y, weights, saturated, eta, eta, eta)
        total += call_row_kernel(kernel, HELD_OUT_DEVIANCE, y, weights, saturated, eta, eta, eta)
    return total


@njit_inline
def compute_gradient(lanes: FoldLanes, j: int, is_new_model: bool) -> Lanes:
    """Return column j's gradient; for a new model, also set its information and its total."""
    columns, residuals, curvature = lanes.data.columns, lanes.residuals, lanes.curvature
    rows, values = columns.rows, columns.values
    gradient = total = squares = fill_lanes(0.0)
    if is_new_model:
        for entry in range(columns.starts[j], columns.starts[j + 1]):
            value = fill_lanes(values[entry])
            term = value * load_lanes(curvature, rows[entry])
            gradient += term * load_lanes(residuals, rows[entry])
            total, squares = total + term, squares + term * value
        information = squares - total * (total / load_lanes(lanes.sums, _CURVATURE_SUM))
        least = squares * fill_lanes(_MIN_INFORMATION_RATIO) + fill_lanes(_MIN_CURVATURE)
        store_lanes(lanes.information, j, select_maximum(least, information))
        store_lanes(lanes.totals, j, total)
    else:
        for entry in range(columns.starts[j], columns.starts[j + 1]):
            term = fill_lanes(values[entry]) * load_lanes(curvature, rows[entry])
            gradient += term * load_lanes(residuals, rows[entry])
    return gradient + load_lanes(lanes.sums, _SHIFT) * load_lanes(lanes.totals, j)


@njit_inline
def set_slope(lanes: FoldLanes, j: int, value: Lanes) -> None:
    columns, residuals, sums = lanes.data.columns, lanes.residuals, lanes.sums
    change = value - load_lanes(lanes.beta, j)
    store_lanes(lanes.beta, j, value)
    for entry in range(columns.starts[j], columns.starts[j + 1]):
        row, term = columns.rows[entry], fill_lanes(columns.values[entry]) * change
        store_lanes(residuals, row, load_lanes(residuals, row) - term)
    mean = load_lanes(lanes.totals, j) / load_lanes(sums, _CURVATURE_SUM)
    store_lanes(sums, _SHIFT, load_lanes(sums, _SHIFT) + change * mean)
