"""The best subset of terms, by branch and bound over a tree of drops.

A node is a model with free terms, which may still be dropped. They are sorted by the RSS after
their drop, highest first; child i drops the i-th and keeps those before it. No descendant has a
lower RSS than that child or fewer terms than it keeps, which bounds the criterion in the subtree.
The largest subtrees thus have the highest RSS, and are the most likely to be pruned
(Gatu and Kontoghiorghes 2006; Hofmann, Gatu and Kontoghiorghes 2007).

That bound treats further drops as free. In a model of full rank, drop_bounds.py gives each a cost,
which prunes more. A large search starts with backward elimination, so that the bounds are
compared with good models from the first node.
"""

import math
from typing import NamedTuple

import numpy as np

from selparity.core.arrays import Flags, Floats, Ints
from selparity.core.fits import Status
from selparity.kernels.drop_bounds import compute_drop_weights, insert_sorted
from selparity.kernels.jit import njit_cached, njit_inline
from selparity.kernels.least_squares import is_constant
from selparity.kernels.literals import NO, YES, ZERO
from selparity.kernels.polling import check_interrupt, report_progress
from selparity.kernels.reduction import ReducedFactors
from selparity.kernels.search import TermArrays
from selparity.kernels.updating import (
    IGNORED,
    Models,
    allocate_models,
    compute_residual_squares,
    compute_slopes_and_variances,
    load_factor,
    move_columns,
    try_columns,
)

CRITERIA = ("rss", "aic", "bic", "cp", "adjr2")  # rss finds the best subset of every size
_RSS, _AIC, _BIC, _CP = range(4)
_CONSTANT_RESPONSE = int(Status.CONSTANT_RESPONSE)
_TOO_FEW_ROWS = int(Status.TOO_FEW_ROWS)
_EXACT_FIT = int(Status.EXACT_FIT)
_ROUNDING = 1e-12
# Drop weights cost about as much as 20 nodes, so they are renewed only after a subtree this large.
RENEWAL_NODE_COUNT = 30


class _Criterion(NamedTuple):
    kind: int
    n: float
    rows: float  # of positive weight
    intercept: int
    variance: float  # Cp: the full model's; adjusted R squared: the null model's


class _Tree(NamedTuple):
    """The path from the root to the current node, a row for each depth."""

    selected: Flags
    free: Ints  # highest RSS after the drop first
    rss: Floats  # after each free term's drop
    width: Ints  # how many terms are free
    child: Ints  # how many children are still to visit
    kept: Ints  # a lower bound on the rank of the terms that are not free
    node_count: Ints  # how many nodes had been visited when the latest child was entered
    node_rss: Floats
    size: Ints  # the number of terms for "rss", else the rank
    weights: Floats  # from `compute_drop_weights`
    term_costs: Floats  # for each term, the least that its drop adds to the RSS
    # The costs of the children already passed, ascending: by term for "rss", else by column.
    costs: Floats
    cost_count: Ints
    estimates: Floats  # (2, p): the slopes and variances of the latest node


class _Search(NamedTuple):
    rss_limits: Floats  # by number of terms for "rss", else by rank: no higher RSS is of interest
    renewal_node_count: int
    problem_index: int
    problem_count: int


