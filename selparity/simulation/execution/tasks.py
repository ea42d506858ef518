"""Self-contained tasks that run on workers and return result rows."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa

from selparity.adapters.engine import Engine
from selparity.core.arrays import Flags, Floats, Ints
from selparity.core.causes import Diagnosis
from selparity.core.concatenate import concatenate_fits
from selparity.core.errors import InputError, SelparityError, SetupError
from selparity.core.fits import Fits, Status
from selparity.core.method import MethodSpec
from selparity.core.verdicts import Verdict, Verdicts
from selparity.harness.compare import compare_fits
from selparity.runtime.user_code.loader import format_user_error
from selparity.simulation.designs import Draw
from selparity.simulation.execution.errors import WorkerError
from selparity.simulation.planning.plan import Arm, Key, Scenario
from selparity.simulation.r_draws import draw_replicates_in_r
from selparity.simulation.seeds import derive_replicate_seeds
from selparity.simulation.storage import rows
from selparity.simulation.storage.chunk import Chunk
from selparity.simulation.storage.provenance import compute_code_hash, describe_version_change

_FAILURE_STATUSES = (Status.FAILED, Status.TIMED_OUT)


@dataclass(frozen=True, slots=True, eq=False)
class _ScoredFits:
    fits: Fits
    metrics: Mapping[str, Floats]
    same_data: Flags | None = None  # where R drew the same replicates from their seeds


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class Task(ABC):
    scenario: Scenario
    origin: str
    versions: Mapping[str, Mapping[str, str]]  # the manifest's, which a worker's must match
    reps: Ints
    arms: tuple[Arm, ...]

    @property
    def requirements(self) -> Hashable:
        """Tasks with equal requirements share one call of `prepare_worker`."""
        design = self.scenario.design
        return design.kind, design.family.name, frozenset(arm.key for arm in self.arms)

    @property
    @abstractmethod
    def kind(self) -> str:
        """The progress bar that counts its replicates."""

    def prepare_worker(self) -> None:
        """Verify the worker's code hash, and load its kernels before any timing starts."""
        if compute_code_hash() != self.versions["selparity"]["code"]:
            raise SetupError("a worker has a different selparity version; install the same one")
        for name, engine in {arm.engine.name: arm.engine for arm in self.arms}.items():
            if change := describe_version_change(self.versions[name], engine.get_versions()):
                raise SetupError(f"a worker has another {name} engine than this: {change}")
        draw = self.scenario.design.draw(self.scenario.seed, np.ones(1, np.int64))
        metrics = self.scenario.metrics
        for code in metrics.users.values():
            _ = code.target
        for fits in _fit_arms(draw, [arm for arm in self.arms if arm.is_native]).values():
            metrics.compute_columns(
                fits, draw, [n for n in metrics.names if n not in metrics.users]
            )

    @abstractmethod
    def run(self) -> Chunk: ...

    def run_to_parquet(self) -> bytes:
        """Run the task, and return its rows as the content of a Parquet file."""
        try:
            chunk = self.run()
            return chunk.to_parquet() if chunk.tables else b""
        except (SelparityError, WorkerError):
            raise
        except Exception as error:
            raise WorkerError(format_user_error(error)) from None


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class FittingTask(Task):
    """Draw replicates, fit the arms, and compare those in `checked` with their references."""

    checked: frozenset[Key] = frozenset()
    faults: Mapping[Key, WorkerError] = field(default_factory=dict)  # arms that are not retried

    @property
    def kind(self) -> str:
        if self.checked:
            return "checks"
        return "native fits" if all(arm.is_native for arm in self.arms) else "other engines"

    @property
    def new_arms(self) -> list[Arm]:
        """Beside other engines, the native one only repeats its fits, for the verdicts."""
        return [arm for arm in self.arms if not arm.is_native] or list(self.arms)

    def run(self) -> Chunk:
        try:
            draw = self.scenario.design.draw(self.scenario.seed, self.reps)
        except InputError as error:
            # `prepare_worker` drew replicate 1, so the error is specific to these replicates.
            raise WorkerError(str(error)) from None
        shape = len(self.reps), draw.batch.p, len(draw.batch.layout.terms)
        fits = _fit_arms(draw, [arm for arm in self.arms if arm.key not in self.faults])
        fits |= {key: fault.build_fits(*shape) for key, fault in self.faults.items()}
        scored = _score_arms(self.scenario, draw, self.arms, fits)
        chunk = Chunk(self.scenario.id, self.origin)
        for arm in self.arms:
            candidate = scored[arm.key]
            table = rows.build_fit_rows(self.reps, draw.seeds, candidate.fits, draw.truth.beta)
            table = rows.with_metrics(table, candidate.metrics, candidate.fits.status == Status.OK)
            if arm.key in self.checked:
                verdicts = _compare_arm(self.scenario, draw, arm, candidate, scored[arm.reference])
                table = rows.with_verdicts(table, verdicts, arm.against)
                table = rows.with_outputs(table, verdicts)
            chunk.tables[arm.key] = table
        for arm in self.new_arms:
            chunk.timing[arm.key] = len(self.reps), fits[arm.key].seconds
        return chunk

    def build_failed_rows(self, fault: WorkerError) -> Chunk:
        """Return the rows of replicates whose generation failed."""
        size = len(self.reps)
        seeds = derive_replicate_seeds(self.scenario.seed, self.reps)
        failed = rows.build_fit_rows(self.reps, seeds, fault.build_fits(size), None)
        unknown = np.full(size, np.nan)
        verdicts = Verdicts(np.full(size, Verdict.FAILED, np.int64), unknown, unknown)
        for row in range(size):
            verdicts.set_verdict(
                row, Verdict.FAILED, Diagnosis.from_message("error", fault.message)
            )
        chunk = Chunk(self.scenario.id, self.origin)
        for arm in self.arms:
            checked = arm.key in self.checked
            table = rows.with_verdicts(failed, verdicts, arm.against) if checked else failed
            chunk.tables[arm.key] = table
        return chunk


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class ScoringTask(Task):
    """Compute the metrics of stored fits, which each arm has for every one of the replicates."""

    stored: bytes

    @property
    def kind(self) -> str:
        return "new metrics"

    def run(self) -> Chunk:
        draw = self.scenario.design.draw(self.scenario.seed, self.reps)
        stored = Chunk.from_parquet(self.stored).tables
        tables = {arm.key: rows.select_replicates(stored[arm.key], self.reps) for arm in self.arms}
        fits = {key: rows.read_fits(table, draw.batch.p) for key, table in tables.items()}
        scored = _score_arms(self.scenario, draw, self.arms, fits)
        chunk = Chunk(self.scenario.id, self.origin)
        for arm in self.arms:
            candidate = scored[arm.key]
            table = rows.with_metrics(
                tables[arm.key], candidate.metrics, candidate.fits.status == Status.OK
            )
            if arm.reference in scored:
                verdicts = _compare_arm(self.scenario, draw, arm, candidate, scored[arm.reference])
                # The stored difference also covers the steps' criteria, which are not stored.
                stored_difference = rows.to_array(table, "max_difference")
                verdicts.max_difference = np.fmax(verdicts.max_difference, stored_difference)
                table = _update_agreeing_rows(
                    table, rows.with_verdicts(table, verdicts, arm.against), arm
                )
            chunk.tables[arm.key] = table
        return chunk


