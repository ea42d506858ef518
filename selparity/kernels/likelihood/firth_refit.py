"""Chosen models, fitted with Firth's correction to all rows and to those outside each fold."""

import math

from selparity.core.arrays import Flags, Floats, Ints
from selparity.kernels.jit import njit_cached
from selparity.kernels.likelihood.columns import add_multiple
from selparity.kernels.likelihood.firth import (
    build_firth_basis,
    fit_firth,
    fit_firth_folds,
    write_coefficients,
)
from selparity.kernels.likelihood.fold_fits import (
    check_fold_responses,
    list_model_columns,
    prepare_problem,
)
from selparity.kernels.likelihood.refit import Refits
from selparity.kernels.likelihood.sample import OK, Sample
from selparity.kernels.likelihood.standard_errors import compute_standard_errors


@njit_cached
def refit_firth_batch(
    sample: Sample, chosen: Flags, folds: Ints, out: Refits, log_likelihoods: Floats
) -> None:
    """Fill in `out`, but for its likelihood ratio, and the penalised `log_likelihoods`."""
    for b in range(len(chosen)):
        problem = prepare_problem(sample, folds, b)
        out.status[b] = check_fold_responses(problem)
        if out.status[b] != OK:
            continue
        state, design = problem.state, problem.design
        columns = list_model_columns(problem, chosen[b])
        basis = build_firth_basis(problem, columns)
        fit = fit_firth(problem, basis, len(basis.kept))
        out.status[b] = fit.status
        if fit.status != OK:
            continue
        write_coefficients(problem, fit, out.coefficients[b, 0])
        # The determinant in the penalty is that of the columns as given.
        log_likelihoods[b] = -fit.penalised_deviance / 2
        for j in range(len(basis.kept)):
            out.estimated[b, basis.kept[j]] = True
            log_likelihoods[b] += math.log(basis.triangle[j, j] * design.scale[basis.kept[j]])
        if problem.fold_count:
            by_fold = out.coefficients[b][1:]
            out.held_out_deviance[b], out.status[b] = fit_firth_folds(problem, columns, by_fold)
        else:
            add_multiple(1.0, fit.leverages, state.weights)  # logistf inverts this information
            compute_standard_errors(
                state, design, basis.kept, out.standard_errors[b], out.covariance[b]
            )
