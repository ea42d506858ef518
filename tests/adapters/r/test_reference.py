"""The R engine: known values, agreement with the native engine, and faults."""

import dataclasses
import shutil
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest

from selparity.adapters.engine import get_engine
from selparity.adapters.r import SCRIPTS, worker
from selparity.adapters.r.bridge import close_workers
from selparity.adapters.r.datasets import load_dataset
from selparity.api.inputs import make_problem
from selparity.core.design_matrix import DenseMatrix
from selparity.core.errors import InputError, SetupError
from selparity.core.fits import Note, Status
from selparity.core.problem import Batch, Layout
from selparity.core.response import Response
from selparity.methods.catalogue import parse_method

BIRTHS = "low ~ age + lwt + factor(race) + smoke + I(ptl > 0) + ht + ui + factor(pmin(ftv, 2))"


def fit(data, method, engine="r"):
    batch = data if isinstance(data, Batch) else Batch.from_problem(data)
    return get_engine(engine).fit(batch, [parse_method(method)])[0]


def load_problem(dataset, formula, **keywords):
    return make_problem(f"r:{dataset}", formula=formula, **keywords)


def simulate_batch(size=1, n=40, p=5):
    rng = np.random.default_rng(1)
    X = rng.normal(size=(size, n, p))
    y = X[..., 0] + 0.3 * X[..., 1] + rng.normal(size=(size, n))
    layout = Layout.from_columns([f"x{j}" for j in range(p)])
    return Batch(design=DenseMatrix(X), response=Response(y), layout=layout, seeds=np.arange(size))


def assert_same_fits(candidate, reference):
    assert (candidate.status == Status.OK).all(), candidate.messages
    assert candidate.status.tolist() == reference.status.tolist(), (
        candidate.messages,
        reference.messages,
    )
    assert candidate.extras.keys() == reference.extras.keys() or candidate.status.all()
    for row in np.flatnonzero(candidate.status == Status.OK):
        pairs = {
            name: (values, reference.extras[name]) for name, values in candidate.extras.items()
        }
        for name in ("intercept", "slopes", "selected", "aliased", "shrinkage", "notes"):
            if getattr(candidate, name) is not None:
                pairs[name] = getattr(candidate, name), getattr(reference, name)
        for name, (one, other) in pairs.items():
            np.testing.assert_allclose(one[row], other[row], 1e-7, 1e-10, err_msg=name)
        if candidate.steps:
            # The candidates of glm and coxph stop at a relative change of 1e-8 in the deviance.
            np.testing.assert_allclose(
                list_steps(candidate, row), list_steps(reference, row), 1e-6, 1e-5
            )


def list_steps(fits, row=0):
    steps, taken = fits.steps, slice(fits.steps.count[row])
    moves = [part[row, taken] for part in (steps.term, steps.action, steps.criterion, steps.margin)]
    return [*zip(*moves, strict=True), (0, 0, steps.stop_criterion[row], steps.stop_margin[row])]


@pytest.mark.parametrize("via", ["step", "stepAIC"])
@pytest.mark.parametrize(
    ("dataset", "formula", "family", "last_criteria"),
    [
        ("swiss", "Fertility ~ .", None, [189.86062]),
        ("mtcars", "mpg ~ .", None, [61.30730]),
        ("MASS::quine", "log(Days + 2.5) ~ .^3", None, [-71.98244, -72.59652]),
        ("MASS::birthwt", BIRTHS, "binomial", [214.8337, 213.8516]),
        ("survival::veteran", "Surv(time, status) ~ .", None, [959.52644]),
    ],
)
def test_known_values(dataset, formula, family, last_criteria, via):
    fits = fit(load_problem(dataset, formula, family=family), f"backward-aic:via={via}")
    assert fits.steps.criterion[0, -len(last_criteria) :] == pytest.approx(last_criteria, abs=5e-5)


def test_a_factor_leaves_whole():
    fits = fit(load_problem("mtcars", "mpg ~ wt + hp + factor(cyl)"), "backward-p")
    assert list_steps(fits)[0][:3] == pytest.approx((2, -1, 0.073645), abs=1e-6)


def test_best_subset_has_the_right_coefficients_beside_a_copy(run_r):
    fits = fit(load_problem("mtcars", "mpg ~ wt + I(2 * wt) + hp + disp + qsec"), "best-subset")
    expected = run_r("coef(lm(mpg ~ wt + hp, mtcars))")
    np.testing.assert_allclose([*fits.intercept, *fits.slopes[0, [0, 2]]], expected)


