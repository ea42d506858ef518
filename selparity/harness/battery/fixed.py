"""The problems that every method gets: small, and each hard in one way or not at all."""

from collections.abc import Callable
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd

from selparity.core.arrays import Floats
from selparity.core.problem import Problem
from selparity.problems.arrays import build_array_problem
from selparity.problems.frames import build_frame_problem
from selparity.rng.stream import RandomStream

_SLOPES = np.array([1.0, -0.7, 0.4, 0.2])  # of the first columns; any others are noise
_OPT_IN_FAMILIES = ("multinomial",)  # a port that takes `family` need not return a class axis


def build_battery(family: str | None = None) -> list[Problem]:
    """Return the problems of one family, or of all that have one linear predictor."""
    return [
        replace(build_problem(RandomStream(seed)), name=name)
        for seed, (name, problem_family, build_problem) in enumerate(_PROBLEMS, start=1)
        if family == problem_family or (family is None and problem_family not in _OPT_IN_FAMILIES)
    ]


def _draw_design(
    stream: RandomStream, n: int, p: int, correlation: float = 0.3
) -> tuple[Floats, Floats]:
    """Return columns with unlike means and spreads, and their linear predictor."""
    shared, own = stream.normal((n, 1)), stream.normal((n, p))
    standard = np.sqrt(correlation) * shared + np.sqrt(1 - correlation) * own
    X = standard * np.resize([1.0, 3.0, 0.5, 8.0, 2.0], p) + np.resize([2.0, -1.0, 0.5], p)
    return X, (standard[:, : len(_SLOPES)] * _SLOPES[:p]).sum(axis=1)


def _draw_linear_data(
    stream: RandomStream, n: int, p: int, correlation: float = 0.3
) -> tuple[Floats, Floats]:
    X, predictor = _draw_design(stream, n, p, correlation)
    return X, 5 + 2 * (predictor + stream.normal(n))


def _draw_table(stream: RandomStream, n: int, p: int) -> tuple[pd.DataFrame, Floats]:
    """Return columns x1, ..., a factor g of which one level matters, and the linear predictor."""
    X, predictor = _draw_design(stream, n, p)
    table = pd.DataFrame(X, columns=[f"x{j + 1}" for j in range(p)])
    table["g"] = np.resize(["a", "b", "c", "d"], n)
    return table, predictor + 1.2 * (table["g"] == "c").to_numpy()


def draw_weights(stream: RandomStream, n: int) -> Floats:
    return 0.25 + 3 * stream.uniform(n)


def draw_counts(stream: RandomStream, means: Floats) -> Floats:
    arrivals = np.cumsum(stream.exponential((len(means), 100)), axis=1)
    return np.sum(arrivals < means[:, None], axis=1, dtype=float)


def draw_survival_times(stream: RandomStream, predictor: Floats) -> tuple[Floats, Floats]:
    times = stream.exponential(len(predictor)) / np.exp(predictor)
    censoring = 3 * stream.exponential(len(predictor))
    return np.minimum(times, censoring), (times <= censoring).astype(float)


def _build_independent_problem(stream: RandomStream) -> Problem:
    return build_array_problem(*_draw_linear_data(stream, 60, 6, correlation=0))


def _build_correlated_problem(stream: RandomStream) -> Problem:
    return build_array_problem(*_draw_linear_data(stream, 40, 8, correlation=0.8))


def _build_noise_problem(stream: RandomStream) -> Problem:
    return build_array_problem(_draw_design(stream, 30, 4)[0], stream.normal(30))


def _build_one_predictor_problem(stream: RandomStream) -> Problem:
    return build_array_problem(*_draw_linear_data(stream, 30, 1))


def _build_bad_scaling_problem(stream: RandomStream) -> Problem:
    X, y = _draw_linear_data(stream, 40, 5)
    return build_array_problem(X * [1e-3, 1e3, 1, 1e-2, 1] + [0, 0, 1e3, 0, 0], y + 1e4)


def _build_weighted_problem(stream: RandomStream) -> Problem:
    return build_array_problem(*_draw_linear_data(stream, 40, 5), weights=draw_weights(stream, 40))


def _build_factor_problem(stream: RandomStream) -> Problem:
    table, predictor = _draw_table(stream, 48, 3)
    return build_frame_problem(table.assign(y=predictor + stream.normal(48)), "y ~ .")


def _build_interaction_problem(stream: RandomStream) -> Problem:
    table, predictor = _draw_table(stream, 48, 3)
    table["y"] = predictor + 0.2 * table["x1"] * table["x2"] + stream.normal(48)
    return build_frame_problem(table, "y ~ x1 * x2 + x3 + g", force=["x3"])


def _build_constant_column_problem(stream: RandomStream) -> Problem:
    X, y = _draw_linear_data(stream, 30, 4)
    return build_array_problem(np.insert(X, 1, 3.0, axis=1), y)


def _build_collinear_problem(stream: RandomStream) -> Problem:
    X, y = _draw_linear_data(stream, 30, 4)
    return build_array_problem(np.column_stack([X, X[:, 0] + X[:, 1]]), y)


