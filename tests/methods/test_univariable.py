"""Univariable screening against plain R calls, and its rules for factors and interactions."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import selparity

RESPONSES = {"gaussian": "y", "binomial": "I(y > 0)", "cox": "Surv(exp(-y), event)"}


@pytest.fixture
def table():
    """`a` and `b` matter only together, and `proxy` only through `c`."""
    rng = np.random.default_rng(2)
    a, b, c, noise, error = rng.normal(size=(5, 120))
    columns = {"y": a * b + c + error, "a": a, "b": b, "c": c, "proxy": c + noise}
    columns |= {"g": rng.choice(list("uvw"), 120), "event": rng.random(120) < 0.8}
    return pd.DataFrame(columns | {"w": rng.integers(0, 4, 120)})


def test_p_values_are_those_of_one_fit_per_term(table, run_r):
    fit = selparity.fit("y ~ a + g + proxy", table, "univariable-p:alpha=1")
    code = 'sapply(c(y ~ a, y ~ g, y ~ proxy), function(model) anova(lm(model, data))[1, "Pr(>F)"])'
    assert_allclose([step.criterion for step in fit.steps], run_r(code, data=table), rtol=1e-9)


def test_interaction_brings_its_margins(table):
    assert selparity.fit("y ~ a + b", table, "univariable-p:alpha=0.001").selected == []
    fit = selparity.fit("y ~ a * b", table, "univariable-p:alpha=0.001")
    assert fit.selected == ["a", "b", "a:b"]


def test_tests_are_adjusted_for_forced_terms_only(table):
    model = "y ~ c + proxy", table, "univariable-p:alpha=0.001"
    assert selparity.fit(*model).selected == ["c", "proxy"]
    assert selparity.fit(*model, force=["c"]).selected == ["c"]


@pytest.mark.parametrize("force", [(), ("a", "c")])
@pytest.mark.parametrize("family", RESPONSES)
def test_screening_agrees_with_r(table, family, force):
    formula = f"{RESPONSES[family]} ~ a * b + c + I(2 * c) + proxy + g * a"
    methods = ["univariable-p:alpha=0", "univariable-p:alpha=0.3,shrink=heuristic,validate=3"]
    result = selparity.check(formula, table, methods, family=family, force=force, weights="w")
    assert result.counts["agree"] == len(methods), str(result)


def test_r_call_repeats_the_fit(table, run_r):
    fit = selparity.fit("y ~ a * b + c + g", table, "univariable-p:alpha=0.01")
    coefficients = run_r(f"unname({{\n{fit.r_call}\n}})", data=table)
    assert_allclose(coefficients, fit.fits.stack_coefficients()[0], rtol=1e-9)
