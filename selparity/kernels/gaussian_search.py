"""The Gaussian scorer: it updates factors, and never returns to the rows."""

import math
from typing import NamedTuple

import numpy as np

from selparity.core.arrays import Flags, Floats, Ints
from selparity.core.fits import Status
from selparity.kernels.f_test import log_f_tail
from selparity.kernels.jit import (
    njit_cached,
    njit_inline,
    njit_inline_vectorised,
    register_implementation,
)
from selparity.kernels.least_squares import is_constant
from selparity.kernels.literals import ZERO
from selparity.kernels.polling import check_interrupt
from selparity.kernels.reduction import ReducedFactors
from selparity.kernels.scorer import (
    ADD,
    apply_move,
    bound_drop,
    is_exact_fit,
    log_p_value,
    score_move,
    start_model,
)
from selparity.kernels.search import SearchRule, SearchTrace, TermArrays, search_terms
from selparity.kernels.updating import (
    Models,
    allocate_models,
    compute_residual_squares,
    compute_slope_and_variance,
    evaluate_addition,
    load_factor,
    move_columns,
    try_columns,
)

_CONSTANT_RESPONSE = int(Status.CONSTANT_RESPONSE)


class Scorer(NamedTuple):
    """Slot 0 has all rows, slots 1 to `folds` the training sets, and the last is for trials."""

    models: Models
    residuals: Floats  # (slots, h), on the held-out rows
    sizes: Ints  # (slots,): columns in the model, aliased ones too
    starts: Ints
    folds: int
    intercept: int
    n: int
    rows: int  # those that give degrees of freedom
    total_weight: float


@njit_cached
def search_batch(
    reduced: ReducedFactors,
    training: ReducedFactors,
    held: Floats,
    n: int,
    intercept: bool,
    terms: TermArrays,
    rule: SearchRule,
    trace: SearchTrace,
) -> None:
    """Search every problem; `training` and `held` have each one's folds in turn, or nothing."""
    size, width, m = reduced.columns.shape
    folds, h = len(held) // size, held.shape[2]
    models = allocate_models(folds + 2, width - 1, m, h)
    residuals, sizes = np.empty((folds + 2, h)), np.empty(folds + 2, np.int64)
    for b in range(size):
        if is_constant(reduced, b):
            trace.status[b] = _CONSTANT_RESPONSE
            continue
        for slot in range(folds + 1):
            index = b * folds + slot - 1 if slot else b
            load_factor(models, slot, training if slot else reduced, index)
            sizes[slot] = 0
            for j in range(width):
                for i in range(h):
                    models.held[slot, j, i] = held[index, j, i] if slot else 0.0
        rows, weight = rule.rows[b] + rule.lost_df, reduced.totals[b, 0]
        scorer = Scorer(
            models, residuals, sizes, terms.starts, folds, int(intercept), n, rows, weight
        )
        search_terms(scorer, terms, rule, trace, b)


@register_implementation(start_model, Scorer)
def _start_model(scorer: Scorer, selected: Flags) -> tuple[float, int]:
    for term in range(len(selected)):
        if selected[term]:
            _move_term(scorer, term, selected[term])
    return _score_current(scorer)


@register_implementation(apply_move, Scorer)
def _apply_move(scorer: Scorer, term: int, action: int) -> tuple[float, int]:
    _move_term(scorer, term, action == ADD)
    return _score_current(scorer)


