"""R's model.matrix is the judge. It gets the formula as typed, and as we write it again."""

import re

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import selparity
from selparity.adapters.r.datasets import load_dataset
from selparity.core.errors import InputError
from selparity.formula.functions import FUNCTIONS
from selparity.io.collation import make_english_sort_key
from selparity.io.columns import format_number
from selparity.problems.frames import build_frame_problem
from selparity.problems.new_rows import compute_linear_predictor

DESIGN = """
formula <- as.formula(text)
frame <- suppressWarnings(model.frame(formula, data, drop.unused.levels = TRUE))
x <- model.matrix(terms(frame), frame)
assign <- attr(x, "assign")
list(
  x = x[, assign > 0, drop = FALSE], assign = assign[assign > 0], intercept = any(assign == 0),
  names = gsub("`", "", colnames(x)[assign > 0]), y = as.numeric(model.response(frame)),
  terms = gsub("`", "", attr(terms(frame), "term.labels")), offset = model.offset(frame)
)
"""


def assert_as_in_r(run_r, frame, formula):
    problem = build_frame_problem(frame, formula)
    layout, source = problem.layout, problem.source
    for data, text in [(frame, formula), (source.table, source.formula)]:
        expected = run_r(DESIGN, data=data, text=text)
        assert list(layout.terms) == expected["terms"]
        assert list(layout.names) == expected["names"]
        assert layout.intercept == expected["intercept"].item()
        np.testing.assert_array_equal(layout.term_of_column + 1, expected["assign"])
        np.testing.assert_allclose(problem.design.to_dense(), expected["x"], rtol=1e-11, atol=1e-11)
        np.testing.assert_allclose(problem.y, expected["y"], rtol=1e-14)
        assert (problem.offset is None) == (expected.get("offset") is None)
        if problem.offset is not None:
            np.testing.assert_allclose(problem.offset, expected["offset"], rtol=1e-14)


@pytest.mark.parametrize(
    ("dataset", "formula"),
    [
        ("datasets::mtcars", "mpg ~ wt * factor(cyl) + poly(hp, 3) + I(disp^2) + I(1/qsec)"),
        ("datasets::mtcars", "log(mpg) ~ (wt + hp + factor(am))^3 - wt:hp"),
        ("datasets::mtcars", "mpg ~ relevel(factor(cyl), ref = '6') + ordered(gear) * wt"),
        ("datasets::mtcars", "mpg ~ factor(am, labels = c('auto', 'hand')) / wt - 1"),
        ("datasets::mtcars", "mpg ~ factor(carb, levels = 8:1) + I(cyl %in% c(4, 8))"),
        ("datasets::swiss", "Fertility ~ .^2"),
        ("datasets::swiss", "Fertility ~ log(Education, 2) + . - Catholic + I(Catholic > 50)"),
        ("datasets::stackloss", "stack.loss ~ log(Air.Flow) + sqrt(Water.Temp) + Acid.Conc."),
        ("datasets::airquality", "Ozone ~ . - Solar.R + poly(Temp, degree = 2):factor(Month)"),
        ("datasets::airquality", "I(Ozone^(1/3)) ~ scale(Wind) + I((Temp - mean(Temp))^2)"),
        ("datasets::iris", "Sepal.Length ~ 0 + Petal.Width + Species * Sepal.Width"),
        ("datasets::iris", "Sepal.Length ~ I(Species == 'setosa') + ifelse(Petal.Width>1, 2, -1)"),
        ("datasets::warpbreaks", "breaks ~ wool:tension"),
        ("datasets::npk", "yield ~ block + N * P * K"),
        ("datasets::esoph", "ncases ~ agegp + tobgp * alcgp"),
        ("datasets::CO2", "uptake ~ Plant + Treatment %in% Type + log10(conc)"),
        ("datasets::ToothGrowth", "len ~ supp * as.factor(dose)"),
        ("datasets::longley", "Employed ~ poly(Year, 6) + poly(GNP, 2, raw = TRUE) + poly(GNP, 1)"),
        ("datasets::trees", "Volume ~ I(Girth^2 * Height * pi / 1e5) + I(Height^-1) + I(-Girth^2)"),
        ("MASS::quine", "log(Days + 2.5) ~ .^3"),
        ("MASS::birthwt", "low ~ factor(race) + I(ptl > 0) + factor(pmin(ftv, 2)) + (age < 20)"),
        (
            "MASS::birthwt",
            "bwt ~ cut(age, c(14, 20, 30, Inf), include.lowest = TRUE) + I(!ht & ui)",
        ),
        (
            "MASS::birthwt",
            "bwt ~ cut(lwt, c(0, 120.5, 1000), right = FALSE) + I(age %/% 7 + age %% 2)",
        ),
        ("MASS::Insurance", "Claims ~ District + Group + Age + offset(log(Holders))"),
        ("MASS::Cars93", "Price ~ Type + AirBags + Cylinders + Luggage.room:Origin"),
        ("MASS::survey", "Height ~ ."),
        ("MASS::Boston", "medv ~ . + log(lstat) + offset(rm) + offset(dis/2)"),
        ("survival::lung", "time ~ . - inst + factor(ph.ecog):sex"),
    ],
)
def test_designs_of_r_data_sets(run_r, dataset, formula):
    assert_as_in_r(run_r, load_dataset(f"r:{dataset}"), formula)


