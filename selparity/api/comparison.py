"""One comparison of two functions: validation of its options, and its run."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

from selparity.adapters.values import recording
from selparity.adapters.values.literals import format_python_value, format_r_arguments
from selparity.adapters.values.r_side import RSide
from selparity.adapters.values.side import Case, Side
from selparity.adapters.values.specification import SideCache
from selparity.api.compare_result import CompareResult
from selparity.core.defaults import DEFAULT_SEED
from selparity.core.errors import InputError
from selparity.core.seeds import check_seed
from selparity.core.values import CallResult
from selparity.harness.values import generation
from selparity.harness.values.arrays import Tolerance
from selparity.harness.values.cases import CaseComparer
from selparity.harness.values.known_differences import parse_known_differences
from selparity.harness.values.structure import ComparisonRules

DEFAULT_RTOL, DEFAULT_ATOL, DEFAULT_TIMEOUT, DEFAULT_MAX_EXAMPLES = 1e-8, 1e-12, 60.0, 100


class FunctionComparison:
    """The arguments of `selparity.compare`, validated. Nothing is started before `run`."""

    def __init__(
        self,
        candidate: Any,
        reference: Any,
        cases: Any,
        *,
        rtol: float = DEFAULT_RTOL,
        atol: float = DEFAULT_ATOL,
        tolerances: Mapping[str, float] | None = None,
        fields: Any = None,
        keys: Any = None,
        known_differences: Mapping[str, str] | None = None,
        r: str | None = None,
        seed: int = DEFAULT_SEED,
        timeout: float = DEFAULT_TIMEOUT,
        max_examples: int = DEFAULT_MAX_EXAMPLES,
    ) -> None:
        if not (isinstance(timeout, int | float) and timeout > 0):
            raise InputError(f"timeout must be a positive number of seconds; got {timeout!r}")
        if not (isinstance(max_examples, int) and max_examples > 0):
            raise InputError(f"max_examples must be a positive integer; got {max_examples!r}")
        if not isinstance(r, str | None):
            raise InputError(f"r must be a string such as 'R=4.4,rms'; got {r!r}")
        for option, value in (("tolerances", tolerances), ("known_differences", known_differences)):
            if not isinstance(value, Mapping | None):
                raise InputError(f"{option} must be a dictionary; got {value!r}")
        self._candidate, self._reference, self._r = candidate, reference, r
        self._seed, self._timeout, self._max_examples = check_seed(seed), timeout, max_examples
        self._rules = ComparisonRules(
            Tolerance(rtol, atol),
            {str(name): Tolerance(each, atol) for name, each in (tolerances or {}).items()},
            _list_names("fields", fields),
            _list_names("keys", keys) or (),
        )
        self._strategy = cases if generation.is_strategy(cases) else None
        if self._strategy is not None:
            if known_differences:
                raise InputError(
                    "known_differences requires named cases; exclude such cases from the strategy"
                )
            cases = generation.draw_cases(cases, max_examples, self._seed)
        self._cases = _assign_case_names(cases)
        self._known = parse_known_differences(known_differences or {}, self._cases)

    @property
    def is_recordable(self) -> bool:
        """A change to a strategy cannot be detected, so its recording could never be stale."""
        return self._strategy is None and str(self._reference).startswith(("rfile:", "rfunc:"))

    def run(
        self,
        caches: tuple[SideCache, SideCache],
        *,
        record: Path | None = None,
        replay: Path | None = None,
        overwrite: bool = False,
    ) -> CompareResult:
        """Compare the sides. `caches` open the candidate and the reference, in that order."""
        if record and replay:
            raise InputError("record and replay exclude each other")
        if (record or replay) and not self.is_recordable:
            raise InputError(
                "a recording requires an rfile: or rfunc: reference, and cases that are listed "
                "rather than a strategy"
            )
        candidate = caches[0].get_side(self._candidate, self._r)
        reference = caches[1].get_side(self._reference, self._r)
        if record or replay:
            assert isinstance(reference, RSide)
            fingerprint = recording.fingerprint_inputs(reference, self._cases, self._r, self._seed)
        stored = recording.read_recording(replay, fingerprint) if replay else None
        if record:
            recording.require_recording_path(record, overwrite=overwrite)
        if not stored:
            _load_concurrently(candidate, reference)
        live = self._call(reference)  # a generator, which starts R only if it is read
        expected: Iterable[CallResult] = stored.results if stored else live
        if record:
            expected = list(expected)
            versions = reference.get_versions()
            recording.write_recording(record, fingerprint, expected, versions, overwrite=overwrite)
        comparer = CaseComparer(self._rules, self._known)
        with closing(self._call(candidate)) as actual, closing(live):
            for name, first, second in zip(self._cases, actual, expected, strict=True):
                comparer.add_case(name, first, second)
                if self._strategy is not None and _has_timeout([first, second]):
                    break  # the remaining cases could each take as long
        smallest_case = self._shrink_failure(comparer, candidate, reference)
        cases = comparer.finalize_cases()
        if smallest_case:
            cases.insert(0, cases.pop())
        return CompareResult(
            candidate.label,
            reference.label,
            cases,
            self._rules,
            self._seed,
            {
                "candidate": candidate.get_versions(),
                "reference": stored.versions if stored else reference.get_versions(),
            },
            stored.recorded_at if stored else None,
            smallest_case,
        )

    def _call(self, side: Side, cases: Mapping[str, Case] | None = None) -> Any:
        return side.run_cases(cases or self._cases, seed=self._seed, timeout=self._timeout)

    def _shrink_failure(self, comparer: CaseComparer, *sides: Side) -> dict[str, str] | None:
        """Add the strategy's smallest failing case to `comparer`, and return it as code."""
        if self._strategy is None or not (names := comparer.list_failing_cases()):
            return None

        def call_sides(case: Any) -> list[CallResult]:
            named = _assign_case_names({"smallest": case})
            return [result for side in sides for result in self._call(side, named)]

        def is_failing(case: Any) -> bool:
            results = call_sides(case)
            if _has_timeout(results):
                raise generation.StopShrinking  # each further attempt could take as long
            trial = CaseComparer(self._rules, {})
            trial.add_case("smallest", *results)
            return bool(trial.list_failing_cases())

        case = generation.find_smallest_case(
            self._strategy, is_failing, self._max_examples, self._seed
        )
        if case is None:
            failing = (self._cases[name] for name in names)
            case = min(failing, key=lambda each: len(format_python_value(each)))
        comparer.add_case("smallest", *call_sides(case))
        return {"python": format_python_value(dict(case)), "r": _format_for_r(case, sides)}


