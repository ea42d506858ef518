"""The lasso at the knot of its path with the least Cp."""

import numpy as np

from selparity.core.arrays import Floats
from selparity.core.fits import Fits, Status, Steps
from selparity.core.method import MethodSpec
from selparity.kernels.lasso_cp import minimise_cp
from selparity.methods.penalised.lars import (
    NO_KNOWN_PATH,
    choose_knot_by_cp,
    make_unit_penalty_factors,
)
from selparity.methods.penalised.penalised_fits import find_selected_terms
from selparity.methods.workspace import Workspace


def fit_lasso_cp(work: Workspace, spec: MethodSpec) -> Fits:
    batch, layout = work.batch, work.batch.layout
    if batch.n <= batch.p + layout.intercept:
        return Fits.allocate_rows(len(batch), batch.p, len(layout.terms), Status.TOO_FEW_ROWS)
    factors = make_unit_penalty_factors(layout)
    counts, values, slopes, moves, scores, knots = minimise_cp(
        *work.reduced, factors, int(layout.intercept), NO_KNOWN_PATH
    )
    for index in counts[2].nonzero()[0].tolist():  # possibly ill-conditioned
        row = slice(index, index + 1)
        counts[:, row], values[:, row], slopes[row], moves[:, row], scores[:, row], knots = (
            choose_knot_by_cp(work, index, factors)[0]
        )
    steps = Steps(counts[1], moves[0], moves[1], scores[0], scores[1], values[2], values[3], True)
    selected = find_selected_terms(slopes, layout)
    fits = Fits(counts[0], values[0], slopes, selected, steps=steps, lambda_=values[1])
    if len(batch) == 1 and not counts[0, 0]:
        fits.details = _build_details(knots, work.reduced.totals[0, 1])
    return fits


def _build_details(knots: Floats, row_count: float) -> dict[str, Floats]:
    rss, df = knots[:, -2], knots[:, -1]
    variance = rss[-1] / (row_count - df[-1])
    return {
        "path_lambda": knots[:, -3],
        "path_slopes": knots[:, :-3],
        "path_cp": rss / variance + (df + df - row_count),
        "cp_variance": np.array([variance]),
    }
