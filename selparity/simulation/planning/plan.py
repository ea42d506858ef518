"""A resolved study: its scenarios, methods, engines and replicate counts."""

from __future__ import annotations

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from selparity.adapters.engine import Engine
from selparity.core.method import MethodSpec
from selparity.simulation.designs import Design
from selparity.simulation.metrics import MetricSet
from selparity.simulation.planning.study_file import StudyFile

Key = tuple[str, str]  # a method's label and an engine's name


@dataclass(frozen=True, slots=True, eq=False)
class Arm:
    """One method on one engine. Its first `checked` replicates are compared with `against`."""

    label: str
    spec: MethodSpec
    engine: Engine
    reps: int
    checked: int = 0
    against: str = ""

    @property
    def key(self) -> Key:
        return self.label, self.engine.name

    @property
    def is_native(self) -> bool:
        """Other engines fit in a process of their own, to which they apply the timeout."""
        return self.engine.name == "native"

    @property
    def is_r_reference(self) -> bool:
        return self.engine.name.partition(":")[0] in ("r", "r-default")

    @property
    def reference(self) -> Key:
        return self.label, self.against


@dataclass(frozen=True, slots=True, eq=False)
class Scenario:
    id: str
    table: dict[str, Any]  # the [design] table, with the scenario's overrides
    design: Design
    metrics: MetricSet
    arms: tuple[Arm, ...]
    seed: int
    unsupported: tuple[Key, ...] = ()  # methods that one of the study's engines cannot fit

    @property
    def reps(self) -> int:
        return max(arm.reps for arm in self.arms)

    @property
    def columns(self) -> list[str]:
        return [column for name in self.metrics.names for column in self.metrics.list_columns(name)]

    def with_replicate_count(self, reps: int) -> Scenario:
        arms = (replace(a, reps=min(a.reps, reps), checked=min(a.checked, reps)) for a in self.arms)
        return replace(self, arms=tuple(arms))


@dataclass(frozen=True, slots=True, eq=False)
class Study:
    name: str
    file: StudyFile
    base: Path  # the base directory of relative paths
    command: str  # repeats the run
    scenarios: tuple[Scenario, ...]
    methods: tuple[Arm, ...]  # as listed in the file, without reference arms

    @property
    def replicates(self) -> int:
        return sum(scenario.reps for scenario in self.scenarios)

    @property
    def engines(self) -> dict[str, Engine]:
        return {a.engine.name: a.engine for scenario in self.scenarios for a in scenario.arms}
