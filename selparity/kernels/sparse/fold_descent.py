"""Approximate elastic-net paths of several training sets at once, by coordinate descent."""

import math

from selparity.core.arrays import Floats
from selparity.kernels.float32_simd import (
    compute_magnitude,
    fill_lanes,
    find_lane_maximum,
    is_any_greater,
    load_lanes,
    select_greater,
    select_maximum,
    select_minimum,
    store_lanes,
    sum_lanes,
)
from selparity.kernels.jit import njit_borrowing, njit_cached, njit_inline
from selparity.kernels.literals import YES
from selparity.kernels.polling import check_interrupt
from selparity.kernels.sparse.fold_lanes import (
    FoldLanes,
    compute_gradient,
    compute_held_out_deviance,
    initialise_lanes,
    set_slope,
    update_models,
)

_RMS_SHARE = 0.25  # of the tolerance, for the violations' root mean square; it bounds their bias
_MAX_SWEEPS = 500  # for one lambda
_OVERRELAXATION = 1.5  # it about halves the lag along directions of little curvature
# A new model centres the residuals. Otherwise their mean grows, and rounding hides the gradients.
_CENTRING_INTERVAL = 4  # lambdas
_FORCING_RATIO = 0.25  # of the violation, within one quadratic model of a likelihood


@njit_cached
def estimate_deviances(lanes: FoldLanes, levels: Floats, deviances: Floats) -> bool:
    """Add the held-out deviance at each of `levels` to `deviances`; return whether all converged.

    A fit has converged when its violations, as `SparsePathRequest` defines them, are within the
    tolerance.
    """
    initialise_lanes(lanes)
    for k in range(len(levels)):
        ratio = (levels[k] - levels[k - 1]) / (levels[k - 1] - levels[k - 2]) if k > 1 else 0.0
        _extrapolate_slopes(lanes, ratio)
        if not _minimise_objective(lanes, levels[k], k % _CENTRING_INTERVAL == 0):
            return False
        deviances[k] += compute_held_out_deviance(lanes)
    return True


@njit_inline
def _extrapolate_slopes(lanes: FoldLanes, ratio: float) -> None:
    """Repeat `ratio` times the last change of each slope, but not past 0."""
    zero = fill_lanes(0.0)
    for j in range(len(lanes.is_active)):
        slope = load_lanes(lanes.beta, j)
        value = slope + fill_lanes(ratio) * (slope - load_lanes(lanes.previous, j))
        store_lanes(lanes.previous, j, slope)
        if lanes.is_active[j]:
            set_slope(lanes, j, select_greater(value * slope, zero, value, zero))


@njit_inline
def _minimise_objective(lanes: FoldLanes, level: float, needs_model: bool) -> bool:
    """End with a sweep of all columns, which for a likelihood is the first of its model."""
    tolerance, is_quadratic = lanes.data.tolerance, lanes.data.is_quadratic
    is_new_model, visits_all, target = needs_model or not is_quadratic, YES, tolerance
    for index in range(_MAX_SWEEPS):
        if is_new_model:
            update_models(lanes)
        relaxation = _OVERRELAXATION if index and not is_new_model else 1.0
        violation = _sweep_columns(lanes, level, relaxation, visits_all, is_new_model)
        if not math.isfinite(violation):
            break
        if violation <= tolerance and visits_all:
            return True
        if is_new_model and not is_quadratic:
            target = max(tolerance, _FORCING_RATIO * violation)
        visits_all = violation <= target
        is_new_model = visits_all and not is_quadratic
    return False


@njit_borrowing
def _sweep_columns(
    lanes: FoldLanes, level: float, relaxation: float, visits_all: bool, is_new_model: bool
) -> float:
    """Update the active columns in turn, or all; return the violation that the sweep met."""
    zero, levels = fill_lanes(0.0), fill_lanes(level)
    least_threshold = fill_lanes(level * lanes.data.least_lasso)
    squares = moved_count = largest = zero
    check_interrupt(20 * len(lanes.data.columns.values))
    for j in range(len(lanes.is_active)):
        if not (visits_all or lanes.is_active[j]):
            continue
        gradient, slope = compute_gradient(lanes, j, is_new_model), load_lanes(lanes.beta, j)
        information = load_lanes(lanes.information, j)
        threshold, target = levels * load_lanes(lanes.lasso, j), gradient + information * slope
        excess = target - select_maximum(zero - threshold, select_minimum(threshold, target))
        diagonal = information + levels * load_lanes(lanes.ridge, j)
        value = excess / diagonal
        distance = compute_magnitude(value - slope)
        if not is_any_greater(distance, zero):
            squares += distance  # keeps a NaN
            lanes.is_active[j] = is_any_greater(compute_magnitude(slope), zero)
            continue
        violation = (
            distance * diagonal / select_greater(threshold, zero, threshold, least_threshold)
        )
        squares, largest = squares + violation * violation, select_maximum(violation, largest)
        moved_count += select_greater(distance, zero, fill_lanes(1.0), zero)
        relaxed = slope + fill_lanes(relaxation) * (value - slope)
        keeps_sign = select_minimum(relaxed * slope, value * slope)
        set_slope(lanes, j, select_greater(keeps_sign, zero, relaxed, value))
        lanes.is_active[j] = True
    root_mean_square = math.sqrt(sum_lanes(squares) / max(sum_lanes(moved_count), 1.0))
    return max(root_mean_square / _RMS_SHARE, find_lane_maximum(largest))  # in this order for NaN
