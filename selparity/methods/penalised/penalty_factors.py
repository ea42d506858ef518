"""The `penalty_factor` option, applied to a design's columns."""

import math

from selparity.core.arrays import Floats
from selparity.core.method import MethodSpec
from selparity.core.options import Option
from selparity.core.problem import Layout
from selparity.methods.penalised.column_values import (
    ColumnValues,
    expand_column_values,
    parse_column_values,
)

PENALTY_FACTOR = Option(
    "penalty_factor",
    lambda text: parse_column_values(
        text, 0, math.inf, "factors from 0 to inf: by name, as wt:0/hp:2, or by column, as 0/1/2"
    ),
    None,
    "relative penalties, as wt:0/hp:2 (the others 1) or 0/1/2 (by column); inf excludes",
)


def resolve_penalty_factors(spec: MethodSpec, layout: Layout) -> Floats:
    """Return each column's factor as glmnet is given it; a forced term's is 0."""
    return expand_penalty_factors(spec.options.get("penalty_factor"), layout)


def expand_penalty_factors(given: ColumnValues | None, layout: Layout) -> Floats:
    """Return a factor for each column, from values `given` by name or by position."""
    factors, starts = expand_column_values("penalty_factor", given, layout, 1.0), layout.starts
    for term in layout.forced.nonzero()[0].tolist():
        factors[starts[term] : starts[term + 1]] = 0
    return factors
