"""Start-stop rows, clusters and survival probabilities, against coxph and survfit."""

import numpy as np
import pandas as pd
import pytest

import selparity
from selparity.adapters.r.datasets import load_dataset
from selparity.api.inputs import make_problem
from selparity.core.errors import InputError
from selparity.core.problem import Batch
from selparity.families.hazards import compute_hazards
from selparity.harness.baseline.problems import StoredProblem
from selparity.harness.minimize import Reproducer
from selparity.kernels.concordance import compute_concordance
from selparity.kernels.likelihood.held_out import compute_deviances
from selparity.methods.likelihood import build_sample
from selparity.methods.resampling.folds import assign_folds

INTERVALS = "Surv(start, stop, event) ~ a + b + c + g"


def make_table(seed=1, subject_count=60):
    """Return 1 to 3 intervals per subject, with late entry, delays and tied times, shuffled."""
    rng = np.random.default_rng(seed)
    ids = np.repeat(np.arange(subject_count), rng.integers(1, 4, subject_count))
    table = pd.DataFrame(rng.normal(size=(len(ids), 4)), columns=["a", "b", "c", "shift"])
    lengths, delays = rng.integers(1, 9, len(ids)), rng.integers(0, 3, len(ids))
    stops = pd.Series(lengths + delays).groupby(ids).cumsum()
    table = table.assign(
        id=[f"s{number}" for number in ids],
        start=stops - lengths,
        stop=stops,
        event=(table.a - table.b / 2 + rng.logistic(size=len(ids)) > 0).astype(int),
        g=rng.choice(["u", "v", "w"], len(ids)),
        site=np.where(ids % 2, "north", "south"),
        w=rng.uniform(0.5, 2, len(ids)),
    )
    return table.sample(frac=1, random_state=seed).reset_index(drop=True)


def assert_agreement(result):
    assert {comparison.verdict for comparison in result.comparisons} == {"agree"}, str(result)


def test_heart_coefficients_are_those_of_coxph():
    formula = "Surv(start, stop, event) ~ age + surgery + transplant"

    result = selparity.fit(formula, "r:survival::heart", "full")

    expected = [0.03053631, -0.77332765, 0.01609561]
    np.testing.assert_allclose(list(result.coefficients.values()), expected, atol=6e-9)


@pytest.mark.parametrize(
    ("formula", "settings"),
    [
        (INTERVALS, {}),
        (INTERVALS, {"weights": "w"}),
        (f"{INTERVALS} + cluster(id)", {"ties": "breslow"}),
        (f"{INTERVALS} + cluster(id) + strata(site) + offset(shift)", {"weights": "w"}),
        ("Surv(stop, event) ~ ns(a, 2) + b + cluster(id)", {}),
    ],
)
def test_fit_matches_plain_coxph(run_r, formula, settings):
    table = make_table()
    table.loc[4, "id"] = None

    result = selparity.fit(formula, table, "full", **settings)

    expected = run_r(
        """library(survival); library(splines)
        fit <- coxph(as.formula(text), data, weights = w, ties = ties, eps = 1e-11)
        list(slopes = coef(fit), errors = sqrt(diag(vcov(fit))))""",
        data=table.assign(w=table.w if "weights" in settings else 1.0),
        text=formula,
        ties=settings.get("ties", "efron"),
    )
    np.testing.assert_allclose(list(result.coefficients.values()), expected["slopes"], rtol=1e-8)
    np.testing.assert_allclose(list(result.standard_errors.values()), expected["errors"], rtol=1e-8)


@pytest.mark.parametrize(
    "method",
    [
        "backward-aic:shrink=parameterwise,shrink_folds=3",
        "forward-p:validate=3",
        "lasso-cv:folds=3,nlambda=8",
        "lasso-cv:folds=3,nlambda=8,measure=c",
        "relaxed-lasso-cv:folds=3,nlambda=4,measure=c",
    ],
)
def test_check_agrees_on_clustered_intervals(method):
    formula = f"{INTERVALS} + cluster(id)"
    assert_agreement(selparity.check(make_table(2), formula=formula, method=method))


