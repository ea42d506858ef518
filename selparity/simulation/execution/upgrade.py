"""Refits a sample of replicates that other code stored, before a run adds to them."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from selparity.core.arrays import Ints
from selparity.core.errors import InputError
from selparity.simulation.analysis.comparison import ArmChange, ReplicateComparer
from selparity.simulation.execution.executors import Executor
from selparity.simulation.execution.tasks import FittingTask
from selparity.simulation.planning.missing import find_retryable_rows, get_task_fields
from selparity.simulation.planning.plan import Scenario, Study
from selparity.simulation.storage import rows
from selparity.simulation.storage.chunk import Chunk
from selparity.simulation.storage.store import ResultStore

_NATIVE_SAMPLE_SIZE = 50  # replicates per scenario and method
_OTHER_SAMPLE_SIZE = 3
_MAX_LISTED_METHODS = 20


def verify_stored_replicates(study: Study, store: ResultStore, executor: Executor) -> int:
    """Refit the study's unverified arms, and return the number of fits compared. Writes nothing.

    Arms and metrics that the study no longer lists stay unverified until a run lists them again.
    """
    sources = store.manifest.sources
    metrics = set(store.manifest.study.metrics)
    has_unverified_metric = not metrics.isdisjoint(sources.unverified_metrics)
    unverified = set(sources.unverified_arms)
    changes: list[ArmChange] = []
    for scenario in study.scenarios:
        arms = tuple(
            arm
            for arm in scenario.arms
            if has_unverified_metric or (scenario.id, *arm.key) in unverified
        )
        if arms:
            changes += _refit_sample(study, store, executor, replace(scenario, arms=arms))
            unverified -= {(scenario.id, *arm.key) for arm in arms}
    if moved := [change for change in changes if change.moved]:
        raise InputError(_describe_moved_methods(store, moved))
    sources.unverified_arms = sorted(unverified)
    sources.unverified_metrics = sorted(set(sources.unverified_metrics) - metrics)
    return sum(change.compared for change in changes)


def _refit_sample(
    study: Study, store: ResultStore, executor: Executor, scenario: Scenario
) -> Iterator[ArmChange]:
    changes = {arm.key: ArmChange(scenario.id, *arm.key) for arm in scenario.arms}
    for stored, tasks in _plan_refits(store, scenario):
        futures = [executor.submit_task(task, study.file.timeout) for task in tasks]
        for task, future in zip(tasks, futures, strict=True):
            refitted = Chunk.from_parquet(executor.get_outcome(future).parquet)
            for arm in task.arms:
                before = rows.select_replicates(stored.tables[arm.key], task.reps)
                # A metric that was added to the study later is null until it is computed.
                unfitted_count = int((~rows.match_text(before, "status", "ok")).sum())
                columns = [
                    column
                    for column in scenario.columns
                    if column in before.column_names and before[column].null_count <= unfitted_count
                ]
                design = scenario.design
                comparer = ReplicateComparer(
                    lambda: scenario.design, scenario.seed, arm.spec, columns, len(design.names)
                )
                comparer.compare_rows(changes[arm.key], before, refitted.tables[arm.key])
    yield from changes.values()


def _plan_refits(
    store: ResultStore, scenario: Scenario
) -> Iterator[tuple[Chunk, list[FittingTask]]]:
    """Yield stored blocks, with tasks that sample each arm from the first block that has it."""
    pending = list(scenario.arms)
    for path in store.list_blocks(scenario.id):
        stored = Chunk.from_parquet(str(path))
        tasks: dict[tuple[str, bytes], FittingTask] = {}
        for arm in [arm for arm in pending if arm.key in stored.tables]:
            table = stored.tables[arm.key]
            reps = rows.get_replicate_numbers(table)[~find_retryable_rows(arm, table)]
            if len(reps):
                pending.remove(arm)
                size = _NATIVE_SAMPLE_SIZE if arm.is_native else _OTHER_SAMPLE_SIZE
                sample = _sample_evenly(reps, size)
                empty = FittingTask(**get_task_fields(store, scenario), reps=sample, arms=())
                task = tasks.get(key := (arm.engine.name, sample.tobytes()), empty)
                tasks[key] = replace(task, arms=(*task.arms, arm))
        yield stored, list(tasks.values())
        if not pending:
            return


def _sample_evenly(reps: Ints, size: int) -> Ints:
    return reps[np.linspace(0, len(reps) - 1, min(size, len(reps))).round().astype(np.int64)]


def _describe_moved_methods(store: ResultStore, moved: list[ArmChange]) -> str:
    examples: dict[tuple[str, str], ArmChange] = {}
    for change in moved:
        examples.setdefault((change.method, change.engine), change)
    names = [f"{label} on {engine}" for label, engine in examples]
    details = [
        f"\n  {name}, scenario {change.scenario}: {change.moved} of {change.compared} refits "
        f"differ; replicate {change.first_moved}: {change.cause}"
        for name, change in zip(names, examples.values(), strict=True)
    ]
    remedy = (
        "The manifest is lost, so check that the study and its seed are the ones that were run"
        if store.is_recovered
        else "Install the selparity that manifest.json names, or give those methods new labels"
    )
    return (
        f"cannot add to the results in {store.directory}: refits of stored replicates give other "
        f"results for {', '.join(names)}. Nothing was changed. {remedy}, or choose another --out."
        + "".join(details[:_MAX_LISTED_METHODS])
    )
