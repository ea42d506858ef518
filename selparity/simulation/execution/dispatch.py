"""Split tasks into subtasks, submit them to an executor, and store their results."""

from collections.abc import Callable, Hashable, Iterable
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import replace

from selparity.simulation.execution.executors import Executor
from selparity.simulation.execution.pool import TaskOutcome
from selparity.simulation.execution.tasks import Task
from selparity.simulation.storage.store import ResultStore

# Target duration: amortises the per-task overhead, and bounds the work lost in a crash.
_SUBTASK_SECONDS = 1.5


class Dispatcher:
    """Subtask sizes depend on timing, but results do not depend on those sizes."""

    def __init__(
        self,
        executor: Executor,
        store: ResultStore,
        timeout: float | None,
        on_complete: Callable[[Task], None],
    ) -> None:
        self._executor = executor
        self._store = store
        self._timeout = timeout
        self._on_complete = on_complete
        self._running: dict[Future[TaskOutcome], Task] = {}
        self._prepared: set[Hashable] = set()
        self._rates: dict[Hashable, float] = {}  # replicates per second

    def run(self, tasks: Iterable[Task]) -> None:
        for task in tasks:
            self._prepare_worker(task)
            remaining = task.reps
            while len(remaining):
                while len(self._running) > (slots := self._executor.slots) * 1.25:
                    self._collect_results()
                size = self._choose_batch_size(task, len(remaining), slots)
                subtask, remaining = replace(task, reps=remaining[:size]), remaining[size:]
                self._running[self._executor.submit_task(subtask, self._timeout)] = subtask
        while self._running:
            self._collect_results()

    def _choose_batch_size(self, task: Task, remaining: int, slots: int) -> int:
        """This process merges partial blocks, so subtasks grow with the worker count."""
        seconds = _SUBTASK_SECONDS * min(max(1, slots / 8), 10)
        size = max(1, int(self._rates.get(_get_rate_key(task), 0) * seconds))
        return remaining if 1 < remaining / 2 < size else size

    def _prepare_worker(self, task: Task) -> None:
        """Compile the task's kernels on one worker, so that the others load them from cache."""
        if task.requirements not in self._prepared:
            empty_task = replace(task, reps=task.reps[:0])
            self._running[future := self._executor.submit_task(empty_task, self._timeout)] = (
                empty_task
            )
            while future in self._running:
                self._collect_results()
            self._prepared.add(task.requirements)

    def _collect_results(self) -> None:
        finished = wait(self._running, return_when=FIRST_COMPLETED).done
        blocks: dict[Hashable, list[tuple[Task, bytes]]] = {}
        try:
            for future in sorted(finished, key=_has_failed):
                task, outcome = self._running.pop(future), self._executor.get_outcome(future)
                if len(task.reps):
                    self._rates[_get_rate_key(task)] = len(task.reps) / max(outcome.seconds, 1e-3)
                    path = self._store.get_block_path(task.scenario.id, int(task.reps[0]))
                    blocks.setdefault(path, []).append((task, outcome.parquet))
        finally:
            for results in blocks.values():
                first = results[0][0]
                self._store.append_rows(
                    first.scenario.id, int(first.reps[0]), [p[1] for p in results]
                )
                for task, _ in results:
                    self._on_complete(task)


def _get_rate_key(task: Task) -> Hashable:
    """Return a key shared by tasks with a similar duration per replicate."""
    return task.kind, task.requirements, task.scenario.design.cells


def _has_failed(future: Future[TaskOutcome]) -> bool:
    return future.cancelled() or future.exception() is not None
