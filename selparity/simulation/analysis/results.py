"""A study's results, read from its directory alone. Each table is computed on first access."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from selparity.adapters.r.datasets import load_dataset
from selparity.core.arrays import Floats
from selparity.core.errors import InputError, make_unknown_name_error
from selparity.core.fits import Fits
from selparity.core.method import MethodSpec
from selparity.core.verdicts import FAILING, VERDICTS
from selparity.methods.catalogue import parse_method
from selparity.simulation.analysis.columns import ColumnCache, read_rows
from selparity.simulation.analysis.outcome_counts import OutcomeCounts, count_outcomes
from selparity.simulation.analysis.summary import (
    PAIRED_COLUMNS,
    SUMMARY_COLUMNS,
    build_parameter_columns,
    build_summary_rows,
    iter_paired_rows,
)
from selparity.simulation.designs import Design, make_design
from selparity.simulation.metrics import METRICS
from selparity.simulation.planning.grid import format_point_id
from selparity.simulation.planning.plan import Key
from selparity.simulation.storage import rows
from selparity.simulation.storage.chunk import Chunk
from selparity.simulation.storage.manifest import ArmRecord, ScenarioRecord, read_manifest
from selparity.simulation.storage.store import ResultStore
from selparity.simulation.storage.trust import CodeLoader, DesignTable, ProjectPaths

_UNSUPPORTED = "the engine cannot fit it"
_UNCHECKED = "r_reps is 0, or no other engine is its reference"


class Results:
    """Covers the study as it was last run; the directory may hold more, from earlier runs."""

    def __init__(
        self, folder: str | os.PathLike[str], *, verified: bool = False, trust: bool = False
    ) -> None:
        """`verified` skips the files' checksums; `trust` allows all code in the manifest."""
        self._verified = verified
        self.folder = Path(folder)
        self._absolute = self.folder.absolute()
        self.manifest = manifest = read_manifest(self.folder)
        self.seed, self.versions, self.complete = (
            manifest.seed,
            manifest.versions,
            manifest.complete,
        )
        study = manifest.study
        self.name, self.title, self.description = study.name, study.title, study.description
        self.command, self.report = study.command, study.report
        self.reps, self.r_reps, self.target_mcse = study.reps, study.r_reps, study.target_mcse
        self.design, self.sweeps = study.design, study.sweeps
        self.methods, self.metrics = study.methods, study.metrics
        self.labels = list(dict.fromkeys(method.label for method in study.methods))
        self.scenarios = {scenario.id: scenario for scenario in study.scenarios}
        paths = ProjectPaths(study.home, self.folder.resolve(), study.relative_base)
        self.code_loader = CodeLoader(paths, [s.table for s in study.scenarios], trust=trust)
        # A stored manifest may not list the metrics that are heavy-tailed under every design.
        bundled = (METRICS.get(name) for name, code in manifest.sources.metrics.items() if not code)
        heavy_tailed = {metric.name for metric in bundled if metric and metric.heavy_tailed}
        for scenario in study.scenarios:
            scenario.heavy_tailed = sorted(heavy_tailed.union(scenario.heavy_tailed))
        self._pairs: dict[tuple[str, str], list[tuple[Any, ...]]] = {}

    @cached_property
    def store(self) -> ResultStore:
        store = ResultStore(self._absolute, self.manifest)
        if not self._verified:
            store.scan_blocks()
        expected = (
            store.get_block_path(scenario.id, rep)
            for scenario in (self.scenarios.values() if self.complete else ())
            for rep in range(1, scenario.reps + 1, store.get_block_size(scenario.id))
        )
        for path in (*store.damaged, *(path for path in expected if not path.exists())):
            raise InputError(f"{path} is damaged or missing; run the study again to redo it")
        return store

    @cached_property
    def summary(self) -> pd.DataFrame:
        """A row for each scenario, method, engine and metric; `reps` counts its values."""
        scenarios = list(self.scenarios.values())
        swept = {key for s in scenarios for key in s.table if s.table[key] != self.design.get(key)}
        parameters = build_parameter_columns(scenarios, swept)
        names = dict.fromkeys(name for values in parameters.values() for name in values)
        records = [
            {"scenario": scenario.id, **parameters[scenario.id], **row}
            for scenario in scenarios
            for row in build_summary_rows(
                self._column_cache, scenario, self._outcome_counts[scenario.id]
            )
        ]
        return pd.DataFrame(records, columns=["scenario", *names, *SUMMARY_COLUMNS])

    @cached_property
    def agreement(self) -> pd.DataFrame:
        records = [
            (*key, arm.against, *counts.get_verdict_counts(), counts.max_difference)
            for key, arm, counts in self._iter_arms()
            if arm.checked
        ]
        return _build_frame(records, "against", "compared", *VERDICTS, "max_difference")

    @cached_property
    def outputs_by_method(self) -> pd.DataFrame:
        """The outputs that the verdicts cover, for each row of `agreement`."""
        records = [
            (*key, *map(rows.OUTPUT_SEPARATOR.join, self._list_outputs(counts)))
            for key, arm, counts in self._iter_arms()
            if arm.checked
        ]
        return _build_frame(records, *rows.OUTPUT_COLUMNS)

    @cached_property
    def outputs(self) -> tuple[list[str], list[str]]:
        """The outputs that some verdict compared, and those that some verdict could not."""
        return self._list_outputs(*(counts for _, _, counts in self._iter_arms()))

    @cached_property
    def skipped(self) -> pd.DataFrame:
        """The methods that an engine did not fit, or whose fits no reference checked."""
        records = []
        for scenario in self.scenarios.values():
            references = {(arm.label, arm.against) for arm in scenario.arms if arm.checked}
            records += [(scenario.id, *key, _UNSUPPORTED) for key in scenario.unsupported]
            records += [
                (scenario.id, *arm.key, _UNCHECKED)
                for arm in scenario.arms
                if not arm.checked and arm.key not in references
            ]
        return _build_frame(records, "reason")

    @property
    def unrecorded_verdict_count(self) -> int:
        """How many verdicts were stored by a version that did not record their outputs."""
        return sum(counts.unrecorded_count for _, _, counts in self._iter_arms())

    @cached_property
    def timing(self) -> pd.DataFrame:
        """CPU seconds spent on fitting, with work that methods share split evenly."""
        records = [(*key, counts.reps, counts.seconds) for key, _, counts in self._iter_arms()]
        return _build_frame(records, "reps", "seconds")

    @cached_property
    def disagreements(self) -> pd.DataFrame:
        """The first few replicates of each arm with each verdict but `agree` and `refused`."""
        columns = "rep", "seed", "against", "verdict", "max_difference", "cause"
        records = [
            (*key, *(row[column] for column in columns))
            for key, _, counts in self._iter_arms()
            for row in counts.disagreements
        ]
        return _build_frame(records, *columns)

    @cached_property
    def causes(self) -> pd.DataFrame:
        records = [
            (*key, *cause, count)
            for key, _, counts in self._iter_arms()
            for cause, count in counts.causes.most_common()
        ]
        return _build_frame(records, "verdict", "code", "count")

    @cached_property
    def failures(self) -> pd.DataFrame:
        """Why replicates have no fit, with the first replicate of each reason."""
        records = [
            (*key, *reason, occurrence.count, occurrence.rep, occurrence.seed)
            for key, _, counts in self._iter_arms()
            for reason, occurrence in counts.failures.items()
        ]
        return _build_frame(records, "status", "message", "count", "rep", "seed")

    @cached_property
    def warnings(self) -> pd.DataFrame:
        records = [
            (*key, message, occurrence.count, occurrence.rep)
            for key, _, counts in self._iter_arms()
            for (_, message), occurrence in counts.warnings.items()
        ]
        return _build_frame(records, "message", "count", "rep")

    @property
    def passed(self) -> bool:
        """Whether no fit failed and no verdict is `differ` or `failed`."""
        arm_counts = (counts for _, _, counts in self._iter_arms())
        return not any(t.failed or any(t.verdicts[v] for v in FAILING) for t in arm_counts)

    def row(self, scenario: str, label: str, metric: str, engine: str | None = None) -> Any:
        """Return one row of the summary."""
        key = self.find_arm(scenario, label, engine).key
        return self._summary_rows[scenario, *key, self._validate_column(scenario, metric)]

    def paired(self, metric: str, scenario: str | None = None) -> pd.DataFrame:
        """Return `method` minus `other` for each pair, on the replicates that both have."""
        keys = [(method.label, method.engine) for method in self.methods]
        records = []
        for record in self._select_scenarios(scenario):
            if (key := (record.id, self._validate_column(record.id, metric))) not in self._pairs:
                self._pairs[key] = list(iter_paired_rows(self._column_cache, record, metric, keys))
            records += self._pairs[key]
        return pd.DataFrame(records, columns=PAIRED_COLUMNS)

    def values(self, scenario: str, label: str, column: str, engine: str | None = None) -> Floats:
        """Return a metric, `intercept`, `coefficients` or `truth`; row i is replicate i + 1."""
        record, arm = self.get_scenario(scenario), self.find_arm(scenario, label, engine)
        if column in ("intercept", "coefficients"):
            tables = list(self._iter_tables(record, arm, ["rep", rows.CLASSES]))
            if any(map(rows.read_classes, tables)):
                fits = self.fits(scenario, label, engine)
                stored = fits.intercept if column == "intercept" else fits.slopes
                values = np.full((arm.reps, *stored.shape[1:]), np.nan)
                values[np.concatenate([*map(rows.get_replicate_numbers, tables)]) - 1] = stored
                return values
        if column in ("coefficients", "truth"):
            values = np.full((arm.reps, len(record.names)), np.nan)
            for table in self._iter_tables(record, arm, [column]):
                values[rows.get_replicate_numbers(table) - 1] = rows.to_array(
                    table, column, len(record.names)
                )
            return values
        name = column if column == "intercept" else self._validate_column(scenario, column)
        return self._column_cache.read_column(record, name)[arm.key].copy()

    def fits(self, scenario: str, label: str, engine: str | None = None) -> Fits:
        """Return an arm's stored fits, in order of replicate, without their steps."""
        record = self.get_scenario(scenario)
        tables = list(self._iter_tables(record, self.find_arm(scenario, label, engine), None))
        if not tables:
            raise InputError(f"{label} has no replicate in scenario {scenario} yet")
        return rows.read_fits(
            pa.concat_tables(tables, promote_options="default"), len(record.names)
        )

    def replicates(
        self, columns: Sequence[str] | None = None, scenario: str | None = None
    ) -> pd.DataFrame:
        """Return a row for each scenario, method, engine and replicate."""
        tables = [
            Chunk(record.id, "", {arm.key: table}).to_table()
            for record in self._select_scenarios(scenario)
            for arm, table, _ in read_rows(self.store, record, columns)
        ]
        if not tables:
            return pd.DataFrame(columns=[*rows.KEY_COLUMNS, "rep"])
        order = [(column, "ascending") for column in (*rows.KEY_COLUMNS, "rep")]
        return pa.concat_tables(tables, promote_options="default").sort_by(order).to_pandas()

    def get_scenario(self, id_: str) -> ScenarioRecord:
        if id_ not in self.scenarios:
            raise make_unknown_name_error("scenario", str(id_), self.scenarios)
        return self.scenarios[id_]

    def scenario_at(self, **point: Any) -> str:
        """Return the id of the swept scenario that is the design with these keys changed."""
        return self.get_scenario(format_point_id(self.design, point)).id

    def find_arm(self, scenario: str, label: str, engine: str | None = None) -> ArmRecord:
        """Find a method on an engine, by default the first engine that it has."""
        arms = self.get_scenario(scenario).arms
        engines = {arm.engine: arm for arm in arms if arm.label == label}
        if not engines:
            raise make_unknown_name_error("method", label, (arm.label for arm in arms))
        if engine is not None and engine not in engines:
            raise make_unknown_name_error("engine", engine, engines)
        return engines[engine or next(iter(engines))]

    def get_spec(self, label: str) -> MethodSpec:
        if label not in self.labels:
            raise make_unknown_name_error("method", label, self.labels)
        return parse_method(self.manifest.sources.methods[label])

    def make_design(self, scenario: str) -> Design:
        """Return a scenario's design: `draw(seed, reps)` gives its replicates again."""
        table: DesignTable = self.get_scenario(scenario).table
        if table["kind"].startswith("<"):
            raise InputError(
                "the design was a function passed in Python, which the directory does not hold; "
                "put it in a file and name it as py:FILE:NAME"
            )
        table = self.code_loader.authorize_design(table)
        design = make_design(table, self.manifest.study.home, load_dataset)
        if design.compute_fingerprint() != self.manifest.sources.scenarios[scenario].fingerprint:
            raise InputError(f"the design's code or data has changed since {self.folder} was made")
        return design

    @cached_property
    def _column_cache(self) -> ColumnCache:
        return ColumnCache(self.store)

    @cached_property
    def _outcome_counts(self) -> dict[str, dict[Key, OutcomeCounts]]:
        return {id_: count_outcomes(self.store, record) for id_, record in self.scenarios.items()}

    @cached_property
    def _summary_rows(self) -> dict[tuple[str, str, str, str], Any]:
        records = self.summary[["scenario", *SUMMARY_COLUMNS]].itertuples(index=False)
        return {(row.scenario, row.method, row.engine, row.metric): row for row in records}

    def _iter_arms(self) -> Iterator[tuple[tuple[str, str, str], ArmRecord, OutcomeCounts]]:
        for id_, scenario in self.scenarios.items():
            for arm in scenario.arms:
                yield (id_, *arm.key), arm, self._outcome_counts[id_][arm.key]

    def _list_outputs(self, *arm_counts: OutcomeCounts) -> tuple[list[str], list[str]]:
        compared, not_compared = (
            sorted({name for counts in arm_counts for name in counts.outputs[column]})
            for column in rows.OUTPUT_COLUMNS
        )
        metrics = [rows.METRIC_PREFIX + name for name in self.metrics] if compared else []
        return compared + metrics, not_compared

    def _select_scenarios(self, scenario: str | None) -> list[ScenarioRecord]:
        return list(self.scenarios.values()) if scenario is None else [self.get_scenario(scenario)]

    def _validate_column(self, scenario: str, metric: str) -> str:
        if metric not in (columns := self.get_scenario(scenario).columns):
            raise make_unknown_name_error("metric", metric, columns)
        return metric

    def _iter_tables(
        self, scenario: ScenarioRecord, arm: ArmRecord, columns: Sequence[str] | None
    ) -> Iterator[pa.Table]:
        single_arm = scenario.model_copy(update={"arms": [arm], "reps": arm.reps})
        for _, table, _ in read_rows(self.store, single_arm, columns):
            yield table.take(np.arange(len(table)))  # a copy, which frees the rest of the block


def _build_frame(records: list[Any], *columns: str) -> pd.DataFrame:
    return pd.DataFrame(records, columns=[*rows.KEY_COLUMNS, *columns])
