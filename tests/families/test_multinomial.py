import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.special import softmax

import selparity
from selparity.adapters.engine import get_engine
from selparity.core.errors import InputError
from selparity.core.problem import Batch
from selparity.core.verdicts import Verdict
from selparity.estimators import SelectionClassifier
from selparity.harness.compare import compare_fits
from selparity.methods.catalogue import parse_method
from selparity.problems.arrays import build_array_problem

FAMILY = {"family": "multinomial"}


def draw_classes(seed, row_count=80, column_count=4, class_count=4):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, column_count))
    utilities = X[:, :2] @ rng.normal(scale=0.7, size=(2, class_count))
    codes = (utilities + rng.gumbel(size=utilities.shape)).argmax(axis=1)
    return X * np.resize([1, 10, 0.1], column_count) + 3, np.array(list("abcdef"))[codes]


X, Y = draw_classes(0)
TABLE = pd.DataFrame(X, columns=["x1", "x2", "x3", "x4"]).assign(y=Y)


def assert_agreement(result):
    assert {str(each.verdict) for each in result.comparisons} == {"agree"}, result


@pytest.mark.parametrize("alpha", [0, 0.5, 1])
@pytest.mark.parametrize("shape", [(80, 5, 2), (80, 5, 6), (30, 60, 3), (30, 60, 4)], ids=str)
def test_every_point_of_a_path_meets_the_optimality_conditions(shape, alpha):
    X, y = draw_classes(1, *shape)
    weights = np.resize([1.0, 2.0, 0.5], len(y))
    result = selparity.fit(X, y, f"enet-cv:alpha={alpha},folds=3", weights=weights, **FAMILY)
    shares, details = weights / weights.sum(), result.fits.details
    deviations = np.sqrt(shares @ (X - shares @ X) ** 2)
    parts = (details[f"path_{name}"][1:] for name in ("lambda", "intercepts", "slopes"))
    for lambda_, intercepts, slopes in zip(*parts, strict=True):
        probabilities = softmax(intercepts + X @ slopes.T, axis=1)
        scores = shares * ((y[:, None] == result.classes) - probabilities).T
        scaled = slopes * deviations
        gradient = scores @ X / deviations - lambda_ * (1 - alpha) * scaled
        bounded = np.clip(gradient, -lambda_ * alpha, lambda_ * alpha)
        expected = np.where(slopes == 0, bounded, lambda_ * alpha * np.sign(slopes))
        np.testing.assert_allclose(gradient, expected, atol=1e-8)
        np.testing.assert_allclose([*scores.sum(axis=1), intercepts.sum()], 0, atol=1e-9)


@pytest.mark.parametrize(
    ("name", "response"), [("datasets::iris", "Species"), ("MASS::fgl", "type")]
)
def test_real_data_agree_with_r(name, response):
    methods = ["lasso:lambda=0.02", "enet-cv:folds=3,nlambda=12,rule=min", "ridge:lambda=0.01"]
    assert_agreement(selparity.check(f"r:{name}", response, methods, **FAMILY))


def test_glmnets_example_matches_plain_cv_glmnet(run_r):
    expected = run_r("""
        data(MultinomialExample, package = "glmnet", envir = environment())
        set.seed(1)
        cv <- with(MultinomialExample, glmnet::cv.glmnet(
          x, y, family = "multinomial", nfolds = 3, control = list(thresh = 1e-18, maxit = 1e7)
        ))
        c(MultinomialExample, cv[c("lambda", "cvm", "cvsd")],
          list(coefficients = sapply(coef(cv), as.vector)))
    """)
    result = selparity.fit(expected["x"], expected["y"], "lasso-cv:folds=3", **FAMILY)
    for name, key in (("cv_lambda", "lambda"), ("cv_mean", "cvm"), ("cv_se", "cvsd")):
        np.testing.assert_allclose(result.fits.details[name], expected[key], rtol=1e-6)
    actual = result.fits.stack_coefficients()[0]
    np.testing.assert_allclose(actual, expected["coefficients"].T, atol=1e-7)


def test_options_and_centring_agree_with_r():
    methods = [
        "lasso:lambda=0", "enet:lambda=0,alpha=0.1", "ridge:lambda=0.05,validate=3",
        "lasso:lambda=0.01,standardize=false", "lasso-cv:folds=3,measure=class,nlambda=10",
        "enet-cv:folds=3,measure=mae,dfmax=2",
    ]  # fmt: skip
    weights = np.resize([1, 2, 0, 3], len(Y))
    assert_agreement(selparity.check(X, Y, methods, weights=weights, force=["x2"], **FAMILY))
    assert_agreement(selparity.check("y ~ . - 1", TABLE, "lasso:lambda=0.02", **FAMILY))


