import json

import pandas as pd
import pytest

import selparity

STUDY = """
reps = 3
r_reps = 2
report = ["py:mine.py:blocks"]
methods = ["full", { label = "mine", method = "full", engine = "py:mine.py:fit" }]
[design]
kind = "gaussian"
n = 20
beta = [1, 0]
sigma2 = 1
"""
CODE = """
import numpy as np
from selparity.reporting.blocks import Claim, Claims

def fit(X, y):
    return 0.0, np.linalg.lstsq(X, y)[0]

def blocks(results):
    row = results.row("base", "full", "tp")
    return [Claims("Equal.", [Claim("c1", "All are found", 100, row.mean, row.mcse, "holds")])]
"""


@pytest.fixture(autouse=True)
def empty_directory(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_base_study_writes_the_promised_files(cli, tmp_path):
    code, out, _ = cli("run", "nine-methods-base", "--reps", 3, "--jobs", 0)
    assert code == 0
    assert "all 27 fits" in out
    directory = tmp_path / "results" / "nine-methods-base"
    summary, agreement, timing = (
        pd.read_csv(directory / f"{name}.csv") for name in ("summary", "agreement", "timing")
    )
    assert summary.columns[0] == "scenario"
    assert {"n", "p", "q", "rho_x", "rho_z", "snr", "df"} < set(summary.columns)
    assert "method,engine,metric,mean,median,sd,mcse,reps,failed,refused" in ",".join(summary)
    assert len(summary) == 9 * 2 * 4
    assert " ".join(agreement) == (
        "scenario method engine against compared "
        "agree tie tolerance differ refused failed max_difference"
    )
    assert list(agreement["agree"]) == [3] * 9
    assert list(timing) == ["scenario", "method", "engine", "reps", "seconds"]
    manifest = json.loads((directory / "manifest.json").read_text(), parse_constant=pytest.fail)
    assert {"study", "seed", "versions", "format_version"} < manifest.keys()

    written = {
        name: (directory / name).read_bytes()
        for name in ("report.html", "report.md", "summary.csv")
    }
    for name in written:
        (directory / name).unlink()
    assert cli("report", directory)[0] == 0
    assert written == {name: (directory / name).read_bytes() for name in written}


def test_a_users_study_with_a_faulty_port_exits_1(cli, tmp_path):
    (tmp_path / "study").mkdir()
    (tmp_path / "study" / "mine.toml").write_text(STUDY)
    (tmp_path / "study" / "mine.py").write_text(CODE)
    code, out, _ = cli("run", "study/mine.toml", "--out", "out", "--jobs", 0)
    assert code == 1
    assert "differ: mine on py:mine.py:fit, scenario base, replicate 1" in out
    assert pd.read_csv("out/claims.csv")["computed"].tolist() == [100]


def test_a_function_can_be_the_engine():
    def nothing(X, y):
        return y.mean(), [0.0] * X.shape[1]

    design = {"kind": "gaussian", "n": 20, "beta": [1, 0], "sigma2": 1}
    study = {"methods": ["custom"], "design": design}
    results = selparity.run(study, reps=4, engine=nothing, jobs=0, report=False)
    assert results.row("base", "custom", "tp")[1:4] == ("custom", "py:nothing", "tp")
    assert results.row("base", "custom", "tp").mean == 0


def test_a_dry_run_lists_the_scenarios(cli, tmp_path):
    code, out, _ = cli("run", "nine-methods-base", "--dry-run", "--r-reps", 0, "--jobs", 0)
    assert code == 0
    assert "base" in out
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "nine-method-base"], "did you mean 'nine-methods-base'"),
        (["run", "absent.toml"], "cannot read absent.toml"),
        (["run", "nine-methods-base", "--reps", 0], "reps must be"),
        (["run", "nine-methods-base", "--r-reps", "some"], "r_reps"),
        (["run", "nine-methods-base", "--jobs", -1], "jobs must be"),
        (["run", "nine-methods-base", "--data", "x.csv"], "simulates its data"),
        (["report", "."], "holds no study"),
    ],
)
def test_bad_input_exits_2_and_writes_nothing(cli, tmp_path, arguments, message):
    code, out, error = cli(*arguments)
    assert (code, out, error.count("\n")) == (2, "", 1)
    assert message in error
    assert not list(tmp_path.iterdir())
