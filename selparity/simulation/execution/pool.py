"""A pool of worker processes. Dask workers use it too, for the same fault handling."""

import threading
import time
from collections.abc import Callable, Hashable
from concurrent.futures import CancelledError
from dataclasses import dataclass
from typing import Any

from selparity.simulation.execution.errors import WorkerError
from selparity.simulation.execution.isolation import run_with_fault_isolation
from selparity.simulation.execution.tasks import Task
from selparity.simulation.execution.worker import Worker

_PREPARE_TIMEOUT = 1800.0  # it may install R, and compile
_IDLE_TIMEOUT = 60.0  # so that a killed client leaves no orphaned workers on a cluster


@dataclass(frozen=True, slots=True)
class TaskOutcome:
    parquet: bytes
    seconds: float  # without starting or preparing workers


class WorkerPool:
    """Thread-safe; each call has exclusive use of one worker."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._workers: set[Worker] = set()
        self._idle: list[Worker] = []
        self._unpreparable: set[Hashable] = set()
        self._closed = False
        self._timer: threading.Timer | None = None

    def start(self, count: int) -> None:
        for worker in [self._acquire_worker() for _ in range(count)]:
            self._release_worker(worker)

    def run_task(self, task: Task, timeout: float | None) -> TaskOutcome:
        """Run a task; one without replicates only prepares a worker."""
        elapsed = [0.0]

        def run_timed(worker: Worker, part: Task, seconds: float) -> bytes:
            start = time.perf_counter()
            content: bytes = worker.call(part.run_to_parquet, seconds)
            elapsed[0] += time.perf_counter() - start
            return content

        def run_attempt(part: Task, seconds: float) -> Any:
            return self._call_prepared_worker(task, lambda worker: run_timed(worker, part, seconds))

        if not len(task.reps):
            return TaskOutcome(self._call_prepared_worker(task, lambda _: b""), 0.0)
        return TaskOutcome(run_with_fault_isolation(task, timeout, run_attempt), elapsed[0])

    def close(self) -> None:
        with self._lock:
            self._closed = True
            workers = list(self._workers)
            if self._timer:
                self._timer.cancel()
        _stop_workers(workers)

    def _call_prepared_worker(self, task: Task, callback: Callable[[Worker], bytes]) -> bytes:
        worker = self._acquire_worker()
        try:
            if task.requirements not in worker.prepared | self._unpreparable:
                try:
                    worker.call(task.prepare_worker, _PREPARE_TIMEOUT)
                    worker.prepared.add(task.requirements)
                except WorkerError:  # if replicate 1 is the cause, isolation reports it
                    self._unpreparable.add(task.requirements)
                    return self._call_prepared_worker(task, callback)
            return callback(worker)
        finally:
            self._release_worker(worker)

    def _acquire_worker(self) -> Worker:
        with self._lock:
            if self._closed:
                raise CancelledError
            while self._idle:
                if (worker := self._idle.pop()).alive:
                    return worker
                self._workers.remove(worker)
                worker.stop()
            worker = Worker()
            self._workers.add(worker)
            return worker

    def _release_worker(self, worker: Worker) -> None:
        with self._lock:
            self._idle.append(worker)
            if self._timer:
                self._timer.cancel()
            if not self._closed:
                self._timer = threading.Timer(_IDLE_TIMEOUT, self._stop_idle_workers)
                self._timer.daemon = True
                self._timer.start()

    def _stop_idle_workers(self) -> None:
        with self._lock:
            _stop_workers(self._idle)


def _stop_workers(workers: list[Worker]) -> None:
    for worker in workers:
        worker.terminate()
    for worker in workers:
        worker.stop()
