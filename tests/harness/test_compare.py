"""The checker can fail: planted faults never come out as `agree`."""

from dataclasses import replace

import numpy as np
import pytest

from selparity.adapters.engine import get_engine
from selparity.core.fits import Fits, Note, Status
from selparity.core.problem import Batch
from selparity.core.verdicts import VERDICTS
from selparity.harness.compare import compare_fits
from selparity.methods.catalogue import parse_method
from selparity.problems.arrays import build_array_problem

RNG = np.random.default_rng(3)
X = RNG.normal(size=(40, 6)) * [1, 1e3, 1e-3, 1, 1, 1] + [0, 5e3, 0, 2, 0, 0]
Y = 50 * (X @ [1, 1e-3, 300, 0.2, 0.3, 0] + RNG.normal(size=40))
PLAIN = Batch.from_problem(build_array_problem(X, Y))
ALIASED = Batch.from_problem(build_array_problem(np.column_stack([X, X[:, 0] + X[:, 3]]), Y))


def fit_method(engine, batch, method):
    return get_engine(engine).fit(batch, [parse_method(method)])[0]


def compare_first_fit(batch, method, fits, reference=None, **keywords):
    reference = fit_method("r", batch, method) if reference is None else reference
    verdicts = compare_fits(batch, parse_method(method), fits, reference, **keywords)
    return VERDICTS[verdicts.verdict[0]], verdicts.causes.get(0), verdicts


@pytest.mark.parametrize("batch", [PLAIN, ALIASED], ids=["plain", "aliased"])
@pytest.mark.parametrize("method", ["full", "backward-aic", "lasso:lambda=1", "ridge:lambda=1"])
@pytest.mark.parametrize("column", [None, 1, 2], ids=["intercept", "large", "small"])
def test_one_coefficient_off_by_1e_5_differs(batch, method, column):
    fits, reference = fit_method("native", batch, method), fit_method("r", batch, method)
    assert compare_first_fit(batch, method, fits, reference)[0] == "agree"
    error = 1e-5 * Y.std(ddof=1)
    if column is not None:  # the prediction at the means stays
        fits.slopes[0, column] += error / X[:, column].std(ddof=1)
        error *= -X[:, column].mean() / X[:, column].std(ddof=1)
    fits.intercept[0] += error

    verdict, cause, verdicts = compare_first_fit(batch, method, fits, reference)

    assert (verdict, cause[:8]) == ("differ", "unknown:")
    assert verdicts.max_difference[0] == pytest.approx(1e-5, rel=1e-3)


def test_a_wrong_penalty_shows_the_first_step_that_differs_and_its_margin():
    wrong, right = (
        fit_method("native", PLAIN, "backward-aic:k=9"),
        fit_method("r", PLAIN, "backward-aic"),
    )
    verdict, cause, _ = compare_first_fit(PLAIN, "backward-aic", wrong, right)
    assert verdict == "differ"
    assert f"at step {right.steps.count[0] + 1}, the candidate drops x" in cause
    assert f"the reference stops (criterion {right.steps.stop_criterion[0]:.8g}, " in cause
    assert f"margin {right.steps.stop_margin[0]:.3g})" in cause


def test_other_folds_differ_wherever_they_change_the_terms():
    copies = PLAIN.take(np.zeros(20, int))
    candidate = fit_method("native", replace(copies, seeds=np.arange(20)), "forward-cv")
    reference = fit_method("r", PLAIN, "forward-cv").take(np.zeros(20, int))
    moved = (candidate.selected != reference.selected).any(axis=1)

    verdicts = compare_fits(
        copies, parse_method("forward-cv"), candidate, reference, outputs=["selected"]
    )
    complete = compare_fits(
        copies, parse_method("forward-cv"), candidate, reference, diagnose=False
    )

    assert np.flatnonzero(complete.verdict == 0).tolist() == [1]  # the reference's own seed
    assert 0 < moved.sum() < 20
    assert [VERDICTS[v] for v in verdicts.verdict] == ["differ" if m else "agree" for m in moved]


