"""Causes for methods that keep their penalised coefficients."""

from dataclasses import replace
from functools import partial

import numpy as np

from selparity.core.causes import Cause, Explanation
from selparity.core.fits import Status
from selparity.harness.diagnosis.causes import Settings, find_minimal_cause_sets, merge_settings
from selparity.harness.diagnosis.context import DiagnosisContext, get_data_key
from selparity.harness.diagnosis.conventions import list_lambda_causes, list_shape_causes
from selparity.harness.diagnosis.descent import SOLVER_CAUSES, is_iterate
from selparity.harness.diagnosis.near_optimality import explain_near_optimum
from selparity.harness.diagnosis.optimality import OptimalityConditions
from selparity.harness.diagnosis.tuning import TuningDiagnoser
from selparity.methods.penalties.elastic_net import is_elastic_net

_MIN_IMPROVEMENT_RATIO = 100  # a cause must divide the violation by at least this


def find_explanations(context: DiagnosisContext) -> list[Explanation]:
    """Test the elastic net's conventions; a method with another penalty gets no cause."""
    if not is_elastic_net(context.spec):
        return []
    control = OptimalityConditions(context, context.problem, context.native)
    lambda_ = context.native_lambda
    # The conditions describe this method only if its native result meets them.
    conditions_apply = control.is_satisfied({"lambda": lambda_})
    if isinstance(context.spec.options.get("lambda"), float | int):  # a tuple is a grid
        if not conditions_apply:
            return []
        if not context.candidate.slopes.any():
            return _explain_empty_model(context, lambda_)
        return _explain_at_lambda(context, lambda_) or explain_near_optimum(
            context, _list_cause_groups(context), lambda_
        )
    tuning = TuningDiagnoser(context, conditions_apply)
    found = tuning.diagnose_lambda_choice()
    if conditions_apply and not found and context.candidate.slopes.any():
        found = _explain_at_lambda(context, lambda_)
        # A result that is optimal at the native fit's lambda is no evidence of another lambda.
        if not found and not tuning.conditions.is_satisfied({"lambda": lambda_}):
            found = tuning.diagnose_path() or tuning.diagnose_near_path()
    return found


def _list_cause_groups(context: DiagnosisContext) -> list[list[Cause]]:
    plain = OptimalityConditions.from_context(context, {})
    *shapes, intercepts = list_shape_causes(context, plain.alpha)
    if plain.compute_violations({})[0] <= 1e-12 and context.candidate.intercept != 0:
        intercepts = []  # the residuals sum to zero, as only a free intercept makes them
    return [list_lambda_causes(context), *shapes, intercepts, *context.list_data_causes()]


def _explain_empty_model(context: DiagnosisContext, lambda_: float) -> list[Explanation]:
    """Any large penalty gives an empty model, so refit an external engine at smaller lambdas."""
    candidate, case = context.candidate, context.case
    if candidate.engine is None or not candidate.engine.is_external:
        return _explain_at_lambda(context, lambda_)
    if not candidate.engine.receives_option("lambda"):
        return []
    for smaller in lambda_ / 4.0 ** np.arange(1, 12):
        spec = case.spec.with_options(**{"lambda": float(smaller)}, validate=None)
        fits = context.fit_candidate(case.batch, spec)
        if fits.status[0] == Status.OK and np.isfinite(fits.slopes).all() and fits.slopes.any():
            refitted = replace(context, candidate=replace(candidate, fits=fits, row=0))
            return [
                causes
                for causes in _explain_at_lambda(refitted, smaller)
                if OptimalityConditions.from_context(
                    context, settings := merge_settings(causes)
                ).is_satisfied(settings | {"lambda": lambda_})
            ]
    return []


def _explain_at_lambda(context: DiagnosisContext, lambda_: float) -> list[Explanation]:
    conditions_by_overrides: dict[frozenset[str], OptimalityConditions] = {}

    def get_conditions(settings: Settings) -> OptimalityConditions:
        if (key := get_data_key(settings)) not in conditions_by_overrides:
            conditions_by_overrides[key] = OptimalityConditions.from_context(context, settings)
            conditions_by_overrides[key].tolerance = min(
                conditions_by_overrides[key].tolerance, baseline_violation / _MIN_IMPROVEMENT_RATIO
            )
        return conditions_by_overrides[key]

    def reproduces_output(settings: Settings, **solver: str) -> bool:
        context.check_deadline()
        settings = {**settings, **solver, "lambda": lambda_}
        conditions = get_conditions(settings)
        return (
            is_iterate(conditions, settings)
            if "solver" in settings
            else conditions.is_satisfied(settings)
        )

    plain = OptimalityConditions.from_context(context, {})
    baseline_violation = plain.compute_violations({"lambda": lambda_}).max()
    groups = _list_cause_groups(context)
    exact = find_minimal_cause_sets(groups, reproduces_output, max_size=3)
    return exact or [
        (*causes, solver)
        for solver in context.filter_causes(SOLVER_CAUSES)
        for causes in find_minimal_cause_sets(
            groups, partial(reproduces_output, **solver.parameters), max_size=3
        )
    ]
