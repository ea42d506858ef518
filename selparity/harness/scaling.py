"""Differences between two results, on a scale that the data's units do not affect."""

from collections.abc import Mapping, Sequence

import numpy as np

from selparity.core.arrays import Flags, Floats
from selparity.core.fits import Fits
from selparity.core.method import MethodSpec
from selparity.core.outputs import STANDARD_ERRORS, Axis, Output, Scale
from selparity.core.problem import Batch

DIRECT_BOUND = 1e-8
ITERATIVE_BOUND = 1e-6
WIDEST_BOUND = 1e-4
NULL_DIRECTION = 1e-11  # singular values this far below the largest are exact dependencies
_RESPONSE_ULPS = 16
_MIN_P_VALUE = 1e-300  # smaller ones underflow differently in each engine
_INTERVAL_ENDS = {"coefficient_table.conf_low", "coefficient_table.conf_high"}
_MAX_SPARSE_SVD_CELLS = 1 << 21

Metrics = Mapping[str, tuple[Floats, Floats]]


class DifferenceScaler:
    """The scales of a batch's problems. Every result has a row per problem."""

    def __init__(self, batch: Batch) -> None:
        self.batch = batch
        self.means, deviations = batch.design.compute_moments()
        self.spreads = deviations * np.sqrt(batch.n / max(batch.n - 1, 1))
        self.response_spread = np.ones(len(batch))
        if batch.family.is_least_squares:
            varies = np.ptp(batch.y, axis=1) > 0
            self.response_spread[varies] = batch.y[varies].std(axis=1, ddof=min(1, batch.n - 1))

    def scale_differences(self, output: Output, a: Fits, b: Fits) -> Floats:
        """Return the scaled difference of each element of a numeric output that both fits have."""
        first, second = pad_to_common_shape(a.get_values(output), b.get_values(output))
        if output.scale is Scale.INTERCEPT:
            return self.scale_intercept_differences(first - second, a.slopes - b.slopes)
        if output.scale is Scale.SLOPE:
            return self.scale_slope_differences(first - second)
        if output.scale is Scale.PREDICTION and self.batch.family.is_least_squares:
            response = _expand_rank(self.response_spread, first.ndim)
            return _replace_nan_with_inf(np.abs(first - second) / response)
        if output.scale is Scale.P_VALUE:  # -2 log p is about the square of the statistic
            first, second = (
                np.sqrt(1 - 2 * np.log(np.maximum(p, _MIN_P_VALUE))) for p in (first, second)
            )
        unit = self._compute_unit(output, first, second, a.classes)
        if output.scale is Scale.INTERVAL_END:
            for end in _INTERVAL_ENDS & a.extras.keys() & b.extras.keys():
                unit = np.fmax(unit, np.minimum(abs(a.extras[end]), abs(b.extras[end])))
        differences = compute_relative_differences(first, second, unit, not output.attribute)
        if output.scale is Scale.FACTOR:
            # A single factor is stored in every column, also outside the model.
            differences[~(find_nonzero_columns(a) | find_nonzero_columns(b))] = 0
        if output is STANDARD_ERRORS and has_unpaired_intercept_error(first, second):
            differences[..., 0] = 0
        return differences

    def scale_slope_differences(self, change: Floats) -> Floats:
        """Return differences of standardised slopes; the last axis of `change` is the columns."""
        spreads = _align_axis(self.spreads, -1, change.ndim)
        response = _expand_rank(self.response_spread, change.ndim)
        return _replace_nan_with_inf(np.abs(change) * spreads / response)

    def scale_intercept_differences(self, change: Floats, slope_change: Floats) -> Floats:
        """Measure the prediction at the column means, unless the family has no intercept."""
        if not self.batch.family.has_intercept:
            return _replace_nan_with_inf(0 * change)
        at_means = change + np.einsum("i...j,ij->i...", slope_change, self.means)
        response = _expand_rank(self.response_spread, change.ndim)
        return _replace_nan_with_inf(np.abs(at_means) / response)

    def compute_bounds(self, spec: MethodSpec, retained: Flags) -> Floats:
        """Return how far rounding alone can move a fit on the `retained` columns."""
        is_least_squares = self.batch.family.is_least_squares
        rounding = np.finfo(float).eps * self._compute_condition_numbers(retained) ** 2
        if is_least_squares:
            # y is stored, and R's QR works, to a few ulps of its mean, however small its spread.
            ulps = np.spacing(np.abs(self.batch.y.mean(axis=1))) / self.response_spread
            rounding = np.maximum(rounding, _RESPONSE_ULPS * ulps)
        iterative = spec.method.iterative or not is_least_squares
        return np.clip(rounding, ITERATIVE_BOUND if iterative else DIRECT_BOUND, WIDEST_BOUND)

    def _compute_condition_numbers(self, retained: Flags) -> Floats:
        used = np.asarray(retained.any(axis=0))
        # A large sparse design keeps the narrowest bound, since the SVD needs a dense copy.
        cell_count = self.batch.y.size * np.count_nonzero(used)
        if not cell_count or (self.batch.design.is_sparse and cell_count > _MAX_SPARSE_SVD_CELLS):
            return np.ones(len(retained))
        spreads = np.where(retained & (self.spreads > 0), self.spreads, np.inf)
        columns = self.batch.design.take_columns(used).to_dense() - self.means[:, None, used]
        columns /= spreads[:, None, used]
        values = np.linalg.svd(columns, compute_uv=False)
        smallest = np.where(values > NULL_DIRECTION * values[:, :1], values, np.inf).min(axis=1)
        return values[:, 0] / smallest

    def _compute_coefficient_units(self) -> Floats:
        """Return the intercept and the slopes that are 1 when standardised."""
        slopes = self.response_spread[:, None] / np.where(self.spreads > 0, self.spreads, 1)
        return np.column_stack([self.response_spread, slopes])

    def _compute_unit(
        self, output: Output, a: Floats, b: Floats, classes: Sequence[str]
    ) -> Floats | float:
        """Return the size below which a difference counts absolutely, not relatively."""
        response = _expand_rank(self.response_spread, a.ndim)
        # A user's function can return anything under a declared name.
        is_as_declared = output.has_declared_shape(a.shape[1:], self.batch.layout, classes)
        match output.scale if is_as_declared else Scale.RELATIVE:
            case Scale.FACTOR | Scale.FRACTION | Scale.P_VALUE:
                return 1.0
            case Scale.PENALTY:
                return 1e-4 * response
            case Scale.SQUARED_RESPONSE:
                return 1e-6 * response**2
            case Scale.COVARIANCE:
                variances = np.minimum(*(np.diagonal(each, axis1=1, axis2=2) for each in (a, b)))
                # The floor is for an exact fit, whose standard errors are rounding errors.
                errors = np.fmax(np.sqrt(variances), 1e-6 * self._compute_coefficient_units())
                return errors[:, :, None] * errors[:, None, :]
            case Scale.RESPONSE_LEVEL if self.batch.family.is_least_squares:
                return response + _expand_rank(np.abs(self.batch.y.mean(axis=1)), a.ndim)
            case Scale.COEFFICIENT | Scale.INTERVAL_END | Scale.RESPONSE_LEVEL:
                coefficients = self._compute_coefficient_units()
                units = {Axis.COLUMN: coefficients[:, 1:], Axis.COEFFICIENT: coefficients}
                if units.keys().isdisjoint(output.axes):  # intercepts
                    return response
                unit = np.ones_like(response)
                for index, axis in enumerate(output.get_axes(classes), start=1):
                    if axis in units:
                        unit = unit * _align_axis(units[axis], index, a.ndim)
                return unit
        sizes = np.nan_to_num(np.minimum(np.abs(a), np.abs(b)), posinf=0.0)
        return np.asarray(1e-4 * sizes.max(tuple(range(1, a.ndim)), keepdims=True, initial=0.0))


