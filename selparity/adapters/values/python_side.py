"""A Python function as a side, under this interpreter or another."""

from __future__ import annotations

import os
import pickle
import time
from functools import partial
from pathlib import Path
from typing import Any

import cloudpickle

from selparity.adapters.values.pickling import pickle_portably
from selparity.adapters.values.side import Case, Side
from selparity.core.errors import InputError
from selparity.core.values import CallResult
from selparity.runtime.supervisor import (
    START_TIMEOUT,
    WorkerCommand,
    WorkerProcess,
    build_python_command,
)

_WORKER_MODULE = "selparity.adapters.values.python_worker"
# Makes this package importable, but none of the libraries that are installed beside it.
_BOOTSTRAP = f"""
import sys, types
del sys.path[0]
assert sys.version_info >= (3, 9), "Python 3.9 or later is required"
sys.dont_write_bytecode = True
sys.modules["selparity"] = types.ModuleType("selparity")
sys.modules["selparity"].__path__ = [sys.argv.pop()]
from {_WORKER_MODULE} import serve
serve()
"""


class PythonSide(Side):
    """`source` tells the worker's `_load_function` where the function is."""

    def __init__(self, label: str, source: dict[str, Any], interpreter: str | None = None) -> None:
        source = {**source, "is_foreign": interpreter is not None}
        super().__init__(label, source, partial(_build_command, interpreter))
        self._pickle_case = pickle_portably if interpreter else cloudpickle.dumps

    def _load_function(self, process: WorkerProcess) -> None:
        process.send(pickle_portably(("load", self._source)))
        if traceback := pickle.loads(process.receive(START_TIMEOUT)):
            raise InputError(f"cannot load {self.label}: {traceback}")

    def _request_versions(self, process: WorkerProcess) -> dict[str, str]:
        process.send(pickle_portably(("versions", None)))
        return dict(pickle.loads(process.receive(START_TIMEOUT)))

    def _encode_case(self, name: str, case: Case) -> bytes:
        # One pickle for each case, so that a function which modifies an argument affects no other.
        try:
            return bytes(self._pickle_case(dict(case)))
        except Exception as error:
            raise InputError(f"case {name!r} cannot be sent to {self.label}: {error}") from None

    def _send_batch(self, process: WorkerProcess, cases: list[bytes], seed: int) -> None:
        process.send(pickle_portably(("run", (cases, seed))))

    def _receive_result(self, process: WorkerProcess, seed: int, timeout: float) -> CallResult:
        stream = None
        while True:
            started = time.monotonic()
            message = pickle.loads(process.receive(timeout))
            if isinstance(message, CallResult):
                return message
            timeout -= time.monotonic() - started
            from selparity.rng.stream import RandomStream

            stream = RandomStream(seed) if stream is None else stream
            process.send(pickle_portably(_draw_from_stream(stream, *message)))

    def _request_traceback(self, process: WorkerProcess) -> str:
        reply = process.interrupt()
        if reply and isinstance(result := pickle.loads(reply), CallResult):
            return f"\n{result.message.removesuffix('KeyboardInterrupt')}".rstrip()
        return ""


def _draw_from_stream(stream: Any, method: str, arguments: Any, keywords: Any) -> Any:
    try:
        return getattr(stream, method)(*arguments, **keywords)
    except (AttributeError, TypeError, ValueError) as error:
        return error


def _build_command(interpreter: str | None) -> WorkerCommand:
    if interpreter is None:
        return build_python_command(_WORKER_MODULE)
    package = str(Path(__file__).parents[2])
    return WorkerCommand(
        [interpreter, "-E", "-c", _BOOTSTRAP, package], os.environ, capture_output=True
    )
