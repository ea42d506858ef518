"""Comparing an engine with a baseline."""

import math
from collections.abc import Sequence
from dataclasses import replace

from selparity.adapters.engine import Engine
from selparity.core.causes import Diagnosis
from selparity.core.errors import InputError, make_unknown_name_error
from selparity.core.fits import Fits
from selparity.core.method import MethodSpec
from selparity.core.problem import Batch, Problem
from selparity.core.verdicts import Comparison, SkippedComparison
from selparity.harness.baseline.cases import StoredCase
from selparity.harness.baseline.file import Baseline
from selparity.harness.check import (
    DEFAULT_FAMILY,
    Checker,
    ComparisonSkipped,
    require_outputs_compared,
)
from selparity.harness.tolerances import DEFAULT_TOLERANCES, FitTolerances
from selparity.methods.catalogue import parse_method


class RecordedEngine(Engine):
    """Returns one stored fit, so that a baseline is compared just as a live engine is."""

    def __init__(self, name: str, fits: Fits) -> None:
        self.name, self._fits = name, fits

    def supports_method(self, spec: MethodSpec, family: str) -> bool:
        return True

    def fit(self, batch: Batch, specs: Sequence[MethodSpec]) -> list[Fits]:
        return [self._fits]

    def get_versions(self) -> dict[str, str]:
        return {}


def format_baseline_name(baseline: Baseline) -> str:
    return f"the baseline from {baseline.engine}"


def compare_with_baseline(
    engine: Engine,
    baseline: Baseline,
    methods: Sequence[str] = (),
    *,
    own: bool,
    outputs: tuple[str, ...] | None = None,
    tolerances: FitTolerances = DEFAULT_TOLERANCES,
) -> tuple[list[Comparison], list[SkippedComparison]]:
    """Compare each case of these methods (or of all). `own`: the engine recorded the baseline."""
    recorded = dict.fromkeys(case.method for case in baseline.cases)
    for method in methods:
        if method not in recorded:
            raise make_unknown_name_error("recorded method", method, recorded)
    problems = {stored.name: stored.to_problem() for stored in baseline.problems}
    # As in a live check, a function that is told no family gets one family of the battery.
    is_single_family = (
        baseline.battery
        and not engine.accepts_family_argument()
        and len({problem.family for problem in problems.values()}) > 1
    )
    comparisons, skipped = [], []
    for case in baseline.cases:
        if methods and case.method not in methods:
            continue
        if case.problem not in problems:
            raise InputError(f"the baseline is damaged: it lacks the problem {case.problem!r}")
        try:
            if is_single_family and problems[case.problem].family.name != DEFAULT_FAMILY:
                raise ComparisonSkipped(f"{engine.name} has no parameter named 'family'")
            comparison = _compare_case(
                engine, baseline, case, problems[case.problem], own, outputs, tolerances
            )
        except (ComparisonSkipped, InputError) as reason:
            if isinstance(reason, ComparisonSkipped) and (
                outputs or (baseline.battery and not own)
            ):
                skipped.append(SkippedComparison(case.problem, case.method, str(reason)))
                continue
            names = case.problem, case.method, engine.name, format_baseline_name(baseline)
            diagnosis = Diagnosis.from_message("missing", str(reason))
            comparison = Comparison(*names, "failed", math.nan, math.nan, diagnosis=diagnosis)
        if own and comparison.verdict in ("tie", "tolerance"):
            message = f"the engine's own result has changed ({comparison.cause})"
            comparison = replace(
                comparison, verdict="differ", diagnosis=Diagnosis.from_message("moved", message)
            )
        comparisons.append(comparison)
    compared = {comparison.method for comparison in comparisons}
    if not compared or not compared.issuperset(methods):
        cause = skipped[0].reason if skipped else "there are no cases"
        raise InputError(f"no fit could be compared: {cause}")
    require_outputs_compared(outputs, comparisons)
    return comparisons, skipped


def _compare_case(
    engine: Engine,
    baseline: Baseline,
    case: StoredCase,
    problem: Problem,
    own: bool,
    outputs: tuple[str, ...] | None,
    tolerances: FitTolerances,
) -> Comparison:
    try:
        fits = case.to_fits(problem.layout)
    except (KeyError, ValueError) as error:
        raise InputError(f"the stored fit does not match the model's names ({error})") from None
    stored = RecordedEngine(format_baseline_name(baseline), fits)
    checker = Checker(
        engine, stored, baseline.seed, baseline.battery and not own, outputs, tolerances
    )
    return checker.compare(problem, parse_method(case.method))