def test_strata_stay_and_bic_counts_events(run_r):
    formula = "Surv(time, status) ~ trt + karno + age + strata(celltype)"
    fits = fit(load_problem("survival::veteran", formula), "backward-bic")
    expected = run_r("""
        strata <- survival::strata
        fit <- survival::coxph(
          survival::Surv(time, status) ~ karno + strata(celltype), survival::veteran
        )
        c(coef(fit), extractAIC(fit, k = log(128))[2])""")
    np.testing.assert_allclose([fits.slopes[0, 1], *fits.steps.stop_criterion], expected)


def test_stepaic_can_start_from_strata_alone():
    problem = load_problem(
        "survival::veteran", "Surv(time, status) ~ karno + age + strata(celltype)"
    )
    fits = fit(problem, "forward-aic:via=stepAIC")
    assert_same_fits(fit(problem, "forward-aic", "native"), fits)
    assert "step was used" in fits.warnings[0][0]


def test_an_aliased_coefficient_is_marked():
    fits = fit(load_problem("mtcars", "mpg ~ wt + I(2 * wt) + hp"), "full")
    assert (fits.aliased.tolist(), fits.slopes[0, 1]) == ([[False, True, False]], 0)


@pytest.mark.parametrize(
    ("dataset", "formula", "family", "status"),
    [
        ("mtcars", "vs ~ qsec + wt + hp + disp", "binomial", Status.SEPARATION),
        ("mtcars", "am ~ factor(gear)", "binomial", Status.SEPARATION),  # glm gives no warning
        ("mtcars", "I(carb * vs) ~ factor(cyl)", "poisson", Status.SEPARATION),
        ("mtcars", "Surv(mpg, am) ~ wt + I(gear == 3)", None, Status.MONOTONE_LIKELIHOOD),
        ("iris", "I(Species == 'virginica') ~ .", "binomial", Status.OK),  # glm warns
    ],
)
def test_infinite_estimates_are_told_from_large_ones(dataset, formula, family, status):
    fits = fit(load_problem(dataset, formula, family=family), "full")
    assert fits.status[0] == status
    assert status != Status.OK or "numerically 0 or 1" in fits.warnings[0][0]


def test_more_columns_than_rows():
    wide = simulate_batch(n=10, p=20)
    fits = fit(wide, "forward-aic:k=0.5")
    assert (fits.steps.count[0], fits.notes[0]) == (9, Note.ENDED_IN_EXACT_FIT)
    assert fit(wide, "backward-aic").status[0] == Status.TOO_FEW_ROWS


def test_a_search_in_which_r_recodes_a_factor_is_declined():
    problem = load_problem("mtcars", "I(mpg - 26.7) ~ 0 + factor(vs) + factor(cyl)")
    assert "other columns" in fit(problem, "backward-cv").get_message(0)
    # R notices by itself too, should the formula layer ever miss a case.
    unaware = dataclasses.replace(
        problem, layout=dataclasses.replace(problem.layout, contrast_dependencies=())
    )
    assert fit(unaware, "backward-aic").status[0] == Status.UNSUPPORTED


def test_a_refusal_names_its_fold():
    fits = fit(
        load_problem("mtcars", "I(carb == 8) ~ drat", family="binomial"), "full:validate=loo"
    )
    assert fits.get_message(0) == "without fold 31: the response is constant"


def test_engines_give_the_same_of_two_reasons():
    problem = make_problem(simulate_batch(n=6).design.to_dense()[0], np.eye(6)[0], family="poisson")
    for engine in ("r", "native"):
        assert fit(problem, "backward-cv:folds=3", engine).status[0] == Status.CONSTANT_FOLD


def make_weighted_problem():
    one = simulate_batch().get_problem(0)
    X = np.column_stack([one.design.to_dense(), 2 * one.design.to_dense()[:, 2], np.ones(one.n)])
    weights = np.arange(one.n) % 4 * 1.5
    return make_problem(
        X, one.y, weights=weights, offset=one.design.to_dense()[:, 2] ** 2, force=["x3"]
    )


PROBLEMS = {
    "batch": lambda: simulate_batch(3),
    "weights, offset, aliasing": make_weighted_problem,
    "interactions": lambda: load_problem("mtcars", "mpg ~ wt * hp + factor(cyl) + poly(disp, 2)"),
    "no intercept": lambda: load_problem("mtcars", "mpg ~ 0 + wt + hp + qsec", weights="vs"),
    "binomial": lambda: load_problem(
        "MASS::birthwt", "low ~ age + lwt + smoke * ui", family="binomial"
    ),
    "trials": lambda: load_problem(
        "esoph", "cbind(ncases, ncontrols) ~ alcgp + tobgp", family="binomial"
    ),
    "poisson": lambda: load_problem(
        "MASS::Insurance", "Claims ~ District + Age + offset(log(Holders))", family="poisson"
    ),
    "cox": lambda: load_problem(
        "survival::lung",
        "Surv(time, status) ~ age + ph.ecog + wt.loss + strata(sex)",
        weights=np.arange(228) % 4 * 0.7,
        ties="breslow",
    ),
}
METHODS = [
    "full:shrink=heuristic",
    "forward-p:shrink=global,shrink_folds=5,post_cv=4",
    "backward-p:alpha=auto,alpha_folds=3,levels=0.01/0.3,residual_df=n-k",
    "both-p:start=empty,alpha_in=0.3,alpha_out=0.2",
    "forward-aic:validate=3",
    "backward-bic:via=stepAIC,shrink=parameterwise,shrink_folds=6,clip=unit",
    "both-aic:shrink=joint,shrink_folds=5",
    "forward-cv:folds=3",
    "backward-cv:folds=3",
]


