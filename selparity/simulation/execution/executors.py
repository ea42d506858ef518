"""Where tasks run: on local cores, on a Dask cluster, or in this process."""

import pickle
import sys
import time
import uuid
from abc import ABC, abstractmethod
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from typing import Any

from threadpoolctl import threadpool_limits

from selparity.core.errors import InputError, SetupError
from selparity.simulation.execution.isolation import run_with_fault_isolation
from selparity.simulation.execution.pool import TaskOutcome, WorkerPool
from selparity.simulation.execution.tasks import Task
from selparity.simulation.execution.worker import serialise_task

_CONNECT_TIMEOUT = 10


class Executor(ABC):
    @property
    @abstractmethod
    def slots(self) -> int:
        """The current maximum number of concurrent tasks."""

    @abstractmethod
    def submit_task(self, task: Task, timeout: float | None) -> Future[TaskOutcome]: ...

    @abstractmethod
    def close(self) -> None:
        """Cancel pending tasks, and terminate the worker processes."""

    def get_outcome(self, future: Future[TaskOutcome]) -> TaskOutcome:
        return future.result()


def make_executor(jobs: int | None, scheduler: Any, max_workers: int) -> Executor:
    """Create an executor; `jobs` defaults to the CPU count, capped at `max_workers`."""
    if scheduler is not None:
        if jobs is not None:
            raise InputError("give jobs or a scheduler, not both: a cluster has its own workers")
        return DaskExecutor(scheduler)
    if jobs is None:
        from joblib import cpu_count  # respects cgroup and affinity limits

        jobs = cpu_count()
    if type(jobs) is not int or jobs < 0:
        raise InputError(f"jobs must be a whole number from 0, not {jobs!r}")
    return LocalExecutor(min(jobs, max_workers)) if jobs else InProcessExecutor()


class InProcessExecutor(Executor):
    """For debuggers and profilers. It has no crash isolation or timeout."""

    slots = 1

    def submit_task(self, task: Task, timeout: float | None) -> Future[TaskOutcome]:
        start, content = time.perf_counter(), b""
        with threadpool_limits(1):
            if len(task.reps):
                content = run_with_fault_isolation(
                    task, timeout, lambda part, _: part.run_to_parquet()
                )
            else:
                task.prepare_worker()
        future: Future[TaskOutcome] = Future()
        future.set_result(TaskOutcome(content, time.perf_counter() - start))
        return future

    def close(self) -> None:
        pass


class LocalExecutor(Executor):
    def __init__(self, jobs: int) -> None:
        self._jobs = jobs
        self._threads = ThreadPoolExecutor(jobs)
        self._pool: WorkerPool | None = None

    @property
    def slots(self) -> int:
        return self._jobs

    def submit_task(self, task: Task, timeout: float | None) -> Future[TaskOutcome]:
        if self._pool is None:
            self._pool = WorkerPool()
            self._pool.start(self._jobs)  # the others load while the first compiles
        return self._threads.submit(self._pool.run_task, task, timeout)

    def close(self) -> None:
        if self._pool:
            self._pool.close()
        self._threads.shutdown(cancel_futures=True)


class DaskExecutor(Executor):
    """Dask runs a dead worker's tasks again elsewhere. Results come back to the client's disk."""

    def __init__(self, scheduler: Any) -> None:
        self._owns_client = isinstance(scheduler, str)
        self._client = _connect_client(scheduler) if self._owns_client else scheduler
        if not hasattr(self._client, "get_executor"):
            raise InputError("scheduler must be an address, or a Client of dask.distributed")
        self._executor = self._client.get_executor(pure=False)
        self._run_id = uuid.uuid4().hex
        if not self._count_threads():
            print("the scheduler has no workers yet; waiting for one", file=sys.stderr)

    @property
    def slots(self) -> int:
        return max(1, self._count_threads())

    def submit_task(self, task: Task, timeout: float | None) -> Future[TaskOutcome]:
        if self._client.status != "running":
            raise _make_cluster_error("the scheduler has gone")
        future: Future[TaskOutcome] = self._executor.submit(
            _run_serialised_task, self._run_id, serialise_task(task), timeout
        )
        return future

    def get_outcome(self, future: Future[TaskOutcome]) -> TaskOutcome:
        from distributed import KilledWorker

        if future.cancelled():
            raise _make_cluster_error("the scheduler has gone, or cancelled a task")
        try:
            return future.result()
        except (KilledWorker, OSError, ImportError) as error:
            raise _make_cluster_error(" ".join(str(error).split())) from None

    def close(self) -> None:
        if self._client.status == "running":
            with suppress(OSError):
                self._executor.shutdown(wait=False)
                self._client.run(_close_pool, self._run_id, on_error="ignore")
        if self._owns_client:
            self._client.close()

    def _count_threads(self) -> int:
        return int(self._client.scheduler_info()["total_threads"])


_pools: dict[str, WorkerPool] = {}  # on a Dask worker, by run


def _run_serialised_task(run_id: str, pickled: bytes, timeout: float | None) -> TaskOutcome:
    """Tasks are sent as bytes, so that the scheduler need not import user code."""
    return _pools.setdefault(run_id, WorkerPool()).run_task(pickle.loads(pickled), timeout)


def _close_pool(run_id: str) -> None:
    _pools.setdefault(run_id, WorkerPool()).close()  # the closed pool rejects late tasks


def _connect_client(address: str) -> Any:
    try:
        from distributed import Client
    except ImportError:
        raise SetupError("a scheduler needs Dask: pip install 'selparity[cluster]'") from None
    try:
        return Client(address, timeout=_CONNECT_TIMEOUT, set_as_default=False)
    except ValueError as error:
        raise InputError(f"{address!r} is not a scheduler's address: {error}") from None
    except OSError:
        raise SetupError(f"no Dask scheduler answers at {address}") from None


def _make_cluster_error(reason: str) -> SetupError:
    return SetupError(
        f"the cluster failed ({reason}); the same command resumes from the stored results"
    )
