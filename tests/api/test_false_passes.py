"""Wrong ports that must not pass, and what a verdict says that it covers."""

import json
import stat
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import selparity
from selparity.api.testing import BaselineAssertion
from selparity.core.errors import InputError

RNG = np.random.default_rng(5)
X = RNG.normal(size=(40, 3))
Y = 1 + X @ [2, 1, 0] + RNG.normal(size=40)
LEAST_SQUARES = """import numpy as np
def solve(X, y):
    return np.linalg.lstsq(np.column_stack([np.ones(len(y)), X]), y)[0]
"""
R_FUNCTIONS = """
plain <- function(x, y) lm(y ~ x)
logistic <- function(x, y) glm(y ~ x, family = binomial)
no_model <- function(x, y) t.test(y)
nothing <- function(x, y) numeric()
extended <- function(x, y) list(
  coefficients = coef(lm(y ~ x)), sigma = 2, table = matrix(1:6, 2), label = "a",
  nested = list(value = 1), callback = identity
)
"""


def solve(X, y):
    return np.linalg.lstsq(np.column_stack([np.ones(len(y)), X]), y)[0]


def halve_values(X, y):
    return solve(X, y) / 2


@pytest.fixture(scope="module")
def r_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("r") / "original.R"
    path.write_text(R_FUNCTIONS)
    return path


def compare(engine, method="full", against="native", data=(X, Y), **keywords):
    return selparity.check(*data, method, engine=engine, against=against, **keywords).comparisons[0]


@pytest.mark.parametrize("lazy", [False, True], ids=["top-level", "inside-function"])
def test_two_functions_import_their_own_packages(tmp_path, lazy):
    statement = "from mypkg import solve, FACTOR\n"
    header = f"def fit(X, y):\n    {statement}" if lazy else f"{statement}def fit(X, y):\n"
    for name, factor in (("old", 1), ("new", 0.5)):
        (tmp_path / name / "mypkg").mkdir(parents=True)
        (tmp_path / name / "mypkg/__init__.py").write_text(f"{LEAST_SQUARES}FACTOR = {factor}\n")
        (tmp_path / name / "entry.py").write_text(f"{header}    return FACTOR * solve(X, y)\n")
    new, old = (f"py:{tmp_path}/{name}/entry.py:fit" for name in ("new", "old"))
    assert compare(new, "custom", old).verdict == "differ"
    assert compare(old).verdict == "agree"


def test_standard_errors_of_statsmodels_are_compared():
    def fit(X, y, covariance):
        import statsmodels.api as sm

        return sm.OLS(y, sm.add_constant(X)).fit(cov_type=covariance)

    def plain(X, y):
        return fit(X, y, "nonrobust")

    results = [compare(f) for f in (plain, lambda X, y: fit(X, y, "HC3"))]
    assert [each.verdict for each in results] == ["agree", "differ"]
    assert "standard_errors" in results[0].compared
    assert "standard_errors[" in results[1].cause


def test_invented_standard_errors_differ_unless_outputs_are_narrowed():
    def port(X, y):
        return {"coefficients": solve(X, y), "standard_errors": 999}

    assert compare(port).verdict == "differ"
    narrowed = compare(port, outputs="intercept,coefficients")
    assert (narrowed.verdict, narrowed.compared) == ("agree", ("intercept", "coefficients"))
    assert "standard_errors" in narrowed.not_compared
    for outputs in (["sigma"], ["coefficients", "sigma"], []):
        with pytest.raises(InputError, match="outputs"):
            compare(port, outputs=outputs)


@pytest.mark.parametrize(
    ("change", "output"), [("none", None), ("order", "at step 1"), ("criterion", "step_criteria")]
)
def test_invented_steps_differ(change, output):
    fit = selparity.fit(X, Y, "forward-aic")
    steps = fit.to_dict()["steps"]
    steps[0]["criterion"] += change == "criterion"
    result = {"intercept": fit.intercept, "coefficients": fit.coefficients}
    result["steps"] = steps[::-1] if change == "order" else steps
    comparison = compare(lambda X, y: result, "forward-aic")
    assert comparison.verdict == ("differ" if output else "agree")
    assert output is None or output in comparison.cause


