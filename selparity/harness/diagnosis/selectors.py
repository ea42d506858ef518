"""Replays the feature selectors of Python libraries: scikit-learn, mlxtend and abess."""

import math
from functools import cache

import numpy as np

from selparity.core.arrays import Flags, Floats
from selparity.core.causes import Cause, Explanation
from selparity.harness.diagnosis.causes import Settings, find_minimal_cause_sets, merge_settings
from selparity.harness.diagnosis.confirmation import (
    Predicate,
    find_confirmed_cause_sets,
    mark_unconfirmed,
)
from selparity.harness.diagnosis.context import DiagnosisContext
from selparity.harness.diagnosis.folds import assign_block_folds, make_folds_cause
from selparity.methods.resampling.folds import assign_folds

_LIBRARY_FOLD_COUNT = 5
_MAX_SEQUENTIAL_COLUMN_COUNT = 40
_MAX_ENUMERATED_COLUMN_COUNT = 20
_MIN_PREDICTED_COUNT, _MIN_PREDICTED_SHARE = 4, 2 / 3
_LOCAL_OPTIMUM = Cause(
    "local-optimum",
    "misses the best subset by its own criterion",
    "search exhaustively, or more widely (exchange_num=p)",
)
_SCORES = {"r2": "the folds' mean R squared", "mse": "the folds' mean squared errors"}
_STOP_FIX = "pool the held-out squared errors, and stop when no move lowers them"


def find_library_selectors(context: DiagnosisContext) -> list[Explanation]:
    """Explain the columns of a least-squares fit; these libraries know no terms or weights."""
    problem, options = context.problem, context.spec.options
    is_plain = problem.weights is None and problem.offset is None and problem.layout.intercept
    if not (is_plain and problem.family.is_least_squares) or problem.layout.forced.any():
        return []
    if problem.p < 2 or problem.n < max(2 * _LIBRARY_FOLD_COUNT, problem.p + 2):
        return []
    if options.get("criterion") == "cv" and problem.p <= _MAX_SEQUENTIAL_COLUMN_COUNT:
        blocks = make_folds_cause(f"{_LIBRARY_FOLD_COUNT} blocks of consecutive rows")
        groups = [[blocks.with_parameters(blocks=True)], _list_stop_causes(context)]
        found = find_confirmed_cause_sets(context, groups, _make_sequential_predicate)
        # A fixed size is read from the output, so a rule that predicts the size is stronger.
        return [causes for causes in found if causes[-1].code == "late-stop"] or found
    if context.spec.method.kind == "best_subset" and problem.p <= _MAX_ENUMERATED_COLUMN_COUNT:
        groups = _list_subset_causes(context)
        found = find_confirmed_cause_sets(context, groups, _make_subset_predicate)
        return found or _explain_heuristic_search(context, groups)
    return []


def _list_stop_causes(context: DiagnosisContext) -> list[Cause]:
    size = int(np.count_nonzero(context.candidate.slopes))
    stops: dict[int | None, str] = {
        size: f"always selects {size} of the columns",
        context.problem.p // 2: "selects half of the columns",
        None: "runs the search to its end, and takes the best size",
    }
    return [
        Cause(
            "late-stop" if size is None else "fixed-size",
            f"{description}, by {label}, as SequentialFeatureSelector does",
            _STOP_FIX,
            {"size": size, "score": score},
        )
        for size, description in stops.items()
        for score, label in _SCORES.items()
    ]


