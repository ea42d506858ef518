"""Infers the causes of a disagreement with R from the engine's outputs.

A cause is named only if the result is reproduced, or is optimal or nearly so, under it.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from selparity.core.causes import Cause, Diagnosis, Explanation
from selparity.core.registry import load_object
from selparity.harness.diagnosis import distortions, inputs, standard_errors
from selparity.harness.diagnosis.causes import build_diagnosis, merge_settings
from selparity.harness.diagnosis.context import (
    DiagnosisContext,
    DiagnosisTimeoutError,
    list_contexts,
)
from selparity.harness.diagnosis.conventions import list_lambda_factors
from selparity.harness.disagreement import Disagreement
from selparity.methods.penalties.elastic_net import is_elastic_net

_EARLY_STOP = Cause("early-stop", "stops before convergence", "tighten its tolerance")


def diagnose_disagreement(
    case: Disagreement, tighter: Sequence[Disagreement] = ()
) -> Diagnosis | None:
    """Return the causes, or None. `tighter` holds `case` refitted with tighter convergence."""
    diagnosis = _diagnose_case(case)
    is_exact = diagnosis and "remainder" not in merge_settings(diagnosis.explanations[0])
    if is_exact or not tighter or not (tightened := _diagnose_case(tighter[-1])):
        return diagnosis and _withhold_lone_remainder(diagnosis)
    explanations = [
        causes
        if any(cause.code == _EARLY_STOP.code for cause in causes)
        else (*causes, _EARLY_STOP)
        for causes in tightened.explanations
    ]
    return build_diagnosis(tightened.engine_name, explanations, case.spec.method.causes)


def _withhold_lone_remainder(diagnosis: Diagnosis) -> Diagnosis:
    """Near-optimality alone cannot tell a loose solver from a bug that is as small."""
    first, *others = diagnosis.explanations[0]
    if others or "remainder" not in first.parameters:
        return diagnosis
    cause = replace(first, code="unknown", is_confirmed=True)
    return replace(diagnosis, explanations=((cause,),))


def diagnose_inexact_zeros(case: Disagreement) -> Diagnosis | None:
    """Return the cause if a lasso's coefficients agree, but tiny slopes stand for its zeros."""
    candidate, reference = case.sides
    if not is_elastic_net(case.spec) or case.problem.family.has_classes:
        return None
    if not case.measure_difference(candidate, reference.intercept, reference.slopes) <= case.bound:
        return None
    for context in list_contexts(case):
        if context.difference <= case.bound and distortions.has_strict_zero(context):
            return build_diagnosis(context.candidate.name, [(distortions.make_zeros_cause(),)])
    return None


def _diagnose_case(case: Disagreement) -> Diagnosis | None:
    contexts = list_contexts(case)
    differing = [context for context in contexts if case.bound < context.difference < np.inf]
    find_explanations = _explain_coefficients if differing else _explain_other_outputs
    for context in differing[:1] or [each for each in contexts if each.difference <= case.bound]:
        try:
            with np.errstate(all="ignore"):
                explanations = find_explanations(context)
        except (DiagnosisTimeoutError, np.linalg.LinAlgError):
            return None
        if explanations:
            return build_diagnosis(context.candidate.name, explanations, case.spec.method.causes)
    return None


def _explain_coefficients(context: DiagnosisContext) -> list[Explanation]:
    finders: list[Callable[[DiagnosisContext], list[Explanation]]] = [
        _find_missing_intercept,
        _find_exact_distortions,
        distortions.find_single_precision,
        inputs.find_ineffective_options,
        inputs.find_altered_data,
        _find_inexact_zeros,
        _run_diagnosers,
        inputs.find_options_at_default,
        _find_distortions_with_causes,
    ]
    return next(filter(None, (find_explanations(context) for find_explanations in finders)), [])


def _explain_other_outputs(context: DiagnosisContext) -> list[Explanation]:
    return _find_reported_lambda(context) or standard_errors.find_explanations(context)


def _run_diagnosers(context: DiagnosisContext) -> list[Explanation]:
    """Return the explanations of the method's first diagnoser that finds any."""
    for reference in context.spec.method.diagnosers:
        if explanations := [tuple(causes) for causes in load_object(reference)(context) if causes]:
            return explanations
    return []


def _find_exact_distortions(context: DiagnosisContext) -> list[Explanation]:
    for cause, correct in distortions.iter_corrections(context):
        if context.apply_adjustment(correct).difference <= context.case.bound:
            return [(cause,)]
    return []


def _find_distortions_with_causes(context: DiagnosisContext) -> list[Explanation]:
    for cause, correct in distortions.iter_corrections(context):
        corrected = context.apply_adjustment(correct)
        if distortions.is_improvement(corrected, context) and (found := _run_diagnosers(corrected)):
            return [(cause, *causes) for causes in found]
    return []


def _find_inexact_zeros(context: DiagnosisContext) -> list[Explanation]:
    """A smoothed penalty gives no exact zero, and its tiny slopes hide other causes."""
    for threshold in distortions.list_zero_thresholds(context):
        cleared = context.apply_adjustment(partial(distortions.clear_tiny_slopes, threshold))
        if found := [()] if cleared.difference <= context.case.bound else _run_diagnosers(cleared):
            return [(distortions.make_zeros_cause(threshold), *causes) for causes in found]
    return []


def _find_missing_intercept(context: DiagnosisContext) -> list[Explanation]:
    """The slopes are right, and the intercept is that of no intercept on raw or centred columns."""
    case, slopes = context.case, context.native.slopes
    intercepts = 0.0, -float(case.scaler.means[0] @ slopes)
    if not any(
        case.measure_difference(context.candidate, each, slopes) <= case.bound
        for each in intercepts
    ):
        return []
    fix = "return the mean of y less the column means times the slopes"
    if not case.problem.family.is_least_squares:
        fix = "return the fitted intercept, on the data's own scale"
    cause = Cause("no-intercept", "has the right slopes, but leaves out the intercept", fix)
    return [(cause,) for cause in context.filter_causes([cause])]


def _find_reported_lambda(context: DiagnosisContext) -> list[Explanation]:
    reported, expected = context.candidate.lambda_, context.native.lambda_
    if not (reported and expected):
        return []
    for factor in list_lambda_factors(context.problem):
        is_match = abs(reported / expected / factor.value - 1) <= context.case.bound
        if is_match and not np.isclose(factor.value, 1):
            description = f"has the right coefficients, but reports lambda {factor.description}"
            return [(Cause("lambda-scale", description, factor.fix),)]
    return []
