"""Run a short task with interpreted kernels, and import numba only if the task needs it.

Importing numba and loading cached kernels takes half a second, and compiling takes 5 to 20 s.
A small fit finishes sooner as plain Python. If its kernels exceed a CPU time budget, the whole task
is restarted with compiled kernels, so no result mixes the two modes.
"""

import math
import sys
import time
from collections.abc import Callable
from contextvars import ContextVar
from dataclasses import dataclass, field
from functools import wraps
from typing import Any, TypeVar

import numpy as np

from selparity.kernels.numba_mode import USES_PRIVATE_API

Result = TypeVar("Result")

# CPU seconds of interpretation before a restart, by whether the running kernel is in the cache.
CACHED_BUDGET_SECONDS = 0.7
UNCACHED_BUDGET_SECONDS = 5.0
_MAX_ARRAY_SIZE = 50_000  # a kernel with a larger argument is never interpreted


class _RestartSignal(BaseException):
    """Abandons the interpreted run. It is no Exception, so that no error handler catches it."""


@dataclass
class _Deferral:
    is_active: bool = False
    elapsed_seconds: float = 0.0
    cached_budget_seconds: float = 0.0
    callbacks: list[Callable[[], object]] = field(default_factory=list)


_deferral = _Deferral()
_deadline = ContextVar("deadline", default=math.inf)  # in `time.thread_time`; finite in a kernel


def run_interpreted_first(task: Callable[[], Result], *, is_long: bool = False) -> Result:
    """Return `task()`, which may be called twice and so must have no side effects.

    Kernels are compiled as usual if numba is already imported, and after this function returns.
    With `is_long`, interpreting is only worth it to avoid compiling: a cached kernel restarts it.
    """
    if "numba" in sys.modules or not USES_PRIVATE_API or _deferral.is_active:
        return task()
    _deferral.is_active, _deferral.elapsed_seconds = True, 0.0
    _deferral.cached_budget_seconds = 0.0 if is_long else CACHED_BUDGET_SECONDS
    try:
        return task()
    except _RestartSignal:
        pass
    finally:
        _deferral.is_active = False
    load_compiler()
    return task()


def is_deferred() -> bool:
    """Return whether kernels are being interpreted by `run_interpreted_first`."""
    return _deferral.is_active


def call_with_compiler(callback: Callable[[], object]) -> None:
    """Call a function that imports numba: now or, if compilation is deferred, when that ends."""
    _deferral.callbacks.append(callback)
    if not _deferral.is_active:
        load_compiler()


def load_compiler() -> None:
    """Run the pending callbacks of `call_with_compiler`, in order."""
    while _deferral.callbacks:
        _deferral.callbacks.pop(0)()


def check_time_budget() -> None:
    """Restart the task if the running interpreted kernel has exceeded its budget."""
    if time.thread_time() > _deadline.get():
        raise _RestartSignal


def wrap_entry_point(function: Callable[..., Any], is_cached: Callable[[], bool]) -> Any:
    """Return a function that interprets a kernel or, after deferral, calls its `.dispatcher`."""

    @wraps(function)
    def call_kernel(*arguments: Any, **keywords: Any) -> Any:
        if _deadline.get() < math.inf:  # called by another kernel
            return function(*arguments, **keywords)
        if not _deferral.is_active:
            load_compiler()
            return call_kernel.dispatcher(*arguments, **keywords)  # type: ignore[attr-defined]
        if any(isinstance(each, np.ndarray) and each.size > _MAX_ARRAY_SIZE for each in arguments):
            raise _RestartSignal
        budget = _deferral.cached_budget_seconds if is_cached() else UNCACHED_BUDGET_SECONDS
        start = time.thread_time()
        token = _deadline.set(start + budget - _deferral.elapsed_seconds)
        try:
            check_time_budget()
            with np.errstate(all="ignore"):
                return function(*arguments, **keywords)
        except Exception as error:  # Python raises where compiled code returns NaN or infinity
            raise _RestartSignal from error
        finally:
            _deadline.reset(token)
            _deferral.elapsed_seconds += time.thread_time() - start

    return call_kernel
