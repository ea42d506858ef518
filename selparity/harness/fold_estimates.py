"""Which criteria of a cross-validated search are well defined.

If a model has infinite estimates on a training set, its held-out loss depends on the iteration at
which the solver stops. No engine reports that, so the training sets are refitted here.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from selparity.adapters.engine import get_engine
from selparity.core.arrays import Flags
from selparity.core.fits import Status, Steps
from selparity.core.method import MethodSpec
from selparity.core.problem import Batch
from selparity.harness.refit import zero_other_terms
from selparity.methods.catalogue import parse_method
from selparity.methods.resampling.folds import assign_folds

# A saturated training set is declined as TOO_FEW_ROWS before its estimates are examined.
_NO_FINITE_ESTIMATE = (
    Status.SEPARATION,
    Status.MONOTONE_LIKELIHOOD,
    Status.NO_CONVERGENCE,
    Status.TOO_FEW_ROWS,
)


def find_undefined_decisions(
    batch: Batch, spec: MethodSpec, steps: Steps, requested: Flags, *, of_margins: bool
) -> Flags:
    """Mark those `requested` decisions whose value rests on an infinite estimate in some fold.

    `requested` has a row per problem, and a column per move; its last column is the stop.
    A criterion rests on the chosen model alone, and a margin on every model that was scored.
    """
    undefined = np.zeros_like(requested)
    if spec.options.get("criterion") != "cv" or batch.family.is_least_squares:
        return undefined
    layout = batch.layout
    lower, higher = layout.margins.T
    single_terms = np.eye(len(layout.terms), dtype=np.bool_)
    for row in np.flatnonzero(requested.any(axis=1)).tolist():
        start = layout.forced | (spec.options.get("start") == "full")
        moves = single_terms[steps.term[row, : steps.count[row]]]
        path = np.logical_xor.accumulate(np.vstack([start, moves]))
        problem_batch = batch.take(slice(row, row + 1))
        for step in np.flatnonzero(requested[row]).tolist():
            model = path[min(step + (not of_margins), len(moves))]
            # Every submodel of a model with finite estimates has them too, which covers the drops.
            models = [model]
            if of_margins and spec.options.get("direction") != "backward":
                addable = ~model
                addable[higher[~model[lower]]] = False
                models += list(model | single_terms[addable])
            undefined[row, step] = any(
                _has_infinite_fold(problem_batch, spec, terms) for terms in models
            )
    return undefined


def _has_infinite_fold(batch: Batch, spec: MethodSpec, terms: Flags) -> bool:
    folds = assign_folds(batch, spec["folds"])[0]
    problem = zero_other_terms(replace(batch.get_problem(0), folds=None), terms)
    engine, specs = get_engine("native"), [parse_method("full")]
    training_sets = (
        Batch.from_rows(problem, np.flatnonzero(folds != fold)[None], batch.seeds)
        for fold in np.unique(folds)
    )
    return any(
        engine.fit(each, specs)[0].status[0] in _NO_FINITE_ESTIMATE for each in training_sets
    )
