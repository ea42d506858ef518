"""The spline bases ns() and bs() of R's splines package, and rcs() of rms.

Each returns a row per basis function, and caches its knots, the outer ones included, as a tuple.
"""

from typing import Any

import numpy as np

from selparity.core.arrays import Floats
from selparity.formula.nodes import Node, NodeKind
from selparity.formula.quantiles import compute_quantiles
from selparity.formula.values import (
    StateCache,
    require_column,
    require_flag,
    to_constants,
    to_numbers,
)

RCS_NAMES = ("rcs", "rms::rcs")

_MAX_DF = 100
_MAX_DEGREE = 10
_CUBIC = 3
_BOUNDARY_SHIFT = 1 / 8  # of the distance to the next knot, for a quantile on the boundary
_RCS_SMALL_SAMPLE = 100  # below this size, the outer knots are order statistics
_RCS_OUTER_RANK = 5
_RCS_TIED_FRACTION = 0.05


def compute_b_spline_basis(
    get_state: StateCache,
    x: Any,
    df: Any = None,
    knots: Any = None,
    degree: Any = 3.0,
    intercept: Any = False,
    Boundary_knots: Any = None,
) -> Floats:
    """bs(): beyond the boundary knots, the outermost polynomial pieces continue."""
    values, degree = _read_values(x), _require_count(degree, "degree", 1, _MAX_DEGREE)
    min_df = degree + require_flag(intercept)
    breaks = get_state(lambda: _choose_knots(values, df, min_df, knots, Boundary_knots))
    return np.asarray(_build_b_splines(breaks, degree)(values).T[int(not intercept) :])


def compute_natural_spline_basis(
    get_state: StateCache,
    x: Any,
    df: Any = None,
    knots: Any = None,
    intercept: Any = False,
    Boundary_knots: Any = None,
) -> Floats:
    """ns(): the cubic B-splines' combinations that are linear beyond the boundary knots."""
    values, min_df = _read_values(x), 1 + require_flag(intercept)
    breaks = get_state(lambda: _choose_knots(values, df, min_df, knots, Boundary_knots))
    first = int(not intercept)
    # The Householder QR of the constraints fixes which basis of their null space R reports.
    curvatures = _build_b_splines(breaks, _CUBIC)([breaks[0], breaks[-1]], 2)
    constraints = curvatures[:, first:].T + 0.0  # no -0.0 as a pivot
    coefficients = np.zeros((curvatures.shape[1], len(constraints) - 2))
    coefficients[first:] = np.linalg.qr(constraints, "complete")[0][:, 2:]
    splines = _build_b_splines(breaks, _CUBIC, coefficients)
    nearest = values.clip(breaks[0], breaks[-1])
    basis, excess = splines(nearest), values - nearest
    if len(outside := excess.nonzero()[0]):
        basis[outside] += splines(nearest[outside], 1) * excess[outside, None]
    return np.asarray(basis.T)


def compute_restricted_spline_basis(get_state: StateCache, x: Any, parms: Any = 5.0) -> Floats:
    """rcs(): x and truncated cubes, over the squared range of the knots (Harrell, 2015)."""
    values = _read_values(x)
    knots = np.array(get_state(lambda: _choose_restricted_knots(values, parms)))
    excesses = np.maximum((values - knots[:, None]) / (knots[-1] - knots[0]) ** (2 / 3), 0)
    cubes = excesses * excesses * excesses
    inner, (penultimate, last) = knots[:-2, None], knots[-2:]
    tails = (penultimate - inner) * cubes[-1] - (last - inner) * cubes[-2]
    return np.vstack([values, cubes[:-2] + tails / (last - penultimate)])


def list_restricted_suffixes(node: Node, width: int) -> tuple[str, ...]:
    """Return rms's column names, such as age, age' and age''; () unless `node` calls rcs()."""
    while node.is_call_to("I", "("):
        node = node.args[0]
    if not node.is_call_to(*RCS_NAMES):
        return ()
    name = node.args[0].list_columns()[0]
    return tuple(name + "'" * index for index in range(width))


def describe_unsupported_rcs_call(node: Node) -> str:
    """rms parses the first argument as a formula of one variable, to name the columns."""
    variable = node.args[0] if node.args and not node.tags[0] else None
    if variable is None or len(set(variable.list_columns())) != 1:
        return "its first argument must be unnamed, and use exactly one column"
    if variable.kind is NodeKind.COLUMN or str(variable.value or "+")[0].isalpha():
        return ""
    return f"write its first argument as I({variable.code})"


def _read_values(x: Any) -> Floats:
    values: Floats = to_numbers(require_column(x))
    if np.isinf(values).any():
        raise ValueError(f"its column is infinite in row {np.isinf(values).argmax() + 1}")
    return values


def _require_count(value: Any, name: str, least: int, most: int) -> int:
    if not isinstance(value, float) or value not in range(least, most + 1):
        raise ValueError(f"{name} must be a whole number from {least} to {most}")
    return int(value)


