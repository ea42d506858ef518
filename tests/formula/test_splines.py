"""ns() and bs() against R's splines package; rcs() against the R reference and values from rms."""

import numpy as np
import pandas as pd
import pytest

import selparity
from selparity.core.errors import InputError
from selparity.problems.frames import build_frame_problem

DESIGN = """
formula <- str2lang(text)
formula <- eval(formula, list2env(get_spline_functions(formula), parent = asNamespace("stats")))
frame <- suppressWarnings(model.frame(formula, data))
x <- model.matrix(terms(frame), frame)[, -1, drop = FALSE]
new <- suppressWarnings(model.frame(terms(frame), new))
list(x = x, names = colnames(x), new = model.matrix(terms(frame), new)[, -1, drop = FALSE])
"""


def make_table(seed, row_count=120, spread=1.0):
    rng = np.random.default_rng(seed)
    x, z = 50 + 10 * spread * rng.normal(size=row_count), rng.uniform(1, 4, row_count)
    return pd.DataFrame(
        {
            "y": np.sin(x / 8) + rng.normal(size=row_count) / 2,
            "x": x,
            "z": z,
            "floored": np.clip(x, 50, None),
            "clipped": np.clip(x, 47, 53),
            "g": rng.choice(["a", "b"], row_count),
        }
    )


@pytest.mark.parametrize(
    "term",
    [
        *("ns(x)", "ns(x, 2)", "ns(x, df = 5)", "ns(x, 9)", "ns(x, 4, intercept = TRUE)"),
        *("ns(x, knots = c(55, 45))", "ns(x, knots = 50, Boundary.knots = c(40, 60))"),
        *("ns(x, 4, Boundary.knots = quantile(x, c(0.05, 0.95)))", "splines::ns(log(z), 3) * g"),
        *("ns(floored, 4)", "ns(clipped, 4)", "ns(clipped, 3)", "bs(clipped, 7)", "bs(x)"),
        *("bs(x, 6)", "bs(x, df = 4, degree = 1)", "bs(x, 5, degree = 2, intercept = TRUE)"),
        *("splines::bs(x, knots = c(45, 45, 52), Boundary.knots = c(35, 60))", "ns(x, 2):bs(z)"),
        *("rcs(x)", "rcs(x, 3)", "rms::rcs(log(z), parms = 7)", "rcs(floored, 4) * g"),
        *("rcs(x, c(60, 40, 50))", "rcs(clipped, 5)"),
    ],
)
def test_basis_matches_r_on_fitted_and_new_rows(run_r, term):
    table, new = make_table(1), make_table(2, 30, spread=3)
    table.loc[3, "y"] = np.nan  # the knots still use this row
    table.loc[5, "z"] = np.nan
    problem = build_frame_problem(table, f"y ~ {term}")

    expected = run_r(DESIGN, data=table, new=new, text=f"y ~ {term}")

    assert list(problem.layout.names) == expected["names"]
    np.testing.assert_allclose(problem.design.to_dense(), expected["x"], rtol=1e-12, atol=1e-13)
    predicted = selparity.fit(problem, method="full")
    coefficients = np.nan_to_num([predicted.coefficients[name] for name in problem.layout.names])
    expected_predictions = predicted.intercept + expected["new"] @ coefficients
    np.testing.assert_allclose(predicted.predict(new), expected_predictions, rtol=1e-9)


# Knots that rms 8.1.1 reports as attr(rcs(x, count), "parms").
@pytest.mark.parametrize(
    ("x", "count", "expected"),
    [
        (np.arange(1, 101), 3, [10.9, 50.5, 90.1]),
        (np.arange(1, 101), 4, [5.95, 35.65, 65.35, 95.05]),
        (np.arange(1, 101), 7, [3.475, 19.15, 34.825, 50.5, 66.175, 81.85, 97.525]),
        (np.arange(1, 100), 4, [5, 35.3, 64.7, 95]),
        (np.arange(1, 10), 4, [3.8, 5, 6.2]),
        (np.r_[[0] * 4, np.arange(1, 97) ** 2], 3, [47.7, 2162.5, 7413.3]),
        (np.r_[[0] * 5, np.arange(1, 96) ** 2], 4, [1, 44.45, 2352.5, 8281]),
        (np.r_[[100] * 20, 1:81], 3, [5, 71.2, 80]),
        (np.r_[[100] * 20, 1:81, [0] * 20], 4, [1, 40.5, 75.15, 80]),
        (np.r_[[50] * 20, 1:81, [0] * 20], 3, [0, 40.5, 68.1]),
        (np.r_[[50] * 200, 1:81], 5, [14.95, 50, 66.05]),
        (np.tile(np.arange(1, 7), 30), 5, [2, 3, 4, 5]),
    ],
)
def test_default_rcs_knots_are_those_of_rms(run_r, x, count, expected):
    table = pd.DataFrame({"y": np.arange(len(x)), "x": x})

    (knots,) = build_frame_problem(table, f"y ~ rcs(x, {count})").source.fitted_state.values()

    np.testing.assert_allclose(knots, expected, rtol=1e-13)
    reference = run_r("choose_rcs_knots(sort(x), count)", x=x.astype(float), count=count)
    np.testing.assert_allclose(reference, expected, rtol=1e-13)


@pytest.mark.parametrize("method", ["forward-holdout", "lasso-holdout"])
def test_check_agrees_with_splines_and_holdout_rows(method):
    formula = "y ~ rcs(x, 4) + ns(z, 3) + bs(floored, 5) + g"
    table, holdout = make_table(3), make_table(4, 50, spread=1.5)

    result = selparity.check(table, formula=formula, method=method, holdout=holdout)

    assert [comparison.verdict for comparison in result.comparisons] == ["agree"]


@pytest.mark.parametrize(
    ("term", "message"),
    [
        ("ns(g, 3)", "needs numbers"),
        ("ns(x, 2.5)", "df must be a whole number from 1"),
        ("bs(x, 2)", "df must be a whole number from 3"),
        ("ns(x, knots = 500)", "between the boundary knots"),
        ("ns(x, 3, Boundary.knots = 4)", "two different numbers"),
        ("ns(pmax(x, 70), 3)", "every quantile"),
        ("rcs(x, 2)", "number of knots"),
        ("rcs(x, c(1, 1, 2))", "all different"),
        ("rcs(round(z), 3)", "too few distinct values"),
        ("rcs(x, nk = 3)", "not supported"),
        ("rcs(x / 10, 3)", r"I\(x/10\)"),
        ("rcs(I(x + z), 3)", "exactly one column"),
    ],
)
def test_invalid_spline_is_rejected(term, message):
    with pytest.raises(InputError, match=message):
        build_frame_problem(make_table(1), f"y ~ {term}")
