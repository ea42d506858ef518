"""What `fit` makes of a table's special columns and of its arguments, and what it reports."""

import numpy as np
import pandas as pd
import pytest

import selparity
from selparity import InputError
from selparity.api.inputs import load_table
from selparity.estimators import SelectionRegressor
from selparity.problems.frames import build_frame_problem


@pytest.fixture(scope="module")
def cars():
    return load_table("r:datasets::mtcars").reset_index(drop=True)


def compare_r_file_fit(run_r, tmp_path, setup, formula, call="lm(formula, d)", **arguments):
    """Save the table `d` that `setup` makes, and compare the fit of that file with R's."""
    path = tmp_path / "d.rds"
    expected = run_r(
        f"""d <- mtcars; {setup}; saveRDS(d, path); formula <- as.formula(text)
        estimates <- coef(suppressWarnings({call}))
        list(names = names(estimates), values = unname(estimates))""",
        path=str(path),
        text=formula,
    )
    result = selparity.fit(formula, path, "full", **arguments)
    estimates = result.to_frame()["estimate"]
    assert list(estimates.index) == expected["names"]
    np.testing.assert_allclose(estimates, expected["values"], rtol=1e-7)
    source = result.problem.source
    rebuilt = build_frame_problem(source.table, source.formula, family=result.problem.family.name)
    assert rebuilt.layout.names == result.problem.layout.names
    np.testing.assert_array_equal(rebuilt.design.to_dense(), result.problem.design.to_dense())
    return result


def test_weights_that_are_a_predictor_too(run_r, tmp_path):
    formula = "Fertility ~ Examination + Education + Catholic + Infant.Mortality"
    call = "lm(formula, d, weights = Infant.Mortality)"
    compare_r_file_fit(run_r, tmp_path, "d <- swiss", formula, call, weights="Infant.Mortality")


def test_weights_that_are_in_the_response(run_r, tmp_path):
    setup = "d <- with(d, data.frame(id = 1:32 + 0, wt, qsec, am, n = gear + 5, cases = carb))"
    call, formula = "glm(formula, binomial, d, weights = n)", "cases/n ~ wt + qsec + am"
    compare_r_file_fit(run_r, tmp_path, setup, formula, call, weights="n", family="binomial")


def test_a_missing_value_that_no_term_uses_drops_no_row(run_r, tmp_path):
    formula = "mpg ~ wt + am + ifelse(am == 1, hp, 0)"
    assert compare_r_file_fit(run_r, tmp_path, "d$hp[d$am == 0] <- NA", formula).n == 32


@pytest.mark.parametrize(
    ("contrasts", "predictors"),
    [
        ("contrasts(d$cyl) <- contr.sum(3)", "wt * cyl"),
        ("contrasts(d$cyl) <- contr.sum(3)", "0 + wt + cyl"),
        ("contrasts(d$cyl) <- contr.sum(3)", "as.factor(cyl) + wt:factor(cyl)"),
        ("contrasts(d$cyl) <- contr.sum(3)", "relevel(cyl, '6')"),
        ("contrasts(d$cyl) <- contr.sum(3); d$wt[d$cyl == 6] <- NA", "wt + cyl"),
        ("contrasts(d$cyl, 1) <- contr.poly(3)", "wt + cyl"),
        ("contrasts(d$cyl) <- contr.treatment(3, base = 2)", "cyl"),
        ("d$cyl <- ordered(d$cyl); contrasts(d$cyl) <- 'contr.treatment'", "cyl"),
        *[(f"contrasts(d$cyl) <- 'contr.{n}'", "cyl") for n in ("sum", "helmert", "SAS", "poly")],
    ],
)
def test_a_factor_keeps_its_own_contrasts(run_r, tmp_path, contrasts, predictors):
    setup = f"d$cyl <- factor(d$cyl); {contrasts}"
    result = compare_r_file_fit(run_r, tmp_path, setup, f"mpg ~ {predictors}")
    assert any("contrasts are dropped" in note for note in result.notes) == ("NA" in contrasts)


@pytest.mark.parametrize(
    "predictors", ["day + I(day > median(day, na.rm = TRUE))", "factor(day)", "scale(day)"]
)
def test_dates_are_days(run_r, tmp_path, predictors):
    setup = "d$day <- as.Date('2020-02-27') + d$carb; d$day[3] <- NA"
    compare_r_file_fit(run_r, tmp_path, setup, f"mpg ~ wt + {predictors}")