@njit_cached
def find_best_subsets(
    reduced: ReducedFactors,
    n: int,
    intercept: bool,
    terms: TermArrays,
    kind: int,
    renewal_node_count: int,
) -> tuple[Ints, Flags, Floats]:
    """Return statuses, the best subsets, and the criteria of each best and runner-up.

    The second axis of both arrays has one entry or, for "rss", one for each number of terms.
    `renewal_node_count` affects only the speed; above the size of the tree, drops have no cost.
    """
    size, width, m = reduced.columns.shape
    count, p = len(terms.forced), width - 1
    slot_count = count + 1 if kind == _RSS else 1
    status, best = np.zeros(size, np.int64), np.zeros((size, slot_count, count), np.bool_)
    values = np.full((size, slot_count, 2), math.inf)
    depth = count + 2
    models = allocate_models(depth, p, m, ZERO)
    tree = _Tree(
        np.empty((depth, count), np.bool_),
        np.empty((depth, count), np.int64),
        np.empty((depth, count)),
        np.empty(depth, np.int64),
        np.empty(depth, np.int64),
        np.empty(depth, np.int64),
        np.empty(depth, np.int64),
        np.empty(depth),
        np.empty(depth, np.int64),
        np.empty((depth, p)),
        np.empty((depth, count)),
        np.empty((depth, max(p, count))),
        np.empty(depth, np.int64),
        np.empty((2, p)),
    )
    rss_limits = np.empty(max(p, count) + 1)
    for b in range(size):
        if b:
            report_progress(b / size)
        load_factor(models, ZERO, reduced, b)
        rows = reduced.totals[b, 1]
        variance = compute_residual_squares(models, ZERO, p) / (rows - intercept)
        move_columns(models, ZERO, ZERO, p, YES)
        rss, df = compute_residual_squares(models, ZERO, p), rows - models.rank[0] - intercept
        if is_constant(reduced, b):
            status[b] = _CONSTANT_RESPONSE
        elif df <= 0 or rss <= models.limits[0, p]:
            status[b] = _TOO_FEW_ROWS if df <= 0 else _EXACT_FIT
        else:
            variance = rss / df if kind == _CP else variance
            criterion = _Criterion(kind, float(n), rows, int(intercept), variance)
            search = _Search(rss_limits, renewal_node_count, b, size)
            _search_tree(models, terms, criterion, tree, search, best[b], values[b])
    return status, best, values


@njit_inline
def _search_tree(
    models: Models,
    terms: TermArrays,
    criterion: _Criterion,
    tree: _Tree,
    search: _Search,
    best: Flags,
    values: Floats,
) -> None:
    tolerance = _ROUNDING * criterion.n
    depth = ZERO
    tree.width[0] = 0
    for term in range(best.shape[1]):
        tree.selected[0, term] = True
        if not terms.forced[term]:
            tree.free[0, tree.width[0]] = term
            tree.width[0] += 1
    is_full_rank = models.rank[0] == models.roles.shape[1]
    is_greedy = 2 * tree.width[0] > search.renewal_node_count
    has_costs = is_full_rank and is_greedy
    is_new_node = are_limits_stale = are_weights_due = True
    node_count = 0
    while depth >= 0:
        if is_new_node:
            rss = compute_residual_squares(models, depth, models.roles.shape[1])
            slot = _count_terms(tree, depth) if criterion.kind == _RSS else 0
            value = _compute_criterion(criterion, rss, models.rank[depth])
            are_limits_stale |= value <= values[slot, int(criterion.kind != _RSS)] + tolerance
            _update_best_subset(value, tree.selected[depth], best[slot], values[slot], tolerance)
            _rank_free_terms(models, terms.starts, tree, depth, rss)
            node_count += 1
            tree.node_count[depth], tree.node_rss[depth] = node_count, rss
            tree.size[depth] = slot if criterion.kind == _RSS else models.rank[depth]
            if has_costs and not is_greedy:
                _set_term_costs(models, terms.starts, tree, depth, are_weights_due)
                if are_limits_stale:
                    _set_rss_limits(criterion, values, tolerance, search.rss_limits)
                    are_limits_stale = False
        if is_greedy:
            child = 0
            is_promising = _move_weakest_first(tree, depth)
        else:
            child = tree.child[depth] = tree.child[depth] - 1
            if child < 0:
                depth, is_new_node = depth - 1, False
                continue
            term = tree.free[depth, child]
            column_count = terms.starts[term + 1] - terms.starts[term]
            tree.kept[depth] -= column_count
            if has_costs:
                drop_size = 1 if criterion.kind == _RSS else column_count
                is_promising = _can_reach_limit(tree, depth, drop_size, search.rss_limits)
                _record_cost(tree, depth, tree.term_costs[depth, term], drop_size)
            else:
                is_promising = _can_reach_threshold(criterion, tree, depth, values, tolerance)
        is_new_node = is_promising and _visit_child(models, terms, tree, depth, child)
        if is_new_node:
            if has_costs and depth == 0 and not is_greedy:
                fraction = 1 - (child + 1) / tree.width[0]
                report_progress((search.problem_index + fraction) / search.problem_count)
            are_weights_due = node_count - tree.node_count[depth] > search.renewal_node_count
            tree.node_count[depth] = node_count
            depth += 1
        elif is_greedy:
            depth, is_greedy, is_new_node, are_weights_due = ZERO, False, True, True