@pytest.mark.parametrize("value", [np.nan, np.inf])
@pytest.mark.parametrize("quantity", ["intercept", "slopes", "shrinkage"])
def test_nan_never_agrees_even_with_itself(quantity, value):
    fits = fit_method("native", PLAIN, "full:shrink=global")
    getattr(fits, quantity).flat[0] = value
    verdict, _, verdicts = compare_first_fit(PLAIN, "full:shrink=global", fits, fits)
    assert (verdict, verdicts.max_difference[0]) == ("differ", np.inf)


@pytest.mark.parametrize(
    ("candidate", "expected"), [(91.0, "agree"), (91.001, "differ"), (np.nan, "differ")]
)
def test_metrics_are_compared(candidate, expected):
    metrics = {"va": (np.array([candidate]), np.array([91.0]))}
    verdict, cause, _ = compare_first_fit(
        PLAIN, "full", fit_method("native", PLAIN, "full"), metrics=metrics
    )
    assert verdict == expected
    assert expected == "agree" or "metric va" in cause


def test_other_data_from_the_seed_differ():
    fits = fit_method("native", PLAIN, "full")
    verdict, cause, _ = compare_first_fit(PLAIN, "full", fits, same_data=np.array([False]))
    assert (verdict, cause[:10]) == ("differ", "generator:")


def test_lambda_and_extras_are_compared():
    method = "lasso-cp:validate=5"
    fits, reference = fit_method("native", PLAIN, method), fit_method("r", PLAIN, method)
    on_glmnets_scale = replace(fits, lambda_=fits.lambda_ / np.sqrt(40))
    assert (
        "reports lambda divided by sqrt(n)"
        in compare_first_fit(PLAIN, method, on_glmnets_scale, reference)[1]
    )
    fits.extras["prediction_error"] *= 1 + 1e-6
    assert compare_first_fit(PLAIN, method, fits, reference)[1].startswith(
        "unknown: prediction_error is"
    )


def swapped(fits, order):
    steps = fits.steps and replace(fits.steps, term=np.array(order)[fits.steps.term])
    extras = dict(fits.extras)
    if "standard_errors" in extras:
        extras["standard_errors"] = extras["standard_errors"][:, [0, *np.add(order, 1)]]
    return replace(
        fits,
        slopes=fits.slopes[:, order],
        selected=fits.selected[:, order],
        steps=steps,
        extras=extras,
    )


@pytest.mark.parametrize("with_steps", [True, False])
@pytest.mark.parametrize("method", ["forward-aic", "forward-p", "forward-cv", "lasso:lambda=1"])
def test_either_of_two_equal_columns_is_a_tie_but_only_with_the_right_slopes(method, with_steps):
    batch = Batch.from_problem(build_array_problem(np.column_stack([X, X[:, 0]]), Y))
    other = swapped(fit_method("native", batch, method), [6, 1, 2, 3, 4, 5, 0])
    other.steps = other.steps if with_steps else None
    assert compare_first_fit(batch, method, other)[0] == "tie"
    other.slopes[0, 6] *= 1.001
    assert compare_first_fit(batch, method, other)[0] == "differ"


def test_nearly_equal_columns_are_no_tie():
    near = np.column_stack([X, X[:, 0] + 1e-5 * RNG.normal(size=40)])
    batch = Batch.from_problem(build_array_problem(near, Y))
    right = fit_method("native", batch, "forward-bic")
    other = Batch.from_problem(
        build_array_problem(near * ~(right.selected[0] & np.isin(range(7), (0, 6))), Y)
    )
    assert (
        compare_first_fit(batch, "forward-bic", fit_method("native", other, "forward-bic"))[0]
        == "differ"
    )


def test_tolerance_needs_the_tightened_engine_to_agree():
    method, engines = "lasso:lambda=1", (get_engine("r-default"), get_engine("native"))
    loose, exact = (fit_method(engine, PLAIN, method) for engine in engines)
    verdict, cause, _ = compare_first_fit(PLAIN, method, loose, exact, engines=engines)
    assert (verdict, cause[:21]) == ("tolerance", "early-stop: r-default")
    assert compare_first_fit(PLAIN, method, loose, exact)[0] == "differ"
    exact.intercept += 1e-5 * Y.std()
    assert compare_first_fit(PLAIN, method, loose, exact, engines=engines)[0] == "differ"