def make_mixed_frame():
    rng = np.random.default_rng(1)
    return pd.DataFrame(
        {
            "y": rng.normal(size=40),
            "x": rng.normal(size=40),
            "z z": rng.integers(1, 9, 40),
            "f": pd.Categorical(rng.choice(["u", "v", "w"], 40), ["w", "unused", "u", "v"]),
            "g": pd.Categorical(rng.choice(["p", "q"], 40)),
            "o": pd.Categorical(rng.choice(["lo", "mid", "hi"], 40), ["lo", "mid", "hi"], True),
            "b": rng.random(40) < 0.5,
        }
    )


def make_incomplete_frame():
    frame = make_mixed_frame().assign(k=np.arange(40) % 7 * 0.35).astype({"b": "boolean"})
    for name, rows in {"y": [0, 1], "x": [1, 5, 9], "f": [2, 9], "b": [3, 5], "o": [7]}.items():
        frame.loc[rows, name] = None
    return frame


@pytest.mark.parametrize(
    "predictors",
    [
        "ifelse(k > 1, x, 0) + ifelse(is.na(f), 0, k) + is.na(x) + is.na(b)",
        "ifelse(b, 1, 2) + ifelse(k > 0.5, x > 0, NA)",
        "ifelse(x > 0, 'up', ifelse(k > 1, 'Down', 'flat')) + ifelse(k > 0, as.character(g), NA)",
        "ifelse(is.na(f), 'none', as.character(f)) + as.numeric(as.character(factor(k)))",
        "I(x > 0 & b) + I(x > 0 | b)",
        "I(!b) + I(f == 'u') + I(f != 'v') + I(b == TRUE) + I(b * 2)",
        "I(f %in% c('u', 'w')) + I(x %in% 1:2 | k > 1) + I(b %in% TRUE)",
        "scale(x) + scale(k, center = FALSE) + poly(k, 3) + I(k > mean(k)) + I(k / sd(k))",
        "I(x - median(x, na.rm = TRUE)) + poly(x, 2, raw = TRUE) + pmax(x, 0)",
        "log(k - 0.5) + sqrt(x + 1)",
        "as.numeric(f) + as.numeric(factor(f)) + as.integer(o) + as.numeric(as.factor(f))",
        "as.numeric(b) + as.numeric(as.ordered(f)) + as.numeric(cut(x, 4))",
        "cut(x, 3) + cut(k, 6) + cut(k, 2, right = FALSE, labels = c('lo', 'hi'))",
        "cut(x, c(-Inf, 0.5, Inf)) + cut(k, c(0, 1, Inf)) + cut(k, 3, labels = FALSE)",
        "cut(k, quantile(k), include.lowest = TRUE) + I(x > quantile(x, 0.3, na.rm = TRUE))",
        "cut(k, c(-Inf, quantile(k, c(0.1, 0.7)), Inf))",
        "round(x, 1) + round(k, digits = 1) + round(100 * x, -1) + factor(round(k))",
        "interaction(f, g) + interaction(b, `z z` > 4, sep = '_')",
        "as.numeric(interaction(f, g)) + as.numeric(interaction(g, f, drop = TRUE))",
        "relevel(f, ref = 3) + relevel(factor(f), ref = 3) + relevel(g, 2)",
        "factor(k, levels = c(0.35, 0, 0.7)) + factor(f, labels = c('a', 'b', 'c'))",
        ". - x - o + offset(log(k + 1))",
    ],
)
def test_variables_are_evaluated_before_rows_are_dropped(run_r, predictors):
    frame, formula = make_incomplete_frame(), f"y ~ {predictors}"
    assert_as_in_r(run_r, frame, formula)
    problem = build_frame_problem(frame, formula)
    rows = np.flatnonzero(problem.kept_rows)[[5, 2]]
    slopes = np.arange(1.0, problem.p + 1)
    expected = problem.design.to_dense() @ slopes + (
        0 if problem.offset is None else problem.offset
    )
    actual = compute_linear_predictor(problem, slopes, frame.iloc[rows])
    np.testing.assert_allclose(actual, expected[[5, 2]], rtol=1e-12)


