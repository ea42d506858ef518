"""The best of all subsets of terms."""

import numpy as np

from selparity.core.arrays import Flags, Floats, Ints
from selparity.core.errors import InputError
from selparity.core.fits import Fits, Status, Steps
from selparity.core.method import MethodSpec
from selparity.kernels.search import TermArrays
from selparity.kernels.subsets import CRITERIA, RENEWAL_NODE_COUNT, find_best_subsets
from selparity.methods.tuning.sizes import ModelSequence, fit_from_sequence
from selparity.methods.unpenalised.final_fit import Selection, fit_final_model, make_refused_fits
from selparity.methods.workspace import Workspace

MAX_TERM_COUNT = 100  # the time grows exponentially, at a rate that depends on the data


def fit(workspace: Workspace, spec: MethodSpec) -> Fits:
    batch, layout = workspace.batch, workspace.batch.layout
    if conflict := layout.describe_selection_conflict():
        return make_refused_fits(workspace, Status.UNSUPPORTED, conflict)
    free_term_count = int(np.count_nonzero(~layout.forced))
    if free_term_count > MAX_TERM_COUNT and batch.n <= batch.p + layout.intercept:
        return make_refused_fits(workspace, Status.TOO_FEW_ROWS)
    if free_term_count > MAX_TERM_COUNT:
        raise InputError(
            f"best-subset chooses among at most {MAX_TERM_COUNT} terms, not {free_term_count}; "
            "force some, or use both-bic"
        )
    if spec["size"] is not None or spec["criterion"] in ("cv", "holdout"):
        return fit_from_sequence(workspace, spec, "best-subset sizes", find_subset_sequence)
    key = ("best-subset", spec["criterion"])
    return fit_final_model(
        workspace, spec, workspace.get_shared(key, lambda: _find_best_selection(workspace, key))
    )


def find_subset_sequence(workspace: Workspace) -> ModelSequence:
    """Return the subset with the least RSS for each number of terms."""
    status, selected, values = _search_subsets(workspace, "rss")
    return ModelSequence(selected, values[..., 0] < np.inf, status)


def _search_subsets(workspace: Workspace, criterion: str) -> tuple[Ints, Flags, Floats]:
    batch, layout = workspace.batch, workspace.batch.layout
    terms = TermArrays(layout.starts, layout.degrees, layout.margins, layout.forced)
    return find_best_subsets(
        workspace.reduced,
        batch.n,
        layout.intercept,
        terms,
        CRITERIA.index(criterion),
        RENEWAL_NODE_COUNT,
    )


def _find_best_selection(workspace: Workspace, key: tuple[str, str]) -> Selection:
    batch, criterion = workspace.batch, key[1]
    status, selected, values = _search_subsets(workspace, criterion)
    if criterion == "adjr2":
        values = np.expm1(values / batch.n)  # minus the adjusted R squared
    best, runner_up = values[:, 0].T
    with np.errstate(invalid="ignore"):
        margin = np.abs(runner_up - best)
    no_moves, no_values = np.empty((len(batch), 0), np.int64), np.empty((len(batch), 0))
    value = -best if criterion == "adjr2" else best
    steps = Steps(
        np.zeros(len(batch), np.int64), no_moves, no_moves, no_values, no_values, value, margin
    )
    return Selection(key, selected[:, 0], status, steps)
