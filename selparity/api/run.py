"""Running a study, and writing its report."""

import os
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any, Literal, overload

from selparity.api.run_result import StudyForecast, StudyResult
from selparity.api.studies import StudySource, load_study
from selparity.core.errors import InputError
from selparity.reporting.blocks import Block, Section
from selparity.reporting.csv_file import render_csv
from selparity.reporting.study_page import build_study_report
from selparity.reporting.write import REPORT_FILES, write_report
from selparity.runtime.files import require_replaceable_files, write_files
from selparity.runtime.user_code.loader import UserCode, format_user_error
from selparity.simulation.execution.executors import make_executor
from selparity.simulation.execution.forecast import estimate_study_cost
from selparity.simulation.execution.runner import run_study
from selparity.simulation.planning.plan import Study
from selparity.simulation.planning.resolve import prefix_errors
from selparity.simulation.storage.manifest import MANIFEST, read_json, read_manifest
from selparity.simulation.storage.store import lock_directory
from selparity.simulation.storage.trust import CodeLoader, ProjectPaths, UntrustedCodeError

PathLike = str | os.PathLike[str]

_TABLES = ("summary", "agreement", "timing")
_OUTPUT_FILES = (*REPORT_FILES, *(f"{name}.csv" for name in _TABLES))


@overload
def run(study: StudySource, *, dry_run: Literal[True], **options: Any) -> StudyForecast: ...
@overload
def run(study: StudySource, *, dry_run: Literal[False] = False, **options: Any) -> StudyResult: ...
def run(  # type: ignore[misc]
    study: StudySource,
    *,
    out: PathLike | None = None,
    reps: int | None = None,
    r_reps: int | str | None = None,
    seed: int | None = None,
    engine: Any = None,
    data: PathLike | None = None,
    jobs: int | None = None,
    scheduler: Any = None,
    report: bool = True,
    quiet: bool = False,
    dry_run: bool = False,
    overwrite: bool = False,
) -> StudyResult | StudyForecast:
    """Run or resume a study, and write its report.

    Parameters
    ----------
    study
        A bundled study's name, a TOML file, or a dictionary with the keys of one. In a
        dictionary, functions may stand wherever a file has ``py:FILE:NAME``.
    out
        The directory for the results; by default ``results/NAME``.
    reps, seed
        Override the study's values.
    r_reps
        How many replicates of each scenario also go through R: a number, or ``"all"``.
    engine
        A name, function or estimator, or a list of them, for the methods that name no engine.
    data
        The table for a study on real data: a file, or ``r:PACKAGE::NAME``.
    jobs
        The number of worker processes; by default one per core. 0 runs in this process.
    scheduler
        A Dask scheduler's address, or a ``Client``, in place of local workers.
    report
        False stores the replicates and writes no tables or pages.
    quiet
        Show no progress.
    dry_run
        Only estimate the time and disk that the run needs; nothing is written.
    overwrite
        Replace report files in `out` that selparity did not write, or that have been edited.

    Raises
    ------
    InputError
        If the study is not valid, or the directory's results are of another seed or design, or
        if refits after an upgrade of selparity differ from the stored results.

    Examples
    --------
    >>> from tempfile import TemporaryDirectory
    >>> study = {"reps": 5, "methods": ["full"], "design": {"kind": "gaussian", "beta": [1, 0]}}
    >>> with TemporaryDirectory() as directory:
    ...     results = run(study, out=directory, r_reps=0, jobs=0, report=False, quiet=True)
    ...     results.values("base", "full", "tp").tolist()
    [100.0, 100.0, 100.0, 100.0, 100.0]
    """
    plan = load_study(study, reps=reps, r_reps=r_reps, seed=seed, engine=engine, data=data)
    hooks = _load_hooks(plan.file.report, plan.base)
    output_directory = _resolve_output_directory(out, plan.name)
    with closing(make_executor(jobs, scheduler, plan.replicates)) as executor:
        if dry_run:
            return StudyForecast.from_forecast(
                estimate_study_cost(plan, output_directory, executor)
            )
        with lock_directory(output_directory):
            if report:
                require_replaceable_files(output_directory, _OUTPUT_FILES, overwrite=overwrite)
            _record_trust(plan)
            run_study(plan, output_directory, executor, quiet=quiet)
            executor.close()  # the report needs no worker, and may need the memory
            results = StudyResult(output_directory, verified=True, trust=True)
            return _write_report(results, hooks, overwrite) if report else results


