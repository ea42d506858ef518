"""The options with which `selparity fit` writes a page or a saved model."""

from __future__ import annotations

import sys
from pathlib import Path
from typing import TYPE_CHECKING

from selparity.cli.commands.predict import parse_times
from selparity.core.errors import InputError

if TYPE_CHECKING:
    from selparity.api.fit_result import FitResult


class FitOutputs:
    """Checks its paths on construction, which precedes a fit that can be long."""

    def __init__(
        self, directory: Path | None, model_file: Path | None, times: str | None, overwrite: bool
    ) -> None:
        self._directory, self._model_file, self._overwrite = directory, model_file, overwrite
        self._times = parse_times(times)
        if times is not None and not (directory or model_file):
            raise InputError("--times applies to the saved model; give --save or --out too")
        if directory:
            from selparity.api.fit_report import check_report_directory

            check_report_directory(directory, overwrite=overwrite)
        if model_file:
            from selparity.api.saved.writing import check_model_file

            check_model_file(model_file, overwrite=overwrite)

    def write_files(self, result: FitResult) -> None:
        if self._directory:
            page = result.write_report(
                self._directory, times=self._times, overwrite=self._overwrite
            )
            print(f"Report: {page}", file=sys.stderr)
        if self._model_file:
            result.save(self._model_file, times=self._times, overwrite=self._overwrite)