def find_nonzero_columns(fits: Fits) -> Flags:
    """Mark the columns whose slope is not 0, in any class."""
    return np.asarray((fits.slopes != 0).any(axis=1) if fits.classes else fits.slopes != 0)


def has_unpaired_intercept_error(a: Floats, b: Floats) -> bool:
    """Return whether only one of two arrays of standard errors has the intercept's."""
    return bool(np.isnan(a[..., 0]).all() != np.isnan(b[..., 0]).all())


def pad_to_common_shape(a: Floats, b: Floats) -> tuple[Floats, Floats]:
    """Return both arrays in one shape, with NaN in the elements that either lacks."""
    if a.shape == b.shape:
        return a, b
    arrays = [_expand_rank(each, max(a.ndim, b.ndim)) for each in (a, b)]
    padded = np.full((2, *np.maximum(arrays[0].shape, arrays[1].shape)), np.nan)
    for target, array in zip(padded, arrays, strict=True):
        target[tuple(map(slice, array.shape))] = array
    return padded[0], padded[1]


def compute_relative_differences(
    a: Floats, b: Floats, unit: Floats | float, allow_nan: bool = False
) -> Floats:
    """Return |a - b| / max(|a|, |b|, unit). With `allow_nan`, equal non-finite values agree."""
    differences = np.abs(a - b) / np.maximum(np.maximum(np.abs(a), np.abs(b)), unit)
    equal = (a == b) | (np.isnan(a) & np.isnan(b))
    return _replace_nan_with_inf(np.where(equal & (allow_nan | np.isfinite(a)), 0.0, differences))


def _expand_rank(values: Floats, rank: int) -> Floats:
    return values.reshape(*values.shape, *[1] * (rank - values.ndim))


def _align_axis(matrix: Floats, axis: int, rank: int) -> Floats:
    """Return `matrix` with `rank` axes, so that its second one broadcasts along `axis`."""
    return np.moveaxis(_expand_rank(matrix, rank), 1, axis)


def _replace_nan_with_inf(differences: Floats) -> Floats:
    return np.where(np.isnan(differences), np.inf, differences)
