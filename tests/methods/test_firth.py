"""Firth's correction: known answers, its defining equations, and logistf."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit

import selparity
from selparity.adapters.engine import get_engine
from selparity.adapters.r.bridge import get_worker
from selparity.adapters.r.requirements import list_packages
from selparity.adapters.r.setups import RSetup
from selparity.core.errors import InputError
from selparity.core.family import get_family
from selparity.core.problem import Batch
from selparity.estimators import SelectionClassifier
from selparity.methods.catalogue import can_use_option, parse_method
from selparity.methods.unpenalised.firth_fitter import compute_firth_inference

FORMULA = "y ~ a * g + b + I(2 * b) + rare + offset(shift)"
METHODS = [
    "full:firth=true,post_cv=3,validate=3",
    "backward-p:firth=true,alpha=0.2",
    "both-p:firth=true,start=empty,alpha=0.3",
    "both-aic:firth=true",
    "forward-bic:firth=true",
    "forward-cv:firth=true,folds=3",
    "backward-p:firth=true,size=2",
    "univariable-p:firth=true,alpha=0.2",
]


@pytest.fixture
def table():
    """The column `rare` separates the response."""
    rng = np.random.default_rng(3)
    a, b, shift = rng.normal(size=(3, 50))
    y = 1.0 * (rng.random(50) < expit(a))
    rare = y * (rng.random(50) < 0.3)
    groups, weights = rng.choice(list("uvw"), 50), rng.integers(0, 5, 50) / 2
    columns = {"y": y, "a": a, "b": 100 * b + 1e4, "g": groups, "rare": rare}
    return pd.DataFrame(columns | {"shift": shift / 3, "w": weights})


def test_birthwt_has_the_known_coefficients():
    formula = "low ~ lwt + smoke + factor(ptl)"
    fit = selparity.fit(formula, "r:MASS::birthwt", "full:firth=true", family="binomial")
    expected = [0.367928, -0.012549, 0.545904, 1.562125, 0.372515, -0.820262]
    assert_allclose(fit.fits.stack_coefficients()[0], expected, atol=5e-7)


def test_two_by_two_table_gains_a_half_in_each_cell():
    x, y = np.repeat([0.0, 0.0, 1.0], [7, 3, 5]), np.repeat([0.0, 1.0, 1.0], [7, 3, 5])
    model = SelectionClassifier("full:firth=true").fit(x[:, None], y)
    assert_allclose(model.predict_proba([[0.0], [1.0]])[:, 1], [3.5 / 11, 5.5 / 6], rtol=1e-10)


@pytest.mark.parametrize("seed", range(20))
def test_estimate_solves_the_penalised_score_equations(seed):
    rng = np.random.default_rng(seed)
    X = rng.standard_t(2, size=(rng.integers(8, 40), 6))
    y = 1.0 * (X[:, 0] > np.median(X[:, 0]))
    fit = selparity.fit(X, y, "full:firth=true", family="binomial")
    design = np.column_stack([np.ones(len(y)), X])
    means = expit(design @ fit.fits.stack_coefficients()[0])
    basis = np.linalg.qr(np.sqrt(means * (1 - means))[:, None] * design)[0]
    assert_allclose(design.T @ (y - means + (basis**2).sum(axis=1) * (0.5 - means)), 0, atol=1e-8)


@pytest.mark.parametrize("method", ["backward-p", "both-aic"])
def test_search_does_not_depend_on_units(table, method):
    steps = [
        selparity.fit(FORMULA, each, f"{method}:firth=true", family="binomial").steps
        for each in (table, table.assign(b=table.b * 1e4, rare=table.rare / 1e3))
    ]
    assert [step.term for step in steps[0]] == [step.term for step in steps[1]] != []
    assert_allclose(*([step.criterion for step in each] for each in steps), rtol=1e-7)


def test_results_agree_with_logistf(table):
    """The only test that installs logistf."""
    worker = get_worker(RSetup.from_choice().with_packages(["logistf"]))

    def run_r(code):
        return worker.call("evaluate_code", {"code": code, "inputs": {"data": table}})

    result = selparity.check(FORMULA, table, METHODS, family="binomial", weights="w")
    assert result.counts["agree"] == len(METHODS), str(result)

    # logistf itself stops early here, because the outlier's probability rounds to 1.
    X = np.append(np.linspace(-2, 2, 60), 30)[:, None]
    outlying = X, 1.0 * (X[:, 0] > 0), "full:firth=true"
    assert selparity.check(*outlying, family="binomial").counts["agree"] == 1
    warnings = selparity.fit(*outlying, family="binomial", engine="r").fits.warnings[0]
    assert any("logistf stopped short" in warning for warning in warnings)

    formula = "y ~ a + g + b + rare"
    expected = run_r(f"""
        control <- logistf::logistf.control(maxit = 500, lconv = 1e-9, gconv = 1e-6, xconv = 1e-9)
        fit <- logistf::logistf({formula}, data, pl = FALSE, control = control)
        list(covariance = unname(vcov(fit)), log_likelihood = fit$loglik[["full"]],
             p = max(drop1(fit, data = data)[, "P-value"]))
    """)
    search = selparity.fit(formula, table, "backward-p:firth=true", family="binomial")
    batch = Batch.from_problem(search.problem)
    covariance, log_likelihood = compute_firth_inference(batch, np.ones((1, batch.p), bool))
    assert_allclose(covariance[0], expected["covariance"], rtol=1e-6)
    full = formula, table, "full:firth=true"
    result = selparity.check(*full, family="binomial", outputs="coefficients,covariance")
    assert result.counts["agree"] == 1, str(result)
    assert_allclose(log_likelihood, expected["log_likelihood"], rtol=1e-9)
    assert_allclose(search.steps[0].criterion, expected["p"], rtol=1e-6)

    for method in ("full", "backward-aic", "forward-p", "univariable-p"):
        fit = selparity.fit(formula, table, f"{method}:firth=true", family="binomial")
        coefficients = run_r(f"unname({{\n{fit.r_call}\n}})")
        assert_allclose(coefficients, fit.fits.stack_coefficients()[0], rtol=1e-6)


def test_only_the_option_needs_logistf():
    binomial = get_family("binomial")
    assert "logistf" in list_packages(binomial, parse_method("full:firth=true"))
    assert "logistf" not in list_packages(binomial, parse_method("full:firth=false"))


@pytest.mark.parametrize(
    ("method", "family"),
    [
        ("full:firth=true", "gaussian"),
        ("backward-aic:firth=true", "poisson"),
        ("full:firth=true,shrink=heuristic", "binomial"),
        ("backward-aic:firth=true,via=stepAIC", "binomial"),
    ],
)
def test_other_uses_are_not_supported(table, method, family):
    with pytest.raises(InputError, match="not supported"):
        selparity.fit("y ~ a", table, method, family=family)


def test_option_is_offered_only_where_it_applies():
    assert can_use_option(parse_method("backward-p"), "binomial", "firth")
    assert not can_use_option(parse_method("backward-p"), "poisson", "firth")
    for method in ("full:firth=true", "full:shrink=global", "lasso-cv"):
        assert not can_use_option(parse_method(method), "binomial", "firth")


@pytest.mark.parametrize("name", ["sklearn", "statsmodels", "statsmodels-default"])
@pytest.mark.parametrize("options", ["firth=true", "shrink=global,shrink_method=dfbeta"])
def test_library_engines_do_not_claim_the_options(name, options):
    assert get_engine(name).supports_method(parse_method("full"), "binomial")
    assert not get_engine(name).supports_method(parse_method(f"full:{options}"), "binomial")


def fit_other_level(X, y):
    fit = selparity.fit(X, y, "backward-p:firth=true,alpha=0.9", family="binomial")
    return fit.intercept, fit.fits.slopes[0]


def test_diagnosis_does_not_replay_the_search_by_maximum_likelihood(table):
    X, method = table[["a", "b", "shift", "w"]].to_numpy(), "backward-p:firth=true,alpha=0.01"
    result = selparity.check(
        X, table.y, method, family="binomial", engine=fit_other_level, against="native"
    )
    assert result.counts["differ"] == 1
    assert "other-alpha" not in str(result)
