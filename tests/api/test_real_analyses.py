"""From table and formula to coefficients; R builds its own design."""

import pytest

import selparity

METHODS = ["backward-aic", "forward-p", "lasso:lambda=0.02"]


@pytest.mark.parametrize(
    ("dataset", "formula", "options"),
    [
        ("datasets::airquality", "log(Ozone) ~ . - Month + factor(Month) + I(Temp^2)", {}),
        ("datasets::CO2", "uptake ~ Type * Treatment * log(conc)", {}),
        ("datasets::esoph", "cbind(ncases, ncontrols) ~ .", {"family": "binomial"}),
        ("datasets::iris", "Sepal.Length ~ .^2", {}),
        ("datasets::LifeCycleSavings", "sr ~ . - dpi", {"weights": "dpi"}),
        ("datasets::mtcars", "mpg ~ wt * factor(cyl) + poly(hp, 2) + qsec", {"force": ["qsec"]}),
        ("datasets::npk", "yield ~ block + N * P * K", {}),
        ("datasets::ToothGrowth", "len ~ supp * ordered(dose)", {}),
        ("datasets::trees", "Volume ~ 0 + Girth + Height + I(Girth^2)", {}),
        ("datasets::warpbreaks", "breaks ~ wool * tension", {"family": "poisson"}),
        ("MASS::birthwt", "low ~ age + lwt + factor(race) + I(ptl > 0)", {"family": "binomial"}),
        ("MASS::Cars93", "Price ~ Type + AirBags + Luggage.room * Origin", {"weights": "Weight"}),
        ("MASS::Insurance", "Claims ~ . - Holders + offset(log(Holders))", {"family": "poisson"}),
        ("MASS::quine", "log(Days + 2.5) ~ .^2", {}),
        ("MASS::survey", "Height ~ .", {}),
        ("survival::lung", "Surv(time, status) ~ age + ph.ecog + wt.loss + strata(sex)", {}),
        ("survival::veteran", "Surv(time, status) ~ .", {}),
    ],
    ids=lambda value: value if "::" in value else "",
)
def test_both_engines_agree(dataset, formula, options):
    result = selparity.check(f"r:{dataset}", formula=formula, method=METHODS, **options)
    assert [row["verdict"] for row in result.to_dict()["comparisons"]] == ["agree"] * 3, str(result)
