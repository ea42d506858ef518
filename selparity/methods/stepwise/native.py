"""Forward, backward and stepwise searches, by p-value, AIC, BIC or cross-validation."""

from collections.abc import Hashable
from functools import partial

import numpy as np

from selparity.core.concatenate import concatenate_fits
from selparity.core.fits import Fits, Status, Steps
from selparity.core.method import MethodSpec
from selparity.kernels.search import CAPACITY_EXCEEDED, SearchTrace
from selparity.methods.dispatch import fit_alone
from selparity.methods.resampling.folds import count_distinct_rows, describe_fold_shortage
from selparity.methods.resampling.validation import compute_prediction_error
from selparity.methods.tuning.sizes import ModelSequence, fit_from_sequence
from selparity.methods.unpenalised.final_fit import (
    Selection,
    fit_final_model,
    make_refused_fits,
)
from selparity.methods.unpenalised.fitter_factory import create_fitter
from selparity.methods.unpenalised.search_setup import (
    allocate_trace,
    build_search_rule,
    build_term_arrays,
)
from selparity.methods.workspace import Workspace
from selparity.runtime.progress import track_progress

_SEARCH_OPTIONS = (
    "direction",
    "start",
    "start_terms",  # internal: the numbers, from 1, of the terms that a resumed search starts with
    "criterion",
    "alpha",
    "alpha_in",
    "alpha_out",
    "k",
    "folds",
    "residual_df",
    "firth",
)
_LEVEL_TIE_TOLERANCE = 1e-10


def fit(workspace: Workspace, spec: MethodSpec) -> Fits:
    batch, folds = workspace.batch, spec.options.get("folds")
    if conflict := batch.layout.describe_selection_conflict():
        return make_refused_fits(workspace, Status.UNSUPPORTED, conflict)
    if spec.options.get("size") is not None or spec["criterion"] == "holdout":
        key = "sizes", spec["direction"], spec["residual_df"], spec["firth"]
        return fit_from_sequence(workspace, spec, key, partial(find_search_sequence, spec=spec))
    if spec.options.get("alpha") == "auto":
        return _fit_at_best_level(workspace, spec)
    if not isinstance(folds, int) or batch.folds is not None:
        return fit_final_model(workspace, spec, _get_selection(workspace, spec))
    row_counts = count_distinct_rows(batch)
    insufficient_indices = np.flatnonzero(row_counts < folds).tolist()
    if len(insufficient_indices) == len(batch):
        fits = make_refused_fits(workspace, Status.TOO_FEW_ROWS)
    else:
        fits = fit_final_model(workspace, spec, _get_selection(workspace, spec))
    for index in insufficient_indices:
        fits.status[index] = Status.TOO_FEW_ROWS
        fits.messages[index] = describe_fold_shortage(row_counts[index], folds)
    return fits


def find_search_sequence(workspace: Workspace, spec: MethodSpec) -> ModelSequence:
    """Return the models of a search by p-value that never stops.

    For terms of one column this is the order of the deviance, as in leaps.
    """
    is_forward = spec["direction"] == "forward"
    level = 1.0 if is_forward else -1.0  # a p-value can underflow to 0
    search = _get_selection(workspace, spec.with_options(criterion="p", alpha=level, folds=None))
    assert search.steps is not None
    count, term_count = search.selected.shape
    selected = np.zeros((count, term_count + 1, term_count), np.bool_)
    exists = np.zeros((count, term_count + 1), np.bool_)
    current = np.tile(workspace.batch.layout.forced | (not is_forward), (count, 1))
    for step in range(search.steps.count.max() + 1):
        active = np.flatnonzero(search.steps.count >= step)
        if step:
            current[active, search.steps.term[active, step - 1]] = is_forward
        sizes = current[active].sum(axis=1)
        selected[active, sizes], exists[active, sizes] = current[active], True
    return ModelSequence(selected, exists, search.status)


def _get_selection(workspace: Workspace, spec: MethodSpec) -> Selection:
    key = tuple(map(spec.options.get, _SEARCH_OPTIONS))
    return workspace.get_shared(key, lambda: _run_search(workspace, spec, key))


def _run_search(workspace: Workspace, spec: MethodSpec, key: Hashable) -> Selection:
    batch, layout = workspace.batch, workspace.batch.layout
    size, term_count = len(batch), len(layout.terms)
    folds = (
        workspace.get_folds(spec["folds"])
        if spec["criterion"] == "cv"
        else np.empty((size, 0), np.int64)
    )
    terms, rule = build_term_arrays(layout), build_search_rule(workspace, spec)
    start_terms = spec.options.get("start_terms")
    capacity = term_count if rule.starts_full or start_terms else min(term_count, batch.n)
    while True:
        trace = allocate_trace(size, term_count, capacity)
        if start_terms:
            trace.selected[:, np.array(start_terms) - 1] = True
        create_fitter(workspace, firth=spec["firth"]).search_terms(terms, rule, folds, trace)
        if not (rule.adds and rule.drops and CAPACITY_EXCEEDED in trace.status):
            return Selection(
                key, trace.selected, trace.status, _convert_to_steps(trace), trace.notes
            )
        capacity *= 2


def _convert_to_steps(trace: SearchTrace) -> Steps:
    moves, values = trace.moves, trace.values
    stop = values[np.arange(len(values)), trace.steps]
    return Steps(
        trace.steps,
        moves[..., 0],
        moves[..., 1],
        values[:, :-1, 0],
        values[:, :-1, 1],
        stop[:, 0],
        stop[:, 1],
    )


def _fit_at_best_level(workspace: Workspace, spec: MethodSpec) -> Fits:
    """Choose alpha by cross-validating the whole procedure at each level."""
    variants = [spec.with_options(alpha=level, validate=None) for level in spec["levels"]]
    inner_variants = [variant.with_options(post_cv=None) for variant in variants]
    parts = []
    for index in track_progress(range(len(workspace.batch)), len(workspace.batch)):
        single_batch = workspace.batch.take(slice(index, index + 1))
        outcomes = [
            compute_prediction_error(single_batch, variant, spec["alpha_folds"], fit_alone)
            for variant in inner_variants
        ]
        errors = np.array([error for error, _, _ in outcomes])
        best = int(np.argmax(errors <= errors.min() * (1 + _LEVEL_TIE_TOLERANCE)))
        fits = fit_alone(single_batch, variants[best])
        fits.extras["alpha"] = np.array([variants[best]["alpha"]])
        for _, status, message in outcomes:
            if status and not fits.status[0]:
                fits.status[0], fits.messages[0] = status, message
        parts.append(fits)
    return concatenate_fits(parts)