def _has_timeout(results: Iterable[CallResult]) -> bool:
    return any(result.is_timeout for result in results)


def _load_concurrently(first: Side, second: Side) -> None:
    """Each side spends its start in its own process, so the two starts can overlap."""
    executor = ThreadPoolExecutor(1)
    loading = executor.submit(first.load)
    executor.shutdown(wait=False)
    try:
        second.load()
    except Exception:
        loading.exception()  # waits, so that no worker starts after its side is closed
        raise
    loading.result()


def _format_for_r(case: Case, sides: Iterable[Side]) -> str:
    r_sides = [side for side in sides if isinstance(side, RSide)]
    try:
        return r_sides[-1].format_arguments(case) if r_sides else format_r_arguments(case)
    except InputError as error:  # two Python sides can take arguments that R cannot
        return f"# {error}"


def _assign_case_names(cases: Any) -> dict[str, Case]:
    if not isinstance(cases, Iterable) or isinstance(cases, str):
        raise InputError(f"cases must be a list or a dictionary; got {type(cases).__name__}")
    named: dict[str, Case] = {}
    for name, case in cases.items() if isinstance(cases, Mapping) else enumerate(cases):
        if not (isinstance(case, Mapping) and all(isinstance(key, str) and key for key in case)):
            raise InputError(
                f"case {name!r} must be a dictionary of keyword arguments, as in "
                f"cases=[{{'x': 1}}]; got {case!r:.60}"
            )
        if str(name) in named:
            raise InputError(f"two cases are named {str(name)!r}")
        named[str(name)] = case
    if not named:
        raise InputError("cases is empty; a comparison requires at least one case")
    return named


def _list_names(option: str, names: Any) -> list[str] | None:
    if names is None:
        return None
    listed = list(names) if isinstance(names, Iterable) and not isinstance(names, str) else [names]
    if not (listed and all(isinstance(name, str) for name in listed)):
        raise InputError(f"{option} must be one or more names; got {names!r}")
    return listed
