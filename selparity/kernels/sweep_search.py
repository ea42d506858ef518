"""Stepwise search by cross-validation on small, well-conditioned Gaussian problems.

Every fold has a tableau of training cross-products, to which the sweep operator adds and drops
columns (Goodnight 1979), and the held-out cross-products of the linear forms in that tableau. A
move is then scored in constant time per fold, and folds lie side by side in vector registers.
Cross-products lose digits, so a problem whose variance inflation passes a limit is left to
gaussian_search.py.
"""

import math
from typing import NamedTuple

import numpy as np

from selparity.core.arrays import Flags, Floats, Ints
from selparity.kernels.jit import njit_borrowing, njit_cached, njit_inline, register_implementation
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
from selparity.kernels.simd import LANES, allocate_padded, load_vector, store_vector

ILL_CONDITIONED = -2  # a status: the problem needs orthogonal updates

_MAX_VARIANCE_INFLATION = 200.0  # of any column, or of y, in any fold
_MIN_RELATIVE_VARIANCE = 1e-8  # centred over uncentred squares; far from lm's test of aliasing


class SweepScorer(NamedTuple):
    """Symmetric matrices over [X y] are packed by rows; the last axis is the fold."""

    training: Floats
    held_out: Floats
    multipliers: Floats  # scratch, as are the next two
    pivot_row: Floats
    held_out_row: Floats
    squares: Floats  # (p + 1,): centred, on all rows
    signs: Floats  # (p + 1,): -1 for a column in the model, otherwise 1
    is_accurate: Flags  # (1,)
    fold_count: int
    intercept: int
    total_weight: float


@njit_cached
def search_batch_by_sweeps(
    X: Floats,
    y: Floats,
    weights: Floats,
    folds: Ints,
    fold_count: int,
    max_fold_size: int,
    reduced: ReducedFactors,
    intercept: bool,
    terms: TermArrays,
    rule: SearchRule,
    trace: SearchTrace,
) -> None:
    """Search every problem, whose terms must be single columns."""
    width = X.shape[2] + 1
    rows = allocate_padded(max_fold_size * (width + 1), fold_count)
    training = allocate_padded(_get_index(width + 1, 0), fold_count)
    held_out = allocate_padded(len(training), fold_count)
    multipliers, pivot_row = allocate_padded(width, fold_count), allocate_padded(width, fold_count)
    held_out_row = allocate_padded(width, fold_count)
    squares, signs, is_accurate = np.empty(width), np.empty(width), np.empty(1, np.bool_)
    ends = np.empty(fold_count, np.int64)
    for b in range(len(X)):
        scorer = SweepScorer(
            training,
            held_out,
            multipliers,
            pivot_row,
            held_out_row,
            squares,
            signs,
            is_accurate,
            fold_count,
            int(intercept),
            reduced.totals[b, 0],
        )
        _fill_rows(X[b], y[b], weights[b], folds[b], reduced.means[b], ends, rows)
        _load_products(scorer, rows)
        is_accurate[0] = True
        for j in range(width):
            signs[j] = 1.0
            is_accurate[0] &= squares[j] > _MIN_RELATIVE_VARIANCE * reduced.squares[b, j]
        _check_inflation(scorer)
        if is_accurate[0]:
            search_terms(scorer, terms, rule, trace, b)
        if not is_accurate[0]:
            trace.status[b] = ILL_CONDITIONED


@njit_inline
def _get_index(i: int, j: int) -> int:
    return max(i, j) * (max(i, j) + 1) // 2 + min(i, j)


