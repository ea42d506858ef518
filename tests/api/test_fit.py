import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import selparity
from selparity import InputError
from selparity.api.inputs import load_table


@pytest.fixture(scope="module")
def cars():
    return load_table("r:datasets::mtcars")


def test_every_way_of_passing_data_gives_rs_answer(cars, tmp_path):
    cars.to_csv(tmp_path / "cars.csv")
    X = cars.drop(columns="mpg")
    results = [
        selparity.fit("mpg ~ .", cars, "backward-aic"),
        selparity.fit("mpg ~ .", tmp_path / "cars.csv", "backward-aic"),
        selparity.fit(cars, formula="mpg ~ .", method="backward-aic"),
        selparity.fit("r:datasets::mtcars", "mpg", "backward-aic"),
        selparity.fit(cars.to_dict("list"), "mpg", "backward-aic"),
        selparity.fit(X, cars.mpg, "backward-aic"),
        selparity.fit(X.to_numpy(), cars.mpg.to_numpy(), "backward-aic"),
    ]
    assert [result.selected for result in results] == [["wt", "qsec", "am"]] * 6 + [
        ["x5", "x6", "x8"]
    ]
    for result in results:
        assert result.steps[-1].criterion == pytest.approx(61.30730, abs=1e-5)
        np.testing.assert_array_equal(result.slopes, results[0].slopes)


def test_arrays_load_neither_pandas_nor_r():
    code = """
import sys, numpy, selparity
X = numpy.random.default_rng(1).random((20, 3))
selparity.fit(X[:, 1:], X[:, 0], "backward-aic").coefficients
print(list({"pandas", "matplotlib", "selparity.adapters.r"} & set(sys.modules)))
"""
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"


def test_incomplete_rows_are_dropped_once_and_counted(cars):
    incomplete = cars.assign(disp=cars.disp.where(np.arange(32) > 2))
    result = selparity.fit("mpg ~ wt + hp + disp + qsec", incomplete, "backward-aic")
    assert (result.n, result.dropped_rows, result.selected) == (29, 3, ["wt", "hp"])
    assert "29 rows (3 dropped for missing values: 3 in disp)" in result.summary()
    assert np.isfinite(result.predict(incomplete[["wt", "hp"]])).all()


def test_a_factor_is_dropped_as_one_term(cars):
    (step,) = selparity.fit("mpg ~ wt + hp + factor(cyl)", cars, "backward-p").steps
    assert step[:3] == ("drop", "factor(cyl)", pytest.approx(0.073645, abs=1e-6))


@pytest.mark.parametrize(
    ("formula", "needed"),
    [
        ("drat ~ 0 + factor(vs) + factor(gear)", "factor(vs)"),
        ("mpg ~ qsec:factor(am) + qsec:factor(cyl)", "qsec:factor(am)"),
    ],
)
def test_a_search_in_which_r_would_recode_a_factor_is_declined(cars, formula, needed):
    with pytest.raises(InputError, match="with other columns"):
        selparity.fit(formula, cars, "backward-aic")
    assert needed in selparity.fit(formula, cars, "backward-aic", force=[needed]).selected


def test_the_empty_model_can_be_shown_in_every_way(cars):
    result = selparity.fit("qsec ~ drat", cars, "backward-p:shrink=global", bootstrap=5)
    assert (result.intercept, result.shrinkage) == (pytest.approx(17.84875), {})
    assert "0 of 1 term selected" in result.summary()
    assert result.to_frame().estimate.tolist() == [result.intercept, 0]
    assert result.predict(cars[:2]).tolist() == [result.intercept] * 2
    for kind in ("selection", "inclusion"):
        assert result.plot(kind, Figure().subplots()).get_title()
    with pytest.raises(InputError, match="no cv plot; it has selection and inclusion"):
        result.plot("cv")


def test_the_frame_has_lms_estimates_and_errors(cars, run_r):
    frame = selparity.fit("mpg ~ wt * factor(am) + I(2 * wt)", cars, "full").to_frame()
    table = run_r("coef(summary(lm(mpg ~ wt * factor(am) + I(2 * wt), mtcars)))[, 1:2]")
    assert frame.estimate["I(2 * wt)"] == 0
    np.testing.assert_allclose(frame[["estimate", "std_error"]].dropna(), table, rtol=1e-10)


