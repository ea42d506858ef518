import json
import pickle

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from hypothesis import assume, given, settings
from hypothesis import strategies as st

import selparity
from selparity.core.errors import InputError
from selparity.io.columns import CONTRASTS_KEY, Contrasts

ROW_COUNT = 160
TERMS = [
    "x",
    "`z z`",
    "f",
    "o",
    "b",
    "code",
    "summed",
    "day",
    "x:g",
    "f * g",
    "g / k",
    "poly(k, 3)",
    "poly(x, 2, raw = TRUE):b",
    "scale(x)",
    "ns(x, 3)",
    "bs(k, df = 4):g",
    "rcs(k, 4)",
    "log(k + 0.1234567890123456)",
    "cut(x, 3)",
    "cut(k, quantile(k), include.lowest = TRUE)",
    "cut(x, c(-Inf, -0.5, Inf), labels = c('lo', 'hi'))",
    "I(k > median(k))",
    "I((k - mean(k))^2 / sd(k))",
    "factor(`z z` %% 3, labels = c('a', 'b', 'c'))",
    "relevel(f, ref = 3)",
    "as.numeric(o)",
    "interaction(g, code)",
    "I(code == '01')",
    "ifelse(is.na(x), 'none', as.character(g))",
]
RESPONSES = {
    "gaussian": "y",
    "binomial": "outcome",
    "poisson": "count",
    "multinomial": "species",
    "cox": "Surv(time, status)",
}


def make_frame(seed, row_count=ROW_COUNT):
    rng = np.random.default_rng(seed)

    def draw_levels(levels):
        return rng.permutation(np.resize(levels, row_count))

    x = rng.normal(size=row_count)
    frame = pd.DataFrame(
        {
            "y": x + rng.normal(size=row_count),
            "outcome": np.where(x + 2 * rng.normal(size=row_count) > 0, "yes", "no"),
            "count": rng.poisson(np.exp(x / 3)),
            "species": draw_levels(["=a", "b", "c"]),
            "time": np.ceil(20 * rng.exponential(np.exp(-x / 2))),
            "status": rng.random(row_count) < 0.7,
            "x": np.where(np.arange(row_count) % 40 == 3, np.nan, x),
            "k": rng.uniform(1, 5, row_count),
            "z z": draw_levels(range(1, 9)),
            "f": pd.Categorical(draw_levels(["u", "v", "w"]), ["w", "unused", "u", "v"]),
            "g": draw_levels(["F", "M"]),
            "o": pd.Categorical(draw_levels(["lo", "mid", "hi"]), ["lo", "mid", "hi"], True),
            "b": draw_levels([True, False]),
            "code": pd.Categorical(draw_levels(["01", "02", "x"])),
            "summed": pd.Categorical(draw_levels(["p", "q", "r"])),
            "day": np.datetime64("1970-01-01") + rng.integers(0, 30, row_count),
            "exposure": rng.uniform(1, 2, row_count),
        }
    )
    frame.attrs[CONTRASTS_KEY] = {"summed": Contrasts(function="contr.sum")}
    return frame


FRAME = make_frame(1)
TIMES = [0.5, 7.0, 12.5, 1000.0]  # before the first event, at one, between two, after the last
NEW_FRAME = FRAME.iloc[::-7].assign(k=lambda frame: 3 + (frame.k - 3) / 2)


def copy_through_file(result, directory, **arguments):
    result.save(directory / "model.json", **arguments)
    return selparity.load_model(directory / "model.json")


