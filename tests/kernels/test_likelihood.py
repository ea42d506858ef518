"""The likelihood kernels against their mathematics, without R."""

from dataclasses import replace

import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import linprog
from scipy.special import expit, log_ndtr
from scipy.stats import chi2

from selparity.adapters.engine import get_engine
from selparity.core.fits import Status
from selparity.core.problem import Batch
from selparity.kernels.likelihood.chi_square import log_upper_tail
from selparity.kernels.likelihood.elementary import exp, log, sum_weighted_logs
from selparity.kernels.likelihood.refit import refit_batch
from selparity.kernels.risk_order import compute_risk_set_order
from selparity.methods.catalogue import parse_method
from selparity.methods.likelihood import build_sample, compute_fit_deviances
from selparity.methods.penalised.solvers import make_solver, solve_default_path
from selparity.methods.unpenalised.likelihood_fitter import allocate_refits, estimate_coefficients
from selparity.problems.arrays import build_array_problem

families = pytest.mark.parametrize("family", ["binomial", "poisson", "cox"])


def draw_problem(family, seed, n, p, *, rare=0, extras=True, **options):
    """Correlated columns, of which the last `rare` are 1 in few rows; tied times and strata."""
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + rng.normal(size=(n, 1))
    X[:, p - rare :] = rng.random((n, rare)) < 0.15
    eta = X[:, 0] - 0.7 * X[:, 1]
    if extras:
        weights = rng.uniform(0.5, 2, n) * (rng.random(n) < 0.95)
        options |= {"weights": weights, "offset": rng.normal(size=n) / 3}
    if family == "cox":
        y = np.column_stack([np.ceil(9 * rng.exponential(np.exp(-eta))), rng.random(n) < 0.7])
        options["strata"] = rng.integers(0, 2, n) if extras else None
    else:
        y = rng.poisson(np.exp(eta / 2)) if family == "poisson" else rng.random(n) < expit(eta)
    return build_array_problem(X * rng.uniform(0.1, 10, p), y, family=family, **options)


def fit_natively(problem, method):
    return get_engine("native").fit(Batch.from_problem(problem), [parse_method(method)])[0]


def get_weights(problem):
    return np.ones(problem.n) if problem.weights is None else problem.weights


def get_strata(problem):
    strata = getattr(problem.response, "strata", None)
    return np.zeros(problem.n) if strata is None else strata


def compute_score(problem, intercept, slopes):
    """The log-likelihood's derivative by each row's linear predictor; Efron's rule for Cox."""
    eta = (
        intercept
        + problem.design.to_dense() @ slopes
        + (0 if problem.offset is None else problem.offset)
    )
    w, y, strata = get_weights(problem), problem.y, get_strata(problem)
    if problem.family.name != "cox":
        return w * (y - (np.exp(eta) if problem.family.name == "poisson" else expit(eta)))
    scores, is_event = w * problem.response.events, w * problem.response.events > 0
    for time, stratum in set(zip(y[is_event], strata[is_event], strict=True)):
        at_risk = (y >= time) & (strata == stratum)
        tied = at_risk & (y == time) & is_event
        for removed in np.arange(tied.sum()) / tied.sum():
            risk = w * np.exp(np.minimum(eta - eta[at_risk].max(), 0)) * (at_risk - removed * tied)
            scores = scores - w[tied].mean() * risk / risk.sum()
    return scores


def has_infinite_estimates(problem):
    """Ask a linear program for a direction that lowers no row's likelihood and raises one."""
    used = get_weights(problem) > 0
    y, X = problem.y[used], problem.design.to_dense()[used]
    if problem.family.name == "cox":
        strata = get_strata(problem)[used]
        pairs = (
            (problem.response.events[used, None] > 0)
            & (y >= y[:, None])
            & (strata == strata[:, None])
        )
        rows = (X[:, None] - X)[pairs]
    else:
        X = np.column_stack([np.ones(len(y)), X])
        rows = np.vstack([X[y > 0], -X[y < 1] if problem.family.name == "binomial" else -X])
    return -linprog(-rows.sum(axis=0), -rows, np.zeros(len(rows)), bounds=(-1, 1)).fun > 1e-6


def test_exp_log_and_the_chi_square_tail_are_right_to_rounding():
    @numba.njit
    def compute_values(x, df):
        return exp(x), log(exp(x)), log_upper_tail(abs(x) * 5, df)

    for x in np.r_[np.linspace(-640, 640, 101), np.linspace(-2, 2, 100)]:
        for df in (1, 2, 5, 40):
            power, logarithm, tail = compute_values(x, df)
            assert power == pytest.approx(np.exp(x), rel=1e-15 * (1 + abs(x)), abs=0)
            assert logarithm == pytest.approx(np.log(power), rel=1e-15, abs=0)
            if df == 1:
                assert tail == pytest.approx(np.log(2) + log_ndtr(-np.sqrt(abs(x) * 5)), rel=1e-12)
            elif abs(x) < 250:
                assert tail == pytest.approx(chi2.logsf(abs(x) * 5, df), rel=1e-12, abs=1e-14)


