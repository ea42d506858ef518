"""The output schema: the name, axes, scale and storage of each array that a fit returns.

To add an output, declare it in `OUTPUTS`, and have the engines put it in `Fits.extras`.
Every array starts with the problem axis, which the declarations omit.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import TYPE_CHECKING, Any

import numpy as np

if TYPE_CHECKING:
    from selparity.core.problem import Layout

INTERCEPT_LABEL = "(Intercept)"
# Prefixes, in `Fits.extras` and baselines, of outputs of user functions that are not numbers.
TEXT_PREFIX = "text:"  # the values are UTF-8 bytes
OPAQUE_PREFIX = "opaque:"  # the value is NaN, so that the name is reported as not compared


class Axis(Enum):
    """What an index of an array denotes."""

    CLASS = auto()  # a class of the response; absent unless `Fits.classes` names some
    COLUMN = auto()  # a column of the design matrix
    COEFFICIENT = auto()  # the intercept (NaN if there is none), then the columns
    TERM = auto()
    POINT = auto()  # a point of a path or curve; shorter ones are padded with NaN

    def get_labels(self, layout: Layout, classes: Sequence[str] = ()) -> Sequence[str] | None:
        """Return the label of each index, or None if the length depends on the fit."""
        return {
            Axis.CLASS: classes,
            Axis.COLUMN: layout.names,
            Axis.COEFFICIENT: (INTERCEPT_LABEL, *layout.names),
            Axis.TERM: layout.terms,
            Axis.POINT: None,
        }[self]


class Scale(Enum):
    """How `harness.scaling` makes a difference independent of the data's units."""

    INTERCEPT = auto()  # the prediction at the column means, in response standard deviations
    SLOPE = auto()  # the difference of standardised slopes
    # The next five are relative differences, which become absolute below a unit:
    COEFFICIENT = auto()  # a standardised coefficient of 1, for each column or coefficient axis
    PENALTY = auto()  # a fraction of the response's standard deviation
    SQUARED_RESPONSE = auto()  # a fraction of the response's variance
    FACTOR = auto()  # 1; only the columns in the model count
    RELATIVE = auto()  # a fraction of the largest element
    FRACTION = auto()  # the absolute difference of numbers up to 1, and the relative one beyond
    P_VALUE = auto()  # the relative difference of the test statistics, from their logarithms
    INTERVAL_END = auto()  # as COEFFICIENT, but relative to the larger end of the interval
    RESPONSE_LEVEL = auto()  # over the response's size, mean included: an extrapolation to 0
    COVARIANCE = auto()  # the difference over the product of the two standard errors
    PREDICTION = auto()  # in response standard deviations for least squares; otherwise RELATIVE
    EXACT = auto()  # flags that must be equal


