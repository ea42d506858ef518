"""The tables of a study's performance: each metric's summary, and paired differences."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np

from selparity.simulation.analysis.columns import ColumnCache
from selparity.simulation.analysis.outcome_counts import OutcomeCounts
from selparity.simulation.analysis.statistics import (
    compute_mean_and_error,
    compute_median_interval,
    compute_standard_deviation,
)
from selparity.simulation.planning.grid import format_parameter
from selparity.simulation.planning.plan import Key
from selparity.simulation.storage.manifest import ScenarioRecord
from selparity.simulation.storage.rows import get_metric_name

SUMMARY_COLUMNS = (
    *("method", "engine", "metric", "mean", "median", "sd", "mcse", "reps", "failed", "refused"),
    *("median_low", "median_high", "heavy_tailed"),
)
PAIRED_COLUMNS = (
    *("scenario", "metric", "method", "engine", "other", "other_engine"),
    *("difference", "mcse", "reps"),
)


def build_parameter_columns(
    scenarios: Sequence[ScenarioRecord], swept: set[str]
) -> dict[str, dict[str, Any]]:
    """Return each scenario's single-valued parameters, and the swept list parameters."""
    all_parameters = {
        s.id: {**s.parameters, **{k: s.table[k] for k in swept if k in s.table}} for s in scenarios
    }
    reserved = {"scenario", *SUMMARY_COLUMNS}
    return {
        id_: {
            f"design.{key}" if key in reserved else key: format_parameter(value)
            if _is_collection(value)
            else value
            for key, value in parameters.items()
            if key in swept or not _is_collection(value)
        }
        for id_, parameters in all_parameters.items()
    }


def build_summary_rows(
    column_cache: ColumnCache, scenario: ScenarioRecord, outcome_counts: Mapping[Key, OutcomeCounts]
) -> list[dict[str, Any]]:
    by_arm: dict[Key, list[dict[str, Any]]] = {arm.key: [] for arm in scenario.arms}
    for index, column in enumerate(scenario.columns):
        prefetch = scenario.columns[index + 1 :]
        for key, rows in by_arm.items():
            values = column_cache.read_column(scenario, column, prefetch)[key]
            mean, mcse = compute_mean_and_error(values, scenario.samples)
            median, low, high = compute_median_interval(values, scenario.samples)
            counts = (
                _count_non_missing(values),
                outcome_counts[key].failed,
                outcome_counts[key].refused,
            )
            row = (
                *key,
                column,
                mean,
                median,
                compute_standard_deviation(values),
                mcse,
                *counts,
                low,
                high,
            )
            heavy_tailed = get_metric_name(column) in scenario.heavy_tailed
            rows.append(dict(zip(SUMMARY_COLUMNS, (*row, heavy_tailed), strict=True)))
    return [row for rows in by_arm.values() for row in rows]


def iter_paired_rows(
    column_cache: ColumnCache, scenario: ScenarioRecord, column: str, keys: Sequence[Key]
) -> Iterator[tuple[Any, ...]]:
    arms = column_cache.read_column(scenario, column)
    for key, other in combinations([key for key in keys if key in arms], 2):
        shared = min(len(arms[key]), len(arms[other]))
        with np.errstate(invalid="ignore"):
            differences = arms[key][:shared] - arms[other][:shared]
        mean = compute_mean_and_error(differences, scenario.samples)
        yield scenario.id, column, *key, *other, *mean, _count_non_missing(differences)


def _count_non_missing(values: np.ndarray) -> int:
    return int(np.count_nonzero(~np.isnan(values)))


def _is_collection(value: Any) -> bool:
    return isinstance(value, list | dict)