def test_new_dates_are_not_mixed_with_numbers(cars):
    frame = cars.assign(day=pd.Timestamp("2020-01-01") + pd.to_timedelta(cars.gear, "D"))
    result = selparity.fit("mpg ~ factor(day) + wt", frame, "full")
    expected = selparity.fit("mpg ~ factor(gear) + wt", frame, "full").predict(frame)
    np.testing.assert_allclose(result.predict(frame), expected, rtol=1e-12)
    with pytest.raises(InputError, match="column day must hold dates"):
        result.predict(frame.assign(day=3))
    with pytest.raises(InputError, match="column wt must hold numbers"):
        result.predict(frame.assign(wt=frame.day))


def test_a_surv_column_is_a_response(run_r, tmp_path):
    setup = "d <- with(survival::lung, data.frame(age, wt.loss, s = survival::Surv(time, status)))"
    result = compare_r_file_fit(run_r, tmp_path, setup, "s ~ .", "survival::coxph(formula, d)")
    path = tmp_path / "d.rds"
    assert selparity.fit(path, "s", "full").coefficients == result.coefficients
    assert selparity.fit("age ~ . - s", path, "full").selected == ["wt.loss"]
    with pytest.raises(InputError, match="column s is a matrix"):
        selparity.fit("age ~ s", path, "full")


def test_a_status_of_2_in_a_dropped_row_makes_1_censored():
    frame = pd.DataFrame({"time": [1, 2, 3, 4], "status": [1, 1, 1, 2], "x": [1, 3, 2, None]})
    assert not build_frame_problem(frame, "Surv(time, status) ~ x").response.events.any()


def test_a_removed_column_of_lists_only_drops_its_missing_rows(cars):
    frame = cars[["mpg", "wt"]].assign(tags=[None, *([row] for row in range(31))])
    assert selparity.fit("mpg ~ . - tags", frame, "full").missing_counts == {"tags": 1}
    with pytest.raises(InputError, match="column tags holds lists"):
        selparity.fit("mpg ~ .", frame, "full")


@pytest.mark.parametrize("argument", ["y", "weights", "offset", "strata", "folds"])
@pytest.mark.parametrize("as_array", [False, True])
def test_pandas_objects_with_different_indexes_are_refused(cars, argument, as_array):
    left, right = cars.drop(index=2), cars.drop(index=19)
    X = left[["wt", "hp"]].to_numpy() if as_array else left[["wt", "hp"]]
    arguments = {"y": left.mpg, "weights": left.gear} | {argument: right.gear}
    with pytest.raises(InputError, match=r"indexes of .* differ: row 3 is [23] in one"):
        selparity.fit(X, method="lasso-cv", **arguments)


def test_series_and_estimators_need_one_index_too(cars):
    left, right = cars.drop(index=2), cars.drop(index=19)
    with pytest.raises(InputError, match="indexes of X and y differ"):
        selparity.fit(left.wt, right.mpg, "full")
    with pytest.raises(InputError, match="indexes of X and y differ"):
        SelectionRegressor("full").fit(left[["wt"]], right.mpg)
    assert selparity.fit(left[["wt"]], right.mpg.to_numpy(), "full").n == 31


def test_a_fit_to_a_table_does_not_predict_from_an_array(cars):
    result = selparity.fit("mpg ~ wt + hp", cars, "full")
    with pytest.raises(InputError, match="predicts from a table"):
        result.predict(cars[["hp", "wt"]].to_numpy())


@pytest.mark.parametrize(
    ("levels", "text"), [(["F", "M"], "F"), (["A", "T"], "T"), (["01", "x1"], "01")]
)
def test_new_rows_take_the_fitted_types(cars, tmp_path, levels, text):
    frame = cars.assign(sex=pd.Categorical.from_codes(cars.am.astype(int), levels))
    result = selparity.fit(f"mpg ~ wt + sex + wt:I(sex == '{text}')", frame, "full")
    (tmp_path / "new.csv").write_text(f"wt,sex\n2.5,{text}\n3.5,{text}\n")
    new = {"wt": [2.5, 3.5], "sex": pd.Categorical([text] * 2)}
    np.testing.assert_array_equal(result.predict(tmp_path / "new.csv"), result.predict(new))


