"""Isolate a crash or timeout to one replicate and arm, and keep the other results."""

from collections.abc import Callable
from dataclasses import replace

from selparity.core.errors import InputError
from selparity.simulation.execution.errors import WorkerError
from selparity.simulation.execution.tasks import FittingTask, Task
from selparity.simulation.storage.chunk import Chunk

# Runs a task with a timeout in seconds, restarting the worker if needed, or raises WorkerError.
Attempt = Callable[[Task, float], bytes]

_DEFAULT_TIMEOUT = 3600.0
_ENGINE_TIMEOUT_MARGIN = 120.0  # for an engine's start-up and its own timeout handling
_MAX_BATCH_TIMEOUT = 300.0  # batches take seconds; a spurious timeout only causes a retry
_TIMEOUT_MARGIN = 2.0


def run_with_fault_isolation(task: Task, timeout: float | None, run_attempt: Attempt) -> bytes:
    """Return a task's rows, with the fits that crash or hang recorded as such."""
    timeout = timeout or _DEFAULT_TIMEOUT
    if len(task.reps) == 1:
        return _run_single_replicate(task, timeout, run_attempt)
    try:
        return run_attempt(
            task, min(_MAX_BATCH_TIMEOUT, _compute_timeout(task, timeout) + _TIMEOUT_MARGIN)
        )
    except WorkerError:
        subtasks = (replace(task, reps=reps) for reps in task.reps[:, None])
        parts = [
            Chunk.from_parquet(_run_single_replicate(subtask, timeout, run_attempt))
            for subtask in subtasks
        ]
        return Chunk.merge_chunks(parts).to_parquet()


def _compute_timeout(task: Task, timeout: float) -> float:
    return timeout if all(arm.is_native for arm in task.arms) else timeout + _ENGINE_TIMEOUT_MARGIN


def _run_single_replicate(task: Task, timeout: float, run_attempt: Attempt) -> bytes:
    try:
        return run_attempt(task, _compute_timeout(task, timeout))
    except WorkerError:
        pass  # the worker may have been killed externally, or only the total time was too long
    try:
        if isinstance(task, FittingTask):
            task = _identify_failing_methods(task, timeout, run_attempt)
        return run_attempt(task, _compute_timeout(task, timeout) * len(task.arms) + _TIMEOUT_MARGIN)
    except WorkerError as fault:
        if isinstance(task, FittingTask):
            return task.build_failed_rows(fault).to_parquet()
        location = f"replicate {task.reps[0]} of scenario {task.scenario.id}"
        raise InputError(f"the metrics of {location} cannot be computed: {fault.message}") from None


def _identify_failing_methods(
    task: FittingTask, timeout: float, run_attempt: Attempt
) -> FittingTask:
    """Draw the replicate alone, which may raise, and then try each arm alone."""
    run_attempt(replace(task, arms=(), checked=frozenset()), timeout)
    faults = {}
    for arm in task.arms:
        single_arm_task = replace(task, arms=(arm,), checked=frozenset())
        try:
            run_attempt(single_arm_task, _compute_timeout(single_arm_task, timeout))
        except WorkerError as fault:
            faults[arm.key] = fault
    return replace(task, faults=faults)
