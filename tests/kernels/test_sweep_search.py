"""The search by sweeps against the search by orthogonal updates."""

import numpy as np
import pytest

import selparity
from selparity.methods.unpenalised import gaussian_fitter


def draw_problem(rng, rho):
    n, p = rng.integers(40, 150), rng.integers(1, 13)
    X = np.sqrt(1 - rho) * rng.normal(size=(n, p)) + np.sqrt(rho) * rng.normal(size=(n, 1))
    y = 50 + rng.choice([0, 1, 5]) * X[:, 0] + rng.normal(size=n)
    return X * 10.0 ** rng.integers(-3, 4, p) + rng.normal(size=p), y


@pytest.fixture
def fallback_sizes(monkeypatch):
    sizes, search_batch = [], gaussian_fitter.search_batch

    def record_size(reduced, *arguments):
        sizes.append(len(reduced.columns))
        search_batch(reduced, *arguments)

    monkeypatch.setattr(gaussian_fitter, "search_batch", record_size)
    return sizes


def test_sweeps_make_the_moves_of_orthogonal_updates(monkeypatch, fallback_sizes):
    rng, swept_count = np.random.default_rng(3), 0
    for _ in range(150):
        X, y = draw_problem(rng, rng.choice([0, 0.5, 0.9, 0.99, 0.999999]))
        method = rng.choice(["forward-cv", "backward-cv"]) + rng.choice(
            ["", ":folds=3", ":folds=loo"]
        )
        weights = rng.choice([0, 1, 2.5], len(y), p=[0.1, 0.5, 0.4]) if rng.random() < 0.3 else None
        fallback_sizes.clear()
        actual = selparity.fit(X, y, method, weights=weights).fits.steps
        swept_count += not fallback_sizes
        with monkeypatch.context() as patch:
            patch.setattr(gaussian_fitter, "_MAX_SWEEP_CELLS", 0)
            expected = selparity.fit(X, y, method, weights=weights).fits.steps
        np.testing.assert_array_equal(actual.term, expected.term)
        np.testing.assert_allclose(actual.criterion, expected.criterion, rtol=1e-11)
        np.testing.assert_allclose(actual.stop_criterion, expected.stop_criterion, rtol=1e-11)
    assert 60 < swept_count < 130


def test_a_batch_can_mix_both_searches(monkeypatch, fallback_sizes):
    rng = np.random.default_rng(4)
    X = np.sqrt(0.012) * rng.normal(size=(50, 5)) + rng.normal(size=(50, 1))
    y = X[:, 0] + rng.normal(size=50)
    actual = selparity.fit(X, y, "backward-cv", bootstrap=60).to_dict()
    assert 5 < sum(fallback_sizes) < 55
    monkeypatch.setattr(gaussian_fitter, "_MAX_SWEEP_CELLS", 0)
    assert (
        actual["bootstrap"]
        == selparity.fit(X, y, "backward-cv", bootstrap=60).to_dict()["bootstrap"]
    )
