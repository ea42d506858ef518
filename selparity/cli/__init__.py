"""The command line: argument parsing and printing, nothing else."""

import atexit
import gc
import os
import signal
import sys
import traceback
from typing import Any

import click

from selparity import __version__
from selparity.cli.commands import (
    cache,
    check,
    compare,
    diff,
    doctor,
    fit,
    methods,
    predict,
    record,
    replay,
    report,
    run,
)
from selparity.core.errors import SelparityError, SetupError


class _Group(click.Group):
    def invoke(self, context: click.Context) -> Any:
        try:
            return super().invoke(context)
        except KeyboardInterrupt:  # click would exit with 1, which means that two fits differ
            context.exit(128 + signal.SIGINT)


app = _Group(
    "selparity",
    [
        cache.handle_cache,
        check.handle_check,
        compare.handle_compare,
        diff.handle_diff,
        doctor.handle_doctor,
        fit.handle_fit,
        methods.handle_methods,
        predict.handle_predict,
        record.handle_record,
        replay.handle_replay,
        report.handle_report,
        run.handle_run,
    ],
    help="Run variable-selection and shrinkage methods natively and in R, and compare them.",
    epilog="Example: selparity check r:MASS::UScrime --y y",
)
click.version_option(__version__, message="selparity %(version)s")(app)


def main() -> None:
    # Imports make objects that live to the end; collecting them is a third of a short run.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # Idle OpenBLAS threads spin for 2**N cycles; the default of 28 costs 0.1 s of CPU at import.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    # A name that the terminal cannot show must not cost the result.
    sys.stdout.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    run_command()


def run_command() -> None:
    """Run the command in `sys.argv`. Every error is one line on stderr and an exit code."""
    try:
        app()
    except Exception as error:
        if os.environ.get("SELPARITY_TRACEBACK"):
            traceback.print_exc()
        print(f"error: {_describe_error(error)}", file=sys.stderr)
        # Python's own exit code for an exception is 1, which would mean that two fits differ.
        sys.exit(error.exit_code if isinstance(error, SelparityError) else SetupError.exit_code)


def _describe_error(error: Exception) -> str:
    if isinstance(error, SelparityError):
        return str(error)
    if isinstance(error, MemoryError):
        return f"out of memory: {error}".removesuffix(": ")
    if isinstance(error, OSError):
        return str(error)
    summary = f"{type(error).__name__}: {error}".partition("\n")[0]
    return f"internal error ({summary}); set SELPARITY_TRACEBACK=1 to print the traceback"
