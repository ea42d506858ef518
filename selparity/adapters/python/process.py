"""Runs each user function in a subprocess of its own, with a timeout."""

import atexit
import os
import pickle
import signal
import sys
import threading
import time
from contextlib import suppress
from functools import cache, partial
from typing import Any

from selparity.adapters.external.results import FunctionFailure
from selparity.core.fits import Status
from selparity.runtime.channel import open_channel, read_message, write_message
from selparity.runtime.supervisor import (
    START_TIMEOUT,
    Supervisor,
    WorkerCrashError,
    WorkerError,
    WorkerProcess,
    WorkerTimeoutError,
    build_python_command,
)
from selparity.runtime.user_code.loader import describe_failure

_MAX_PROCESS_COUNT = 4  # beyond this, the least recently used function's process is stopped


class UserProcess:
    """Runs one call at a time. Two functions never share a process, and so no module state."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._workers: dict[bytes, _FunctionWorker] = {}
        atexit.register(self.close)

    def call(
        self, function: bytes, arguments: tuple[Any, ...], timeout: float
    ) -> tuple[Any, float]:
        """Return a pickled function's result, or a FunctionFailure, and its CPU time."""
        with self._lock:
            worker = self._workers.pop(function, None) or _FunctionWorker(function)
            self._workers[function] = worker
            if len(self._workers) > _MAX_PROCESS_COUNT:
                self._workers.pop(next(iter(self._workers))).supervisor.stop()
            return worker.call(arguments, timeout)

    def close(self) -> None:
        while self._workers:
            self._workers.popitem()[1].supervisor.stop()


class _FunctionWorker:
    def __init__(self, function: bytes) -> None:
        self.supervisor = Supervisor(partial(build_python_command, __name__))
        self._function = function
        self._loaded_in: WorkerProcess | None = None

    def call(self, arguments: tuple[Any, ...], timeout: float) -> tuple[Any, float]:
        try:
            with self.supervisor.acquire_worker() as process:
                if process is not self._loaded_in:
                    # Importing the user's libraries does not count towards `timeout`.
                    source = sys.path, os.getcwd(), self._function
                    failure, _ = self._send_request(process, (True, source), START_TIMEOUT)
                    if failure is not None:
                        return failure, 0.0
                    self._loaded_in = process
                return self._send_request(process, (False, arguments), timeout)
        except WorkerCrashError as error:
            return FunctionFailure(f"Python crashed ({error.exit_status})"), 0.0
        except WorkerError as error:
            return FunctionFailure(f"Python does not start ({error})"), 0.0

    def _send_request(
        self, process: WorkerProcess, request: Any, timeout: float
    ) -> tuple[Any, float]:
        process.send(pickle.dumps(request))
        try:
            reply: tuple[Any, float] = pickle.loads(process.receive(timeout))
        except WorkerTimeoutError:
            location = _request_traceback(process)
            self.supervisor.stop()
            return FunctionFailure(
                f"the call exceeded timeout={timeout:g} s{location}", Status.TIMED_OUT
            ), timeout
        return reply


def get_user_process() -> UserProcess:
    return _get_processes(os.getpid())


@cache
def _get_processes(parent_pid: int) -> UserProcess:
    """Keyed by `parent_pid`, so that a forked child never uses its parent's workers."""
    return UserProcess()


def _request_traceback(process: WorkerProcess) -> str:
    """Return the traceback of a call that timed out, if the worker can still send one."""
    if (reply := process.interrupt()) and isinstance(
        failure := pickle.loads(reply)[0], FunctionFailure
    ):
        return "; it was at\n" + failure.message.removesuffix("KeyboardInterrupt").rstrip()
    return ""


def serve() -> None:
    """Run in the worker: load one function, then call it for each request."""
    requests, replies = open_channel()
    signal.signal(signal.SIGINT, signal.default_int_handler)
    with suppress(EOFError, OSError, KeyboardInterrupt):
        write_message(replies, b"")
        while True:
            loading, request = pickle.loads(read_message(requests))
            started, result = time.process_time(), None
            try:
                if loading:
                    sys.path[:], directory, pickled = request
                    os.chdir(directory)
                    function = pickle.loads(pickled)
                    function.load_code()
                else:
                    result = function(*request)
            except BaseException as error:
                result = FunctionFailure("\n" + describe_failure(error))
            sys.stdout.flush()
            write_message(replies, pickle.dumps((result, time.process_time() - started)))
