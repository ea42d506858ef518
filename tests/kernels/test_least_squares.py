from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from numpy.testing import assert_allclose

import selparity
from selparity.kernels.f_test import log_f_tail
from selparity.kernels.fold_reduction import reduce_batch_folds
from selparity.kernels.jit import njit_cached
from selparity.kernels.reduction import reduce_batch


def compute_centred_products(rows, weights, centre):
    return (rows - centre).T * weights @ (rows - centre)


def make_ill_conditioned_rows(n, p, kind):
    rng = np.random.default_rng(n + p)
    rows = rng.normal(size=(n, p + 1)) + 100
    if kind == "collinear":
        rows[:, 1] = rows[:, 0] - rows[:, 2]
    if kind == "constant":
        rows[:, 1] = 0.1
    if kind == "outlier":  # its fold holds nearly all of a column's variation
        rows[0, 1] = 1e9
    return rows, rng.uniform(size=n) * (np.arange(n) != 3)


SHAPES = [(700, 5), (30, 5), (7, 5), (6, 9)]


@pytest.mark.parametrize("kind", ["plain", "collinear", "constant", "outlier"])
@pytest.mark.parametrize(("n", "p"), SHAPES)
def test_factors_have_the_cross_products_of_their_rows(n, p, kind):
    rows, weights = make_ill_conditioned_rows(n, p, kind)
    folds = np.arange(n) % 3 + 1
    arrays = rows[None, :, :-1].copy(), rows[None, :, -1].copy(), weights[None]
    whole = reduce_batch(*arrays, True)
    training, held = reduce_batch_folds(*arrays, folds[None], 3, -(-n // 3), True)

    def assert_factor(factor, row_mask, centre):
        expected = compute_centred_products(rows[row_mask], weights[row_mask], centre)
        scale = np.sqrt(np.diag(expected)) + 1
        assert np.abs((factor @ factor.T - expected) / np.outer(scale, scale)).max() < 1e-12

    assert_factor(whole.columns[0], folds > 0, np.average(rows, 0, weights))
    for fold in range(3):
        row_mask = folds != fold + 1
        centre = np.average(rows[row_mask], 0, weights[row_mask])
        assert_allclose(training.means[fold], centre, rtol=1e-13)
        assert_factor(training.columns[fold], row_mask, centre)
        assert_factor(held[fold], ~row_mask, centre)


def compute_exact_coefficients(X, y):
    """Solve the normal equations in rational arithmetic."""
    A = np.vectorize(Fraction, otypes=[object])(np.column_stack([np.ones(len(y)), X, y]))
    system = A[:, :-1].T @ A
    for j in range(len(system)):
        system[j] /= system[j, j]
        for i in set(range(len(system))) - {j}:
            system[i] -= system[i, j] * system[j]
    return system[:, -1].astype(float)


def make_polynomial_data(degree, x, noise):
    X = x[:, None] ** np.arange(1, degree + 1)
    return X, 1 + X.sum(axis=1) + noise * np.random.default_rng(degree).normal(size=len(x))


@pytest.mark.parametrize(
    "name", ["longley", "exact quintic", "noisy quintic", "far quadratic", "far line"]
)
def test_full_keeps_as_many_digits_as_lm_less_one(run_r, name):
    if name == "longley":
        table = run_r("as.matrix(longley)")
        X, y = table[:, :-1], table[:, -1]
    else:
        X, y = {
            "exact quintic": make_polynomial_data(5, np.arange(21.0), 0),
            "noisy quintic": make_polynomial_data(5, np.arange(21.0), 1e5),
            "far quadratic": make_polynomial_data(2, np.linspace(100, 110, 40), 1),
            "far line": make_polynomial_data(1, np.linspace(0, 1000, 36), 1),
        }[name]
    exact = compute_exact_coefficients(X, y)
    fits = selparity.fit(X, y, "full").fits

    def compute_relative_error(coefficients):
        return max(np.abs(coefficients / exact - 1).max(), 1e-15)

    native_error = compute_relative_error(np.append(fits.intercept, fits.slopes))
    assert native_error <= 10 * compute_relative_error(run_r("coef(lm(y ~ X))", X=X, y=y))


@pytest.fixture(scope="module")
def log_tail():
    compiled = njit_cached(log_f_tail.py_func)
    return lambda f, df, residual_df: compiled(np.log1p(f * df / residual_df), df, residual_df)


RESIDUAL_DFS = [1.0, 5.0, 84.0, 999.0, 1001.0, 1e6]


def test_the_f_tail_matches_r(run_r, log_tail):
    cases = list(product([1e-9, 0.3, 1, 4, 25], [1, 2, 7, 40], RESIDUAL_DFS))
    f, a, b = np.array(cases).T
    expected = run_r("pf(f, a, b, lower.tail = FALSE)", f=f, a=a, b=b)
    assert_allclose(np.exp([log_tail(*case) for case in cases]), expected, rtol=1e-10)


@pytest.mark.parametrize(("f", "df"), list(product([50, 3e3], [2, 40])))
def test_the_f_tail_is_right_below_underflow(log_tail, f, df):
    """For even df the tail is a finite sum. R's own log.p is off here: -814 for -907."""
    for residual_df in RESIDUAL_DFS:
        a, odds, j = residual_df / 2, f * df / residual_df, np.arange(1, df // 2)
        series = 1 + np.cumprod((a + j - 1) / j * odds / (1 + odds)).sum()
        assert_allclose(
            log_tail(f, df, residual_df), np.log(series) - a * np.log1p(odds), rtol=1e-10
        )
