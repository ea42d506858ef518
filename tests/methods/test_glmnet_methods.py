import numpy as np
import pytest

import selparity
from selparity.adapters.r.datasets import load_dataset
from selparity.core.errors import InputError

D = "mpg ~ wt + hp + disp + qsec"
FIVE_FOLDS = np.arange(32) % 5 + 1
TIGHT = "control = list(thresh = 1e-20, maxit = 1e7)"
LARS_AND_GLMNET = [
    "lasso-cp",
    "lasso-loo",
    "lasso:lambda=0.1",
    "ridge:lambda=0.5",
    "enet-cv:folds=4,rule=min",
    "adaptive-lasso-cv:folds=3",
]


@pytest.fixture(scope="module")
def mtcars():
    return load_dataset("r:datasets::mtcars")


def close(expected):
    return pytest.approx(expected, abs=6e-7)


def assert_agrees(*data, **options):
    result = selparity.check(*data, **options)
    assert {comparison.verdict for comparison in result.comparisons} == {"agree"}, result


def test_known_answers_at_a_lambda(mtcars):
    assert selparity.fit(D, mtcars, "ridge:lambda=1").coefficients["wt"] == close(-2.779504)
    assert selparity.fit(D, mtcars, "lasso:lambda=0.001").coefficients["disp"] == close(0.002529)
    assert selparity.fit("mpg ~ wt", mtcars, "lasso:lambda=0.5").slopes == close([-4.825286])
    fit = selparity.fit("mpg ~ .", mtcars, "lasso:lambda=1")
    assert fit.intercept == close(35.311639)
    assert fit.selected == ["cyl", "hp", "wt"]
    assert fit.slopes[fit.slopes != 0] == close([-0.870143, -0.010147, -2.594935])


def test_the_intercept_is_not_penalised(mtcars):
    fit = selparity.fit(D, mtcars, "lasso:lambda=0.5")
    moved = selparity.fit(D, mtcars.assign(mpg=mtcars.mpg + 1000), "lasso:lambda=0.5")
    assert [fit.intercept, moved.intercept] == close([33.193357, 1033.193357])
    np.testing.assert_allclose(moved.slopes, fit.slopes, rtol=1e-10)
    empty = selparity.fit(D, mtcars, "lasso:lambda=100")
    assert (empty.intercept, empty.selected) == (close(20.090625), [])


@pytest.mark.parametrize(
    ("formula", "least", "within_one_se"),
    [(D, 0.071280, 1.058483), ("mpg ~ .", 0.4174875, 1.3992522)],
)
def test_known_answers_of_cross_validation(mtcars, formula, least, within_one_se):
    fit = selparity.fit(formula, mtcars, "lasso-cv", folds=FIVE_FOLDS)
    details = fit.fits.details
    assert (fit.lambda_, details["lambda_min"][0]) == close((within_one_se, least))
    assert details["path_lambda"][0] == close(5.146981)
    assert not details["path_slopes"][0].any()


@pytest.mark.parametrize("seed", range(1, 7))
def test_a_seed_gives_the_curve_and_lambdas_of_cv_glmnet(run_r, mtcars, seed):
    X, y = mtcars.drop(columns="mpg").to_numpy(float), mtcars.mpg.to_numpy()
    expected = run_r(
        f"""set.seed(seed); cv <- glmnet::cv.glmnet(X, y, {TIGHT})
        unclass(cv)[c("cvm", "cvsd", "lambda.min", "lambda.1se")]""",
        X=X,
        y=y,
        seed=seed,
    )
    for rule in ("min", "1se"):
        fit = selparity.fit(X, y, f"lasso-cv:rule={rule}", seed=seed)
        assert fit.lambda_ == pytest.approx(expected[f"lambda.{rule}"].item(), rel=1e-10)
    np.testing.assert_allclose(fit.fits.details["cv_mean"], expected["cvm"], rtol=1e-6)
    np.testing.assert_allclose(fit.fits.details["cv_se"], expected["cvsd"], rtol=1e-6)


@pytest.mark.parametrize("engine", ["native", "r"])
def test_a_fold_with_a_constant_response_is_named(mtcars, engine):
    table = mtcars.assign(mpg=np.eye(32)[2])
    with pytest.raises(InputError, match="without fold 3: the response is constant"):
        selparity.fit(D, table, "lasso-cv", folds=FIVE_FOLDS, engine=engine)


