"""Two result directories of one study, compared replicate by replicate."""

import os
from collections.abc import Callable, Iterator
from dataclasses import asdict, dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from selparity.core.arrays import Flags
from selparity.core.errors import InputError
from selparity.core.method import MethodSpec
from selparity.core.verdicts import Verdict
from selparity.harness.compare import compare_fits
from selparity.harness.tolerances import DEFAULT_TOLERANCES, FitTolerances
from selparity.simulation.analysis.columns import read_rows
from selparity.simulation.analysis.results import Results
from selparity.simulation.designs import Design
from selparity.simulation.storage import rows
from selparity.simulation.storage.manifest import ArmRecord, ScenarioRecord, as_json

_TRUTH_TOLERANCE = 1e-10
_MAX_LINES = 20


@dataclass(slots=True)
class ArmChange:
    scenario: str
    method: str
    engine: str
    compared: int = 0
    moved: int = 0
    missing: int = 0  # from the second directory
    max_difference: float = 0.0
    first_moved: int | None = None
    cause: str | None = None


@dataclass(frozen=True, slots=True, repr=False)
class DirectoryComparison:
    first: str
    second: str
    arms: list[ArmChange]
    tolerances: FitTolerances = DEFAULT_TOLERANCES

    @property
    def compared(self) -> int:
        return sum(arm.compared for arm in self.arms)

    @property
    def moved(self) -> int:
        return sum(arm.moved for arm in self.arms)

    @property
    def missing(self) -> int:
        return sum(arm.missing for arm in self.arms)

    @property
    def passed(self) -> bool:
        return not (self.moved or self.missing)

    def __bool__(self) -> bool:
        return self.passed

    def to_dict(self) -> dict[str, Any]:
        return {
            "first": self.first,
            "second": self.second,
            "passed": self.passed,
            "rtol": self.tolerances.rtol,
            "tolerances": dict(self.tolerances.by_output),
            "arms": as_json([*map(asdict, self.arms)]),
        }

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame(self.arms)

    def __repr__(self) -> str:
        lines = [line for arm in self.arms for line in _format_change(arm)]
        if len(lines) > _MAX_LINES:
            lines[_MAX_LINES:] = [f"... and {len(lines) - _MAX_LINES:,} more"]
        largest = max(arm.max_difference for arm in self.arms)
        total = (
            f"{self.first} against {self.second}: {self.compared:,} fits compared, {self.moved:,} "
            f"moved, {self.missing:,} missing; the largest difference is {largest:.2g}"
        )
        if arguments := self.tolerances.list_arguments():
            total += "; with " + " ".join(f"--{name} {value}" for name, value in arguments)
        return "\n".join([*lines, total])


def compare_result_directories(
    first: str | os.PathLike[str],
    second: str | os.PathLike[str],
    tolerances: FitTolerances = DEFAULT_TOLERANCES,
) -> DirectoryComparison:
    """Report the fits of `first` that differ in `second`, or are missing from it.

    A fit has moved if its status or terms have changed, or a value by more than a verdict's bound.
    """
    old, new = Results(first), Results(second)
    if old.folder.samefile(new.folder):
        raise InputError(f"{old.folder} is on both sides; give two result directories")
    if not old.complete:
        raise InputError(f"the run in {old.folder} did not finish; run it again to complete it")
    if old.seed != new.seed:
        raise InputError(f"the directories have the seeds {old.seed} and {new.seed}, so other data")
    arms = [
        change
        for scenario in old.scenarios.values()
        for change in _compare_scenario(old, new, scenario, tolerances)
    ]
    comparison = DirectoryComparison(str(old.folder), str(new.folder), arms, tolerances)
    if not comparison.compared:
        raise InputError("the directories share no replicate of any scenario and method")
    return comparison


def _compare_scenario(
    old: Results, new: Results, scenario: ScenarioRecord, tolerances: FitTolerances
) -> list[ArmChange]:
    changes = {arm.key: ArmChange(scenario.id, *arm.key, missing=arm.reps) for arm in scenario.arms}
    if (other := new.scenarios.get(scenario.id)) is None:
        return list(changes.values())
    if other.names != scenario.names or _get_design_parameters(other) != _get_design_parameters(
        scenario
    ):
        raise InputError(f"scenario {scenario.id} has another design in each directory")
    matching_arms = {arm.key: _find_matching_arm(arm, scenario, other) for arm in scenario.arms}
    columns = [column for column in scenario.columns if column in other.columns]
    design = cache(lambda: _load_design(new, old, scenario.id))
    read_new = lru_cache(2)(lambda first: new.store.read_block(scenario.id, first))
    size = new.store.get_block_size(scenario.id)
    for arm, old_rows, _ in read_rows(old.store, scenario, None):
        if (matching_arm := matching_arms[arm.key]) is None:
            continue
        comparer = ReplicateComparer(
            design, old.seed, old.get_spec(arm.label), columns, len(scenario.names), tolerances
        )
        reps = rows.get_replicate_numbers(old_rows)
        for first in np.unique(reps - (reps - 1) % size).tolist():
            if (block := read_new(first)) and (
                new_rows := block.tables.get(matching_arm.key)
            ) is not None:
                shared = np.intersect1d(
                    reps[reps <= matching_arm.reps], rows.get_replicate_numbers(new_rows)
                )
                comparer.compare_rows(
                    changes[arm.key],
                    rows.select_replicates(old_rows, shared),
                    rows.select_replicates(new_rows, shared),
                )
    return list(changes.values())