@njit_inline
def _move_weakest_first(tree: _Tree, depth: int) -> bool:
    """Make the first child a step of backward elimination; return False if no term is free."""
    last = tree.width[depth] - 1
    if last > 0:
        tree.free[depth, 0], tree.free[depth, last] = tree.free[depth, last], tree.free[depth, 0]
    return last >= 0


@njit_inline
def _can_reach_threshold(
    criterion: _Criterion, tree: _Tree, depth: int, values: Floats, tolerance: float
) -> bool:
    """Return whether the current child's subtree may matter, if its further drops are free."""
    child = tree.child[depth]
    bound = _compute_criterion(criterion, tree.rss[depth, child], max(tree.kept[depth], 0))
    threshold = max(values[0, 1], values[0, 0] + tolerance)
    if criterion.kind == _RSS:
        threshold, largest = -math.inf, tree.size[depth] - 1
        for slot in range(largest - (tree.width[depth] - 1 - child), largest + 1):
            threshold = max(threshold, values[slot, 0] + tolerance)
    return bound < threshold


@njit_inline
def _can_reach_limit(tree: _Tree, depth: int, drop_size: int, rss_limits: Floats) -> bool:
    """Return whether the current child's subtree may matter, with the cheapest further drops."""
    child, size = tree.child[depth], tree.size[depth] - drop_size
    child_rss = tree.rss[depth, child]
    bound = tree.node_rss[depth] + tree.term_costs[depth, tree.free[depth, child]]
    for index in range(tree.cost_count[depth]):
        if max(bound, child_rss) <= rss_limits[size - index]:
            return True
        bound += tree.costs[depth, index]
    return max(bound, child_rss) <= rss_limits[size - tree.cost_count[depth]]


@njit_inline
def _record_cost(tree: _Tree, depth: int, cost: float, drop_size: int) -> None:
    for _ in range(drop_size):
        insert_sorted(tree.costs[depth], tree.cost_count[depth], cost / drop_size)
        tree.cost_count[depth] += 1


@njit_inline
def _set_term_costs(
    models: Models, starts: Ints, tree: _Tree, depth: int, are_weights_due: bool
) -> None:
    free_terms = tree.free[depth, : tree.width[depth]]
    are_weights_due = are_weights_due and len(free_terms) > 0
    if are_weights_due:
        compute_drop_weights(models, depth, starts, free_terms, tree.weights[depth])
    tree.cost_count[depth] = 0
    for term in free_terms:
        tree.term_costs[depth, term] = 0.0
        for column in range(starts[term], starts[term + 1]):
            if not are_weights_due:
                tree.weights[depth, column] = tree.weights[depth - 1, column]
            tree.term_costs[depth, term] += (
                tree.estimates[0, column] ** 2 * tree.weights[depth, column]
            )


@njit_inline
def _set_rss_limits(
    criterion: _Criterion, values: Floats, tolerance: float, rss_limits: Floats
) -> None:
    """Invert `_compute_criterion` at the thresholds of `_can_reach_threshold`, for each size."""
    n, threshold = criterion.n, max(values[0, 1], values[0, 0] + tolerance) + tolerance
    for size in range(len(values) if criterion.kind == _RSS else len(rss_limits)):
        if criterion.kind == _RSS:
            threshold = values[size, 0] + 2 * tolerance
        excess = threshold - _compute_criterion(
            criterion, 0.0 if criterion.kind == _CP else n, size
        )
        if criterion.kind == _CP:
            rss_limits[size] = excess * criterion.variance
        else:
            rss_limits[size] = n * math.exp(excess / n)


@njit_inline
def _count_terms(tree: _Tree, depth: int) -> int:
    count = 0
    for term in range(tree.selected.shape[1]):
        count += tree.selected[depth, term]
    return count


