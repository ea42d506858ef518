"""Problems on which R's usual call fails, and the reference must still be right."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import selparity
from selparity.adapters.engine import get_engine
from selparity.adapters.r.bridge import RError
from selparity.api.inputs import make_problem
from selparity.core.fits import Status
from selparity.core.problem import Batch
from selparity.core.verdicts import Verdict
from selparity.harness.compare import compare_fits
from selparity.harness.diagnosis import diagnose_disagreement
from selparity.harness.disagreement import Disagreement, EngineResult
from selparity.methods.catalogue import parse_method

SURVIVAL = "Surv(time, status) ~ ."


def make_table(row_count=60, column_count=4, seed=1):
    rng = np.random.default_rng(seed)
    table = pd.DataFrame(rng.normal(size=(row_count, column_count))).add_prefix("x")
    return table.assign(y=table.x2 + rng.normal(size=row_count))


def make_survival_table(row_count=60, seed=1):
    table = make_table(row_count, seed=seed)
    return table.assign(time=np.exp(table.pop("y")), status=np.arange(row_count) % 4 > 0)


def make_year_table():
    table = make_table(150)
    years = 2010.0 + np.arange(150) % 11
    return table.assign(x0=years, x1=years**2, y=table.y + 0.2 * (years - 2015) ** 2)


def make_collinear_table():
    table = make_table(40)
    return table.assign(x1=table.x0 + 1e-6 * table.x1)


def assert_agreement(formula, table, method, **options):
    result = selparity.check(formula, table, method, **options)
    assert result.counts == {**dict.fromkeys(result.counts, 0), "agree": 1}, result


@pytest.mark.parametrize("method", ["lasso-cv:folds=3,rule=min", "enet:lambda=0.05"])
def test_cox_times_of_zero_are_fitted(method):
    table = make_survival_table()
    assert_agreement(SURVIVAL, table.assign(time=np.floor(2 * table.time)), method)


@pytest.mark.parametrize("method", ["forward-cv:folds=5", "full:validate=5"])
def test_held_out_cox_deviance_is_finite_under_high_leverage(method):
    table = make_survival_table()
    table.loc[table.time.sort_values().index[30], "x2"] = -99999.0
    assert_agreement(SURVIVAL, table, method)


def test_best_subset_does_not_depend_on_column_scales():
    table = make_table(40, 6)
    scaled = table * [1e-8, 1e-10, 1e-13, 1e3, 1e4, 1e3, 1e-4]
    fits = [selparity.fit("y ~ .", each, "best-subset", engine="r") for each in (table, scaled)]
    assert "x2" in fits[0].selected
    assert fits[1].selected == fits[0].selected


def test_newton_path_replaces_glmnet_that_does_not_converge():
    fit = selparity.fit("y ~ .", make_year_table(), "lasso:lambda=0", engine="r")
    assert "Newton's method was used" in fit.fits.warnings[0][0]
    expected = selparity.fit("y ~ .", make_year_table(), "full", engine="r")
    np.testing.assert_allclose(fit.slopes, expected.slopes, rtol=1e-8)


def test_default_glmnet_that_does_not_converge_fails():
    batch = Batch.from_problem(make_problem(make_year_table(), formula="y ~ ."))
    (fits,) = get_engine("r-default").fit(batch, [parse_method("lasso:lambda=1e-6")])
    assert fits.status[0] == Status.FAILED
    assert "glmnet did not converge" in fits.get_message(0)


@pytest.mark.parametrize("alpha", [0.0, 0.5, 1.0])
@pytest.mark.parametrize("family", ["gaussian", "binomial", "poisson", "cox"])
def test_newton_cross_validation_matches_cv_glmnet(run_r, family, alpha):
    code = """
    set.seed(3)
    x <- matrix(rnorm(200), 50) + 2
    mean <- x[, 1] - x[, 2]
    problem <- list(
      x = x, family = family, intercept = family != "cox", ties = "efron",
      weights = runif(50, 1, 2), offset = runif(50), events = rep(c(1, 1, 0, 1, 1), 10),
      terms = 1:4, assign = 1:4, forced = logical(4),
      y = switch(family, gaussian = rnorm(50, mean), binomial = rbinom(50, 1, plogis(mean)),
                 poisson = rpois(50, exp(mean / 2)), cox = ceiling(5 * rexp(50, exp(mean))))
    )
    options <- list(tight = TRUE)
    factors <- c(1, 2, 0.5, 1)
    folds <- rep_len(1:3, 50)
    arguments <- build_glmnet_arguments(problem, options, alpha, factors)
    cv <- call_glmnet("cv.glmnet", c(arguments, list(foldid = folds)))
    fits <- list(
      cross_validate_paths(problem, folds, "min", FALSE, function(training) {
        compute_newton_path(training, options, alpha, factors)
      }),
      read_cv_glmnet(problem, cv, "min")
    )
    flatten <- function(details) unlist(details[sort(names(details))])
    lapply(fits, function(fit) unname(c(fit$intercept, flatten(fit$details))))
    """
    actual, expected = run_r(code, family=family, alpha=alpha)
    np.testing.assert_allclose(actual, expected, rtol=1e-6, atol=1e-7)


def test_lasso_knots_by_qr_match_lars(run_r):
    code = """
    set.seed(2)
    x <- matrix(rnorm(360), 20) + 2 * rnorm(20)
    y <- rnorm(20)
    expected <- lars::lars(x, y, normalize = FALSE, intercept = FALSE)
    stopifnot(any(unlist(expected$actions) < 0))
    paths <- list(compute_lasso_knots_by_qr(x, y), expected)
    lapply(paths, function(path) unname(c(path$lambda, path$beta)))
    """
    np.testing.assert_allclose(*run_r(code), rtol=1e-9, atol=1e-12)


def test_leave_one_out_error_on_collinear_columns_ends_at_press(run_r):
    table = make_collinear_table()
    fit = selparity.fit("y ~ .", table, "lasso-loo", engine="r")
    code = "fit <- lm(y ~ x); mean((resid(fit) / (1 - hatvalues(fit)))^2)"
    expected = run_r(code, x=table.drop(columns="y").to_numpy(), y=table.y.to_numpy())
    np.testing.assert_allclose(fit.fits.details["cv_mean"][-1], expected, rtol=1e-8)


def test_leave_one_out_excludes_all_copies_of_a_row(run_r):
    code = """
    set.seed(4)
    problem <- list(x = matrix(rnorm(90), 30), y = rnorm(30), family = "gaussian", intercept = TRUE,
                    terms = 1:3, assign = 1:3, forced = logical(3))
    rows <- sample(30, replace = TRUE)
    weighted <- take_rows(modifyList(problem, list(weights = tabulate(rows, 30))), unique(rows))
    lapply(list(take_rows(problem, rows), weighted), function(problem) {
      fit_lasso_loo(problem, list())$details$cv_mean
    })
    """
    np.testing.assert_allclose(*run_r(code), rtol=1e-9)


def test_glmnet_without_efron_ties_declines_only_tied_events(run_r):
    code = """
    problem <- list(x = matrix(0, 3), y = c(1, 1, 2), events = events, ties = ties)
    is.null(get_cox_ties_argument(problem, parameters = c("x", "y")))
    """
    assert run_r(code, events=np.array([1, 0, 1]), ties="efron")
    assert run_r(code, events=np.array([1, 1, 1]), ties="breslow")
    with pytest.raises(RError, match=r"glmnet \d\S* does not implement ties=efron"):
        run_r(code, events=np.array([1, 1, 1]), ties="efron")


@pytest.mark.parametrize("family", ["poisson", "cox"])
def test_cross_validation_keeps_a_fold_whose_deviance_overflows(family):
    table = make_survival_table()
    table.loc[table.time.sort_values().index[30], "x2"] = 3000.0 * (-1 if family == "cox" else 1)
    formula = f"{'Surv(time, status)' if family == 'cox' else 'count'} ~ x0 + x1 + x2"
    table["count"] = table.time.round()
    fit = selparity.fit(formula, table, "lasso-cv:folds=3,rule=min", family=family, engine="r")
    curve = fit.fits.details["cv_mean"]
    assert curve[-1] > 1000


def test_weighted_cox_search_declines_a_monotone_likelihood():
    table = make_survival_table(8).assign(w=np.linspace(0.3, 2.9, 8), x0=lambda t: t.time.rank())
    formula = "Surv(time, status) ~ x0 + x1 + x2 + x3"
    result = selparity.check(formula, table, "backward-aic", weights="w")
    assert result.counts["refused"] == 1, result


def test_validation_uses_the_column_of_folds(run_r):
    table = make_table().assign(k=np.arange(60) % 4 * 10)
    fit = selparity.fit("y ~ x2", table, "full:validate=folds", folds="k", engine="r")
    code = """
    mean(unlist(lapply(unique(k), function(fold) {
      (y - predict(lm(y ~ x, subset = k != fold), data.frame(x)))[k == fold]^2
    })))
    """
    expected = run_r(code, x=table.x2.to_numpy(), y=table.y.to_numpy(), k=table.k.to_numpy())
    np.testing.assert_allclose(fit.fits.extras["prediction_error"], expected, rtol=1e-12)


def test_result_at_the_standard_lambda_is_not_diagnosed_as_another_grid():
    table = make_table(40, seed=2)
    table = table.assign(x1=table.x0 + 1e-4 * table.x1, y=table.y + 3 * table.x1)
    batch = Batch.from_problem(make_problem(table, formula="y ~ ."))
    spec = parse_method("lasso-loo")
    (reference,) = get_engine("r").fit(batch, [spec])
    assert reference.lambda_[0] == 0
    # A change along the near dependency of x0 and x1 hardly changes the gradient.
    candidate = replace(reference, slopes=reference.slopes + np.array([0.01, -0.01, 0, 0]))
    sides = EngineResult("port", None, candidate, 0), EngineResult("r", None, reference, 0)
    assert diagnose_disagreement(Disagreement(batch, spec, *sides, 1e-4)) is None


def test_glmnet_divergence_without_a_warning_is_detected():
    table = make_table(80, 7, seed=15).assign(y=np.arange(80) < 3)
    table.loc[0, "x3"] = -90.0
    fit = selparity.fit("y ~ .", table, "lasso:lambda=0.002", family="binomial", engine="r")
    assert "exceeds the null deviance" in fit.fits.warnings[0][0]
    assert_agreement("y ~ .", table, "lasso:lambda=0.002", family="binomial")


@pytest.mark.parametrize("method", ["full", "forward-aic", "forward-aic:via=stepAIC", "forward-p"])
def test_diverging_cox_coefficient_is_not_taken_for_aliased(method):
    # coxph reports this coefficient as NA.
    columns = {"x": [-2, 1, -1, -0.99, 0, 1], "time": range(1, 7), "status": [1, 0, 1, 0, 0, 1]}
    batch = Batch.from_problem(make_problem(pd.DataFrame(columns), formula=SURVIVAL))
    for engine in ("native", "r"):
        (fits,) = get_engine(engine).fit(batch, [parse_method(method)])
        assert fits.status[0] == Status.MONOTONE_LIKELIHOOD, engine


@pytest.mark.parametrize(
    "method",
    [
        "lasso-cv:folds=5,rule=min",
        "lasso-loo",
        "forward-cv:folds=loo",
        "full:shrink=global",
        "full:validate=loo",
        "backward-aic:post_cv=loo",
        "forward-p:alpha=auto,alpha_folds=3",
        "lasso-loo:validate=3",
    ],
)
def test_engines_agree_on_the_folds_of_a_resample(method):
    problem = make_problem(make_table(24, 3), formula="y ~ .")
    (batch,) = Batch.iter_resamples(problem, np.random.default_rng(5).integers(24, size=(2, 24)), 1)
    spec = parse_method(method)
    fits = [get_engine(engine).fit(batch, [spec])[0] for engine in ("native", "r")]
    verdicts = compare_fits(batch, spec, *fits)
    assert verdicts.verdict.tolist() == [Verdict.AGREE] * 2, verdicts.causes


@pytest.mark.parametrize("method", ["lasso-loo", "lasso-cp"])
def test_engines_agree_on_the_lars_path_of_collinear_columns(method):
    table = make_collinear_table()
    # At this condition number, rounding moves lasso-loo's slopes by 3e-10 of their size, so the
    # widest bound, 1e-4, is attainable only for slopes below about 1e6.
    assert_agreement("y ~ .", table.assign(y=table.y + 3e5 * (table.x1 - table.x0)), method)


@pytest.mark.parametrize("method", ["adaptive-lasso-cv:folds=3", "lasso:lambda=1e-6"])
def test_engines_agree_on_a_year_and_its_square(method):
    assert_agreement("y ~ .", make_year_table(), method)


def test_least_squares_slopes_do_not_depend_on_the_response_mean():
    table = make_table().assign(y=lambda t: (64 * t.y).round())
    tables = table, table.assign(y=table.y + 2.0**40)
    slopes = [selparity.fit("y ~ .", each, "full", engine="r").slopes for each in tables]
    np.testing.assert_allclose(*slopes, rtol=1e-11)


def test_robust_cox_errors_are_accurate_on_collinear_columns():
    table = make_survival_table().assign(w=np.linspace(0.3, 2.9, 60))
    tables = table, table.assign(x1=table.x0 + 1e-5 * table.x1)
    formula = "Surv(time, status) ~ x0 + x1 + x2"
    fits = [selparity.fit(formula, each, "full", weights="w", engine="r").fits for each in tables]
    expected, actual = (fit.extras["standard_errors"][0, 2] for fit in fits)
    np.testing.assert_allclose(1e-5 * actual, expected, rtol=1e-8)


def test_step_criteria_agree_with_fractional_binomial_weights():
    table = make_table().assign(y=lambda t: t.y > 0, w=np.linspace(0.3, 2.9, 60))
    formula = "y ~ x0 + x1 + x2 + x3"
    assert_agreement(formula, table, "backward-aic", family="binomial", weights="w")


@pytest.mark.parametrize("ties", ["efron", "breslow"])
def test_robust_cox_errors_agree_when_risks_span_many_magnitudes(ties):
    table = make_survival_table().assign(w=np.linspace(0.3, 2.9, 60))
    table.loc[table.time.idxmin(), ["x2", "status"]] = -80.0, True
    table["time"] = np.ceil(10 * table.time) - (table.time == table.time.min())
    assert_agreement("Surv(time, status) ~ x0 + x2", table, "full", weights="w", ties=ties)
