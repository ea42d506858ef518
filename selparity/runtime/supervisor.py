"""The subprocess supervisor: start, call, timeout, restart and parent death.

Process pools such as loky and pebble start only the current interpreter, whereas these workers
also run R or another Python. A worker speaks the protocol of `channel`, and sends one message
when it is ready.
"""

from __future__ import annotations

import os
import queue
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from typing import IO

from selparity.runtime import watchdog
from selparity.runtime.channel import HANDSHAKE, read_message, write_message

START_TIMEOUT = 600.0
_EXIT_TIMEOUT = 1.0
_POLL_INTERVAL = 0.5
_LOG_TAIL_BYTES = 300


class WorkerError(Exception):
    """A worker returned no reply."""


class WorkerStartError(WorkerError):
    """A worker could not be started, or did not report that it is ready."""


class WorkerTimeoutError(WorkerError):
    def __init__(self, timeout: float) -> None:
        super().__init__(f"exceeded timeout={timeout:g} s")


class WorkerCrashError(WorkerError):
    def __init__(self, exit_code: int, log_tail: str) -> None:
        self.log_tail = log_tail
        self.exit_status = (
            signal.strsignal(-exit_code) if exit_code < 0 else f"exit code {exit_code}"
        )
        self.exit_code = exit_code
        super().__init__(f"{self.exit_status}: {log_tail}" if log_tail else self.exit_status)


@dataclass(frozen=True, slots=True)
class WorkerCommand:
    arguments: Sequence[str]
    environment: Mapping[str, str]
    capture_output: bool = False  # if False, the worker prints to this process's stderr
    temporary_directory: str | None = None  # removed when the worker stops


def build_python_command(module: str, **environment: str) -> WorkerCommand:
    """Return the command that calls `module.serve()` with this interpreter and `sys.path`."""
    search_path = os.pathsep.join(map(os.path.abspath, sys.path))
    return WorkerCommand(
        [sys.executable, "-Pc", f"from {module} import serve; serve()"],
        {**os.environ, **environment, "PYTHONPATH": search_path},
    )


class WorkerProcess:
    """One subprocess. One thread exchanges messages with it; any thread may stop it."""

    def __init__(self, command: WorkerCommand) -> None:
        self._directories = [command.temporary_directory] if command.temporary_directory else []
        self._log = tempfile.TemporaryFile() if command.capture_output else None  # noqa: SIM115
        self._stop_lock = threading.Lock()
        self._replies: queue.SimpleQueue[bytes | None] = queue.SimpleQueue()
        try:
            self._process = subprocess.Popen(
                command.arguments,
                env=command.environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._log,
                process_group=0,  # Ctrl-C reaches only the parent, which then stops the worker
            )
        except OSError as error:
            self._release_files()
            raise WorkerStartError(str(error)) from None
        self._watchdog = subprocess.Popen(
            [sys.executable, "-I", watchdog.__file__, str(self._process.pid), *self._directories],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        assert self._process.stdin is not None
        self._requests = self._process.stdin
        threading.Thread(
            target=self._read_replies, args=[self._process.stdout], daemon=True
        ).start()

    def is_alive(self) -> bool:
        return self._process.poll() is None

    def send(self, request: bytes) -> None:
        if self._log:
            self._log.seek(0)
            self._log.truncate()
        with suppress(OSError, ValueError):  # the worker has exited, which `receive` reports
            write_message(self._requests, request)

    def receive(self, timeout: float | None) -> bytes:
        """Return the next message, or raise WorkerTimeoutError or WorkerCrashError."""
        remaining = float("inf") if timeout is None else timeout
        while remaining > 0:
            # A forked child of the worker can keep the pipe open after the worker has exited.
            was_alive = self.is_alive()
            try:
                reply = self._replies.get(timeout=min(remaining, _POLL_INTERVAL))
            except queue.Empty:
                remaining -= _POLL_INTERVAL
                if was_alive:
                    continue
                reply = None
            if reply is None:
                raise WorkerCrashError(self._wait_for_exit(_EXIT_TIMEOUT), self._read_log_tail())
            return reply
        raise WorkerTimeoutError(timeout or 0.0)

    def interrupt(self) -> bytes | None:
        """Send SIGINT, and return the worker's reply to it if there is one."""
        with suppress(WorkerError, ValueError):
            self._process.send_signal(signal.SIGINT)
            return self.receive(_EXIT_TIMEOUT)
        return None

    def terminate(self) -> None:
        """Ask the worker to exit, without waiting."""
        self._process.terminate()

    def stop(self, grace_period: float = 0.0) -> None:
        """Kill the worker and its descendants, after at most `grace_period` seconds."""
        with self._stop_lock:
            if self._watchdog.returncode is not None:
                return
            if grace_period:
                self.terminate()
                self._wait_for_exit(grace_period)
            watchdog.kill_process_tree(self._process.pid)
            self._process.wait()
            self._watchdog.kill()
            self._watchdog.communicate()
            with suppress(OSError):
                self._requests.close()
            self._release_files()

    def _read_replies(self, stream: IO[bytes]) -> None:
        try:
            with stream, suppress(EOFError, OSError):
                # An interpreter's start-up files may print before the worker redirects stdout.
                if any(line.endswith(HANDSHAKE) for line in stream):
                    while True:
                        self._replies.put(read_message(stream))
        finally:
            self._replies.put(None)

    def _wait_for_exit(self, timeout: float) -> int:
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(timeout)
        return self._process.returncode or 0

    def _read_log_tail(self) -> str:
        if not self._log or self._log.closed:
            return ""
        self._log.seek(max(0, self._log.seek(0, os.SEEK_END) - _LOG_TAIL_BYTES))
        return " ".join(self._log.read().decode(errors="replace").split())

    def _release_files(self) -> None:
        if self._log:
            self._log.close()
        for directory in self._directories:
            shutil.rmtree(directory, ignore_errors=True)


class Supervisor:
    """Starts a worker on first use, and replaces it after a crash, timeout or interrupt."""

    def __init__(self, build_command: Callable[[], WorkerCommand]) -> None:
        self._build_command = build_command
        self._lock = threading.Lock()
        self._process: WorkerProcess | None = None

    @contextmanager
    def acquire_worker(self) -> Iterator[WorkerProcess]:
        """Give one thread a ready worker.

        Any exception in the block stops the worker, so that a late reply cannot be taken for the
        reply to the next request.
        """
        with self._lock:
            try:
                yield self._ensure_started()
            except BaseException:
                self.stop()
                raise

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            process.stop()

    def _ensure_started(self) -> WorkerProcess:
        if self._process is not None and self._process.is_alive():
            return self._process
        self.stop()
        process = self._process = WorkerProcess(self._build_command())
        try:
            process.receive(START_TIMEOUT)
        except WorkerError as error:
            raise WorkerStartError(str(error)) from None
        return process
