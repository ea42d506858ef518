import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from selparity.core.errors import InputError
from selparity.problems.frames import build_frame_problem

FRAME = pd.DataFrame(
    {
        "y": [1.0, 3, 2, 5, 4, 7],
        "a": [1, 2, 3, 4, 5, 7],
        "b": [2.0, 1, 4, 3, 6, 5],
        "g": ["b", "B", "a", "b", "B", "a"],
        "s": [1, 2, 2, 1, 2, 2],
        "dose": ["1", "2", "3+", "1", "2", "3+"],
    }
)


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ system('ls')", "cannot use the function system"),
        ("y ~ I(__import__('os'))", "unexpected '_'"),
        ("y ~ `system`('ls')", "cannot use the function"),
        ("y ~ a; q()", "unexpected ';'"),
        ("y ~ base::log(a)", "unexpected '::'"),
        ("y ~ I(a<-1)", "unexpected '<-'"),
        ("y ~ a[1]", r"unexpected '\['"),
        ("y ~ a - eval(b)", "cannot use the function eval"),
        ("y ~ gamma(a)", "cannot use the function gamma"),
        ("y ~ pspline(a)", r"pspline\(a\) is not supported"),
        ("y ~ a + (1 | g)", "random effects"),
        ("y ~ poly(a, b, degree = 2)", "not supported in this form"),
        ("y ~ poly(a, 6)", "less than the number of distinct"),
        ("y ~ poly(a, 2)^1", "whole number from 2"),
        ("y ~ I(poly(a, 2) * 2)", "one number for each row"),
        ("y ~ pmin(a > 2, b > 2)", "not a logical"),
        ("y ~ as.numeric(dose)", "needs numbers"),
        ("y ~ log(a - 2)", r"log\(a - 2\) is infinite in row 2"),
        ("y ~ cut(a, c(1, 1, 9))", "distinct breaks"),
        ("y ~ cut(a, 1)", "from 2 to"),
        ("y ~ ifelse(a > 2, g, 'z')", "as.character"),
        ("y ~ ifelse(a > 2, 1, 'z')", "of one type"),
        ("y ~ as.numeric(ifelse(a > 2, 'u', 'v'))", "not all numbers"),
        ("y ~ relevel(g, ref = 4)", "from 1 to 3"),
        ("y ~ poly(sqrt(a - 2), 2)", "missing in row 1"),
        ("y ~ I(b - mean(sqrt(a - 2)))", "na.rm = TRUE"),
        ("y ~ I(b > quantile(sqrt(a - 2), 0.5))", "na.rm = TRUE"),
        ("y ~ factor(round(sqrt(a - 2)))", "R would make a level"),
        ("y ~ scale(a * 0)", "constant"),
        ("y ~ I(a < b < s)", "needs brackets"),
        ("y ~ 2 * a", "2 is not a term"),
        ("y ~ a:offset(b)", "only be added"),
        ("y ~ a + strata(g)", "strata belong to Cox"),
        ("y ~ a + y", "among the predictors"),
        ("y ~ 1", "no predictors"),
        ("y ~ log(.)", "a . cannot stand"),
        ("y ~ A", "unknown column 'A'; did you mean 'a'"),
        ("y ~ a b", "unexpected 'b'"),
        ("y ~ (a + b", "not closed"),
        ("y ~ a +", "ends too early"),
        ("~ a", "response ~ predictors"),
        ("y ~ a ~ b", "out of place"),
        ("y ~ dose", "text '3\\+' in row 3"),
        ("g ~ a", "holds text"),
        ("cbind(y, a) ~ b", "has 2 columns"),
        ("Surv(a, y, s) ~ b", "must be later|must be 0 and 1"),
        ("Surv(y, a) ~ b", "status in Surv"),
        ("y ~ " + "(" * 500 + "a" + ")" * 500, "nested"),
        ("y ~ " + "a:" * 500 + "b", "nested"),
        ("y ~ " + "-" * 50_000 + "a", "nested"),
    ],
    ids=lambda text: text[:30],
)
def test_what_r_would_read_otherwise_is_refused(formula, message):
    with pytest.raises(InputError, match=message):
        build_frame_problem(FRAME, formula)


PIECES = [*"ab g.10(),=+-*/:^!<'`", "log(", "I(", "c(", "factor(", "poly(", "cut(", "%in%", "=="]


@settings(max_examples=300, derandomize=True, deadline=None, database=None)
@given(st.lists(st.sampled_from(PIECES), max_size=8), st.integers(0, 2))
def test_any_text_gives_a_design_or_one_line(pieces, brackets):
    try:
        problem = build_frame_problem(FRAME, "y ~ " + "".join(pieces) + ")" * brackets)
    except InputError as error:
        assert "\n" not in str(error)
    else:
        assert np.isfinite(problem.design.to_dense()).all()