@pytest.mark.parametrize("name", PROBLEMS)
def test_native_agrees(name):
    data = PROBLEMS[name]()
    subsets = [f"best-subset:criterion={criterion}" for criterion in ("bic", "aic", "cp", "adjr2")]
    for method in METHODS + subsets * (data.family.is_least_squares):
        print(method)
        reference = fit(data, method)
        assert not reference.status.any(), reference.messages
        assert_same_fits(fit(data, method, "native"), reference)


def test_resamples_that_lose_a_level():
    problem = load_problem("mtcars", "mpg ~ wt + factor(carb) + factor(am)")
    table = load_dataset("r:mtcars")
    rows = [np.flatnonzero(kept)[:13] for kept in (table["carb"] > 1, table["am"] == 1)]
    (batch,) = Batch.iter_resamples(problem, np.array(rows), 1)
    for method in ("full", "backward-aic", "forward-p"):
        assert_same_fits(fit(batch, method, "native"), fit(batch, method))


def test_a_wide_table_is_read_in_blocks():
    one = simulate_batch(n=30, p=250).get_problem(0)
    table = pd.DataFrame(one.design.to_dense(), columns=one.layout.names).assign(
        x120=list("abc") * 10
    )
    problem = make_problem(table, one.y, offset=one.design.to_dense()[:, 1])
    assert_same_fits(
        fit(problem, "forward-p:alpha=1e-3", "native"), fit(problem, "forward-p:alpha=1e-3")
    )


def test_threads_and_earlier_fits_change_nothing():
    batch = simulate_batch(4)
    together = fit(batch, "backward-aic")
    with ThreadPoolExecutor(4) as pool:
        apart = pool.map(lambda i: fit(batch.take(slice(i, i + 1)), "backward-aic"), range(4))
    assert np.array_equal(np.vstack([fits.slopes for fits in apart]), together.slopes)


def test_a_misspelt_group_is_bad_input():
    with pytest.raises(InputError, match="x9"):
        fit(simulate_batch(), "full:shrink=joint,groups=x0+x9")


@pytest.fixture
def faulty_scripts(monkeypatch, tmp_path):
    scripts = shutil.copytree(SCRIPTS, tmp_path / "scripts")
    (scripts / "methods" / "full.R").write_text("""
        fit_full <- function(problem, options) {
          switch(as.character(problem$seed),
            "1" = tools::pskill(Sys.getpid(), tools::SIGKILL),
            "3" = repeat {},
            "4" = stop("no luck"),
            "5" = warning("mind this"),
            "7" = return(list(intercept = 0, slopes = c(NA, NaN, 1, 1, 1))),
            "6" = noSuchPackage::f()
          )
          fit_final_model(problem, seq_along(problem$terms), options)
        }""")
    monkeypatch.setattr(worker, "SCRIPTS", scripts)
    close_workers()
    yield
    close_workers()


def test_only_the_problem_at_fault_fails(faulty_scripts):
    batch, engine = simulate_batch(8), get_engine("r")
    engine.timeout = 2
    fits = fit(batch.take(slice(6)), "full", engine)
    ok, failed = Status.OK, Status.FAILED
    assert fits.status.tolist() == [ok, failed, ok, Status.TIMED_OUT, failed, ok]
    assert (fits.messages[4], fits.warnings) == ("no luck", {5: ["mind this"]})
    rows = [0, 2, 5]
    np.testing.assert_allclose(fits.slopes[rows], fit(batch, "full", "native").slopes[rows])
    odd = fit(batch.take(slice(7, 8)), "full")
    assert (odd.aliased[0, :2].tolist(), np.isnan(odd.slopes[0, 1])) == ([True, False], True)
    with pytest.raises(SetupError, match="noSuchPackage"):
        fit(batch.take(slice(6, 7)), "full")


def test_a_fit_shorter_than_the_tick_of_rs_cpu_clock_still_has_a_time():
    assert all(fit(simulate_batch(n=5, p=2), "full").seconds > 0 for _ in range(10))
