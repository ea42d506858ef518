"""The nine-method study's scores, as its source compares them, in this run and in resamples."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any

import numpy as np

from selparity.core.arrays import Flags, Floats
from selparity.reporting.study_view import StudyView
from selparity.rng.stream import RandomStream
from selparity.simulation.analysis.results import Results
from selparity.simulation.analysis.statistics import Z95

SOURCE_MODELS = 200
RESAMPLES = 200
SIGNS = {"tp": 1, "fp": -1, "ce": -1, "va": 1}  # that make higher better


class MissingResultError(Exception):
    """The study was changed, and lacks a method, metric or scenario that a conclusion needs."""


@dataclass(frozen=True, slots=True)
class Score:
    """A method's average, signed so that higher is better: this run's, then each resample's."""

    values: Floats
    reach: float  # half the 95% interval that the source's number of models would give

    def is_ahead_of(self, other: Score) -> Flags:
        return self.values > other.values

    def is_clearly_ahead_of(self, other: Score) -> Flags:
        """Return whether this is ahead, with intervals that do not overlap."""
        return self.values - other.values > self.reach + other.reach

    def is_level_with(self, other: Score) -> Flags:
        return ~(self.is_clearly_ahead_of(other) | other.is_clearly_ahead_of(self))


class Evidence:
    def __init__(self, results: Results) -> None:
        self.results = results
        self.view = StudyView(results)
        self.method_keys = {
            method_key[0]: method_key for method_key in reversed(self.view.method_keys)
        }
        changes = [
            results.scenario_at(**{key: value})
            for sweep in results.sweeps
            if len(sweep) == 1
            for key, values in sweep.items()
            for value in values
        ]
        self.specifications = list(dict.fromkeys([self.view.lead, *changes]))
        self._scores: dict[tuple[str, str, str, bool], Score] = {}
        self._weights: dict[tuple[int, int], np.ndarray] = {}

    def score(self, scenario: str, method: str, metric: str, *, median: bool = False) -> Score:
        key = scenario, method, metric, median or self.view.should_use_median(scenario, metric)
        if key not in self._scores:
            self._scores[key] = self._resample_score(*key)
        return self._scores[key]

    def get_scores_along(
        self, parameter: str, values: list[Any], method: str, metric: str
    ) -> list[Score]:
        """Return scores at values of one parameter: all medians, if any has to be."""
        where = {
            self.results.scenarios[scenario].parameters[parameter]: scenario
            for scenario in self.specifications
            if scenario == self.view.lead or scenario.startswith(f"{parameter}=")
        }
        if not where.keys() >= set(values):
            raise MissingResultError
        median = any(self.view.should_use_median(where[value], metric) for value in values)
        return [self.score(where[value], method, metric, median=median) for value in values]

    def _resample_score(self, scenario: str, method: str, metric: str, median: bool) -> Score:
        method_key = self.method_keys.get(method)
        if method_key is None or not self.view.row(scenario, method_key, metric):
            raise MissingResultError
        estimate = self.view.get_estimate(scenario, method_key, metric, median=median)
        if math.isnan(estimate.mcse):
            raise MissingResultError
        values = self.results.values(scenario, method, metric)
        samples = self.results.scenarios[scenario].samples
        known = np.flatnonzero(~np.isnan(values))
        known = known[np.argsort(values[known])] if median else known
        weights = self._resample_weights(len(values), samples)[:, known]
        again = (_compute_medians if median else _compute_means)(values[known], weights)
        reach = Z95 * estimate.mcse * math.sqrt(len(known) / samples / SOURCE_MODELS)
        return Score(SIGNS[metric] * np.append(estimate.value, again), reach)

    def _resample_weights(self, reps: int, samples: int) -> np.ndarray:
        """Return how often each resample draws each replicate's model.

        Scenarios share their seeds, so they share their resamples too.
        """
        if (reps, samples) not in self._weights:
            stream, models = RandomStream(self.results.seed), math.ceil(reps / samples)
            weights = np.empty((RESAMPLES, reps), np.uint8)
            for row in weights:
                drawn = stream.sample(models, models, replace=True) - 1
                row[:] = np.bincount(drawn, minlength=models).repeat(samples)[:reps]
            self._weights[reps, samples] = weights
        return self._weights[reps, samples]


def _compute_means(values: Floats, weights: np.ndarray) -> Floats:
    return np.einsum("bi,i->b", weights, values) / weights.sum(axis=1)


def _compute_medians(ordered: Floats, weights: np.ndarray) -> Floats:
    reached = weights.cumsum(axis=1, dtype=np.int32)
    return ordered[(reached >= reached[:, -1:] / 2).argmax(axis=1)]
