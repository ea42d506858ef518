"""The search for a failure among random problems, within a time budget."""

import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace
from random import Random

from selparity.adapters.engine import get_engine
from selparity.core.errors import InputError
from selparity.core.fits import Status
from selparity.core.method import MethodSpec
from selparity.core.problem import Batch, Problem
from selparity.core.seeds import LARGEST_SEED
from selparity.core.verdicts import Comparison
from selparity.harness.battery.generator import ProblemKey, draw_problem, list_layouts
from selparity.harness.battery.plan import Case, get_family_ties, is_supported
from selparity.harness.battery.variants import list_open_options, list_variants
from selparity.harness.check import Checker, CheckOutcome, ComparisonSkipped, Progress
from selparity.harness.minimize import minimize_problem
from selparity.methods.catalogue import parse_method

_FIRST_SEED = 1_000_000  # above those of the separating problems
_PLAIN_WEIGHT = 4  # relative to each other layout
_MIN_REDUCTION_SECONDS = 5.0
_MAX_PRINTED_ROWS = 20


def iter_random_cases(
    checker: Checker, spec: MethodSpec, fixed: Sequence[Problem], seed: int
) -> Iterator[Case]:
    """Yield problems that both engines can take, half of them with other option values."""
    variants = [each.spec for each in list_variants(spec, list_open_options(spec, checker.engines))]
    ties, random = get_family_ties(fixed), Random(seed)
    kinds = [
        (family, layout)
        for family in ties
        for layout in list_layouts(spec, family)
        if is_supported(checker.engines, draw_problem(ProblemKey(family, layout, 1)), spec)
    ]
    weights = [_PLAIN_WEIGHT if layout == "plain" else 1 for _, layout in kinds]
    while kinds:
        ((family, layout),) = random.choices(kinds, weights)
        key = ProblemKey(family, layout, random.randint(_FIRST_SEED, LARGEST_SEED))
        problem = draw_problem(key, ties[family])
        if has_finite_estimates(problem):
            yield problem, random.choice([spec] * max(1, len(variants)) + variants)


def has_finite_estimates(problem: Problem) -> bool:
    """Under separation a result depends on where the iteration stops, which no port can match."""
    if problem.family.is_least_squares:
        return True
    (fits,) = get_engine("native").fit(Batch.from_problem(problem), [parse_method("full")])
    return bool(fits.status[0] == Status.OK and not fits.warnings)


def check_random_problems(
    checker: Checker,
    specs: Sequence[MethodSpec],
    fixed: Sequence[Problem],
    seconds: float,
    outcome: CheckOutcome,
    progress: Progress | None = None,
) -> None:
    """Add comparisons to `outcome`, taking `specs` in turn, each until its first failure."""
    started, counts = time.monotonic(), Counter[str]()
    searches = {spec.text: iter_random_cases(checker, spec, fixed, checker.seed) for spec in specs}
    failures = []
    while searches and (elapsed := time.monotonic() - started) < seconds:
        text = next(iter(searches))
        cases = searches.pop(text)
        if (case := next(cases, None)) is None:
            continue
        problem, spec = case
        if progress is not None:
            progress(int(elapsed), int(seconds) + 1, f"{problem.name}, {spec}")
        try:
            comparison = checker.compare(problem, spec)
        except (ComparisonSkipped, InputError):
            searches[text] = cases
            continue
        counts[text] += 1
        if comparison.passed:
            outcome.compared.append((problem, spec, comparison))
            searches[text] = cases
        else:
            failures.append((problem, spec, comparison))
    summary = f"Random problems compared in {time.monotonic() - started:.0f} s: {counts.total()}."
    if untested := [spec.text for spec in specs if not counts[spec.text]]:
        summary += f" None for {', '.join(untested)}."
    outcome.notes.append(summary)
    for failure in failures:
        _add_reduced_failure(
            checker, *failure, max(_MIN_REDUCTION_SECONDS, seconds / 2 / len(failures)), outcome
        )


def _add_reduced_failure(
    checker: Checker,
    problem: Problem,
    spec: MethodSpec,
    failure: Comparison,
    seconds: float,
    outcome: CheckOutcome,
) -> None:
    example, comparison = minimize_problem(checker, problem, spec, failure, seconds)
    reduced = replace(example.to_problem(), name=problem.name)
    outcome.compared.append((reduced, spec, replace(comparison, problem=problem.name)))
    settings = example.settings | ({"force": ",".join(example.force)} if example.force else {})
    model = ", ".join([example.formula, *(f"{name}={value}" for name, value in settings.items())])
    table = "To save it, pass --out (out=)."
    if reduced.n <= _MAX_PRINTED_ROWS:
        table = example.table.to_csv(index=False, lineterminator="\n").rstrip()
    outcome.notes.append(
        f"{spec} fails on {problem.name}, reduced from {problem.n} rows and {problem.p} columns "
        f"to {reduced.n} and {reduced.p}:\n{model}\n{table}"
    )
