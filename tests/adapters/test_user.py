import json
import os
import signal
import time

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from sklearn.linear_model import Lasso, LinearRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import PolynomialFeatures, StandardScaler

import selparity
from selparity import InputError

RNG = np.random.default_rng(5)
X = RNG.normal(size=(30, 3)) * [1, 10, 0.1] + [0, 1e4, 3]
Y = X @ [1, 0.1, 0] + RNG.normal(size=30)


def fit_ols(X, y):
    return np.linalg.lstsq(np.column_stack([np.ones(len(y)), X]), y)[0]


def check_engine(engine, method="full", **keywords):
    keywords.setdefault("against", "native")
    return selparity.check(X, Y, method, engine=engine, **keywords).comparisons[0]


FORMS = {
    "vector": fit_ols,
    "list": lambda X, y: list(fit_ols(X, y)),
    "pair": lambda X, y: (fit_ols(X, y)[0], fit_ols(X, y)[1:]),
    "dict": lambda X, y: {"intercept": fit_ols(X, y)[0], "coefficients": fit_ols(X, y)[1:]},
    "names": lambda X, y, names: pd.Series(fit_ols(X, y), ["(Intercept)", *names])[::-1],
    "sklearn model": lambda X, y: LinearRegression().fit(X, y),
    "statsmodels": lambda X, y: sm.OLS(y, sm.add_constant(X)).fit(),
    "named statsmodels": lambda X, y, names: sm.OLS(
        y, sm.add_constant(pd.DataFrame(X, columns=names))
    ).fit(),
    "estimator": LinearRegression(),
    "class": LinearRegression,
    "by name": "py:sklearn.linear_model:LinearRegression",
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_result_is_read(form):
    assert check_engine(FORMS[form]).verdict == "agree"


def test_a_pipeline_is_read_on_the_datas_scale_if_it_is_linear():
    lasso = Lasso(0.1, tol=1e-14)
    assert (
        check_engine(make_pipeline(StandardScaler(), lasso), "lasso:lambda=0.1").verdict == "agree"
    )
    assert (
        "not linear" in check_engine(make_pipeline(PolynomialFeatures(), LinearRegression())).cause
    )


def test_absent_names_are_zero_and_steps_are_shown():
    def stop_after_one_step(X, y):
        intercept, slope = fit_ols(X[:, 2], y)
        return intercept, {"x3": slope}, ["+x3"]

    cause = check_engine(stop_after_one_step, "forward-aic").cause
    assert "at step 1, py:stop_after_one_step adds x3 and native adds x" in cause


def test_a_function_gets_what_it_names(run_r):
    def raise_arguments(X, y, lambda_, names, terms, folds, weights, family, depth):
        raise ValueError(
            json.dumps([lambda_, names, terms, folds.tolist(), weights, family, depth])
        )

    table = pd.DataFrame({"y": Y, "x": X[:, 0], "g": list("abc") * 10})
    result = selparity.check(
        table,
        "y",
        "custom:lambda=0.5,depth=2,folds=4",
        engine=raise_arguments,
        against=lambda X, y, **_: 0,
        seed=9,
    )
    received = json.loads(result.comparisons[0].cause.split("ValueError: ")[1].split(";")[0])
    folds = run_r("set.seed(9); sample(rep_len(1:4, 30))").tolist()
    assert received == [0.5, ["x", "gb", "gc"], ["x", "g", "g"], folds, None, "gaussian", 2]


@pytest.mark.parametrize(
    ("method", "keywords", "missing"),
    [
        ("full", {"weights": np.arange(1, 31)}, "weights"),
        ("full", {"offset": Y / 2}, "offset"),
        ("backward-aic", {"force": ["x1"]}, "force"),
    ],
)
def test_an_argument_without_a_parameter_raises(method, keywords, missing):
    with pytest.raises(InputError, match=f"add a parameter named {missing}"):
        check_engine(fit_ols, method, **keywords)


def test_an_estimator_gets_weights_and_custom_options():
    assert check_engine(LinearRegression(), weights=np.arange(1, 31)).verdict == "agree"

    def fit_ridge(X, y, alpha):
        return Ridge(alpha).fit(X, y)

    assert check_engine(Ridge(), "custom:alpha=7", against=fit_ridge).verdict == "agree"
    with pytest.raises(InputError, match="cannot receive depth"):
        check_engine(Ridge(), "custom:depth=7", against=fit_ridge)


def test_validation_repeats_the_users_function():
    assert check_engine(fit_ols, "full:validate=5").verdict == "agree"


def divide_by_zero(X, y):
    return 1 / 0


def sleep_forever(X, y):
    time.sleep(600)


@pytest.mark.parametrize(
    ("function", "expected"),
    [
        (divide_by_zero, ["in divide_by_zero", "return 1 / 0", "ZeroDivisionError"]),
        (sleep_forever, ["timed-out:", "the call exceeded timeout=1 s", "time.sleep(600)"]),
        (lambda X, y: os.kill(os.getpid(), signal.SIGKILL), ["Python crashed (Killed)"]),
        (lambda X, y: fit_ols(X, y)[1:], ["wrong shape: expected 4 values", "but got 3"]),
        (lambda X, y: None, ["wrong shape", "NoneType"]),
        (lambda X, y: X, ["wrong shape", "(30, 3)"]),
        (lambda X, y: {"x9": 1.0}, ["'x9' is not a column"]),
    ],
)
def test_an_error_in_user_code_is_a_failed_verdict(function, expected):
    failure = check_engine(function, timeout=1)
    assert failure.verdict == "failed"
    assert [fragment for fragment in expected if fragment not in failure.cause] == [], failure.cause
    assert check_engine(fit_ols).verdict == "agree"


def test_a_function_cannot_change_the_other_engines_data():
    def mutate_input(X, y):
        coefficients = fit_ols(X, y)
        X -= X.mean(axis=0)
        return coefficients

    assert check_engine(mutate_input).verdict == "agree"