def test_new_rows_give_logicals_and_numbers_in_any_spelling(cars):
    result = selparity.fit("mpg ~ manual + cyl", cars.assign(manual=cars.am == 1), "full")
    expected = result.predict({"manual": [True, False], "cyl": [4, 8]})
    for manual in ([1, 0], ["true", "F"]):
        new = {"manual": manual, "cyl": pd.Categorical([4, 8])}
        np.testing.assert_array_equal(result.predict(new), expected)
    with pytest.raises(InputError, match="unseen level '2'"):
        result.predict({"manual": [2], "cyl": [4]})


def test_offset_values_for_new_rows_after_a_fit_to_a_frame(run_r, cars):
    offset = np.log(cars.wt)
    code = "unname(fitted(glm(carb ~ hp + offset(am/2), poisson, d, offset = log(wt))))"
    formula, expected = "carb ~ hp + offset(am/2)", run_r(code, d=cars)
    for fitted_offset in (offset, "exposure"):
        frame = cars.assign(exposure=offset)
        result = selparity.fit(formula, frame, "full", family="poisson", offset=fitted_offset)
        np.testing.assert_allclose(result.predict(cars, offset=offset), expected, rtol=1e-7)
        with pytest.raises(InputError, match="the fit had an offset"):
            result.predict(cars)
    with pytest.raises(InputError, match="do not pass offset"):
        selparity.fit(formula, cars, "full").predict(cars, offset=offset)


def test_every_count_of_dropped_rows_names_the_columns(cars):
    frame = cars.assign(hp=cars.hp.where(cars.am == 1), wt=cars.wt.where(cars.index > 0))
    dropped = "20 dropped for missing values: 19 in hp, 1 in wt"
    result = selparity.fit("mpg ~ wt + hp", frame, "full")
    assert dropped in result.summary()
    assert result.to_dict()["missing_counts"] == {"hp": 19, "wt": 1}
    for formula in ("mpg ~ wt + hp + factor(am)", "am ~ wt + hp"):
        with pytest.raises(InputError, match=dropped):
            selparity.fit(formula, frame, "lasso-cv")
    with pytest.raises(InputError, match=r"0 left \(32 dropped for missing values: 32 in x2\)"):
        selparity.fit(cars[["wt"]].assign(b=np.nan).to_numpy(), cars.mpg, "full")


@pytest.mark.parametrize(
    ("formula", "family", "columns"),
    [
        ("y ~ age + ethnic", "binomial", "ethnicOther"),
        ("y ~ age + ethnic", "poisson", "ethnicOther"),
        ("Surv(time, y) ~ age + ethnic", "cox", "ethnicOther"),
        ("y ~ age + relevel(ethnic, 'Other')", "binomial", r"\S+ \S+Black and \S+ \S+White"),
        ("I(age + time > 0) ~ age + noise + time", "binomial", "age and time"),
    ],
)
def test_the_separation_message_names_the_columns(formula, family, columns):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame(rng.normal(size=(300, 3)), columns=["age", "time", "noise"])
    frame["ethnic"] = ["Other"] * 3 + list(rng.choice(["Black", "White"], 297))
    frame["y"] = (rng.random(300) < 0.4) & (frame.ethnic != "Other")
    if "noise" in formula:
        frame = frame[(frame.age + frame.time).abs() > 0.3]
    with pytest.raises(InputError, match=f"the cause: {columns}$"):
        selparity.fit(formula, frame, "full", family=family)


def test_a_search_that_passes_separation_names_the_column(cars):
    result = selparity.fit("vs ~ wt + I(carb == 8)", cars, "backward-aic", family="binomial")
    assert "the estimates are infinite in a model with I(carb == 8)TRUE" in result.notes


def test_the_output_names_the_modelled_level(cars):
    frame = cars.assign(group=np.where(cars.vs == 1, "case", "control"))
    result = selparity.fit("group ~ wt", frame, "full", family="binomial")
    assert "probability that group is 'control'" in result.summary()
    result = selparity.fit(cars.wt.to_numpy(), list(frame.group), "full", family="binomial")
    assert result.to_dict()["modelled_level"] == "control"


def test_levels_that_differ_only_in_case_get_a_note(cars):
    frame = cars.assign(sex=["male", "Male", "female", "female"] * 8)
    (note,) = selparity.fit("mpg ~ sex", frame, "full").notes
    assert "'male' and 'Male'" in note


