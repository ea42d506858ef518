import subprocess

import numpy as np
import pandas as pd
import pytest

import selparity
from selparity.adapters.r import SCRIPTS
from selparity.adapters.r.excerpt import read_definitions

HOSTILE = '"); q(status = 9) #\n{x}\\ é'


def run(tmp_path, design, methods, metrics, **more):
    study = {"reps": 3, "seed": 4, "design": design, "methods": methods, "metrics": metrics, **more}
    return selparity.run(study, out=tmp_path / "out", r_reps=0, jobs=0, report=False, quiet=True)


@pytest.fixture
def assert_replays(cli, run_r, tmp_path):
    (rscript,) = run_r('file.path(R.home("bin"), "Rscript")')

    def check(results, label, scenario="base"):
        script = tmp_path / "replay.R"
        options = "--scenario", scenario, "--rep", 2, "--method", label, "--out", script
        assert cli("replay", results.folder, *options)[0] == 0
        assert str(SCRIPTS) not in script.read_text()
        environment = {"PATH": "/usr/bin:/bin", "LC_ALL": "C.UTF-8", "OPENBLAS_NUM_THREADS": "1"}
        done = subprocess.run(
            [rscript, "--vanilla", script], capture_output=True, text=True, env=environment
        )
        assert done.returncode == 0, done.stderr
        lines = [line.rsplit(maxsplit=1) for line in done.stdout.splitlines() if line[:2] == "  "]
        printed = {name.strip(): float(value.replace("NA", "nan")) for name, value in lines}

        record = results.scenarios[scenario]
        stored = dict(
            zip(record.names, results.values(scenario, label, "coefficients")[1], strict=True)
        )
        stored["(Intercept)"] = results.values(scenario, label, "intercept")[1]
        stored |= {column: results.values(scenario, label, column)[1] for column in record.columns}
        assert printed == pytest.approx(stored, rel=1e-7, abs=1e-9, nan_ok=True)

    return check


@pytest.mark.parametrize(
    "method", ["backward-cv", "lasso-cp", "backward-aic:shrink=parameterwise,validate=3"]
)
def test_plain_r_gives_a_simulated_replicates_coefficients_and_metrics(
    tmp_path, assert_replays, method
):
    design = {"kind": "equicorrelated", "n": 40, "p": 3, "q": 2, "df": 3, "samples": 2}
    metrics = ["tp", "fp", "ce", "va", "coverage", "r2_loss", "validated_error", "penalty"]
    results = run(tmp_path, design, [method], metrics, sweep=[{"snr": [4]}])
    assert_replays(results, method, "snr=4")


def test_a_split_of_a_table_replays_and_its_text_stays_text(tmp_path, assert_replays):
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"y": rng.normal(size=40), "a b": rng.normal(size=40)})
    frame["g"] = ['q("no', "é{0}"] * 20
    frame.to_csv(tmp_path / "d.csv", index=False)
    design = {"kind": "table", "data": str(tmp_path / "d.csv"), "formula": "y ~ `a b` * g"}
    methods = [{"label": HOSTILE, "method": "backward-p:alpha=0.9"}]
    scenarios = [{"id": HOSTILE, "train": 30}]
    results = run(tmp_path, design, methods, ["test_error", "size"], scenario=scenarios)
    assert_replays(results, HOSTILE, HOSTILE)


def test_a_users_design_replays_from_its_numbers(tmp_path, assert_replays):
    (tmp_path / "mine.py").write_text(
        "def draw(stream):\n"
        "    X = stream.uniform((20, 2))\n"
        "    return X, 9 * X[:, 0] + stream.normal(20), [9, 0]\n"
    )
    design = {"kind": f"py:{tmp_path / 'mine.py'}:draw"}
    assert_replays(run(tmp_path, design, ["forward-bic"], ["tp", "ce"]), "forward-bic")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--rep", 4, "--method", "full"], "replicates 1 to 3"),
        (["--rep", 1, "--method", "ful"], "did you mean 'full'"),
        (["--rep", 1, "--method", "custom"], "no reference in R"),
        (["--rep", 1, "--method", "full", "--scenario", "bass"], "did you mean 'base'"),
        (["--rep", 1, "--method", "full", "--out", "mine.R"], "selparity did not write it"),
    ],
)
def test_bad_requests_exit_2_and_lose_nothing(cli, tmp_path, monkeypatch, options, message):
    results = run(tmp_path, {"kind": "equicorrelated"}, ["full"], ["tp"])
    monkeypatch.chdir(tmp_path)
    (tmp_path / "mine.R").write_text("my work")
    code, _, errors = cli("replay", results.folder, *options)
    assert (code, (tmp_path / "mine.R").read_text()) == (2, "my work")
    assert message in errors


def test_the_excerpts_hold_exactly_the_definitions_that_r_parses(run_r):
    same = run_r(
        """
        files <- list.files(folder, "[.]R$", recursive = TRUE, full.names = TRUE)
        code <- function(parsed) sort(vapply(parsed, deparse1, ""))
        whole <- do.call(c, lapply(files, parse, keep.source = FALSE))
        identical(code(whole), code(str2expression(excerpts)))
        """,
        folder=str(SCRIPTS),
        excerpts=list(read_definitions().values()),
    )
    assert same.item()