@families
def test_a_fit_is_declined_exactly_when_its_estimates_are_infinite(family):
    infinite = Status.MONOTONE_LIKELIHOOD if family == "cox" else Status.SEPARATION
    seen = []
    for seed in range(100):
        problem = draw_problem(family, seed, 14 + seed % 20, 4, rare=seed % 3, extras=seed % 2)
        fits = fit_natively(problem, "full")
        seen.append(infinite if has_infinite_estimates(problem) else Status.OK)
        assert fits.status[0] == seen[-1], seed
        if seen[-1] == Status.OK:
            gradient = (
                compute_score(problem, fits.intercept[0], fits.slopes[0])
                @ problem.design.to_dense()
            )
            assert_allclose(gradient, 0, atol=1e-8)
    assert 5 <= seen.count(infinite) <= 95


def test_a_finite_estimate_is_kept_however_extreme_its_probabilities():
    x = np.r_[np.arange(-20.0, 21), 0.001, 1e5]
    problem = build_array_problem(x[:, None], np.r_[x[:41] >= 0, 0, 1], family="binomial")
    fits = fit_natively(problem, "full")
    assert fits.status[0] == Status.OK
    assert_allclose(compute_score(problem, fits.intercept[0], fits.slopes[0]) @ x, 0, atol=1e-10)


@families
def test_nearly_collinear_columns_keep_their_digits(family):
    problem = draw_problem(family, 1, 80, 3)
    mixing = np.array([[1, 1, 0], [0, 1e-5, 0], [0, 0, 1]])
    close = build_array_problem(
        problem.design.to_dense() @ mixing,
        problem.y if family != "cox" else np.column_stack([problem.y, problem.response.events]),
        family=family,
        weights=problem.weights,
        offset=problem.offset,
        **problem.response.get_model_arguments(),
    )
    plain, mixed = fit_natively(problem, "full"), fit_natively(close, "full")
    assert_allclose(mixing @ mixed.slopes[0], plain.slopes[0], rtol=1e-8)
    errors = [fits.extras["standard_errors"][0, 2:] for fits in (plain, mixed)]
    assert_allclose(errors[1] * [1e-5, 1], errors[0], rtol=1e-8)


def assert_optimal(problem, alpha, factors, path):
    w = get_weights(problem) / get_weights(problem).sum()
    deviations = np.sqrt(w @ (problem.design.to_dense() - w @ problem.design.to_dense()) ** 2)
    usable = (factors < np.inf) & (deviations > 1e-12)
    for index in [*range(1, len(path.lambdas), 9), -1]:
        slopes = path.slopes[index]
        residuals = (
            compute_score(problem, path.intercepts[index], slopes) / get_weights(problem).sum()
        )
        gradient = (residuals @ problem.design.to_dense())[usable] / deviations[usable]
        level, b = path.lambdas[index] * factors[usable], (slopes * deviations)[usable]
        rest = gradient - level * ((1 - alpha) * b + alpha * np.sign(b))
        assert np.all(np.abs(rest) <= (b == 0) * level * alpha + 1e-9)
        assert not slopes[~usable].any()
        assert not problem.layout.intercept or abs(residuals.sum()) < 1e-9


@families
@pytest.mark.parametrize("alpha", [1, 0.3, 0])
@pytest.mark.parametrize("shape", [(60, 8), (25, 90)], ids=["tall", "wide"])
def test_paths_meet_the_conditions_for_an_optimum(family, alpha, shape):
    for seed in range(4):
        problem = draw_problem(family, seed, *shape, rare=2, extras=seed % 2, intercept=seed < 3)
        X = problem.design.to_dense()
        X[:, 3], X[:, 4] = 2.5, X[:, 0] - X[:, 1]
        factors = np.ones(problem.p)
        if seed > 1:
            factors[[1, 2, 5]] = 0, np.inf, 2
        training = make_solver(problem, None).get_training_set(0)
        path = solve_default_path(training, problem.family, problem.n, alpha, factors)
        assert_optimal(problem, alpha, factors, path)


@pytest.mark.parametrize("seed", [10, 13, 16])
def test_a_lasso_with_as_many_slopes_as_rows_still_swaps_them(seed):
    problem = draw_problem("poisson", seed, 20 + seed, 110, extras=False)
    factors, lambdas = np.ones(problem.p), np.array([1e-5])
    path = make_solver(problem, None).get_training_set(0).solve_path(1, factors, lambdas, False)
    assert_optimal(problem, 1, factors, path)