def test_notes_are_shown_and_names_stay_text():
    frame = pd.DataFrame(np.random.default_rng(1).normal(size=(10, 21))).add_prefix("<b>")
    result = selparity.fit(frame, "<b>0", "forward-aic")
    assert "Note: the search ended in an exact fit" in repr(result)
    assert "<b>0" not in result._repr_html_() and "&lt;b&gt;0" in result._repr_html_()
    assert result.to_dict()["steps"][-1]["criterion"] is None
    with pytest.raises(InputError, match="backward-aic: too few rows"):
        selparity.fit(frame, "<b>0", "backward-aic")


def test_validation_is_leave_one_out_of_the_whole_procedure(cars):
    formula = "mpg ~ wt + hp + disp + qsec"
    errors = [
        cars.mpg[row]
        - selparity.fit(formula, cars.drop(row), "forward-bic").predict(cars.loc[[row]])
        for row in cars.index
    ]
    result = selparity.fit(formula, cars, "forward-bic", validate="loo")
    assert result.prediction_error == pytest.approx(np.mean(np.square(errors)), rel=1e-10)


@pytest.mark.parametrize("engine", ["native", "r"])
def test_the_bootstrap_has_rs_resamples(cars, run_r, engine):
    formula = "mpg ~ wt + hp + disp + qsec"
    expected = run_r(
        """set.seed(7)
        t(replicate(12, {
          d <- mtcars[sample(32, replace = TRUE), ]
          b <- coef(step(lm(mpg ~ wt + hp + disp + qsec, d), trace = 0))
          b <- b[c("(Intercept)", "wt", "hp", "disp", "qsec")]
          ifelse(is.na(b), 0, b)
        }))"""
    )
    result = selparity.fit(formula, cars, "backward-aic", seed=7, bootstrap=12, engine=engine)
    bootstrap = result.bootstrap
    np.testing.assert_allclose(bootstrap.to_frame(), expected, rtol=1e-9)
    assert list(bootstrap.inclusion.values()) == (expected[:, 1:] != 0).mean(axis=0).tolist()
    ends = run_r("unname(quantile(b, c(0.025, 0.975)))", b=expected[:, 1])
    np.testing.assert_allclose(bootstrap.intervals()["wt"], ends, rtol=1e-9)
    _, counts = np.unique(expected != 0, axis=0, return_counts=True)
    assert [share for _, share in bootstrap.models()] == sorted(counts / 12, reverse=True)


def test_declined_resamples_are_counted():
    result = selparity.fit(np.arange(8.0), np.eye(8)[3], "full", bootstrap=40)
    declined = result.bootstrap.declined["constant response"]
    assert 0 < declined == 40 - result.bootstrap.fitted.sum()
    assert f"{declined} constant response" in result.summary()


@pytest.mark.parametrize(
    ("dataset", "formula", "family", "model"),
    [
        (
            "datasets::mtcars",
            "mpg ~ poly(hp, 3) + factor(cyl) * scale(wt)",
            None,
            "glm(f, data = d)",
        ),
        (
            "datasets::esoph",
            "cbind(ncases, ncontrols) ~ agegp + alcgp",
            "binomial",
            "glm(f, binomial, d)",
        ),
        ("MASS::Insurance", "Claims ~ Age + offset(log(Holders))", "poisson", "glm(f, poisson, d)"),
    ],
)
def test_predictions_are_rs(run_r, dataset, formula, family, model):
    data = load_table(f"r:{dataset}")
    result = selparity.fit(formula, data, "full", family=family)
    for kind in ("link", "response"):
        code = f"f <- as.formula(text); predict({model}, d[c(9, 2), ], type = kind)"
        expected = run_r(code, d=data, text=formula, kind=kind)
        np.testing.assert_allclose(
            result.predict(data.iloc[[8, 1]], type=kind), expected, rtol=1e-6
        )


def test_bad_new_rows(cars):
    result = selparity.fit("mpg ~ wt + factor(cyl)", cars, "full")
    assert np.isnan(result.predict({"wt": [1, None], "cyl": [4, 4]})).tolist() == [False, True]
    for new, message in [
        ({"wt": [1, 2], "cyl": [4, 5]}, "unseen level '5' in row 2; the model knows '4', '6', '8'"),
        ({"cyl": [4]}, "unknown column 'wt'"),
        ({"wt": ["heavy"], "cyl": [4]}, "wt is text"),
        (np.ones((1, 3)), "predicts from a table"),
    ]:
        with pytest.raises(InputError, match=message):
            result.predict(new)
