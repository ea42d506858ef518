"""Lets a long kernel respond to Ctrl-C and report its progress.

Compiled code does not run Python's signal handlers, so its loops call `check_interrupt`. When the
functions below run as plain Python, the interpreter does that itself.
"""

from selparity.kernels.deferral import call_with_compiler, check_time_budget
from selparity.kernels.numba_mode import USES_PRIVATE_API


def check_interrupt(operation_count: float) -> None:
    """Count about `operation_count` arithmetic operations, and run signal handlers periodically.

    An exception from a handler propagates out of the kernel.
    """
    check_time_budget()


def report_progress(fraction: float) -> None:
    """Record the completed fraction of the running kernel, for the progress bar."""


class _KernelInterruptError(KeyboardInterrupt, Exception):
    """Ctrl-C in a plain kernel, which can raise only subclasses of Exception."""


def _register_polling() -> None:
    if USES_PRIVATE_API:
        from selparity.kernels.numba_internals import lower_polling

        lower_polling(check_interrupt, report_progress)
        return
    import numba
    from numba.extending import overload, register_jitable

    register_jitable(report_progress)
    check_signals = numba.types.ExternalFunction("PyErr_CheckSignals", numba.intc())

    @overload(check_interrupt, strict=False)
    def select_check_interrupt(operation_count: object) -> object:
        def raise_if_interrupted(operation_count: float) -> None:
            if check_signals():  # plain kernels hold the GIL
                raise _KernelInterruptError

        return raise_if_interrupted


call_with_compiler(_register_polling)
