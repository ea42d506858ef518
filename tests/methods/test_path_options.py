"""glmnet's options and measures, from the method's text to both engines."""

import re

import numpy as np
import pytest

import selparity
from selparity.core.errors import InputError

CARS = "mpg ~ wt + hp + qsec + factor(gear)", "r:datasets::mtcars"
PIMA = "type ~ .", "r:MASS::Pima.tr"
DATA = {
    "gaussian": CARS,
    "binomial": PIMA,
    "poisson": ("Claims ~ Group + Age + offset(log(Holders))", "r:MASS::Insurance"),
    "cox": ("Surv(time, status) ~ karno + age + celltype", "r:survival::veteran"),
}


@pytest.mark.parametrize(
    ("family", "method"),
    [
        ("gaussian", "enet:lambda=0.2,standardize=false,lower_limits=wt:-2/hp:0"),
        ("gaussian", "lasso-cv:lambda=2/0.5/0,measure=mae,folds=loo"),
        ("gaussian", "adaptive-lasso-cv:standardize=false,dfmax=1"),
        ("gaussian", "relaxed-lasso-cv:gammas=0.6/0.1,lower_limits=-1,nlambda=20"),
        ("binomial", "ridge:lambda=0,upper_limits=0.05"),
        ("binomial", "relaxed-lasso-cv:upper_limits=0.05,nlambda=5,folds=3,measure=mse"),
        # A limit of 0 makes the reference compute each measure itself.
        ("binomial", "lasso-cv:lower_limits=0,upper_limits=0.01,nlambda=20,measure=class"),
        ("binomial", "lasso-cv:lower_limits=0,nlambda=10,measure=auc,rule=min"),
        ("poisson", "enet-cv:upper_limits=0,nlambda=10,measure=mae,dfmax=2"),
        ("cox", "lasso-cv:upper_limits=0,nlambda=10,measure=c,standardize=false"),
    ],
)
def test_engines_agree(family, method):
    result = selparity.check(*DATA[family], method, family=family)
    assert re.findall(r"'verdict': '(\w+)'", str(result.to_dict())) == ["agree"], result


@pytest.mark.parametrize("family", DATA)
def test_paths_agree_on_a_grid_that_ends_at_zero(family):
    result = selparity.check(
        *DATA[family], "enet-cv:lambda=0.1/0.01/0", family=family, outputs=["path"]
    )
    assert re.findall(r"'verdict': '(\w+)'", str(result.to_dict())) == ["agree"], result


@pytest.mark.parametrize("measure", ["mse", "class", "auc"])
def test_weighted_measures_of_proportions_match_cv_glmnet(run_r, measure):
    rng = np.random.default_rng(4)
    X, weights, folds = rng.normal(size=(60, 4)), rng.uniform(1, 2, 60), np.arange(60) % 4 + 1
    successes = rng.binomial(3, 1 / (1 + np.exp(-X[:, 0]))) * (folds > 1)  # fold 1 has one class
    counts = np.column_stack([successes, 3 - successes]).astype(float)
    method = f"lasso-cv:measure={measure},nlambda=8"
    path = selparity.fit(X, counts, method, family="binomial", weights=weights, folds=folds).path

    expected = run_r(
        """
        cv <- glmnet::cv.glmnet(X, counts[, 2:1], weights, family = "binomial", foldid = folds,
          type.measure = measure, nlambda = 8, control = list(thresh = 1e-20))
        unname(rbind(cv$cvm, cv$cvsd))
        """,
        X=X, counts=counts, weights=weights, folds=folds, measure=measure,
    )  # fmt: skip
    np.testing.assert_allclose([path.cv_mean, path.cv_se], expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("family", "method"),
    [
        ("gaussian", "enet:lambda=0.2,standardize=false,lower_limits=wt:-2"),
        ("gaussian", "lasso-cv:lambda=2/0.5/0.1,measure=mae,upper_limits=0.1"),
        ("gaussian", "lasso-cv:dfmax=1,nlambda=30,lambda_min_ratio=0.1,rule=min"),
        ("binomial", "lasso-cv:measure=auc,nlambda=10"),
        ("cox", "lasso-cv:measure=c,nlambda=10,folds=3"),
    ],
)
def test_r_call_carries_the_options(run_r, family, method):
    result = selparity.fit(*DATA[family], method, family=family)
    assert "glmnet::" in result.r_call
    coefficients = run_r(f"unname({{\n{result.r_call}\n}})")
    np.testing.assert_allclose(coefficients[-len(result.slopes) :], result.slopes, atol=1e-7)


@pytest.mark.parametrize(
    ("method", "message"),
    [
        ("lasso-cv:lower_limits=0.1", "limits must include 0"),
        ("lasso-cv:upper_limits=wt:-1", "limits must include 0"),
        ("lasso-cv:upper_limits=1/2", "upper_limits has 2 values for 5 columns"),
        ("lasso-cv:lower_limits=wtt:0", "term in lower_limits 'wtt'; did you mean 'wt'"),
        ("lasso-cv:lambda=0.5", "two or more different numbers"),
        ("lasso-cv:lambda=1/1", "two or more different numbers"),
        ("lasso-cv:lambda=inf/1", "two or more different numbers"),
        ("lasso-cv:lambda=1/0.5,dfmax=3", "dfmax has no effect"),
        ("lasso-cv:nlambda=2", "from 3 to"),
        ("lasso-cv:lambda_min_ratio=1", "below 1"),
        ("lasso-cv:standardize=maybe", "one of true, false"),
        ("lasso:lambda=1,nlambda=5", "unknown lasso option 'nlambda'"),
        (
            "lasso-cv:measure=auc",
            "does not apply to gaussian models; use one of deviance, mse, mae",
        ),
    ],
)
def test_invalid_option_is_refused(method, message):
    with pytest.raises(InputError, match=message):
        selparity.fit(*CARS, method)


@pytest.mark.parametrize("engine", ["native", "r"])
def test_auc_is_refused_for_small_folds(engine):
    with pytest.raises(InputError, match="measure=auc needs 10 rows per fold"):
        selparity.fit(*PIMA, "lasso-cv:measure=auc,folds=21", family="binomial", engine=engine)


@pytest.mark.parametrize("method", ["lasso-cp", "lasso-loo", "relaxed-lasso-cv", "enet-cv"])
@pytest.mark.parametrize("engine", ["native", "r"])
def test_path_contains_the_fit(method, engine):
    result = selparity.fit(*CARS, method, engine=engine)
    path, problem = result.path, result.problem
    intercept, slopes = path.interpolate_coefficients(result.lambda_)
    np.testing.assert_allclose([intercept, *slopes], [result.intercept, *result.slopes], atol=1e-9)
    residuals = problem.y[:, None] - path.predict(CARS[1])
    explained = 1 - (residuals**2).mean(axis=0) / problem.y.var()
    np.testing.assert_allclose(path.to_frame()["deviance_ratio"], explained, atol=1e-9)
    assert path.to_frame(coefficients=True)["wt"].tolist() == path.coefficients[:, 0].tolist()


@pytest.mark.parametrize("lambda_", [-1, np.nan, "lambda.min", [], [[1.0]]])
def test_path_refuses_an_invalid_lambda(lambda_):
    with pytest.raises(InputError, match="lambda_ must be"):
        selparity.fit(*CARS, "lasso-cv").path.interpolate_coefficients(lambda_)
