"""Configured, each library matches R; out of the box, the diagnosis says why it does not."""

import pickle

import numpy as np
import pytest

import selparity
from selparity.adapters.engine import get_engine
from selparity.adapters.external.results import UnsupportedModelError
from selparity.harness.battery import build_battery
from selparity.methods.catalogue import parse_method

PROBLEMS = {problem.name: problem for problem in build_battery()}
LASSO, RIDGE, ENET = (f"{name}:lambda=0.05" for name in ("lasso", "ridge", "enet"))


@pytest.mark.parametrize(
    ("engine", "problem", "methods"),
    [
        ("sklearn", "independent", ["lasso-cp", "lasso-cv"]),
        ("sklearn", "weighted", ["full", LASSO, RIDGE, ENET, "enet-cv:rule=min,folds=3"]),
        ("sklearn", "collinear", ["full", "backward-cv:folds=3"]),
        ("sklearn", "constant-column", ["full", ENET]),
        ("sklearn", "logistic-grouped", ["full", LASSO, RIDGE, "forward-cv:folds=3"]),
        ("sklearn", "poisson", ["full", RIDGE]),
        ("statsmodels", "weighted", ["full", "backward-p", "both-bic", LASSO, RIDGE]),
        ("statsmodels", "interaction", ["backward-aic", "both-p:start=empty"]),
        ("statsmodels", "collinear", ["full", "backward-aic", "forward-p"]),
        ("statsmodels", "logistic-grouped", ["full", "backward-bic", ENET]),
        ("statsmodels", "poisson-offset", ["full", "forward-p"]),
        ("statsmodels", "cox-tied-times", ["full", "forward-aic"]),
        ("statsmodels", "cox-strata", ["backward-p"]),
        ("glmnet-python", "weighted", [LASSO, RIDGE, ENET, "lasso-cv", "ridge-cv"]),
        ("glmnet-python", "logistic", [LASSO, "enet-cv:rule=min"]),
    ],
)
def test_a_configured_library_matches_r(engine, problem, methods):
    result = selparity.check(PROBLEMS[problem], method=methods, engine=engine)
    assert result.passed, result


@pytest.mark.parametrize(
    ("engine", "problem", "method", "codes"),
    [
        ("sklearn", "independent", ENET, {"no-standardisation", "y-scaling"}),
        ("sklearn", "independent", RIDGE, {"lambda-scale", "no-standardisation", "y-scaling"}),
        ("sklearn", "independent", "forward-cv", {"fixed-size", "other-folds"}),
        ("sklearn", "collinear", "full", {"aliasing"}),
        ("sklearn", "logistic", "full", {"default-penalty", "early-stop"}),
        (
            "statsmodels",
            "independent",
            RIDGE,
            {"no-standardisation", "penalised-intercept", "y-scaling"},
        ),
        ("statsmodels", "cox-tied-times", "full", {"other-ties"}),
        ("glmnet-python", "correlated", LASSO, {"early-stop"}),
        ("glmnet-python", "independent", "lasso-cv", {"other-folds"}),
    ],
)
def test_a_library_at_its_defaults_is_diagnosed(engine, problem, method, codes):
    result = selparity.check(PROBLEMS[problem], method=method, engine=f"{engine}-default")
    assert set(result.comparisons[0].diagnosis.codes[0]) == codes, result


def test_the_fix_for_other_ties_needs_no_setting_in_the_library():
    arguments = {"formula": "Surv(time, status) ~ age + karno", "engine": "statsmodels-default"}
    result = selparity.check("r:survival::veteran", method="full", **arguments)
    assert "check with ties='breslow'" in result.comparisons[0].cause
    assert selparity.check("r:survival::veteran", method="full", ties="breslow", **arguments).passed


def test_a_library_declines_unsupported_arguments():
    engine = pickle.loads(pickle.dumps(get_engine("sklearn")))
    assert engine.supports_method(parse_method("full"), "poisson")
    assert not engine.supports_method(parse_method("full:shrink=global"), "gaussian")
    with pytest.raises(selparity.InputError, match="no setting for offset"):
        selparity.check(PROBLEMS["poisson-offset"], method="full", engine=engine)
    with pytest.raises(selparity.InputError, match="PHReg takes no weights"):
        times = [[1, 1], [2, 1], [3, 0], [4, 1]]
        selparity.check(
            [1, 3, 2, 1], times, "full", family="cox", weights=[1, 2, 1, 1], engine="statsmodels"
        )


@pytest.mark.parametrize("suffix", ["", "-default"])
@pytest.mark.parametrize("library", ["sklearn", "statsmodels", "glmnet-python"])
def test_an_unknown_family_never_gets_the_model_of_another(library, suffix):
    engine, spec = get_engine(library + suffix), parse_method(LASSO)
    assert not engine.supports_method(spec, "tweedie")
    fit_elastic_net = engine.find_procedure(spec, "gaussian")
    X, y = np.eye(4), np.array([0.0, 1.0, 1.0, 0.0])
    with pytest.raises((KeyError, UnsupportedModelError, selparity.InputError), match="tweedie"):
        fit_elastic_net(X, y, 0.05, 1.0, "tweedie", None, *([{}] if suffix else []))
