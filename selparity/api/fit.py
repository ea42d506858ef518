"""Fit one method to one data set."""

from collections.abc import Iterable
from functools import lru_cache
from numbers import Integral
from typing import Any

from selparity.adapters.engine import get_engine
from selparity.api.fit_result import FitResult
from selparity.api.holdout import attach_holdout
from selparity.api.inputs import make_problem
from selparity.core.defaults import DEFAULT_SEED
from selparity.core.errors import InputError, SelparityError
from selparity.core.fits import FIRST_REFUSAL, Fits, Status
from selparity.core.method import MethodSpec
from selparity.core.options import VALIDATE
from selparity.core.problem import Batch, Problem
from selparity.core.seeds import check_seed
from selparity.methods.catalogue import (
    can_use_option,
    format_method,
    parse_method,
    require_consistent_folds,
    require_consistent_holdout,
    require_family,
)
from selparity.methods.resampling.assessment import assess_fit
from selparity.methods.resampling.resamples import Resampling
from selparity.methods.resampling.validation import FOLD_COEFFICIENTS
from selparity.methods.threads import parse_thread_count, use_threads
from selparity.problems.missing import describe_dropped_rows
from selparity.runtime.progress import show_progress

_SMALL_ROW_COUNT, _SMALL_COLUMN_COUNT = 200, 20
_NO_RESAMPLING = Resampling()


def fit(
    X: Any,
    y: Any = None,
    method: str | None = None,
    *,
    formula: str | None = None,
    family: str | None = None,
    seed: int = DEFAULT_SEED,
    engine: Any = "native",
    weights: Any = None,
    force: Iterable[str] | None = (),
    offset: Any = None,
    strata: Any = None,
    ties: str = "efron",
    folds: Any = None,
    validate: int | str | None = None,
    bootstrap: int | None = None,
    optimism: int | None = None,
    subsample: float | None = None,
    holdout: Any = None,
    n_jobs: int | None = None,
    **options: Any,
) -> FitResult:
    """Select variables and estimate their coefficients, as R would.

    Call it as ``fit(X, y, method)``, ``fit(table, "response", method)`` or
    ``fit("y ~ a * b", table, method)``. A table is a data frame, a file or ``r:PACKAGE::NAME``.
    As in R, terms are evaluated on all rows, and then rows with missing values are dropped.
    An argument that would have no effect is an error.

    Parameters
    ----------
    X, y
        An (n, p) array or a table, and the response. For Cox models `y` has the two columns
        time and status; for binomial ones it may have successes and failures. A column of the
        table that equals the response is not a predictor.
    method
        ``NAME[:key=value,...]``, such as ``"backward-p:alpha=0.01"``.
    formula
        An R formula, when the table comes first.
    family
        gaussian (the default), binomial, multinomial, poisson or cox, which ``Surv(...)`` implies.
    seed
        Folds and resamples are those that R draws after ``set.seed(seed)``.
    engine
        An engine's name, a function or a scikit-learn estimator.
    weights, offset, strata, folds
        A value for each row, or a column's name. `folds` replaces the method's drawn folds;
        an integer is their number.
    force
        Terms that stay in every model.
    ties
        efron or breslow, for Cox models.
    validate
        ``"loo"``, a number of folds, or ``"folds"`` for those in `folds`: cross-validate the
        whole procedure.
    bootstrap
        The number of resamples on which to repeat the whole procedure.
    optimism
        The number of bootstrap resamples by which to correct `performance` for optimism.
    subsample
        Make `bootstrap` draw this fraction of the rows without replacement.
    holdout
        Validation rows for a ``-holdout`` method: a table, or ``(X, y)`` for arrays.
    n_jobs
        The number of threads for the folds and resamples of a large native fit: 1 by default,
        and -1 for one per core. Results do not depend on it.
    **options
        Options of the method, such as ``rule="min"``; ``lambda`` is spelt ``lambda_``.

    Returns
    -------
    FitResult
        The selected terms, the coefficients and the method's other outputs.

    Raises
    ------
    InputError
        If the input cannot be used, or the method declines it; the message says why.

    Examples
    --------
    >>> fit("mpg ~ .", "r:datasets::mtcars", "backward-aic").selected
    ['wt', 'qsec', 'am']
    """
    if folds is not None and isinstance(folds, Integral):
        options["folds"], folds = folds, None
    spec = _parse_method_spec(method, validate, options)
    seed = check_seed(seed)
    resolved_engine = get_engine(engine)
    thread_count = parse_thread_count(n_jobs)
    if n_jobs not in (None, 1) and resolved_engine.name != "native":
        raise InputError(
            f"n_jobs (--jobs) requires the native engine; got engine={resolved_engine.name!r}"
        )
    problem = make_problem(
        X,
        y,
        formula=formula,
        family=family,
        weights=weights,
        force=force,
        ties=ties,
        folds=folds,
        offset=offset,
        strata=strata,
    )
    if holdout is not None:
        problem = attach_holdout(problem, holdout)
    family_name = problem.family.name
    fold_count = None if problem.folds is None else int(problem.folds.max())
    _require_consistent_inputs(spec, family_name, problem.holdout is not None, fold_count)
    if not resolved_engine.supports_method(spec, family_name):
        raise InputError(
            f"the {resolved_engine.name} engine cannot fit {spec} to a {family_name} model"
        )
    if ties != "efron" and "ties" not in problem.response.get_settings():
        raise InputError(f"ties={ties!r} applies only to Cox models, not to {family_name} ones")
    is_default = bootstrap is None and optimism is None and subsample is None
    resampling = _NO_RESAMPLING if is_default else Resampling(bootstrap, optimism, subsample)
    if is_resampled := not is_default and bool(resampling):
        resampling.validate_arguments(problem)
    batch = Batch.from_problem(problem, seed)
    if _is_small_fit(problem, spec):
        fits = resolved_engine.fit_untimed(batch, spec)
    else:
        with show_progress(spec.method.name), use_threads(thread_count):
            fits = resolved_engine.fit_untimed(batch, spec)
    if fits.status[0]:
        raise _make_fit_error(fits, spec, problem)
    if not is_resampled and spec.options["validate"] is None:
        return FitResult(problem, spec, resolved_engine.name, seed, fits)
    with use_threads(thread_count):
        assessment = assess_fit(resolved_engine.fit, batch, spec, fits, resampling)
    fits.details.pop(FOLD_COEFFICIENTS, None)  # leave-one-out would put a row per row in a pickle
    return FitResult(problem, spec, resolved_engine.name, seed, fits, *assessment, resampling)


