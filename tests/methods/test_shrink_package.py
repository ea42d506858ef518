"""Uncentred and DFBETA shrinkage factors: the shrink package's numbers, and R."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import selparity
from selparity.core.errors import InputError

SWISS = "Fertility ~ Agriculture + Education + Catholic + Infant.Mortality", "r:datasets::swiss"
PIMA = "type ~ glu + bmi + ped + age", "r:MASS::Pima.tr"
VETERAN = "Surv(time, status) ~ karno + age + trt", "r:survival::veteran"
# From shrink 1.2.4: the global, parameterwise, and global DFBETA factors.
KNOWN_FACTORS = [
    (SWISS, "gaussian", [0.91546991, 0.79597529, 0.93187906, 0.89143595, 0.79710864, 0.91546991]),
    (PIMA, "binomial", [0.88769834, 0.95788746, 0.75237387, 0.84403001, 0.84507412, 0.8814483]),
    (VETERAN, "cox", [0.94096132, 1.02759494, -1.02574511, -0.29795758, 0.95176547]),
]
METHODS = [
    "full:shrink=global,shrink_center=false,shrink_folds=4,post_cv=4",
    "backward-aic:shrink=parameterwise,shrink_center=false,shrink_method=dfbeta",
    "full:shrink=joint,shrink_method=dfbeta",
]
FORMULAS = {
    "gaussian": "a ~ b + g + I(2 * b) + offset(shift)",
    "binomial": "cbind(count, 1 + event) ~ a + b + g + offset(shift)",
    "poisson": "count ~ 0 + a + b",
    "cox": "Surv(count + 1, event) ~ a + b + strata(g) + offset(shift)",
}


@pytest.fixture
def table():
    rng = np.random.default_rng(5)
    a, b, shift = rng.normal(size=(3, 60))
    columns = {"a": a + b, "b": b, "shift": shift / 4, "count": rng.poisson(np.exp(a / 2 + b))}
    columns |= {"g": rng.choice(list("uvw"), 60), "event": rng.random(60) < 0.8}
    return pd.DataFrame(columns | {"w": rng.integers(0, 6, 60) / 2})


@pytest.mark.parametrize(("model", "family", "expected"), KNOWN_FACTORS)
def test_factors_are_those_of_the_shrink_package(model, family, expected):
    def compute_factors(options):
        method = f"full:shrink_center=false,shrink={options}"
        return selparity.fit(*model, method, family=family).fits.shrinkage[0]

    actual = [
        compute_factors("global")[0],
        *compute_factors("parameterwise"),
        compute_factors("global,shrink_method=dfbeta")[0],
    ]
    assert_allclose(actual, expected, atol=5e-8)


def test_default_factor_is_centred():
    factors = selparity.fit(*SWISS, "full:shrink=global").fits.shrinkage
    assert_allclose(factors, 0.944, atol=5e-4)


@pytest.mark.parametrize("family", FORMULAS)
def test_factors_agree_with_r(table, family):
    result = selparity.check(FORMULAS[family], table, METHODS, family=family, weights="w")
    assert result.counts["agree"] == len(METHODS), str(result)


@pytest.mark.parametrize("family", FORMULAS)
def test_copies_of_a_row_leave_together(table, family):
    from selparity.adapters.engine import get_engine
    from selparity.core.problem import Batch

    fit = selparity.fit(FORMULAS[family], table, METHODS[2], family=family)
    rows = np.random.default_rng(1).integers(0, 60, (2, 60))
    batch = Batch.from_rows(fit.problem, rows, np.array([1, 2]))
    (actual,), (expected,) = (get_engine(name).fit(batch, [fit.spec]) for name in ("native", "r"))
    assert not actual.status.any()
    assert_allclose(actual.shrinkage, expected.shrinkage, rtol=1e-6)


def test_r_call_carries_the_options(table, run_r):
    fit = selparity.fit(FORMULAS["binomial"], table, METHODS[1], family="binomial")
    coefficients = run_r(f"unname({{\n{fit.r_call}\n}})", data=table)
    assert_allclose(coefficients, fit.fits.stack_coefficients()[0], rtol=1e-6)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("shrink=global,shrink_method=dfbeta,shrink_folds=5", "not supported"),
        ("shrink=heuristic,shrink_center=false", "no effect"),
    ],
)
def test_conflicting_options_are_refused(options, message):
    with pytest.raises(InputError, match=message):
        selparity.fit(*SWISS, f"full:{options}")
