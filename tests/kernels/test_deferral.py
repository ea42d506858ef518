"""The `fit` command with interpreted kernels, against the same command with compiled ones."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from click.testing import CliRunner

from selparity.cli import app

MAIN = """
import json, sys
from click.testing import CliRunner
from selparity.cli import app, startup
from selparity.kernels import deferral

startup._is_long = lambda arguments: False
deferral.CACHED_BUDGET_SECONDS = deferral.UNCACHED_BUDGET_SECONDS = float(sys.argv[1])
outputs = [CliRunner().invoke(app, arguments).stdout for arguments in json.loads(sys.argv[2])]
print(json.dumps([outputs, sorted({"numba", "pandas", "scipy"} & set(sys.modules))]))
"""
RESPONSES = {
    "gaussian": "y",
    "binomial": "event",
    "poisson": "count",
    "cox": "Surv(time, event)",
    "multinomial": "label",
}
CASES = {
    "gaussian": "both-p backward-aic forward-cv:folds=3 best-subset lasso-cp lasso-loo "
    "lasso-cv:folds=3 enet-bic relaxed-lasso-aic mcp-bic",
    "binomial": "both-aic lasso-bic group-lasso:lambda=0.03",
    "poisson": "backward-p enet:lambda=0.05 lasso-cv:folds=3,nlambda=10",
    "cox": "backward-aic lasso:lambda=0.03 lasso-cv:folds=3,nlambda=10",
    "multinomial": "lasso:lambda=0.03",
}


@pytest.fixture
def table_path(tmp_path):
    rng = np.random.default_rng(1)
    table = pd.DataFrame(rng.normal(size=(40, 3)), columns=["a", "b", "c"])
    y = table.a + table.b / 2 + rng.normal(size=40)
    table.assign(
        group=rng.choice(["u", "v", "w"], 40),
        y=y,
        event=(y + rng.normal(size=40) > 0).astype(int),
        count=rng.poisson(np.exp(y / 2)),
        time=np.exp(-y).round(1) + 0.1,
        label=np.digitize(y, [-0.7, 0.7]),
    ).to_csv(tmp_path / "table.csv", index=False)
    return tmp_path / "table.csv"


def make_arguments(path, family, method):
    formula = f"{RESPONSES[family]} ~ a + b + c + group"
    return [
        "fit",
        str(path),
        "--formula",
        formula,
        "--family",
        family,
        "--method",
        method,
        "--json",
    ]


def run_in_new_process(commands, budget_seconds, stdin=None):
    """Return the output of each command, and which slow libraries were imported."""
    command = [sys.executable, "-c", MAIN, str(budget_seconds), json.dumps(commands)]
    process = subprocess.run(command, input=stdin, capture_output=True, text=True, timeout=600)
    assert process.returncode == 0, process.stderr
    return json.loads(process.stdout)


def run_compiled(arguments):
    result = CliRunner(env={"SELPARITY_ALWAYS_COMPILE": "1"}).invoke(app, arguments)
    assert result.exit_code == 0, result.output
    return result.stdout


def flatten_json(value, path=""):
    if not isinstance(value, dict | list):
        return {path: value}
    items = value.items() if isinstance(value, dict) else enumerate(value)
    return {k: v for key, item in items for k, v in flatten_json(item, f"{path}/{key}").items()}


def test_small_fits_need_no_compiler_and_agree_with_compiled_ones(table_path):
    commands = [
        make_arguments(table_path, family, method)
        for family, methods in CASES.items()
        for method in methods.split()
    ]
    outputs, libraries = run_in_new_process(commands, 600)
    assert libraries == ["scipy"]  # for the multinomial family
    for arguments, output in zip(commands, outputs, strict=True):
        expected = flatten_json(json.loads(run_compiled(arguments)))
        for path, value in expected.items():
            if isinstance(value, float):
                expected[path] = pytest.approx(value, rel=1e-9, abs=1e-11)
        assert flatten_json(json.loads(output)) == expected, arguments


def test_a_table_of_every_column_type_is_fitted_without_pandas_or_scipy(table_path):
    table = pd.read_csv(table_path)
    table = table.assign(flag=table.b > 0, day=pd.date_range("2020-01-01", periods=40))
    table.mask(np.eye(*table.shape, dtype=bool)).to_csv(table_path, index=False)
    commands = [make_arguments(table_path, family, "full") for family in ("gaussian", "cox")]
    for arguments in commands:
        arguments[3] += " + flag + day"
        arguments += ["--predict", str(table_path)]
    outputs, libraries = run_in_new_process(commands, 600)
    assert libraries == []
    assert [json.loads(output)["n"] for output in outputs] == [33, 32]


def test_a_fit_over_its_budget_restarts_compiled_and_prints_once(table_path):
    arguments = make_arguments(table_path, "binomial", "lasso-bic")
    outputs, libraries = run_in_new_process([arguments], 0.01)
    assert outputs == [run_compiled(arguments)]
    assert "numba" in libraries


def test_a_pipe_is_read_once(table_path):
    arguments = make_arguments(table_path, "gaussian", "backward-aic")
    expected = json.loads(run_compiled(arguments))["coefficients"]
    arguments[1] = "/dev/stdin"
    (output,), _ = run_in_new_process([arguments], 0, table_path.read_text())
    assert json.loads(output)["coefficients"] == expected