def assert_equal_predictions(copy, result, new, **arguments):
    for kind in ("link", "response"):
        expected = result.predict(new, type=kind, **arguments)
        assert np.isfinite(expected).any()
        # The saved design lacks the columns of zeros, so only the order of a sum differs.
        actual = copy.predict(new, type=kind, **arguments)
        np.testing.assert_allclose(actual, expected, rtol=1e-12, atol=1e-13)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    family=st.sampled_from(list(RESPONSES)),
    terms=st.lists(st.sampled_from(TERMS), min_size=2, max_size=5, unique=True),
    suffix=st.sampled_from(["", " - 1", " + offset(log(exposure))"]),
    method=st.sampled_from(["full", "backward-aic", "lasso:lambda=0.02"]),
)
def test_saved_and_pickled_models_predict_as_the_fit(
    tmp_path_factory, family, terms, suffix, method
):
    method = "lasso:lambda=0.02" if family == "multinomial" else method
    formula = f"{RESPONSES[family]} ~ {' + '.join(terms)}{suffix}"
    try:
        result = selparity.fit(formula, FRAME, method, family=family)
    except InputError:
        assume(False)
    model = copy_through_file(result, tmp_path_factory.mktemp("model"))
    for copy in (model, pickle.loads(pickle.dumps(result))):
        assert_equal_predictions(copy, result, NEW_FRAME)
        if family == "cox":
            expected = result.predict_survival(NEW_FRAME, TIMES)
            np.testing.assert_allclose(copy.predict_survival(NEW_FRAME, TIMES), expected, 1e-11)


@pytest.mark.parametrize("term", TERMS)
def test_each_term_predicts_the_fitted_design_from_one_row_of_a_file(term, tmp_path):
    result = selparity.fit(f"y ~ {term}", FRAME, "full")
    model = copy_through_file(result, tmp_path)
    # Read alone, this row's g is the logical FALSE and its code is the number 1.
    row = np.flatnonzero((FRAME.g == "F") & (FRAME.code == "01") & FRAME.x.notna())[0]
    FRAME.iloc[[row]].to_csv(tmp_path / "row.csv", index=False)
    fitted = result.intercept + result.problem.design.to_dense() @ result.slopes
    expected = result.problem.expand_rows(fitted)[row]
    np.testing.assert_allclose(model.predict(tmp_path / "row.csv"), [expected], rtol=1e-12)
    assert (model.coefficients, model.intercept) == (result.coefficients, result.intercept)


@pytest.mark.parametrize("convert", [np.asarray, scipy.sparse.csc_array], ids=["dense", "sparse"])
def test_a_fit_to_an_array_keeps_its_offset(convert, tmp_path):
    X, offset = convert(FRAME[["k", "z z", "y"]].to_numpy()), np.log(FRAME.exposure.to_numpy())
    counts = FRAME["count"].to_numpy()
    result = selparity.fit(X, counts, "lasso:lambda=0.05", family="poisson", offset=offset)
    model = copy_through_file(result, tmp_path)
    assert_equal_predictions(model, result, X, offset=offset)
    with pytest.raises(InputError, match="pass an offset"):
        model.predict(X)
    with pytest.raises(InputError, match="the fit has 3 columns, but the new rows have 2"):
        model.predict(X[:, :2], offset=offset)


@pytest.mark.parametrize("offset", ["exposure", FRAME.exposure.to_numpy()], ids=["name", "values"])
def test_a_fit_to_a_table_keeps_its_offset_argument(offset, tmp_path):
    result = selparity.fit(FRAME[["y", "k", "f", "exposure"]], "y", "full", offset=offset)
    model = copy_through_file(result, tmp_path)
    assert_equal_predictions(model, result, NEW_FRAME, offset=NEW_FRAME.k)
    with pytest.raises(InputError, match="the fit had an offset"):
        model.predict(NEW_FRAME[["k", "f"]])


def test_a_model_without_terms_predicts_its_intercept(tmp_path):
    model = copy_through_file(selparity.fit("y ~ k + f", FRAME, "lasso:lambda=100"), tmp_path)
    assert model.columns == []
    np.testing.assert_allclose(model.predict({"other": [1, 2]}), [FRAME.y.mean()] * 2)


def test_a_function_never_takes_its_state_from_the_new_rows():
    result = selparity.fit("y ~ as.numeric(k)", FRAME, "full")
    with pytest.raises(InputError, match="another type than in the fitted table"):
        result.predict({"k": ["low", "high"]})