@njit_borrowing
def _fill_rows(
    X: Floats, y: Floats, weights: Floats, folds: Ints, means: Floats, ends: Ints, rows: Floats
) -> None:
    """Write each fold's weighted rows of [X y 1], minus `means`, to its own column of `rows`."""
    p = X.shape[1]
    for fold in range(len(ends)):
        ends[fold] = 0
    for row in range(len(y)):
        fold = folds[row] - 1
        root, first = math.sqrt(weights[row]) if len(weights) else 1.0, ends[fold]
        for j in range(p):
            rows[np.uint64(first + j), np.uint64(fold)] = root * (X[row, j] - means[j])
        rows[first + p, fold], rows[first + p + 1, fold] = root * (y[row] - means[p]), root
        ends[fold] += p + 2
    for fold in range(len(ends)):
        for i in range(ends[fold], len(rows)):
            rows[i, fold] = 0.0


@njit_inline
def _load_products(scorer: SweepScorer, rows: Floats) -> None:
    """Fill both tableaux for the empty model, about each training set's means."""
    training, held_out, width = scorer.training, scorer.held_out, len(scorer.signs)
    row_count = len(rows) // (width + 1)
    for i in range(width + 1):
        for j in range(i + 1):
            index = _get_index(i, j)
            for lane in range(0, rows.shape[1], LANES):
                products = load_vector(rows[i], lane) * load_vector(rows[j], lane)
                for row in range(1, row_count):
                    first = row * (width + 1)
                    left, right = rows[np.uint64(first + i)], rows[np.uint64(first + j)]
                    products += load_vector(left, lane) * load_vector(right, lane)
                store_vector(held_out[index], lane, products)
            total = 0.0
            for fold in range(scorer.fold_count):
                total += held_out[index, fold]
            for fold in range(scorer.fold_count):
                training[index, fold] = total - held_out[index, fold]
            if j == i < width:
                scorer.squares[i] = total
    if not scorer.intercept:
        return
    # Centring is a sweep on the column of ones.
    ones = _get_index(width, 0)
    for j in range(width):
        for fold in range(scorer.fold_count):
            scorer.pivot_row[j, fold] = training[ones + j, fold]
            mean = scorer.multipliers[j, fold] = training[ones + j, fold] / training[-1, fold]
            scorer.held_out_row[j, fold] = held_out[ones + j, fold] - mean * held_out[-1, fold] / 2
    _update_tableaux(scorer)


@njit_inline
def _update_tableaux(scorer: SweepScorer) -> None:
    training, held_out = scorer.training, scorer.held_out
    for lane in range(0, training.shape[1], LANES):
        for i in range(len(scorer.signs)):
            first = _get_index(i, 0)
            multiplier = load_vector(scorer.multipliers[i], lane)
            held_out_product = load_vector(scorer.held_out_row[i], lane)
            for j in range(i + 1):
                index = np.uint64(first + j)
                change = multiplier * load_vector(scorer.pivot_row[j], lane)
                store_vector(training[index], lane, load_vector(training[index], lane) - change)
                change = multiplier * load_vector(scorer.held_out_row[j], lane)
                change += held_out_product * load_vector(scorer.multipliers[j], lane)
                store_vector(held_out[index], lane, load_vector(held_out[index], lane) - change)


