"""The arguments of the search kernel, from a method's options."""

import numpy as np

from selparity.core.arrays import Floats
from selparity.core.method import MethodSpec
from selparity.core.problem import Layout
from selparity.kernels.search import SearchRule, SearchTrace, TermArrays
from selparity.methods.unpenalised.final_fit import count_lost_df
from selparity.methods.unpenalised.fitter_factory import create_fitter
from selparity.methods.workspace import Workspace


def build_term_arrays(layout: Layout) -> TermArrays:
    return TermArrays(layout.starts, layout.degrees, layout.margins, layout.forced)


def build_search_rule(workspace: Workspace, spec: MethodSpec) -> SearchRule:
    options, batch = spec.options, workspace.batch
    alpha = options.get("alpha", 0.0)
    alpha_in, alpha_out = options.get("alpha_in"), options.get("alpha_out")
    row_counts = np.empty(len(batch), np.int64)
    row_counts[:] = batch.n if batch.weights is None else np.count_nonzero(batch.weights, axis=1)
    return SearchRule(
        options["direction"] != "backward",
        options["direction"] != "forward",
        options["start"] == "full" and options.get("start_terms") is None,
        options["criterion"] == "p",
        alpha if alpha_in is None else alpha_in,
        alpha if alpha_out is None else alpha_out,
        _compute_penalty(workspace, spec),
        count_lost_df(workspace, spec),
        row_counts,
    )


def _compute_penalty(workspace: Workspace, spec: MethodSpec) -> Floats:
    criterion, explicit_penalty = spec["criterion"], spec.options.get("k")
    if criterion == "bic" and explicit_penalty is None:
        return np.log(np.maximum(create_fitter(workspace).count_observations(), 1))
    penalty = np.empty(len(workspace.batch))
    penalty.fill(
        explicit_penalty if explicit_penalty is not None else 2.0 if criterion == "aic" else 0.0
    )
    return penalty


def allocate_trace(size: int, terms: int, capacity: int) -> SearchTrace:
    return SearchTrace(
        np.zeros((size, terms), np.bool_),
        np.zeros((size, capacity, 2), np.int64),
        np.zeros((size, capacity + 1, 2)),
        np.zeros(size, np.int64),
        np.zeros(size, np.int64),
        np.zeros(size, np.int64),
    )
