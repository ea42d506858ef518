"""The data sets that are timed."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from selparity.api.inputs import load_table, make_problem


@dataclass(frozen=True)
class Data:
    label: str
    X: Any
    y: Any
    family: str = "gaussian"
    table: pd.DataFrame | None = None
    formula: str | None = None


def simulate_data(
    seed: int,
    n: int,
    p: int,
    rho: float = 0.3,
    family: str = "gaussian",
    *,
    signal_sd: float = 1,
    density: float = 1,
) -> Data:
    """Equicorrelated or sparse independent columns, of which a third, and at most 15, matter."""
    rng = np.random.default_rng([seed, n, p])
    if density < 1:
        X = sparse.random_array(
            (n, p), density=density, format="csc", rng=rng, data_sampler=rng.standard_normal
        )
    else:
        X = rng.standard_normal((n, p))
        X *= np.sqrt(1 - rho)
        X += np.sqrt(rho) * rng.standard_normal((n, 1))
    slopes = rng.standard_normal(min(p // 3, 15))
    signal = X[:, : len(slopes)] @ slopes
    signal *= signal_sd / signal.std()
    if family == "multinomial":
        y = np.argmax(np.outer(signal, [-1, 0, 1]) + rng.gumbel(size=(n, 3)), axis=1)
    elif family == "cox":
        death, censoring = rng.exponential(np.exp(-signal)), rng.exponential(3, n)
        y = np.column_stack([np.minimum(death, censoring), death <= censoring])
    elif family == "binomial":
        y = signal > rng.logistic(size=n)
    else:
        means = np.exp(np.minimum(signal / 2 + 0.5, 8))
        y = rng.poisson(means) if family == "poisson" else rng.normal(signal)
    label = f"{n:,} x {p:,}, " + (f"{density:.1%} non-zero" if density < 1 else f"rho {rho}")
    label += f", signal {signal_sd}" * (signal_sd != 1) + f", {family}" * (family != "gaussian")
    return Data(label, X, y.astype(float), family)


def as_table(data: Data, factors: int = 0) -> Data:
    """Put the data in a frame, with the first columns cut into four-level factors."""
    table = pd.DataFrame(data.X, columns=[f"x{j + 1}" for j in range(data.X.shape[1])])
    for name in table.columns[:factors]:
        table[name] = pd.qcut(table[name], 4, labels=list("abcd")).cat.as_unordered()
    if data.family == "cox":
        table, formula = (
            table.assign(time=data.y[:, 0], status=data.y[:, 1]),
            "Surv(time, status) ~ .",
        )
    else:
        table, formula = table.assign(y=data.y), "y ~ ."
    label = data.label + (f", {factors} factors" if factors else "")
    return Data(label, data.X, data.y, data.family, table, formula)


def load_real_data(name: str, formula: str, family: str = "gaussian") -> Data:
    table = load_table(f"r:{name}")
    problem = make_problem(formula, table, family=family)
    y = problem.response.to_function_argument()
    label = f"{name}, {problem.n} x {problem.p}" + ("" if family == "gaussian" else f", {family}")
    return Data(label, problem.design.to_dense(), y, family, table, formula)
