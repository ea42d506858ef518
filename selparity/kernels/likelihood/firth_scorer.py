"""The search's scorer under Firth's correction.

Penalised likelihoods of two models cannot be compared: the penalty depends on the columns' units.
A test therefore keeps the larger model's penalty for both, and the other criteria have no penalty.
"""

import math
from typing import NamedTuple

import numpy as np

from selparity.core.arrays import Flags, Floats, Ints
from selparity.kernels.jit import njit_cached, njit_internal, register_implementation
from selparity.kernels.likelihood.chi_square import log_upper_tail
from selparity.kernels.likelihood.firth import build_firth_basis, fit_firth, fit_firth_folds
from selparity.kernels.likelihood.fold_fits import (
    PreparedProblem,
    check_fold_responses,
    list_model_columns,
    prepare_problem,
)
from selparity.kernels.likelihood.sample import OK, Sample
from selparity.kernels.likelihood.scorer import set_term_columns
from selparity.kernels.literals import NO, YES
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


class FirthScorer(NamedTuple):
    """The current model; the last two arrays hold one value each."""

    problem: PreparedProblem
    by_p_value: bool  # the current loss is then 0, and a move's loss is its signed test statistic
    starts: Ints
    chosen: Flags  # per column
    penalised_deviance: Floats
    status: Ints  # of any fit that failed


@njit_cached
def search_firth_batch(
    sample: Sample, folds: Ints, terms: TermArrays, rule: SearchRule, trace: SearchTrace
) -> None:
    for b in range(len(sample.X)):
        problem = prepare_problem(sample, folds, b)
        trace.status[b] = check_fold_responses(problem)
        if trace.status[b] != OK:
            continue
        chosen, status = np.empty(sample.X.shape[2], np.bool_), trace.status[b : b + 1]
        scorer = FirthScorer(problem, rule.by_p_value, terms.starts, chosen, np.empty(1), status)
        search_terms(scorer, terms, rule, trace, b)


@njit_internal
def _score_model(scorer: FirthScorer, is_accepted: bool) -> tuple[float, int]:
    """Score the chosen columns; if `is_accepted`, they are the current model."""
    problem = scorer.problem
    columns = list_model_columns(problem, scorer.chosen)
    basis = build_firth_basis(problem, columns)
    if problem.fold_count:
        by_fold = np.empty((problem.fold_count, len(scorer.chosen) + 1))
        loss, status = fit_firth_folds(problem, columns, by_fold)
    else:
        fit = fit_firth(problem, basis, len(basis.kept))
        loss, status = 0.0 if scorer.by_p_value else fit.deviance, fit.status
        if is_accepted:
            scorer.penalised_deviance[0] = fit.penalised_deviance
    scorer.status[0] = status if status != OK else scorer.status[0]
    return loss, len(basis.kept)


@njit_internal
def _test_move(scorer: FirthScorer, term: int, action: int) -> tuple[float, int]:
    """Return the signed penalised likelihood ratio of `term`, and the rank after the move."""
    problem, first, stop = scorer.problem, scorer.starts[term] + 1, scorer.starts[term + 1] + 1
    set_term_columns(scorer.chosen, scorer.starts, term, NO)
    others = list_model_columns(problem, scorer.chosen)
    set_term_columns(scorer.chosen, scorer.starts, term, action != ADD)
    # With the term last, the first vectors of the basis span the smaller model.
    columns = np.empty(len(others) + stop - first, np.int64)
    for j in range(len(columns)):
        columns[j] = others[j] if j < len(others) else first + j - len(others)
    basis = build_firth_basis(problem, columns)
    smaller_rank = 0
    for column in basis.kept:
        smaller_rank += not first <= column < stop
    if smaller_rank == len(basis.kept):
        return 0.0, smaller_rank
    restricted = fit_firth(problem, basis, smaller_rank)
    status, unrestricted_deviance = restricted.status, scorer.penalised_deviance[0]
    if action == ADD:
        larger = fit_firth(problem, basis, len(basis.kept))
        status, unrestricted_deviance = max(status, larger.status), larger.penalised_deviance
    scorer.status[0] = status if status != OK else scorer.status[0]
    statistic = restricted.penalised_deviance - unrestricted_deviance
    return -action * statistic, len(basis.kept) if action == ADD else smaller_rank


@register_implementation(start_model, FirthScorer)
def _start_model(scorer: FirthScorer, selected: Flags) -> tuple[float, int]:
    for term in range(len(selected)):
        set_term_columns(scorer.chosen, scorer.starts, term, selected[term])
    return _score_model(scorer, is_accepted=YES)


@register_implementation(score_move, FirthScorer)
def _score_move(scorer: FirthScorer, term: int, action: int) -> tuple[float, int]:
    if scorer.by_p_value:
        return _test_move(scorer, term, action)
    set_term_columns(scorer.chosen, scorer.starts, term, action == ADD)
    score = _score_model(scorer, is_accepted=NO)
    set_term_columns(scorer.chosen, scorer.starts, term, action != ADD)
    return score


@register_implementation(apply_move, FirthScorer)
def _apply_move(scorer: FirthScorer, term: int, action: int) -> tuple[float, int]:
    set_term_columns(scorer.chosen, scorer.starts, term, action == ADD)
    return _score_model(scorer, is_accepted=YES)


@register_implementation(bound_drop, FirthScorer)
def _bound_drop(scorer: FirthScorer, term: int) -> tuple[float, int]:
    return math.nan, 0


@register_implementation(log_p_value, FirthScorer)
def _log_p_value(scorer: FirthScorer, gain: float, df: int, larger_rank: int) -> float:
    return log_upper_tail(gain, df)


@register_implementation(is_exact_fit, FirthScorer)
def _is_exact_fit(scorer: FirthScorer) -> bool:
    return False
