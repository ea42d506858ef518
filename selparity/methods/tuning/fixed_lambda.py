"""Any penalty at the lambda that the user gives."""

import numpy as np

from selparity.core.fits import Fits, Status
from selparity.core.method import MethodSpec
from selparity.methods.penalised.paths import FitRefusedError
from selparity.methods.penalised.penalised_fits import (
    PenalisedFit,
    collect_fits,
    find_selected_terms,
)
from selparity.methods.penalties.base import make_penalty
from selparity.methods.workspace import Workspace


def fit_at_lambda(work: Workspace, spec: MethodSpec) -> Fits:
    batch, layout, lambda_ = work.batch, work.batch.layout, float(spec["lambda"])
    penalty = make_penalty(spec, layout)
    assert penalty is not None
    if (solution := penalty.solve_batch(batch, lambda_)) is not None:
        intercepts, slopes = solution
        status, lambdas = np.zeros(len(batch), np.int64), np.full(len(batch), lambda_)
        return Fits(
            status, intercepts, slopes, find_selected_terms(slopes, layout), lambda_=lambdas
        )

    def fit_problem(index: int) -> PenalisedFit:
        problem = batch.get_problem(index)
        adapted = penalty.adapt_to_problem(problem, None)
        training = adapted.make_solver(problem, None).get_training_set(0)
        path = adapted.solve_path(training, np.array([lambda_]))
        slopes = path.get_slopes(0)
        if not slopes.any():
            _, deviations = problem.design.compute_moments()
            if not deviations[adapted.factors < np.inf].any():
                raise FitRefusedError(Status.NO_VARYING_COLUMN)
        return PenalisedFit(path.intercepts[0], slopes, lambda_)

    return collect_fits(batch, fit_problem)
