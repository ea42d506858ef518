"""The calls that R users know. Each gives None for a fit that the plain call would get wrong."""

import re

import numpy as np

from selparity.adapters.r.calls.model import RModelCode, format_r_call, format_r_literal
from selparity.adapters.r.requirements import get_reference, list_plugin_scripts
from selparity.core.method import MethodSpec
from selparity.core.problem import Problem
from selparity.families.cox import SurvivalResponse
from selparity.formula import nodes
from selparity.io.columns import Factor, as_factor
from selparity.methods.penalised.path_options import resolve_path_settings
from selparity.methods.tuning.measures import DEVIANCE

_Lines = list[str] | None
_NO_INTERCEPT = re.compile(r"- ?1\b|[~+(] ?0\b")
_IDIOMATIC_OPTION_VALUES: dict[str, object] = {
    "shrink": "none",
    "residual_df": "n-k-1",
    "penalty_factor": None,
}
_IDIOMATIC_OPTION_VALUES |= {"validate": None, "post_cv": None, "size": None, "firth": False}


def build_idiomatic_lines(model: RModelCode, spec: MethodSpec) -> _Lines:
    weights = model.problem.weights
    if any(
        spec.options.get(name, usual) != usual for name, usual in _IDIOMATIC_OPTION_VALUES.items()
    ):
        return None
    reference = get_reference(spec)
    if list_plugin_scripts(model.problem.family, spec) or reference.function not in _IDIOMS:
        return None
    if weights is not None and not weights.all():
        return None
    if model.problem.family.r.fit_function == "coxph" and _may_have_unused_levels(model.problem):
        return None
    return _IDIOMS[reference.function](model, spec)


def _may_have_unused_levels(problem: Problem) -> bool:
    """Unlike lm and glm, coxph keeps a factor's unused levels, which can change its baseline."""
    if problem.source is None:
        return False
    layout, columns = problem.layout, problem.source.columns
    kept = slice(None) if problem.kept_rows is None else problem.kept_rows
    for term in set(layout.terms) - set(layout.names):
        if re.search(r"cut\(|interaction\(|factor\(.*,|ordered\(.*,", term):
            return True
        for column in (values for name, values in columns.items() if name in term):
            factor = as_factor(column)
            is_logical = isinstance(column, Factor) and column.logical
            levels = factor.list_used_levels() if is_logical else factor.levels
            if len(factor[kept].list_used_levels()) < len(levels):
                return True
    return False


def _write_full_fit(model: RModelCode, spec: MethodSpec) -> _Lines:
    return [f"fit <- {model.fit()}", "coef(fit)"]


def _write_stepwise(model: RModelCode, spec: MethodSpec) -> _Lines:
    problem, layout = model.problem, model.problem.layout
    forced = [layout.terms[term] for term in np.flatnonzero(layout.forced)]
    from_full = spec["start"] == "full"
    if not all(map(model.is_column, forced)) or model.has_array("strata"):
        return None
    if not from_full and (problem.offset is not None or _lacks_intercept(model)):
        return None
    lower = " + ".join(nodes.make_column_node(name).code for name in forced) or "1"
    start = "full" if from_full else f"update(full, . ~ {lower})"
    one_way_by_p = spec.method.name in ("forward-p", "backward-p") and spec["alpha"] != "auto"
    if spec["criterion"] in ("aic", "bic"):
        search = _write_step_call(spec, start, lower)
    elif one_way_by_p and not forced and _is_independent(model):
        search = _write_p_value_search(model, spec, start)
    else:
        return None
    return [f"full <- {model.fit()}", *search, "coef(fit)"]


def _write_step_call(spec: MethodSpec, start: str, lower: str) -> list[str]:
    k = "log(nobs(full))" if spec["criterion"] == "bic" else None
    plain = spec["direction"] == "backward" and lower == "1"
    search = format_r_call(
        "step" if spec["via"] == "step" else "MASS::stepAIC",
        start,
        scope=None
        if plain
        else format_r_call("list", lower=f"~ {lower}", upper="formula(terms(full))"),
        direction=format_r_literal(spec["direction"]),
        k=k if spec["k"] is None else format_r_literal(spec["k"]),
    )
    return [f"fit <- {search}"]


def _write_p_value_search(model: RModelCode, spec: MethodSpec, start: str) -> list[str]:
    test = model.problem.family.r.test
    if spec["direction"] == "forward":
        table, moves = "add1(fit, full", "add.scope(fit, full)"
        best, stop, sign = "which.min", "min(p) >", "+"
    else:
        table, moves = "drop1(fit", "drop.scope(fit)"
        best, stop, sign = "which.max", "max(p) <=", "-"
    return [
        f"fit <- {start}",
        f"while (length({moves})) {{",
        f'  tests <- {table}, test = "{test}")[-1, ]',
        "  p <- tests[[ncol(tests)]]",
        f"  if ({stop} {format_r_literal(spec['alpha'])}) break",
        f'  fit <- update(fit, paste(". ~ . {sign}", rownames(tests)[{best}(p)]))',
        "}",
    ]


