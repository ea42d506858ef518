"""Cross-validation that stops after the minimum, against the one that solves every lambda."""

import pickle

import numpy as np
import pytest
from scipy import sparse

import selparity
from selparity.core.errors import SelparityError
from selparity.kernels.float32_simd import IS_SUPPORTED
from selparity.methods.catalogue import parse_method
from selparity.methods.penalised import sparse_paths
from selparity.methods.penalties.base import make_penalty
from selparity.methods.tuning import screening
from selparity.methods.tuning.validation_curves import validate_paths
from selparity.problems.arrays import build_array_problem
from tests.methods.test_sparse_paths import ALL_FAMILIES, draw_arrays


@pytest.fixture
def screened_counts(monkeypatch):
    """The number of lambdas that each screened fit solved, or None if it solved all."""
    counts, confirm = [], screening._confirms_estimates

    def record_count(lambdas, *arguments):
        counts.append(len(lambdas) if confirm(lambdas, *arguments) else None)
        return bool(counts[-1])

    monkeypatch.setattr(screening, "_confirms_estimates", record_count)
    monkeypatch.setattr(screening, "MIN_DIMENSION", 0)
    return counts


def fit_every_lambda(*arguments, **keywords):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(screening, "MIN_DIMENSION", np.inf)
        return selparity.fit(*arguments, **keywords)


@pytest.mark.parametrize(
    "options",
    [
        "alpha=1,rule=min",
        "alpha=0.3,rule=1se",
        "alpha=1,rule=min,standardize=false",
    ],
)
@pytest.mark.parametrize("family", ALL_FAMILIES)
def test_screened_fits_equal_those_of_the_whole_grid(family, options, screened_counts):
    seed = len(family + options)
    X, y = draw_arrays(family, 120, 130, seed)
    weights = np.random.default_rng(seed).uniform(0.5, 2, 120) if seed % 2 else None
    arguments = sparse.csc_array(X), y, f"enet-cv:folds=3,{options}"

    actual = selparity.fit(*arguments, family=family, weights=weights)
    expected = fit_every_lambda(*arguments, family=family, weights=weights)

    assert screened_counts[0] < len(expected.path.lambdas)
    assert (actual.lambda_, actual.coefficients) == (expected.lambda_, expected.coefficients)
    assert actual.extras == pytest.approx(expected.extras, rel=1e-12)
    np.testing.assert_array_equal(actual.path.coefficients, expected.path.coefficients)
    np.testing.assert_allclose(actual.path.cv_mean, expected.path.cv_mean, rtol=1e-10)
    assert actual.path.lambda_min == expected.path.lambda_min


@pytest.mark.skipif(not IS_SUPPORTED, reason="plain njit estimates one fold at a time")
@pytest.mark.parametrize("seed", range(12))
def test_estimates_from_all_folds_at_once_approach_the_exact_curve(seed, monkeypatch):
    rng, family = np.random.default_rng(seed), ("gaussian", "binomial", "poisson")[seed % 3]
    X, y = draw_arrays(family, 200, 25, seed)
    X[:, 3], X[:, 4], X[:, 5] = rng.normal(2000, 10, 200), np.arange(200) > 0, 0
    keywords = {"weights": 1e20 * rng.gamma(2, size=200) * (rng.random(200) < 0.9)}
    if seed % 2:
        keywords = {"offset": rng.normal(0, 0.3, 200), "force": ["x2"]}
    X = sparse.csc_array(X * 10 ** rng.uniform(-1, 1, 25))
    problem = build_array_problem(X, y, family=family, **keywords)
    method = f"enet-cv:alpha={rng.choice([1, 0.2])},standardize={seed % 4 < 2},nlambda=12"
    penalty = make_penalty(parse_method(f"{method},lambda_min_ratio=0.02"), problem.layout)
    folds = rng.permutation(200) % rng.choice([3, 16, 19]) + 1
    monkeypatch.setattr(sparse_paths, "_APPROXIMATE_TOLERANCE", 1e-3)

    lambdas, estimates = penalty.estimate_deviance_curve(problem, folds)

    exact = validate_paths(problem, folds, screening._replace_settings(penalty, lambdas=lambdas))
    assert np.ptp(estimates) > 1e-3 * estimates.min()
    np.testing.assert_allclose(estimates, exact.mean[0], rtol=1e-4)


