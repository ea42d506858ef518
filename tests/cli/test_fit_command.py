import json
import os
import subprocess
import sys

import pytest

from selparity.api.inputs import load_table

CONTRACT = [
    "method",
    "engine",
    "n",
    "intercept",
    "coefficients",
    "selected",
    "steps",
    "lambda",
    "shrinkage",
]


@pytest.fixture(scope="module")
def cars(tmp_path_factory):
    path = tmp_path_factory.mktemp("fit") / "cars.csv"
    load_table("r:datasets::mtcars")[["mpg", "wt", "hp", "disp", "qsec", "vs"]].to_csv(path)
    return path


def test_json_of_a_search(cli, cars):
    code, out, _ = cli("fit", cars, "--y", "mpg", "--method", "backward-aic", "--json")
    content = json.loads(out)
    assert (code, list(content)[:9]) == (0, CONTRACT)
    assert content["selected"] == ["wt", "hp"]
    assert list(content["coefficients"]) == ["wt", "hp", "disp", "qsec", "vs"]
    assert content["coefficients"]["disp"] == 0
    assert list(content["steps"][-1]) == ["action", "term", "criterion", "margin"]
    assert content["steps"][-1]["criterion"] == pytest.approx(63.840273)
    assert content["lambda"] is content["shrinkage"] is content["prediction_error"] is None


def test_json_of_a_penalised_fit(cli, cars):
    arguments = ["--formula", "mpg ~ . - vs", "--method", "ridge:lambda=1", "--validate", 4]
    content = json.loads(cli("fit", cars, *arguments, "--bootstrap", 3, "--json")[1])
    assert content["coefficients"]["wt"] == pytest.approx(-2.779504)
    assert (content["lambda"], content["steps"], content["bootstrap"]["fitted"]) == (1, None, 3)
    assert content["prediction_error"] > 0


def test_summary_predictions_and_plots(cli, cars, tmp_path):
    (tmp_path / "new.csv").write_text("wt,hp\n0,0\nNA,NA\n")
    arguments = ["--method", "backward-aic", "--seed", 5, "--predict", tmp_path / "new.csv"]
    code, out, err = cli("fit", cars, "--y", "mpg", *arguments, "--plot", tmp_path / "plots.svg")
    header, first, second = out.split()
    assert (code, header, float(first), second) == (0, "prediction", pytest.approx(37.22727), "NA")
    assert "seed 5" in err and "ignore selection" in err and "step(" in err
    assert "Selection path" in (tmp_path / "plots.svg").read_text()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([], "give either the response"),
        (["--y", "mgp"], "unknown column 'mgp'"),
        (["--y", "mpg", "--weights", "w"], "unknown column 'w'"),
        (["--y", "mpg", "--force", "weight"], "unknown term to force"),
        (["--y", "mpg", "--validate", "1"], "validate must be folds"),
        (["--y", "mpg", "--bootstrap", "-1"], "from 1 to 1,000,000"),
        (["--y", "mpg", "--plot", "cars.csv"], "saved as .png"),
        (["--y", "mpg", "--family", "cox"], "Surv(time, status)"),
        (["--formula", "vs ~ . - mpg", "--family", "binomial"], "separation"),
    ],
)
def test_bad_input_is_one_line_and_exit_2(cli, cars, arguments, message):
    code, out, err = cli("fit", cars, "--method", "full", *arguments)
    assert (code, out) == (2, "")
    assert message in err.splitlines()[-1] and "Traceback" not in err


def test_a_name_that_the_terminal_cannot_show_is_escaped(tmp_path):
    (tmp_path / "d.csv").write_text("y,größe\n1,2\n2,3\n4,4\n3,7\n5,5\n", encoding="utf-8")
    words = [sys.executable, "-m", "selparity", "fit", "d.csv", "--y", "y", "--method", "full"]
    ascii_only = os.environ | {"PYTHONIOENCODING": "ascii"}
    output = subprocess.check_output(words, cwd=tmp_path, env=ascii_only, text=True)
    assert r"gr\xf6\xdfe" in output