def _update_agreeing_rows(table: pa.Table, updated: pa.Table, arm: Arm) -> pa.Table:
    """Update only `agree` rows: other verdicts depend on steps, which are not stored."""
    agreed = rows.match_text(table, "verdict", str(Verdict.AGREE))
    return rows.merge_rows(
        [table, updated.filter(agreed & rows.match_text(table, "against", arm.against))]
    )


def _group_by_engine(arms: Sequence[Arm]) -> list[list[Arm]]:
    names = dict.fromkeys(arm.engine.name for arm in arms)
    return [[arm for arm in arms if arm.engine.name == name] for name in names]


def _fit_arms(draw: Draw, arms: Sequence[Arm]) -> dict[Key, Fits]:
    fits: dict[Key, Fits] = {}
    for group in _group_by_engine(arms):
        specs = {arm.spec.text: arm.spec for arm in group}
        fitted = dict(zip(specs, group[0].engine.fit(draw.batch, [*specs.values()]), strict=True))
        if group[0].is_r_reference:
            fitted = {
                text: _retry_failed_fits(draw, group[0].engine, specs[text], first_attempt)
                for text, first_attempt in fitted.items()
            }
        fits |= {arm.key: fitted[arm.spec.text] for arm in group}
    return fits


def _retry_failed_fits(draw: Draw, engine: Engine, spec: MethodSpec, fits: Fits) -> Fits:
    """Fit each failed replicate once more: R may have been killed from outside."""
    parts, start = [], 0
    for index in np.flatnonzero(fits.status == Status.FAILED).tolist():
        parts += [fits.take(slice(start, index))] if index > start else []
        parts += engine.fit(draw.batch.take(slice(index, index + 1)), [spec])
        start = index + 1
    if not parts:
        return fits
    parts += [fits.take(slice(start, len(fits)))] if start < len(fits) else []
    retried = concatenate_fits(parts)
    retried.seconds = fits.seconds
    return retried


def _score_arms(
    scenario: Scenario, draw: Draw, arms: Sequence[Arm], fits: Mapping[Key, Fits]
) -> dict[Key, _ScoredFits]:
    """R draws the replicates again and scores its own fits."""
    scored = {}
    for group in _group_by_engine(arms):
        engine, candidate = group[0].engine, [fits[arm.key] for arm in group]
        has_results = any(
            np.isin(arm_fits.status, _FAILURE_STATUSES, invert=True).any() for arm_fits in candidate
        )
        if engine.name.partition(":")[0] == "r" and has_results:
            r_result = draw_replicates_in_r(draw, scenario.metrics, candidate)
            metrics, same_data = r_result.metrics, r_result.matches
        else:
            metrics, same_data = (
                [scenario.metrics.compute_columns(arm_fits, draw) for arm_fits in candidate],
                None,
            )
        for arm, arm_fits, values in zip(group, candidate, metrics, strict=True):
            scored[arm.key] = _ScoredFits(arm_fits, values, same_data)
    return scored


def _compare_arm(
    scenario: Scenario, draw: Draw, arm: Arm, candidate: _ScoredFits, other: _ScoredFits
) -> Verdicts:
    reference = next(a for a in scenario.arms if a.key == arm.reference)
    same_data = [side.same_data for side in (candidate, other) if side.same_data is not None]
    return compare_fits(
        draw.batch,
        arm.spec,
        candidate.fits,
        other.fits,
        engines=(arm.engine, reference.engine),
        metrics={name: (values, other.metrics[name]) for name, values in candidate.metrics.items()},
        same_data=np.all(same_data, axis=0) if same_data else None,
    )
