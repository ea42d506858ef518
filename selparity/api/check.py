"""Compare two engines on the same data, folds and seed."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from copy import copy
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from selparity.adapters.engine import Engine, get_engine
from selparity.api.check_result import CheckResult
from selparity.api.holdout import attach_holdout
from selparity.api.inputs import make_problem
from selparity.core.defaults import DEFAULT_SEED
from selparity.core.errors import InputError
from selparity.core.method import MethodSpec
from selparity.core.problem import Problem
from selparity.core.seeds import check_seed
from selparity.families.cox import SurvivalResponse
from selparity.harness.check import (
    DEFAULT_FAMILY,
    Checker,
    CheckOutcome,
    Progress,
    check_problems,
    collect_versions,
    list_default_methods,
    parse_outputs,
)
from selparity.harness.known_fits import accept_known_differences, reject_stale_differences
from selparity.harness.tolerances import FitTolerances
from selparity.harness.values.known_differences import parse_known_differences
from selparity.methods.catalogue import (
    parse_method,
    require_consistent_folds,
    require_consistent_holdout,
)
from selparity.methods.resampling.resamples import Resampling
from selparity.problems.response import check_family
from selparity.reporting.agreement import redact_traceback
from selparity.reporting.junit import JUNIT_SIGNATURE, render_junit
from selparity.runtime.files import require_replaceable, require_replaceable_files, write_file

Location = str | os.PathLike[str]


def check(
    X: Any = None,
    y: Any = None,
    method: str | Iterable[str] | None = None,
    *,
    engine: Any = "native",
    against: Any = "r",
    formula: str | None = None,
    family: str | None = None,
    weights: Any = None,
    force: Iterable[str] | None = (),
    ties: str = "efron",
    folds: Any = None,
    holdout: Any = None,
    offset: Any = None,
    strata: Any = None,
    bootstrap: int | None = None,
    optimism: int | None = None,
    subsample: float | None = None,
    seed: int = DEFAULT_SEED,
    thorough: bool | float = False,
    timeout: float | None = None,
    outputs: str | Iterable[str] | None = None,
    rtol: float | None = None,
    tolerances: Mapping[str, float] | None = None,
    known_differences: Mapping[str, str] | None = None,
    r: str | None = None,
    out: Location | None = None,
    junit: Location | None = None,
    overwrite: bool = False,
    include_data: bool = False,
    progress: Progress | None = None,
) -> CheckResult:
    """Fit methods in two engines, give each fit a verdict, and say why any differ.

    Parameters
    ----------
    X, y, formula, family, weights, force, ties, folds, holdout, offset, strata
        The data, as for `fit`. Without `X`, the built-in battery of problems.
    method
        One ``NAME[:key=value,...]`` or several; by default, every method that applies.
    engine, against
        An engine's name, a function ``f(X, y, ...)`` or a scikit-learn estimator.
    bootstrap, optimism, subsample
        As for `fit`: compare the stability and performance too. R draws its own resamples.
    thorough
        After the battery, search random problems for this many seconds (True: 60), and reduce
        any that fails.
    timeout
        Seconds for one fit by R or by a user's code, after which it has `failed`.
    outputs
        The names of the outputs to compare; by default, all that both sides return.
    rtol, tolerances
        A relative tolerance for every numeric output, and those of single outputs by name.
    known_differences
        The reason for each accepted difference, by ``"PROBLEM"`` or ``"PROBLEM:OUTPUT"``.
    r
        The choice of R for an ``rfile:`` or ``rfunc:`` side, such as ``"cran:NAME"``.
    out
        A directory for the report, and for each failing problem reduced to its smallest.
    junit
        A file for the verdicts as JUnit XML.
    overwrite
        Replace files at `out` and `junit` that selparity did not write, except the data file.
    include_data
        Copy the rows of each reduced problem to `out`, not just their numbers.
    progress
        Called before each comparison with the number done, the total and a description.

    Raises
    ------
    InputError
        If the input cannot be used, both sides are one engine, or a method had nothing compared.

    Examples
    --------
    >>> check("r:MASS::UScrime", "y", "backward-aic").passed
    True
    """
    texts = [method] if isinstance(method, str) else method or ()
    specs = [parse_method(text) for text in dict.fromkeys(texts)]
    engines = create_engines([engine, against], r, timeout)
    checker = Checker(
        engines[0],
        engines[1],
        check_seed(seed),
        X is None,
        parse_outputs(outputs),
        FitTolerances(rtol, tolerances or {}),
        Resampling(bootstrap, optimism, subsample),
    )
    model = {"formula": formula, "weights": weights, "force": force, "folds": folds}
    model |= {"offset": offset, "strata": strata}
    _require_writable(X, out, junit, overwrite)
    notes = []
    if X is None:
        require_no_data(y=y, holdout=holdout, **model, **asdict(checker.resampling))
        problems = select_battery(engines, family, ties)
        if choose_battery_family(engines, family) != family:
            notes.append(
                "Binomial, Poisson and Cox problems were not run: they need a parameter named "
                "'family', or --family."
            )
    elif thorough is not False:
        raise InputError("thorough adds random problems to the battery, so it requires X=None")
    else:
        problems = [attach_holdout(make_problem(X, y, family=family, ties=ties, **model), holdout)]
    if X is not None:
        checker.resampling.validate_arguments(problems[0])
        require_consistent_holdout(specs, problems[0].holdout is not None)
        require_usable_folds(specs or list_default_methods(), problems)
        outcome = check_problems(checker, problems, specs, progress)
    else:
        from selparity.harness.battery.run import check_battery

        outcome = check_battery(checker, problems, specs, progress, thorough)
    notes += outcome.notes
    known = parse_known_differences(known_differences or {}, _list_problem_names(problems, outcome))
    accepted = accept_known_differences([each for *_, each in outcome.compared], known)
    outcome.compared = [
        (problem, spec, each)
        for (problem, spec, _), each in zip(outcome.compared, accepted, strict=True)
    ]
    checker.tolerances.require_applied(accepted)
    fitted = [(spec.text, problem.family.name) for problem, spec, _ in outcome.compared]
    result = CheckResult(
        reject_stale_differences(accepted, known),
        outcome.skipped,
        {side.name: collect_versions(side, fitted) for side in engines},
        checker.seed,
        notes=notes,
    )
    shared = result.comparisons
    include_data |= X is None or (isinstance(X, str) and X.startswith("r:"))  # public data
    if not include_data:
        shared = [redact_traceback(each) for each in shared]
    if out is not None:
        from selparity.api.reproducers import build_reproducers
        from selparity.reporting.check_page import write_check_report

        names, files = build_reproducers(checker, outcome, Path(out), progress, include_data)
        shared, complete = (
            [replace(each, reproducer=names.get(index)) for index, each in enumerate(comparisons)]
            for comparisons in (shared, result.comparisons)
        )
        page = write_check_report(
            shared,
            Path(out),
            versions=result.versions,
            seed=result.seed,
            skipped=result.skipped,
            notes=notes,
            extra_files=files,
            overwrite=overwrite,
        )
        result = replace(result, comparisons=complete, report=page)
    if junit is not None:
        content = render_junit(shared, result.skipped, notes)
        write_file(Path(junit), content, overwrite=overwrite, signature=JUNIT_SIGNATURE)
    return result


def _require_writable(
    data: Any, out: Location | None, junit: Location | None, overwrite: bool
) -> None:
    """Raise InputError before the work if an output would replace the data or a user's file."""
    targets = [] if junit is None else [Path(junit)]
    names: list[str] = []
    if out is not None:
        from selparity.reporting.check_page import CHECK_FILES

        names = list(CHECK_FILES)
        targets += [Path(out, name) for name in names]
    source = getattr(data, "path", data)
    if isinstance(source, str | os.PathLike) and os.path.isfile(
        source := os.path.expanduser(source)
    ):
        if any(path.exists() and path.samefile(source) for path in targets):
            raise InputError(f"cannot write to {source}: it is the data file")
        if out is not None and Path(source).resolve().parent == Path(out, "reproducers").resolve():
            raise InputError(f"out={out} would replace the data file {source}; choose another")
    if junit is not None:
        require_replaceable(Path(junit), overwrite=overwrite, signature=JUNIT_SIGNATURE)
    if out is not None:
        require_replaceable_files(Path(out), names, overwrite=overwrite)


