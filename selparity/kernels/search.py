"""Stepwise search over terms, for any scorer, with R's order of preference among ties."""

import math
from typing import Any, NamedTuple

import numpy as np

from selparity.core.arrays import Flags, Floats, Ints
from selparity.core.fits import Note, Status
from selparity.kernels.jit import njit_borrowing, njit_inline, njit_internal
from selparity.kernels.literals import ONE, ZERO
from selparity.kernels.polling import check_interrupt, report_progress
from selparity.kernels.scorer import (
    ADD,
    DROP,
    apply_move,
    bound_drop,
    is_exact_fit,
    log_p_value,
    score_move,
    start_model,
)

CAPACITY_EXCEEDED = -1  # a status: the trace was too short, and the search must be run again

_TOO_FEW_ROWS = int(Status.TOO_FEW_ROWS)
_EXACT_FIT = int(Status.EXACT_FIT)
_ENDED_IN_EXACT_FIT = int(Note.ENDED_IN_EXACT_FIT)
_NO_RESIDUAL_DF = int(Note.NO_RESIDUAL_DF)
# Values this close (relative) are an exact tie that rounding has split.
_ROUNDING = 4e-15
# As in R's step, a move whose refit is worse than its score ends the search.
_REFIT_TOLERANCE = 1e-7


class TermArrays(NamedTuple):
    """The arrays of a Layout."""

    starts: Ints
    degrees: Ints
    margins: Ints
    forced: Flags


class SearchRule(NamedTuple):
    adds: bool
    drops: bool
    starts_full: bool
    by_p_value: bool
    alpha_in: float
    alpha_out: float
    penalty: Floats  # per coefficient, for each problem
    lost_df: int  # 1 if the intercept is not counted in the residual degrees of freedom
    rows: Ints  # of positive weight, for each problem
    screens: bool = False  # makes no move, and puts each term's own p-value in `values[b, term, 0]`


class SearchTrace(NamedTuple):
    """Results, a row per problem. `values[b, steps]` holds the criterion and margin of the stop."""

    selected: Flags  # (size, terms); on entry, further terms to start from
    moves: Ints  # (size, capacity, 2): term, action
    values: Floats  # (size, capacity + 1, 2): criterion, margin
    status: Ints
    steps: Ints
    notes: Ints


class _Moves(NamedTuple):
    """The candidate moves in R's order of preference: drops in model order, then additions."""

    term: Ints
    action: Ints
    loss: Floats
    rank: Ints
    key: Floats  # lower is better
    is_bound: Flags  # the loss is only a lower bound


@njit_internal
def search_terms(
    scorer: Any, terms: TermArrays, rule: SearchRule, trace: SearchTrace, b: int
) -> None:
    """Search problem `b`, and fill in its row of the trace."""
    size = len(terms.forced)
    integers, floats = np.empty((4, size), np.int64), np.empty((2, size))
    _run_search(scorer, terms, rule, trace, b, integers, floats, np.empty((2, size), np.bool_))


@njit_borrowing
def _run_search(
    scorer: Any, terms: TermArrays, rule: SearchRule, trace: SearchTrace, b: int,
    integers: Ints, floats: Floats, flags: Flags,
) -> None:  # fmt: skip
    """The last three arguments are scratch arrays, with a column for each term."""
    selected, applied_moves, values = trace.selected[b], trace.moves[b], trace.values[b]
    if rule.screens:
        _screen_terms(scorer, terms, values)
        return
    moves = _Moves(integers[0], integers[1], floats[0], integers[2], floats[1], flags[0])
    order, blocked, selected_count = integers[3], flags[1], 0
    for term in range(len(selected)):
        selected[term] |= rule.starts_full or terms.forced[term]
        if selected[term]:
            order[selected_count] = term
            selected_count += 1
    loss, rank = start_model(scorer, selected)
    if rule.starts_full and (rank >= rule.rows[b] or is_exact_fit(scorer)):
        trace.status[b] = _TOO_FEW_ROWS if rank >= rule.rows[b] else _EXACT_FIT
        return

    has_worsened = False
    for step in range(len(applied_moves) + 1):
        report_progress((b + step / (len(applied_moves) + 1)) / len(trace.status))
        trace.steps[b] = step
        values[step, 0] = np.nan if rule.by_p_value else loss + rule.penalty[b] * rank
        values[step, 1] = np.inf
        if is_exact_fit(scorer):
            trace.notes[b] |= _ENDED_IN_EXACT_FIT
            if rank >= rule.rows[b]:
                trace.notes[b] |= _NO_RESIDUAL_DF
            return
        if has_worsened:
            return
        if rule.by_p_value and _is_model_revisited(applied_moves, step, blocked):
            return
        _mark_blocked(terms, selected, blocked)
        drops = _list_drops(scorer, order, selected_count if rule.drops else 0, blocked, moves)
        _score_drops(scorer, rule, moves, drops, rule.penalty[b], loss, rank)
        best_move = _find_last_aliased_drop(moves, drops, rank)
        if best_move < 0 and rule.by_p_value:
            best_move = _choose_by_test(scorer, rule, moves, ZERO, drops, loss, rank, values[step])
        if best_move < 0:
            count = drops
            if rule.adds:
                count = _score_additions(scorer, selected, blocked, rank, moves, drops)
            if rule.by_p_value:
                best_move = _choose_by_test(
                    scorer, rule, moves, drops, count, loss, rank, values[step]
                )
            else:
                best_move = _choose_by_criterion(moves, count, rule.penalty[b], values[step])
            for move in range(drops, count if best_move < 0 else drops):
                if moves.rank[move] >= rule.rows[b] + rule.lost_df:
                    trace.notes[b] |= _NO_RESIDUAL_DF
        if best_move < 0:
            return
        if step == len(applied_moves):
            trace.status[b] = CAPACITY_EXCEEDED
            return
        term, action = moves.term[best_move], moves.action[best_move]
        applied_moves[step, 0], applied_moves[step, 1] = term, action
        selected[term] = action == ADD
        selected_count = _update_term_order(order, selected_count, terms.degrees, term, action)
        loss_before, rank_before = loss, rank
        loss, rank = apply_move(scorer, term, action)
        criterion_increase = loss - loss_before + rule.penalty[b] * (rank - rank_before)
        has_worsened = (
            not rule.by_p_value and rank != rank_before and criterion_increase >= _REFIT_TOLERANCE
        )