@pytest.mark.parametrize("against", ["r", "native"])
@pytest.mark.parametrize("method", ["forward-aic", "forward-p", "both-aic:start=empty"])
@pytest.mark.parametrize("step_count", [1, None], ids=["stops-early", "complete"])
def test_after_a_tie_the_reference_resumes_from_the_ports_choice(against, method, step_count):
    data = np.column_stack([X, X[:, 0] * 453.6])
    steps = selparity.fit(data, Y, method).to_dict()["steps"][:step_count]
    steps[0]["term"] = {"x1": "x4", "x4": "x1"}[steps[0]["term"]]
    columns = [int(step["term"][1:]) - 1 for step in steps]
    intercept, *slopes = solve(data[:, columns], Y)
    result = intercept, {f"x{j + 1}": b for j, b in zip(columns, slopes, strict=True)}, steps
    comparison = compare(lambda X, y, **options: result, method, against, (data, Y))
    assert comparison.verdict == ("differ" if step_count else "tie"), comparison.cause
    assert ("; but at step 2, py:<lambda> stops" in comparison.cause) == bool(step_count)


@pytest.mark.parametrize(
    "change",
    [{}, {"sigma": 3}, {"label": "b"}, {"table": np.arange(1, 7)}, {"nested": {"value": [1, 1]}}],
    ids=str,
)
def test_further_outputs_are_compared(r_file, change):
    outputs = {"sigma": 2, "table": [[1, 3, 5], [2, 4, 6]], "label": "a", "nested": {"value": 1}}
    result = {"coefficients": solve(X, Y), **outputs, "callback": len, "own": 1, **change}
    comparison = compare(lambda X, y: result, "custom", f"rfile:{r_file}:extended")
    assert comparison.verdict == ("differ" if change else "agree")
    assert all(name in comparison.cause for name in change)
    assert comparison.not_compared == ("callback", "own")


def test_standard_errors_of_fitted_models_agree_at_the_estimates(r_file):
    def logistic(X, y):
        import statsmodels.api as sm

        return sm.GLM(y, sm.add_constant(X), sm.families.Binomial()).fit()

    comparisons = [compare(f"rfile:{r_file}:plain")] + [
        compare(engine, data=(X, 1.0 * (Y > 1)), family="binomial")
        for engine in (logistic, f"rfile:{r_file}:logistic")
    ]
    assert [(c.verdict, "standard_errors" in c.compared) for c in comparisons] == [
        ("agree", True)
    ] * 3


@pytest.mark.parametrize("function", ["no_model", "nothing"])
def test_an_r_result_without_coefficients_fails(r_file, function):
    comparison = compare(lambda X, y: np.zeros(4), "custom", f"rfile:{r_file}:{function}")
    assert comparison.verdict == "failed"
    assert "has no coefficients" in comparison.cause


@pytest.mark.parametrize("edited", ["original.R", "helper.R", "original.py"])
def test_an_edited_original_makes_its_baseline_stale(tmp_path, edited):
    (tmp_path / "helper.R").write_text("model <- function(x, y) lm(y ~ x)\n")
    (tmp_path / "original.R").write_text('source("helper.R")\nsolve <- model\n')
    (tmp_path / "original.py").write_text(LEAST_SQUARES)
    kind, suffix = ("py", "py") if edited.endswith("py") else ("rfile", "R")
    original, path = f"{kind}:{tmp_path}/original.{suffix}:solve", tmp_path / "baseline.json"
    BaselineAssertion(path, True, "--update")(solve, "custom", X, Y, against=original)
    assert selparity.diff(path, engine=solve).passed

    with (tmp_path / edited).open("a") as file:
        file.write("# edited\n")

    with pytest.raises(InputError, match="is stale"):
        selparity.diff(path, engine=solve)
    with pytest.raises(AssertionError, match="is stale"):
        BaselineAssertion(path, False, "--update")(solve, "custom", X, Y, against=original)
    assert selparity.diff(path, engine=original).passed


