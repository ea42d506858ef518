"""The split-sample analysis: train on the first rows of a shuffled table, and test on the rest."""

from collections.abc import Sequence

from selparity.reporting.blocks import Figure, Panel
from selparity.reporting.estimate import Estimate
from selparity.reporting.plots import lines
from selparity.simulation.analysis.results import Results
from selparity.studies.estimates import UNKNOWN, mean
from selparity.studies.strategies import LASSO, Strategy, find_strategies, get_strategy_styles


class Splits:
    """The scenarios that set `train`, by their number of training rows."""

    def __init__(self, results: Results) -> None:
        self.results = results
        self._scenarios = {
            record.parameters["train"]: id
            for id, record in results.scenarios.items()
            if "train" in record.parameters
        }
        self.sizes: list[int] = sorted(self._scenarios)
        self._labels = {
            size: find_strategies(results, id, validated=True) | find_strategies(results, id)
            for size, id in self._scenarios.items()
        }
        everywhere = {s: label for found in self._labels.values() for s, label in found.items()}
        self._styles = get_strategy_styles(results, everywhere)
        self.strategies = list(everywhere)
        self.models = [strategy for strategy in self.strategies if strategy.shrink == "none"]

    def estimate_mean(self, size: int, strategy: Strategy, metric: str) -> Estimate:
        label = self._labels[size].get(strategy)
        if label is None or metric not in self.results.metrics:
            return UNKNOWN
        return mean(self.results.values(self._scenarios[size], label, metric))

    def count_splits(self, size: int) -> int:
        return self.results.scenarios[self._scenarios[size]].reps

    def build_figures(
        self, names: Sequence[str], titles: Sequence[str] = ("", "", "")
    ) -> list[Figure]:
        globally = [strategy for strategy in self.strategies if strategy.shrink == "global"]
        levels = dict.fromkeys(strategy.level for strategy in self.strategies if strategy != LASSO)
        by_level = {
            Strategy(level).model: [s for s in self.strategies if s.level in (level, None)]
            for level in levels
        }
        contents = (
            ("Mean number of predictors kept.", {"": self.models}, "size", "predictors kept"),
            ("Mean global shrinkage factor.", {"": globally}, "mean_factor", "global factor"),
            ("Mean squared error on the test rows.", by_level, "test_error", "test error"),
        )
        figures = []
        for name, title, (description, groups, metric, y) in zip(
            names, titles, contents, strict=True
        ):
            panels = [
                self._build_panel(key, group, metric, y) for key, group in groups.items() if group
            ]
            if panels and metric in self.results.metrics:
                figures.append(
                    Figure(name, f"{title} {description}".strip(), panels, min(len(panels), 2))
                )
        return figures

    def _build_panel(self, title: str, strategies: list[Strategy], metric: str, y: str) -> Panel:
        series = {
            str(s): [self.estimate_mean(size, s, metric) for size in self.sizes] for s in strategies
        }
        return Panel(title, lines(self.sizes, series, self._styles), "training rows", y)
