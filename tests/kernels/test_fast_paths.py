"""Each fast path, on both sides of its threshold, against a plain computation."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import logsumexp, xlogy

import selparity
from selparity.core.design_matrix import DenseMatrix
from selparity.core.family import get_family
from selparity.core.problem import Batch, Layout, Problem
from selparity.core.response import Response
from selparity.families.cox import SurvivalResponse
from selparity.kernels.lasso_path_qr import trace_path_by_qr
from selparity.methods.lasso_loo import native as lasso_loo
from selparity.methods.likelihood import compute_held_out_loss
from selparity.methods.penalised import gaussian_paths
from selparity.methods.penalised.lars import get_knots, solve_lars_path
from selparity.methods.unpenalised import gaussian_fitter


def make_data(row_count, column_count, seed=0, separation=None):
    """Return X and y; the second column differs from the first by noise of size `separation`."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, column_count))
    y = X[:, :3] @ [1, 0.5, -1] + rng.normal(size=row_count)
    if separation is not None:
        X[:, 1] = X[:, 0] + separation * X[:, 1]
    return X, y


def make_layout(column_count, intercept=True):
    return Layout.from_columns([f"x{j}" for j in range(column_count)], intercept=intercept)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("shape", [(40, 8), (12, 20)])
def test_the_lasso_path_by_qr_equals_that_by_cross_products(shape, seed):
    X, y = make_data(*shape, seed, separation=0.0 if seed == 3 else None)
    X = (X - X.mean(axis=0)) / X.std(axis=0) / np.sqrt(len(X))
    factors = np.ones(shape[1])
    factors[4:7] = [0, 2, np.inf] if seed else 1
    expected = solve_lars_path(
        Problem(design=DenseMatrix(X), response=Response(y), layout=make_layout(shape[1])), factors
    )
    lambdas, slopes = trace_path_by_qr(X, y - y.mean(), factors)
    assert_allclose(lambdas, expected.lambdas, rtol=1e-8)
    assert_allclose(slopes, expected.slopes, atol=1e-8)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("has_leverage_one", [False, True])
def test_lasso_loo_by_qr_equals_that_by_downdates(monkeypatch, weighted, has_leverage_one):
    X, y = make_data(25, 5)
    if has_leverage_one:
        X[:, 4] = np.arange(25) == 1
    weights = np.arange(25.0) % 4 if weighted else None
    expected = selparity.fit(X, y, "lasso-loo", weights=weights)
    monkeypatch.setattr(
        lasso_loo, "get_knots", lambda *given: get_knots(*given)._replace(by_qr=True)
    )
    actual = selparity.fit(X, y, "lasso-loo", weights=weights)
    assert_allclose(actual.slopes, expected.slopes, rtol=1e-9)
    assert_allclose(actual.fits.extras["cv_error"], expected.fits.extras["cv_error"], rtol=1e-10)


@pytest.mark.parametrize("separation", [1e-1, 1e-2, 1e-3, 1e-4, 1e-5, 1e-6])
def test_nearly_collinear_paths_end_at_least_squares(separation):
    X, y = make_data(40, 4, separation=separation)
    basis, triangle = np.linalg.qr(np.column_stack([np.ones(40), X]))
    slopes = np.linalg.solve(triangle, y @ basis)[1:]
    press = np.mean(((y - basis @ (y @ basis)) / (1 - (basis**2).sum(axis=1))) ** 2)
    for method in ("lasso-cp", "lasso-loo"):
        details = selparity.fit(X, y, method).fits.details
        assert_allclose(details["path_slopes"][-1], slopes, rtol=1e-7)
    assert details["cv_mean"][-1] == pytest.approx(press, rel=1e-7)
    assert_allclose(selparity.fit(X, y, "lasso:lambda=0").slopes, slopes, rtol=1e-7)


@pytest.mark.parametrize("separation", [1e-1, 1e-3, 1e-5])
def test_nearly_collinear_ridge_equals_augmented_least_squares(separation):
    X, y = make_data(40, 4, separation=separation)
    penalty = separation**2 / 10
    ridge_rows = np.diag(X.std(axis=0) * np.sqrt(40 * penalty / y.std()))
    design = np.vstack([X - X.mean(axis=0), ridge_rows])
    expected = np.linalg.lstsq(design, np.r_[y - y.mean(), np.zeros(4)])[0]
    assert_allclose(selparity.fit(X, y, f"ridge:lambda={penalty}").slopes, expected, rtol=1e-9)


