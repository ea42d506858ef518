"""The search with drop costs and a greedy start, against the plain branch and bound."""

import numpy as np
import pytest

import selparity
from selparity.kernels.reduction import reduce_batch
from selparity.kernels.search import TermArrays
from selparity.kernels.subsets import CRITERIA, find_best_subsets

PLAIN = 1 << 60


def simulate_search(seed):
    """Return factors, n, intercept and terms, with groups, margins, forced terms and ties."""
    rng = np.random.default_rng(seed)
    term_count = int(rng.integers(1, 17))
    degrees = rng.choice([1, 1, 2, 3], term_count) if seed % 2 else np.ones(term_count, np.int64)
    starts = np.concatenate([[0], np.cumsum(degrees)])
    p, intercept = starts[-1], bool(seed % 5)
    n = int(p + rng.choice([3, 20, 200]))
    X = rng.normal(size=(2, n, p)) + rng.choice([0, 1, 30]) * rng.normal(size=(2, n, 1))
    slopes = rng.normal(size=p) * rng.choice([0, 0.3, 1e4], p, p=[0.5, 0.45, 0.05])
    y = X @ slopes + rng.normal(size=(2, n))
    if seed % 7 == 0:  # orthogonal columns with equal slopes tie, and make the bound an equality
        basis = np.linalg.qr(np.insert(rng.normal(size=(2, n, p + 1)), 0, 1, axis=2))[0]
        X = np.ascontiguousarray(basis[..., 2:])
        y = X @ rng.choice([0.0, 2.0, 3.0], p) + np.sqrt(n) * basis[..., 1]
    elif seed % 11 == 0:
        X[0, :, -1] = X[0, :, 0]
    X *= 10.0 ** rng.integers(-3, 4, p)
    weights = rng.uniform(0.1, 3, (2, n)) if seed % 4 == 0 and seed % 7 else np.empty((2, 0))
    margins = [[0, term_count - 1], [1, term_count - 1]] if seed % 3 == 0 and term_count > 2 else []
    forced = rng.random(term_count) < 0.1
    forced[-1] &= not margins
    terms = TermArrays(starts, degrees, np.array(margins, np.int64).reshape(-1, 2), forced)
    return reduce_batch(X, y, weights, intercept), n, intercept, terms


@pytest.mark.parametrize("criterion", CRITERIA)
def test_drop_costs_change_neither_the_best_subsets_nor_the_runner_up(criterion):
    compared = slice(1 if criterion == "rss" else 2)  # a search by size keeps no runner-up
    for seed in range(300):
        arguments = (*simulate_search(seed), CRITERIA.index(criterion))
        expected_status, expected_subsets, expected_values = find_best_subsets(*arguments, PLAIN)
        assert not expected_status.any()
        for renewal_node_count in (0, 8):
            status, subsets, values = find_best_subsets(*arguments, renewal_node_count)
            assert not status.any()
            np.testing.assert_array_equal(subsets, expected_subsets, f"seed={seed}")
            np.testing.assert_allclose(
                values[..., compared], expected_values[..., compared], 1e-9, 1e-9, True, f"{seed=}"
            )


def test_100_orthogonal_terms_give_the_subset_that_sorting_gives():
    rng = np.random.default_rng(1)
    n, p = 1000, 100
    X = np.linalg.qr(np.insert(rng.normal(size=(n, p)), 0, 1, axis=1))[0][:, 1:]
    y = X[:, ::2] @ rng.uniform(0, 8, p // 2) + rng.normal(size=n)
    gains = (X.T @ y) ** 2
    order = np.argsort(-gains)
    rss = n * y.var() - np.cumsum(gains[order])
    size = 1 + np.argmin(n * np.log(rss) + np.log(n) * np.arange(p))
    selected = selparity.fit(X, y, "best-subset").selected
    assert list(selected) == [f"x{index + 1}" for index in sorted(order[:size])]
