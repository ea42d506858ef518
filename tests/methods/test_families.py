"""Binomial, Poisson and Cox models against R: known answers, plain R calls and real data."""

import json

import numpy as np
import pytest
from numpy.testing import assert_allclose

import selparity
from selparity.adapters.r.datasets import load_dataset

BIRTHWT = "low ~ age + lwt + factor(race) + smoke + I(ptl > 0) + ht + ui + factor(pmin(ftv, 2))"
VETERAN = "Surv(time, status) ~ trt + karno + diagtime + age + prior + strata(celltype)"
LUNG = "Surv(time, status) ~ age + sex + ph.ecog + wt.loss"
REAL_DATA = {
    "MASS::birthwt": (BIRTHWT, "binomial"),
    "MASS::Pima.tr": ("type ~ npreg + glu + bp + bmi", "binomial"),
    "datasets::esoph": ("cbind(ncases, ncontrols) ~ tobgp * alcgp", "binomial"),
    "MASS::quine": ("Days ~ Eth * Sex + Age + Lrn", "poisson"),
    "MASS::Insurance": ("Claims ~ District + Group + Age + offset(log(Holders))", "poisson"),
    "datasets::warpbreaks": ("breaks ~ wool * tension", "poisson"),
    "survival::lung": (LUNG, "cox"),
    "survival::veteran": (VETERAN, "cox"),
    "survival::ovarian": ("Surv(futime, fustat) ~ .", "cox"),
}
METHODS = [
    "full:shrink=heuristic",
    "backward-p:shrink=joint,shrink_folds=5,post_cv=3",
    "both-bic:validate=3",
    "forward-cv:folds=3",
    "enet:lambda=0.02",
    "lasso-cv:folds=3,rule=min",
]


@pytest.mark.parametrize("name", REAL_DATA)
def test_real_data_agree_with_r(name):
    formula, family = REAL_DATA[name]
    result = selparity.check(formula, f"r:{name}", METHODS, family=family)
    assert result.counts["agree"] == len(METHODS), str(result)


def test_birthwt_has_the_steps_of_step_aic():
    fit = selparity.fit(BIRTHWT, "r:MASS::birthwt", "backward-aic", family="binomial")
    assert [step.term for step in fit.steps] == ["factor(pmin(ftv, 2))", "age"]
    assert_allclose([step.criterion for step in fit.steps], [214.8337, 213.8516], atol=5e-5)


def test_veteran_has_the_model_of_step():
    fit = selparity.fit("Surv(time, status) ~ .", "r:survival::veteran", "backward-aic")
    assert fit.selected == ["celltype", "karno"]
    assert fit.steps[-1].criterion == pytest.approx(959.52644, abs=5e-6)


def test_strata_stay_and_bic_counts_events(run_r):
    fit = selparity.fit(VETERAN, "r:survival::veteran", "backward-bic")
    expected = run_r("""
        strata <- survival::strata
        fit <- survival::coxph(survival::Surv(time, status) ~ karno + strata(celltype),
                               survival::veteran)
        c(coef(fit), extractAIC(fit, k = log(128))[2])""")
    assert fit.selected == ["karno"]
    assert_allclose([fit.coefficients["karno"], fit.steps[-1].criterion], expected, rtol=1e-7)


@pytest.mark.parametrize("engine", ["native", "r"])
def test_separation_is_declined_by_name(cli, engine):
    model = ["--formula", "vs ~ qsec + wt + hp + disp", "--family", "binomial"]
    code, out, err = cli("fit", "r:datasets::mtcars", *model, "--method=full", "--engine", engine)
    assert (code, out) == (2, "")
    assert "separation" in err
    assert "penalised" in err


def test_separation_is_refused_and_not_agreement(cli):
    model = ["--formula", "vs ~ qsec + wt + hp + disp", "--family", "binomial"]
    methods = ["--method=full", "--method=lasso:lambda=0.05"]
    _, out, _ = cli("check", "r:datasets::mtcars", *model, *methods, "--json")
    assert [row["verdict"] for row in json.loads(out)["comparisons"]] == ["refused", "agree"]


