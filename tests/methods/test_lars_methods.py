import itertools

import numpy as np
import pandas as pd
import pytest

import selparity
from selparity.adapters.r.datasets import load_dataset
from selparity.core.design_matrix import DenseMatrix
from selparity.core.errors import InputError
from selparity.core.problem import Layout, Problem
from selparity.core.response import Response
from selparity.methods.penalised.lars import solve_lars_path

D = "mpg ~ wt + hp + disp + qsec"


@pytest.fixture(scope="module")
def mtcars():
    return load_dataset("r:datasets::mtcars")


def solve_path(X, y):
    layout = Layout.from_columns([f"x{j}" for j in range(X.shape[1])])
    return solve_lars_path(
        Problem(
            design=DenseMatrix(np.array(X, float, order="C")),
            response=Response(np.array(y, float)),
            layout=layout,
        )
    )


def draw_correlated(n, p, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + 2 * rng.normal(size=(n, 1))
    return X, X[:, :3] @ [1, -1, 0.5] + rng.normal(size=n)


def test_the_path_drops_and_readmits_a_column(mtcars):
    fit = selparity.fit(D, mtcars, "lasso-cp")
    path = fit.fits.details["path_slopes"]
    assert np.sign(path[:, 2]).tolist() == [0, 0, -1, -1, 0, 0, 1]
    np.testing.assert_allclose(path[-1], selparity.fit(D, mtcars, "full").slopes, rtol=1e-11)
    moves = [(step.action, step.term) for step in fit.steps]
    assert moves == [*(("add", term) for term in ("wt", "disp", "hp", "qsec")), ("drop", "disp")]
    assert fit.steps[-1].criterion == pytest.approx(3.06489, abs=5e-6)
    assert fit.fits.details["cp_variance"] == pytest.approx(6.875382, abs=5e-7)


def test_diabetes_has_its_least_cp_at_step_seven(run_r):
    data = run_r(
        """data(diabetes, package = "lars", envir = environment())
        list(x = unclass(diabetes$x), y = diabetes$y)"""
    )
    fit = selparity.fit(data["x"], data["y"], "lasso-cp")
    assert len(fit.steps) == 7
    assert fit.steps[-1].criterion == pytest.approx(8.877493, abs=5e-7)
    hdl = fit.fits.details["path_slopes"][:, 6]
    assert hdl[9] < 0 == hdl[10] == hdl[11] < hdl[12]


@pytest.mark.parametrize(("n", "p"), [(40, 12), (16, 14), (10, 25)])
def test_knots_are_those_of_plain_lars(run_r, n, p):
    X, y = draw_correlated(n, p, seed=p)
    expected = run_r('unclass(lars::lars(X, y))[c("lambda", "beta", "RSS", "df")]', X=X, y=y)
    path = solve_path(X, y)
    np.testing.assert_allclose(path.lambdas, [*expected["lambda"], 0], rtol=1e-8)
    np.testing.assert_allclose(path.slopes, expected["beta"], atol=1e-9)
    np.testing.assert_allclose(path.rss, expected["RSS"], atol=1e-9)
    np.testing.assert_array_equal(path.df, expected["df"])


def test_tied_columns_enter_together():
    X = np.array(list(itertools.product([-1, 1], repeat=3)))
    y = X @ [1, 1, 0.5]
    np.testing.assert_allclose(solve_path(X, y).slopes, [[0, 0, 0], [0.5, 0.5, 0], [1, 1, 0.5]])
    with pytest.raises(InputError, match="fits exactly"):
        selparity.fit(X, y, "lasso-cp")


@pytest.mark.parametrize("method", ["lasso-cp", "lasso-loo"])
def test_copies_constants_and_units_change_nothing(mtcars, method):
    clean = selparity.fit(D, mtcars, method)
    table = mtcars.assign(mpg=mtcars.mpg * 1e-12, copy=1 - 3 * mtcars.wt, constant=0.1)
    for engine in ("native", "r"):
        fit = selparity.fit(D + " + copy + constant", table, method, engine=engine)
        np.testing.assert_allclose(fit.slopes * 1e12, [*clean.slopes, 0, 0], rtol=1e-9)


def test_cp_needs_more_rows_than_coefficients():
    with pytest.raises(InputError, match="too few rows"):
        selparity.fit(*draw_correlated(10, 20, seed=1), "lasso-cp")


@pytest.mark.parametrize(("without", "penalty", "size"), [([], 8.452, 11), (["abdom"], 14.750, 8)])
def test_leave_one_out_lambda_of_the_body_fat_data(without, penalty, size):
    fat = load_dataset("r:faraway::fat").reset_index(drop=True)
    fat.loc[41, "height"] = 69.5
    fat = fat.drop(index=38)
    X = pd.concat([fat[["age", "weight", "height"]], fat.loc[:, "neck":"wrist"]], axis=1)
    fit = selparity.fit(X.drop(columns=without), fat.siri, "lasso-loo")
    assert fit.lambda_ * np.sqrt(len(fat) - 1) == pytest.approx(penalty, abs=5e-4)
    assert len(fit.selected) == size


@pytest.mark.parametrize(("n", "p"), [(25, 6), (12, 20)])
def test_no_lambda_has_a_lower_leave_one_out_error(run_r, n, p):
    X, y = draw_correlated(n, p, seed=3)
    fit = selparity.fit(X, y, "lasso-loo")
    lambdas = np.append(fit.lambda_, np.geomspace(1e-3, 20, 400))
    errors = run_r(
        """x <- scale(X) / sqrt(nrow(X) - 1)
        rowMeans(sapply(seq_along(y), function(i) {
          path <- lars::lars(x[-i, ], y[-i], normalize = FALSE)
          (y[i] - predict(path, x[i, , drop = FALSE], s = lambdas, mode = "lambda")$fit)^2
        }))""",
        X=X,
        y=y,
        lambdas=lambdas,
    )
    assert fit.extras["cv_error"] == pytest.approx(errors[0], rel=1e-10)
    assert errors[0] <= errors.min() * (1 + 1e-12)
