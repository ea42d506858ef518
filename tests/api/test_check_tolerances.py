import json

import numpy as np
import pytest

import selparity
from selparity.api.testing import BaselineAssertion
from selparity.core.errors import InputError

RNG = np.random.default_rng(5)
X = RNG.normal(size=(50, 3)) * [1, 100, 0.01] + [0, 500, 3]
Y = X @ [1, 0.01, 2] + RNG.normal(size=50)


def fit_least_squares(X, y, slope_error=0.0, variance_error=0.0, label="a"):
    coefficients, (rss,), *_ = np.linalg.lstsq(np.column_stack([np.ones(len(y)), X]), y)
    return {
        "intercept": coefficients[0],
        "coefficients": coefficients[1:] * [1, 1, 1 + slope_error],
        "residual_variance": rss / (len(y) - 4) * (1 + variance_error),
        "label": label,
    }


def fit_inexact(X, y):
    return fit_least_squares(X, y, 1e-4, 1e-2)


def run_check(engine=fit_inexact, against="native", **options):
    return selparity.check(X, Y, "full", engine=engine, against=against, **options)


@pytest.mark.parametrize(
    ("options", "differing"),
    [
        ({}, {"intercept", "coefficients", "residual_variance"}),
        ({"rtol": 1.1e-2}, set()),
        ({"rtol": 0.9e-2}, {"residual_variance"}),
        ({"rtol": 1.1e-4, "tolerances": {"residual.variance": 0.02}}, set()),
        ({"rtol": 0.02, "tolerances": {"coefficients": 0.9e-4}}, {"coefficients"}),
        ({"tolerances": {"coefficients": 1.1e-4}}, {"residual_variance"}),
    ],
)
def test_a_tolerance_is_relative_to_each_value(options, differing):
    (comparison,) = run_check(**options).comparisons
    assert set(comparison.differing) == differing
    assert comparison.passed == (not differing)


def test_a_tolerance_can_be_tighter_than_the_bound():
    def fit(X, y):
        return fit_least_squares(X, y, variance_error=1e-10)

    assert run_check(fit).passed
    assert run_check(fit, rtol=1e-11).comparisons[0].differing == ("residual_variance",)


def test_no_tolerance_covers_text_or_nan():
    def fit(X, y):
        return fit_least_squares(X, y, slope_error=np.nan, label="b")

    (comparison,) = run_check(fit, fit_inexact, rtol=0.5).comparisons
    assert {"coefficients", "label"} <= set(comparison.differing)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rtol": -1}, "rtol must be a finite number"),
        ({"rtol": 1, "tolerances": {"coeficients": 1}}, "coeficients"),
        ({"known_differences": {"absent": "reason"}}, "absent"),
        ({"r": "cran:mvtnorm"}, "requires an rfunc: side"),
    ],
)
def test_an_option_without_effect_is_an_error(options, message):
    with pytest.raises(InputError, match=message):
        run_check(**options)


def test_known_differences_cover_only_what_they_name():
    problem = run_check().comparisons[0].problem
    known = {f"{problem}:residual_variance": "divides by n"}
    assert run_check(known_differences={problem: "inexact"}).counts["known"] == 1
    assert not run_check(known_differences=known).passed
    assert run_check(known_differences=known, rtol=1e-3).counts["known"] == 1
    stale = run_check(known_differences=known, rtol=0.1)
    assert [each.code for each in stale.failures] == ["stale-known-difference"]


def test_a_check_of_known_failures_alone_does_not_pass():
    problem = run_check().comparisons[0].problem
    with pytest.raises(InputError, match="no fit could be compared"):
        run_check(lambda X, y: 1 / 0, known_differences={problem: "raises"})


def test_every_output_states_the_allowances(cli, tmp_path):
    port = "rfunc:function(x, y) list(coef = coef(lm(y ~ x)) * (1 + 1e-5), residual_variance = 1)"
    allowances = ["--tolerance", "coefficients=1e-4", "--known-difference"]
    allowances += ["r:cars:residual_variance=a constant, a=1"]
    arguments = ["r:cars", "--y", "dist", "--method", "full"]
    code, output, _ = cli("check", *arguments, "--engine", port, *allowances, "--out", tmp_path)
    assert code == 0
    files = [(tmp_path / name).read_text() for name in ("report.html", "junit.xml")]
    for text in (output, *files):
        assert "rtol=0.0001: intercept, coefficients" in text
        assert "Known difference on r:cars:residual_variance: a constant, a=1" in text

    assert cli("record", tmp_path / "cars.json", *arguments)[0] == 0
    assert cli("diff", tmp_path / "cars.json", "--engine", port)[0] == 1
    code, output, _ = cli("diff", tmp_path / "cars.json", "--engine", port, *allowances, "--json")
    (comparison,) = json.loads(output)["comparisons"]
    assert (code, comparison["verdict"]) == (0, "known")
    assert comparison["tolerances"] == {"intercept": 1e-4, "coefficients": 1e-4}


def test_the_fixture_takes_tolerances(tmp_path):
    def assert_recorded(update, **options):
        assertion = BaselineAssertion(tmp_path / "a.json", update, "--update")
        return assertion(fit_inexact, "full", X, Y, against="native", **options)

    assert assert_recorded(True, rtol=0.02).passed
    with pytest.raises(AssertionError, match=r"beyond rtol=0\.001"):
        assert_recorded(False, rtol=1e-3)
