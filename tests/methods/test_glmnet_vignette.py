"""The analyses of glmnet's introductory vignette, on its data sets, against plain glmnet calls."""

import numpy as np
import pytest
from scipy import sparse

import selparity

SETUP = """
data(list = name, package = "glmnet", envir = environment())
x <- get(name)$x
y <- get(name)$y
control <- list(thresh = 1e-22, maxit = 1e7)
"""
FACTORS = np.where(np.isin(np.arange(20), [4, 9, 14]), 0, 1)
FOLDS = np.arange(100) * 7 % 10 + 1
QUICK_START = "QuickStartExample"

# The data set, the method, the keywords of `fit`, and the arguments of cv.glmnet.
CASES = {
    "defaults": (QUICK_START, "lasso-cv", {}, ""),
    "weights": (
        QUICK_START,
        "enet-cv:alpha=0.2,nlambda=20",
        {"weights": np.repeat([1.0, 2.0], 50)},
        "alpha = 0.2, nlambda = 20, weights = rep(1:2, each = 50)",
    ),
    "mse": (QUICK_START, "lasso-cv:measure=mse,folds=20", {}, "type.measure = 'mse', nfolds = 20"),
    "mae": (QUICK_START, "lasso-cv:measure=mae", {}, "type.measure = 'mae'"),
    **{
        f"foldid-{alpha}": (
            QUICK_START,
            f"enet-cv:alpha={alpha}",
            {"folds": FOLDS},
            f"alpha = {alpha}, foldid = (0:99 * 7) %% 10 + 1",
        )
        for alpha in (0, 0.5, 1)
    },
    "limits": (
        QUICK_START,
        "lasso-cv:lower_limits=-0.7,upper_limits=0.5",
        {},
        "lower.limits = -0.7, upper.limits = 0.5",
    ),
    "non-negative": (QUICK_START, "lasso-cv:lower_limits=0", {}, "lower.limits = 0"),
    "penalty-factor": (
        QUICK_START,
        "lasso-cv:penalty_factor=" + "/".join(map(str, FACTORS)),
        {},
        "penalty.factor = replace(rep(1, 20), c(5, 10, 15), 0)",
    ),
    "standardize": (
        QUICK_START,
        "enet-cv:standardize=false",
        {},
        "alpha = 0.5, standardize = FALSE",
    ),
    "grid": (QUICK_START, "lasso-cv:lambda=0.1/1/0.01", {}, "lambda = c(1, 0.1, 0.01)"),
    "class": (
        "BinomialExample",
        "lasso-cv:measure=class,lambda_min_ratio=0.01,nlambda=30",
        {"family": "binomial"},
        "family = 'binomial', type.measure = 'class', lambda.min.ratio = 0.01, nlambda = 30",
    ),
    "auc": (
        "BinomialExample",
        "lasso-cv:measure=auc,lambda_min_ratio=0.01,nlambda=15",
        {"family": "binomial"},
        "family = 'binomial', type.measure = 'auc', lambda.min.ratio = 0.01, nlambda = 15",
    ),
    "multinomial": (
        "MultinomialExample",
        "lasso-cv:nlambda=20,folds=3",
        {"family": "multinomial"},
        "family = 'multinomial', nlambda = 20, nfolds = 3",
    ),
    "poisson": ("PoissonExample", "lasso-cv", {"family": "poisson"}, "family = 'poisson'"),
    "cox": (
        "CoxExample",
        "lasso-cv:measure=c,folds=3,nlambda=15",
        {"family": "cox"},
        "family = 'cox', cox.ties = 'efron', type.measure = 'C', nfolds = 3, nlambda = 15",
    ),
    "sparse": ("SparseExample", "lasso-cv", {}, ""),
}


def load_data(run_r, name):
    data = run_r(SETUP + "list(x = unname(as.matrix(x)), y = unname(drop(y)))", name=name)
    return sparse.csc_array(data["x"]) if name == "SparseExample" else data["x"], data["y"]


@pytest.mark.parametrize(("name", "method", "keywords", "arguments"), CASES.values(), ids=CASES)
def test_path_curve_and_predictions_match_cv_glmnet(run_r, name, method, keywords, arguments):
    X, y = load_data(run_r, name)
    lambdas = [0.05, 1e3, 0.1, 0.0]  # in no order, and beyond both ends of the path
    result = selparity.fit(X, y, method, seed=3, **keywords)
    path = result.path

    expected = run_r(
        SETUP
        + f"""
        set.seed(3)
        cv <- glmnet::cv.glmnet(x, y, {arguments and arguments + ","} control = control)
        to_array <- function(b) {{
          unname(if (is.list(b)) aperm(sapply(b, as.matrix, simplify = "array"), c(2, 3, 1))
          else t(as.matrix(b)))
        }}
        means <- unname(predict(cv, x[1:5, ], s = s, type = "response"))
        list(
          lambdas = cv$lambda, cv_mean = unname(cv$cvm), cv_se = unname(cv$cvsd),
          deviance_ratio = cv$glmnet.fit$dev.ratio, df = cv$glmnet.fit$df,
          lambda_min = cv$lambda.min, lambda_1se = cv$lambda.1se,
          chosen = to_array(coef(cv)), interpolated = to_array(coef(cv, s = s)),
          means = if (is.matrix(means)) means else aperm(means, c(1, 3, 2))
        )
        """,
        name=name,
        s=np.array(lambdas),
    )

    def assert_close(actual, key):
        np.testing.assert_allclose(actual, expected[key], rtol=1e-6, atol=1e-7, err_msg=key)

    for key in ("lambdas", "cv_mean", "cv_se", "deviance_ratio", "df", "lambda_min", "lambda_1se"):
        assert_close(getattr(path, key), key)
    first = int(keywords.get("family") == "cox")  # R has no row for the intercept
    for key, (intercepts, slopes) in {
        "chosen": (result.fits.intercept, result.fits.slopes),
        "interpolated": path.interpolate_coefficients(lambdas),
    }.items():
        assert_close(np.concatenate([intercepts[..., None], slopes], axis=-1)[..., first:], key)
    assert_close(path.predict(X[:5], lambdas), "means")


def test_path_without_intercept_matches_glmnet(run_r):
    X, y = load_data(run_r, QUICK_START)
    table = {"y": y} | {f"x{index}": column for index, column in enumerate(X.T)}
    path = selparity.fit("y ~ . - 1", table, "lasso-cv").path
    expected = run_r(
        SETUP
        + "unname(as.matrix(glmnet::glmnet(x, y, intercept = FALSE, control = control)$beta))",
        name=QUICK_START,
    )
    assert not path.intercepts.any()
    np.testing.assert_allclose(path.coefficients.T, expected, atol=1e-9)


def test_fit_at_lambda_matches_exact_coefficients(run_r):
    X, y = load_data(run_r, QUICK_START)
    result = selparity.fit(X, y, "enet:alpha=0.2,lambda=0.5")
    expected = run_r(
        SETUP
        + """
        glmnet <- glmnet::glmnet # `exact` evaluates the call again
        fit <- glmnet(x, y, alpha = 0.2, nlambda = 20, control = list(thresh = 1e-22))
        as.vector(coef(fit, s = 0.5, exact = TRUE, x = x, y = y))
        """,
        name=QUICK_START,
    )
    np.testing.assert_allclose([result.intercept, *result.slopes], expected, atol=1e-9)