@pytest.mark.parametrize("alpha", [1, 0.3])
@pytest.mark.parametrize("lambda_", [0.01, 0])
def test_the_newton_fallback_in_r_matches_glmnet(run_r, alpha, lambda_):
    paths = run_r(
        """
        problem <- list(x = x, y = y, classes = letters[1:4], family = "multinomial")
        problem$intercept <- TRUE
        options <- list(alpha = alpha, lambda = penalty, tight = TRUE)
        factors <- c(0, 1, 2, 1)
        fit <- call_glmnet("glmnet", build_multinomial_arguments(problem, options, factors))
        list(
          glmnet = read_multinomial_path(problem, fit)$coefficients[[1]],
          newton = compute_multinomial_newton_path(problem, options, factors)$coefficients[[1]]
        )
        """,
        x=X, y=np.unique(Y, return_inverse=True)[1], alpha=alpha, penalty=lambda_,
    )  # fmt: skip
    np.testing.assert_allclose(paths["newton"], paths["glmnet"], atol=1e-6)


def test_both_engines_decline_separation_and_an_empty_class():
    separated = np.column_stack([X, Y == "a"])
    rare = np.array(["e", *Y[1:]])
    for X_case, y, method, reason in (
        (separated, Y, "lasso:lambda=0", "separation"),
        (X, rare, "lasso-cv", "class 'e' has no rows"),
    ):
        (comparison,) = selparity.check(X_case, y, method, **FAMILY).comparisons
        assert comparison.verdict == "refused", comparison.cause
        assert reason in comparison.cause


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"method": "backward-aic"}, "is not supported for the"),
        ({"method": "relaxed-lasso-cv"}, "is not supported for the"),
        ({"method": "lasso-cv:lower_limits=0"}, "limits are not supported"),
        ({"method": "lasso-cv:measure=auc"}, "does not apply"),
        ({"offset": np.ones(len(Y))}, "offset is not supported"),
        ({"y": np.ones((len(Y), 2))}, "one column of class labels"),
        ({"y": np.ones(len(Y))}, "from 2 to 100 classes; got 1"),
    ],
)
def test_unsupported_input_is_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        selparity.fit(X, **{"y": Y, "method": "lasso-cv", **arguments}, **FAMILY)


def test_classes_are_the_levels_that_occur_in_their_order():
    y = pd.Categorical([*Y[:-1], None], ["d", "unused", "c", "b", "a"])
    expected = selparity.fit(X[:-1], Y[:-1], "lasso:lambda=0.02", **FAMILY)
    for X_case, y_case in ((X, y), (sparse.csr_array(X), y), (TABLE.assign(y=y), "y")):
        result = selparity.fit(X_case, y_case, "lasso:lambda=0.02", **FAMILY)
        assert result.classes == list("dcba")
        np.testing.assert_allclose(result.slopes[::-1], expected.slopes, atol=1e-9)


def test_a_result_labels_predicts_and_resamples_by_class():
    result = selparity.fit("y ~ .", TABLE, "lasso-cv:rule=min", bootstrap=4, **FAMILY)
    link = np.column_stack(
        [
            result.intercept[k] + TABLE.iloc[:, :4] @ pd.Series(result.coefficients[k])
            for k in "abcd"
        ]
    )
    np.testing.assert_allclose(result.predict(TABLE), softmax(link, axis=1))
    np.testing.assert_allclose(result.path.predict(TABLE, result.lambda_), softmax(link, axis=1))
    draws = result.bootstrap.to_frame()["c", "x1"]
    expected = tuple(draws.quantile([0.025, 0.975]))
    assert result.bootstrap.intervals()["c"]["x1"] == pytest.approx(expected)
    row = result.to_frame().loc[("c", "x1")]
    assert (row.estimate, row.high) == pytest.approx((result.coefficients["c"]["x1"], expected[1]))
    assert json.loads(json.dumps(result.to_dict()))["coefficients"] == result.coefficients
    assert f"{result.intercept['d']:.6g}" in result.summary()


def test_the_classifier_takes_more_than_two_classes():
    classifier = SelectionClassifier().fit(X, Y)
    expected = selparity.fit(X, Y, "lasso-cv", **FAMILY).predict(X)
    np.testing.assert_allclose(classifier.predict_proba(X), expected)
    assert (classifier.predict(X) == np.unique(Y)[expected.argmax(axis=1)]).all()
    with pytest.raises(ValueError, match="such as lasso-cv"):
        SelectionClassifier("backward-aic").fit(X, Y)


def change_last_class(fits, **changes):
    arrays = {name: getattr(fits, name).copy() for name in changes}
    for name, change in changes.items():
        arrays[name][0, -1] += change
    return replace(fits, **arrays)


FAULTS = {
    "one slope": lambda fits: change_last_class(fits, slopes=[1e-4, 0, 0, 0, 0]),
    "one intercept": lambda fits: change_last_class(fits, intercept=1e-4),
    "a NaN": lambda fits: change_last_class(fits, intercept=np.nan),
    "a larger penalty": lambda fits: change_last_class(fits, slopes=[9, 0, 0, 0, -9]),
    "uncentred intercepts": lambda fits: replace(fits, intercept=fits.intercept + 1),
    "a reference class": lambda fits: replace(fits, slopes=fits.slopes - fits.slopes[:, :1]),
    "reversed classes": lambda fits: replace(fits, slopes=fits.slopes[:, ::-1]),
    "reversed labels": lambda fits: replace(fits, classes=fits.classes[::-1]),
    "a missing class": lambda fits: replace(
        fits, intercept=fits.intercept[:, 1:], slopes=fits.slopes[:, 1:], classes=fits.classes[1:]
    ),
    "no class axis": lambda fits: replace(
        fits, intercept=fits.intercept[:, 0], slopes=fits.slopes[:, 0], classes=()
    ),
}


