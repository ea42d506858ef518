"""A worker subprocess, which is replaced after a crash or a timeout."""

import pickle
import signal
import sys
import traceback
from collections.abc import Callable, Hashable
from contextlib import suppress
from typing import Any

import cloudpickle

from selparity.core.errors import InputError, SelparityError, SetupError
from selparity.core.fits import Status
from selparity.runtime.channel import open_channel, read_message, write_message
from selparity.runtime.supervisor import (
    START_TIMEOUT,
    WorkerCrashError,
    WorkerProcess,
    WorkerTimeoutError,
    build_python_command,
)
from selparity.simulation.execution.errors import WorkerError

_GRACE_PERIOD = 2.0
# More threads would oversubscribe the cores, and could change the order of summation.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Worker:
    """One thread makes the calls; any may stop the worker."""

    def __init__(self) -> None:
        self.prepared: set[Hashable] = set()
        self._is_ready = False
        self._process = WorkerProcess(build_python_command(__name__, **_ONE_THREAD))

    @property
    def alive(self) -> bool:
        return self._process.is_alive()

    def call(self, function: Callable[[], Any], timeout: float) -> Any:
        """Return the function's value, or raise its error; after WorkerError, check `alive`."""
        request = serialise_task(function)
        if not self._is_ready:
            self._receive_reply(START_TIMEOUT)
            self._is_ready = True
        self._process.send(request)
        value, error = pickle.loads(self._receive_reply(timeout))
        if error:
            raise error
        return value

    def terminate(self) -> None:
        self._process.terminate()

    def stop(self) -> None:
        """Let the process close its own children, such as R; then kill it."""
        self._process.stop(_GRACE_PERIOD)

    def _receive_reply(self, timeout: float) -> bytes:
        failure: Exception
        try:
            return self._process.receive(timeout)
        except WorkerTimeoutError:
            failure = WorkerError(f"the task exceeded timeout={timeout:g} s", Status.TIMED_OUT)
        except WorkerCrashError as error:
            if self._is_ready or error.exit_code < 0:
                failure = WorkerError(f"the worker died ({error.exit_status})")
            else:
                failure = SetupError(f"a worker process does not start ({error.exit_status})")
        self.stop()
        raise failure


def serialise_task(work: Any) -> bytes:
    try:
        return bytes(cloudpickle.dumps(work))
    except (pickle.PicklingError, TypeError) as error:
        raise InputError(f"the study's code cannot be sent to a worker: {error}") from None


def serve() -> None:
    """Handle requests until SIGTERM or the end of input."""

    def handle_sigterm(*_: Any) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        raise KeyboardInterrupt  # engines would record SystemExit as a failed fit

    requests, replies = open_channel()
    with suppress(EOFError, OSError, KeyboardInterrupt):
        signal.signal(signal.SIGTERM, handle_sigterm)
        import selparity.simulation.execution.tasks  # noqa: F401  (so that no call's time includes it)

        write_message(replies, b"")
        while True:
            write_message(replies, pickle.dumps(_handle_request(read_message(requests))))
    signal.signal(signal.SIGTERM, signal.SIG_IGN)


def _handle_request(request: bytes) -> tuple[Any, Exception | None]:
    try:
        return pickle.loads(request)(), None
    except (SelparityError, WorkerError) as error:
        return None, error
    except Exception as error:  # which might not survive pickling
        return None, RuntimeError(f"in a worker: {error!r}\n{traceback.format_exc()}")
    finally:
        sys.stdout.flush()