def test_check_agrees_on_arrays_of_intervals():
    table = make_table(3)
    X, y = table[["a", "b", "c"]].to_numpy(), table[["start", "stop", "event"]].to_numpy()

    assert_agreement(selparity.check(X, y, family="cox", method="backward-bic", strata=table.site))


def test_function_of_time_alone_is_aliased():
    table = make_table()
    early, late = table[table.stop <= 8], table[table.start >= 8]
    table = pd.concat([early.assign(period=0), late.assign(period=1)], ignore_index=True)
    formula = "Surv(start, stop, event) ~ a * period"

    assert selparity.fit(formula, table, "full").coefficients["period"] == 0
    assert_agreement(selparity.check(table, formula=formula, method="full"))


@pytest.mark.parametrize("row_count", [2, 3, 5, 17, 64, 130])
def test_interval_sums_keep_their_digits_over_any_range_of_risks(row_count):
    rng = np.random.default_rng(row_count)
    starts = rng.integers(0, row_count, row_count)
    stops, events = starts + rng.integers(1, row_count, row_count), rng.random(row_count) < 0.7
    events[0], predictor = True, rng.uniform(-100, 100, row_count)
    problem = make_problem(predictor, np.column_stack([starts, stops, events]), family="cox")
    times, counts = np.unique(stops[events], return_counts=True)
    totals = ((starts < times[:, None]) & (times[:, None] <= stops)) @ np.exp(predictor)
    sample = build_sample(Batch.from_problem(problem))

    (deviance,) = compute_deviances(sample, 0, sample.order[0], predictor[sample.order])
    hazards = compute_hazards(stops, starts, 1.0 * events, np.exp(predictor), "breslow")

    expected = 2 * (counts @ np.log(totals / counts) - predictor[events].sum())
    assert deviance == pytest.approx(expected, rel=1e-12, abs=1e-11)
    np.testing.assert_allclose(hazards.increments[hazards.increments > 0], counts / totals, 1e-13)


def test_concordance_of_intervals_matches_r(run_r):
    table = make_table()
    risks = table.a.round(1).to_numpy()

    actual = compute_concordance(
        table.stop.to_numpy(),
        table.event.to_numpy(),
        risks,
        table.w.to_numpy(),
        table.start.to_numpy(),
    )

    expected = run_r(
        """survival::concordance(survival::Surv(start, stop, event) ~ risk, data,
        weights = w, reverse = TRUE)$concordance""",
        data=table.assign(risk=risks),
    )
    assert actual == pytest.approx(expected.item(), rel=1e-13)


def test_folds_keep_each_cluster_together():
    table = make_table()
    problem = make_problem(table, formula=f"{INTERVALS} + cluster(id)")

    for count in (5, "loo"):
        folds = pd.Series(assign_folds(Batch.from_problem(problem), count)[0])
        assert folds.groupby(table.id).nunique().max() == 1


def test_stored_problem_and_reproducer_keep_starts_and_clusters():
    problem = make_problem(make_table(), formula="Surv(start, stop, event) ~ a + cluster(id)")
    stored = StoredProblem.model_validate_json(
        StoredProblem.from_problem(problem).model_dump_json()
    )
    without_source = problem.take_rows(np.arange(problem.n))

    for copy in (
        stored.to_problem(),
        Reproducer.from_problem(problem).to_problem(),
        Reproducer.from_problem(without_source).to_problem(),
    ):
        np.testing.assert_equal(copy.response.get_arrays(), problem.response.get_arrays())


@pytest.mark.parametrize("method", ["backward-aic", "lasso-cv:folds=3,nlambda=8"])
@pytest.mark.parametrize("cluster", ["", " + cluster(id)"])
def test_r_call_repeats_the_fit(run_r, method, cluster):
    table = make_table()
    result = selparity.fit(f"Surv(start, stop, event) ~ a + ns(b, 2) + c{cluster}", table, method)

    expected = run_r(f"capture.output(value <- {{{result.r_call}}}); value[value != 0]", data=table)

    actual = [value for value in result.coefficients.values() if value]
    np.testing.assert_allclose(actual, expected, rtol=1e-6)