@pytest.mark.parametrize("times", [None, TIMES], ids=["every event", "given times"])
@pytest.mark.parametrize(
    "formula",
    [
        "Surv(time, status) ~ x + strata(g, code) + offset(log(exposure))",
        "Surv(time, status) ~ rcs(k, 3) + strata(cut(x, 2)) + strata(b)",
        "Surv(time / 2 - 1, time, status) ~ x + f + cluster(`z z`)",
    ],
)
def test_the_command_predicts_survival_as_the_fit(cli, tmp_path, formula, times):
    result = selparity.fit(formula, FRAME, "full")
    model = copy_through_file(result, tmp_path, times=times)
    assert "z z" not in model.columns
    rows = FRAME[(FRAME.g == "F") & (FRAME.code == "01")]
    rows.to_csv(tmp_path / "new.csv", index=False)
    arguments = [tmp_path / "model.json", tmp_path / "new.csv", "--times", "0.5,7,12.5,1e3"]
    header, *lines = cli("predict", *arguments)[1].splitlines()
    assert header == "survival_0.5,survival_7,survival_12.5,survival_1000"
    expected = result.predict_survival(rows, TIMES)
    np.testing.assert_allclose(np.genfromtxt(lines, delimiter=","), expected, rtol=1e-11)


def test_the_command_takes_an_array_models_offset_and_strata_from_columns(cli, tmp_path):
    X, y = FRAME[["k", "y"]].to_numpy(), FRAME[["time", "status"]].to_numpy(float)
    roles = {"offset": FRAME.exposure.to_numpy(), "strata": FRAME.g.to_numpy()}
    result = selparity.fit(X, y, "full", family="cox", **roles)
    result.save(tmp_path / "model.json")
    FRAME[["g", "k", "exposure", "y"]].to_csv(tmp_path / "new.csv", index=False)
    arguments = [tmp_path / "model.json", tmp_path / "new.csv", "--times", "7", "--json"]
    output = cli("predict", *arguments, "--offset", "exposure", "--strata", "g")[1]
    expected = result.predict_survival(X, 7, **roles)[:, 0]
    np.testing.assert_allclose(json.loads(output)["survival_7"], expected, rtol=1e-11)


def test_a_hazard_saved_at_given_times_lists_no_event_time(tmp_path):
    result = selparity.fit("Surv(time, status) ~ x", FRAME, "full")
    model = copy_through_file(result, tmp_path, times=[12.5, 3.5])
    (hazard,) = json.loads((tmp_path / "model.json").read_text())["baseline_hazard"]
    assert hazard["times"] == [3.5, 12.5]
    with pytest.raises(InputError, match=r"saved with times=3.5,12.5, .* at time 7"):
        model.predict_survival(NEW_FRAME, [3.5, 7])


def test_only_a_cox_model_takes_times(tmp_path):
    result = selparity.fit("y ~ x", FRAME, "full")
    with pytest.raises(InputError, match="times applies only to Cox models"):
        result.save(tmp_path / "model.json", times=[1])
    with pytest.raises(InputError, match="not supported for the gaussian family"):
        copy_through_file(result, tmp_path).predict_survival(NEW_FRAME, [1])


def replace_field(content, path, value):
    *parents, last = path.split("/")
    for key in parents:
        content = content[int(key) if isinstance(content, list) else key]
    if value is None:
        del content[last]
    else:
        content[last] = value


