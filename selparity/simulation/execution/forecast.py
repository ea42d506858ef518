"""Estimate a study's run time and disk usage from a short pilot run."""

from collections import Counter, defaultdict
from collections.abc import Hashable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from selparity.simulation.execution.executors import Executor
from selparity.simulation.execution.tasks import FittingTask, Task
from selparity.simulation.planning.missing import PHASES
from selparity.simulation.planning.plan import Scenario, Study
from selparity.simulation.storage.provenance import build_manifest
from selparity.simulation.storage.store import ResultStore

Work = tuple[str, Hashable]  # a task's kind and requirements

_PILOT_SECONDS = 0.25


@dataclass(frozen=True, slots=True)
class ScenarioForecast:
    id: str
    methods: int
    reps: int
    checked: int
    missing: int  # replicates with missing results
    seconds: float  # on one core
    bytes: float


@dataclass(frozen=True, slots=True, repr=False)
class Forecast:
    """With a target Monte Carlo error, the figures are for the most replicates allowed."""

    scenarios: list[ScenarioForecast]
    workers: int
    at_most: bool

    @property
    def seconds(self) -> float:
        return sum(scenario.seconds for scenario in self.scenarios) / self.workers

    @property
    def bytes(self) -> float:
        return sum(scenario.bytes for scenario in self.scenarios)


def estimate_study_cost(study: Study, directory: Path, executor: Executor) -> Forecast:
    """Time a few replicates of each kind of pending task. Nothing is written."""
    store = ResultStore.open_for_study(directory, build_manifest(study))
    examples: dict[Work, dict[int, Task]] = defaultdict(dict)  # by size of replicate
    counts = [_count_work(store, scenario, examples) for scenario in study.scenarios]
    pilots = {work: _run_pilots(tasks, executor, study) for work, tasks in examples.items()}
    rows = []
    for scenario, (work_counts, missing) in zip(study.scenarios, counts, strict=True):
        cost = np.zeros(2)
        for work, count in work_counts.items():
            sizes, *per_replicate = pilots[work].T
            cost += [count * np.interp(scenario.design.cells, sizes, v) for v in per_replicate]
        arms = scenario.arms
        size = len({arm.label for arm in arms}), scenario.reps, max(arm.checked for arm in arms)
        rows.append(ScenarioForecast(scenario.id, *size, missing, *cost.tolist()))
    return Forecast(rows, executor.slots, bool(study.file.target_mcse))


def _count_work(
    store: ResultStore, scenario: Scenario, examples: dict[Work, dict[int, Task]]
) -> tuple[Counter[Work], int]:
    """Count pending replicates by kind and in total; put the largest tasks in `examples`."""
    work_counts, missing = Counter[Work](), np.zeros(scenario.reps, np.bool_)
    for task in (task for phase in PHASES for task in phase(store, scenario, 0)):
        work, cells = (task.kind, task.requirements), scenario.design.cells
        work_counts[work] += len(task.reps)
        missing[task.reps - 1] = True
        if len(task.reps) > len(examples[work].setdefault(cells, task).reps):
            examples[work][cells] = task
    return work_counts, int(missing.sum())


def _run_pilots(tasks: dict[int, Task], executor: Executor, study: Study) -> np.ndarray:
    """Return size, seconds and bytes for the smallest, middle and largest kind of replicate."""
    sizes = sorted(tasks)
    pilot_sizes = sorted({sizes[0], sizes[len(sizes) // 2], sizes[-1]})
    return np.array(
        [(size, *_time_pilot(tasks[size], executor, study.file.timeout)) for size in pilot_sizes]
    )


def _time_pilot(task: Task, executor: Executor, timeout: float | None) -> tuple[float, float]:
    """Return the seconds and bytes per replicate. The first run, which loads code, is not timed."""
    new_fraction = len(task.new_arms) / len(task.arms) if isinstance(task, FittingTask) else 0.0

    def run_replicates(count: int) -> tuple[float, float]:
        outcome = executor.get_outcome(
            executor.submit_task(replace(task, reps=task.reps[:count]), timeout)
        )
        return outcome.seconds, len(outcome.parquet) * new_fraction

    seconds, overhead = run_replicates(1)
    count, size = 1, overhead
    while count < len(task.reps) and seconds < _PILOT_SECONDS * (1 if count > 1 else 20):
        count = min(len(task.reps), max(2 * count, int(2 * count * _PILOT_SECONDS / seconds)))
        seconds, size = run_replicates(count)
    return seconds / count, (size - overhead) / (count - 1) if count > 1 else size