@pytest.mark.parametrize(
    ("formula", "settings", "message"),
    [
        ("Surv(stop, start, event) ~ a", {}, "must be later than the start"),
        ("Surv(start, start + 1e-12, event) ~ a", {}, "must be later than the start"),
        ("Surv(start, stop, g) ~ a", {}, "competing risks .* not supported"),
        ("a ~ b + cluster(id)", {}, "not supported for the gaussian family"),
        (f"{INTERVALS} + cluster(id) + cluster(site)", {}, "not supported"),
        (f"{INTERVALS} + a:cluster(id)", {}, "not supported"),
        (INTERVALS, {"ties": "exact"}, "'exact' is not supported"),
        ("event ~ a", {"family": "quasipoisson"}, "'quasipoisson' is not supported$"),
        ("ordered(g) ~ a", {}, "ordinal models are not supported"),
        (f"{INTERVALS} + frailty(id)", {}, "not supported"),
        (f"{INTERVALS} + cluster(id)", {"folds": "g"}, "same in all rows of a cluster"),
    ],
)
def test_unsupported_survival_model_is_rejected(formula, settings, message):
    with pytest.raises(InputError, match=message):
        make_problem(make_table(), formula=formula, **settings)


def predict_survival(problem, new, times, strata=None):
    return selparity.fit(problem, method="full").predict_survival(new, times, strata=strata)


def test_veteran_survival_is_that_of_survfit():
    problem = make_problem(
        load_dataset("r:survival::veteran"), formula="Surv(time, status) ~ karno + age"
    )

    actual = predict_survival(problem, pd.DataFrame({"karno": [60], "age": [60]}), [30, 180])

    np.testing.assert_allclose(actual, [[0.7332792, 0.1916803]], atol=6e-8)


@pytest.mark.parametrize("ties", ["efron", "breslow"])
@pytest.mark.parametrize("response", ["Surv(stop, event)", "Surv(start, stop, event)"])
@pytest.mark.parametrize("extra", ["", " + strata(site, g) + offset(shift)"])
def test_survival_probabilities_match_survfit(run_r, ties, response, extra):
    table, new, times = make_table(), make_table(5).head(6), [0.0, 3, 7.5, 12, 100]
    table.loc[2, "a"] = np.nan
    formula = f"{response} ~ a + I(b + 50){extra}"
    problem = make_problem(table, formula=formula, weights="w", ties=ties)

    actual = predict_survival(problem, new, times)

    expected = run_r(
        """library(survival)
        fit <- coxph(as.formula(text), data, weights = w, ties = ties, eps = 1e-11, model = TRUE)
        t(sapply(seq_len(nrow(new)), function(row) {
          summary(survfit(fit, new[row, ], se.fit = FALSE), times = times, extend = TRUE)$surv
        }))""",
        data=table,
        new=new,
        text=formula,
        ties=ties,
        times=np.array(times),
    )
    np.testing.assert_allclose(actual, expected, rtol=1e-8, atol=1e-12)


def test_strata_of_new_rows_are_matched_by_label():
    table = make_table()
    X, y = table[["a", "b"]].to_numpy(), table[["stop", "event"]].to_numpy()
    from_table = make_problem(table, formula="Surv(stop, event) ~ a + b + strata(site)")
    from_arrays = make_problem(X, y, family="cox", strata=table.site)
    new = table.head(3).assign(site=["south", None, "south"])

    expected = predict_survival(from_table, new, [5, 9])

    assert np.isnan(expected).any(axis=1).tolist() == [False, True, False]
    np.testing.assert_allclose(predict_survival(from_arrays, X[:3], [5, 9], new.site), expected)
    with pytest.raises(InputError, match="unseen stratum 'east'"):
        predict_survival(from_table, new.assign(site="east"), [5])
    with pytest.raises(InputError, match="pass strata"):
        predict_survival(from_arrays, X[:3], [5])
