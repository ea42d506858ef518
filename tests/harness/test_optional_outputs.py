import numpy as np
import pandas as pd
import pytest

import selparity
from selparity.api.testing import BaselineAssertion

RNG = np.random.default_rng(11)
DATA = pd.DataFrame(RNG.normal(size=(60, 4)) * [1, 50, 1, 0.1] + 2, columns=[*"abcd"])
DATA["y"] = DATA.a + DATA.d * 9 + RNG.normal(size=60)
DATA["count"] = RNG.poisson(np.exp(DATA.a / 2))
DATA["event"] = (RNG.random(60) < np.clip(DATA.a / 3, 0.2, 0.9)).astype(int)
DATA["weight"] = RNG.uniform(0.5, 2, 60)
DATA["copy"] = DATA.a

# `name` is an output whose element `index` is planted with a relative error of 1e-4.
PORTS = """
plant_fault <- function(values, name, index) {
  if (name != "") values[[name]][index] <- values[[name]][index] * (1 + 1e-4)
  values
}
make_search <- function(name = "", index = 2) function(x, y) {
  data <- data.frame(x, y)
  fit <- step(lm(y ~ 1, data), formula(lm(y ~ ., data)), direction = "forward", trace = 0)
  values <- list(coef = coef(fit), covariance = vcov(fit), predictions = fitted(fit))
  plant_fault(values, name, index)
}
make_lasso <- function(name = "", index = 9) function(x, y, folds) {
  cv <- glmnet::cv.glmnet(x, y, foldid = folds, control = list(thresh = 1e-24))
  fit <- cv$glmnet.fit
  list(coef = coef(cv), path = plant_fault(list(
    lambdas = fit$lambda, intercepts = fit$a0, coefficients = t(as.matrix(fit$beta)), df = fit$df,
    deviance_ratio = fit$dev.ratio, cv_mean = cv$cvm, cv_se = cv$cvsd
  ), name, index))
}
"""
PATH_FIELDS = ["lambdas", "intercepts", "coefficients", "df", "deviance_ratio", "cv_mean", "cv_se"]


@pytest.fixture(scope="module")
def ports(tmp_path_factory):
    path = tmp_path_factory.mktemp("ports") / "ports.R"
    path.write_text(
        PORTS
        + 'search <- function(x, y, family) make_search(Sys.getenv("FAULT"))(x, y)\n'
        + 'lasso <- function(x, y, folds) make_lasso(Sys.getenv("FAULT"))(x, y, folds)\n'
    )
    return path


def check_port(ports, function, method, fault="", against="r"):
    from selparity.adapters.engine import get_engine
    from selparity.adapters.r.bridge import get_worker

    engine = get_engine(f"rfile:{ports}:{function}")
    code = {"code": f"Sys.setenv(FAULT = '{fault}')", "inputs": {}}
    get_worker(engine.setup).call("evaluate_code", code)
    options = {"formula": "y ~ d + b + c + a", "engine": engine, "against": against}
    return selparity.check(DATA, method=method, **options).comparisons[0]


@pytest.mark.parametrize("against", ["native", "r"])
@pytest.mark.parametrize("fault", ["", "covariance", "predictions"])
def test_covariance_and_predictions_are_compared(ports, fault, against):
    comparison = check_port(ports, "search", "forward-aic", fault, against)
    assert {"covariance", "predictions"} <= set(comparison.compared)
    assert comparison.differing == ((fault,) if fault else ())
    assert comparison.verdict == ("differ" if fault else "agree")


@pytest.mark.parametrize(
    ("fault", "against"), [("", "r"), *((name, "native") for name in ("", *PATH_FIELDS))]
)
def test_paths_and_curves_are_compared(ports, fault, against):
    comparison = check_port(ports, "lasso", "lasso-cv:rule=1se", fault, against)
    assert {f"path.{name}" for name in PATH_FIELDS} <= set(comparison.compared)
    assert comparison.differing == ((f"path.{fault}",) if fault else ())
    assert comparison.verdict == ("differ" if fault else "agree")


def test_tighter_convergence_does_not_hide_a_wrong_path(ports):
    assert check_port(ports, "lasso", "lasso-cv:rule=1se", "cv_se", "r-default").verdict == "differ"


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("y ~ a + copy + b + offset(c)", {"weights": "weight"}),
        ("y ~ 0 + a + b", {}),
        ("y ~ c", {"method": "backward-aic:k=50"}),
        ("event ~ a + copy + b", {"family": "binomial"}),
        ("count ~ a + b + offset(d)", {"family": "poisson", "weights": "weight"}),
        ("Surv(count + 1, event) ~ a + b + d", {}),
        ("Surv(count + 1, event) ~ a + b + strata(c > 2)", {"weights": "weight"}),
    ],
)
def test_native_covariance_equals_that_of_r(formula, options):
    outputs = ["covariance", "predictions"]
    options = {"method": "full"} | options
    result = selparity.check(DATA, formula=formula, outputs=outputs, **options)
    (comparison,) = result.comparisons
    assert list(comparison.compared) == outputs
    assert comparison.max_difference < 1e-9


def test_a_check_without_them_does_not_compute_them():
    (comparison,) = selparity.check(DATA, method="full", formula="y ~ a").comparisons
    assert "covariance" not in comparison.compared + comparison.not_compared


def fit_with_covariance(X, y, scale=1.0, first=0):
    design = np.column_stack([np.ones(len(y)), X])
    coefficients, (rss,), *_ = np.linalg.lstsq(design, y)
    covariance = scale * rss / (len(y) - len(coefficients)) * np.linalg.inv(design.T @ design)
    return {"coefficients": coefficients, "covariance": covariance[first:, first:]}


def test_a_matrix_of_another_size_differs():
    def fit(X, y):
        return fit_with_covariance(X, y, first=1)

    result = selparity.check(DATA, method="full", formula="y ~ a + b", engine=fit, against="native")
    assert "covariance has shape" in result.failures[0].cause


def test_the_fixture_records_what_the_port_returns(tmp_path):
    def assert_recorded(port, update):
        assertion = BaselineAssertion(tmp_path / "a.json", update, "--update")
        return assertion(port, "full", DATA, formula="y ~ a + b")

    assert "covariance" in assert_recorded(fit_with_covariance, True).comparisons[0].compared
    with pytest.raises(AssertionError, match=r"covariance\["):
        assert_recorded(lambda X, y: fit_with_covariance(X, y, 1.0001), False)
