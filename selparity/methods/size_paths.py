"""The models of a search or of best subset, one for each size, computed on request."""

import numpy as np

from selparity.core.arrays import Floats
from selparity.core.fits import Fits, Steps
from selparity.core.method import MethodSpec
from selparity.core.problem import Batch, Problem
from selparity.methods.best_subset.native import find_subset_sequence
from selparity.methods.stepwise.native import find_search_sequence
from selparity.methods.tuning.sizes import ModelSequence, fit_sequence
from selparity.methods.workspace import Workspace


def build_size_details(problem: Problem, spec: MethodSpec, fits: Fits) -> dict[str, Floats]:
    """Return the `path_` entries of `Fits.details`, or none for a method of another kind."""
    workspace = Workspace(Batch.from_problem(problem))
    if spec.method.kind == "best_subset":
        sequence = find_subset_sequence(workspace)
    elif spec.method.kind != "stepwise":
        return {}
    elif fits.steps is None:
        sequence = find_search_sequence(workspace, spec)
    else:
        sequence = _list_visited_models(fits, fits.steps)
    intercepts, slopes = fit_sequence(workspace, sequence, firth=spec["firth"]).take(0)
    exists = sequence.exists[0]
    return {
        "path_size": sequence.selected[0, exists].sum(axis=1),
        "path_intercepts": intercepts[exists],
        "path_slopes": slopes[exists],
    }


def _list_visited_models(fits: Fits, steps: Steps) -> ModelSequence:
    """Undo the moves from the final model, and return the models in the order of the search."""
    terms = steps.term[0, : steps.count[0]]
    selected = np.tile(fits.selected[0], (len(terms) + 1, 1))
    for step, term in enumerate(terms):
        selected[: step + 1, term] ^= True
    return ModelSequence(selected[None], np.ones((1, len(selected)), np.bool_), fits.status)
