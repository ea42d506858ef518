"""What Python and R sides have in common: batches of cases, timeouts and restarts."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from itertools import islice
from typing import Any

from selparity.core.errors import InputError, SetupError
from selparity.core.values import CallResult
from selparity.runtime.supervisor import (
    Supervisor,
    WorkerCommand,
    WorkerCrashError,
    WorkerError,
    WorkerProcess,
    WorkerStartError,
    WorkerTimeoutError,
)

Case = Mapping[str, Any]

_MAX_BATCH_CASES = 256
_MAX_BATCH_BYTES = 1 << 22


class Side(ABC):
    """One function, in a subprocess of its own."""

    def __init__(
        self, label: str, source: dict[str, Any], build_command: Callable[[], WorkerCommand]
    ) -> None:
        self.label = label
        self._source = source
        self._supervisor = Supervisor(build_command)
        self._loaded_in: WorkerProcess | None = None

    def load(self) -> WorkerProcess:
        """Start the worker and load the function, unless that is already done."""
        try:
            with self._supervisor.acquire_worker() as process:
                if process is not self._loaded_in:
                    self._load_function(process)
                    self._loaded_in = process
                return process
        except WorkerStartError as error:
            raise SetupError(f"the worker for {self.label} does not start ({error})") from None
        except WorkerError as error:
            raise InputError(f"cannot load {self.label}: its worker stopped ({error})") from None

    def run_cases(
        self, cases: Mapping[str, Case], *, seed: int, timeout: float
    ) -> Iterator[CallResult]:
        """Yield each case's result. A crash or a timeout fails only the case that caused it."""
        self.load()
        encoded = (self._encode_case(name, case) for name, case in cases.items())
        pending: deque[bytes] = deque()
        try:
            while _fill_batch(pending, encoded):
                yield from self._run_batch(pending, seed, timeout)
        finally:
            if pending:  # their late replies must not be taken for those of other cases
                self.close()

    def select_function(self, label: str, name: str) -> None:
        """Call another function of the same file from now on, in the same process."""
        self.label, self._source["name"], self._loaded_in = label, name, None

    def get_versions(self) -> dict[str, str]:
        """Return the versions of the language and of the libraries that the worker has loaded."""
        self.load()
        with suppress(WorkerError), self._supervisor.acquire_worker() as process:
            return self._request_versions(process)
        return {}

    def close(self) -> None:
        self._supervisor.stop()

    def _run_batch(self, pending: deque[bytes], seed: int, timeout: float) -> Iterator[CallResult]:
        process = self.load()
        self._send_batch(process, list(pending), seed)
        while pending:
            try:
                result = self._receive_result(process, seed, timeout)
            except (WorkerTimeoutError, WorkerCrashError) as error:
                if isinstance(error, WorkerCrashError):
                    message = f"crashed ({error})"
                else:
                    message = f"exceeded timeout={timeout:g} s{self._request_traceback(process)}"
                self.close()
                pending.popleft()
                is_timeout = isinstance(error, WorkerTimeoutError)
                yield CallResult("failed", message=message, is_timeout=is_timeout)
                return
            pending.popleft()
            yield result

    def _request_traceback(self, process: WorkerProcess) -> str:
        return ""

    @abstractmethod
    def _load_function(self, process: WorkerProcess) -> None: ...

    @abstractmethod
    def _request_versions(self, process: WorkerProcess) -> dict[str, str]: ...

    @abstractmethod
    def _encode_case(self, name: str, case: Case) -> bytes: ...

    @abstractmethod
    def _send_batch(self, process: WorkerProcess, cases: list[bytes], seed: int) -> None: ...

    @abstractmethod
    def _receive_result(self, process: WorkerProcess, seed: int, timeout: float) -> CallResult: ...


def _fill_batch(pending: deque[bytes], encoded: Iterator[bytes]) -> bool:
    size = sum(map(len, pending))
    for case in islice(encoded, _MAX_BATCH_CASES - len(pending)):
        pending.append(case)
        size += len(case)
        if size > _MAX_BATCH_BYTES:
            break
    return bool(pending)
