"""One scenario's replicates, as the paper's tables and figures use them."""

from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from selparity.core.arrays import Flags, Floats
from selparity.core.fits import Fits
from selparity.reporting.blocks import Cell, Figure, Number, Painter, Panel
from selparity.simulation.analysis.results import Results
from selparity.simulation.designs import Design, Truth
from selparity.studies.strategies import FULL, Strategy, find_strategies, get_strategy_styles

PAPER_REPS = 10_000
OLS = Strategy(FULL)
LEVELS = [Strategy(level) for level in (0.1573, 0.05, 0.01)]
MODELS = [OLS, *LEVELS]
COLUMNS = ("scenario", "n", "σ²")


class Scenario:
    """Arrays have a row for each replicate. Predictors are numbered from 1, as in the paper."""

    def __init__(self, results: Results, id: str) -> None:
        self.results, self.id = results, id
        record = results.scenarios[id]
        self.reps: int = record.reps
        self.n: int = record.parameters["n"]
        self.sigma2: float = record.parameters["sigma2"]
        self.numbers = range(1, len(record.names) + 1)
        self._labels = find_strategies(results, id)
        self.styles = get_strategy_styles(results, self._labels)
        self._read: dict[tuple[Strategy, str], Floats] = {}

    @property
    def title(self) -> str:
        return f"Scenario {self.id}: n = {self.n}, σ² = {self.sigma2:g}"

    @property
    def cells(self) -> list[Cell]:
        return [self.id, self.n, Number(self.sigma2, 2)]

    @cached_property
    def design(self) -> Design:
        return self.results.make_design(self.id)

    def get_truth(self, count: int) -> Truth:
        """Return the truth, which all replicates share, in `count` rows."""
        return self.design.draw(self.results.seed, [1]).truth.take(np.zeros(count, np.int64))

    @cached_property
    def has_effect(self) -> Flags:
        return np.asarray(self.get_truth(1).beta[0] != 0)

    def values(self, strategy: Strategy, column: str) -> Floats:
        """Return a metric, or `coefficients`. Reading a metric reads it for every strategy."""
        if (strategy, column) not in self._read:
            for each in [strategy] if column == "coefficients" else self._labels:
                self._read[each, column] = self.results.values(self.id, self._labels[each], column)
        return self._read[strategy, column]

    def get_prediction_errors(self, strategy: Strategy) -> Floats:
        return self.values(strategy, "prediction_error")

    def get_selected(self, strategy: Strategy) -> Flags:
        return np.abs(self.values(strategy, "coefficients")) > 0

    def fits(self, strategy: Strategy) -> Fits:
        return self.results.fits(self.id, self._labels[strategy])

    def get_shrinkage_factors(self, strategy: Strategy) -> Floats:
        """Return the parameterwise factors; NaN outside the model."""
        return np.asarray(self.fits(strategy.with_shrinkage("parameterwise")).shrinkage, np.float64)


def build_scenario_panels(
    number: int,
    caption: str,
    scenarios: Sequence[Scenario],
    painter: Callable[[Scenario], Painter],
    x: str,
    y: str,
    share_y: bool = True,
) -> Figure:
    """Return one of the paper's figures that has a panel for each scenario."""
    panels = [Panel(scenario.title, painter(scenario), x, y) for scenario in scenarios]
    return Figure(
        f"figure-{number}", f"Figure {number}. {caption}", panels, height=2.1, share_y=share_y
    )


def compute_percentages(values: Floats, points: Sequence[float]) -> Floats:
    """Return how often, in percent, the values equal each point."""
    percent: Floats = 100 * (values[:, None] == np.array(points)).mean(axis=0)
    return percent
