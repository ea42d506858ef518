"""The group lasso, MCP, SCAD and the garrote."""

from dataclasses import replace
from itertools import pairwise

import numpy as np
import pytest
from scipy import sparse

import selparity
from selparity.core.errors import InputError
from selparity.core.problem import Layout
from selparity.methods.catalogue import parse_method
from selparity.methods.penalised.paths import DEFAULT_SETTINGS
from selparity.methods.penalised.proximal_paths import ProximalSolver
from selparity.methods.penalties.base import make_penalty
from selparity.problems.arrays import build_array_problem

FAMILIES = ("gaussian", "binomial", "poisson", "cox")
GROUP_PENALTIES = ("group-lasso", "mcp", "scad")
MODELS = {
    "gaussian": ("r:mtcars", "mpg ~ wt + hp + factor(cyl) + qsec + factor(gear) + disp", "qsec"),
    "binomial": ("r:MASS::birthwt", "low ~ age + lwt + factor(race) + smoke + ui", "age"),
    "poisson": ("r:MASS::quine", "Days ~ Eth + Sex + Age + Lrn", "Sex"),
    "cox": ("r:survival::veteran", "Surv(time, status) ~ karno + age + celltype + trt", "trt"),
}
STATIONARY_PORT = """
import numpy as np

def fit(X, y):
    slopes = np.zeros(X.shape[1])
    slopes[1] = SCALE * np.polyfit(X[:, 1], y, 1)[0]
    return {"intercept": y.mean() - X.mean(axis=0) @ slopes, "coefficients": slopes}
"""


def draw_response(rng, family, predictor):
    count = len(predictor)
    return {
        "gaussian": predictor + rng.normal(size=count),
        "binomial": 1.0 * (predictor + rng.logistic(size=count) > 0),
        "poisson": 1.0 * rng.poisson(np.exp(predictor / 2)),
        "cox": np.column_stack([rng.exponential(np.exp(-predictor)), rng.random(count) < 0.8]),
    }[family]


def get_slopes(result):
    return np.array(list(result.coefficients.values()))


@pytest.mark.parametrize("family", FAMILIES)
def test_native_fits_agree_with_r(family):
    dataset, formula, forced = MODELS[family]
    methods = [
        "mcp:lambda=0.05,gamma=2.5",
        "scad-cv:folds=3,nlambda=20,rule=min",
        "group-lasso-bic:nlambda=20",
        "garrote:lambda=0.01",
        "garrote-cv:folds=3,nlambda=20",
    ]
    result = selparity.check(formula, dataset, methods, family=family, force=[forced])
    assert result.counts["agree"] == len(methods), result


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("name", GROUP_PENALTIES)
def test_group_descent_equals_proximal_descent_on_a_convex_objective(name, family):
    rng = np.random.default_rng(3)
    X, starts = rng.normal(size=(120, 6)), np.array([0, 1, 4, 6])
    for first, stop in pairwise(starts):  # the plain solver only standardises
        block = X[:, first:stop] - X[:, first:stop].mean(axis=0)
        X[:, first:stop] = np.linalg.qr(block)[0] * np.sqrt(len(X))
    problem = build_array_problem(
        X, draw_response(rng, family, X[:, 0] - X[:, 1] / 2), family=family
    )
    layout = Layout.from_columns("abc", intercept=problem.layout.intercept)
    problem = replace(problem, layout=replace(layout, names=problem.layout.names, starts=starts))
    gamma = "" if name == "group-lasso" else ":gamma=8"
    penalty = make_penalty(parse_method(f"{name}-cv{gamma}"), problem.layout)
    training = penalty.make_solver(problem, None).get_training_set(0)
    path = training.solve_path(training.build_default_grid()[:50:7])

    assert 0 < np.count_nonzero(path.slopes[1]) < 6
    for point in zip(path.lambdas, path.intercepts, path.slopes, strict=True):
        assert training.measure_stationarity(*point) < 1e-8
    if name == "group-lasso" or family in ("gaussian", "cox"):  # where gamma is not rescaled
        plain = ProximalSolver(problem, None, DEFAULT_SETTINGS).get_training_set(0)
        expected = plain.solve_path(penalty, path.lambdas)
        np.testing.assert_allclose(path.slopes, expected.slopes, atol=1e-8)
        np.testing.assert_allclose(path.intercepts, expected.intercepts, atol=1e-8)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("name", ["mcp", "scad"])
def test_newton_steps_end_where_the_sweeps_of_grpreg_do(name, family):
    rng = np.random.default_rng(len(name + family))
    X = rng.normal(size=(250, 25)) + 0.65 * rng.normal(size=(250, 1))
    y = draw_response(rng, family, X[:, :4] @ [0.6, -0.5, 0.3, -0.2])
    method = f"{name}-bic:nlambda=40,lambda_min_ratio=0.02"

    actual, expected = (
        selparity.fit(X, y, method, family=family, engine=engine).path for engine in ("native", "r")
    )

    np.testing.assert_allclose(actual.coefficients, expected.coefficients, atol=1e-7)


