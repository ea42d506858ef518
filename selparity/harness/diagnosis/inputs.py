"""Causes by which an engine fits the right method to other data, or ignores an option."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from selparity.core.causes import Cause, Explanation
from selparity.core.design_matrix import DenseMatrix
from selparity.core.fits import Status
from selparity.core.problem import Batch, Problem
from selparity.families.cox import SurvivalResponse
from selparity.harness.diagnosis.confirmation import Predicate, find_confirmed_cause_sets
from selparity.harness.diagnosis.context import DiagnosisContext
from selparity.harness.diagnosis.distortions import SINGLE_PRECISION
from selparity.methods.resampling.folds import assign_folds

_MIN_IMPROVEMENT_RATIO = 30
_DISTANT_VALUES = {"lambda": (1e-8, 1e8), "alpha": (1e-9, 1 - 1e-9), "k": (0.0, 1e8)}


def find_altered_data(context: DiagnosisContext) -> list[Explanation]:
    """Refit the method natively on each altered problem, and look for the candidate's result."""
    if not (context.candidate.slopes.any() or context.problem.layout.intercept):
        return []  # an empty model without an intercept has no number to match
    limit = min(context.case.bound, context.difference / _MIN_IMPROVEMENT_RATIO)
    found: list[Explanation] = []
    for cause, problem in _iter_altered_problems(context):
        (fits,) = context.fit_native(Batch.from_problem(problem, context.case.seed), context.spec)
        if fits.status[0] == Status.OK and limit >= context.case.measure_difference(
            context.candidate, fits.intercept[0], fits.slopes[0]
        ):
            found.append((cause,))
    return found


def _iter_altered_problems(context: DiagnosisContext) -> Iterator[tuple[Cause, Problem]]:
    problem, response = replace(context.problem, source=None), context.problem.response
    if isinstance(response, SurvivalResponse):
        cause = Cause("response-flipped", "takes censored times for events", "1 means an event")
        yield cause, replace(problem, response=replace(response, events=1 - response.events))
    elif problem.family.accepts_factor:
        cause = Cause("response-flipped", "models the other class", "model the probability of 1")
        yield cause, replace(problem, response=replace(response, y=1 - response.y))
    for causes in context.list_data_causes():
        for cause in causes:
            yield cause, context.apply_data_overrides(cause.parameters)
    if isinstance(fold_count := context.spec.options.get("folds"), int):
        problem = replace(problem, folds=assign_folds(context.case.batch, fold_count)[0])
    rows, fix = np.arange(problem.n), "use every row; check for a skipped header or a short range"
    for name, kept in {"first": rows[1:], "last": rows[:-1]}.items():
        shorter = Batch.from_rows(problem, kept[None], context.case.batch.seeds).get_problem(0)
        if shorter.folds is None or len(np.unique(shorter.folds)) == problem.folds.max():  # type: ignore[union-attr]
            yield Cause("rows-lost", f"leaves out the {name} row", fix), shorter
    design = DenseMatrix(problem.design.to_dense().astype(np.float32).astype(np.float64))
    if np.isfinite(design.to_dense()).all():
        yield SINGLE_PRECISION, replace(problem, design=design)
        y = problem.y.astype(np.float32).astype(np.float64)
        yield SINGLE_PRECISION, replace(problem, design=design, response=replace(response, y=y))


def find_ineffective_options(context: DiagnosisContext) -> list[Explanation]:
    """Call the engine at both extremes of a numeric option; R's result changes, but not its own."""
    engine, spec = context.candidate.engine, context.spec
    if engine is None or not engine.is_external or not context.candidate.slopes.any():
        return []
    found: list[Explanation] = []
    names = (name for name in _DISTANT_VALUES if isinstance(spec.options.get(name), float))
    for name in (name for name in names if name in spec.given and engine.receives_option(name)):
        extremes = [spec.with_options(**{name: value}) for value in _DISTANT_VALUES[name]]
        if all(context.matches_fit(context.fit_candidate(context.case.batch, s)) for s in extremes):
            description = f"returns the same result whatever {name} it is given"
            found.append((_make_ignored_cause(name, description),))
    return found


def find_options_at_default(context: DiagnosisContext) -> list[Explanation]:
    """Test whether the engine uses the default of an option that was given."""
    spec = context.spec
    causes = [
        replace(
            _make_ignored_cause(option.name, f"ignores {option.name}, and uses its default"),
            parameters={option.name: option.default},
        )
        for option in spec.method.options
        if not option.required and spec[option.name] != option.default
    ]

    def make_predicate(each: DiagnosisContext) -> Predicate:
        return lambda settings: each.matches_fit(
            each.fit_native(each.case.batch, spec.with_options(**settings))[0]
        )

    return find_confirmed_cause_sets(context, [[cause] for cause in causes], make_predicate)


def _make_ignored_cause(name: str, description: str) -> Cause:
    fix = f"use the {name} that it is given, or check with the value that it uses"
    return Cause("option-ignored", description, fix, {"option": name})
