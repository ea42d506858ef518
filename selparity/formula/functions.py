"""The functions that a formula may call. Parameters have R's names, with _ for a dot.

Each sees every row of the table, and passes NA on as R does. A function raises ValueError for
arguments that it cannot treat as R does.
"""

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from selparity.core.arrays import Floats
from selparity.formula import factors, splines
from selparity.formula.polynomials import Polynomials
from selparity.formula.quantiles import compute_quantiles
from selparity.formula.values import (
    StateCache,
    Text,
    find_missing,
    is_logical,
    is_na_constant,
    make_logical,
    require_column,
    require_flag,
    to_constants,
    to_number,
    to_numbers,
)
from selparity.io.columns import Factor, as_text

_MAX_POLY_DEGREE = 20
_SIGNIFICANT_DIGITS = 15
_QUARTILES = (0.0, 0.25, 0.5, 0.75, 1.0)


def _return_argument(x: Any) -> Any:
    return x


def _make_elementwise_function(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda x: function(to_numbers(x))


def _make_binary_operator(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda left, right: function(to_numbers(left), to_numbers(right))


def _make_extreme_function(function: Callable[..., Any]) -> Callable[..., Any]:
    def find_extreme(*x: Any) -> Any:
        if is_logical(x[0]):  # R's result may then be logical
            raise ValueError("it needs numbers, not a logical")
        return reduce(function, map(to_numbers, x))

    return find_extreme


def _make_comparison(function: Callable[..., Any]) -> Callable[..., Any]:
    def compare(left: Any, right: Any) -> Any:
        left, right = to_numbers(left), to_numbers(right)
        return make_logical(function(left, right), np.isnan(left) | np.isnan(right))

    return compare


def _compute_not(x: Any) -> Any:
    values = to_numbers(x)
    return make_logical(values == 0, np.isnan(values))


def _compute_and(left: Any, right: Any) -> Any:
    """FALSE & NA is FALSE."""
    left, right = to_numbers(left), to_numbers(right)
    is_false = (left == 0) | (right == 0)
    return make_logical(~is_false, ~is_false & (np.isnan(left) | np.isnan(right)))


def _compute_or(left: Any, right: Any) -> Any:
    return _compute_not(_compute_and(_compute_not(left), _compute_not(right)))


def _compare_unequal(left: Any, right: Any) -> Any:
    return _compute_not(_compare_equal(left, right))


def _compare_equal(left: Any, right: Any) -> Any:
    for factor, level in ((left, right), (right, left)):
        if isinstance(factor, Factor) and not factor.logical and isinstance(level, str | float):
            return make_logical(_find_members(factor, level).codes, factor.codes < 0)
    return _make_comparison(np.equal)(left, right)


def _find_members(x: Any, table: Any) -> Any:
    members = to_constants(table)
    if not isinstance(x, Factor) or x.logical:
        return make_logical(np.isin(to_numbers(x), [to_numbers(value) for value in members]))
    if x.parse_warning and not all(isinstance(value, str) for value in members):
        to_numbers(x)
    return make_logical(x.map_codes([as_text(value) for value in members]) >= 0)


def _combine_constants(*values: Any) -> tuple[Any, ...]:
    combined = tuple(item for value in values for item in to_constants(value))
    if len({(isinstance(item, str), isinstance(item, bool)) for item in combined}) > 1:
        raise ValueError("its values must be of one type")
    return combined


def _make_sequence(first: Any, last: Any) -> tuple[float, ...]:
    if not (isinstance(first, float) and isinstance(last, float) and abs(last - first) < 1e4):
        raise ValueError("inside a call, : takes two numbers less than 10,000 apart")
    step = 1 if last >= first else -1
    return tuple(first + step * index for index in range(int(abs(last - first) + 1e-10) + 1))


def _compute_log(x: Any, base: Any = None) -> Any:
    if base is None:
        return np.log(to_numbers(x))
    exact = {2.0: np.log2, 10.0: np.log10}.get(base) if isinstance(base, float) else None
    return exact(to_numbers(x)) if exact else np.log(to_numbers(x)) / np.log(to_numbers(base))


def _round_values(x: Any, digits: Any = 0.0) -> Any:
    """Return the nearer of the two candidate doubles; at equal distance, the even one."""
    values, digits = to_numbers(x), to_number(digits)
    if digits not in range(-_SIGNIFICANT_DIGITS, _SIGNIFICANT_DIGITS + 1):
        raise ValueError(f"digits must be a whole number from -15 to 15, got {digits:g}")
    if digits == 0:
        return np.rint(values)
    power = 10.0**digits if digits > 0 else 1 / 10.0**-digits
    floor = np.floor(values * power)
    lower, upper = floor / power, np.ceil(values * power) / power
    below, above = values - lower, upper - values
    rounded = np.where((below < above) | ((below == above) & (floor % 2 == 0)), lower, upper)
    magnitude = (np.frexp(values)[1] - 0.5) * np.log10(2)
    return np.where(digits + magnitude > _SIGNIFICANT_DIGITS, values, rounded)[()]


def _choose_values(test: Any, yes: Any, no: Any) -> Any:
    condition = to_numbers(test)
    results = [value for value in (yes, no) if not is_na_constant(value)]
    if any(type(value) is Factor and not value.logical for value in results):
        raise ValueError("R would return a factor's codes; wrap it in as.character()")
    types = {(isinstance(value, str | Text), is_logical(value)) for value in results}
    if np.ndim(condition) == 0 or len(types) != 1:
        raise ValueError("it needs a test on a column, and two results of one type")
    gives_text, gives_logical = types.pop()
    if gives_text:
        return factors.choose_text(condition != 0, np.isnan(condition), yes, no)
    values = np.where(condition != 0, to_numbers(yes), to_numbers(no))
    values[np.isnan(condition)] = np.nan
    return make_logical(values != 0, np.isnan(values)) if gives_logical else values


def _compute_polynomial_basis(
    get_state: StateCache, x: Any, degree: Any = 1.0, *, raw: Any = False
) -> Floats:
    if not isinstance(degree, float) or degree not in range(1, _MAX_POLY_DEGREE + 1):
        raise ValueError(f"it takes one column and a whole degree from 1 to {_MAX_POLY_DEGREE}")
    values = to_numbers(require_column(x))
    if require_flag(raw):
        return np.array([values**power for power in range(1, int(degree) + 1)])

    def compute_basis() -> Polynomials:
        _reject_missing(values, "R refuses that too; remove such rows, or write raw = TRUE")
        if np.isinf(values).any():
            raise ValueError(f"its column is infinite in row {np.isinf(values).argmax() + 1}")
        if len(np.unique(values)) <= degree:
            raise ValueError("the degree must be less than the number of distinct values")
        return Polynomials.from_points(values, int(degree))

    basis: Polynomials = get_state(compute_basis)
    return basis.evaluate_basis(values)


def _standardise_column(
    get_state: StateCache, x: Any, center: Any = True, scale: Any = True
) -> Any:
    values = to_numbers(require_column(x))
    if center is True:
        center = get_state(lambda: _compute_mean(_drop_missing(values)))
    values = values - to_number(center)
    if scale is True:
        scale = get_state(lambda: _compute_root_mean_square(_drop_missing(values)))
    return values if scale is False else values / to_number(scale)


def _compute_mean(values: Floats) -> float:
    """R sums in extended precision; the last bit decides `x > mean(x)` for a row at the mean."""
    return float(values.mean(dtype=np.longdouble))


def _compute_root_mean_square(values: Floats) -> float:
    if len(values) < 2 or not values.any():
        raise ValueError("its column is constant")
    return float(np.sqrt(values @ values / (len(values) - 1)))


def _make_summary_function(function: Callable[..., Any]) -> Callable[..., Any]:
    def compute_summary(get_state: StateCache, x: Any, *, na_rm: Any = False) -> Any:
        return get_state(lambda: function(_get_sample(x, na_rm)))

    return compute_summary


def _compute_quantiles(
    get_state: StateCache, x: Any, probs: Any = _QUARTILES, na_rm: Any = False
) -> Any:
    probabilities = np.array([to_numbers(probability) for probability in to_constants(probs)])
    if not ((probabilities >= 0) & (probabilities <= 1)).all():
        raise ValueError("probs must be from 0 to 1")

    def compute_state() -> Any:
        quantiles = compute_quantiles(np.sort(_get_sample(x, na_rm)), probabilities).tolist()
        return quantiles[0] if len(quantiles) == 1 else tuple(quantiles)

    return get_state(compute_state)


def _get_sample(x: Any, na_rm: Any) -> Floats:
    values = to_numbers(require_column(x))
    if not require_flag(na_rm):
        _reject_missing(values, "write na.rm = TRUE")
    return _drop_missing(values)


def _reject_missing(values: Floats, advice: str) -> None:
    if (missing := np.isnan(values)).any():
        raise ValueError(f"its column is missing in row {missing.argmax() + 1}; {advice}")


def _drop_missing(values: Floats) -> Floats:
    present: Floats = values[~np.isnan(values)]
    if not present.size:
        raise ValueError("its column is missing in every row")
    return present


OPERATORS: dict[str, Callable[..., Any]] = {
    "(": _return_argument,
    "+": lambda *x: reduce(np.add, map(to_numbers, x)),
    "-": lambda *x: np.subtract(*map(to_numbers, x)) if x[1:] else -to_numbers(x[0]),
    "*": _make_binary_operator(np.multiply),
    "/": _make_binary_operator(np.divide),
    "^": _make_binary_operator(np.power),
    "%%": _make_binary_operator(np.mod),
    "%/%": _make_binary_operator(np.floor_divide),
    "<": _make_comparison(np.less),
    "<=": _make_comparison(np.less_equal),
    ">": _make_comparison(np.greater),
    ">=": _make_comparison(np.greater_equal),
    "&": _compute_and,
    "|": _compute_or,
    "!": _compute_not,
    "==": _compare_equal,
    "!=": _compare_unequal,
    "%in%": _find_members,
    ":": _make_sequence,
}
_NAMED_AS_IN_R = "abs sqrt exp expm1 log2 log10 log1p sin cos tan tanh floor sign trunc"
FUNCTIONS: dict[str, Callable[..., Any]] = {
    **{name: _make_elementwise_function(getattr(np, name)) for name in _NAMED_AS_IN_R.split()},
    "I": _return_argument,
    "c": _combine_constants,
    "log": _compute_log,
    "ceiling": _make_elementwise_function(np.ceil),
    "round": _round_values,
    "is.na": lambda x: make_logical(find_missing(require_column(x))),
    "as.numeric": factors.coerce_to_numeric,
    "as.integer": lambda get_state, x: np.trunc(factors.coerce_to_numeric(get_state, x)),
    "as.character": factors.coerce_to_text,
    "pmin": _make_extreme_function(np.minimum),
    "pmax": _make_extreme_function(np.maximum),
    "ifelse": _choose_values,
    "factor": factors.make_factor,
    "ordered": factors.make_ordered,
    "as.factor": factors.coerce_to_factor,
    "as.ordered": factors.coerce_to_ordered,
    "relevel": factors.set_reference_level,
    "interaction": factors.make_interaction,
    "cut": factors.cut_into_intervals,
    "poly": _compute_polynomial_basis,
    **dict.fromkeys(("ns", "splines::ns"), splines.compute_natural_spline_basis),
    **dict.fromkeys(("bs", "splines::bs"), splines.compute_b_spline_basis),
    **dict.fromkeys(splines.RCS_NAMES, splines.compute_restricted_spline_basis),
    "scale": _standardise_column,
    "mean": _make_summary_function(_compute_mean),
    "median": _make_summary_function(np.median),
    "min": _make_summary_function(np.min),
    "max": _make_summary_function(np.max),
    "sd": _make_summary_function(lambda x: np.std(x, ddof=1)),
    "quantile": _compute_quantiles,
}