def test_the_fixture_picks_problems_as_a_live_check_and_keeps_calls_apart(tmp_path):
    live = selparity.check(method="full", engine=solve, against="native", outputs="intercept")
    for update in (True, False):
        assertion = BaselineAssertion(tmp_path / "test.json", update, "--update")
        first = assertion(solve, "full", against="native", outputs="intercept")
        assert assertion(solve, "full", X, Y, against="native").passed
        assert [c.problem for c in first.comparisons] == [c.problem for c in live.comparisons]
    assert {path.name for path in tmp_path.iterdir()} == {"test.json", "test.2.json"}


def test_an_update_keeps_the_files_mode(tmp_path):
    path = selparity.record(tmp_path / "baseline.json", X, Y, "full").path
    path.chmod(0o600)
    selparity.record(path, update=True)
    BaselineAssertion(path, True, "--update")(solve, "full", X, Y, against="native")
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_every_format_names_the_outputs_and_the_skipped_problems(tmp_path):
    result = selparity.check(method="full", engine=solve, against="native", out=tmp_path)
    content = json.loads(json.dumps(result.to_dict()))
    assert content["comparisons"][0]["compared"] == ["intercept", "coefficients", "selected"]
    assert "weighted" in [each["problem"] for each in content["skipped"]]
    junit = ElementTree.parse(tmp_path / "junit.xml").getroot()
    skipped_count = len(result.skipped) + len(result.notes)
    assert int(junit.get("skipped")) == len(list(junit.iter("skipped"))) == skipped_count
    for text in (repr(result), *((tmp_path / n).read_text() for n in ("report.md", "junit.xml"))):
        assert "Compared: intercept, coefficients, selected." in text
        assert "Not compared: residual" in text
        assert "has no parameter named 'weights'" in text


def test_outputs_replace_neither_a_users_file_nor_the_data(tmp_path):
    data = tmp_path / "data.csv"
    pd.DataFrame({"x": X[:, 0], "y": Y}).to_csv(data, index=False)
    (tmp_path / "report.md").write_text("my notes")
    before, started = {path: path.read_bytes() for path in tmp_path.iterdir()}, []
    for keywords in (
        {"out": tmp_path},
        {"junit": tmp_path / "report.md"},
        {"junit": data, "overwrite": True},
    ):
        with pytest.raises(InputError, match=r"did not write|is the data file"):
            selparity.check(data, "y", "full", progress=lambda *_: started.append(1), **keywords)
    assert not started
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize("raises", [False, True])
def test_the_output_directory_holds_rows_only_on_request(tmp_path, raises):
    def port(X, y):
        if raises:
            raise ValueError(f"bad rows {X.tolist()}")
        return halve_values(X, y)

    table = pd.DataFrame({"unused": 0, "x": 7654321.0 + np.arange(9), "y": Y[:9]})
    table.loc[0, "x"] = np.nan
    for include_data in (False, True):
        out = tmp_path / str(include_data)
        keywords = {"formula": "y ~ x", "out": out, "include_data": include_data}
        comparison = compare(port, data=(table, None), **keywords)
        files = [path for path in out.rglob("*") if path.is_file()]
        assert any(b"765432" in path.read_bytes() for path in files) == include_data
        if not include_data:
            lines = (out / comparison.reproducer).read_text().splitlines()
            assert set(lines[2].removeprefix("rows: ").split(", ")) <= set("23456789")
            assert sorted(lines[3].removeprefix("columns: ").split(", ")) == ["2 (x)", "3 (y)"]


def test_junit_lists_the_families_that_were_not_run(tmp_path):
    def fit_least_squares(X, y):
        return np.linalg.lstsq(np.column_stack([np.ones(len(y)), X]), y)[0]

    path = tmp_path / "junit.xml"
    selparity.check(method="full", engine=fit_least_squares, against="native", junit=path)
    messages = [each.get("message") for each in ElementTree.parse(path).iter("skipped")]
    assert any("Binomial, Poisson and Cox problems were not run" in each for each in messages)
