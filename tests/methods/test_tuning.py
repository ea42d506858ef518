"""Tuning by AIC, BIC, validation rows or size, against plain R calls and against the R engine."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV

import selparity
from selparity import InputError
from selparity.api.inputs import load_table
from selparity.estimators import SelectionRegressor
from selparity.methods.tuning.losses import find_first_minimum
from selparity.problems import holdout as holdout_module

GLMNET = "fit <- glmnet::glmnet(x, y, control = list(thresh = 1e-20, maxit = 1e7))\n"


def simulate(seed, n=60, p=7):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(n, p)) + rng.normal(size=(n, 1))
    return X, X[:, :3] @ [1, -0.5, 0.3] + rng.normal(size=n)


def split_table(name):
    table = load_table(f"r:{name}")
    is_training = np.arange(len(table)) % 3 > 0
    return table[is_training], table[~is_training]


def assert_agreement(result):
    assert {each.verdict for each in result.comparisons} == {"agree"}, result
    assert not result.skipped, result


@pytest.mark.parametrize(
    ("method", "criterion"),
    [
        ("lasso-aic", "60 * log(deviance(fit) / 60) + 2 * fit$df"),
        ("lasso-bic", "60 * log(deviance(fit) / 60) + log(60) * fit$df"),
        ("lasso-holdout", "colMeans((new_y - predict(fit, new_x))^2)"),
    ],
)
def test_the_lasso_equals_plain_glmnet(run_r, method, criterion):
    (X, y), (new_X, new_y) = simulate(1), simulate(2, 40)
    holdout = (new_X, new_y) if method == "lasso-holdout" else None
    result = selparity.fit(X, y, method, holdout=holdout)
    code = f"{GLMNET} as.vector(coef(fit)[, which.min({criterion})])"
    expected = run_r(code, x=X, y=y, new_x=new_X, new_y=new_y)
    assert_allclose([result.intercept, *result.slopes], expected, atol=1e-7)


@pytest.mark.parametrize(
    ("method", "search"),
    [("best-subset", "exhaustive"), ("forward-aic", "forward"), ("backward-p", "backward")],
)
def test_each_size_equals_leaps(run_r, method, search):
    X, y = simulate(3)
    code = "1 * unname(summary(leaps::regsubsets(x, y, nvmax = 7, method = search))$which[, -1])"
    actual = [selparity.fit(X, y, method, size=size).slopes != 0 for size in range(8)]
    assert not actual[0].any()
    assert np.array_equal(actual[1:], run_r(code, x=X, y=y, search=search))


@pytest.mark.parametrize("seed", range(4))
def test_the_best_subset_of_each_size_equals_enumeration(seed):
    X, y = simulate(seed, 20, 8)

    def compute_rss(columns):
        design = np.column_stack([np.ones(20), X[:, list(columns)]])
        return np.sum((y - design @ np.linalg.lstsq(design, y)[0]) ** 2)

    for size in range(1, 9):
        subsets = [each for each in itertools.combinations(range(8), size) if 7 in each]
        result = selparity.fit(X, y, "best-subset", size=size, force=["x8"])
        assert tuple(np.flatnonzero(result.slopes)) == min(subsets, key=compute_rss)


@pytest.mark.parametrize(
    ("name", "model", "methods"),
    [
        (
            "MASS::Cars93",
            {"formula": "log(Price) ~ Type + poly(Horsepower, 2) + Origin * scale(Width)"},
            "best-subset:criterion=holdout backward-holdout adaptive-lasso-holdout:folds=4",
        ),
        (
            "datasets::airquality",
            {"formula": "Ozone ~ . - Day", "weights": "Day"},
            "relaxed-lasso-holdout forward-holdout ridge-bic enet-aic best-subset:criterion=cv",
        ),
        (
            "MASS::Pima.tr",
            {"y": "type", "family": "binomial"},
            "lasso-holdout forward-holdout lasso-bic backward-bic:size=2",
        ),
        (
            "survival::veteran",
            {"formula": "Surv(time, status) ~ celltype + karno + age + strata(trt)"},
            "lasso-holdout backward-holdout lasso-aic",
        ),
    ],
)
def test_engines_agree_on_real_data(name, model, methods):
    training, validation = split_table(name)
    assert_agreement(selparity.check(training, method=methods.split(), holdout=validation, **model))


def test_a_fault_in_the_validation_rows_fails_the_check(monkeypatch):
    def shift_response(*arguments):
        values = evaluate_arrays(*arguments)
        return values | {"y": values["y"] + 1e-3}

    evaluate_arrays = holdout_module.evaluate_arrays
    monkeypatch.setattr(holdout_module, "evaluate_arrays", shift_response)
    training, validation = split_table("swiss")
    (failure,) = selparity.check(
        training, "Fertility", "lasso-holdout", holdout=validation
    ).failures
    assert failure.cause.startswith("data: holdout: R and selparity read different values")


def test_validation_rows_from_files_reach_a_baseline(cli, tmp_path):
    for table, name in zip(split_table("iris"), ("train.csv", "valid.csv"), strict=True):
        table[(table.Species != "setosa") | (name == "train.csv")].to_csv(
            tmp_path / name, index=False
        )
    model = [
        "--y",
        "Sepal.Length",
        "--method",
        "forward-holdout",
        "--holdout",
        tmp_path / "valid.csv",
    ]
    assert cli("check", tmp_path / "train.csv", *model)[0] == 0
    assert json.loads(cli("fit", tmp_path / "train.csv", *model, "--json")[1])["holdout_error"] > 0
    assert (
        cli("record", tmp_path / "b.json", tmp_path / "train.csv", *model, "--engine", "r")[0] == 0
    )
    assert selparity.diff(tmp_path / "b.json").passed


@pytest.mark.parametrize(
    ("method", "options", "expected"),
    [
        ("lasso-holdout", {}, "requires validation rows"),
        ("lasso-cv", {"holdout": simulate(2)}, "holdout has no effect"),
        ("lasso-holdout", {"holdout": simulate(2, p=5)}, "X has 7 columns, but holdout has 5"),
        ("lasso-holdout", {"holdout": pd.DataFrame({"y": [1]})}, r"holdout=\(X, y\)"),
        ("best-subset", {"size": 8}, "from 0 to 7 terms"),
        ("forward-p", {"size": 2, "alpha": 0.1}, "alpha has no effect when size is given"),
        ("lasso-cv:rule=min", {"rule": "1se"}, "given twice"),
        ("lasso-cv", {"rul": "min"}, "did you mean 'rule'"),
    ],
)
def test_unusable_arguments_are_refused(method, options, expected):
    with pytest.raises(InputError, match=expected):
        selparity.fit(*simulate(1), method, **options)


def test_options_are_keywords_and_estimator_parameters():
    X, y = simulate(4)
    expected = selparity.fit(X, y, "enet-cv:alpha=0.2,rule=min,folds=5").slopes
    assert np.array_equal(
        selparity.fit(X, y, "enet-cv", alpha=0.2, rule="min", folds=5).slopes, expected
    )
    estimator = clone(SelectionRegressor("enet-cv", rule="min").set_params(alpha=0.2, folds=5))
    assert np.array_equal(estimator.fit(X, y).coef_, expected)
    search = GridSearchCV(SelectionRegressor("lasso"), {"lambda_": [100, 0.01]}, cv=3).fit(X, y)
    assert search.best_params_ == {"lambda_": 0.01}
    assert search.best_estimator_.lambda_ == 0.01


@pytest.mark.parametrize("method", ["best-subset", "backward-bic", "forward-aic:size=2"])
def test_the_path_has_the_least_squares_fit_of_each_size(method):
    X, y = simulate(5)
    result = selparity.fit(X, y, method)
    path = result.path
    assert path.sizes.tolist() == (path.coefficients != 0).sum(axis=1).tolist()
    assert (
        len(set(path.sizes)) == len(path.sizes) == (len(result.steps) + 1 if "bic" in method else 8)
    )
    assert_allclose(path.coefficients[path.sizes == len(result.selected)][0], result.slopes)
    for intercept, slopes in zip(path.intercepts, path.coefficients, strict=True):
        assert_allclose(X[:, slopes != 0].T @ (y - intercept - X @ slopes), 0, atol=1e-10)


def test_a_criterion_of_minus_infinity_is_the_minimum(run_r):
    values = np.array([3.0, np.nan, -np.inf, -np.inf])
    assert find_first_minimum(values) == run_r("find_first_minimum(v)", v=values)[0] - 1 == 2
