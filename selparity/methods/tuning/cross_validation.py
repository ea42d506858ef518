"""cv.glmnet's choice of lambda, for every penalty and family."""

from collections.abc import Callable, Iterator, MutableMapping
from functools import lru_cache, partial

from selparity.core.arrays import Floats, Ints
from selparity.core.deferred_details import DeferredDetails
from selparity.core.fits import Fits, Status
from selparity.core.method import MethodSpec
from selparity.core.problem import Problem
from selparity.methods.penalised.paths import FitRefusedError
from selparity.methods.penalised.penalised_fits import (
    PATH_KEYS,
    PenalisedFit,
    build_path_details,
    collect_fits,
)
from selparity.methods.penalties.base import Penalty, get_penalty_type, make_penalty
from selparity.methods.resampling.folds import count_distinct_rows, describe_fold_shortage
from selparity.methods.threads import get_thread_count
from selparity.methods.tuning.screening import complete_curve, validate_leading_lambdas
from selparity.methods.tuning.validation_curves import ValidationCurve, validate_paths
from selparity.methods.workspace import Workspace
from selparity.runtime.progress import track_progress

_RULES = ("min", "1se")
_CURVE_KEYS = ("cv_lambda", "cv_mean", "cv_se", "lambda_min", "lambda_1se")


def fit_by_cross_validation(work: Workspace, spec: MethodSpec) -> Fits:
    penalty = make_penalty(spec, work.batch.layout)
    assert penalty is not None
    key = _make_shared_key(spec)
    results = work.get_shared(key, lambda: list(_iter_rule_fits(work, penalty, spec["folds"])))

    def get_fit(index: int) -> PenalisedFit:
        result = results[index]
        if isinstance(result, FitRefusedError):
            raise result
        return result[spec["rule"]]

    return collect_fits(work.batch, get_fit, ("cv_error", *penalty.path_parameters))


@lru_cache(maxsize=64)
def _make_shared_key(spec: MethodSpec) -> str:
    return repr((get_penalty_type(spec), {**spec.options, "rule": None}))


def _iter_rule_fits(
    work: Workspace, penalty: Penalty, fold_count: int | str
) -> Iterator[dict[str, PenalisedFit] | FitRefusedError]:
    """Yield each problem's fit under both rules, or the reason that it has none."""
    batch = work.batch
    row_counts = count_distinct_rows(batch)
    for index in track_progress(range(len(batch)), len(batch)):
        try:
            row_count = row_counts[index]
            if isinstance(fold_count, int) and batch.folds is None and fold_count > row_count:
                message = describe_fold_shortage(row_count, fold_count)
                raise FitRefusedError(Status.TOO_FEW_ROWS, message)
            problem, folds = batch.get_problem(index), work.get_folds(fold_count)[index]
            adapted = penalty.adapt_to_problem(problem, folds)
            fits = _fit_rules(problem, folds, adapted, has_details=len(batch) == 1)
        except FitRefusedError as error:
            yield FitRefusedError(error.status, error.message)  # a traceback would retain the data
            continue
        yield fits


def _fit_rules(
    problem: Problem, folds: Ints, penalty: Penalty, *, has_details: bool
) -> dict[str, PenalisedFit]:
    leading = validate_leading_lambdas(problem, folds, penalty)
    validated, fits = leading or validate_paths(problem, folds, penalty), {}
    for rule, (path_index, curve) in zip(_RULES, validated.select_curves(), strict=True):
        path, chosen = curve.path, curve.best if rule == "min" else curve.within_one_se
        parameters = (values[path_index] for values in penalty.path_parameters.values())
        details: Callable[[], MutableMapping[str, Floats]] = partial(_build_details, curve)
        if leading:
            get_curve = partial(complete_curve, problem, folds, penalty, curve, get_thread_count())
            details = partial(_defer_details, get_curve)
        fits[rule] = PenalisedFit(
            path.intercepts[chosen],
            path.get_slopes(chosen),
            path.lambdas[chosen],
            (curve.mean[chosen], *parameters),
            details if has_details else dict,
            validated.notes,
        )
    return fits


def _defer_details(get_curve: Callable[[], ValidationCurve]) -> DeferredDetails:
    return DeferredDetails(PATH_KEYS + _CURVE_KEYS, lambda: _build_details(get_curve()))


def _build_details(curve: ValidationCurve) -> MutableMapping[str, Floats]:
    details, lambdas = build_path_details(curve.path), curve.path.lambdas
    chosen = lambdas[curve.best, None], lambdas[curve.within_one_se, None]
    details.update(zip(_CURVE_KEYS, (lambdas, curve.mean, curve.se, *chosen), strict=True))
    return details