def _read_knots(value: Any, name: str) -> Floats:
    knots = to_constants(value)
    if not all(isinstance(knot, float) and np.isfinite(knot) for knot in knots):
        raise ValueError(f"{name} must be finite numbers")
    if len(knots) > _MAX_DF:
        raise ValueError(f"{name} has {len(knots):,} values; the limit is {_MAX_DF}")
    return np.sort(knots)


def _sort_present(values: Floats) -> Floats:
    ascending = np.sort(values[~np.isnan(values)])
    if not len(ascending) or ascending[0] == ascending[-1]:
        raise ValueError("its column has fewer than 2 distinct values")
    return ascending


def _build_b_splines(
    breaks: tuple[float, ...], degree: int, coefficients: Floats | None = None
) -> Any:
    """Return a function of x whose columns are the B-splines, times any `coefficients`."""
    from scipy.interpolate import BSpline  # slow to load

    knots = np.array(breaks[:1] * degree + breaks + breaks[-1:] * degree)
    coefficients = np.eye(len(knots) - degree - 1) if coefficients is None else coefficients
    return BSpline(knots, coefficients, degree)


def _choose_knots(
    values: Floats, df: Any, min_df: int, knots: Any, boundary: Any
) -> tuple[float, ...]:
    """As in R, `knots` overrides `df`, which gives `df - min_df` knots at quantiles."""
    ascending = _sort_present(values)
    ends = ascending[[0, -1]] if boundary is None else _read_knots(boundary, "Boundary.knots")
    if len(ends) != 2 or ends[0] == ends[1]:
        raise ValueError("Boundary.knots must be two different numbers")
    low, high = ends.tolist()
    if knots is not None:
        interior = _read_knots(knots, "knots")
        if ((interior <= low) | (interior >= high)).any():
            raise ValueError(f"knots must lie between the boundary knots {low:g} and {high:g}")
    else:
        count = 0 if df is None else _require_count(df, "df", min_df, _MAX_DF) - min_df
        interior = _compute_interior_knots(ascending, count, low, high) if count else np.empty(0)
    return (low, *interior.tolist(), high)


def _compute_interior_knots(ascending: Floats, count: int, low: float, high: float) -> Floats:
    inside = ascending[(ascending >= low) & (ascending <= high)]
    if not len(inside):
        raise ValueError(f"no value lies between Boundary.knots {low:g} and {high:g}")
    knots = compute_quantiles(inside, np.linspace(0, 1, count + 2)[1:-1])
    for end in (low, high):
        if not (is_on_end := knots == end).any():
            continue
        if is_on_end.all():
            raise ValueError(f"every quantile for df equals the boundary knot {end:g}; give knots")
        nearest = min(knots[~is_on_end], key=lambda knot: abs(knot - end))
        knots[is_on_end] = end + (nearest - end) * _BOUNDARY_SHIFT
    return knots


def _choose_restricted_knots(values: Floats, parms: Any) -> tuple[float, ...]:
    ascending = _sort_present(values)
    if len(to_constants(parms)) > 1:
        knots = _read_knots(parms, "the knots")
        if len(knots) < 3 or not np.diff(knots).all():
            raise ValueError("it needs 3 or more knots, all different")
        return tuple(knots.tolist())
    count = _require_count(to_constants(parms)[0], "the number of knots", 3, _MAX_DF)
    knots = _compute_default_restricted_knots(ascending, count)
    if len(knots) < 3:
        raise ValueError(
            "its column has too few distinct values for 3 default knots; "
            "give the knots, as in rcs(x, c(1, 2, 4))"
        )
    return tuple(knots.tolist())


def _compute_default_restricted_knots(ascending: Floats, count: int) -> Floats:
    """Return the distinct default knots, which can be fewer than `count`."""
    distinct, frequencies = np.unique(ascending, return_counts=True)
    if len(ascending) <= _RCS_OUTER_RANK:
        return np.empty(0)
    if len(distinct) <= count + 2:
        return distinct[1:-1]
    # If only an extreme value is heavily tied, the value next to it is the outer knot.
    is_tied = frequencies / len(ascending) >= _RCS_TIED_FRACTION
    is_low_tied, is_high_tied = is_tied[[0, -1]] & ~is_tied[1:-1].any()
    fixed = distinct[[1, -2]][[is_low_tied, is_high_tied]]
    if is_low_tied:
        ascending = ascending[ascending > distinct[1]]
    if is_high_tied:
        ascending = ascending[ascending < distinct[-2]]
    tail, free_count = 0.1 if count == 3 else 0.05 if count < 7 else 0.025, count - len(fixed)
    probabilities = np.linspace(tail if free_count > 2 else 0.5, 1 - tail, free_count)
    knots = compute_quantiles(ascending, probabilities)
    if len(ascending) < _RCS_SMALL_SAMPLE:
        if not is_low_tied:
            knots[0] = ascending[_RCS_OUTER_RANK - 1]
        if not is_high_tied:
            knots[-1] = ascending[-_RCS_OUTER_RANK]
    return np.unique(np.hstack([fixed, knots]))
