"""The solver meets the optimality conditions, computed from the data, on degenerate designs."""

import numpy as np
import pytest

import selparity
from selparity.api.inputs import make_problem
from selparity.core.design_matrix import DenseMatrix
from selparity.core.family import get_family
from selparity.core.problem import Layout, Problem
from selparity.core.response import Response
from selparity.methods.penalised import paths
from selparity.methods.penalised.solvers import make_solver, solve_default_path


def draw_design(kind, n, p, rng):
    X = rng.normal(size=(n, p))
    if kind == "nearly equal":
        X = X / 100 + rng.normal(size=(n, 1))
    if kind == "binary":
        X = (X > 0).astype(float)
    if kind == "collinear":
        X[:, 2], X[:, 3], X[:, 4] = X[:, 0] + X[:, 1], X[:, 1], 7.0
    return X


def compute_max_violation(X, y, path, alpha, factors):
    varying = np.ptp(X, axis=0) > 0
    assert not path.slopes[:, ~varying].any()
    deviations, factors = X.std(axis=0)[varying], factors[varying]
    residuals = y - path.intercepts[:, None] - path.slopes @ X.T
    slopes, lambdas = path.slopes[:, varying] * deviations, path.lambdas[:, None]
    gradient = residuals @ X[:, varying] / deviations / len(y)
    gradient -= lambdas * (1 - alpha) * factors * slopes / y.std()
    bounds = lambdas * alpha * factors
    excess = np.where(slopes != 0, abs(gradient - bounds * np.sign(slopes)), abs(gradient) - bounds)
    np.testing.assert_allclose(path.explained, 1 - (residuals**2).mean(axis=1) / y.var(), atol=1e-9)
    return max(excess[1:].max(), abs(residuals.mean(axis=1)).max()) / y.std()


@pytest.mark.parametrize("kind", ["independent", "nearly equal", "binary", "collinear"])
@pytest.mark.parametrize(("n", "p"), [(60, 17), (12, 40), (20, 300)])
@pytest.mark.parametrize("alpha", [1.0, 0.5, 0.02, 0.0])
def test_every_point_of_a_path_is_optimal(kind, n, p, alpha):
    rng = np.random.default_rng([n, len(kind)])
    X = draw_design(kind, n, p, rng)
    y = X[:, :5] @ rng.normal(size=5) + rng.normal(size=n)
    factors = np.append(0, rng.choice([0.5, 1, 1, 2], p - 1))
    layout = Layout.from_columns([f"x{j}" for j in range(p)])
    training = make_solver(
        Problem(design=DenseMatrix(X), response=Response(y), layout=layout), None
    ).get_training_set(0)

    path = solve_default_path(training, get_family("gaussian"), n, alpha, factors)
    end_points = training.solve_path(alpha, factors, path.lambdas[[0, -1]], False)

    assert compute_max_violation(X, y, path, alpha, factors) < 1e-9
    assert compute_max_violation(X, y, end_points, alpha, factors) < 1e-9


def test_a_fold_that_holds_an_outlier_leaves_its_training_set_exact():
    rng = np.random.default_rng(1)
    X, y, folds = rng.normal(size=(30, 3)), rng.normal(size=30), np.arange(30) % 3 + 1
    X[0, 0] = 1e9
    layout, arguments = Layout.from_columns("abc"), (1.0, np.ones(3), np.array([0.01]), False)
    downdated = make_solver(
        Problem(design=DenseMatrix(X), response=Response(y), layout=layout), folds
    ).get_training_set(1)
    alone = make_solver(
        Problem(design=DenseMatrix(X[folds > 1]), response=Response(y[folds > 1]), layout=layout),
        None,
    ).get_training_set(0)
    expected = alone.solve_path(*arguments).slopes
    np.testing.assert_allclose(downdated.solve_path(*arguments).slopes, expected, rtol=1e-11)


@pytest.mark.parametrize("kind", ["independent", "binary", "collinear"])
def test_short_folds_have_the_losses_of_their_products(kind):
    rng = np.random.default_rng(len(kind))
    X = draw_design(kind, 200, 110, rng) + 50
    y, weights = X[:, 0] + rng.normal(size=200), np.append(0, rng.uniform(0.5, 2, 199))
    problem, losses = make_problem(X, y, weights=weights), []
    for has_short_folds in (True, False):
        solver = make_solver(problem, np.arange(200) % 4 + 1)
        assert solver.has_short_folds
        solver.has_short_folds = has_short_folds
        training = solver.get_training_set(1)
        path = training.solve_path(0.5, np.ones(110), np.geomspace(1, 0.01, 5), False)
        losses.append(np.append(*training.compute_held_out_loss(*path[1:3], False)))
    np.testing.assert_allclose(*losses, rtol=1e-10)


@pytest.mark.parametrize("method", ["lasso-cv:folds=3", "lasso-bic", "relaxed-lasso-cv:folds=3"])
def test_compressed_paths_give_the_same_fit(method, monkeypatch):
    rng = np.random.default_rng(2)
    X = rng.normal(size=(20, 500))
    y = X[:, 0] * 3 + rng.normal(size=20)
    expected = selparity.fit(X, y, method)
    monkeypatch.setattr(paths, "_MIN_COMPRESSED_SIZE", 0)

    actual = selparity.fit(X, y, method)

    assert actual.extras == pytest.approx(expected.extras, rel=1e-10)
    np.testing.assert_array_equal(actual.path.coefficients, expected.path.coefficients)
    np.testing.assert_array_equal(actual.slopes, expected.slopes)
