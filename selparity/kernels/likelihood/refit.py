"""Chosen models, fitted to all rows and to those outside each fold."""

from typing import NamedTuple

from selparity.core.arrays import Flags, Floats, Ints
from selparity.kernels.jit import njit_cached
from selparity.kernels.likelihood.fit import fit_model, make_null_start
from selparity.kernels.likelihood.fold_fits import (
    check_fold_responses,
    fit_folds,
    list_model_columns,
    prepare_problem,
)
from selparity.kernels.likelihood.sample import OK, Sample, to_data_scale
from selparity.kernels.likelihood.standard_errors import compute_standard_errors
from selparity.kernels.literals import NO


class Refits(NamedTuple):
    """Results, a row per problem. The intercept comes first."""

    status: Ints
    coefficients: Floats  # (size, 1 + folds, 1 + p): on all rows, then without each fold
    estimated: Flags  # in the model, and not aliased
    standard_errors: Floats  # only without folds
    likelihood_ratio: Floats  # against the model without slopes
    held_out_deviance: Floats  # only if `scored`
    covariance: Floats  # (size, 1 + p, 1 + p) on request, and otherwise (size, 0, 0)


@njit_cached
def refit_batch(sample: Sample, chosen: Flags, folds: Ints, scored: bool, out: Refits) -> None:
    for b in range(len(chosen)):
        problem = prepare_problem(sample, folds, b)
        out.status[b] = check_fold_responses(problem)
        if out.status[b] != OK:
            continue
        state, design = problem.state, problem.design
        columns = list_model_columns(problem, chosen[b])
        start = make_null_start(state, design, problem.intercept)
        null = fit_model(state, design, columns[: int(problem.intercept)], start, ranking_only=NO)
        fit = fit_model(state, design, columns, null, ranking_only=NO)
        out.status[b] = fit.status
        if fit.status != OK:
            continue
        to_data_scale(design, fit.beta, problem.intercept, out.coefficients[b, 0])
        out.likelihood_ratio[b] = null.deviance - fit.deviance
        for column in fit.kept:
            out.estimated[b, column] = True
        if problem.fold_count:
            by_fold = out.coefficients[b][1:]
            out.held_out_deviance[b], out.status[b] = fit_folds(
                problem, columns, fit, scored, by_fold
            )
        else:
            compute_standard_errors(
                state, design, fit.kept, out.standard_errors[b], out.covariance[b]
            )
