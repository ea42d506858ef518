"""Plan tasks for missing results. A task covers replicates of one block with equal work."""

from collections.abc import Callable, Iterator
from itertools import compress, pairwise
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from selparity.core.arrays import Flags, Ints
from selparity.simulation.execution.tasks import FittingTask, ScoringTask, Task
from selparity.simulation.planning.plan import Arm, Key, Scenario
from selparity.simulation.storage import rows
from selparity.simulation.storage.provenance import compute_origin_hash
from selparity.simulation.storage.store import ResultStore

# How the subprocess handles report that a process exited during a fit.
_CRASH_MESSAGE = r"^(R|Python|the worker)\b.*\b(stopped|crashed|died|exited)\b"


def plan_native_fits(store: ResultStore, scenario: Scenario, after: int) -> Iterator[FittingTask]:
    """Plan native fits separately, so that they run and are timed in large batches."""
    arms = [arm for arm in scenario.arms if arm.is_native]
    for reps in _iter_block_replicates(store, scenario, after) if arms else ():
        tables = _read_tables(store, scenario, reps, ["status", "message"])
        fit = [_find_unfitted(arm, tables.get(arm.key), reps) for arm in arms]
        for group_reps, flags in _group_by_flags(reps, fit):
            yield FittingTask(
                **get_task_fields(store, scenario),
                reps=group_reps,
                arms=tuple(compress(arms, flags)),
            )


def plan_other_fits(store: ResultStore, scenario: Scenario, after: int) -> Iterator[FittingTask]:
    """Plan other engines and checks. Steps are not stored, so a check refits both engines."""
    arms = scenario.arms
    last = max(arm.checked if arm.is_native else arm.reps for arm in arms)
    for reps in _iter_block_replicates(store, scenario.with_replicate_count(last), after):
        tables = _read_tables(store, scenario, reps, ["status", "message", "against", "cause"])
        fit = {a.key: _find_unfitted(a, tables.get(a.key), reps) & (not a.is_native) for a in arms}
        check = {arm.key: _find_unchecked(arm, tables.get(arm.key), reps, fit) for arm in arms}
        for arm in arms:
            if arm.checked:
                fit[arm.key] |= check[arm.key]
                fit[arm.reference] |= check[arm.key]
        for group_reps, flags in _group_by_flags(reps, [*fit.values(), *check.values()]):
            yield FittingTask(
                **get_task_fields(store, scenario),
                reps=group_reps,
                arms=tuple(compress(arms, flags)),
                checked=frozenset(compress(check, flags[len(arms) :])),
            )


def plan_metric_tasks(store: ResultStore, scenario: Scenario, after: int) -> Iterator[ScoringTask]:
    columns = [scenario.metrics.list_columns(name)[0] for name in scenario.metrics.names]
    for reps in _iter_block_replicates(store, scenario, after):
        tables = _read_tables(store, scenario, reps, ["status", *columns])
        fitted = {arm.key: np.zeros(len(reps), np.bool_) for arm in scenario.arms}
        is_incomplete = np.zeros(len(reps), np.bool_)
        for arm in scenario.arms:
            if (table := tables.get(arm.key)) is not None:
                has_fit = rows.match_text(table, "status", "ok") & (
                    rows.get_replicate_numbers(table) <= arm.reps
                )
                fitted[arm.key] = _match_replicates(reps, table, has_fit)
                is_incomplete |= _match_replicates(
                    reps, table, has_fit & _find_null_rows(table, columns)
                )
        for group_reps, flags in _group_by_flags(
            reps, [has & is_incomplete for has in fitted.values()]
        ):
            yield ScoringTask(
                **get_task_fields(store, scenario),
                reps=group_reps,
                arms=tuple(compress(scenario.arms, flags)),
                stored=store.get_block_path(scenario.id, int(reps[0])).read_bytes(),
            )


# Each phase plans the replicates past `after`, and completes before the next is planned.
PHASES: tuple[Callable[[ResultStore, Scenario, int], Iterator[Task]], ...] = (
    plan_metric_tasks,
    plan_native_fits,
    plan_other_fits,
)


def _iter_block_replicates(store: ResultStore, scenario: Scenario, after: int) -> Iterator[Ints]:
    size, last = store.get_block_size(scenario.id), scenario.reps
    for start in range(after - after % size, last, size):
        yield np.arange(max(start, after), min(start + size, last)) + 1


def _read_tables(
    store: ResultStore, scenario: Scenario, reps: Ints, columns: list[str]
) -> dict[Key, pa.Table]:
    chunk = store.read_block(scenario.id, int(reps[0]), ["rep", *columns]) if len(reps) else None
    return chunk.tables if chunk else {}


def get_task_fields(store: ResultStore, scenario: Scenario) -> dict[str, Any]:
    manifest = store.manifest
    origin_hash = compute_origin_hash(manifest, scenario.id)
    return {"scenario": scenario, "origin": origin_hash, "versions": manifest.versions}


def find_retryable_rows(arm: Arm, table: pa.Table) -> Flags:
    """Flag the stored fits whose failure may be transient: crashes and timeouts."""
    failed = rows.match_text(table, "status", "failed")
    if not arm.is_r_reference:
        crashed = pc.match_substring_regex(table["message"], _CRASH_MESSAGE)
        failed = failed & crashed.fill_null(False).to_numpy()
    return failed | rows.match_text(table, "status", "timed_out")


def _find_unfitted(arm: Arm, table: pa.Table | None, reps: Ints) -> Flags:
    requested = reps <= arm.reps
    if table is None:
        return requested
    return requested & ~_match_replicates(reps, table, ~find_retryable_rows(arm, table))


def _find_unchecked(arm: Arm, table: pa.Table | None, reps: Ints, fit: dict[Key, Flags]) -> Flags:
    requested = reps <= arm.checked
    if table is None or not arm.checked:
        return requested
    timed_out = pc.starts_with(table["cause"], "timed-out").fill_null(False).to_numpy()
    has_verdict = _match_replicates(
        reps, table, rows.match_text(table, "against", arm.against) & ~timed_out
    )
    return requested & (~has_verdict | fit[arm.key] | fit[arm.reference])


def _match_replicates(reps: Ints, table: pa.Table, mask: Flags) -> Flags:
    return np.isin(reps, rows.get_replicate_numbers(table)[mask])


def _find_null_rows(table: pa.Table, columns: list[str]) -> Flags:
    if not set(columns) <= set(table.column_names):
        return np.ones(len(table), np.bool_)
    return np.asarray(np.any([table[name].is_null().to_numpy() for name in columns], axis=0))


def _group_by_flags(reps: Ints, flags: list[Flags]) -> Iterator[tuple[Ints, Flags]]:
    """Yield the replicates that have each pattern of flags, except the all-false pattern."""
    patterns = np.array(flags)
    changes = np.flatnonzero((patterns[:, 1:] != patterns[:, :-1]).any(axis=0)) + 1
    runs: dict[bytes, list[Ints]] = {}
    for start, stop in pairwise([0, *changes, len(reps)]):
        if start < stop and patterns[:, start].any():
            runs.setdefault(patterns[:, start].tobytes(), []).append(reps[start:stop])
    for pattern, parts in runs.items():
        yield np.concatenate(parts), np.frombuffer(pattern, np.bool_)
