"""The lasso path on lars' scale."""

from typing import NamedTuple

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.core.fits import Status
from selparity.core.problem import Batch, Layout, Problem
from selparity.kernels.lasso_cp import minimise_cp
from selparity.kernels.lasso_path_qr import (
    compute_unit_scales,
    is_ill_conditioned,
    trace_path_by_qr,
)
from selparity.methods.workspace import Workspace

NO_KNOWN_PATH = np.empty((0, 0))


class Knots(NamedTuple):
    """The slopes are linear in lambda between knots; the last knot is least squares."""

    lambdas: Floats
    intercepts: Floats
    slopes: Floats
    rss: Floats
    df: Floats
    by_qr: bool  # the design is too ill-conditioned for cross-products


def solve_lars_path(problem: Problem, factors: Floats | None = None) -> Knots:
    """Return the path; `factors` multiply the penalties of the unit-length columns."""
    factors = make_unit_penalty_factors(problem.layout) if factors is None else factors
    return get_knots(Workspace(Batch.from_problem(problem)), 0, factors)


def get_knots(work: Workspace, index: int, factors: Floats) -> Knots:
    means = work.reduced.means[index : index + 1]
    (*_, table), by_qr = choose_knot_by_cp(work, index, factors)
    slopes, (lambdas, rss, df) = table[:, :-3].copy(), table[:, -3:].T.copy()
    return Knots(lambdas, means[0, -1] - slopes @ means[0, :-1], slopes, rss, df, by_qr)


def choose_knot_by_cp(
    work: Workspace, index: int, factors: Floats
) -> tuple[tuple[Ints, Floats, Floats, Ints, Floats, Floats], bool]:
    """Return `minimise_cp` of one problem, and whether its path had to be traced by QR."""
    columns, means, squares, totals = (part[index : index + 1] for part in work.reduced)
    arguments = columns, means, squares, totals, factors, int(work.batch.layout.intercept)
    result = minimise_cp(*arguments, NO_KNOWN_PATH)
    if result[0][2, 0]:
        unit_columns = columns[0, :-1] * compute_unit_scales(columns[0], squares[0])[:, None]
        if is_ill_conditioned(unit_columns):
            lambdas, slopes = trace_path_by_qr(unit_columns.T, columns[0, -1], factors)
            if not len(lambdas):
                result[0][0] = Status.NO_CONVERGENCE
                return (*result[:-1], result[-1][:0]), True
            known_path = np.ascontiguousarray(np.column_stack([slopes, lambdas]))
            return minimise_cp(*arguments, known_path), True
    return result, False


def make_unit_penalty_factors(layout: Layout) -> Floats:
    """Return penalty factors of 1, but 0 for the columns of forced terms."""
    factors = (~layout.forced).astype(np.float64)
    return factors if len(factors) == len(layout.names) else factors[layout.term_of_column]
