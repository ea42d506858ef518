"""Univariable screening: one test per term, then one fit of the terms that pass."""

import numpy as np

from selparity.core.arrays import Flags, Floats, Ints
from selparity.core.fits import Fits, Status, Steps
from selparity.core.method import MethodSpec
from selparity.methods.unpenalised.final_fit import Selection, fit_final_model, make_refused_fits
from selparity.methods.unpenalised.fitter_factory import create_fitter
from selparity.methods.unpenalised.search_setup import (
    allocate_trace,
    build_search_rule,
    build_term_arrays,
)
from selparity.methods.workspace import Workspace


def fit(workspace: Workspace, spec: MethodSpec) -> Fits:
    layout, alpha = workspace.batch.layout, spec["alpha"]
    if conflict := layout.describe_selection_conflict():
        return make_refused_fits(workspace, Status.UNSUPPORTED, conflict)
    key = "univariable", spec["residual_df"], spec["firth"]
    p_values, status = workspace.get_shared(key, lambda: _test_terms(workspace, spec))
    passes = p_values <= alpha
    selected = passes | layout.forced
    for lower, higher in layout.margins:
        selected[:, lower] |= passes[:, higher]
    steps = _list_steps(p_values, passes, selected & ~layout.forced, alpha)
    return fit_final_model(workspace, spec, Selection((key, alpha), selected, status, steps))


def _test_terms(workspace: Workspace, spec: MethodSpec) -> tuple[Floats, Ints]:
    """Return p-values (size, terms), with NaN where a term has no test, and a status."""
    size, term_count = len(workspace.batch), len(workspace.batch.layout.terms)
    rule = build_search_rule(workspace, spec.with_options(direction="forward", start="empty"))
    trace = allocate_trace(size, term_count, term_count)
    create_fitter(workspace, firth=spec["firth"]).search_terms(
        build_term_arrays(workspace.batch.layout),
        rule._replace(screens=True),
        np.empty((size, 0), np.int64),
        trace,
    )
    return trace.values[:, :term_count, 0], trace.status


def _list_steps(p_values: Floats, passes: Flags, is_added: Flags, alpha: float) -> Steps:
    """Record the kept terms as additions in the formula's order, and the best of the others."""
    terms = np.argsort(~is_added, axis=1, kind="stable")
    criterion = np.take_along_axis(p_values, terms, axis=1)
    margin = np.where(np.take_along_axis(passes, terms, axis=1), alpha - criterion, np.inf)
    best_declined = np.fmin.reduce(np.where(is_added, np.nan, p_values), axis=1, initial=np.nan)
    stop_margin = np.where(np.isnan(best_declined), np.inf, best_declined - alpha)
    actions = np.ones_like(terms)
    return Steps(
        is_added.sum(axis=1), terms, actions, criterion, margin, best_declined, stop_margin
    )