@njit_internal
def _screen_terms(scorer: Any, terms: TermArrays, values: Floats) -> None:
    """Test the addition of each term to the forced terms and its margins; NaN without a test."""
    forced_score = start_model(scorer, terms.forced)
    for term in range(len(terms.forced)):
        values[term, 0] = np.nan
        if terms.forced[term]:
            continue
        loss, rank = _move_margins(scorer, terms, term, ONE * ADD, forced_score)
        check_interrupt(100 * rank)
        new_loss, new_rank = score_move(scorer, term, ONE * ADD)
        if new_rank > rank and not is_exact_fit(scorer):
            gain = max(loss - new_loss, 0.0)
            values[term, 0] = math.exp(log_p_value(scorer, gain, new_rank - rank, new_rank))
        _move_margins(scorer, terms, term, ONE * DROP, forced_score)


@njit_internal
def _move_margins(
    scorer: Any, terms: TermArrays, term: int, action: int, score: tuple[float, int]
) -> tuple[float, int]:
    """Add or drop the margins of `term` that are not forced; without any, return `score`."""
    for pair in range(len(terms.margins)):
        lower, higher = terms.margins[pair, 0], terms.margins[pair, 1]
        if higher == term and not terms.forced[lower]:
            score = apply_move(scorer, lower, action)
    return score


@njit_inline
def _mark_blocked(terms: TermArrays, selected: Flags, blocked: Flags) -> None:
    for term in range(len(selected)):
        blocked[term] = terms.forced[term]
    for pair in range(len(terms.margins)):
        lower, higher = terms.margins[pair, 0], terms.margins[pair, 1]
        if selected[higher] and selected[lower]:
            blocked[lower] = True
        elif not selected[higher] and not selected[lower]:
            blocked[higher] = True


@njit_inline
def _list_drops(
    scorer: Any, order: Ints, selected_count: int, blocked: Flags, moves: _Moves
) -> int:
    check_interrupt(20 * selected_count**2)
    count = 0
    for index in range(selected_count):
        term = order[index]
        if not blocked[term]:
            moves.term[count], moves.action[count] = term, DROP
            moves.loss[count], moves.rank[count] = bound_drop(scorer, term)
            moves.is_bound[count] = True
            count += 1
    return count


@njit_inline
def _score_drops(
    scorer: Any, rule: SearchRule, moves: _Moves, count: int, penalty: float, loss: float, rank: int
) -> None:
    """Replace bounds by scores, until the bounds that remain rule out the two best moves."""
    is_pruned = False
    for move in range(count):
        is_pruned |= not math.isnan(moves.loss[move])
    for move in range(count if is_pruned else 0):
        moves.key[move] = _compute_drop_key(scorer, rule, moves, move, penalty, loss, rank)
    best_key = second_key = math.inf
    for index in range(count):
        move = _find_lowest_bound(moves, count) if is_pruned else index
        if is_pruned and moves.key[move] > second_key:
            return
        term, moves.is_bound[move] = moves.term[move], False
        moves.loss[move], moves.rank[move] = score_move(scorer, term, moves.action[move])
        if is_pruned:
            key = _compute_drop_key(scorer, rule, moves, move, penalty, loss, rank)
            if key < second_key:
                best_key, second_key = min(best_key, key), max(best_key, key)


@njit_inline
def _compute_drop_key(
    scorer: Any, rule: SearchRule, moves: _Moves, move: int, penalty: float, loss: float, rank: int
) -> float:
    if rule.by_p_value and not math.isnan(moves.loss[move]):
        return -_log_p(scorer, moves, move, loss, rank)
    return moves.loss[move] + penalty * moves.rank[move]


