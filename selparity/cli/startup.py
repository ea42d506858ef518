"""Decide whether a `fit` command starts with interpreted kernels."""

import os
from collections.abc import Callable
from functools import partial, wraps
from typing import Any

_MAX_FILE_BYTES = 1 << 18
# These repeat the fit, or run kernels after output is printed, when a restart would repeat it.
_COMPILED_OPTIONS = ("validate", "bootstrap", "optimism", "subsample", "plot", "out", "save")
_TABLE_OPTIONS = ("data", "predict", "holdout", "folds")


def defer_compilation(command: Callable[..., None]) -> Callable[..., None]:
    """Run the `fit` command through `run_interpreted_first` if it is small and can be restarted."""

    @wraps(command)
    def run_command(**arguments: Any) -> None:
        from selparity.kernels.deferral import run_interpreted_first

        if not _is_restartable(arguments):
            return command(**arguments)
        return run_interpreted_first(partial(command, **arguments), is_long=_is_long(arguments))

    return run_command


def _is_long(arguments: dict[str, Any]) -> bool:
    """Return whether the fit iterates in every fold, which takes longer than loading numba."""
    from selparity.core.family import get_family

    is_cross_validated = arguments["method"].partition(":")[0].endswith("-cv")
    return is_cross_validated and not get_family(arguments["family"] or "gaussian").is_least_squares


def _is_restartable(arguments: dict[str, Any]) -> bool:
    if os.environ.get("SELPARITY_ALWAYS_COMPILE", "0") not in ("", "0"):
        return False
    if arguments["engine"] != "native" or any(arguments[name] for name in _COMPILED_OPTIONS):
        return False
    # A pipe cannot be read twice. A value that is no path names a column or an R data set.
    paths = [str(arguments[name]) for name in _TABLE_OPTIONS]
    return "-" not in paths and all(
        os.path.isfile(path) and os.path.getsize(path) <= _MAX_FILE_BYTES
        for path in filter(os.path.exists, paths)
    )