def _list_problem_names(problems: Iterable[Problem], outcome: CheckOutcome) -> set[str]:
    return {each.name for each in problems} | {each.name for each, *_ in outcome.compared}


def create_engines(
    sides: Iterable[Any], r: str | None, timeout: float | None = None
) -> list[Engine]:
    """Return an engine for each side; `r` is the choice of R for users' R functions."""
    engines = [get_engine(side) for side in sides]
    if r:
        chosen = [engine.with_r_choice(r) for engine in engines]
        if chosen == engines:
            raise InputError(f"r={r!r} requires an rfunc: side, or an rfile: side without @CHOICE")
        engines = chosen
    return [_apply_timeout(engine, timeout) for engine in engines]


def _apply_timeout(engine: Engine, timeout: float | None) -> Engine:
    if timeout is not None:
        if not 0 < timeout <= 1e6:
            raise InputError(f"timeout must be a number of seconds up to a million, not {timeout}")
        engine = copy(engine)
        engine.timeout = timeout
    return engine


def require_usable_folds(specs: list[MethodSpec], problems: Iterable[Problem]) -> None:
    for problem in problems:
        require_consistent_folds(specs, None if problem.folds is None else int(problem.folds.max()))


def require_no_data(force: Iterable[str] | None = (), **data_arguments: Any) -> None:
    for name, value in (data_arguments | {"force": force or None}).items():
        if value is not None:
            raise InputError(f"{name} requires X; got X=None")


def select_battery(engines: Iterable[Engine], family: str | None, ties: str) -> list[Problem]:
    """Return the built-in problems: Gaussian ones, for a function that is told no family."""
    from selparity.harness.battery import build_battery

    check_family(family or "cox", ties)
    problems = build_battery(choose_battery_family(engines, family))
    return [
        replace(each, response=replace(each.response, ties=ties))
        if isinstance(each.response, SurvivalResponse)
        else each
        for each in problems
    ]


def choose_battery_family(engines: Iterable[Engine], family: str | None) -> str | None:
    for engine in engines:
        if not engine.accepts_family_argument():
            return family or DEFAULT_FAMILY
    return family