@register_implementation(score_move, Scorer)
def _score_move(scorer: Scorer, term: int, action: int) -> tuple[float, int]:
    models, trial = scorer.models, scorer.folds + 1
    first, last = scorer.starts[term], scorer.starts[term + 1]
    rss, rank, error = 0.0, 0, 0.0
    for slot in range(trial):
        if slot:
            check_interrupt(2 * scorer.residuals.shape[1] * (models.rank[slot] + 1))
        if last - first == 1 and action == ADD:
            slot_rss, slope, enters = evaluate_addition(models, slot, first)
            slot_rank = models.rank[slot] + enters
            if slot:
                error += _compute_error_after_addition(models, scorer.residuals, slot, first, slope)
        elif last - first == 1 and scorer.sizes[slot] == models.rank[slot]:
            slope, variance = compute_slope_and_variance(models, slot, first)
            slot_rss = (
                compute_residual_squares(models, slot, models.roles.shape[1]) + slope**2 / variance
            )
            slot_rank = models.rank[slot] - 1
            if slot:
                error += _compute_error_after_drop(
                    models, scorer.residuals, slot, first, slope / variance
                )
        else:
            try_columns(models, slot, trial, first, last, action == ADD)
            slot_rss = compute_residual_squares(models, trial, models.roles.shape[1])
            slot_rank = models.rank[trial]
            error += _compute_residuals(models, scorer.residuals, trial)
        if slot == 0:
            rss, rank = slot_rss, slot_rank
    return _compute_loss(scorer, rss, error), rank + scorer.intercept


@register_implementation(bound_drop, Scorer)
def _bound_drop(scorer: Scorer, term: int) -> tuple[float, int]:
    return math.nan, 0


@register_implementation(log_p_value, Scorer)
def _log_p_value(scorer: Scorer, gain: float, df: int, larger_rank: int) -> float:
    if larger_rank >= scorer.rows:
        return math.nan
    return log_f_tail(gain / scorer.n, df, float(scorer.rows - larger_rank))


@register_implementation(is_exact_fit, Scorer)
def _is_exact_fit(scorer: Scorer) -> bool:
    y = scorer.models.roles.shape[1]
    return bool(compute_residual_squares(scorer.models, ZERO, y) <= scorer.models.limits[0, y])


@njit_inline
def _move_term(scorer: Scorer, term: int, adding: bool) -> None:
    first, last = scorer.starts[term], scorer.starts[term + 1]
    for slot in range(scorer.folds + 1):
        move_columns(scorer.models, slot, first, last, adding)
        scorer.sizes[slot] += last - first if adding else first - last


@njit_inline
def _score_current(scorer: Scorer) -> tuple[float, int]:
    models, error = scorer.models, 0.0
    for slot in range(1, scorer.folds + 1):
        error += _compute_residuals(models, scorer.residuals, slot)
    rss = compute_residual_squares(models, ZERO, models.roles.shape[1])
    return _compute_loss(scorer, rss, error), models.rank[0] + scorer.intercept


@njit_inline
def _compute_loss(scorer: Scorer, rss: float, held_out_error: float) -> float:
    if scorer.folds:
        return held_out_error / scorer.total_weight
    exact = rss <= scorer.models.limits[0, -1]
    return -math.inf if exact else scorer.n * math.log(rss / scorer.n)


@njit_inline_vectorised
def _compute_residuals(models: Models, residuals: Floats, slot: int) -> float:
    """Store a slot's held-out residuals, and return their sum of squares."""
    y, h = models.roles.shape[1], residuals.shape[1]
    for i in range(h):
        residuals[slot, i] = models.held[slot, y, i]
    for a in range(models.rank[slot]):
        for i in range(h):
            residuals[slot, i] -= models.columns[slot, y, a] * models.basis[slot, a, y + i]
    error = 0.0
    for i in range(h):
        error += residuals[slot, i] ** 2
    return error


@njit_inline_vectorised
def _compute_error_after_addition(
    models: Models, residuals: Floats, slot: int, column: int, slope: float
) -> float:
    p, error = models.roles.shape[1], 0.0
    for i in range(residuals.shape[1]):
        orthogonal_part = models.held[slot, column, i]
        for a in range(models.rank[slot]):
            orthogonal_part -= models.columns[slot, column, a] * models.basis[slot, a, p + i]
        error += (residuals[slot, i] - slope * orthogonal_part) ** 2
    return error


@njit_inline_vectorised
def _compute_error_after_drop(
    models: Models, residuals: Floats, slot: int, column: int, scaled_slope: float
) -> float:
    p, error = models.roles.shape[1], 0.0
    for i in range(residuals.shape[1]):
        projection = 0.0
        for a in range(models.rank[slot]):
            projection += models.basis[slot, a, column] * models.basis[slot, a, p + i]
        error += (residuals[slot, i] + scaled_slope * projection) ** 2
    return error
