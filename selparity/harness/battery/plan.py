"""The problems and option values on which a named method is checked."""

import tomllib
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path

from selparity.adapters.engine import Engine
from selparity.core.family import get_family
from selparity.core.method import MethodSpec
from selparity.core.problem import Problem
from selparity.harness.battery.generator import ProblemKey, draw_problem, list_layouts
from selparity.harness.battery.variants import list_open_options, list_variants

SEEDS_FILE = Path(__file__).with_name("separating.toml")
DEFAULTS = "defaults"  # labels the problems that were chosen with no option changed
# A method without problems of its own gets those of a similar method.
_SIMILAR_METHODS = {"ridge-cv": "lasso-cv", "enet-cv": "lasso-cv"}
_FALLBACK_METHOD = "full"
# The least number of problems of a family for each variant; R fits the other families slowly.
_LEAST_SQUARES_PROBLEM_COUNT, _OTHER_PROBLEM_COUNT = 8, 2

Case = tuple[Problem, MethodSpec]


@cache
def _read_seeds() -> dict[str, dict[str, list[str]]]:
    return tomllib.loads(SEEDS_FILE.read_text(encoding="utf-8"))


def _get_problem_names(spec: MethodSpec) -> dict[str, list[str]]:
    """Return the names of the method's problems, by the option for which they were chosen."""
    seeds = _read_seeds()
    return (
        seeds.get(spec.method.name)
        or seeds[_SIMILAR_METHODS.get(spec.method.name, _FALLBACK_METHOD)]
    )


def get_family_ties(fixed: Iterable[Problem]) -> dict[str, str]:
    """Return the families of the fixed problems, each with its treatment of tied times."""
    return {each.family.name: each.response.get_settings().get("ties", "efron") for each in fixed}


def build_separating_problems(
    specs: Iterable[MethodSpec], fixed: Sequence[Problem]
) -> list[Problem]:
    """Return the problems that separate these methods from their mutants, in `fixed`'s families."""
    ties = get_family_ties(fixed)
    keys = dict.fromkeys(
        key
        for spec in specs
        for names in _get_problem_names(spec).values()
        for key in map(ProblemKey.from_name, names)
        if key.family in ties and key.layout in list_layouts(spec, key.family)
    )
    return [draw_problem(key, ties[key.family]) for key in keys]


def is_for_other_methods(problem: Problem, spec: MethodSpec) -> bool:
    """Return whether `problem` is a separating problem, but not one of this method's."""

    def is_listed(groups: dict[str, list[str]]) -> bool:
        return any(problem.name in names for names in groups.values())

    return any(map(is_listed, _read_seeds().values())) and not is_listed(_get_problem_names(spec))


def is_supported(engines: Iterable[Engine], problem: Problem, spec: MethodSpec) -> bool:
    return all(
        engine.supports_method(spec, problem.family.name)
        and not engine.describe_unsupported_problem(spec, problem)
        for engine in engines
    )


def plan_cases(spec: MethodSpec, engines: Sequence[Engine], fixed: Sequence[Problem]) -> list[Case]:
    """Return `spec` on every problem, then each of its variants on a few."""
    separating = build_separating_problems([spec], fixed)
    separating = [problem for problem in separating if is_supported(engines, problem, spec)]
    cases = [(problem, spec) for problem in (*fixed, *separating)]
    for label, variant in list_variants(spec, list_open_options(spec, engines)):
        chosen = _get_problem_names(spec).get(label, ())
        for family in get_family_ties(fixed):
            candidates = [
                problem
                for problem in (*separating, *fixed)
                if problem.family.name == family and is_supported(engines, problem, variant)
            ]
            candidates.sort(key=lambda problem: problem.name not in chosen)
            count = sum(problem.name in chosen for problem in candidates)
            is_quick = get_family(family).is_least_squares
            count = max(count, _LEAST_SQUARES_PROBLEM_COUNT if is_quick else _OTHER_PROBLEM_COUNT)
            cases += [(problem, variant) for problem in candidates[:count]]
    return cases
