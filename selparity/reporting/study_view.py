"""A study's results, arranged for the tables and figures of its report."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from itertools import combinations
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.special import stdtrit

from selparity.core.arrays import Floats
from selparity.core.verdicts import VERDICTS
from selparity.reporting.estimate import Estimate, align_pair
from selparity.reporting.style import method_styles
from selparity.simulation.metrics import METRICS

if TYPE_CHECKING:
    from selparity.simulation.analysis.results import Results

MethodKey = tuple[str, str]  # a method's label, and the engine that ran it
Pairs = dict[tuple[MethodKey, MethodKey], Estimate]
NO_ESTIMATE = Estimate(math.nan, math.nan)


@dataclass(frozen=True, slots=True)
class Ranking:
    """The method that did best on a metric, and how each other method compares with it."""

    best: MethodKey
    level: list[MethodKey]  # within Monte Carlo error of `best`
    equal: list[MethodKey]  # those of `level` with the same value on every replicate
    beaten: list[MethodKey]


class StudyView:
    def __init__(self, results: Results) -> None:
        self.results = results
        self.scenarios = list(results.scenarios)
        self.lead = "base" if "base" in self.scenarios else self.scenarios[0]
        self.method_keys: list[MethodKey] = [(each.label, each.engine) for each in results.methods]
        self._label_counts = Counter(label for label, _ in self.method_keys)
        self.styles = method_styles(map(self.format_name, self.method_keys))
        self._rows = {
            (row.scenario, (row.method, row.engine), row.metric): row
            for row in results.summary.itertuples()
        }
        self._replicate_counts = {
            (id_, arm.key): arm.reps for id_, each in results.scenarios.items() for arm in each.arms
        }
        measured = dict.fromkeys(key[2] for key, row in self._rows.items() if row.reps)
        self.metrics = [metric for metric in results.metrics if metric in measured]
        self.coefficient_metrics = [metric for metric in measured if metric not in self.metrics]
        self.ranked = [metric for metric in self.metrics if _get_ideal_value(metric) is not None]
        self.verdicts: dict[tuple[str, MethodKey], Counter[str]] = defaultdict(Counter)
        self.reference: dict[MethodKey, str] = {}  # the engine that each was checked against
        for row in results.agreement.itertuples():
            self.reference[row.method, row.engine] = row.against
            counts = {verdict: int(getattr(row, verdict)) for verdict in VERDICTS}
            self.verdicts[row.scenario, (row.method, row.engine)].update(counts)
        references = set(self.reference.values()) or {"r"}
        self.against = references.pop() if len(references) == 1 else "the reference"
        self._differences: dict[str, dict[str, Pairs]] = {}
        self._rankings: dict[tuple[str, str], Ranking | None] = {}

    def format_name(self, method_key: MethodKey) -> str:
        """Return a method's label, with its engine unless the label is unique."""
        label, engine = method_key
        alone = self._label_counts[label] == 1 and method_key in self.method_keys
        return label if alone else f"{label} ({engine})"

    def format_caption_prefix(self, scenario: str) -> str:
        """Return the words that open a caption, if there are scenarios to tell apart."""
        return f"Scenario {scenario}. " if len(self.scenarios) > 1 else ""

    def row(self, scenario: str, method_key: MethodKey, metric: str) -> Any:
        """Return a row of the summary, or None where there is no value."""
        row = self._rows.get((scenario, method_key, metric))
        return row if row is not None and row.reps else None

    def list_scored_methods(self, scenario: str, metric: str) -> list[MethodKey]:
        return [
            method_key for method_key in self.method_keys if self.row(scenario, method_key, metric)
        ]

    def has_replicates(self, scenario: str) -> bool:
        """Return whether there are Monte Carlo errors: one data set, fitted once, has none."""
        return self.results.scenarios[scenario].reps > 1

    def should_use_median(self, scenario: str, metric: str) -> bool:
        """Return whether the metric's tails are too heavy for a mean."""
        rows = (self.row(scenario, method_key, metric) for method_key in self.method_keys)
        return any(row.heavy_tailed for row in rows if row)

    def get_estimate(
        self, scenario: str, method_key: MethodKey, metric: str, *, median: bool = False
    ) -> Estimate:
        row = self.row(scenario, method_key, metric)
        if row is None:
            return NO_ESTIMATE
        estimate = Estimate(row.mean, row.mcse)
        if median or row.heavy_tailed:
            estimate = Estimate.from_interval(row.median, row.median_low, row.median_high)
        is_partial = row.reps < self.get_replicate_count(scenario, method_key)
        return replace(estimate, count=int(row.reps)) if is_partial else estimate

    def get_replicate_count(self, scenario: str, method_key: MethodKey) -> int:
        """Return how many replicates the study asks of a method, with or without a value."""
        return self._replicate_counts[scenario, method_key]

    def estimate_difference(
        self, scenario: str, first: MethodKey, second: MethodKey, metric: str
    ) -> Estimate:
        """Return first's mean or median minus second's, on the replicates that they share."""
        if scenario not in self._differences:
            # All metrics at once, while the scenario's replicates are in memory.
            self._differences[scenario] = {
                m: self._estimate_paired_differences(scenario, m) for m in self.ranked
            }
        return self._differences[scenario][metric].get((first, second), NO_ESTIMATE)

    def rank_methods(self, scenario: str, metric: str) -> Ranking | None:
        if (scenario, metric) not in self._rankings:
            self._rankings[scenario, metric] = self._compute_ranking(scenario, metric)
        return self._rankings[scenario, metric]

    def _estimate_paired_differences(self, scenario: str, metric: str) -> Pairs:
        method_keys = self.list_scored_methods(scenario, metric)
        pairs: Pairs = {}
        if self.should_use_median(scenario, metric):
            samples = self.results.scenarios[scenario].samples
            values = {e: self.results.values(scenario, e[0], metric, e[1]) for e in method_keys}
            for a, b in combinations(method_keys, 2):
                pairs[a, b] = Estimate.of_median_difference(values[a], values[b], samples)
        elif len(method_keys) > 1:
            for row in self.results.paired(metric, scenario).itertuples():
                a, b = (row.method, row.engine), (row.other, row.other_engine)
                pairs[a, b] = Estimate(row.difference, row.mcse)
        return pairs | {
            (b, a): Estimate(-paired_difference.value, paired_difference.mcse)
            for (a, b), paired_difference in pairs.items()
        }

    def _compute_ranking(self, scenario: str, metric: str) -> Ranking | None:
        ideal, method_keys = _get_ideal_value(metric), self.list_scored_methods(scenario, metric)
        if ideal is None or len(method_keys) < 2:
            return None
        median = self.should_use_median(scenario, metric)
        samples = self.results.scenarios[scenario].samples
        values = {e: self.results.values(scenario, e[0], metric, e[1]) - ideal for e in method_keys}
        missing = {method_key: np.isnan(values[method_key]) for method_key in method_keys}
        biases = {
            method_key: _compute_location(values[method_key], median) for method_key in method_keys
        }

        def compute_shared_biases(first: MethodKey, second: MethodKey) -> list[float]:
            # On shared replicates, so that no method gains by having no value on the hard ones.
            if np.array_equal(missing[first], missing[second]):
                return [biases[first], biases[second]]
            pair = align_pair(values[first], values[second])
            return [_compute_location(each, median) for each in pair]

        wins: Counter[MethodKey] = Counter()
        for first, second in combinations(method_keys, 2):
            first_distance, second_distance = np.abs(compute_shared_biases(first, second))
            wins[first] += bool(first_distance < second_distance)
            wins[second] += bool(second_distance < first_distance)
        best = max(method_keys, key=lambda method_key: (wins[method_key], -abs(biases[method_key])))

        def is_level(other: MethodKey) -> bool:
            paired_difference = self.estimate_difference(scenario, other, best, metric)
            other_bias, best_bias = compute_shared_biases(other, best)
            if other_bias * best_bias < 0:  # on opposite sides of the ideal: compare distances
                pair = align_pair(-values[other], values[best])
                paired_difference = (
                    Estimate.of_median_difference(pair[0], pair[1], samples)
                    if median
                    else Estimate.of_mean(pair[0] - pair[1], samples)
                )
            # Pairwise wins can form a cycle, and a pair may share no replicate.
            is_beaten = abs(best_bias) < abs(other_bias)
            shared = np.flatnonzero(~np.isnan(align_pair(values[other], values[best])[0]))
            critical_value = stdtrit(len(np.unique(shared // samples)) - 1, 0.975)
            if len(shared) and self.has_replicates(scenario):
                return not (
                    is_beaten
                    and abs(paired_difference.value) > critical_value * paired_difference.mcse
                )
            return not is_beaten

        others = [other for other in method_keys if other != best]
        level = list(filter(is_level, others))
        equal = [key for key in level if np.array_equal(values[key], values[best], equal_nan=True)]
        return Ranking(best, level, equal, [other for other in others if other not in level])


def _compute_location(values: Floats, median: bool) -> float:
    return (Estimate.of_median(values) if median else Estimate.of_mean(values)).value


def get_metric_label(metric: str, *, median: bool = False) -> str:
    label = METRICS[metric].label if metric in METRICS else metric
    return f"median {label}" if median else label


def get_metric_title(metric: str) -> str:
    """Return a metric's label without its unit."""
    return get_metric_label(metric).removesuffix(" (%)")


def describe_metrics(metrics: list[str]) -> str:
    """Return the metrics' descriptions."""
    known = (metric for metric in metrics if metric in METRICS)
    return " ".join(
        f"{get_metric_title(metric)}: {METRICS[metric].description}." for metric in known
    )


def _get_ideal_value(metric: str) -> float | None:
    return METRICS[metric].ideal if metric in METRICS else None
