"""The dual solver against the active-set solvers, which solve the same objective."""

import numpy as np
import pytest

import selparity
from selparity.api.inputs import make_problem
from selparity.methods.penalised import (
    dual_paths,
    gaussian_paths,
    likelihood_paths,
    multinomial_paths,
)
from selparity.methods.penalised.solvers import make_solver, solve_default_path


def draw_problem(family, seed):
    rng = np.random.default_rng(seed)
    n, p = 40, 150 if family == "multinomial" else 400
    X = rng.normal(size=(n, p)) + rng.uniform(0, 2) * rng.normal(size=(n, 1))
    signal = X[:, :3] @ rng.normal(size=3) / 2
    X = X * rng.lognormal(size=p) + rng.normal(size=p)
    X[:, 5], X[:, 6] = 2.0, X[:, 0]
    y = {
        "gaussian": rng.normal(signal),
        "binomial": 1.0 * (signal > rng.logistic(size=n)),
        "poisson": 1.0 * rng.poisson(np.exp(np.minimum(signal, 4))),
        "cox": np.ceil(20 * rng.exponential(np.exp(-signal))),
        "multinomial": np.argmax(np.outer(signal, [-1, 0, 1, 0]) + rng.gumbel(size=(n, 4)), 1),
    }[family]
    weights = np.append(0, rng.uniform(0.2, 3, n - 1))
    formula = "y ~ . - 1" if seed % 2 else "y ~ ."
    table = {f"x{j}": column for j, column in enumerate(X.T)} | {"y": y}
    if family == "cox":
        table |= {"event": rng.random(n) < 0.7, "group": rng.integers(1 + seed % 2, size=n)}
        formula = "Surv(y, event) ~ . - group + strata(group)"
    offset = None if family == "multinomial" else rng.random(n)
    problem = make_problem(formula, table, family=family, weights=weights, offset=offset)
    factors = np.append(rng.choice([0.5, 1, 2], p - 1), np.inf)
    factors[9] = 0 if seed >= 2 else factors[9]
    return problem, factors


def solve_path(problem, alpha, factors):
    training = make_solver(problem, None).get_training_set(0)
    return solve_default_path(training, problem.family, problem.n, alpha, factors)


def disable_dual(monkeypatch):
    monkeypatch.setattr(likelihood_paths, "_MAX_DUAL_ALPHA", -1)
    monkeypatch.setattr(multinomial_paths, "_MAX_DUAL_ALPHA", -1)
    monkeypatch.setattr(gaussian_paths.GaussianTrainingSet, "_has_unpenalised_limit", lambda *_: 1)


@pytest.fixture
def dual_solves(monkeypatch):
    """The number of lambdas in each finished dual path, which starts earlier than by default."""
    counts, make_solution = [], dual_paths.DualSolution
    monkeypatch.setattr(multinomial_paths, "_MAX_SMALL_RIDGE_SIZE", 0)

    def record_solution(*parts):
        counts.append(len(parts[0]))
        return make_solution(*parts)

    monkeypatch.setattr(multinomial_paths, "_MIN_DUAL_COLUMNS", 0)
    monkeypatch.setattr(gaussian_paths, "_get_max_active_df", lambda *_: 20)
    monkeypatch.setattr(dual_paths, "DualSolution", record_solution)
    return counts


@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "multinomial", "cox"])
@pytest.mark.parametrize(("seed", "alpha"), [(0, 0.05), (1, 0.02), (2, 0.001), (3, 0.0)])
@pytest.mark.parametrize("working_ratio", [0.9, 1.0], ids=["default", "no-margin"])
def test_dual_path_equals_active_set_path(
    monkeypatch, dual_solves, family, seed, alpha, working_ratio
):
    problem, factors = draw_problem(family, seed)
    monkeypatch.setattr(dual_paths, "_WORKING_RATIO", working_ratio)
    actual = solve_path(problem, alpha, factors)
    assert (family, alpha) == ("gaussian", 0) or dual_solves[0] >= 5  # one eigendecomposition
    dual_solves.clear()
    disable_dual(monkeypatch)
    expected = solve_path(problem, alpha, factors)
    assert not dual_solves
    np.testing.assert_array_equal(actual.slopes[1:] != 0, expected.slopes[1:] != 0)
    for actual_part, expected_part in zip(actual, expected, strict=True):
        np.testing.assert_allclose(actual_part, expected_part, rtol=0, atol=1e-8)


def test_a_failed_dual_solve_falls_back_to_the_active_set(monkeypatch, dual_solves):
    problem, factors = draw_problem("binomial", 0)
    monkeypatch.setattr(dual_paths._Hessian, "factorise_blocks", lambda *_: False)
    actual = solve_path(problem, 0.05, factors)
    disable_dual(monkeypatch)
    np.testing.assert_array_equal(actual.slopes, solve_path(problem, 0.05, factors).slopes)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_dual_cross_validation_agrees_with_r(dual_solves, family):
    rng = np.random.default_rng(5)
    X = rng.normal(size=(45, 300))
    y = rng.poisson(np.exp(X[:, :20].sum(axis=1) / 5)).astype(float)
    y = np.minimum(y, 1) if family == "binomial" else y
    method = "enet-cv:alpha=0.02,folds=3,nlambda=15,rule=min"
    assert selparity.check(X, y, [method], family=family, outputs=["path"]).passed
    assert dual_solves