@pytest.mark.parametrize("engine", ["native", "r"])
@pytest.mark.parametrize("method", ["lasso:lambda=1", "lasso-cv"])
def test_constant_predictors_are_declined(mtcars, method, engine):
    with pytest.raises(InputError, match="predictor varies"):
        selparity.fit("mpg ~ wt + hp", mtcars.assign(wt=0.1, hp=3), method, engine=engine)


@pytest.mark.parametrize(
    ("formula", "options"),
    [
        ("mpg ~ wt", {}),
        ("mpg ~ wt + factor(cyl) + factor(carb) + offset(qsec / 4)", {"weights": "weight"}),
        ("mpg ~ drat + am + vs - 1", {"weights": "weight"}),
        ("mpg ~ wt + copy + constant + hp + factor(gear)", {"force": ["factor(gear)", "wt"]}),
    ],
    ids=["one column", "rare levels", "no intercept", "forced"],
)
def test_hard_models_agree_with_r(mtcars, formula, options):
    table = mtcars.assign(weight=np.arange(32) % 7, copy=2 * mtcars.wt, constant=0.3)
    assert_agrees(formula, table, LARS_AND_GLMNET, **options)


def test_penalty_factors_and_other_options_agree_with_r(mtcars):
    methods = [
        "lasso:lambda=0.3,penalty_factor=wt:0/factor(cyl):3/factor(cyl)8:inf",
        "enet:lambda=0.3,penalty_factor=0/0/0/0",
        "enet-cv:alpha=0.2,folds=loo,penalty_factor=2/0.5/1/1",
        "relaxed-lasso-cv:folds=3",
        "relaxed-lasso-cv:folds=3,rule=min",
    ]
    assert_agrees("mpg ~ wt + hp + factor(cyl)", mtcars, methods)


def test_wide_data_agree_with_r():
    rng = np.random.default_rng(5)
    X = rng.normal(size=(15, 500))
    y = X[:, :3].sum(axis=1) + rng.normal(size=15)
    methods = ["lasso-cv:folds=3,rule=min", "ridge-cv:folds=3", "enet:lambda=1,alpha=0.02"]
    assert_agrees(X, y, methods, force=["x1"])
    assert_agrees(X[:, :110], y, ["relaxed-lasso-cv:folds=3,rule=min", "lasso-loo"])


def test_relaxed_logistic_lasso_is_that_of_cv_glmnet(run_r):
    rng = np.random.default_rng(2)
    X = rng.normal(size=(90, 4))
    y = (X[:, 0] + rng.logistic(size=90) > 0).astype(float)
    expected = run_r(
        f"""set.seed(1)
        cv <- glmnet::cv.glmnet(X, y, family = "binomial", nfolds = 3, relax = TRUE, {TIGHT})
        as.vector(coef(cv, s = "lambda.min", gamma = "gamma.min"))""",
        X=X,
        y=y,
    )
    for engine in ("native", "r"):
        method = "relaxed-lasso-cv:folds=3,rule=min"
        fit = selparity.fit(X, y, method, family="binomial", seed=1, engine=engine)
        np.testing.assert_allclose([fit.intercept, *fit.slopes], expected, atol=1e-7)


def test_relaxed_lasso_passes_over_separated_refits(mtcars):
    arguments = "vs ~ qsec + wt + hp + disp", mtcars, "relaxed-lasso-cv:folds=3"
    assert "infinite estimates" in selparity.fit(*arguments, family="binomial").notes[0]
    assert_agrees(*arguments, family="binomial")


def test_ridge_grid_with_a_forced_term_outside_the_gaussian_family(mtcars):
    method = "ridge-cv:folds=3,rule=min"
    assert_agrees("carb ~ wt + hp + drat", mtcars, method, family="poisson", force=["hp"])


def test_a_cox_path_goes_on_past_99_percent_explained(run_r):
    group = np.repeat([0.0, 1.0], 6)
    X, y = np.column_stack([group, np.zeros(12)]), np.column_stack([group + 1, 1 - group])
    expected = run_r(
        f"""y <- survival::Surv(y[, 1], y[, 2])
        glmnet::glmnet(X, y, "cox", cox.ties = "efron", {TIGHT})$lambda""",
        X=X,
        y=y,
    )
    fit = selparity.fit(X, y, "lasso-cv", family="cox", folds=np.arange(12) % 3 + 1)
    np.testing.assert_allclose(fit.fits.details["path_lambda"], expected, rtol=1e-9)
