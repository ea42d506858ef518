"""Random data sets on which numerical code tends to fail."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit

FAMILIES = ("gaussian", "binomial", "poisson", "cox")
TRAITS = (
    *("rare-level", "high-leverage", "huge-mean", "ties", "few-events", "n-near-p"),
    *("mixed-scales", "near-collinear"),
)


@dataclass(frozen=True)
class Dataset:
    """`table` has the predictors, the weights `w`, and `y`, or `time` and `status`."""

    table: pd.DataFrame
    predictors: list[str]
    family: str
    traits: list[str]

    @property
    def response(self) -> str:
        return "Surv(time, status)" if self.family == "cox" else "y"

    @property
    def formula(self) -> str:
        return f"{self.response} ~ {' + '.join(self.predictors)}"


def draw_dataset(rng: np.random.Generator) -> Dataset:
    family = str(rng.choice(FAMILIES))
    traits = rng.choice(TRAITS, rng.integers(1, 3), replace=False).tolist()
    column_count = int(rng.integers(3, 8))
    row_count = int(rng.integers(30, 90))
    if "n-near-p" in traits:
        column_count += 2
        row_count = column_count + int(rng.integers(2, 8))

    X = rng.normal(size=(row_count, column_count)) + 0.6 * rng.normal(size=(row_count, 1))
    if "ties" in traits:
        X = X.round()
    eta = X @ (rng.normal(0, 0.5, column_count) * (rng.random(column_count) < 0.6))
    responses = _draw_responses(rng, family, eta, traits)

    if "near-collinear" in traits:
        X[:, 1] = X[:, 0] + 10 ** rng.uniform(-5, -2) * X[:, 1]
    if "high-leverage" in traits:
        X[rng.integers(row_count), 2] = rng.choice([-1, 1]) * 10 ** rng.uniform(1.5, 5)
    if "huge-mean" in traits:
        X[:, -1] += 10 ** rng.uniform(3, 6)
    if "mixed-scales" in traits:
        X *= 10 ** rng.uniform(-8, 6, column_count)
    table = pd.DataFrame(X).add_prefix("x")
    if "rare-level" in traits:
        levels = rng.choice(["a", "b"], row_count)
        levels[rng.choice(row_count, rng.integers(1, 4), replace=False)] = "c"
        table["group"] = levels

    weights = np.ones(row_count)
    if rng.random() < 0.35:
        traits.append("weights")
        weights = (
            rng.integers(1, 5, row_count) if rng.random() < 0.5 else rng.gamma(2, 1, row_count)
        )
    return Dataset(table.assign(w=1.0 * weights, **responses), list(table), family, traits)


def _draw_responses(
    rng: np.random.Generator, family: str, eta: np.ndarray, traits: list[str]
) -> dict[str, np.ndarray]:
    few_events = "few-events" in traits
    if family == "gaussian":
        y = eta + rng.normal(size=len(eta))
        y = y.round() if "ties" in traits else y
        return {"y": y + 1e6 * ("huge-mean" in traits)}
    if family == "poisson":
        return {"y": 1.0 * rng.poisson(np.exp(eta.clip(max=5) - 2.5 * few_events))}
    if family == "binomial":
        y = 1.0 * (rng.random(len(eta)) < expit(eta - 2.5 * few_events))
        y[:4] = 0, 0, 1, 1
        return {"y": y}
    time = rng.exponential(np.exp(-eta))
    status = 1.0 * (rng.random(len(eta)) < (0.1 if few_events else 0.7))
    status[:2] = 1
    if "ties" in traits:
        time = np.floor(4 * time) + rng.integers(2)
    return {"time": time, "status": status}
