"""Record an engine's results, and detect later changes in them."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from selparity.adapters.engine import Engine
from selparity.adapters.r.source_packages import read_local_package
from selparity.api.check import (
    Location,
    create_engines,
    require_no_data,
    require_usable_folds,
    select_battery,
)
from selparity.api.check_result import CheckResult
from selparity.api.holdout import attach_holdout
from selparity.api.inputs import make_problem
from selparity.core.defaults import DEFAULT_SEED
from selparity.core.errors import InputError
from selparity.core.problem import Problem
from selparity.core.seeds import check_seed
from selparity.harness.baseline.file import Baseline, read_baseline, write_baseline
from selparity.harness.baseline.original import (
    find_original,
    find_recorded_original,
    has_code_changed,
)
from selparity.harness.baseline.recording import make_baseline
from selparity.harness.baseline.replaying import compare_with_baseline, format_baseline_name
from selparity.harness.check import collect_versions, list_default_methods, parse_outputs
from selparity.harness.known_fits import accept_known_differences, reject_stale_differences
from selparity.harness.tolerances import FitTolerances
from selparity.harness.values.known_differences import parse_known_differences
from selparity.methods.catalogue import parse_method, require_consistent_holdout
from selparity.reporting.text import format_count


@dataclass(frozen=True, slots=True, repr=False)
class Recording:
    path: Path
    baseline: Baseline

    def __repr__(self) -> str:
        baseline = self.baseline
        return (
            f"Recorded {format_count(len(baseline.cases), 'fit')} by {baseline.engine} on "
            f"{format_count(len(baseline.problems), 'problem')} "
            f"with seed {baseline.seed} in {self.path}"
            + ("" if baseline.battery else "; the file contains the data")
        )


def record(
    file: Location,
    X: Any = None,
    y: Any = None,
    method: str | Iterable[str] | None = None,
    *,
    engine: Any = None,
    seed: int | None = None,
    update: bool = False,
    outputs: str | Iterable[str] | None = None,
    r: str | None = None,
    more_data: Iterable[Any] = (),
    **model: Any,
) -> Recording:
    """Store an engine's results, with their inputs and versions, in one JSON file.

    Parameters
    ----------
    X, y, **model
        The data, as for `fit`. Without `X`, the built-in battery.
    method
        One ``NAME[:key=value,...]`` or several; by default, every method that applies.
    engine, seed
        By default `native` and 1.
    update
        Replace an existing baseline. Its data, methods and seed stay unless they are given again.
    outputs
        Optional outputs to store too: ``covariance``, ``predictions`` or ``path``.
    r
        As for `check`.
    more_data
        Further tables, for the same response or formula.

    Raises
    ------
    SelparityError
        If a fit fails. Nothing is written then.

    Examples
    --------
    >>> _ = record("cars.json", "r:datasets::mtcars", "mpg", "backward-aic", engine="r")
    >>> diff("cars.json").passed
    True
    """
    path, texts = Path(file), _list_method_texts(method)
    if path.exists() and not update:
        raise InputError(f"{path} exists; use --update (update=True) to replace that baseline")
    earlier = read_baseline(path) if path.exists() else None
    if earlier is not None:
        texts = texts or _list_method_texts(case.method for case in earlier.cases)
        seed = earlier.seed if seed is None else seed
        if engine is None and earlier.engine != "native":
            raise InputError(
                f"{path} was recorded by {earlier.engine}: name the engine to update it"
            )
    (recording_engine,) = create_engines(["native" if engine is None else engine], r)
    seed = DEFAULT_SEED if seed is None else seed
    return write_recording(
        path, recording_engine, X, y, texts, seed, earlier, more_data, outputs, **model
    )


def write_recording(
    path: Path,
    engine: Engine,
    X: Any,
    y: Any,
    methods: Iterable[str],
    seed: int,
    earlier: Baseline | None = None,
    more_data: Iterable[Any] = (),
    outputs: str | Iterable[str] | None = None,
    holdout: Any = None,
    **model: Any,
) -> Recording:
    """Record to `path`, which is absent or a baseline. Without `X`, `earlier` gives the data."""
    if X is None:
        problems, built_in = _load_default_problems(engine, earlier, y=y, holdout=holdout, **model)
    else:
        problems = [
            attach_holdout(make_problem(data, y, **model), holdout) for data in (X, *more_data)
        ]
        built_in = False
    specs = list(map(parse_method, methods))
    require_consistent_holdout(specs, problems[0].holdout is not None)
    if built_in and earlier is None:
        from selparity.harness.battery.plan import build_separating_problems

        problems += build_separating_problems(specs, problems)
    require_usable_folds(specs or list_default_methods(), problems)
    stored = {name for case in earlier.cases for name in case.extras} if earlier else ()
    baseline = make_baseline(
        engine, problems, specs, check_seed(seed), built_in, parse_outputs(outputs) or stored
    )
    if original := find_original(engine.name):
        baseline.original_file = os.path.relpath(original.path, path.resolve().parent)
    baseline.source_packages = {
        os.path.relpath(package, path.resolve().parent): digest
        for package, digest in engine.get_source_packages().items()
    }
    write_baseline(baseline, path)
    return Recording(path, baseline)


def diff(
    first: Location,
    second: Location | None = None,
    *,
    engine: Any = None,
    method: str | Iterable[str] | None = None,
    outputs: str | Iterable[str] | None = None,
    rtol: float | None = None,
    tolerances: Mapping[str, float] | None = None,
    known_differences: Mapping[str, str] | None = None,
    r: str | None = None,
    against: str | None = None,
    reps: int | None = None,
) -> Any:
    """Run an engine on a baseline's inputs, or compare two runs of a study.

    The result prints what moved and by how much; its `passed` says whether nothing did.
    `engine` is `native` by default, and `method` picks some of the recorded methods.
    `outputs`, `rtol`, `tolerances`, `known_differences` and `r` are as for `check`.
    A baseline whose original has been edited raises InputError.

    With ``against="git:REV"``, `first` is a study file, which is run from that revision and from
    the working tree, with `reps` replicates if given.

    Examples
    --------
    >>> _ = record("swiss.json", "r:datasets::swiss", "Fertility", "full")
    >>> diff("swiss.json", engine="r").passed
    True
    """
    fit_tolerances = FitTolerances(rtol, tolerances or {})
    if second is not None or against is not None:
        from selparity.api.study_diff import diff_studies

        if engine is not None or method or outputs or known_differences or r:
            raise InputError("engine, method, outputs, known_differences and r require a baseline")
        return diff_studies(first, second, against, reps, fit_tolerances)
    if Path(first).is_dir() or Path(first).suffix == ".toml" or reps is not None:
        raise InputError(
            f"cannot compare {first} alone: give a baseline file, two result directories, or a "
            "study file with --against git:REV (which also takes --reps)"
        )
    baseline = read_baseline(Path(first))
    (candidate,) = create_engines(["native" if engine is None else engine], r)
    known = parse_known_differences(
        known_differences or {}, [each.name for each in baseline.problems]
    )
    original = find_recorded_original(baseline, Path(first))
    if original is not None:
        own = original == find_original(candidate.name)
    else:  # the code may have been moved or renamed
        kinds = {name.partition(":")[0] for name in (candidate.name, baseline.engine)}
        own = candidate.name == baseline.engine or kinds in ({"py"}, {"rfile"})
    # An edit to the engine under test is what `diff` measures, so it makes nothing stale.
    if original and not own and has_code_changed(baseline, original.compute_code_hashes()):
        raise InputError(
            f"{first} is stale: {baseline.engine} has been edited since it was recorded; "
            "record it again with --update (update=True)"
        )
    notes = _require_unchanged_packages(baseline, Path(first), candidate)
    is_inline = baseline.engine.startswith("rfunc:")
    if original is None and not own and "code" in baseline.versions and not is_inline:
        notes.append(f"{baseline.engine} was not found, so it was not checked for edits.")
    comparisons, skipped = compare_with_baseline(
        candidate,
        baseline,
        _list_method_texts(method),
        own=own,
        outputs=parse_outputs(outputs),
        tolerances=fit_tolerances,
    )
    comparisons = reject_stale_differences(accept_known_differences(comparisons, known), known)
    fit_tolerances.require_applied(comparisons)
    families = {problem.name: problem.family for problem in baseline.problems}
    fitted = [(each.method, families[each.problem]) for each in comparisons if each.compared]
    versions = {
        candidate.name: collect_versions(candidate, fitted),
        format_baseline_name(baseline): baseline.versions,
    }
    return CheckResult(comparisons, skipped, versions, baseline.seed, notes=notes)


def _require_unchanged_packages(baseline: Baseline, path: Path, candidate: Engine) -> list[str]:
    """Raise InputError if a local R package of the original was edited; note those not found."""
    notes = []
    for relative_path, digest in baseline.source_packages.items():
        location = (path.resolve().parent / relative_path).resolve()
        if location in candidate.get_source_packages():
            continue
        if not location.exists() or (package := read_local_package(location)) is None:
            notes.append(f"{relative_path} was not found, so it was not checked for edits.")
        elif package.digest != digest:
            raise InputError(
                f"{path} is stale: the R package {package.name} has been edited since it was "
                "recorded; record it again with --update (update=True)"
            )
    return notes


def _list_method_texts(method: str | Iterable[str] | None) -> list[str]:
    return [method] if isinstance(method, str) else list(dict.fromkeys(method or ()))


def _load_default_problems(
    engine: Engine,
    earlier: Baseline | None,
    family: str | None = None,
    ties: str = "efron",
    **data_arguments: Any,
) -> tuple[list[Problem], bool]:
    require_no_data(**data_arguments)
    if earlier is not None:
        return [stored.to_problem() for stored in earlier.problems], earlier.battery
    return select_battery([engine], family, ties), True
