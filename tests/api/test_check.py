import json
import shlex
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

import selparity
from selparity import InputError
from selparity.core.family import FAMILIES
from selparity.methods.catalogue import METHODS

PORT = """
import numpy as np
from sklearn.linear_model import Lasso

def fit(X, y, lambda_):
    print("fitting")
    return Lasso(lambda_, tol=1e-14, max_iter=10**6).fit(X, y)

def ols(X, y):
    return np.linalg.lstsq(np.column_stack([np.ones(len(y)), X]), y)[0]

def dislikes_large_values(X, y):
    if X.max() > 400:
        raise OverflowError("too large")
    return ols(X, y)
"""


@pytest.fixture(autouse=True)
def enter_working_directory(tmp_path, monkeypatch):
    (tmp_path / "port.py").write_text(PORT)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("family", FAMILIES)
def test_native_matches_r_on_the_battery(family):
    result = selparity.check(family=family)
    assert result.passed, result
    assert not result.left_out
    fitted = {
        each.method.partition(":")[0] for each in result.comparisons if each.verdict == "agree"
    }
    defaults = [method for method in METHODS.values() if method.runs_by_default]
    assert fitted == {method.name for method in defaults if family in method.families}


def test_every_method_agrees_on_uscrime(cli):
    code, out, _ = cli("check", "r:MASS::UScrime", "--y", "y", "--json")
    comparisons = json.loads(out)["comparisons"]
    assert (code, len(comparisons)) == (0, sum(each.runs_by_default for each in METHODS.values()))
    assert {each["verdict"] for each in comparisons} == {"agree"}
    assert (
        comparisons[0].items()
        >= {"problem": "r:MASS::UScrime", "engine": "native", "against": "r", "cause": None}.items()
    )


def test_the_output_names_both_engines_the_count_and_the_bound(cli):
    code, out, _ = cli("check", "r:datasets::mtcars", "--y", "mpg", "--method", "full")
    assert code == 0
    assert "1.0e-08" in out
    assert out.endswith("native against r, 1 fit compared with seed 1: 1 agree\n")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--engine r", "both sides are r"),
        ("--engine py:port.py:ols --against py:./port.py:ols --method full", "both sides"),
        ("--engine sklearn --method full --method best-subset", "no fit of best-subset"),
        ("--family cox --method lasso-cp", "is not supported for the"),
        ("--family cox --engine glmnet-python", "no fit could be compared"),
        ("--engine py:port.py:ols", "name the method"),
        ("--method custom", "no fit of custom"),
        ("--y mpg", "y requires X"),
        ("--family gausian", "unknown family"),
        ("--timeout 0", "timeout must be"),
        ("--method full --out port.py", "cannot write to port.py"),
    ],
)
def test_a_check_never_passes_having_compared_nothing(cli, arguments, message):
    code, out, error = cli("check", *arguments.split())
    assert (code, out) == (2, "")
    assert message in error


def test_the_battery_gives_a_function_only_problems_that_it_can_take():
    result = selparity.check(engine="py:port.py:ols", method="full")
    frame = result.to_frame().set_index("problem")
    assert {"weighted", "interaction", "logistic"}.isdisjoint(frame.index)
    assert frame.loc["independent", "verdict"] == "agree"
    assert frame.loc["collinear", "cause"].startswith("aliasing:")
    assert sum(result.left_out.values()) == 2  # one has weights, and one a forced term
    assert not result
    assert "Not passed" in result._repr_html_()


def test_a_failure_is_saved_at_its_smallest_with_a_command_that_repeats_it(cli, tmp_path):
    port = "--engine", "py:port.py:fit", "--method", "lasso:lambda=0.1"
    data = "r:datasets::mtcars", "--formula", "mpg ~ wt + log(hp) + factor(cyl)"
    code, out, _ = cli("check", *data, *port, "--json", "--out", "out", "--junit", "ci/junit.xml")
    (failure,) = json.loads(out)["comparisons"]
    assert (code, failure["verdict"]) == (1, "differ")
    file = tmp_path / "out" / failure["reproducer"]
    rows, columns = pd.read_csv(file).shape
    assert (rows <= 3, columns) == (True, 2)
    assert "no-standardisation" in (tmp_path / "out/report.html").read_text()
    assert len(ElementTree.parse("ci/junit.xml").findall(".//failure")) == 1

    code, out, _ = cli(*shlex.split(file.with_suffix(".txt").read_text().splitlines()[0])[1:])
    assert code == 1
    assert "no-standardisation" in out


def test_a_crash_is_reduced_to_the_row_and_column_that_cause_it(tmp_path):
    X = np.random.default_rng(1).normal(size=(50, 6))
    X[17, 4] = 500
    engine = "py:port.py:dislikes_large_values"
    result = selparity.check(
        X, X[:, 0] + 1, "full", engine=engine, against="native", out="out", include_data=True
    )
    table = pd.read_csv(tmp_path / "out" / result.comparisons[0].reproducer)
    assert (list(table), len(table), table["x5"].max()) == (["y", "x5"], 2, 500)


def test_levels_that_csv_would_lose_are_saved_as_parquet():
    table = pd.DataFrame(
        {"y": np.sin(np.arange(12)), "g": pd.Categorical(list("ba") * 6, ["b", "a"])}
    )
    result = selparity.check(
        table, "y", "full", engine=lambda X, y: [0, 1], against="native", out="o", include_data=True
    )
    assert list(pd.read_parquet(f"o/{result.comparisons[0].reproducer}")["g"].cat.categories) == [
        "b",
        "a",
    ]


def test_a_port_that_hangs_is_not_tried_on_every_problem():
    def hangs(X, y):
        while True:
            pass

    result = selparity.check(engine=hangs, against="native", method="full", timeout=0.2)
    assert result.counts["failed"] == len(result.comparisons) == 1


def test_two_users_functions_need_no_method():
    with pytest.raises(InputError, match="lambda_"):
        selparity.check(engine="py:port.py:ols", against="py:port.py:fit", method="custom:lambda=1")
    assert selparity.check(
        engine="py:port.py:ols", against="py:port.py:dislikes_large_values"
    ).counts["agree"]
