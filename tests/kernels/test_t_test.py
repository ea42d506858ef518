import numpy as np
import pytest
from scipy.special import stdtr, stdtrit

from selparity.kernels import f_test, t_test


@pytest.fixture(autouse=True)
def interpret_f_test(monkeypatch):
    for name, value in list(vars(f_test).items()):
        monkeypatch.setattr(f_test, name, getattr(value, "py_func", value))
    monkeypatch.setattr(t_test, "log_f_tail", f_test.log_f_tail)


# 65,536 rows of two one-digit cells fill the largest file that is fitted with interpreted kernels.
@pytest.mark.parametrize("df", [1, 2, 3, 7, 30, 999, 1001, 10_000, 65_536])
def test_t_tests_match_scipy(df):
    drawn = 3 * np.random.default_rng(df).normal(size=50)
    statistics = np.append(drawn, [0, 1e-3, -1.7, 30, np.inf, -np.inf, np.nan])
    p_values, critical_value = t_test.compute_t_tests(statistics, float(df), 0.05)
    np.testing.assert_allclose(p_values, 2 * stdtr(df, -abs(statistics)), rtol=1e-11)
    assert critical_value == pytest.approx(stdtrit(df, 0.975), rel=1e-11)


def test_t_tests_without_degrees_of_freedom_are_nan():
    p_values, critical_value = t_test.compute_t_tests(np.ones(2), 0.0, 0.05)
    assert np.isnan([*p_values, critical_value]).all()