def _write_lasso_cp(model: RModelCode, spec: MethodSpec) -> _Lines:
    if model.weights or not (matrices := _write_matrices(model)) or not _is_independent(model):
        return None
    return [
        *matrices,
        "fit <- lars::lars(x, y)",
        "slopes <- coef(fit)[which.min(fit$Cp), ]",
        'c("(Intercept)" = fit$mu - sum(fit$meanx * slopes), slopes)',
    ]


def _write_elastic_net(model: RModelCode, spec: MethodSpec) -> _Lines:
    if not (matrices := _write_matrices(model)):
        return None
    return [*matrices, f"fit <- {_write_glmnet_call('glmnet', model, spec)}", "coef(fit)[, 1]"]


def _write_elastic_net_cv(model: RModelCode, spec: MethodSpec) -> _Lines:
    if spec["folds"] == "loo" or not (matrices := _write_matrices(model)):
        return None
    settings = resolve_path_settings(spec, model.problem.layout)
    # With a limit of 0, a rounding error can end glmnet's default path.
    if settings.lambdas is None and settings.has_zero_limit:
        return None
    count = None if model.folds or spec["folds"] == 10 else format_r_literal(spec["folds"])
    folds = model.folds and f"as.integer(factor({model.get_vector('folds', complete_only=True)}))"
    return [
        *matrices,
        *[f"set.seed({model.seed})"] * (folds is None),
        f"fit <- {_write_glmnet_call('cv.glmnet', model, spec, nfolds=count, foldid=folds)}",
        f'coef(fit, s = "lambda.{spec["rule"]}")[, 1]',
    ]


def _write_glmnet_call(
    function: str, model: RModelCode, spec: MethodSpec, **more: str | None
) -> str:
    family, settings = model.problem.family, resolve_path_settings(spec, model.problem.layout)
    values = {
        name.replace("_", "."): spec.options.get(name)
        for name in ("lambda", "nlambda", "lambda_min_ratio")
    }
    values["standardize"] = None if settings.standardize else False
    for name, limits in zip(("lower", "upper"), settings.get_limits(model.problem.p), strict=True):
        if np.isfinite(limits).any():
            values[f"{name}.limits"] = limits[0] if len(set(limits)) == 1 else limits.tolist()
    if (measure := spec.options.get("measure", DEVIANCE)) != DEVIANCE:
        values["type.measure"] = "C" if measure == "c" else measure
    control = f"thresh = {'1e-24' if family.is_least_squares else '1e-20'}, maxit = 1e8"
    if settings.max_df is not None:
        control += f", dfmax = {settings.max_df}, pmax = ncol(x)"
    return format_r_call(
        f"glmnet::{function}",
        "x",
        "y",
        family=family.r.glmnet_family,
        weights=model.get_vector("weights", complete_only=True),
        alpha=None if spec["alpha"] == 1 else format_r_literal(spec["alpha"]),
        **{name: format_r_literal(value) for name, value in values.items() if value is not None},
        **more,
        **{"cox.ties": model.format_settings().get("ties")},
        control=f"list({control})",
    )


def _write_matrices(model: RModelCode) -> _Lines:
    problem = model.problem
    has_extra_arrays = any(map(model.has_array, ("strata", "trials", "clusters")))
    if problem.offset is not None or has_extra_arrays or problem.layout.forced.any():
        return None
    if problem.p < 2 or _lacks_intercept(model):
        return None
    if problem.family.has_classes:  # glmnet alone often fails to reach a tight tolerance
        return None
    # glmnet needs positive times, and a Cox formula with `- 1` has no intercept column to remove.
    is_survival = isinstance(problem.response, SurvivalResponse)
    has_negative_start = problem.response.get_arrays().get("starts", problem.y).min() < 0
    if is_survival and (
        problem.y.min() <= 0 or has_negative_start or _NO_INTERCEPT.search(model.formula)
    ):
        return None
    response = "model.response(frame)"
    if problem.family.accepts_factor and not np.isin(problem.y, (0, 1)).all():
        response = f"cbind(1 - {response}, {response})"  # glmnet takes shares as two columns
    if not (is_survival or problem.family.accepts_factor) and np.isin(problem.y, (0, 1)).all():
        response = f"as.numeric({response})"  # it may be logical
    keywords = {"subset": model.subset, "drop.unused.levels": "TRUE"}
    return [
        f"frame <- {format_r_call('model.frame', 'model', 'data', **keywords)}",
        "x <- model.matrix(terms(frame), frame)[, -1]",
        f"y <- {response}",
    ]


def _lacks_intercept(model: RModelCode) -> bool:
    return not model.problem.layout.intercept and model.problem.family.has_intercept


def _is_independent(model: RModelCode) -> bool:
    X = model.problem.design.to_dense()
    if len(X) <= X.shape[1] + 1 or not np.ptp(X, axis=0).all():
        return False
    return bool(np.linalg.eigvalsh(np.atleast_2d(np.corrcoef(X.T)))[0] > 1e-12)


_IDIOMS = {
    "fit_full": _write_full_fit,
    "fit_stepwise": _write_stepwise,
    "fit_lasso_cp": _write_lasso_cp,
    "fit_elastic_net": _write_elastic_net,
    "fit_elastic_net_cv": _write_elastic_net_cv,
}