def test_the_summary_names_the_criterion_and_mentions_selection_only_after_one(cars):
    searched = selparity.fit("mpg ~ .", cars, "backward-aic").summary()
    assert "extractAIC" in searched and "ignore selection" in searched
    assert "select" not in selparity.fit("mpg ~ .", cars, "full", bootstrap=5).summary()


@pytest.mark.parametrize(
    ("method", "arguments", "message"),
    [
        ("backward-aic", {"folds": "gear"}, "has no effect"),
        ("backward-aic", {"folds": "gear", "validate": 5}, "has no effect"),
        ("lasso-cv:folds=5", {"folds": "gear"}, "has no effect"),
        ("full", {"ties": "breslow"}, "only to Cox models"),
        ("full", {"strata": "gear"}, "strata belong to Cox"),
        ("full", {"offset": "hp"}, r"repeats offset\(hp\)"),
    ],
)
def test_an_argument_without_effect_is_an_error(cars, method, arguments, message):
    with pytest.raises(InputError, match=message):
        selparity.fit("mpg ~ wt + qsec + offset(hp)", cars, method, **arguments)


@pytest.mark.parametrize("suffix", ["png", "svg", "pdf"])
def test_a_plot_replaces_only_a_file_that_selparity_wrote(cars, tmp_path, suffix):
    result, path = selparity.fit("mpg ~ wt + drat", cars, "backward-aic"), tmp_path / f"a.{suffix}"
    path.write_text("another figure")
    with pytest.raises(InputError, match="overwrite=True"):
        result.save_plots(path)
    assert path.read_text() == "another figure"
    result.save_plots(path, overwrite=True)
    result.save_plots(path)
    assert suffix.encode() in path.read_bytes()[:200].lower()


@pytest.fixture(scope="module")
def outcomes():
    rng = np.random.default_rng(3)
    table = pd.DataFrame({"a": rng.normal(size=60), "b": rng.normal(size=60)})
    table["time"], table["status"] = rng.exponential(size=60), rng.integers(0, 2, 60)
    table["arm"] = rng.choice(["case", "control"], 60)
    table.loc[0, "time"] = np.nan
    return table


RESPONSE_COPIES = [
    (lambda table: table.time, "time", "gaussian"),
    (lambda table: table[["time"]], "time", "gaussian"),
    (lambda table: table.time.to_numpy(), "time", "gaussian"),
    (lambda table: table.time.rename("other"), "time", "gaussian"),
    (lambda table: table.status.astype(float), "status", "binomial"),
    (lambda table: table.status == 1, "status", "binomial"),
    (lambda table: table.arm.tolist(), "arm", "binomial"),
    (lambda table: table.arm.astype("category"), "arm", "binomial"),
    (lambda table: table[["time", "status"]], "Surv(time, status)", "cox"),
    (lambda table: table[["time", "status"]].to_numpy(), "Surv(time, status)", "cox"),
    (lambda table: np.rec.fromarrays([table.status == 1, table.time]), "Surv(time, status)", "cox"),
]


@pytest.mark.parametrize(("get_y", "response", "family"), RESPONSE_COPIES)
def test_columns_that_equal_the_response_are_not_predictors(outcomes, get_y, response, family):
    actual = selparity.fit(outcomes, get_y(outcomes), "full", family=family)
    expected = selparity.fit(f"{response} ~ .", outcomes, "full", family=family)
    assert actual.coefficients == expected.coefficients


@pytest.mark.parametrize(
    "get_y", [lambda table: np.log(table.time), lambda table: table[["time"]] + 1]
)
def test_a_transformed_column_as_the_response_is_ambiguous(outcomes, get_y):
    with pytest.raises(InputError, match="y is named 'time', but its values differ"):
        selparity.fit(outcomes, get_y(outcomes), "full")
    assert "time" in selparity.fit(outcomes, get_y(outcomes).to_numpy() ** 2, "full").coefficients


@pytest.mark.parametrize(("get_y", "response", "family"), RESPONSE_COPIES)
def test_response_copies_in_r(outcomes, get_y, response, family):
    actual = selparity.fit(outcomes, get_y(outcomes), "full", family=family, engine="r")
    expected = selparity.fit(f"{response} ~ .", outcomes, "full", family=family)
    assert actual.coefficients == pytest.approx(expected.coefficients, rel=1e-6)