@pytest.mark.parametrize(
    ("candidate", "reference", "expected"),
    [
        (Status.SEPARATION, Status.SEPARATION, "refused"),
        (Status.SEPARATION, Status.TOO_FEW_ROWS, "failed"),
        (Status.OK, Status.SEPARATION, "failed"),
        (Status.FAILED, Status.FAILED, "failed"),
        (Status.TIMED_OUT, Status.OK, "failed"),
        (Status.UNSUPPORTED, Status.UNSUPPORTED, "failed"),
    ],
)
def test_only_one_stated_reason_on_both_sides_is_refused(candidate, reference, expected):
    assert (
        compare_first_fit(
            PLAIN, "full", *(Fits.allocate_rows(1, 6, 6, each) for each in (candidate, reference))
        )[0]
        == expected
    )


@pytest.mark.parametrize(
    ("difference", "low", "high"), [(1, 1e-8, 1e-8), (3e-5, 1e-7, 1e-5), (1e-6, 1e-4, 1e-4)]
)
def test_the_bound_widens_with_the_condition_number_up_to_1e_4(difference, low, high):
    batch = Batch.from_problem(
        build_array_problem(np.column_stack([X[:, 0], X[:, 0] + difference * X[:, 4]]), Y)
    )
    verdict, _, verdicts = compare_first_fit(batch, "full", fit_method("native", batch, "full"))
    assert verdict == "agree"
    assert low <= verdicts.bound[0] <= high


def test_a_failure_of_r_and_a_difference_in_the_data_have_their_own_causes():
    engines = get_engine("native"), get_engine("r")
    fits = fit_method("native", PLAIN, "full")
    outcomes = [
        compare_first_fit(
            PLAIN, "full", fits, Fits.allocate_rows(1, 6, 6, status), engines=engines
        )[:2]
        for status in (Status.FAILED, Status.DATA_MISMATCH)
    ]
    codes = [(verdict, cause.partition(":")[0]) for verdict, cause in outcomes]
    assert codes == [("failed", "reference-failed"), ("differ", "data")]


def test_equal_intercepts_are_never_shown_as_the_difference():
    batch = Batch.from_problem(build_array_problem(X + 1e5, Y))
    for error in (1e-11, 1e-3):
        fits, reference = (fit_method("native", batch, "full") for _ in range(2))
        fits.slopes[0, 0] *= 1 + error
        verdict, cause, _ = compare_first_fit(batch, "full", fits, reference)
        assert verdict == "differ"
        assert "the intercept is" not in cause


def test_a_response_with_a_huge_mean_agrees_to_its_own_rounding():
    batch = Batch.from_problem(build_array_problem(X, 1e8 + Y / Y.std()))
    fits = fit_method("native", batch, "full")
    assert compare_first_fit(batch, "full", fits)[0] == "agree"
    fits.intercept += 1e-5
    assert compare_first_fit(batch, "full", fits)[0] == "differ"


@pytest.mark.parametrize(
    ("method", "noise"),
    [("lasso:lambda=1", 1e-7), ("lasso:lambda=1,penalty_factor=1/1/1/1/1/1/2", 0)],
    ids=["nearly-equal-columns", "unequal-penalty-factors"],
)
def test_a_unique_lasso_optimum_has_no_tie(method, noise):
    batch = Batch.from_problem(
        build_array_problem(np.column_stack([X, X[:, 0] + noise * X[::-1, 4]]), Y)
    )
    reference = fit_method("native", batch, method)
    assert (
        compare_first_fit(batch, method, swapped(reference, [6, 1, 2, 3, 4, 5, 0]), reference)[0]
        == "differ"
    )


@pytest.mark.parametrize(
    ("method", "verdict"),
    [
        ("lasso-loo", "tie"),
        ("lasso:lambda=0.1", "tie"),
        ("lasso:lambda=0.1,upper_limits=0.6", "differ"),
    ],
)
def test_a_slope_split_between_equal_columns_is_a_tie_within_the_limits(method, verdict):
    rng = np.random.default_rng(8)
    column = rng.normal(size=40)
    y = column + rng.normal(size=40) / 4
    batch = Batch.from_problem(build_array_problem(np.column_stack([column, column]), y))
    fits, reference = (fit_method("native", batch, method) for _ in range(2))
    total = reference.slopes.sum()
    fits.slopes[0], reference.slopes[0] = [0.99 * total, 0.01 * total], total / 2
    fits.selected[0] = reference.selected[0] = True

    assert compare_first_fit(batch, method, fits, reference, diagnose=False)[0] == verdict