@njit_inline
def _sweep_column(scorer: SweepScorer, column: int) -> None:
    """Add a column that is out of the model, or drop one that is in it."""
    training, held_out, width = scorer.training, scorer.held_out, len(scorer.signs)
    multipliers, held_out_row = scorer.multipliers, scorer.held_out_row
    diagonal, sign = _get_index(column, column), scorer.signs[column]
    # The column's own entries hold its inverse pivot and half its held-out squares.
    for fold in range(scorer.fold_count):
        multipliers[column, fold] = 1.0 / training[diagonal, fold]
    for j in range(width):
        index = np.uint64(_get_index(j, column))
        for lane in range(0, training.shape[1] if j != column else 0, LANES):
            entry = load_vector(training[index], lane)
            store_vector(scorer.pivot_row[j], lane, entry)
            store_vector(multipliers[j], lane, entry * load_vector(multipliers[column], lane))
    for fold in range(scorer.fold_count):
        scorer.pivot_row[column, fold] = held_out[diagonal, fold] / 2
    for j in range(width):
        index = np.uint64(_get_index(j, column))
        for lane in range(0, training.shape[1], LANES):
            half = load_vector(multipliers[j], lane) * load_vector(scorer.pivot_row[column], lane)
            store_vector(held_out_row[j], lane, load_vector(held_out[index], lane) - half)
    _update_tableaux(scorer)
    for j in range(width):
        index = np.uint64(_get_index(j, column))
        for fold in range(scorer.fold_count):
            inverse, half = multipliers[column, fold], scorer.pivot_row[column, fold]
            if j == column:
                training[index, fold], held_out[index, fold] = -inverse, 2 * half * inverse**2
            else:
                training[index, fold] = sign * multipliers[j, fold]
                product = held_out_row[j, fold] - multipliers[j, fold] * half
                held_out[index, fold] = sign * inverse * product
    scorer.signs[column] = -sign
    _check_inflation(scorer)


@njit_inline
def _check_inflation(scorer: SweepScorer) -> None:
    for j in range(len(scorer.signs)):
        index, squares = _get_index(j, j), scorer.squares[j]
        is_out = scorer.signs[j] > 0
        # The diagonal is a residual sum of squares, or minus its reciprocal for a swept column.
        limit = squares / _MAX_VARIANCE_INFLATION if is_out else -_MAX_VARIANCE_INFLATION / squares
        is_accurate = True
        for fold in range(scorer.fold_count):
            is_accurate &= scorer.training[index, fold] > limit
        scorer.is_accurate[0] &= is_accurate


@njit_inline
def _score_current(scorer: SweepScorer) -> tuple[float, int]:
    y, error = len(scorer.signs) - 1, 0.0
    for fold in range(scorer.fold_count):
        error += scorer.held_out[_get_index(y, y), fold]
    return error / scorer.total_weight, _count_rank(scorer)


@njit_inline
def _count_rank(scorer: SweepScorer) -> int:
    rank = scorer.intercept
    for sign in scorer.signs:
        rank += sign < 0
    return rank


@register_implementation(start_model, SweepScorer)
def _start_model(scorer: SweepScorer, selected: Flags) -> tuple[float, int]:
    for column in range(len(selected)):
        if selected[column] and scorer.is_accurate[0]:
            _sweep_column(scorer, column)
    return _score_current(scorer)


@register_implementation(apply_move, SweepScorer)
def _apply_move(scorer: SweepScorer, term: int, action: int) -> tuple[float, int]:
    _sweep_column(scorer, term)
    return _score_current(scorer)


@register_implementation(score_move, SweepScorer)
def _score_move(scorer: SweepScorer, term: int, action: int) -> tuple[float, int]:
    training, held_out, y = scorer.training, scorer.held_out, len(scorer.signs) - 1
    diagonal, mixed, response = _get_index(term, term), _get_index(y, term), _get_index(y, y)
    error = 0.0
    for fold in range(scorer.fold_count):
        slope = training[mixed, fold] / training[diagonal, fold]
        change = slope * (slope * held_out[diagonal, fold] - 2 * held_out[mixed, fold])
        error += held_out[response, fold] + change
    return error / scorer.total_weight, _count_rank(scorer) + (1 if action == ADD else -1)


@register_implementation(bound_drop, SweepScorer)
def _bound_drop(scorer: SweepScorer, term: int) -> tuple[float, int]:
    return math.nan, 0


@register_implementation(log_p_value, SweepScorer)
def _log_p_value(scorer: SweepScorer, gain: float, df: int, larger_rank: int) -> float:
    return math.nan


@register_implementation(is_exact_fit, SweepScorer)
def _is_exact_fit(scorer: SweepScorer) -> bool:
    """End the search of a problem that has become inaccurate; its trace is discarded."""
    return not scorer.is_accurate[0]
