"""A check without data: the fixed problems, the separating ones, and optionally random ones."""

import math
import textwrap
from collections.abc import Sequence

from selparity.core.errors import InputError
from selparity.core.method import MethodSpec
from selparity.core.problem import Problem
from selparity.harness.battery.plan import plan_cases
from selparity.harness.battery.thorough import check_random_problems
from selparity.harness.battery.variants import list_open_options, list_variants
from selparity.harness.check import (
    Checker,
    CheckOutcome,
    Progress,
    check_cases,
    check_problems,
    list_applicable_methods,
)

_DEFAULT_BUDGET = 60.0  # seconds
_NOTE_WIDTH = 100


def check_battery(
    checker: Checker,
    fixed: Sequence[Problem],
    named: Sequence[MethodSpec] = (),
    progress: Progress | None = None,
    thorough: bool | float = False,
) -> CheckOutcome:
    """Compare the named methods, or all that apply on the `fixed` problems alone.

    `thorough` is the time budget for random problems, in seconds, or True for the default.
    """
    seconds = _parse_budget(thorough)
    if named:
        required = {(each.name, spec.text): (each, spec) for each in fixed for spec in named}
        cases = required | {
            (problem.name, variant.text): (problem, variant)
            for spec in named
            for problem, variant in plan_cases(spec, checker.engines, fixed)
        }
        outcome = check_cases(checker, list(cases.values()), named, progress, len(required))
        outcome.notes += filter(None, (_describe_variants(checker, s, outcome) for s in named))
    else:
        outcome = check_problems(checker, fixed, named, progress)
    if seconds:
        compared = {spec.text for _, spec, _ in outcome.compared}
        failed = {spec.text for _, spec, comparison in outcome.compared if not comparison.passed}
        specs = [
            s for s in named or list_applicable_methods(checker) if s.text in compared - failed
        ]
        if failed:
            outcome.notes.append("A method that fails on the battery gets no random problems.")
        if specs:
            check_random_problems(checker, specs, fixed, seconds, outcome, progress)
    return outcome


def _parse_budget(thorough: bool | float) -> float:
    if isinstance(thorough, bool):
        return _DEFAULT_BUDGET * thorough
    if not (isinstance(thorough, int | float) and 0 < thorough < math.inf):
        raise InputError(
            f"thorough (--budget) must be True or a positive number of seconds; got {thorough!r}"
        )
    return thorough


def _describe_variants(checker: Checker, spec: MethodSpec, outcome: CheckOutcome) -> str:
    options = list_open_options(spec, checker.engines)
    compared = {each.text for _, each, _ in outcome.compared}
    tried = [each for each in list_variants(spec, options) if each.spec.text in compared]
    sentences = []
    if tried:
        values = "; ".join(each.spec.text.partition(":")[2] for each in tried)
        sentences.append(f"{spec} was also checked with {values}.")
    labels = {each.label for each in tried}
    if unvaried := [option.name for option in options if option.name not in labels]:
        sentences.append(f"Options of {spec} that were not varied: {', '.join(unvaried)}.")
    return textwrap.fill(" ".join(sentences), _NOTE_WIDTH, break_on_hyphens=False)