def _parse_method_spec(
    method: str | None, validate: int | str | None, options: dict[str, Any]
) -> MethodSpec:
    if not isinstance(method, str):
        raise InputError("name a method, as in fit(X, y, 'backward-aic')")
    spec = parse_method(format_method(method, options) if options else method)
    if validate is None:
        return spec
    if VALIDATE.name in spec.given:
        raise InputError("validate is given twice: as an argument and as the method's option")
    try:
        return spec.with_options(validate=VALIDATE.parse(str(validate)))
    except ValueError as expected:
        raise InputError(f"validate must be {expected}, not {validate!r}") from None


def _is_small_fit(problem: Problem, spec: MethodSpec) -> bool:
    """Such a fit ends before a progress bar appears, and opening one adds 10% to its time."""
    row_count, column_count = problem.design.shape
    is_small = row_count <= _SMALL_ROW_COUNT and column_count <= _SMALL_COLUMN_COUNT
    return is_small and spec.options.get("validate") is None


@lru_cache(maxsize=1024)
def _require_consistent_inputs(
    spec: MethodSpec, family: str, has_holdout: bool, fold_count: int | None
) -> None:
    require_consistent_holdout([spec], has_holdout)
    require_family(spec, family)
    require_consistent_folds([spec], fold_count)


def _make_fit_error(fits: Fits, spec: MethodSpec, problem: Problem) -> SelparityError:
    status, message = fits.status[0], f"{spec}: {fits.get_message(0)}"
    if status in (Status.SEPARATION, Status.MONOTONE_LIKELIHOOD):
        from selparity.problems.separation import find_separating_columns
        from selparity.reporting.text import format_list

        if columns := find_separating_columns(problem):
            message += f", or leave out or recode the cause: {format_list(columns)}"
    if status == Status.SEPARATION and can_use_option(spec, problem.family.name, "firth"):
        message = message.replace("; try ", "; try Firth's correction (firth=true), or ", 1)
    if status < FIRST_REFUSAL:
        return SelparityError(message)
    if problem.dropped_rows:
        dropped = describe_dropped_rows(problem.dropped_rows, problem.missing_counts)
        message += f" ({problem.n:,} rows left, {dropped})"
    return InputError(message)
