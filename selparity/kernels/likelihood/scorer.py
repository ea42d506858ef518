"""The search's scorer for likelihoods: each move is a refit, started from the current model."""

import math
from typing import NamedTuple

import numpy as np

from selparity.core.arrays import Flags, Floats, Ints
from selparity.core.fits import Note
from selparity.kernels.jit import njit_cached, njit_inline, njit_internal, register_implementation
from selparity.kernels.likelihood.chi_square import log_upper_tail
from selparity.kernels.likelihood.drop_bounds import compute_drop_bounds
from selparity.kernels.likelihood.fit import NO_CONVERGENCE, NewtonFit, fit_model, make_null_start
from selparity.kernels.likelihood.fold_fits import (
    PreparedProblem,
    check_fold_responses,
    fit_folds,
    list_model_columns,
    prepare_problem,
)
from selparity.kernels.likelihood.sample import OK, Sample
from selparity.kernels.likelihood.state import compute_aic_loss
from selparity.kernels.literals import NO, ONE, YES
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

_INFINITE_NOTE = int(Note.PASSED_INFINITE_ESTIMATES)
_NO_CONVERGENCE_NOTE = int(Note.PASSED_NO_CONVERGENCE)


class LikelihoodScorer(NamedTuple):
    """The current model; the last four arrays hold one value each."""

    problem: PreparedProblem
    trials: Floats
    starts: Ints
    chosen: Flags  # per column
    beta: Floats
    drop_bounds: Floats  # per term, on the deviance, or NaN; empty if drops are not bounded
    drop_estimates: Floats  # per term that has a bound: a start for the fit without it
    rank: Ints
    status: Ints
    loss_less_deviance: Floats
    notes: Ints


@njit_cached
def search_batch(
    sample: Sample,
    folds: Ints,
    terms: TermArrays,
    rule: SearchRule,
    bounds_drops: bool,
    trace: SearchTrace,
) -> None:
    bound_count = len(terms.forced) if bounds_drops else 0
    for b in range(len(sample.X)):
        problem = prepare_problem(sample, folds, b)
        trace.status[b] = check_fold_responses(problem)
        if trace.status[b] != OK:
            continue
        beta = make_null_start(problem.state, problem.design, problem.intercept).beta
        scorer = LikelihoodScorer(
            problem,
            sample.trials[b],
            terms.starts,
            np.empty(len(beta) - 1, np.bool_),
            beta,
            np.empty(bound_count),
            np.empty((bound_count, len(beta))),
            np.empty(1, np.int64),
            np.empty(1, np.int64),
            np.empty(1),
            trace.notes[b : b + 1],
        )
        scorer.status[0] = OK
        search_terms(scorer, terms, rule, trace, b)


@njit_internal
def _score_model(scorer: LikelihoodScorer, term: int, is_accepted: bool) -> tuple[float, int]:
    """Score the chosen columns, after a move of `term`; if `is_accepted`, keep the model."""
    problem = scorer.problem
    columns = list_model_columns(problem, scorer.chosen)
    bounds = scorer.drop_bounds
    has_estimate = 0 <= term < len(bounds) and not math.isnan(bounds[term])
    beta = scorer.drop_estimates[term] if has_estimate else scorer.beta
    start = NewtonFit(beta, columns, math.nan, scorer.status[0])
    fit = fit_model(problem.state, problem.design, columns, start, not is_accepted)
    if has_estimate and not is_accepted and fit.status == OK:  # the start if it is accepted
        for j in range(len(fit.beta)):
            scorer.drop_estimates[term, j] = fit.beta[j]
    if is_accepted:
        for j in range(len(fit.beta)):
            scorer.beta[j] = fit.beta[j]
        scorer.status[0] = fit.status
        if fit.status != OK:
            is_unconverged = fit.status == NO_CONVERGENCE
            scorer.notes[0] |= _NO_CONVERGENCE_NOTE if is_unconverged else _INFINITE_NOTE
        loss = compute_aic_loss(problem.state, scorer.trials, fit.deviance)
        scorer.loss_less_deviance[0] = loss - fit.deviance
        scorer.rank[0] = len(fit.kept)
        for index in range(len(bounds)):
            bounds[index] = math.nan
        if len(bounds) and fit.status == OK and len(fit.kept) == len(columns):
            compute_drop_bounds(
                problem, columns, fit.beta, scorer.starts, bounds, scorer.drop_estimates
            )
    if problem.fold_count:
        by_fold = np.empty((problem.fold_count, len(fit.beta)))
        return fit_folds(problem, columns, fit, YES, by_fold)[0], len(fit.kept)
    # As in add1 and drop1, which add the change of deviance to the current model's AIC.
    return fit.deviance + scorer.loss_less_deviance[0], len(fit.kept)


@njit_inline
def set_term_columns(chosen: Flags, starts: Ints, term: int, included: bool) -> None:
    for column in range(starts[term], starts[term + 1]):
        chosen[column] = included


@register_implementation(start_model, LikelihoodScorer)
def _start_model(scorer: LikelihoodScorer, selected: Flags) -> tuple[float, int]:
    for term in range(len(selected)):
        set_term_columns(scorer.chosen, scorer.starts, term, selected[term])
    return _score_model(scorer, -ONE, is_accepted=YES)


@register_implementation(score_move, LikelihoodScorer)
def _score_move(scorer: LikelihoodScorer, term: int, action: int) -> tuple[float, int]:
    set_term_columns(scorer.chosen, scorer.starts, term, action == ADD)
    score = _score_model(scorer, term, is_accepted=NO)
    set_term_columns(scorer.chosen, scorer.starts, term, action != ADD)
    return score


@register_implementation(apply_move, LikelihoodScorer)
def _apply_move(scorer: LikelihoodScorer, term: int, action: int) -> tuple[float, int]:
    set_term_columns(scorer.chosen, scorer.starts, term, action == ADD)
    return _score_model(scorer, term, is_accepted=YES)


@register_implementation(bound_drop, LikelihoodScorer)
def _bound_drop(scorer: LikelihoodScorer, term: int) -> tuple[float, int]:
    bound = scorer.drop_bounds[term] if len(scorer.drop_bounds) else math.nan
    width = scorer.starts[term + 1] - scorer.starts[term]
    return bound + scorer.loss_less_deviance[0], scorer.rank[0] - width


@register_implementation(log_p_value, LikelihoodScorer)
def _log_p_value(scorer: LikelihoodScorer, gain: float, df: int, larger_rank: int) -> float:
    return log_upper_tail(gain, df)


@register_implementation(is_exact_fit, LikelihoodScorer)
def _is_exact_fit(scorer: LikelihoodScorer) -> bool:
    return False
