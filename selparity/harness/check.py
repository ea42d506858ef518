"""Fitting problems with two engines, and comparing the results."""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from itertools import product

from selparity.adapters.engine import Engine
from selparity.core.errors import InputError
from selparity.core.fits import FIRST_REFUSAL, Status
from selparity.core.method import MethodSpec
from selparity.core.problem import Batch, Problem
from selparity.core.verdicts import VERDICTS, Comparison, SkippedComparison
from selparity.harness.compare import compare_fits
from selparity.harness.optional_outputs import add_optional_outputs, list_requested_outputs
from selparity.harness.reported_outputs import add_reported_outputs
from selparity.harness.tolerances import DEFAULT_TOLERANCES, FitTolerances, is_selected
from selparity.methods.catalogue import METHODS, parse_method, require_family
from selparity.methods.resampling.resamples import Resampling

Progress = Callable[[int, int, str], None]  # completed count, total count, next item

DEFAULT_FAMILY = "gaussian"  # of the built-in problems, for a function without a family parameter
_REQUIRED_VALUE = 0.1  # for an option without a default, when no method is named
_MAX_FAILURES = 3  # each one takes a diagnosis, and more say little that is new


class ComparisonSkipped(Exception):
    """Why a method cannot be compared on a problem."""


@dataclass(frozen=True, slots=True, eq=False)
class Checker:
    """With `built_in` problems, those that an external engine cannot receive are skipped."""

    engine: Engine
    against: Engine
    seed: int
    built_in: bool = False
    outputs: tuple[str, ...] | None = None  # None: all that both sides return
    tolerances: FitTolerances = DEFAULT_TOLERANCES
    resampling: Resampling = field(default_factory=Resampling)

    def __post_init__(self) -> None:
        if self.engine.identity == self.against.identity:
            raise InputError(f"both sides are {self.engine.name}: a check needs two engines")

    @property
    def engines(self) -> tuple[Engine, Engine]:
        return self.engine, self.against

    def compare(self, problem: Problem, spec: MethodSpec) -> Comparison:
        """Return the comparison, or raise ComparisonSkipped."""
        require_family(spec, problem.family.name)
        for engine in self.engines:
            if not engine.supports_method(spec, problem.family.name):
                raise ComparisonSkipped(f"{engine.name} cannot do the method for that family")
            if self.built_in and (reason := engine.describe_unsupported_problem(spec, problem)):
                raise ComparisonSkipped(reason)
        batch = Batch.from_problem(problem, self.seed)
        results = [engine.fit(batch, [spec])[0] for engine in self.engines]
        same_data = all(fits.status[0] != Status.DATA_MISMATCH for fits in results)
        for engine, fits, other in zip(self.engines, results, self.engines[::-1], strict=True):
            if same_data and fits.status[0] == Status.UNSUPPORTED:
                raise ComparisonSkipped(f"{engine.name} declines: {fits.get_message(0)}")
            declines = fits.status[0] >= FIRST_REFUSAL and not engine.is_external
            if self.built_in and declines and other.is_external:
                raise ComparisonSkipped(
                    f"{engine.name} declines the problem, so there is nothing to match"
                )
        requested = list_requested_outputs(results, self.outputs)
        results = [
            add_optional_outputs(engine, batch, spec, fits, requested)
            for engine, fits in zip(self.engines, results, strict=True)
        ]
        results = add_reported_outputs(self.engines, batch, spec, results, self.resampling)
        verdicts = compare_fits(
            batch,
            spec,
            *results,
            engines=self.engines,
            outputs=self.outputs,
            tolerances=self.tolerances,
        )
        fitted = all(fits.status[0] == Status.OK for fits in results)
        if fitted and not verdicts.compared:
            returned = ", ".join(verdicts.not_compared)
            raise ComparisonSkipped(
                f"the sides share none of outputs={self.outputs}; they return {returned}"
            )
        return Comparison(
            *(problem.name, spec.text, self.engine.name, self.against.name),
            verdict=VERDICTS[verdicts.verdict[0]],
            max_difference=float(verdicts.max_difference[0]),
            bound=float(verdicts.bound[0]),
            diagnosis=verdicts.diagnoses.get(0),
            seconds=results[0].seconds,
            against_seconds=results[1].seconds,
            compared=verdicts.compared if fitted else (),
            not_compared=verdicts.not_compared if fitted else (),
            differing=verdicts.differing.get(0, ()),
            tolerances=verdicts.tolerances if fitted else {},
        )


@dataclass(slots=True, eq=False)
class CheckOutcome:
    compared: list[tuple[Problem, MethodSpec, Comparison]] = field(default_factory=list)
    skipped: list[SkippedComparison] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def check_problems(
    checker: Checker,
    problems: Sequence[Problem],
    named: Sequence[MethodSpec] = (),
    progress: Progress | None = None,
) -> CheckOutcome:
    """Compare the named methods, or all that apply. Comparing nothing is an error."""
    cases = list(product(problems, named or list_applicable_methods(checker)))
    return check_cases(checker, cases, named, progress)


