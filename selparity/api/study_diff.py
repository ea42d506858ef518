"""Two runs of one study: stored ones, or those of a git revision and of the working tree."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from selparity.api.check import Location
from selparity.core.errors import InputError, SelparityError
from selparity.harness.tolerances import FitTolerances
from selparity.runtime.git_checkout import Checkout, check_out_revision
from selparity.runtime.user_code.sources import is_user_file
from selparity.simulation.analysis.comparison import DirectoryComparison, compare_result_directories

# A new interpreter for each run, because both import modules of the same names.
_RUN_STUDY = """
import json, pathlib, sys, selparity
from selparity.core.errors import SelparityError
study, out, reps = json.loads(sys.argv[1])
try:
    results = selparity.run(study, out=out, reps=reps, r_reps=0, report=False)
    outcome = {"passed": bool(results.passed)}
except SelparityError as error:
    outcome = {"error": str(error)}
files = (getattr(each, "__dict__", {}).get("__file__") for each in list(sys.modules.values()))
outcome["files"] = [file for file in files if isinstance(file, str)]
pathlib.Path(f"{out}.json").write_text(json.dumps(outcome))
"""


def diff_studies(
    first: Location,
    second: Location | None,
    against: str | None,
    reps: int | None,
    tolerances: FitTolerances,
) -> DirectoryComparison:
    """Compare two result directories, or the study file `first` with its run from `against`."""
    if second is not None:
        if against is not None or reps is not None:
            raise InputError("against and reps require a study file, not two result directories")
        return compare_result_directories(Path(first), Path(second), tolerances)
    if not (against and against.startswith("git:")):
        raise InputError(f"against must be git:REV, such as git:HEAD; got {against!r}")
    study = Path(first).expanduser().resolve()
    if not (study.is_file() and study.suffix == ".toml"):
        raise InputError(f"against={against!r} requires a study's TOML file; got {first}")
    with (
        check_out_revision(study, against.removeprefix("git:")) as checkout,
        tempfile.TemporaryDirectory(prefix="selparity-diff-") as temporary,
    ):
        before, after = Path(temporary, "before"), Path(temporary, "after")
        _run_revision(study, before, reps, checkout, against)
        passed, _ = _run_study(study, after, reps, "the working tree", Path.cwd(), sys.path)
        comparison = compare_result_directories(before, after, tolerances)
    if comparison.passed and not passed:
        raise SelparityError(
            f"some fits fail both in {against} and in the working tree, so they were not compared; "
            f"`selparity run {first}` shows why"
        )
    return replace(
        comparison, first=f"{against} ({checkout.commit[:8]})", second="the working tree"
    )


def _run_revision(study: Path, out: Path, reps: int | None, checkout: Checkout, label: str) -> None:
    """Run the revision's study, and raise InputError if it used code from the working tree."""
    copy, directory = checkout.translate_path(study), checkout.translate_path(Path.cwd())
    for each in (copy.parent, directory):
        each.mkdir(parents=True, exist_ok=True)
    if not copy.exists():  # the study may be newer than the code that it runs
        shutil.copy(study, copy)
    if os.fsencode(checkout.repository) + b"/" in copy.read_bytes():
        raise InputError(
            f"{study.name} has an absolute path into {checkout.repository}, so {label} would read "
            "the working tree; make the path relative"
        )
    translated = [checkout.translate_path(Path(entry)) for entry in sys.path]
    search_path = [str(entry) for entry in translated if entry.is_relative_to(checkout.directory)]
    _, files = _run_study(copy, out, reps, label, directory, search_path + sys.path)
    for file in filter(is_user_file, files):
        if Path(file).is_absolute() and Path(file).resolve().is_relative_to(checkout.repository):
            raise InputError(f"the run from {label} imported {file} from the working tree")


def _run_study(
    study: Path, out: Path, reps: int | None, label: str, directory: Path, search_path: list[str]
) -> tuple[bool, list[str]]:
    """Return whether no fit failed, and the files of the modules that the run imported."""
    variables = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, search_path))}
    process = subprocess.run(
        [sys.executable, "-Pc", _RUN_STUDY, json.dumps([str(study), str(out), reps])],
        cwd=directory,
        env=os.environ | variables | {"PYTHONDONTWRITEBYTECODE": "1"},
        stdout=2,  # standard output is reserved for the result
    )
    if process.returncode:
        raise SelparityError(f"the run from {label} stopped with exit code {process.returncode}")
    outcome = json.loads(Path(f"{out}.json").read_text())
    if "error" in outcome:
        raise InputError(f"cannot run the study from {label}: {outcome['error']}")
    return outcome["passed"], outcome["files"]