def _get_design_parameters(scenario: ScenarioRecord) -> dict[str, object]:
    """A table may have moved, and a user's design may have been rewritten to no effect."""
    return {key: value for key, value in scenario.parameters.items() if key != "data"}


def _find_matching_arm(
    arm: ArmRecord, scenario: ScenarioRecord, other: ScenarioRecord
) -> ArmRecord | None:
    """Return the same arm, or else the same method on a single replacement engine."""
    known = {each.key for each in scenario.arms}
    references = {(each.label, each.against) for each in (*scenario.arms, *other.arms)}
    same = [each for each in other.arms if each.key == arm.key]
    if not same and arm.key not in references:
        same = [a for a in other.arms if a.label == arm.label and a.key not in known | references]
    return same[0] if len(same) == 1 else None


def _load_design(new: Results, old: Results, scenario: str) -> Design:
    try:
        return new.make_design(scenario)
    except InputError:
        return old.make_design(scenario)


@dataclass(frozen=True, slots=True)
class ReplicateComparer:
    design: Callable[[], Design]
    seed: int
    spec: MethodSpec
    columns: list[str]
    width: int
    tolerances: FitTolerances = DEFAULT_TOLERANCES

    def compare_rows(self, change: ArmChange, old_rows: pa.Table, new_rows: pa.Table) -> None:
        """Compare stored rows. The data, which set the scale, are drawn only if rows differ."""
        change.compared += len(old_rows)
        change.missing -= len(old_rows)
        changed = (
            self._find_changed_rows(old_rows, new_rows) if len(old_rows) else np.zeros(0, np.bool_)
        )
        if not changed.any():
            return
        old_rows, new_rows = old_rows.filter(changed), new_rows.filter(changed)
        reps = rows.get_replicate_numbers(old_rows)
        truth, new_truth = (
            rows.to_array(side, "truth", self.width) for side in (old_rows, new_rows)
        )
        verdicts = compare_fits(
            self.design().draw(self.seed, reps).batch,
            self.spec,
            rows.read_fits(new_rows, self.width),
            rows.read_fits(old_rows, self.width),
            metrics={
                c: (rows.to_array(new_rows, c), rows.to_array(old_rows, c)) for c in self.columns
            },
            same_data=np.isclose(truth, new_truth, _TRUTH_TOLERANCE, 0, equal_nan=True).all(axis=1),
            diagnose=False,
            tolerances=self.tolerances,
        )
        moved = np.flatnonzero(~np.isin(verdicts.verdict, (Verdict.AGREE, Verdict.REFUSED)))
        change.moved += len(moved)
        largest = np.fmax.reduce(verdicts.max_difference, initial=change.max_difference)
        change.max_difference = float(largest)
        if len(moved) and change.cause is None:
            change.first_moved = int(reps[moved[0]])
            diagnosis = verdicts.diagnoses[moved[0]]
            change.cause = diagnosis.location if diagnosis.code == "unknown" else str(diagnosis)

    def _find_changed_rows(self, old_rows: pa.Table, new_rows: pa.Table) -> Flags:
        changed = rows.get_statuses(old_rows) != rows.get_statuses(new_rows)
        fit_columns = {name for name in old_rows.column_names if name.startswith(rows.FIT)}
        shared = fit_columns.intersection(new_rows.column_names) - {rows.CLASSES}
        if rows.read_classes(old_rows) != rows.read_classes(new_rows):
            return np.ones(len(old_rows), np.bool_)
        for column in ("intercept", "coefficients", "truth", *self.columns, *shared):
            a, b = (np.atleast_2d(rows.to_array(side, column).T) for side in (old_rows, new_rows))
            if a.shape != b.shape:
                return np.ones(len(old_rows), np.bool_)
            changed |= ((a != b) & ~(np.isnan(a) & np.isnan(b))).any(axis=0)
        return np.asarray(changed)


def _format_change(arm: ArmChange) -> Iterator[str]:
    location = f"{arm.method} on {arm.engine}, scenario {arm.scenario}"
    if arm.moved:
        yield (
            f"{location}: {arm.moved:,} of {arm.compared:,} moved, "
            f"by up to {arm.max_difference:.2g}; "
            f"replicate {arm.first_moved}: {arm.cause}"
        )
    if arm.missing:
        yield f"{location}: {arm.missing:,} missing from the second directory"