@dataclass(frozen=True, slots=True)
class Output:
    """The declaration of one output."""

    name: str  # in verdicts, baselines and JSON
    axes: tuple[Axis, ...] = ()
    scale: Scale | None = Scale.RELATIVE  # None: it describes the fit, and is not compared
    dtype: type = np.float64
    attribute: str | None = None  # the field of `Fits`; None for an entry of `Fits.extras`
    is_required: bool = False  # every fit has it, so NaN is a wrong value and not an absent one
    is_stored: bool = True  # in a study's replicate rows
    column: str | None = None  # of those rows, if it is not "fit_" and the name
    is_declared: bool = True  # False for an output that only a user's function defines

    @property
    def key(self) -> str:
        """The name in R's list of results."""
        return (self.attribute or self.name).rstrip("_")

    @property
    def column_name(self) -> str:
        return self.column or f"fit_{self.name}"

    @property
    def fill_value(self) -> Any:
        """The value of an element that a fit lacks."""
        return np.nan if self.dtype is np.float64 else self.dtype(0)

    def get_axes(self, classes: Sequence[str] = ()) -> tuple[Axis, ...]:
        return tuple(axis for axis in self.axes if classes or axis is not Axis.CLASS)

    def get_shape(self, layout: Layout, classes: Sequence[str] = ()) -> tuple[int, ...]:
        """Return the shape of one problem's value; a `POINT` axis has length -1."""
        labels = (axis.get_labels(layout, classes) for axis in self.get_axes(classes))
        return tuple(-1 if each is None else len(each) for each in labels)

    def has_declared_shape(
        self, shape: Sequence[int], layout: Layout, classes: Sequence[str] = ()
    ) -> bool:
        """Return whether one problem's value of `shape` has the declared axes."""
        expected = self.get_shape(layout, classes)
        return len(shape) == len(expected) and all(
            length in (-1, actual) for length, actual in zip(expected, shape, strict=True)
        )

    def reshape_rows(
        self, rows: np.ndarray, layout: Layout, classes: Sequence[str] = ()
    ) -> np.ndarray:
        """Give the declared axes to `rows`, which hold each problem's elements in row-major order.

        Rows of another length are returned unchanged, for the comparison to report.
        """
        shape, width = self.get_shape(layout, classes), rows.shape[1]
        size = abs(math.prod(shape))
        if -1 in shape and size and width % size == 0:
            return rows.reshape(len(rows), *(width // size if n < 0 else n for n in shape))
        return rows.reshape(len(rows), *shape) if width == size and -1 not in shape else rows

    def label_values(self, values: np.ndarray, layout: Layout, classes: Sequence[str] = ()) -> Any:
        """Return one problem's value as nested dictionaries by label; a `POINT` axis is a list."""
        labels = [axis.get_labels(layout, classes) for axis in self.get_axes(classes)]
        return _nest_values(values.tolist(), labels)


def _nest_values(values: Any, labels: Sequence[Sequence[str] | None]) -> Any:
    if not labels:
        return values
    items = [_nest_values(value, labels[1:]) for value in values]
    return items if labels[0] is None else dict(zip(labels[0], items, strict=True))


INTERCEPT = Output(
    "intercept",
    (Axis.CLASS,),
    Scale.INTERCEPT,
    attribute="intercept",
    is_required=True,
    column="intercept",
)
COEFFICIENTS = Output(
    "coefficients",
    (Axis.CLASS, Axis.COLUMN),
    Scale.SLOPE,
    attribute="slopes",
    is_required=True,
    column="coefficients",
)
SELECTED = Output("selected", (Axis.TERM,), Scale.EXACT, np.bool_, "selected", is_required=True)
ALIASED = Output("aliased", (Axis.COLUMN,), None, np.bool_, "aliased")
NOTE_FLAGS = Output("notes", (), None, np.int64, "notes")
LAMBDA = Output("lambda", (), Scale.PENALTY, attribute="lambda_")
SHRINKAGE = Output("shrinkage", (Axis.COLUMN,), Scale.FACTOR, attribute="shrinkage")
STANDARD_ERRORS = Output("standard_errors", (Axis.CLASS, Axis.COEFFICIENT), Scale.COEFFICIENT)
COVARIANCE = Output(
    "covariance", (Axis.COEFFICIENT, Axis.COEFFICIENT), Scale.COVARIANCE, is_stored=False
)
PREDICTIONS = Output("predictions", (Axis.POINT,), Scale.PREDICTION, is_stored=False)
_PATH_OUTPUTS = {
    "lambdas": ((), Scale.RELATIVE),
    "sizes": ((), Scale.RELATIVE),
    "intercepts": ((Axis.CLASS,), Scale.COEFFICIENT),
    "coefficients": ((Axis.CLASS, Axis.COLUMN), Scale.COEFFICIENT),
    "df": ((), Scale.RELATIVE),
    "deviance_ratio": ((), Scale.FRACTION),
    "cv_mean": ((), Scale.RELATIVE),
    "cv_se": ((), Scale.RELATIVE),
}
# The built-in engines supply these on request: see `harness.optional_outputs`.
OPTIONAL_OUTPUTS = (
    COVARIANCE,
    PREDICTIONS,
    *(
        Output(f"path.{name}", (Axis.POINT, *axes), scale, is_stored=False)
        for name, (axes, scale) in _PATH_OUTPUTS.items()
    ),
)

# A check adds these: see `harness.reported_outputs`.
_REPORTED_OUTPUTS = (
    Output("log_likelihood", (), Scale.FRACTION),
    Output("bootstrap.inclusion", (Axis.TERM,), Scale.FRACTION, is_stored=False),
    Output("bootstrap.pairwise_inclusion", (Axis.TERM, Axis.TERM), Scale.FRACTION, is_stored=False),
    *(
        Output(name, (Axis.COEFFICIENT,), scale, is_stored=False)
        for name, scale in {
            "coefficient_table.statistic": Scale.FRACTION,
            "coefficient_table.p_value": Scale.P_VALUE,
            "coefficient_table.conf_low": Scale.INTERVAL_END,
            "coefficient_table.conf_high": Scale.INTERVAL_END,
            "bootstrap.low": Scale.COEFFICIENT,
            "bootstrap.high": Scale.COEFFICIENT,
            "bootstrap.rmsd_ratio": Scale.FRACTION,
            "bootstrap.conditional_bias": Scale.FRACTION,
        }.items()
    ),
    *(
        Output(f"performance.{score}.{estimate}", (), scale, is_stored=False)
        for score, scale in {
            "c_index": Scale.FRACTION,
            "r_squared": Scale.FRACTION,
            "brier": Scale.FRACTION,
            "mean_squared_error": Scale.SQUARED_RESPONSE,
            "calibration_intercept": Scale.RESPONSE_LEVEL,
            "calibration_slope": Scale.FRACTION,
        }.items()
        for estimate in ("apparent", "optimism", "corrected", "cross_validated")
    ),
)

OUTPUTS = {
    output.name: output
    for output in (
        INTERCEPT,
        COEFFICIENTS,
        SELECTED,
        ALIASED,
        NOTE_FLAGS,
        LAMBDA,
        SHRINKAGE,
        STANDARD_ERRORS,
        Output("unshrunken_slopes", (Axis.CLASS, Axis.COLUMN), Scale.COEFFICIENT),
        Output("residual_variance", scale=Scale.SQUARED_RESPONSE),
        Output("post_cv_error", scale=Scale.SQUARED_RESPONSE),
        Output("post_cv_shrunken_error", scale=Scale.SQUARED_RESPONSE),
        Output("prediction_error", scale=Scale.SQUARED_RESPONSE),
        Output("cv_error", scale=Scale.SQUARED_RESPONSE),
        Output("holdout_error", scale=Scale.SQUARED_RESPONSE),
        Output("information_criterion"),
        Output("alpha"),
        Output("gamma"),
        *OPTIONAL_OUTPUTS,
        *_REPORTED_OUTPUTS,
    )
}
FIELD_OUTPUTS = tuple(output for output in OUTPUTS.values() if output.attribute)


def get_extra_output(key: str) -> Output:
    """Return the declaration of a key of `Fits.extras`; an unknown key denotes a scalar."""
    output = OUTPUTS.get(key)
    if output is not None and output.attribute is None:
        return output
    is_number = not key.startswith((TEXT_PREFIX, OPAQUE_PREFIX))
    return Output(key, is_stored=is_number, is_declared=False)