@pytest.mark.parametrize("name", GROUP_PENALTIES)
def test_the_proximal_step_minimises_its_objective(name):
    penalty = make_penalty(parse_method(f"{name}-cv"), Layout.from_columns("a"))
    candidates = np.linspace(-3, 3, 301)[:, None]
    values = np.array([penalty.compute_value(each, 0.5) for each in candidates])
    for target in (-2.9, -1.2, 0.2, 0.7, 1.6):
        best = candidates[np.argmin((candidates[:, 0] - target) ** 2 / 2 + 0.8 * values)]
        actual = penalty.apply_proximal_step(np.array([target]), 0.5, 0.8)
        assert actual == pytest.approx(best, abs=0.011)


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("name", GROUP_PENALTIES)
def test_sparse_input_gives_the_dense_fit(name, family):
    rng = np.random.default_rng(4)
    X = rng.normal(size=(150, 12)) * (rng.random((150, 12)) < 0.3)
    X[:, 5], X[:, 6] = 0, -2 * X[:, 0]
    y = draw_response(rng, family, 2 * X[:, 0] - 2 * X[:, 1])
    method = f"{name}-cv:folds=3,rule=min,nlambda=20,lambda_min_ratio=0.05"
    dense, actual = (
        selparity.fit(values, y, method, family=family, force=["x3", "x4"])
        for values in (X, sparse.csc_array(X))
    )
    assert get_slopes(dense)[0] != 0
    assert not get_slopes(dense)[5:7].any()
    np.testing.assert_allclose(get_slopes(actual), get_slopes(dense), atol=1e-8)


def test_a_factor_enters_whole_whatever_its_baseline():
    fits = [
        selparity.fit(f"mpg ~ wt + {term}", "r:mtcars", "group-lasso:lambda=1")
        for term in ("factor(cyl)", "factor(-cyl)")
    ]
    assert get_slopes(fits[0]).all()
    assert fits[0].coefficients["wt"] == pytest.approx(fits[1].coefficients["wt"], rel=1e-9)


def test_the_garrote_has_breimans_closed_form_on_an_orthonormal_design():
    rng = np.random.default_rng(5)
    X = rng.normal(size=(50, 4))
    X = np.linalg.qr(X - X.mean(axis=0))[0] * np.sqrt(50)
    y = X @ [2, -1, 0.1, 0] + rng.normal(size=50)
    initial = X.T @ y / 50
    expected = initial * np.maximum(1 - 0.3 / initial**2, 0)
    actual = get_slopes(selparity.fit(X, y, "garrote:lambda=0.3"))
    np.testing.assert_allclose(actual, expected, atol=1e-12)


def test_a_path_ends_before_its_estimates_become_infinite():
    rng = np.random.default_rng(6)
    X = np.column_stack([rng.normal(size=100), np.arange(100) < 6])
    y = np.maximum(draw_response(rng, "binomial", X[:, 0]), X[:, 1])
    path = selparity.fit(X, y, "mcp-bic", family="binomial").path
    assert len(path.lambdas) < 100
    assert np.abs(path.coefficients).max() < 10
    assert selparity.check(X, y, "mcp-bic", family="binomial").counts["agree"] == 1
    with pytest.raises(InputError, match="its estimates are infinite"):
        selparity.fit(X, y, "mcp:lambda=0.001", family="binomial")


def test_probabilities_near_0_or_1_agree_with_r():
    rng = np.random.default_rng(9)
    X = rng.normal(size=(100, 3))
    X[:10, 0] = np.linspace(-6, 6, 10)
    y = draw_response(rng, "binomial", 2.5 * X[:, 0] + X[:, 1])
    methods = [f"{name}:lambda=0.002" for name in GROUP_PENALTIES]
    result = selparity.check(X, y, methods, family="binomial")
    assert result.counts["agree"] == len(methods), result


@pytest.mark.parametrize(
    ("method", "family", "arguments", "message"),
    [
        ("mcp-cv", "gaussian", {"weights": np.arange(1.0, 31)}, "does not support weights"),
        ("scad-cv", "poisson", {"offset": np.ones(30)}, "does not support an offset"),
        ("group-lasso-cv", "cox", {"strata": np.arange(30) % 2}, "does not support strata"),
        ("mcp-cv", "cox", {"ties": "breslow"}, "does not support ties='breslow'"),
        ("mcp-cv:gamma=1", "gaussian", {}, "greater than 1"),
        ("scad-cv:gamma=2", "gaussian", {}, "greater than 2"),
        ("garrote-cv", "gaussian", {}, "more rows than coefficients"),
    ],
)
def test_an_unsupported_model_names_the_cause(method, family, arguments, message):
    rng = np.random.default_rng(7)
    X = rng.normal(size=(30, 29))
    with pytest.raises(InputError, match=message):
        selparity.fit(X, draw_response(rng, family, X[:, 0]), method, family=family, **arguments)


def test_the_columns_of_a_group_cannot_have_different_penalty_factors():
    with pytest.raises(InputError, match=r"differs among the columns of factor\(cyl\)"):
        selparity.fit("mpg ~ wt + factor(cyl)", "r:mtcars", "mcp-cv:penalty_factor=1/1/2")


@pytest.mark.parametrize(("scale", "is_stationary"), [(1, True), (0.99, False)])
def test_only_another_stationary_point_is_a_local_optimum(tmp_path, scale, is_stationary):
    rng = np.random.default_rng(8)
    signal = rng.normal(size=60)
    X = np.column_stack([signal, signal + 0.1 * rng.normal(size=60)])
    port = tmp_path / "port.py"
    port.write_text(STATIONARY_PORT.replace("SCALE", str(scale)))
    y = 2 * signal + 0.1 * rng.normal(size=60)
    result = selparity.check(X, y, "mcp:lambda=0.2", engine=f"py:{port}:fit", against="native")
    (comparison,) = result.comparisons
    assert comparison.verdict == "differ"
    assert ("local-optimum" in str(comparison.cause)) == is_stationary