def test_rounding_matches_r(run_r):
    rng = np.random.default_rng(1)
    halves = np.arange(-2000, 2000) * 5 / 10.0 ** rng.integers(-2, 5, 4000)
    x = np.concatenate([halves, rng.normal(size=2000) * 10.0 ** rng.integers(-5, 17, 2000)])
    for digits in (-2, -1, 0, 1, 2, 3, 10):
        expected = run_r("round(x, digits)", x=x, digits=digits)
        np.testing.assert_array_equal(FUNCTIONS["round"](x, float(digits)), expected)


def combine_expressions(parts):
    pair = st.tuples(
        parts, st.sampled_from([" + ", " + ", ":", " * ", " - ", "/", " %in% "]), parts
    )
    return st.one_of(
        pair.map("".join),
        pair.map(lambda pieces: f"({''.join(pieces)})"),
        st.tuples(pair, st.sampled_from("23")).map(lambda p: f"({''.join(p[0])})^{p[1]}"),
    )


ATOMS = st.sampled_from(["x", "`z z`", "f", "g", "o", "b", "poly(x, 2)", "log(`z z`)", "."])


@settings(max_examples=120, derandomize=True, deadline=None, database=None)
@given(
    st.recursive(ATOMS, combine_expressions, max_leaves=6),
    st.sampled_from(["", "", " - 1", " + 0 + x"]),
)
def test_random_formulas(run_r, right, ending):
    try:
        assert_as_in_r(run_r, make_mixed_frame(), f"y ~ {right}{ending}")
    except InputError as error:
        assert "no predictors" in str(error) or "leaves no term" in str(error)


@settings(max_examples=25, derandomize=True, deadline=None, database=None)
@given(st.recursive(ATOMS, combine_expressions, max_leaves=4), st.sampled_from(["", " - 1"]))
def test_a_search_ends_where_rs_step_does(run_r, right, ending):
    frame, formula = make_mixed_frame(), f"y ~ {right}{ending}"
    try:
        result = selparity.fit(formula, frame, "backward-aic")
    except InputError as error:
        assert re.search("no predictors|leaves no term|other columns|too few rows", str(error))
    else:
        code = "fitted(step(lm(as.formula(text), data), trace = 0))"
        expected = run_r(code, data=frame, text=formula)
        np.testing.assert_allclose(result.predict(frame), expected, atol=1e-8)


def test_headers_that_look_like_code_stay_names(run_r):
    headers = ["y", "a`b", 'x"); q("', "back\\slash", "if", "größe", "T", "1st", "a b:c"]
    frame = pd.DataFrame(np.random.default_rng(1).normal(size=(12, 9)), columns=headers)
    problem = build_frame_problem(frame, y="y")
    expected = run_r(DESIGN, data=problem.source.table, text=problem.source.formula)
    assert problem.layout.names == tuple(headers[1:])
    np.testing.assert_array_equal(expected["x"], frame[headers[1:]])


def test_the_most_levels_that_an_ordered_factor_may_have(run_r):
    frame = pd.DataFrame({"y": np.arange(30.0), "k": np.arange(30) % 15})
    assert_as_in_r(run_r, frame, "y ~ ordered(k)")


def test_levels_sort_as_in_an_english_locale(run_r):
    words = [
        *["a", "A", "b", "B", "ab", "Ab", "aB", "a b", "a_b", "a-b", "a.b", "a1", "a10", "a2", "Z"],
        *["é", "e", "E", "è", "ê", "ez", "Ärger", "Azur", "øl", "ol", "oz", "ß", "ss", "st", "æ"],
        *["<5", ">5", "≥5", "5+", "5-9", "10", "(0,1]", "[0,1)", "$1", "%", "#1", "ñ", "λ", "Ж"],
    ]
    ordered = run_r(
        """locale <- Sys.getlocale("LC_COLLATE")
        icuSetCollate(locale = "en_US")
        sorted <- levels(factor(words))
        Sys.setlocale("LC_COLLATE", locale)
        sorted""",
        words=words,
    )
    assert sorted(words, key=make_english_sort_key) == ordered


def test_numbers_are_written_as_r_writes_them(run_r):
    values = [0.0, 1e5, 123456.0, 1e-4, 0.00012, 1 / 3, 0.1 + 0.2, -2.5, 1e15, 1200000.0, 1e-300]
    assert list(map(format_number, values)) == run_r("as.character(values)", values=values)
