"""The coefficient table, performance and stability of one fit, against R."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import selparity
from selparity import InputError
from selparity.methods import scores
from selparity.methods.resampling import assessment, bootstrap, performance
from selparity.methods.unpenalised import inference


@pytest.fixture(scope="module")
def table():
    rng = np.random.default_rng(17)
    table = pd.DataFrame(rng.normal(size=(90, 3)), columns=["a", "b", "noise"])
    table["g"], table["site"] = rng.choice(list("uvw"), 90), rng.choice(list("pq"), 90)
    eta = 0.8 * table.a - 0.5 * table.b + 0.7 * (table.g == "v")
    trials, time = rng.integers(1, 6, 90), np.ceil(20 * rng.exponential(np.exp(-eta)))
    successes = rng.binomial(trials, 1 / (1 + np.exp(-eta)))
    return table.assign(
        y=eta + rng.normal(size=90),
        binary=1 * (eta > rng.logistic(size=90)),
        successes=successes,
        failures=trials - successes,
        count=rng.poisson(trials * np.exp(eta / 2)),
        exposure=trials,
        start=np.floor(time * rng.random(90) / 2),
        time=time,
        status=1 * (rng.random(90) < 0.75),
        w=rng.choice([0.5, 1, 2], 90),
        id=rng.integers(0, 45, 90),
    )


TERMS = "a + b + noise + g"
MODELS = {
    "linear": (f"y ~ {TERMS}", None, "w", "lm(formula, data, weights = w)"),
    "origin": ("y ~ 0 + a + b + offset(noise)", None, None, "lm(formula, data)"),
    "logistic": (f"binary ~ {TERMS}", "binomial", None, "fit_glm(binomial)"),
    "grouped": (f"cbind(successes, failures) ~ {TERMS}", "binomial", None, "fit_glm(binomial)"),
    "rate": (f"count ~ {TERMS} + offset(log(exposure))", "poisson", None, "fit_glm(poisson)"),
    "cox": (f"Surv(time, status) ~ {TERMS} + strata(site)", None, None, "coxph(formula, data)"),
    "intervals": (
        f"Surv(start, time, status) ~ {TERMS} + cluster(id)",
        None,
        "w",
        "coxph(formula, data, weights = w)",
    ),
}


def fit_model(table, name, method="full", function=selparity.fit, **options):
    formula, family, weights, _ = MODELS[name]
    return function(formula, table, method, family=family, weights=weights, **options)


@pytest.mark.parametrize("name", MODELS)
def test_the_table_is_that_of_summary_confint_vcov_and_loglik(run_r, table, name):
    expected = run_r(
        f"""
        Surv <- survival::Surv; strata <- survival::strata; cluster <- survival::cluster
        coxph <- survival::coxph; formula <- {MODELS[name][0]}
        fit_glm <- function(family) {{
          control <- list(epsilon = 1e-14)
          glm(formula, family, data, start = coef(glm(formula, family, data, control = control)))
        }}
        fit <- {MODELS[name][3]}
        tests <- coef(summary(fit))
        bounds <- if (class(fit)[1] == "lm") confint(fit) else confint.default(fit)
        list(table = unname(cbind(tests[, ncol(tests) - 1:0], bounds)),
             covariance = unname(vcov(fit)), log_likelihood = as.numeric(logLik(fit)))""",
        data=table,
    )
    result = fit_model(table, name)
    actual = result.to_frame()[["statistic", "p_value", "conf_low", "conf_high"]]
    np.testing.assert_allclose(actual, expected["table"], rtol=1e-6)
    np.testing.assert_allclose(result.covariance, expected["covariance"], rtol=1e-6)
    assert result.log_likelihood == pytest.approx(expected["log_likelihood"][0], rel=1e-10)
    assert result.covariance.index.tolist() == actual.index.tolist()


@pytest.mark.parametrize("name", MODELS)
def test_a_check_covers_the_table_performance_and_stability(table, name):
    method = "backward-aic:validate=3"
    result = fit_model(table, name, method, selparity.check, bootstrap=4, optimism=3, seed=5)
    (comparison,) = result.comparisons
    assert comparison.verdict == "agree", str(result)
    assert not comparison.not_compared
    assert {
        "coefficient_table.p_value",
        "log_likelihood",
        "performance.calibration_slope.corrected",
        "performance.r_squared.cross_validated",
        "bootstrap.rmsd_ratio",
    } <= set(comparison.compared)


def test_r_draws_the_same_subsamples_of_clusters(table):
    result = fit_model(
        table, "intervals", "backward-bic", selparity.check, bootstrap=6, subsample=0.6
    )
    assert result.passed and "bootstrap.pairwise_inclusion" in result.comparisons[0].compared


@pytest.mark.parametrize(
    ("module", "name", "change", "output"),
    [
        (inference, "_UPPER_TAIL", lambda _: 0.97501, "coefficient_table.conf_low"),
        (inference.math, "erfc", lambda f: lambda z: 1.001 * f(z), "coefficient_table.p_value"),
        (inference, "compute_log_likelihood", lambda f: lambda *a: f(*a) + 0.01, "log_likelihood"),
        (scores, "_TIED_PREDICTORS", lambda _: 0.05, "performance.c_index.apparent"),
        (
            performance,
            "iter_resample_rows",
            lambda f: lambda problem, seed, count: f(problem, seed + 1, count),
            "performance.brier.optimism",
        ),
        (
            assessment,
            "assign_folds",
            lambda f: lambda *a, **k: f(*a, **k)[:, ::-1],
            "performance.brier.cross_validated",
        ),
        (
            bootstrap,
            "_fit_global_model",
            lambda f: lambda *a: tuple(1.001 * values for values in f(*a)),
            "bootstrap.rmsd_ratio",
        ),
    ],
)
def test_a_planted_fault_differs(monkeypatch, table, module, name, change, output):
    monkeypatch.setattr(module, name, change(getattr(module, name)))
    result = fit_model(
        table, "logistic", "full:validate=3", selparity.check, bootstrap=2, optimism=2
    )
    assert result.comparisons[0].verdict == "differ" and output in result.comparisons[0].differing


def test_a_shrunken_fit_tests_the_unshrunken_estimates(table):
    plain, shrunken = (fit_model(table, "logistic", m) for m in ("full", "full:shrink=global"))
    frame = shrunken.to_frame(exponentiate=True)
    np.testing.assert_allclose(frame.unshrunken, np.exp(plain.to_frame().estimate))
    np.testing.assert_allclose(frame.conf_low, np.exp(plain.to_frame().conf_low))
    np.testing.assert_allclose(frame.estimate[1:], np.exp(shrunken.slopes))
    assert shrunken.log_likelihood == pytest.approx(plain.log_likelihood)
    assert "intervals are those of the unshrunken model" in shrunken.summary()


@pytest.mark.parametrize("name", ["linear", "grouped", "rate", "cox"])
def test_results_survive_json_and_pickling_and_have_a_calibration_plot(table, name):
    result = fit_model(table, name, "backward-aic", bootstrap=12, optimism=20, validate="loo")
    content = json.loads(json.dumps(result.to_dict(), allow_nan=False))
    assert content["performance"] == result.performance
    assert (
        result.performance
        == fit_model(
            table, name, "backward-aic", bootstrap=30, optimism=20, validate="loo"
        ).performance
    )
    restored = pickle.loads(pickle.dumps(result))
    assert restored.to_dict() == result.to_dict() and "ignore selection" in restored.summary()
    ax = restored.plot("calibration", Figure().subplots())
    predicted, observed = ax.lines[-1].get_data()
    assert len(predicted) == 9 and np.corrcoef(predicted, observed)[0, 1] > 0.7


def test_a_model_without_terms_has_chance_performance(table):
    result = selparity.fit("binary ~ noise", table, "backward-bic", family="binomial", optimism=5)
    assert not result.selected and result.performance["c_index"]["apparent"] == 0.5
    assert result.to_dict()["performance"]["calibration_slope"]["apparent"] is None
    result.plot("calibration", Figure().subplots())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"subsample": 0.5}, "subsample requires bootstrap"),
        ({"bootstrap": 5, "subsample": 1}, "between 0 and 1, not 1"),
        ({"bootstrap": 5, "subsample": 0.01}, "draws 1 of 90"),
        ({"optimism": 2.5}, "optimism takes from 1"),
    ],
)
def test_bad_resampling_arguments_are_named(table, options, message):
    with pytest.raises(InputError, match=message):
        fit_model(table, "linear", **options)


def test_unsupported_requests_say_so(table):
    with pytest.raises(InputError, match="optimism is not supported for the multinomial"):
        selparity.fit("g ~ a + b", table, "ridge-cv", family="multinomial", optimism=5)
    result = fit_model(table, "linear", "backward-aic", bootstrap=5, subsample=0.5)
    assert "50% of the data without replacement" in result.summary()
    for call in (result.bootstrap.intervals, lambda: result.to_frame(exponentiate=True)):
        with pytest.raises(InputError, match="not supported"):
            call()


@pytest.mark.parametrize("name", ["logistic", "intervals"])
def test_the_resampling_call_gives_the_performance_without_this_package(run_r, table, name):
    result = fit_model(table, name, "backward-bic", bootstrap=2, optimism=2, validate=3)
    code = "eval(parse(text = code), list2env(list(data = data), parent = globalenv()))"
    expected = run_r(code, code=result.r_resampling_call, data=table)
    for estimate, value in result.performance["c_index"].items():
        assert value == pytest.approx(expected[f"performance.c_index.{estimate}"][0])
    assert list(result.bootstrap.inclusion.values()) == list(expected["bootstrap.inclusion"])


def test_validation_alone_draws_calibration_on_request(table):
    result = fit_model(table, "linear", "backward-aic", validate=5, bootstrap=3)
    assert result.plots == ["selection", "inclusion"]
    assert result.plot("calibration", Figure().subplots()).get_title() == "Calibration"
