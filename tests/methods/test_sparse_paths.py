"""The sparse path solver against the dense ones, and against the optimality conditions."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import sparse

import selparity
from selparity.core.design_matrix import DenseMatrix
from selparity.core.errors import InputError
from selparity.methods.penalised.paths import PathSettings
from selparity.methods.penalised.solvers import make_solver, solve_default_path
from selparity.problems.arrays import build_array_problem

FAMILIES = ["gaussian", "binomial", "poisson", "cox"]
ALL_FAMILIES = [*FAMILIES, "multinomial"]


def draw_arrays(family, row_count, column_count, seed, density=0.2):
    """Columns 2 to 7: zero, constant, a large mean, a multiple of column 0, tiny units, a dummy."""
    rng = np.random.default_rng(seed)
    shape = row_count, column_count
    X = rng.normal(size=shape) * (rng.random(shape) < density)
    X[:, 2], X[:, 3], X[:, 4] = 0, 0.1, 1e4 + rng.normal(size=row_count)
    X[:, 5], X[:, 6], X[:, 7] = -2 * X[:, 0], 1e-6 * X[:, 6], rng.random(row_count) < 0.5
    predictor = X[:, 0] - X[:, 1] + X[:, 7]
    times = np.ceil(8 * rng.exponential(np.exp(-predictor)))
    y = {
        "gaussian": 50 + predictor + rng.normal(size=row_count),
        "binomial": 1.0 * (predictor + rng.logistic(size=row_count) > 0),
        "poisson": 1.0 * rng.poisson(np.exp(predictor / 2)),
        "cox": np.column_stack([times, rng.random(row_count) < 0.8]),
        "multinomial": np.argmax(
            np.outer(predictor, [-1, 0, 1, 0][: 3 + seed % 2])
            + np.random.default_rng(seed).gumbel(size=(row_count, 3 + seed % 2)),
            axis=1,
        ),
    }[family]
    return X, y


def draw_problem(family, shape, seed):
    """The seed's bits choose the weights, the offset, and strata or no intercept."""
    rng, row_count = np.random.default_rng(seed), shape[0]
    X, y = draw_arrays(family, *shape, seed)
    if seed & 4:
        X[:, 4] -= 1e4  # without an intercept, the mean would make the problem ill-conditioned
    weights = rng.uniform(0.5, 3, row_count) * (rng.random(row_count) < 0.9)
    return build_array_problem(
        sparse.csr_array(X),
        y,
        family=family,
        weights=weights if seed & 1 else None,
        offset=rng.normal(0, 0.3, row_count) if seed & 2 and family != "multinomial" else None,
        strata=rng.integers(2, size=row_count) if seed & 4 and family == "cox" else None,
        intercept=not seed & 4,
        ties="breslow" if seed & 1 else "efron",
    )


@pytest.mark.parametrize("seed", [0, 3, 5, 6])
@pytest.mark.parametrize("shape", [(150, 20), (70, 120)], ids=["tall", "wide"])
@pytest.mark.parametrize("family", ALL_FAMILIES)
def test_paths_and_held_out_losses_equal_the_dense_ones(family, shape, seed):
    problem = draw_problem(family, shape, seed)
    dense = replace(problem, design=DenseMatrix(problem.design.to_dense()))
    folds, deviations = np.arange(problem.n) % 4 + 1, problem.design.compute_moments()[1]
    factors = np.ones(problem.p)
    if seed:
        factors[[7, 8, 9]] = 0, np.inf, 2.5
    for alpha, fold in [(1.0, 0), (1.0, 2), (0.4, 0), (0.4, 1), (0.0, 0), (0.0, 3)]:
        sets = [make_solver(each, folds).get_training_set(fold) for each in (problem, dense)]
        actual, expected = (
            solve_default_path(each, problem.family, problem.n, alpha, factors).densify_slopes()
            for each in sets
        )

        tolerance = 1e-6 if fold else 1e-8  # a fold's fits only feed its loss
        np.testing.assert_allclose(actual.lambdas, expected.lambdas, rtol=1e-10)
        np.testing.assert_allclose(
            actual.slopes * deviations, expected.slopes * deviations, rtol=0, atol=tolerance
        )
        np.testing.assert_allclose(actual.intercepts, expected.intercepts, atol=1e4 * tolerance)
        np.testing.assert_allclose(actual.explained, expected.explained, atol=tolerance)
        if not fold:
            np.testing.assert_array_equal(actual.slopes != 0, expected.slopes != 0)
        for by_row in (False, True) if fold else ():
            losses = [each.compute_held_out_loss(*expected[1:3], by_row) for each in sets]
            weighted = [means * weights[:, None] for means, weights in losses]
            np.testing.assert_allclose(*weighted, rtol=1e-8, atol=1e-9)
            np.testing.assert_allclose(losses[0][1], losses[1][1], rtol=1e-12)


