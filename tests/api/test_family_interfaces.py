"""Each likelihood family through the bootstrap, estimators, baselines and users' engines."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import selparity
from selparity import estimators
from selparity.simulation.designs import make_design

ESTIMATORS = {
    "binomial": estimators.SelectionClassifier,
    "poisson": estimators.SelectionPoissonRegressor,
    "cox": estimators.SelectionCox,
}


@pytest.fixture(params=ESTIMATORS)
def data(request):
    design = make_design({"kind": request.param, "n_test": 80, "beta": [0.8, -0.5, 0]})
    rows = design.draw(1, [1]).truth.extras
    return rows["test_X"][0], rows["test_y"][0], request.param


def port(X, y, family):
    if family == "cox":
        return 0.0, sm.PHReg(y[:, 0], X, y[:, 1], ties="efron").fit().params
    link = sm.families.Binomial() if family == "binomial" else sm.families.Poisson()
    return sm.GLM(y, sm.add_constant(X), link).fit().params


def test_the_bootstrap_and_validation_match_r(data):
    X, y, family = data
    native, reference = (
        selparity.fit(X, y, "backward-bic", family=family, engine=engine, bootstrap=5, validate=3)
        for engine in ("native", "r")
    )
    assert native.prediction_error == pytest.approx(reference.prediction_error, rel=1e-7)
    assert_allclose(native.bootstrap.to_frame(), reference.bootstrap.to_frame(), atol=1e-7)


def test_the_estimator_is_the_fit(data):
    X, y, family = data
    estimator = ESTIMATORS[family]("backward-aic:shrink=global").fit(X, y)
    fit = selparity.fit(X, y, "backward-aic:shrink=global", family=family)
    assert_allclose(np.ravel(estimator.coef_), fit.slopes)
    assert estimator.score(X, y) > 0.2


def test_a_baseline_from_r_passes_a_port_and_stops_a_wrong_one(data, tmp_path):
    X, y, family = data
    file = tmp_path / "baseline.json"
    selparity.record(file, X, y, "full", family=family, engine="r")
    assert selparity.diff(file).passed
    assert selparity.diff(file, engine=port).passed
    assert not selparity.diff(file, engine=lambda X, y, family: port(X * 1.001, y, family)).passed


def test_a_users_r_function_gets_the_response_of_its_family(data, tmp_path):
    X, y, family = data
    (tmp_path / "port.R").write_text("""
        port <- function(x, y, family) {
          if (family == "cox") survival::coxph(survival::Surv(y[, 1], y[, 2]) ~ x)
          else glm(y ~ x, family)
        }""")
    result = selparity.check(X, y, "full", family=family, against=f"rfile:{tmp_path}/port.R:port")
    assert result.counts["agree"] == 1, str(result)