@pytest.fixture(scope="module")
def model_text(tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "model.json"
    selparity.fit("y ~ scale(x) + f + poly(k, 2)", FRAME, "full").save(path)
    return path.read_text()


@pytest.mark.parametrize(
    ("path", "value", "message"),
    [
        ("format", "other", "is not a saved model"),
        ("format_version", 2, "has format version 2, .* upgrade selparity"),
        ("format_version", "1", "damaged: format_version is '1'"),
        ("family", "os.system", "unknown family"),
        ("intercept", None, "damaged: intercept: Field required"),
        ("intercept", [1.0, 2.0], "must be one number"),
        ("coefficients/fu", "1", "damaged: coefficients.fu"),
        ("coefficients/fu", float("nan"), "finite number"),
        ("coefficients/fu", None, "inputs and coefficients differ in fu"),
        ("classes", ["a", "b"], "does not suit the gaussian family"),
        ("unknown", 1, "damaged: unknown"),
        ("inputs/columns/x", None, "reads 'x', which is not among the columns"),
        ("inputs/variables/f", None, "undeclared"),
        ("inputs/variables/f/levels", ["w", "u"], "has 1 columns, but 2 coefficients"),
        ("inputs/fitted_state/scale(x)", None, r"fitted_state lacks valid values for scale\(x\)"),
        ("inputs/fitted_state/poly(k, 2)", [1.0], "fitted_state lacks valid values for poly"),
        ("inputs/offset_column", "x", "offsets is empty"),
        ("inputs/offsets", ["system('touch marker')"], "cannot use the function system"),
        ("inputs/offsets", ["__import__('os')"], "damaged"),
    ],
)
def test_a_damaged_file_is_refused(model_text, tmp_path, path, value, message):
    content = json.loads(model_text)
    replace_field(content, path, value)
    (tmp_path / "model.json").write_text(json.dumps(content))
    with pytest.raises(InputError, match=message):
        selparity.load_model(tmp_path / "model.json")


def test_other_files_are_refused(model_text, tmp_path):
    path = tmp_path / "model.json"
    with pytest.raises(InputError, match="cannot read"):
        selparity.load_model(path)
    for content, message in [
        (model_text[:-20].encode(), "damaged: it is not valid JSON"),
        (model_text.replace('"fv":', '"fu":').encode(), "repeats a key"),
        (pickle.dumps([1]), "is not a saved model"),
        (b"[" * 100_000, "is not a saved model"),
    ]:
        path.write_bytes(content)
        with pytest.raises(InputError, match=message):
            selparity.load_model(path)


def test_a_reformatted_file_predicts_the_same(model_text, tmp_path):
    path = tmp_path / "model.json"
    path.write_text(model_text)
    expected = selparity.load_model(path).predict(NEW_FRAME)
    path.write_text(json.dumps(json.loads(model_text), sort_keys=True), encoding="utf-8-sig")
    np.testing.assert_array_equal(selparity.load_model(path).predict(NEW_FRAME), expected)


def test_saving_replaces_only_a_saved_model(tmp_path):
    result, path = selparity.fit("y ~ k", FRAME, "full"), tmp_path / "data.json"
    path.write_text("{}")
    with pytest.raises(InputError, match="selparity did not write it"):
        result.save(path)
    result.save(path, overwrite=True)
    result.save(path)


def test_the_command_reads_the_table_options(cli, tmp_path):
    data, new, model = tmp_path / "data.csv", tmp_path / "new.csv", tmp_path / "model.json"
    FRAME.to_csv(data, index=False)
    new.write_text("g;k\nF;1,5\nM;?\n")
    arguments = ["--formula", "outcome ~ g + k", "--family", "binomial", "--method", "full"]
    code, output, _ = cli("fit", data, *arguments, "--save", model, "--json")
    fit = json.loads(output)
    link = fit["intercept"] + 1.5 * fit["coefficients"]["k"]
    code, output, _ = cli("predict", model, new, "--na", "?", "--decimal", ",")
    header, first, second = output.splitlines()
    assert (code, header, second) == (0, "prediction", "NA")
    assert float(first) == pytest.approx(1 / (1 + np.exp(-link)), rel=1e-14)
    output = cli("predict", model, new, "--na", "?", "--type", "link", "--json")[1]
    assert json.loads(output) == {"prediction": [pytest.approx(link, rel=1e-14), None]}


def test_the_command_prints_a_column_for_each_class(cli, tmp_path):
    result = selparity.fit("species ~ k + f", FRAME, "ridge:lambda=0.1", family="multinomial")
    result.save(tmp_path / "model.json")
    NEW_FRAME.to_csv(tmp_path / "new.csv", index=False)
    header, *rows = cli("predict", tmp_path / "model.json", tmp_path / "new.csv")[1].splitlines()
    assert header == "'=a,b,c"
    np.testing.assert_allclose(np.loadtxt(rows, delimiter=","), result.predict(NEW_FRAME))
