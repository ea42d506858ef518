"""Run the pending tasks of a study."""

import os
from collections import Counter
from collections.abc import Iterable
from pathlib import Path

import numpy as np
from rich.console import Console
from rich.progress import (
    BarColumn,
    MofNCompleteColumn,
    Progress,
    TaskID,
    TextColumn,
    TimeRemainingColumn,
)

from selparity.simulation.analysis.columns import ColumnCache
from selparity.simulation.analysis.statistics import (
    Z95,
    compute_mean_and_error,
    compute_median_interval,
)
from selparity.simulation.execution.dispatch import Dispatcher
from selparity.simulation.execution.executors import Executor
from selparity.simulation.execution.tasks import Task
from selparity.simulation.execution.upgrade import verify_stored_replicates
from selparity.simulation.planning.missing import PHASES
from selparity.simulation.planning.plan import Scenario, Study
from selparity.simulation.storage.manifest import PACKAGE
from selparity.simulation.storage.provenance import build_manifest, build_scenario_record
from selparity.simulation.storage.store import DAMAGED, ResultStore

_INITIAL_MODEL_COUNT = 100  # models; each later test of a target has twice as many


def run_study(study: Study, directory: Path, executor: Executor, *, quiet: bool = False) -> None:
    """Compute the results missing from `directory`. The caller must hold its lock."""
    store = ResultStore.open_for_study(directory, build_manifest(study))
    if not study.base.is_relative_to(PACKAGE):
        store.manifest.study.relative_base = os.path.relpath(study.base, directory.resolve())
    with _StudyProgress(quiet) as progress:
        if store.manifest.sources.unverified_arms:
            reason = "manifest.json is lost" if store.is_recovered else "selparity has changed"
            progress.console.print(f"{reason}; refitting a sample of the stored replicates")
        if refit_count := verify_stored_replicates(study, store, executor):
            progress.console.print(f"all {refit_count:,} refits match the stored results")
        for path in store.damaged:
            progress.console.print(
                f"{path} is damaged; moving it to {DAMAGED}/ and fitting it again"
            )
        store.start_run()
        dispatcher = Dispatcher(executor, store, study.file.timeout, progress.record_completion)
        completed_reps = dict.fromkeys((scenario.id for scenario in study.scenarios), 0)
        while stage := _plan_next_stage(study, store, completed_reps):
            for plan_tasks in PHASES:
                if progress.add_pending_tasks(
                    t for s in stage for t in plan_tasks(store, s, completed_reps[s.id])
                ):
                    dispatcher.run(
                        t for s in stage for t in plan_tasks(store, s, completed_reps[s.id])
                    )
            completed_reps.update({scenario.id: scenario.reps for scenario in stage})
    record = store.manifest.study
    record.scenarios = [
        build_scenario_record(s.with_replicate_count(completed_reps[s.id])) for s in study.scenarios
    ]
    record.reps = max(completed_reps.values())
    store.manifest.complete = True
    store.save_manifest()


def _plan_next_stage(
    study: Study, store: ResultStore, completed_reps: dict[str, int]
) -> list[Scenario]:
    """Return the unfinished scenarios, truncated at the next test of `target_mcse`."""
    targets, stage = study.file.target_mcse, []
    for scenario in study.scenarios:
        done = completed_reps[scenario.id]
        if done == scenario.reps or (done and _meets_targets(targets, store, scenario, done)):
            continue
        next_test = 2 * done or _INITIAL_MODEL_COUNT * scenario.design.samples
        stage.append(scenario.with_replicate_count(next_test) if targets else scenario)
    return stage


def _meets_targets(
    targets: dict[str, float], store: ResultStore, scenario: Scenario, reps: int
) -> bool:
    """Test `targets` on the first `reps` replicates of the arms that allow more."""
    record = build_scenario_record(scenario.with_replicate_count(reps))
    extendable_arms = [arm.key for arm in scenario.arms if arm.reps > reps]
    column_cache = ColumnCache(store)
    for metric, target in targets.items():
        for column in scenario.metrics.list_columns(metric):
            values = column_cache.read_column(record, column)
            use_median = metric in scenario.metrics.heavy_tailed
            errors = [
                _compute_mcse(values[key], record.samples, use_median) for key in extendable_arms
            ]
            if np.any(np.array(errors) > target):
                return False
    return True


def _compute_mcse(values: np.ndarray, samples: int, use_median: bool) -> float:
    """Return the standard error of the statistic that the report shows."""
    if not use_median:
        return compute_mean_and_error(values, samples)[1]
    _, low, high = compute_median_interval(values, samples)
    return (high - low) / (2 * Z95)


class _StudyProgress(Progress):
    """A bar on standard error for each kind of work."""

    def __init__(self, quiet: bool) -> None:
        super().__init__(
            TextColumn("{task.description}"),
            BarColumn(),
            MofNCompleteColumn(),
            TimeRemainingColumn(elapsed_when_finished=True),
            console=Console(stderr=True, quiet=quiet, markup=False, soft_wrap=True),
            redirect_stdout=False,
            refresh_per_second=2,
        )
        self._bars: dict[str, TaskID] = {}
        self._totals: Counter[str] = Counter()

    def add_pending_tasks(self, tasks: Iterable[Task]) -> bool:
        """Add the tasks to the totals, and return whether there are any."""
        before = self._totals.total()
        for task in tasks:
            self._totals[task.kind] += len(task.reps)
        for kind, total in self._totals.items():
            if kind not in self._bars:
                self._bars[kind] = self.add_task(kind)
            self.update(self._bars[kind], total=total)
        return self._totals.total() > before

    def record_completion(self, task: Task) -> None:
        self.advance(self._bars[task.kind], len(task.reps))