def test_a_tie_excuses_no_other_output():
    batch = Batch.from_problem(build_array_problem(np.column_stack([X, X[:, 0]]), Y))
    other = swapped(fit_method("native", batch, "forward-aic"), [6, 1, 2, 3, 4, 5, 0])
    assert compare_first_fit(batch, "forward-aic", other)[0] == "tie"
    other.extras["standard_errors"] *= 2
    assert compare_first_fit(batch, "forward-aic", other)[0] == "differ"


@pytest.mark.parametrize("method", ["forward-p", "both-p", "forward-aic", "backward-aic"])
@pytest.mark.parametrize("slopes", [(2, 0, 0, 0), (1, 1, 0, 0), (2, 2, 1, 1)], ids=str)
def test_exact_ties_and_p_values_of_1_do_not_blame_a_right_search(method, slopes):
    design = np.array([[(row >> bit & 1) * 2.0 - 1 for bit in range(4)] for row in range(16)])
    batch = Batch.from_problem(build_array_problem(design, design @ slopes + design.prod(axis=1)))
    engines = get_engine("native"), get_engine("r")
    verdict, cause, _ = compare_first_fit(
        batch, method, fit_method("native", batch, method), engines=engines
    )
    assert verdict in ("agree", "tie"), cause


def test_criteria_past_infinite_estimates_are_listed_as_not_compared():
    fits, reference = (fit_method("native", PLAIN, "backward-aic") for _ in range(2))
    fits.steps.stop_margin += 1
    assert compare_first_fit(PLAIN, "backward-aic", fits, reference)[0] == "differ"
    reference.notes |= int(Note.PASSED_INFINITE_ESTIMATES)
    verdict, _, verdicts = compare_first_fit(PLAIN, "backward-aic", fits, reference)
    assert (verdict, verdicts.not_compared) == ("agree", ("step_criteria", "step_margins"))


def build_small_problem(family, row_count, seed):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(row_count, 4))
    X[:, 2] = rng.random(row_count) < 0.25
    predictor = X @ [1.2, -0.5, 1, 0]
    responses = {
        "binomial": rng.random(row_count) < 1 / (1 + np.exp(-predictor)),
        "poisson": rng.poisson(np.exp(predictor / 2 - 1)),
        "cox": np.c_[rng.exponential(1 / np.exp(predictor)), rng.random(row_count) < 0.6],
    }
    return Batch.from_problem(build_array_problem(X, responses[family], family=family), 1)


@pytest.mark.parametrize("family", ["binomial", "poisson", "cox"])
@pytest.mark.parametrize("method", ["forward-cv:folds=5", "backward-cv:folds=5"])
def test_held_out_deviances_are_compared(family, method):
    batch = build_small_problem(family, 120, seed=0)
    fits, reference = (fit_method(engine, batch, method) for engine in ("native", "r"))
    verdict, _, verdicts = compare_first_fit(batch, method, fits, reference)
    assert verdict == "agree"
    assert {"step_criteria", "step_margins"} <= set(verdicts.compared)
    for field in ("stop_criterion", "stop_margin"):
        wrong = replace(fits.steps, **{field: np.array([0.123])})
        assert (
            compare_first_fit(batch, method, replace(fits, steps=wrong), reference)[0] == "differ"
        )


def test_only_values_that_rest_on_an_infinite_fold_estimate_are_exempt():
    batch, method = build_small_problem("poisson", 16, seed=4), "backward-cv:folds=5"
    fits, reference = (fit_method(engine, batch, method) for engine in ("native", "r"))
    assert fits.steps.margin[0, 0] != pytest.approx(reference.steps.margin[0, 0], rel=1e-6)
    assert compare_first_fit(batch, method, fits, reference)[0] == "agree"
    fits.steps.stop_criterion[0] *= 1.001
    assert compare_first_fit(batch, method, fits, reference)[0] == "differ"
