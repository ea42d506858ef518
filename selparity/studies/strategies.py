"""The strategies that the shrinkage paper compares, found among a study's methods."""

from dataclasses import dataclass

from selparity.core.method import MethodSpec
from selparity.reporting.style import Style, method_styles
from selparity.simulation.analysis.results import Results

FULL = 1.0
SHRINKS = ("none", "global", "parameterwise")


@dataclass(frozen=True, slots=True)
class Strategy:
    """Backward elimination at a level, then shrinkage; or, without a level, the lasso."""

    level: float | None
    shrink: str = "none"

    @property
    def model(self) -> str:
        return {None: "lasso", FULL: "full"}.get(self.level, f"BE({self.level})")

    @property
    def model_id(self) -> str:
        """Return the model's part of a claim's id, such as be05."""
        return self.model.lower().replace("(0.", "").removesuffix(")")

    def with_shrinkage(self, shrink: str) -> "Strategy":
        return Strategy(self.level, shrink)

    def __str__(self) -> str:
        return self.model if self.shrink == "none" else f"{self.model}, {self.shrink}"


LASSO = Strategy(None)


def find_strategies(
    results: Results, scenario: str, *, validated: bool = False
) -> dict[Strategy, str]:
    """Return the label of each strategy that a scenario ran with, or without, `validate`."""
    found: dict[Strategy, str] = {}
    for label in (arm.label for arm in results.scenarios[scenario].arms):
        spec = results.get_spec(label)
        if bool(spec.options.get("validate")) == validated and (strategy := _parse_strategy(spec)):
            found.setdefault(strategy, label)
    return found


def get_strategy_styles(results: Results, labels: dict[Strategy, str]) -> dict[str, Style]:
    """Return, by each strategy's name, the style that its method has throughout the report."""
    styles = method_styles(results.labels)
    return {str(strategy): styles[label] for strategy, label in labels.items()}


def _parse_strategy(spec: MethodSpec) -> Strategy | None:
    name = spec.method.name
    if name == "lasso-loo":
        return LASSO
    if name == "full" or (name == "backward-p" and spec["alpha"] != "auto"):
        return Strategy(spec.options.get("alpha", FULL), spec["shrink"])
    return None
