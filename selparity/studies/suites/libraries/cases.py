"""Simulated arguments for the suite. Each name is the `cases` of one or more comparisons."""

from typing import Any

import numpy as np
import pandas as pd

_RNG = np.random.default_rng(2024)


def _simulate_table(row_count: int) -> pd.DataFrame:
    x1, x2 = _RNG.normal(size=(2, row_count))
    signal = 0.8 * x1 - 0.5 * x2
    latent = signal + _RNG.logistic(size=row_count)
    columns = {
        "x1": x1,
        "x2": x2,
        "y": 1 + signal + _RNG.standard_t(4, row_count),
        "event": (latent > -0.5).astype(int),
        "count": _RNG.negative_binomial(2, 2 / (2 + np.exp(1 + signal / 2))),
        "grade": pd.cut(latent, [-np.inf, -0.8, 0.8, np.inf], labels=["low", "mid", "top"]),
        "group": pd.Categorical(_RNG.choice(["a", "b", "c"], row_count)),
        "time": np.ceil(10 * _RNG.exponential(np.exp(-signal))),  # with ties
    }
    return pd.DataFrame(columns)


def _vary_argument(name: str, values: list[Any], **fixed: Any) -> dict[str, dict[str, Any]]:
    return {f"{name}={value}": {**fixed, name: value} for value in values}


_SMALL, _LARGE = _simulate_table(60), _simulate_table(400)
_X, _Y = _RNG.normal(size=30), _RNG.normal(0.4, 1.5, size=30)
_P_VALUES = _RNG.uniform(size=25) ** 3

TABLES = {"60 rows": {"data": _SMALL}, "400 rows": {"data": _LARGE}}
SAMPLES = {"30 values": {"x": _X}, "400 values": {"x": _LARGE["y"].to_numpy()}}
PAIRS = {
    "30 pairs": {"x": _X, "y": _Y},
    "60 pairs": {"x": _SMALL["x1"].to_numpy(), "y": _SMALL["y"].to_numpy()},
}
MATRICES = {
    "40 x 4": {"x": _RNG.normal(size=(40, 4)) @ _RNG.normal(size=(4, 4))},
    "100 x 6": {"x": _RNG.normal(size=(100, 6)) @ _RNG.normal(size=(6, 6))},
}
P_ADJUST = _vary_argument(
    "method", ["bonferroni", "holm", "hochberg", "hommel", "BH", "BY"], p=_P_VALUES
)
QUANTILE = _vary_argument("type", list(range(1, 10)), x=_X, probs=[0, 0.05, 0.25, 0.5, 0.99, 1])
T_TEST = {
    "Welch": {"x": _X, "y": _Y[:22]},
    "pooled": {"x": _X, "y": _Y[:22], "var_equal": True},
    "paired": {"x": _X, "y": _Y, "paired": True},
    "paired, unequal lengths": {"x": _X, "y": _Y[:22], "paired": True},
}
WILCOX = {"default": {"x": _X, "y": _Y}} | _vary_argument("exact", [True, False], x=_X, y=_Y)
TWO_BY_TWO = {"2 x 2": {"x": np.array([[12, 5], [7, 15]])}}
CONTINGENCY = TWO_BY_TWO | {"3 x 3": {"x": pd.crosstab(_LARGE["grade"], _LARGE["group"]).values}}
GLM = {
    "binomial": {"data": _LARGE, "formula": "event ~ x1 + x2", "family": "binomial"},
    "poisson": {"data": _LARGE, "formula": "count ~ x1 * x2", "family": "poisson"},
}
QUANTILE_REGRESSION = _vary_argument("tau", [0.25, 0.5, 0.9], data=_LARGE)
COX = _vary_argument("ties", ["efron", "breslow"], data=_LARGE)
RIDGE = _vary_argument("lambda", [0.1, 25.0], data=_SMALL)
LINKAGE = _vary_argument("method", ["single", "complete", "average"], **MATRICES["40 x 4"])
DISCRIMINANT = {"default": {"data": _SMALL}} | _vary_argument("method", ["mle"], data=_SMALL)
MAD = {"default": {"x": _X}, "constant=1.4826": {"x": _X, "constant": 1.4826}}