@pytest.mark.parametrize("method", ["lasso-cv", "ridge-cv", "enet-cv", "enet:lambda=0.05"])
@pytest.mark.parametrize("column_count", [100, 101])
def test_wide_and_tall_solvers_agree(monkeypatch, method, column_count):
    X, y = make_data(30, column_count)
    expected = selparity.fit(X, y, method)
    monkeypatch.setattr(
        gaussian_paths, "_MAX_ALWAYS_TALL_COLUMNS", 0 if column_count == 100 else 1000
    )
    assert_allclose(selparity.fit(X, y, method).slopes, expected.slopes, atol=1e-9)


@pytest.mark.parametrize(
    ("module", "limit", "method"),
    [
        (gaussian_paths, "_MAX_CACHED_CELLS", "lasso-cv"),
        (gaussian_fitter, "_MAX_FACTOR_CELLS", "forward-cv:shrink=global,shrink_folds=4"),
        (selparity.core.problem, "_RESAMPLE_CELLS", "backward-p:alpha=auto,alpha_folds=4"),
    ],
)
def test_memory_limits_do_not_change_results(monkeypatch, module, limit, method):
    X, y = make_data(40, 5)
    expected = selparity.fit(X, y, method, bootstrap=4).bootstrap.estimates
    monkeypatch.setattr(module, limit, 0)
    assert_allclose(selparity.fit(X, y, method, bootstrap=4).bootstrap.estimates, expected, 1e-12)


@pytest.mark.parametrize("row_count", [15, 16, 17, 255, 256, 257, 1023, 1024, 1025])
def test_row_blocks_do_not_change_a_poisson_or_gaussian_fit(row_count):
    X, y = make_data(row_count, 4, separation=1e-3)
    design, counts = np.column_stack([np.ones(row_count), X]), np.rint(np.abs(y))
    assert_allclose(selparity.fit(X, y, "full").slopes, np.linalg.lstsq(design, y)[0][1:], 1e-9)
    basis = np.linalg.qr(design)[0]
    press = np.mean(((y - basis @ (y @ basis)) / (1 - (basis**2).sum(axis=1))) ** 2)
    assert_allclose(selparity.fit(X, y, "full:post_cv=loo").fits.extras["post_cv_error"], press)
    fits = selparity.fit(X, counts, "full", family="poisson").fits
    means = np.exp(design @ np.r_[fits.intercept, fits.slopes[0]])
    assert_allclose((counts - means) @ design, 0, atol=1e-8)
    errors = np.linalg.norm(np.linalg.pinv(design * np.sqrt(means)[:, None]), axis=1)
    assert_allclose(fits.extras["standard_errors"][0], errors, rtol=1e-8)


@pytest.mark.parametrize("outlier", [-99999.0, -300.0, 5.0, 199.0, 300.0, 700.0, 99999.0])
def test_held_out_deviances_are_exact_for_extreme_predictors(outlier):
    rng = np.random.default_rng(2)
    eta, y, events = rng.normal(size=20), rng.permutation(20) + 1.0, np.arange(20) % 4 > 0
    eta[1], folds = outlier, np.arange(20)[None] % 2 + 1
    common = {"design": DenseMatrix(np.zeros((20, 1))), "layout": make_layout(1, intercept=False)}

    def compute_cox_deviance(rows):
        risk_sums = [logsumexp(eta[rows & (y >= time)]) for time in y[rows & events]]
        return 2 * (sum(risk_sums) - eta[rows & events].sum())

    whole = compute_cox_deviance(np.ones(20, bool))
    expected = sum(whole - compute_cox_deviance(folds[0] != fold) for fold in (1, 2)) / 20
    batch = Batch.from_problem(
        Problem(family=get_family("cox"), response=SurvivalResponse(y, events * 1.0), **common)
    )
    assert_allclose(
        compute_held_out_loss(batch, np.tile(eta, (1, 2, 1)), folds), expected, rtol=1e-10
    )

    with np.errstate(over="ignore"):
        expected = 2 * np.mean(xlogy(y, y) - y - y * eta + np.exp(eta))
    batch = Batch.from_problem(
        Problem(response=Response(y), family=get_family("poisson"), **common)
    )
    assert_allclose(compute_held_out_loss(batch, eta[None, None], folds), expected, rtol=1e-10)
