"""glmnet's options for a path, and their conversion to `PathSettings`."""

import math
import sys
from collections.abc import Callable

import numpy as np

from selparity.core.errors import InputError
from selparity.core.method import MethodSpec
from selparity.core.options import Option, make_choice_parser
from selparity.core.problem import Layout
from selparity.methods.penalised.column_values import (
    ColumnValues,
    expand_column_values,
    parse_column_values,
)
from selparity.methods.penalised.paths import DEFAULT_SETTINGS, PathSettings

_MIN_LAMBDA_RATIO = 1e-6  # glmnet silently raises a smaller ratio to this
_MAX_LAMBDA_COUNT = 10_000


def _make_integer_parser(low: int, high: int) -> Callable[[str], int]:
    def parse_integer(text: str) -> int:
        if not (text.isdecimal() and low <= int(text) <= high):
            raise ValueError(f"a whole number from {low} to {high}")
        return int(text)

    return parse_integer


def _make_limit_parser(infinity: float) -> Callable[[str], ColumnValues | float]:
    low, high = sorted((0.0, infinity))
    example = f"{math.copysign(2, infinity):g}"
    expected = (
        f"from {low:g} to {high:g}, since the limits must include 0: one value for all columns, "
        f"by name, as wt:0/hp:{example}, or by column, as 0/{example}/{infinity:g}"
    )

    def parse_limits(text: str) -> ColumnValues | float:
        limits = parse_column_values(text, low, high, expected)
        return limits[0] if isinstance(limits, tuple) and len(limits) == 1 else limits

    return parse_limits


def parse_decreasing_values(text: str, high: float, description: str) -> tuple[float, ...]:
    """Parse a grid of numbers from 0 to `high`, in any order."""
    expected = f"two or more different numbers {description}"
    grid = parse_column_values(text, 0, high, expected)
    if isinstance(grid, dict) or not 2 <= len(grid) == len(set(grid)):
        raise ValueError(expected)
    return tuple(sorted(grid, reverse=True))


def _parse_ratio(text: str) -> float:
    expected = f"a number from {_MIN_LAMBDA_RATIO:g} up, and below 1"
    ratios = parse_column_values(text, _MIN_LAMBDA_RATIO, math.nextafter(1, 0), expected)
    if isinstance(ratios, dict) or len(ratios) > 1:
        raise ValueError(expected)
    return ratios[0]


GRID_OPTIONS = (
    Option(
        "lambda",
        lambda text: parse_decreasing_values(text, sys.float_info.max, "from 0 up, as 1/0.5/0.1"),
        None,
        "a grid that replaces the default one, as 1/0.5/0.1",
    ),
    Option(
        "nlambda",
        _make_integer_parser(3, _MAX_LAMBDA_COUNT),
        None,
        "length of the default grid; 100 if omitted",
    ),
    Option(
        "lambda_min_ratio",
        _parse_ratio,
        None,
        "the grid's last lambda over its first; if omitted 1e-4, or 0.01 for wide data",
    ),
)
DFMAX = Option(
    "dfmax",
    _make_integer_parser(0, 2**31 - 1),
    None,
    "end the path once more slopes than this are not 0, from its fifth lambda on",
)
SOLVER_OPTIONS = (
    Option(
        "standardize",
        lambda text: make_choice_parser("true", "false")(text) == "true",
        True,
        "penalise the slopes of standardised columns; false penalises the data's own",
    ),
    Option(
        "lower_limits",
        _make_limit_parser(-math.inf),
        None,
        "lower bounds of the slopes, at most 0: as 0 (all), wt:0/hp:-2 or 0/-2/-inf (by column)",
    ),
    Option(
        "upper_limits",
        _make_limit_parser(math.inf),
        None,
        "upper bounds of the slopes, at least 0, written like lower_limits",
    ),
)


def validate_grid_options(spec: MethodSpec) -> None:
    """Refuse an option of the default grid beside a grid that replaces it."""
    if "lambda" in spec.given:
        for name in {"nlambda", "lambda_min_ratio", "dfmax"}.intersection(spec.given):
            raise InputError(
                f"{spec.method.name}: {name} has no effect, because lambda replaces the default "
                "grid; remove one of the two"
            )


def resolve_path_settings(spec: MethodSpec, layout: Layout) -> PathSettings:
    """Return the settings that a method's options give for a design."""
    options = spec.options
    grid, lower, upper = (options.get(name) for name in ("lambda", "lower_limits", "upper_limits"))
    if lower is not None or upper is not None:
        lower = expand_column_values("lower_limits", lower, layout, -math.inf)
        upper = expand_column_values("upper_limits", upper, layout, math.inf)
        if np.isinf(lower).all() and np.isinf(upper).all():
            lower = upper = None
    return PathSettings(
        lambdas=np.array(grid) if isinstance(grid, tuple) else None,
        lambda_count=options.get("nlambda") or DEFAULT_SETTINGS.lambda_count,
        lambda_min_ratio=options.get("lambda_min_ratio"),
        standardize=options.get("standardize", True),
        lower_limits=lower,
        upper_limits=upper,
        max_df=options.get("dfmax"),
    )
