import numpy as np
import pytest

from selparity.simulation.analysis.statistics import compute_mean_and_error, compute_median_interval


def test_the_error_of_independent_values_is_the_usual_one():
    values = np.array([1.0, 4.0, np.nan, 2.0, 9.0])
    known = values[~np.isnan(values)]
    assert compute_mean_and_error(values) == pytest.approx((4.0, known.std(ddof=1) / 2))


def test_the_error_of_nested_values_is_that_of_their_models_means():
    rng = np.random.default_rng(1)
    values = rng.normal(size=(40, 1)) + 0.1 * rng.normal(size=(40, 5))
    expected = values.mean(axis=1).std(ddof=1) / np.sqrt(40)
    assert compute_mean_and_error(values.ravel(), samples=5)[1] == pytest.approx(expected)


def test_one_model_gives_no_error():
    assert np.isnan(compute_mean_and_error(np.array([1.0, 2.0]), samples=2)[1])
    assert np.isnan(compute_mean_and_error(np.array([np.nan]))).all()


@pytest.mark.parametrize("samples", [1, 5])
def test_the_medians_interval_covers_it_under_cauchy_noise(samples):
    rng = np.random.default_rng(2)
    covered = []
    for _ in range(1000):
        values = rng.standard_cauchy((200, 1)) + 0.2 * rng.standard_cauchy((200, samples))
        _, low, high = compute_median_interval(values.ravel(), samples)
        covered.append(low <= 0 <= high)
    assert 0.93 < np.mean(covered) < 0.98