def test_a_search_goes_on_past_infinite_estimates_and_says_so(run_r):
    formula = "low ~ lwt + smoke + ht + factor(ftv)"  # one mother had six visits
    fit = selparity.fit(formula, "r:MASS::birthwt", "backward-aic", family="binomial")
    expected = run_r(f"coef(step(glm({formula}, binomial, MASS::birthwt), trace = 0))")
    assert_allclose([fit.intercept, *fit.slopes[fit.slopes != 0]], expected, rtol=1e-6)
    assert "infinite estimates" in fit.notes[0]


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("whole", [True, False], ids=["model-based", "robust"])
def test_weighted_cox_fits_have_the_errors_of_coxph(run_r, ties, whole):
    veteran = load_dataset("r:survival::veteran")
    weights = 1 + np.arange(137) % 3 * (1 if whole else 0.3)
    veteran["time"] += np.arange(137) % 2 * 1e-9  # coxph still counts these as tied
    fit = selparity.fit(VETERAN, veteran, "full", weights=weights, ties=ties)
    expected = run_r(
        f"""strata <- survival::strata
        fit <- survival::coxph(survival::{VETERAN}, veteran, weights = w, ties = ties)
        rbind(coef(fit), sqrt(diag(vcov(fit))))""",
        veteran=veteran,
        w=weights,
        ties=ties,
    )
    assert_allclose([fit.slopes, [*fit.standard_errors.values()]], expected, rtol=1e-6)


def test_parameterwise_factors_are_those_of_literal_refits(run_r):
    formula = "am ~ mpg + drat"
    fit = selparity.fit(
        formula, "r:datasets::mtcars", "full:shrink=parameterwise", family="poisson"
    )
    expected = run_r("""
        slopes <- function(rows) coef(glm(am ~ mpg + drat, poisson, mtcars[rows, ]))[-1]
        x <- as.matrix(mtcars[c("mpg", "drat")])
        z <- scale(x, scale = FALSE) * t(sapply(-(1:32), slopes))
        shrunken <- coef(glm(mtcars$am ~ z, poisson))[-1] * slopes(1:32)
        c(coef(glm(mtcars$am ~ offset(x %*% shrunken), poisson)), shrunken)""")
    assert_allclose([fit.intercept, *fit.slopes], expected, rtol=1e-6)


def test_fractional_weights_end_a_search_where_they_end_step():
    """R's binomial AIC rounds the weights, so a move can come out worse than promised."""
    birthwt = load_dataset("r:MASS::birthwt")
    for seed in range(3):
        weights = np.random.default_rng(seed).uniform(0.3, 1.7, len(birthwt))
        result = selparity.check(BIRTHWT, birthwt, "both-aic", family="binomial", weights=weights)
        assert result.counts["agree"] == 1, str(result)


@pytest.mark.parametrize(
    ("formula", "family", "method", "reason"),
    [
        ("mpg ~ wt + hp", "poisson", "backward-aic", "not whole"),
        ("I(0 * am) ~ wt", "binomial", "full", "constant"),
        ("Surv(mpg, 0 * am) ~ wt", "cox", "lasso:lambda=0.1", "no events"),
        ("Surv(mpg, am) ~ I(-mpg) + hp", "cox", "forward-aic", "monotone likelihood"),
        ("I(carb * am) ~ wt + am", "poisson", "full", "separation"),
        ("am ~ wt + hp", "binomial", "lasso-cp", "is not supported for the"),
        ("am ~ wt + hp", "binomial", "best-subset", "is not supported for the"),
    ],
)
def test_what_cannot_be_fitted_is_declined_with_its_reason(formula, family, method, reason):
    with pytest.raises(selparity.InputError, match=reason):
        selparity.fit(formula, "r:datasets::mtcars", method, family=family)