def check_cases(
    checker: Checker,
    cases: Sequence[tuple[Problem, MethodSpec]],
    named: Sequence[MethodSpec] = (),
    progress: Progress | None = None,
    required_count: int | None = None,
) -> CheckOutcome:
    """Compare each pair of a problem and a method. Each of `named` must be compared once.

    After the first `required_count` cases, a method stops once it has _MAX_FAILURES failures.
    """
    failure_counts = Counter[str]()
    stopped_methods: dict[str, None] = {}
    outcome = CheckOutcome()
    reasons: dict[str, str] = {}
    timed_out_methods: set[str] = set()
    for index, (problem, spec) in enumerate(cases):
        if progress is not None:
            progress(index, len(cases), f"{problem.name}, {spec}")
        is_optional = required_count is not None and index >= required_count
        if is_optional and failure_counts[spec.method.name] >= _MAX_FAILURES:
            stopped_methods[spec.method.name] = None
            continue
        is_applicable = applies_to_family(spec, problem.family.name)
        try:
            if spec.text in timed_out_methods:
                raise ComparisonSkipped("the method had timed out on an earlier problem")
            comparison = checker.compare(problem, spec)
        except (ComparisonSkipped, InputError) as reason:
            if isinstance(reason, InputError) and spec in named and is_applicable:
                raise
            reasons.setdefault(spec.text, str(reason))
            if is_applicable:
                outcome.skipped.append(SkippedComparison(problem.name, spec.text, str(reason)))
            continue
        outcome.compared.append((problem, spec, comparison))
        failure_counts[spec.method.name] += not comparison.passed
        if comparison.code == "timed-out":
            timed_out_methods.add(spec.text)
            failure_counts[spec.method.name] += _MAX_FAILURES
    if stopped_methods:
        names = ", ".join(stopped_methods)
        outcome.notes.append(
            f"After its failures, the rest of the battery was not run for {names}."
        )
    _require_comparisons(outcome, named, reasons)
    require_outputs_compared(checker.outputs, [each for *_, each in outcome.compared])
    return outcome


def applies_to_family(spec: MethodSpec, family: str) -> bool:
    try:
        require_family(spec, family)
    except InputError:
        return False
    return True


def collect_versions(engine: Engine, fitted: Iterable[tuple[str, str]]) -> dict[str, str]:
    """Return the engine's versions, with those particular to each (method, family) in `fitted`."""
    versions = dict(engine.get_versions())
    for method, family in dict.fromkeys(fitted):
        versions |= engine.get_method_versions(parse_method(method), family)
    return versions


def parse_outputs(outputs: str | Iterable[str] | None) -> tuple[str, ...] | None:
    """Return the names in an `outputs` argument: an iterable, or a comma-separated string."""
    if outputs is None:
        return None
    names = tuple(map(str.strip, outputs.split(",") if isinstance(outputs, str) else outputs))
    if not names or not all(names):
        raise InputError(f"outputs must name at least one output, and no empty one; got {names}")
    return names


def require_outputs_compared(
    outputs: tuple[str, ...] | None, comparisons: Sequence[Comparison]
) -> None:
    """Raise InputError if a check would pass without comparing an output that was requested."""
    compared = {name for each in comparisons for name in each.compared}
    missing = [
        name for name in outputs or () if not any(is_selected(each, [name]) for each in compared)
    ]
    if missing and all(each.passed for each in comparisons):
        returned = {name for each in comparisons for name in each.not_compared} | compared
        raise InputError(
            f"outputs names {missing[0]!r}, which the two sides do not both return; "
            f"between them they return {', '.join(sorted(returned)) or 'nothing'}"
        )


def list_default_methods() -> list[MethodSpec]:
    """Return every registered method that runs by default, at its defaults."""
    specs = []
    for method in METHODS.values():
        if not method.runs_by_default:
            continue
        required = [
            f"{option.name}={_REQUIRED_VALUE}" for option in method.options if option.required
        ]
        specs.append(parse_method(f"{method.name}:{','.join(required)}".rstrip(":")))
    return specs


def list_applicable_methods(checker: Checker) -> list[MethodSpec]:
    functions = [engine.name for engine in checker.engines if engine.is_user_function]
    if len(functions) == 1:
        raise InputError(f"name the method that {functions[0]} implements (--method SPEC)")
    return [parse_method("custom")] if functions else list_default_methods()


def _require_comparisons(
    outcome: CheckOutcome, named: Sequence[MethodSpec], reasons: dict[str, str]
) -> None:
    compared = {spec.text for _, spec, _ in outcome.compared}
    for spec in named:
        if spec.text not in compared:
            raise InputError(f"no fit of {spec} could be compared: {reasons[spec.text]}")
    if not compared:
        raise InputError(f"no fit could be compared: {next(iter(reasons.values()))}")
