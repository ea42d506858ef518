"""The choice of a point on any penalty's path by AIC, BIC or validation rows."""

from functools import partial

import numpy as np

from selparity.core.arrays import Floats
from selparity.core.fits import Fits, Status
from selparity.core.method import MethodSpec
from selparity.core.problem import Problem
from selparity.methods.penalised.paths import CoefficientPath, FitRefusedError
from selparity.methods.penalised.penalised_fits import (
    PenalisedFit,
    build_path_details,
    collect_fits,
)
from selparity.methods.penalties.base import make_penalty
from selparity.methods.plain.criteria import compute_criterion_penalty
from selparity.methods.resampling.folds import count_distinct_rows, describe_fold_shortage
from selparity.methods.tuning.losses import (
    compute_holdout_errors,
    compute_total_losses,
    find_first_minimum,
)
from selparity.methods.workspace import Workspace


def fit_by_criterion(workspace: Workspace, spec: MethodSpec) -> Fits:
    batch, penalty = workspace.batch, make_penalty(spec, workspace.batch.layout)
    assert penalty is not None
    fold_count = spec.options.get("folds")  # only for a penalty that adapts by cross-validation
    row_counts = count_distinct_rows(batch)

    def fit_problem(index: int) -> PenalisedFit:
        if isinstance(fold_count, int) and batch.folds is None and fold_count > row_counts[index]:
            message = describe_fold_shortage(row_counts[index], fold_count)
            raise FitRefusedError(Status.TOO_FEW_ROWS, message)
        problem = batch.get_problem(index)
        folds = None if fold_count is None else workspace.get_folds(fold_count)[index]
        adapted = penalty.adapt_to_problem(problem, folds)
        training = adapted.make_solver(problem, None).get_training_set(0)
        paths, notes = adapted.solve_candidate_paths(
            training, problem, problem.n, adapted.settings.lambdas
        )
        # In this order, a tie goes to the larger lambda, and then to the earlier path.
        values = np.column_stack([_evaluate_criterion(problem, spec, path) for path in paths])
        point, path_index = divmod(find_first_minimum(values.ravel()), len(paths))
        path = paths[path_index]
        parameters = (each[path_index] for each in adapted.path_parameters.values())
        return PenalisedFit(
            path.intercepts[point],
            path.get_slopes(point),
            path.lambdas[point],
            (values[point, path_index], *parameters),
            partial(build_path_details, path),
            notes,
        )

    value_name = "holdout_error" if spec["criterion"] == "holdout" else "information_criterion"
    return collect_fits(batch, fit_problem, (value_name, *penalty.path_parameters))


def _evaluate_criterion(problem: Problem, spec: MethodSpec, path: CoefficientPath) -> Floats:
    if spec["criterion"] == "holdout":
        return compute_holdout_errors(problem, path.intercepts, path.slopes)
    losses = compute_total_losses(problem, path.intercepts, path.slopes)
    if problem.family.is_least_squares:
        with np.errstate(divide="ignore"):  # an exact fit
            losses = problem.n * np.log(losses / problem.n)
    is_ridge = spec.options.get("alpha") == 0
    slope_df = _compute_ridge_df(problem, spec, path) if is_ridge else (path.slopes != 0).sum(1)
    return losses + compute_criterion_penalty(spec, problem) * (slope_df + problem.layout.intercept)


def _compute_ridge_df(problem: Problem, spec: MethodSpec, path: CoefficientPath) -> Floats:
    """Return the trace of ridge's hat matrix at each lambda, without the intercept."""
    penalty, weights = make_penalty(spec, problem.layout), problem.prior_weights
    assert penalty is not None
    factors = penalty.factors
    if not (problem.family.is_least_squares and factors.all() and not penalty.settings.has_limits):
        raise FitRefusedError(
            Status.UNSUPPORTED,
            "ridge has degrees of freedom only in a linear model without limits or unpenalised "
            "columns; use ridge-cv",
        )
    shares = np.full(problem.n, 1 / problem.n) if weights is None else weights / weights.sum()
    means, deviations = problem.design.compute_moments(weights)
    y = problem.y if problem.offset is None else problem.y - problem.offset
    y_scale = np.sqrt(shares @ (y - problem.layout.intercept * (shares @ y)) ** 2)
    is_used = deviations > 0
    scales = (deviations if penalty.settings.standardize else 1.0) * np.sqrt(factors)
    columns = (problem.design.to_dense() - problem.layout.intercept * means)[:, is_used]
    squares = np.linalg.svdvals(np.sqrt(shares)[:, None] * columns / scales[is_used]) ** 2
    df: Floats = (squares / (squares + path.lambdas[:, None] / y_scale)).sum(axis=1)
    # glmnet's own grid starts at the null model, whatever lambda it reports there.
    df[: int(penalty.settings.lambdas is None)] = 0
    return df
