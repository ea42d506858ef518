import pickle

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LinearRegression
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import selparity
from selparity.estimators import (
    SelectionClassifier,
    SelectionCox,
    SelectionPoissonRegressor,
    SelectionRegressor,
)

RNG = np.random.default_rng(1)
X = pd.DataFrame(RNG.normal(size=(150, 4)), columns=list("abcd"))
LINK = (X.a - X.c).to_numpy()
CASES = {
    "gaussian": (SelectionRegressor, LINK + RNG.normal(size=150)),
    "binomial": (SelectionClassifier, np.where(LINK + RNG.logistic(size=150) > 0, "yes", "no")),
    "poisson": (SelectionPoissonRegressor, RNG.poisson(np.exp(LINK))),
    "cox": (SelectionCox, np.column_stack([RNG.exponential(np.exp(-LINK)), RNG.random(150) < 0.8])),
}


@pytest.mark.filterwarnings("ignore:No features were selected")
@pytest.mark.parametrize("family", CASES)
def test_scikit_learns_checks(family):
    check_estimator(CASES[family][0](), on_skip=None)


@pytest.mark.parametrize("family", CASES)
def test_a_grid_search_picks_the_useful_method_and_gives_fits_answer(family):
    estimator, y = CASES[family]
    pipeline = make_pipeline(StandardScaler(), estimator())
    grid = {f"{estimator.__name__.lower()}__method": ["lasso:lambda=100", "backward-bic"]}
    best = GridSearchCV(pipeline, grid, cv=3, error_score="raise").fit(X, y).best_estimator_
    expected = selparity.fit(X, y, "backward-bic", family=family)
    assert best[-1].method == "backward-bic"
    np.testing.assert_allclose(best[-1].coef_ / best[0].scale_, expected.slopes, atol=1e-7)
    if family == "binomial":
        np.testing.assert_allclose(best.predict_proba(X)[:, 1], expected.predict(X), rtol=1e-6)
    elif family != "cox":
        np.testing.assert_allclose(best.predict(X), expected.predict(X), rtol=1e-6)


def test_as_a_feature_selector():
    y = CASES["gaussian"][1]
    selector = SelectionRegressor("backward-bic", force=["d"])
    pipeline = make_pipeline(selector, LinearRegression()).fit(X, y)
    assert selector.get_feature_names_out().tolist() == ["a", "c", "d"]
    np.testing.assert_allclose(pipeline.predict(X), selector.predict(X))
    assert len(pickle.dumps(selector)) < X.size * 8 / 2  # no training data


def test_the_cox_score_of_start_stop_rows_is_the_concordance_of_r(run_r):
    rng = np.random.default_rng(4)
    X, starts = rng.normal(size=(60, 2)), rng.uniform(0, 1, 60)
    y = np.column_stack([starts, starts + rng.exponential(np.exp(X[:, 0])), rng.random(60) < 0.8])
    code = (
        "survival::coxph(survival::Surv(y[, 1], y[, 2], y[, 3]) ~ X)$concordance[['concordance']]"
    )
    expected = run_r(code, X=X, y=y).item()
    assert SelectionCox("full").fit(X, y).score(X, y) == pytest.approx(expected, rel=1e-12)