@njit_inline
def _compute_criterion(criterion: _Criterion, rss: float, slopes: int) -> float:
    """Return the criterion, lower being better: for "adjr2", n log(1 - adjusted R squared).

    On that scale, models near an exact fit do not tie merely because their R squared rounds to 1.
    """
    n, rank = criterion.n, slopes + criterion.intercept
    if criterion.kind == _RSS:
        return n * math.log(rss / n)
    if criterion.kind <= _BIC:
        return n * math.log(rss / n) + rank * (2.0 if criterion.kind == _AIC else math.log(n))
    if criterion.kind == _CP:
        return rss / criterion.variance - n + 2 * rank
    return n * math.log(rss / (criterion.rows - rank) / criterion.variance)


@njit_inline
def _update_best_subset(
    value: float, selected: Flags, best: Flags, values: Floats, tolerance: float
) -> None:
    """Keep the better model; on a tie, the one with fewer terms, then with earlier ones."""
    is_repeated = values[0] < math.inf  # backward elimination and the tree visit the same models
    for term in range(len(best)):
        is_repeated &= selected[term] == best[term]
    if is_repeated:
        return
    is_better = value < values[0]
    if abs(value - values[0]) <= tolerance:
        size_difference = 0
        for term in range(len(best) - 1, -1, -1):
            if selected[term] != best[term]:
                is_better = selected[term]
                size_difference += 1 if is_better else -1
        is_better = size_difference < 0 or (size_difference == 0 and is_better)
    values[1] = min(values[1], values[0] if is_better else value)
    if is_better:
        values[0] = value
        for term in range(len(best)):
            best[term] = selected[term]


@njit_inline
def _rank_free_terms(models: Models, starts: Ints, tree: _Tree, depth: int, rss: float) -> None:
    check_interrupt(20 * (tree.width[depth] + 1) * len(starts))
    compute_slopes_and_variances(models, depth, tree.estimates)
    columns = 0
    for term in range(tree.selected.shape[1]):
        columns += tree.selected[depth, term] * (starts[term + 1] - starts[term])
    for index in range(tree.width[depth]):
        term = tree.free[depth, index]
        first, last = starts[term], starts[term + 1]
        if last - first == 1 and columns == models.rank[depth]:
            drop_rss = rss + tree.estimates[0, first] ** 2 / tree.estimates[1, first]
        else:
            try_columns(models, depth, depth + 1, first, last, NO)
            drop_rss = compute_residual_squares(models, depth + 1, models.roles.shape[1])
        insertion_index = index
        while insertion_index > 0 and tree.rss[depth, insertion_index - 1] < drop_rss:
            tree.free[depth, insertion_index], tree.rss[depth, insertion_index] = (
                tree.free[depth, insertion_index - 1],
                tree.rss[depth, insertion_index - 1],
            )
            insertion_index -= 1
        tree.free[depth, insertion_index], tree.rss[depth, insertion_index] = term, drop_rss
    tree.child[depth], tree.kept[depth] = tree.width[depth], models.rank[depth]


@njit_inline
def _visit_child(models: Models, terms: TermArrays, tree: _Tree, depth: int, child: int) -> bool:
    """Drop a term and its dependent terms; return False if one of those is not free."""
    term, child_depth, starts = tree.free[depth, child], depth + 1, terms.starts
    for other in range(tree.selected.shape[1]):
        tree.selected[child_depth, other] = tree.selected[depth, other] and other != term
    dependent_count = 0
    for pair in range(len(terms.margins)):
        if terms.margins[pair, 0] == term and tree.selected[child_depth, terms.margins[pair, 1]]:
            tree.selected[child_depth, terms.margins[pair, 1]] = False
            dependent_count += 1
    try_columns(models, depth, child_depth, starts[term], starts[term + 1], NO)
    for column in range(starts[term], starts[term + 1]):
        models.roles[child_depth, column] = IGNORED  # it never returns, so it needs no updates
    tree.width[child_depth] = 0
    for index in range(child + 1, tree.width[depth]):
        other = tree.free[depth, index]
        if tree.selected[child_depth, other]:
            tree.free[child_depth, tree.width[child_depth]] = other
            tree.width[child_depth] += 1
        else:
            move_columns(models, child_depth, starts[other], starts[other + 1], NO)
            dependent_count -= 1
    return dependent_count == 0