def _build_exact_ties_problem(_: RandomStream) -> Problem:
    """In a factorial design, x1 and x2 have equal effects, as have x3 and x4."""
    X = np.array(list(product([-1.0, 1.0], repeat=5)))
    error = X[:, 0] * X[:, 1] + 0.5 * X[:, 2] * X[:, 3] + 0.25 * X.prod(axis=1)
    return build_array_problem(X, X @ [1, 1, 0.125, 0.125, 0.5] + error)


def _build_wide_problem(stream: RandomStream) -> Problem:
    return build_array_problem(*_draw_linear_data(stream, 12, 14, correlation=0))


def _build_logistic_problem(stream: RandomStream) -> Problem:
    X, predictor = _draw_design(stream, 100, 5)
    y = stream.uniform(100) < 1 / (1 + np.exp(0.5 - predictor))
    return build_array_problem(X, y, family="binomial")


def _build_logistic_grouped_problem(stream: RandomStream) -> Problem:
    table, predictor = _draw_table(stream, 40, 2)
    successes = np.sum(stream.uniform((40, 6)) < 1 / (1 + np.exp(-predictor[:, None])), axis=1)
    table = table.assign(yes=successes, no=6 - successes)
    return build_frame_problem(table, "cbind(yes, no) ~ .", family="binomial")


def _build_separated_problem(stream: RandomStream) -> Problem:
    """Every row with x3 = 1 is a success."""
    X, predictor = _draw_design(stream, 60, 2)
    exposed = np.arange(60) % 6 == 0
    y = exposed | (stream.uniform(60) < 1 / (1 + np.exp(-predictor)))
    return build_array_problem(np.column_stack([X, exposed]), y, family="binomial")


def _build_poisson_problem(stream: RandomStream) -> Problem:
    X, predictor = _draw_design(stream, 60, 5)
    return build_array_problem(X, draw_counts(stream, np.exp(1 + predictor / 2)), family="poisson")


def _build_poisson_offset_problem(stream: RandomStream) -> Problem:
    table, predictor = _draw_table(stream, 48, 2)
    table["exposure"] = draw_weights(stream, 48)
    table["y"] = draw_counts(stream, table["exposure"].to_numpy() * np.exp(predictor / 2))
    formula = "y ~ x1 + x2 + g + offset(log(exposure))"
    return build_frame_problem(table, formula, family="poisson", weights=draw_weights(stream, 48))


def _build_cox_tied_times_problem(stream: RandomStream) -> Problem:
    X, predictor = _draw_design(stream, 70, 4)
    times, events = draw_survival_times(stream, predictor)
    return build_array_problem(X, np.column_stack([np.ceil(5 * times), events]), family="cox")


def _build_cox_strata_problem(stream: RandomStream) -> Problem:
    table, predictor = _draw_table(stream, 60, 3)
    table["time"], table["status"] = draw_survival_times(stream, predictor)
    return build_frame_problem(table, "Surv(time, status) ~ x1 + x2 + x3 + strata(g)")


def _build_four_classes_problem(stream: RandomStream) -> Problem:
    """With an even number of classes, the lasso's result depends on glmnet's centring."""
    X, predictor = _draw_design(stream, 80, 4)
    utilities = np.outer(predictor, [-0.6, -0.2, 0.2, 0.6]) + stream.normal((80, 4))
    y = np.array(["a", "b", "c", "d"])[utilities.argmax(axis=1)]
    return build_array_problem(X, y, family="multinomial")


# A problem's position is its seed, so add new ones at the end.
_PROBLEMS: tuple[tuple[str, str, Callable[[RandomStream], Problem]], ...] = (
    ("independent", "gaussian", _build_independent_problem),
    ("correlated", "gaussian", _build_correlated_problem),
    ("noise", "gaussian", _build_noise_problem),
    ("one-predictor", "gaussian", _build_one_predictor_problem),
    ("bad-scaling", "gaussian", _build_bad_scaling_problem),
    ("weighted", "gaussian", _build_weighted_problem),
    ("factor", "gaussian", _build_factor_problem),
    ("interaction", "gaussian", _build_interaction_problem),
    ("constant-column", "gaussian", _build_constant_column_problem),
    ("collinear", "gaussian", _build_collinear_problem),
    ("exact-ties", "gaussian", _build_exact_ties_problem),
    ("wide", "gaussian", _build_wide_problem),
    ("logistic", "binomial", _build_logistic_problem),
    ("logistic-grouped", "binomial", _build_logistic_grouped_problem),
    ("separated", "binomial", _build_separated_problem),
    ("poisson", "poisson", _build_poisson_problem),
    ("poisson-offset", "poisson", _build_poisson_offset_problem),
    ("cox-tied-times", "cox", _build_cox_tied_times_problem),
    ("cox-strata", "cox", _build_cox_strata_problem),
    ("four-classes", "multinomial", _build_four_classes_problem),
)