@pytest.mark.skipif(not IS_SUPPORTED, reason="plain njit estimates one fold at a time")
def test_single_precision_reaches_the_last_lambda_on_indicators_of_every_level():
    rng, shares = np.random.default_rng(2), 1 / np.arange(1, 21)
    levels = rng.choice(20, (3000, 30), p=shares / shares.sum())
    X = sparse.csc_array(np.eye(20)[levels].reshape(3000, -1))
    signal = X @ (rng.normal(size=600) * (rng.random(600) < 0.1))
    problem = build_array_problem(X, rng.normal(signal / signal.std()))
    penalty = make_penalty(parse_method("lasso-cv:nlambda=34"), problem.layout)

    lambdas, estimates = penalty.estimate_deviance_curve(problem, np.arange(3000) % 10 + 1)

    assert lambdas[-1] == pytest.approx(1e-4 * lambdas[0])
    assert estimates.min() < 1.1 < estimates[-1] < estimates[0]


def draw_masked_signal(spread):
    """The response is mostly the difference of two nearly equal columns, which enters late."""
    rng = np.random.default_rng(4)
    X = rng.normal(size=(200, 80)) * (rng.random((200, 80)) < 0.2)
    X[:, 0], difference = rng.normal(size=(2, 200))
    X[:, 1] = X[:, 0] + spread * difference
    return sparse.csc_array(X), X[:, 2] + 3 * difference + rng.normal(size=200)


@pytest.mark.parametrize("spread", [0.03, 0.005])
def test_a_minimum_after_a_rise_is_found(spread, screened_counts):
    arguments = *draw_masked_signal(spread), "lasso-cv:folds=4,rule=min"

    actual, expected = selparity.fit(*arguments), fit_every_lambda(*arguments)

    errors = expected.path.cv_mean
    assert errors[: errors.argmin()].max() > 1.05 * errors[0] > 2 * errors.min()
    assert (actual.lambda_, actual.coefficients) == (expected.lambda_, expected.coefficients)


def test_wrong_estimates_are_detected(screened_counts, monkeypatch):
    X, y = draw_arrays("gaussian", 120, 130, 1)
    arguments = sparse.csc_array(X), y, "lasso-cv:folds=3,rule=min"
    estimate_curve = screening._estimate_curve

    def distort_estimates(*given):
        lambdas, errors = estimate_curve(*given)
        return lambdas, errors * 1.1 ** np.arange(len(errors))

    monkeypatch.setattr(screening, "_estimate_curve", distort_estimates)

    assert selparity.fit(*arguments).lambda_ == fit_every_lambda(*arguments).lambda_
    assert screened_counts == [None]


def test_the_rest_of_the_curve_is_solved_once_and_only_when_read(screened_counts, monkeypatch):
    X, y = draw_arrays("gaussian", 120, 130, 2)
    calls, cross_validate = [], screening.cross_validate
    monkeypatch.setattr(
        screening, "cross_validate", lambda *given: calls.append(1) or cross_validate(*given)
    )

    result = selparity.fit(sparse.csc_array(X), y, "lasso-cv:folds=3", validate=3)
    assert result.predict(X[:2]).shape == (2,)
    assert "lasso-cv" in str(result)
    assert not calls
    restored = pickle.loads(pickle.dumps(result))

    assert len(restored.path.lambdas) == len(result.path.lambdas) == 100
    assert len(calls) == 1


def test_a_path_is_refused_after_the_data_change(screened_counts):
    X, y = draw_arrays("gaussian", 120, 130, 2)
    matrix = sparse.csc_array(X)
    result = selparity.fit(matrix, y, "lasso-cv:folds=3")

    matrix.data[:] = matrix.data[::-1].copy()

    with pytest.raises(SelparityError, match="modified after the fit"):
        _ = result.path
