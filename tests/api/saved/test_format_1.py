"""Files of format 1 must keep their meaning. Never write the files in format_1/ again."""

import json
from pathlib import Path

import numpy as np
import pytest
from scipy.special import softmax

import selparity

DIRECTORY = Path(__file__).with_name("format_1")
LOGISTIC = (
    "low ~ poly(age, 2) + scale(lwt) * factor(smoke) + ordered(race) + cut(ftv, 2) + I(ptl > 0)"
    " + offset(ui / 2)"
)
COX = "Surv(time, status) ~ ns(age, 3) + bs(ph.karno, df = 4) + strata(sex)"


def test_a_logistic_model_predicts_as_glm(run_r):
    expected = run_r(
        "unname(fitted(glm(as.formula(text), binomial, MASS::birthwt, epsilon = 1e-14)))",
        text=LOGISTIC,
    )
    actual = selparity.load_model(DIRECTORY / "logistic.json").predict("r:MASS::birthwt")
    np.testing.assert_allclose(actual, expected, rtol=1e-9)


def test_a_cox_model_predicts_as_survfit(run_r):
    code = """
    library(survival)
    library(splines)
    fit <- coxph(as.formula(text), lung, eps = 1e-11)
    summary(survfit(fit, lung[5:8, ]), times = c(180, 365))$surv
    """
    model = selparity.load_model(DIRECTORY / "cox.json")
    actual = model.predict_survival("r:survival::lung", [180, 365])[4:8]
    np.testing.assert_allclose(actual.ravel(), run_r(code, text=COX), rtol=1e-9)


def test_a_multinomial_model_of_an_array_predicts_the_softmax():
    content = json.loads((DIRECTORY / "multinomial.json").read_text())
    X = np.array([[0.5, -1.0], [2.0, 0.25]])
    slopes = [content["coefficients"][name] for name in ("x1", "x2")]
    model = selparity.load_model(DIRECTORY / "multinomial.json")
    assert model.classes == ["a", "b", "c"]
    assert model.predict(X) == pytest.approx(softmax(content["intercept"] + X @ slopes, axis=1))