@pytest.mark.parametrize("alpha", [1, 0.5])
def test_a_wide_poisson_path_converges_where_the_information_is_nearly_singular(alpha):
    for seed in range(6):
        rng = np.random.default_rng(seed)
        X = rng.normal(size=(20, 50)) + rng.normal(size=(20, 1))
        problem = build_array_problem(X, rng.poisson(np.exp(1.5 * X[:, 0])), family="poisson")
        factors, lambdas = np.ones(50), np.array([1, 0.1, 1e-4, 1e-7])
        training = make_solver(problem, None).get_training_set(0)
        path = training.solve_path(alpha, factors, lambdas, False)
        assert len(path.lambdas) == 4
        assert_optimal(problem, alpha, factors, path)


@families
@pytest.mark.parametrize("fold_count", [3, 50])
def test_fold_refits_equal_separate_fits(family, fold_count):
    for seed in range(4):
        problem = draw_problem(family, seed, 50, 5, rare=seed // 2, extras=seed % 2)
        sample, columns = build_sample(Batch.from_problem(problem)), np.ones((1, 5), np.bool_)
        folds = 1 + np.arange(50)[None] % fold_count
        refits = allocate_refits(columns, folds)
        refit_batch(sample, columns, folds, False, refits)
        fits = [
            estimate_coefficients(
                sample._replace(weights=sample.weights * (folds != fold)), columns
            )
            for fold in range(1, fold_count + 1)
        ]
        assert refits.status[0] == max(fit.status[0] for fit in fits)
        if refits.status[0] == Status.OK:
            expected = [fit.slopes[0] for fit in fits]
            assert_allclose(refits.coefficients[0, 1:, 1:], expected, rtol=1e-9, atol=1e-10)


@pytest.mark.parametrize("weight_values", [[0.0, 1.0], [0.0, 1.0, 2.5]])
def test_a_sum_of_logarithms_is_right_where_the_product_would_overflow(weight_values):
    compute_sum = numba.njit(lambda weights, values: sum_weighted_logs(weights, values))
    rng = np.random.default_rng(1)
    for values in np.exp(rng.uniform(-100, 640, 5000)), np.full(5000, 1.41), np.full(5000, 0.71):
        weights = rng.choice(weight_values, 5000)
        assert compute_sum(weights, values) == pytest.approx(weights @ np.log(values), rel=1e-13)


@pytest.mark.parametrize("shape", [(10,), (900,), (40, 30)])
@pytest.mark.parametrize("time_count", [2, 50, 10**12])
def test_the_order_of_risk_sets_is_that_of_a_stable_sort(shape, time_count):
    rng = np.random.default_rng(2)
    times, events = rng.integers(0, time_count, shape) / 4, rng.integers(0, 2, shape).astype(float)
    expected = np.lexsort((events, -times))
    np.testing.assert_array_equal(compute_risk_set_order(times, events), expected)


@families
def test_the_lasso_gives_all_to_the_first_of_two_copies(family):
    problem = draw_problem(family, 2, 60, 5)
    problem.design.to_dense()[:, 3] = problem.design.to_dense()[:, 0]
    slopes = fit_natively(problem, "lasso:lambda=0.01").slopes[0]
    assert slopes[0] != 0
    assert slopes[3] == 0


@families
@pytest.mark.parametrize("kind", ["global", "parameterwise"])
def test_shrinkage_factors_ignore_origins_and_units(family, kind):
    problem = draw_problem(family, 3, 70, 3)
    before = fit_natively(problem, f"full:shrink={kind}").shrinkage
    problem.design.to_dense()[:] = problem.design.to_dense() * [2, -1, 100] + [50, -3, 1e4]
    assert_allclose(fit_natively(problem, f"full:shrink={kind}").shrinkage, before, rtol=1e-8)


@pytest.mark.parametrize("extras", [False, True])
def test_a_cox_fit_is_optimal_when_predictors_overflow_exp(extras):
    problem = draw_problem("cox", 5, 60, 3, extras=extras)
    # Earlier times get far higher risks, which splits the risk sets into three independent groups.
    offset = -1500.0 * np.digitize(problem.y, np.quantile(problem.y, [0.3, 0.6]), right=True)
    problem = replace(problem, offset=offset)
    fits = fit_natively(problem, "full")
    assert fits.status[0] == Status.OK
    gradient = compute_score(problem, 0, fits.slopes[0]) @ problem.design.to_dense()
    assert_allclose(gradient, 0, atol=1e-8)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_the_row_kernel_scores_a_path_as_the_family_does(family, seed):
    problem, rng = draw_problem(family, seed, 50, 4), np.random.default_rng(seed)
    # The largest slopes reach the limits to which probabilities are clipped.
    intercepts, slopes = (
        rng.normal(size=6),
        rng.normal(size=(6, 4)) * np.logspace(-2, 0, 6)[:, None],
    )
    predictors = problem.design.multiply(slopes) + intercepts[:, None] + problem.offset
    losses = problem.family.compute_deviances(problem.y, predictors, held_out=True)

    actual = compute_fit_deviances(problem, intercepts, slopes)

    assert_allclose(actual, losses @ problem.prior_weights, rtol=1e-10)