def judge_change(change, method="lasso:lambda=0.01"):
    """Compare a changed fit with the true one, on data whose last column repeats the first."""
    batch = Batch.from_problem(build_array_problem(np.column_stack([X, X[:, 0]]), Y, **FAMILY))
    spec = parse_method(method)
    (fits,) = get_engine("native").fit(batch, [spec])
    return compare_fits(batch, spec, change(fits), fits).verdict[0]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_planted_fault_differs(fault):
    assert judge_change(FAULTS[fault]) == Verdict.DIFFER


def test_another_split_between_duplicate_columns_ties_only_for_the_lasso():
    def move_to_last_column(fits):
        slopes = fits.slopes.copy()
        slopes[..., -1], slopes[..., 0] = slopes[..., 0] + slopes[..., -1], 0
        return replace(fits, slopes=slopes, selected=slopes.any(axis=1))

    assert judge_change(move_to_last_column) == Verdict.TIE
    assert judge_change(move_to_last_column, "enet:lambda=0.01") == Verdict.DIFFER


PYTHON_PORT = """
import selparity

def fit_result(X, y, lambda_):
    return selparity.fit(X, y, f"ridge:lambda={lambda_}", family="multinomial")

def fit_model(X, y, lambda_):
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    model = LogisticRegression(C=1 / (len(y) * lambda_), solver="newton-cg", tol=1e-12)
    return make_pipeline(StandardScaler(), model).fit(X, y)

def fit_reversed(X, y, lambda_):
    fits = fit_result(X, y, lambda_).fits
    return fits.intercept[0, ::-1], fits.slopes[0, ::-1]

def fit_first_class(X, y, lambda_):
    fits = fit_result(X, y, lambda_).fits
    return fits.intercept[0, 0], fits.slopes[0, 0]
"""
R_PORT = """
fit <- function(x, y, lambda) {
  control <- list(thresh = 1e-20)
  fit <- glmnet::glmnet(x, y, "multinomial", alpha = 0, lambda = lambda, control = control)
  list(intercept = drop(fit$a0), coefficients = t(sapply(fit$beta, as.vector)))
}
"""


@pytest.mark.parametrize(
    ("engine", "verdict"),
    [
        ("py:port.py:fit_result", "agree"),
        ("py:port.py:fit_model", "agree"),
        ("py:port.py:fit_reversed", "differ"),
        ("py:port.py:fit_first_class", "failed"),
        ("rfile:port.R:fit", "agree"),
    ],
)
def test_a_port_returns_coefficients_by_class(tmp_path, monkeypatch, engine, verdict):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "port.py").write_text(PYTHON_PORT)
    (tmp_path / "port.R").write_text(R_PORT)
    result = selparity.check(X, Y, "ridge:lambda=0.1", engine=engine, **FAMILY)
    assert [each.verdict for each in result.comparisons] == [verdict], result


def test_a_baseline_keeps_the_classes_and_detects_a_change(tmp_path):
    path = tmp_path / "baseline.json"
    selparity.record(path, X, Y, "lasso:lambda=0.02", **FAMILY)
    assert_agreement(selparity.diff(path))
    content = json.loads(path.read_text())
    content["cases"][0]["coefficients"]["d"]["x4"] += 0.01
    path.write_text(json.dumps(content))
    assert not selparity.diff(path).passed


def test_a_study_stores_and_checks_fits_by_class(tmp_path):
    TABLE.to_csv(tmp_path / "table.csv", index=False)
    (tmp_path / "study.toml").write_text(
        'reps = 2\nmethods = ["lasso:lambda=0.1"]\nmetrics = ["size", "inclusion"]\n'
        '[design]\nkind = "table"\ndata = "table.csv"\ny = "y"\nfamily = "multinomial"\n'
    )
    result = selparity.run(tmp_path / "study.toml", out=tmp_path / "out", jobs=1)
    expected = selparity.fit(X, Y, "lasso:lambda=0.1", **FAMILY)
    assert result.passed
    for column, values in (
        ("coefficients", expected.slopes),
        ("intercept", expected.fits.intercept[0]),
        ("size", len(expected.selected)),
    ):
        np.testing.assert_allclose(
            result.values("base", expected.method, column, "native")[1], values
        )


@pytest.mark.parametrize("seed", [6, 68, 84])
def test_folds_with_separated_classes_converge(seed):
    """The median of a column's slopes moves from class to class along these folds' paths."""
    options = {"family": "multinomial", "seed": seed}
    path = selparity.fit("type ~ .", "r:MASS::fgl", "lasso-cv", **options).path
    assert np.isfinite(path.cv_mean).all()
    assert (np.diff(path.deviance_ratio) > 0).all()
