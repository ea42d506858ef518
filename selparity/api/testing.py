"""Assertions for a port's own test suite."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

from selparity.adapters.engine import get_engine
from selparity.adapters.values.recording import StaleRecordingError
from selparity.api.baselines import diff, write_recording
from selparity.api.check import check, choose_battery_family, create_engines
from selparity.api.check_result import CheckResult
from selparity.api.compare import assert_equivalent
from selparity.api.compare_result import CompareResult
from selparity.api.holdout import attach_holdout
from selparity.api.inputs import make_problem
from selparity.core.defaults import DEFAULT_SEED
from selparity.core.outputs import OPTIONAL_OUTPUTS
from selparity.harness.baseline.file import Baseline, read_baseline
from selparity.harness.baseline.original import find_recorded_original, has_code_changed
from selparity.harness.baseline.problems import StoredProblem


def assert_matches_r(
    engine: Any, method: str | Iterable[str], X: Any = None, y: Any = None, **options: Any
) -> CheckResult:
    """Fail, with the diagnosis as the message, unless `engine` gives R's results.

    `engine` is a function, an estimator or an engine's name. Without `X`, the built-in battery is
    used. Other keywords are those of `selparity.check`.
    """
    __tracebackhide__ = True
    return _require_pass(check(X, y, method, engine=engine, **options))


@dataclass(frozen=True, slots=True)
class _StoredAssertion:
    path: Path
    update: bool
    flag: str  # that asks pytest for an update
    _used_paths: list[Path] = field(default_factory=list, init=False)

    def _allocate_path(self) -> Path:
        """Return TEST.json for a test's first call, TEST.2.json for its second, and so on."""
        number = len(self._used_paths) + 1
        self._used_paths.append(
            self.path.with_suffix(f".{number}.json") if number > 1 else self.path
        )
        return self._used_paths[-1]


class RecordingAssertion(_StoredAssertion):
    """What the `selparity_recording` fixture gives: call it as `assert_equivalent`."""

    def __call__(self, candidate: Any, reference: Any, cases: Any, **options: Any) -> CompareResult:
        __tracebackhide__ = True
        options["record" if self.update else "replay"] = self._allocate_path()
        try:
            return assert_equivalent(candidate, reference, cases, **options)
        except StaleRecordingError as error:
            raise AssertionError(f"{error.problem}: run pytest {self.flag} to record it") from None


class BaselineAssertion(_StoredAssertion):
    """What the `selparity_baseline` fixture gives: call it as `assert_matches_r`."""

    def __call__(
        self,
        engine: Any,
        method: str | Iterable[str],
        X: Any = None,
        y: Any = None,
        *,
        against: Any = "r",
        seed: int = DEFAULT_SEED,
        outputs: str | Iterable[str] | None = None,
        rtol: float | None = None,
        tolerances: Mapping[str, float] | None = None,
        known_differences: Mapping[str, str] | None = None,
        r: str | None = None,
        **model: Any,
    ) -> CheckResult:
        """Compare `engine` with the stored results of `against`, which runs only on an update."""
        __tracebackhide__ = True
        methods = [method] if isinstance(method, str) else list(method)
        path, candidate = self._allocate_path(), get_engine(engine)
        if X is None:
            model["family"] = choose_battery_family([candidate], model.get("family"))
        earlier = read_baseline(path) if path.exists() else None  # refuses any other file
        if self.update:
            (reference,) = create_engines([against], r)
            record = partial(write_recording, path, reference, X, y, methods, seed, **model)
            record(outputs=outputs)
            # Optional outputs, such as a path, are stored only if the engine returns them.
            if outputs is None and (optional := _list_unmatched_outputs(path, candidate)):
                record(outputs=optional)
        elif earlier is None:
            raise AssertionError(f"{path} is missing: run pytest {self.flag} to record it")
        elif stale := self._find_input_change(
            earlier, methods, X, y, seed, model
        ) or _find_original_change(earlier, path, against, engine):
            raise AssertionError(
                f"{path} is stale: it was recorded with {stale}: "
                f"run pytest {self.flag} to record it again"
            )
        return _require_pass(
            diff(
                path,
                engine=candidate,
                outputs=outputs,
                rtol=rtol,
                tolerances=tolerances,
                known_differences=known_differences,
            )
        )

    def _find_input_change(
        self,
        baseline: Baseline,
        methods: list[str],
        X: Any,
        y: Any,
        seed: int,
        model: dict[str, Any],
    ) -> str:
        if {case.method for case in baseline.cases} != set(methods):
            return "other methods"
        if baseline.seed != seed:
            return "another seed"
        if X is None:
            families = {problem.family for problem in baseline.problems}
            same = baseline.battery and model.get("family") in (None, *families)
        else:
            model = dict(model)
            holdout = model.pop("holdout", None)
            problem = attach_holdout(make_problem(X, y, **model), holdout)
            current = StoredProblem.from_problem(problem)
            same = len(baseline.problems) == 1 and current.is_close(baseline.problems[0])
        return "" if same else "other data"


def _list_unmatched_outputs(path: Path, engine: Any) -> list[str]:
    unmatched = {
        name for each in diff(path, engine=engine).comparisons for name in each.not_compared
    }
    return [output.name for output in OPTIONAL_OUTPUTS if output.name in unmatched]


def _find_original_change(baseline: Baseline, path: Path, against: Any, engine: Any) -> str:
    """Return how the code that recorded `baseline` differs from `against`; "" if it does not."""
    if against is engine or (isinstance(against, str) and against == engine):
        return ""  # a regression test of the engine against its own earlier results
    if not isinstance(against, str):
        changed = has_code_changed(baseline, get_engine(against).get_versions())
    elif " ".join(against.split()) != " ".join(baseline.engine.split()) and against.startswith(
        ("py:", "rfile:", "rfunc:")
    ):
        return f"{baseline.engine}, not {against}"
    else:
        original = find_recorded_original(baseline, path)
        changed = original is not None and has_code_changed(
            baseline, original.compute_code_hashes()
        )
    return f"another version of {baseline.engine}" if changed else ""


def _require_pass(result: CheckResult) -> CheckResult:
    __tracebackhide__ = True
    if not result.passed:
        raise AssertionError(f"\n{result}")
    return result
