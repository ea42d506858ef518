"""The output directory of one fit: its page, tables, figures, R code and saved model."""

from __future__ import annotations

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

from selparity.api.saved.hazards import validate_times
from selparity.api.saved.pickling import ProblemOutline
from selparity.api.saved.writing import format_model
from selparity.problems.counts import compute_row_totals
from selparity.reporting.fit_page import MODEL_FILE, R_FILE, RESAMPLING_FILE, build_fit_report
from selparity.reporting.write import REPORT_FILES, write_report
from selparity.runtime.files import require_replaceable_files

if TYPE_CHECKING:
    from selparity.api.fit_result import FitResult


def check_report_directory(directory: Path, *, overwrite: bool = False) -> None:
    names = [*REPORT_FILES, MODEL_FILE, R_FILE, RESAMPLING_FILE]
    require_replaceable_files(directory, names, overwrite=overwrite)


def write_fit_report(
    result: FitResult, directory: str | os.PathLike[str], times: Any = None, overwrite: bool = False
) -> Path:
    files = {MODEL_FILE: format_model(result, times), R_FILE: f"{result.r_call}\n"}
    problem: Any = result.problem
    if code := result.r_resampling_call:
        files[RESAMPLING_FILE] = f"{code}\n"
    totals = problem.totals if isinstance(problem, ProblemOutline) else compute_row_totals(problem)
    report = build_fit_report(result, totals, None if times is None else validate_times(times))
    return write_report(
        report, Path(directory), extra_files=files, overwrite=overwrite, prune=(RESAMPLING_FILE,)
    )