@njit_inline
def _find_lowest_bound(moves: _Moves, count: int) -> int:
    """Return the unscored move with the lowest key; one without a key comes first."""
    lowest = -1
    for move in range(count):
        if moves.is_bound[move] and math.isnan(moves.key[move]):
            return move
        if moves.is_bound[move] and (lowest < 0 or moves.key[move] < moves.key[lowest]):
            lowest = move
    return lowest


@njit_inline
def _score_additions(
    scorer: Any, selected: Flags, blocked: Flags, rank: int, moves: _Moves, count: int
) -> int:
    for term in range(len(selected)):
        check_interrupt(100 * rank)
        if not selected[term] and not blocked[term]:
            moves.term[count], moves.action[count] = term, ADD
            moves.loss[count], moves.rank[count] = score_move(scorer, term, moves.action[count])
            if moves.rank[count] > rank:
                count += 1
    return count


@njit_inline
def _find_last_aliased_drop(moves: _Moves, drops: int, rank: int) -> int:
    for move in range(drops - 1, -1, -1):
        if moves.rank[move] >= rank:
            return move
    return -1


@njit_inline
def _is_lower(key: float, best: float) -> bool:
    return key < best - _ROUNDING * abs(best) if math.isfinite(best) else key < best


@njit_inline
def _find_two_lowest(keys: Floats, first: int, last: int) -> tuple[int, int]:
    """Return the indices of the two lowest keys, the earlier on a tie; NaN is skipped."""
    best = second = -1
    for move in range(first, last):
        if math.isnan(keys[move]):
            continue
        if best < 0 or _is_lower(keys[move], keys[best]):
            best, second = move, best
        elif second < 0 or keys[move] < keys[second]:
            second = move
    return best, second


@njit_inline
def _compute_distance(left: float, right: float) -> float:
    return 0.0 if left == right else abs(left - right)


@njit_inline
def _choose_by_criterion(moves: _Moves, count: int, penalty: float, values: Floats) -> int:
    """Return the best move, or -1 to stay; `values` comes in with the current criterion."""
    for move in range(count):
        moves.key[move] = moves.loss[move] + penalty * moves.rank[move]
    best, second = _find_two_lowest(moves.key, ZERO, count)
    if best < 0:
        return -1
    key, current = moves.key[best], values[0]
    values[1] = _compute_distance(key, current)
    if not _is_lower(key, current):
        return -1
    values[0] = key
    if second >= 0:
        values[1] = min(values[1], _compute_distance(key, moves.key[second]))
    return best


@njit_inline
def _choose_by_test(
    scorer: Any,
    rule: SearchRule,
    moves: _Moves,
    first: int,
    last: int,
    loss: float,
    rank: int,
    values: Floats,
) -> int:
    """Return the best of moves `first:last`, all of one action, or -1 if it fails its test."""
    same_df = True
    for move in range(first, last):
        same_df &= moves.rank[move] == moves.rank[first]
    # On equal degrees of freedom the loss ranks the moves, and only two p-values are needed.
    for move in range(first, last):
        moves.key[move] = moves.loss[move]
        if not same_df:
            moves.key[move] = moves.action[move] * _log_p(scorer, moves, move, loss, rank)
    best, second = _find_two_lowest(moves.key, first, last)
    if best < 0:
        return -1
    p_value = math.exp(_log_p(scorer, moves, best, loss, rank))
    adding = moves.action[best] == ADD
    alpha = rule.alpha_in if adding else rule.alpha_out
    margin = abs(p_value - alpha)
    passes = p_value <= alpha if adding else p_value > alpha
    if passes and second >= 0:
        margin = min(margin, abs(p_value - math.exp(_log_p(scorer, moves, second, loss, rank))))
    if passes or margin < values[1]:
        values[0], values[1] = p_value, margin
    return best if passes else -1


@njit_inline
def _log_p(scorer: Any, moves: _Moves, move: int, loss: float, rank: int) -> float:
    gain = max(moves.action[move] * (loss - moves.loss[move]), 0.0)
    return log_p_value(scorer, gain, abs(moves.rank[move] - rank), max(moves.rank[move], rank))


@njit_inline
def _update_term_order(
    order: Ints, selected_count: int, degrees: Ints, term: int, action: int
) -> int:
    """Keep the model's terms as R does: by degree, then as they came."""
    if action == ADD:
        index = selected_count
        while index > 0 and degrees[order[index - 1]] > degrees[term]:
            order[index] = order[index - 1]
            index -= 1
        order[index] = term
    else:
        kept_count = 0
        for index in range(selected_count):
            if order[index] != term:
                order[kept_count] = order[index]
                kept_count += 1
    return selected_count + action


@njit_inline
def _is_model_revisited(applied_moves: Ints, steps: int, changed: Flags) -> bool:
    """Undo the steps one by one, to see whether they pass through the current model."""
    for step in range(steps):
        changed[applied_moves[step, 0]] = False
    differing = 0
    for step in range(steps - 1, -1, -1):
        term = applied_moves[step, 0]
        changed[term] = not changed[term]
        differing += 1 if changed[term] else -1
        if differing == 0:
            return True
    return False