def report(folder: PathLike, *, trust: bool = False, overwrite: bool = False) -> StudyResult:
    """Write a study's tables and report again, from the replicates in its result directory.

    Parameters
    ----------
    folder
        A directory that `run` wrote.
    trust
        Execute the hooks and designs that the manifest names, even if you have not run them.
        Otherwise their sections are left out, and listed in the result's `omitted_sections`.
    overwrite
        Replace report files that selparity did not write, or that have been edited.

    Examples
    --------
    >>> _ = run("nine-methods-base", out="base", reps=2, r_reps=0, jobs=0, report=False, quiet=True)
    >>> report("base").passed
    True
    """
    read_manifest(path := Path(folder).expanduser())
    with lock_directory(path):
        require_replaceable_files(path, _OUTPUT_FILES, overwrite=overwrite)
        results, hooks = StudyResult(path, trust=trust), []
        if read_json(path / MANIFEST) is None:
            results.store.save_manifest()
        for label in results.report:
            with prefix_errors("report"), _omit_if_untrusted(results, label):
                hooks.append(results.code_loader.load_hook(label))
        if trust:
            with suppress(InputError):  # a missing design matters only to a hook that draws it
                results.code_loader.authorize_designs()
        return _write_report(results, hooks, overwrite)


def _resolve_output_directory(out: PathLike | None, name: str) -> Path:
    return Path("results", name) if out is None else Path(out).expanduser()


def _load_hooks(references: Sequence[Any], base: Path) -> list[UserCode]:
    with prefix_errors("report"):
        return [UserCode.from_reference(hook, base) for hook in references]


def _record_trust(study: Study) -> None:
    """Record the study's hooks and designs as run by this user, for `report` and `replay`."""
    tables = [scenario.table for scenario in study.scenarios]
    loader = CodeLoader(ProjectPaths(study.base), tables, trust=True)
    loader.authorize_designs()
    for hook in study.file.report:
        if isinstance(hook, str):
            loader.load_hook(hook)


@contextmanager
def _omit_if_untrusted(results: StudyResult, label: str) -> Iterator[None]:
    try:
        yield
    except UntrustedCodeError as error:
        results.omitted_sections.append(f"The sections of {label} are left out: {error}.")


def _write_report(results: StudyResult, hooks: Sequence[UserCode], overwrite: bool) -> StudyResult:
    tables = {f"{name}.csv": render_csv(getattr(results, name)) for name in _TABLES}
    extra: list[Block] = []
    try:
        for hook in hooks:
            with _omit_if_untrusted(results, hook.label):
                extra += _run_hook(hook, results)
    except InputError:
        if not (results.folder / "report.html").exists():  # else the tables match that page
            write_files(results.folder, tables, overwrite=overwrite)
        raise
    page = build_study_report(results, extra, results.omitted_sections)
    write_report(page, results.folder, extra_files=tables, overwrite=overwrite)
    return results


def _run_hook(hook: UserCode, results: StudyResult) -> list[Block]:
    try:
        blocks = hook.target(results)
        section = Section(hook.label, [blocks] if isinstance(blocks, Block) else list(blocks))
        return list(section.blocks)  # Section validates the blocks' types
    except UntrustedCodeError:
        raise
    except Exception as error:
        raise InputError(
            f"report: {hook.label} failed: {format_user_error(error)}; the replicates are "
            f"stored, so fix it and run: selparity report {results.folder} --trust"
        ) from error