def _make_sequential_predicate(context: DiagnosisContext) -> Predicate:
    @cache
    def search_columns(has_blocks: bool, score: str) -> list[tuple[float, Flags]]:
        """Return the error and the columns of each nonempty model on the path."""
        problem, is_forward = context.problem, context.spec["direction"] == "forward"
        folds = assign_block_folds(problem.n, _LIBRARY_FOLD_COUNT)
        if not has_blocks:
            folds = assign_folds(context.case.batch, context.spec["folds"])[0]
        table = np.column_stack([np.ones(problem.n), _standardise_table(context)])
        parts = [table[folds == fold] for fold in np.unique(folds)]
        held_out = np.array([part.T @ part for part in parts])
        training = held_out.sum(axis=0) - held_out
        divisors = [len(part) * (part[:, -1].var() if score == "r2" else 1) for part in parts]

        def score_model(columns: Flags) -> tuple[float, Flags]:
            context.check_deadline()
            used = np.flatnonzero(np.append(True, columns))
            inverse = np.linalg.pinv(training[:, used[:, None], used], rcond=1e-12, hermitian=True)
            vectors = np.zeros(held_out.shape[:2])
            vectors[:, -1] = -1
            vectors[:, used] = np.einsum("kij,kj->ki", inverse, training[:, used, -1])
            return np.sum(np.einsum("ki,kij,kj->k", vectors, held_out, vectors) / divisors), columns

        path = [score_model(np.full(problem.p, not is_forward))]
        while moves := [
            path[-1][1] ^ change
            for change in np.eye(problem.p, dtype=np.bool_)[path[-1][1] != is_forward]
        ]:
            path.append(min(map(score_model, moves), key=lambda model: model[0]))
        return [model for model in path if model[1].any()]

    def reproduces_output(settings: Settings) -> bool:
        if "score" not in settings:
            return False
        path = search_columns("blocks" in settings, settings["score"])
        models = [model for model in path if settings["size"] in (None, model[1].sum())]
        return bool(models) and _has_columns(context, min(models, key=lambda model: model[0])[1])

    return reproduces_output


def _list_subset_causes(context: DiagnosisContext) -> list[list[Cause]]:
    criterion = context.spec["criterion"]
    if criterion not in ("aic", "bic"):
        return []
    description = "chooses by the extended BIC, log n + 2 log p for each slope, as abess does"
    fix = f"use {criterion.upper()} (ic_type='{criterion}')"
    extended = Cause("other-criterion", description, fix, {"extended": True})
    description = "tries only sizes below min(p, n / (log p log log n)), as abess does"
    fix = "try every size (support_size=range(p + 1))"
    return [[extended], [Cause("size-limit", description, fix, {"limited": True})]]


def _explain_heuristic_search(
    context: DiagnosisContext, groups: list[list[Cause]]
) -> list[Explanation]:
    """A heuristic sometimes misses its own optimum, so its rule need only predict most results."""
    predicates = [
        _make_subset_predicate(fresh)
        for fresh in context.iter_fresh_contexts()
        if fresh.difference > fresh.case.bound
    ]
    required_count = max(_MIN_PREDICTED_COUNT, _MIN_PREDICTED_SHARE * len(predicates))

    def predicts_most_results(settings: Settings) -> bool:
        return sum(predicate(settings) for predicate in predicates) >= required_count

    reproduces_output = _make_subset_predicate(context)
    return [
        mark_unconfirmed(
            causes if reproduces_output(merge_settings(causes)) else (*causes, _LOCAL_OPTIMUM)
        )
        for causes in find_minimal_cause_sets(groups, predicts_most_results)
    ]


def _make_subset_predicate(context: DiagnosisContext) -> Predicate:
    n, p = context.problem.n, context.problem.p
    rss = _enumerate_residual_sums(_standardise_table(context))
    sizes = np.bitwise_count(np.arange(len(rss))).astype(np.int64)

    def reproduces_output(settings: Settings) -> bool:
        penalty = 2.0 if context.spec["criterion"] == "aic" else math.log(n)
        if "extended" in settings:
            penalty = math.log(n) + 2 * math.log(p)
        criteria = n * np.log(rss) + penalty * sizes
        if "limited" in settings:
            criteria[sizes >= min(p, int(n / math.log(p) / math.log(math.log(n))))] = np.inf
        return bool(settings) and _has_columns(context, criteria.argmin() >> np.arange(p) & 1 == 1)

    return reproduces_output


def _enumerate_residual_sums(table: Floats) -> Floats:
    """Return the last column's RSS on each subset of the others; bit j of the index is column j."""
    grams = (table.T @ table)[None]
    while grams.shape[1] > 1:
        pivots, products, rest = grams[:, :1, :1], grams[:, :1, 1:], grams[:, 1:, 1:]
        pivots = np.where(pivots > 1e-10 * len(table), pivots, np.inf)  # an aliased column
        grams = np.concatenate([rest, rest - products.transpose(0, 2, 1) * products / pivots])
    return np.maximum(grams.ravel(), np.finfo(float).tiny)


def _standardise_table(context: DiagnosisContext) -> Floats:
    table = np.column_stack([context.problem.design.to_dense(), context.problem.y])
    deviations = table.std(axis=0)
    return (table - table.mean(axis=0)) / np.where(deviations > 0, deviations, 1.0)


def _has_columns(context: DiagnosisContext, columns: Flags) -> bool:
    return np.array_equal(context.candidate.slopes != 0, columns)