@pytest.mark.parametrize("standardize", [True, False])
@pytest.mark.parametrize("alpha", [0.0, 0.5, 1.0])
@pytest.mark.parametrize("family", FAMILIES)
def test_limited_fits_meet_the_optimality_conditions(family, alpha, standardize):
    problem, rng = draw_problem(family, (90, 40), 3), np.random.default_rng(1)
    lower, upper = rng.choice([-np.inf, -0.1, 0], 40), rng.choice([np.inf, 0.1, 0], 40)
    settings = PathSettings(standardize=standardize, lower_limits=lower, upper_limits=upper)
    lambda_, shares = 0.01, problem.weights / problem.weights.sum()

    training = make_solver(problem, None, settings).get_training_set(0)
    _, (intercept,), (slopes,), _ = training.solve_path(
        alpha, np.ones(40), np.array([lambda_]), False
    ).densify_slopes()

    X, (means, deviations) = problem.design.to_dense(), problem.design.compute_moments(shares)
    predictor = intercept + X @ slopes + problem.offset
    predictor -= predictor.mean() * (family == "cox")
    score = problem.family.compute_score(problem.response, shares, predictor)
    y_scale = np.sqrt(np.cov(problem.y - problem.offset, aweights=shares, ddof=0))
    units = deviations if standardize else np.ones(40)
    ridge = lambda_ * (1 - alpha) * units**2 / (y_scale if family == "gaussian" else 1)
    gradient, lasso = score @ (X - means) - ridge * slopes, lambda_ * alpha * units
    upward = (gradient - np.where(slopes < 0, -lasso, lasso))[slopes < upper - 1e-15]
    downward = (-gradient - np.where(slopes > 0, -lasso, lasso))[slopes > lower + 1e-15]
    assert max(upward.max(), downward.max(), abs(score.sum())) < 1e-9
    assert np.all((lower <= slopes) & (slopes <= upper))
    assert np.isin(slopes, [-0.1, 0.1]).any()


@pytest.mark.parametrize(
    "method",
    [
        "lasso:lambda=0.02",
        "enet:lambda=0,penalty_factor=x4:inf",
        "lasso-cv:folds=4,dfmax=6",
        "adaptive-lasso-cv:folds=3",
        "relaxed-lasso-cv:folds=3",
        "lasso-cv:folds=3,validate=3",
        "mcp:lambda=0.05",
        "garrote:lambda=0.02",
        "forward-aic",
    ],
)
@pytest.mark.parametrize("family", FAMILIES)
def test_methods_equal_their_dense_fits(family, method):
    X, y = draw_arrays(family, 160, 12, 8, density=0.4)

    actual, expected = (
        selparity.fit(data, y, method, family=family) for data in (sparse.coo_matrix(X), X)
    )

    assert actual.selected == expected.selected
    np.testing.assert_allclose(actual.slopes, expected.slopes, rtol=1e-6)
    assert actual.fits.extras.keys() == expected.fits.extras.keys()
    for name, values in expected.fits.extras.items():
        np.testing.assert_allclose(actual.fits.extras[name], values, rtol=1e-6)


def test_nearly_collinear_columns_reach_the_dense_optimum():
    X, y = draw_arrays("gaussian", 100, 15, 2)
    X[:, 8:] = X[:, [1]] + 1e-3 * X[:, 8:]

    actual, expected = (selparity.fit(x, y, "lasso:lambda=1e-6") for x in (sparse.csc_array(X), X))

    np.testing.assert_allclose(actual.slopes, expected.slopes, rtol=1e-6)


def test_separating_forced_column_is_refused():
    X, y = draw_arrays("binomial", 60, 10, 0)
    X[:, 9] = y

    with pytest.raises(InputError, match="x10"):
        selparity.fit(sparse.csc_array(X), y, "lasso-cv", family="binomial", force=["x10"])


def test_a_fit_that_stalls_at_rounding_error_converges():
    rng = np.random.default_rng(3)
    X = rng.normal(size=(90, 70)) * (rng.random((90, 70)) < 0.05)
    X[:, 0], difference = rng.normal(size=(2, 90))
    X[:, 1], y = X[:, 0] + 0.003 * difference, difference + rng.normal(0, 0.3, 90)

    actual = selparity.fit(sparse.csc_array(X), y, "lasso-bic:standardize=false").path
    expected = selparity.fit(X, y, "lasso-bic:standardize=false").path

    np.testing.assert_allclose(actual.predict(X), expected.predict(X), atol=1e-7)
