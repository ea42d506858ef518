import threading
import time

import numpy as np
import pytest
from scipy import sparse

import selparity
from selparity.core.errors import InputError
from selparity.estimators import SelectionRegressor
from selparity.methods import threads
from selparity.methods.threads import MIN_CELL_COUNT, map_in_threads, use_threads
from selparity.runtime.progress import report_kernel_progress


def make_data(family="gaussian"):
    rng = np.random.default_rng(3)
    X = rng.normal(size=(2000, 12))
    y = X[:, 0] - X[:, 1] / 2 + rng.normal(size=2000)
    return X, y if family == "gaussian" else (y > 0).astype(float)


def list_thread_ids(cell_count=MIN_CELL_COUNT, item_count=4):
    return set(map_in_threads(lambda _: threading.get_ident(), range(item_count), cell_count))


def test_parts_run_concurrently_and_return_in_order():
    barrier = threading.Barrier(2, timeout=60)

    def wait_for_other_thread(item):
        barrier.wait()
        return item

    with use_threads(2):
        results = list(map_in_threads(wait_for_other_thread, range(10), MIN_CELL_COUNT))
    assert results == list(range(10))


def test_small_single_and_nested_parts_start_no_thread():
    def is_serial(_):
        return list_thread_ids() == {threading.get_ident()}

    assert is_serial(None)
    with use_threads(2):
        assert list_thread_ids(cell_count=MIN_CELL_COUNT - 1) == {threading.get_ident()}
        assert list_thread_ids(item_count=1) == {threading.get_ident()}
        assert all(map_in_threads(is_serial, range(3), MIN_CELL_COUNT))


def test_the_first_error_in_order_is_raised():
    def raise_from_two(item):
        if item >= 2:
            raise ValueError(f"item {item}")

    with use_threads(3), pytest.raises(ValueError, match="item 2"):
        list(map_in_threads(raise_from_two, range(20), MIN_CELL_COUNT))


def test_an_error_stops_the_running_parts_at_their_next_poll():
    barrier, completed = threading.Barrier(2, timeout=60), []

    def fail_or_poll(item):
        barrier.wait()
        if item == 0:
            raise ValueError("item 0")
        for _ in range(3000):
            report_kernel_progress(None)
            time.sleep(0.01)
        completed.append(item)

    with use_threads(2), pytest.raises(ValueError, match="item 0"):
        list(map_in_threads(fail_or_poll, range(2), MIN_CELL_COUNT))
    assert not completed


@pytest.mark.parametrize(
    ("method", "family", "convert"),
    [
        ("lasso-cv", "gaussian", np.asarray),
        ("lasso-cv:nlambda=10", "gaussian", sparse.csc_array),
        ("enet-cv:nlambda=10", "binomial", np.asarray),
    ],
)
def test_cross_validation_has_the_same_bits_on_threads(method, family, convert):
    X, y = make_data(family)
    expected, actual = (
        selparity.fit(convert(X), y, method, family=family, n_jobs=n_jobs) for n_jobs in (None, 3)
    )
    np.testing.assert_array_equal(actual.path.cv_mean, expected.path.cv_mean)
    np.testing.assert_array_equal(actual.path.coefficients, expected.path.coefficients)


def test_resampling_has_the_same_bits_on_threads():
    expected, actual = (
        selparity.fit(*make_data(), "backward-aic", bootstrap=30, validate=10, n_jobs=n_jobs)
        for n_jobs in (1, 2)
    )
    np.testing.assert_array_equal(actual.bootstrap.estimates, expected.bootstrap.estimates)
    assert actual.prediction_error == expected.prediction_error


def test_estimators_pass_n_jobs(monkeypatch):
    counts, map_large_parts = [], threads._map_large_parts

    def record_thread_count(*arguments):
        counts.append(threads._thread_count.get())
        return map_large_parts(*arguments)

    monkeypatch.setattr(threads, "_map_large_parts", record_thread_count)
    SelectionRegressor(n_jobs=-1).fit(*make_data())
    assert set(counts) == {-1}


@pytest.mark.parametrize("n_jobs", [0, -2, 1.5, "2", True])
def test_invalid_n_jobs_is_refused(n_jobs):
    with pytest.raises(InputError, match=r"n_jobs .* must be a positive integer"):
        selparity.fit(*make_data(), "full", n_jobs=n_jobs)


def test_n_jobs_requires_the_native_engine():
    with pytest.raises(InputError, match="requires the native engine"):
        selparity.fit(*make_data(), "full", engine="r", n_jobs=2)
