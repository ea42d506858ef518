"""Comparison of any two functions, in Python or R, on a set of cases."""

from __future__ import annotations

import os
import shlex
import sys
from collections.abc import Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from selparity.adapters.values.specification import SideCache
from selparity.api.compare_result import CompareResult
from selparity.api.comparison import (
    DEFAULT_ATOL,
    DEFAULT_MAX_EXAMPLES,
    DEFAULT_RTOL,
    DEFAULT_TIMEOUT,
    FunctionComparison,
)
from selparity.api.suite_result import SuiteEntry, SuiteResult, require_report_directory
from selparity.core.defaults import DEFAULT_SEED


def compare(
    candidate: Any,
    reference: Any,
    cases: Any,
    *,
    rtol: float = DEFAULT_RTOL,
    atol: float = DEFAULT_ATOL,
    tolerances: Mapping[str, float] | None = None,
    fields: str | Sequence[str] | None = None,
    keys: str | Sequence[str] | None = None,
    known_differences: Mapping[str, str] | None = None,
    r: str | None = None,
    seed: int = DEFAULT_SEED,
    timeout: float = DEFAULT_TIMEOUT,
    max_examples: int = DEFAULT_MAX_EXAMPLES,
    record: str | Path | None = None,
    replay: str | Path | None = None,
    out: str | Path | None = None,
    overwrite: bool = False,
) -> CompareResult:
    """Call two functions on each case, each in its own process, and compare their results.

    Parameters
    ----------
    candidate, reference
        A callable, ``py:FILE_OR_MODULE:NAME`` (optionally with ``@PYTHON`` or ``@git:REV``),
        ``rfile:FILE:NAME``, or ``rfunc:CODE``.
    cases
        Dictionaries of keyword arguments: a list of them, named "0", "1" and so on; a
        dictionary of named ones; or a Hypothesis strategy that gives one.
    rtol, atol
        Numbers agree if ``abs(candidate - reference) <= atol + rtol * abs(reference)``.
    tolerances
        `rtol` by field. A nested field is written ``fit.se``, and a whole result ``value``.
    fields
        The fields to compare. By default, a field on one side only is a difference.
    keys
        The columns by which the rows of data frames are matched.
    known_differences
        Reasons by ``CASE`` or ``CASE:FIELD``. A known difference that does not occur fails.
    r
        The R to use, such as ``"R=4.4,rms"`` or ``"system"``.
    seed
        Seeds R, `random` and `numpy.random` before each case. A Python function with a
        parameter ``stream`` receives R's random stream for this seed.
    timeout
        Seconds allowed for one case on one side.
    max_examples
        The number of cases to draw from a strategy. A failing one is then shrunk.
    record, replay
        The file in which to store an R reference's results, or from which to read them without R.
    out, overwrite
        The directory for the validation report, and whether to replace files which selparity did
        not write.

    Raises
    ------
    InputError
        If an option is invalid, a side cannot be loaded, a case cannot be sent to a side, or the
        recording is missing or stale.

    Examples
    --------
    >>> compare("py:numpy:median", "rfunc:function(a) median(a)", [{"a": [1.0, 4.0, 2.0]}]).passed
    True
    """
    comparison = FunctionComparison(
        candidate,
        reference,
        cases,
        rtol=rtol,
        atol=atol,
        tolerances=tolerances,
        fields=fields,
        keys=keys,
        known_differences=known_differences,
        r=r,
        seed=seed,
        timeout=timeout,
        max_examples=max_examples,
    )
    if out is not None:
        require_report_directory(Path(out), overwrite=overwrite)
    with closing(SideCache()) as first, closing(SideCache()) as second:
        result = comparison.run(
            (first, second),
            record=Path(record) if record else None,
            replay=Path(replay) if replay else None,
            overwrite=overwrite,
        )
    if out is not None:
        entry = SuiteEntry(result.candidate, result)
        suite = SuiteResult.from_entries("Validation report", [entry], _describe_command(), Path())
        suite.write_report(Path(out), overwrite=overwrite)
    return result


def assert_equivalent(candidate: Any, reference: Any, cases: Any, **options: Any) -> CompareResult:
    """Raise AssertionError, with the differences, unless `compare` passes on these arguments."""
    __tracebackhide__ = True
    result = compare(candidate, reference, cases, **options)
    if not result.passed:
        raise AssertionError(f"\n{result}")
    return result


def _describe_command() -> str:
    """Return the command that runs the current test or script; "" in an interactive session."""
    if test := os.environ.get("PYTEST_CURRENT_TEST"):
        return shlex.join(["pytest", test.rpartition(" (")[0]])
    has_script = hasattr(sys.modules["__main__"], "__file__") and "ipykernel" not in sys.modules
    return shlex.join(["python", *sys.orig_argv[1:]]) if has_script else ""