def test_text_is_a_factor_in_english_order_and_factor_clears_the_parse_warning():
    problem = build_frame_problem(FRAME, "y ~ g + factor(dose)")
    assert problem.layout.names == ("gb", "gB", "factor(dose)2", "factor(dose)3+")
    assert problem.layout.starts.tolist() == [0, 2, 4]


def test_margins_and_forced_terms():
    layout = build_frame_problem(FRAME, "y ~ a * b + I(a^2) + s", force=["b : a"]).layout
    assert layout.terms == ("a", "b", "I(a^2)", "s", "a:b")
    assert layout.margins.tolist() == [[0, 4], [1, 4]]
    assert layout.forced.tolist() == [True, True, False, False, True]
    assert not build_frame_problem(FRAME, "y ~ a * b + I(a^2) + s").layout.forced.any()


def test_surv_implies_cox_and_strata_are_not_terms():
    problem = build_frame_problem(FRAME, "Surv(y, event = s) ~ a + strata(g, s) + offset(b) - 1")
    assert (problem.family.name, problem.layout.terms, problem.layout.intercept) == (
        "cox",
        ("a",),
        False,
    )
    assert problem.response.events.tolist() == [0, 1, 1, 0, 1, 1]
    assert problem.response.strata.tolist() == [1, 2, 0, 1, 2, 0]
    assert problem.offset.tolist() == FRAME.b.tolist()


def test_binomial_responses():
    counts = build_frame_problem(FRAME, "cbind(s, a - 1) ~ b", family="binomial")
    assert counts.response.trials.tolist() == [1, 3, 4, 4, 6, 8]
    assert counts.y[1] == 2 / 3
    frame = FRAME.assign(y=pd.Categorical(list("nynyyn"), ["y", "n"]))
    assert build_frame_problem(frame, "y ~ a", family="binomial").y.tolist() == [1, 0, 1, 0, 0, 1]
    with pytest.raises(InputError, match="use the binomial family"):
        build_frame_problem(frame, "y ~ a")
    with pytest.raises(InputError, match="has 3 levels"):
        build_frame_problem(FRAME, "g ~ a", family="binomial")


def test_weights_are_a_predictor_only_where_r_makes_them_one():
    frame = FRAME[["y", "a", "b"]].assign(b=[2, None, 4, 3, 6, 5])
    problem = build_frame_problem(frame, y="y", weights="b")
    assert (problem.layout.terms, problem.dropped_rows) == (("a",), 1)
    assert problem.weights.tolist() == [2, 4, 3, 6, 5]
    assert build_frame_problem(frame, "y ~ .", weights="b").layout.terms == ("a", "b")


def test_row_names_that_pandas_read_as_a_column_are_no_predictor():
    frame = FRAME[["s", "y", "a"]].rename(columns={"s": "Unnamed: 0"})
    assert build_frame_problem(frame, "y ~ .").layout.terms == ("a",)


def test_a_response_given_as_values():
    frame = FRAME[["y", "a", "b"]]
    assert build_frame_problem(frame, y=frame.y).layout.terms == ("a", "b")
    assert build_frame_problem(frame, y=np.arange(6)).layout.terms == ("y", "a", "b")
    with pytest.raises(InputError, match="indexes of the table and y differ"):
        build_frame_problem(frame[["a", "b"]], y=frame.y[::-1])


def test_a_design_of_many_blocks_equals_its_parts():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"y": rng.random(3000), "x": rng.random(3000), "k": np.arange(3000) // 10})
    problem = build_frame_problem(frame, "y ~ scale(x) + factor(k)")
    np.testing.assert_allclose(
        problem.design.to_dense()[:, 0], (frame.x - frame.x.mean()) / frame.x.std()
    )
    np.testing.assert_array_equal(problem.design.to_dense()[:, 1:], np.eye(300)[frame.k, 1:])
    assert pickle.loads(pickle.dumps(problem)).source.table.equals(problem.source.table)


def test_wide_tables_are_read_but_not_crossed():
    frame = pd.DataFrame(np.random.default_rng(1).random((4, 5001))).add_prefix("v")
    assert build_frame_problem(frame, "v0 ~ " + " + ".join(frame.columns[1:])).p == 5000
    with pytest.raises(InputError, match="limit of 20,000 interactions"):
        build_frame_problem(frame, "v0 ~ .^2")
    with pytest.raises(InputError, match="limit of 20,000 interactions"):
        build_frame_problem(frame.iloc[:, :60], "v0 ~ .^5")


def test_a_design_past_the_limit_is_refused_before_it_is_made():
    rows = np.arange(200_000)
    frame = pd.DataFrame({"y": rows, "a": rows % 4000})
    with pytest.raises(InputError, match="the limit is 500,000,000 cells"):
        build_frame_problem(frame, "y ~ factor(a)")
    with pytest.raises(InputError, match="the limit is 100,000"):
        build_frame_problem(frame, "y ~ factor(a):as.factor(a)")
