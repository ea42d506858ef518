import os
import re
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

from selparity.adapters.r.bridge import SCRIPTS, RError
from selparity.adapters.r.datasets import load_dataset
from selparity.adapters.r.provision import provision_r
from selparity.adapters.r.setups import RSetup
from selparity.adapters.r.worker import RWorker, RWorkerError
from selparity.core.errors import InputError
from selparity.runtime.cache import get_cache_root


@pytest.fixture
def worker():
    private = RWorker(RSetup())
    yield lambda code, timeout=None: private.call(
        "evaluate_code", {"code": code, "inputs": {}}, timeout
    )
    private.close()


def test_any_double_crosses_bit_for_bit(run_r):
    bits = np.random.default_rng(0).integers(0, 2**64, (3, 4, 5000), np.uint64)
    assert np.array_equal(run_r("a", a=bits.view(np.float64)).view(np.uint64), bits)


def test_arrays_keep_their_shape(run_r):
    array = np.arange(24).reshape(2, 3, 4)
    assert run_r("c(dim(a), a[2, 1, 3])", a=array).tolist() == [2, 3, 4, array[1, 0, 2]]
    assert run_r("matrix(1:6, 2)").tolist() == [[1, 3, 5], [2, 4, 6]]


def test_nested_values(run_r):
    given = {"none": None, "text": 'é`"\n', "many": ["a", "b"], "mixed": [1, "a", {"k": 2**40}]}
    expected = """list(
        none = NULL, text = "\\u00e9`\\"\\n", many = c("a", "b"),
        mixed = list(1L, "a", list(k = 2^40))
    )"""
    assert run_r(f"identical(given, {expected})", given=given).item()
    back = run_r('list(a = NULL, b = list(c("x", NA)), f = y ~ x, e = list())')
    assert back == {"a": None, "b": [["x", None]], "f": ["y ~ x"], "e": []}


def test_missing_stays_missing_in_both_directions(run_r):
    frame = pd.DataFrame(
        {
            "whole": pd.array([1, None], "Int64"),
            "real": [0.5, np.nan],
            "flag": pd.array([True, None], "boolean"),
            "text": ["NA", None],
            "level": pd.Categorical(["low", None], ["low", "high"], ordered=True),
        }
    )
    expected = """data.frame(
        whole = c(1L, NA), real = c(0.5, NA), flag = c(TRUE, NA), text = c("NA", NA),
        level = ordered(c("low", NA), c("low", "high"))
    )"""
    assert run_r(f"identical(frame, {expected})", frame=frame).item()
    back = run_r(expected)
    assert back.isna().to_numpy().tolist() == [[False] * 5, [True] * 5]
    assert back["level"].dtype == frame["level"].dtype


def test_an_error_or_printing_leaves_the_worker_usable(run_r):
    pid = run_r("Sys.getpid()")
    with pytest.raises(RError, match="no such luck"):
        run_r('print(1:1000); system("echo noise"); stop("no such luck")')
    assert run_r("Sys.getpid()") == pid


def test_threads_get_their_own_results(run_r):
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda k: run_r("k * 2", k=k).item(), range(100)))
    assert results == list(range(0, 200, 2))


def test_a_hang_or_crash_replaces_the_worker_and_leaves_nothing(worker):
    pid, directory = worker("list(Sys.getpid(), tempdir())")
    with pytest.raises(RWorkerError, match="exceeded timeout=") as lost:
        worker("report_progress(); repeat {}", 0.3)
    assert (lost.value.timed_out, lost.value.finished) == (True, 1)
    assert not psutil.pid_exists(pid.item())
    assert not Path(directory[0]).exists()
    with pytest.raises(RWorkerError, match="last words"):
        worker('message("last words"); tools::pskill(Sys.getpid(), tools::SIGKILL)')
    assert worker("1 + 1") == 2


def test_the_users_r_settings_have_no_effect(worker, monkeypatch, tmp_path):
    (tmp_path / ".Rprofile").write_text('cat("noise"); options(contrasts = "none")\n')
    (tmp_path / ".Renviron").write_text("LEAKED=yes\n")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SELPARITY_CACHE", str(get_cache_root()))
    for name in ("HOME", "R_HOME", "R_LIBS", "R_LIBS_USER", "PYTHONHOME"):
        monkeypatch.setenv(name, str(tmp_path))
    found = worker('c(getOption("contrasts")[[1]], Sys.getenv("LEAKED"), length(.libPaths()))')
    assert found == ["contr.treatment", "", "1"]
    assert worker('sort(c("B", "a", "C"))') == ["a", "B", "C"]


def test_a_busy_worker_dies_with_its_parent():
    code = """
import os, threading
from selparity.adapters.r.bridge import evaluate_r
print(evaluate_r("Sys.getpid()").item(), flush=True)
threading.Timer(0.2, os.kill, (os.getpid(), 9)).start()
evaluate_r("repeat {}")
"""
    pid = int(subprocess.run([sys.executable, "-c", code], stdout=subprocess.PIPE).stdout)
    deadline = time.monotonic() + 20
    with pytest.raises(psutil.NoSuchProcess):
        while time.monotonic() < deadline:
            if psutil.Process(pid).status() == psutil.STATUS_ZOMBIE:
                raise psutil.ZombieProcess(pid)
            time.sleep(0.05)


def test_no_two_scripts_define_one_name():
    text = "".join(path.read_text() for path in SCRIPTS.rglob("*.R"))
    counts = Counter(re.findall(r"^([\w.]+) <- ", text, re.MULTILINE))
    assert [name for name, count in counts.items() if count > 1] == []


def test_the_scripts_run_without_python():
    code = """
    for (f in list.files(commandArgs(TRUE), "R$", recursive = TRUE, full.names = TRUE)) source(f)
    fit <- fit_formula(mpg ~ wt, mtcars, "full", list(shrink = "none", residual_df = "n-k-1"))
    cat(all.equal(fit$coefficients, coef(lm(mpg ~ wt, mtcars))))"""
    command = [provision_r() / "bin" / "Rscript", "--vanilla", "-e", code.strip(), SCRIPTS]
    variables = {"PATH": os.defpath}
    assert subprocess.run(command, capture_output=True, env=variables).stdout == b"TRUE"


def test_data_sets_keep_factors_gaps_and_matrix_columns():
    assert load_dataset("r:datasets::esoph")["agegp"].cat.ordered
    survey = load_dataset("r:MASS::survey")
    assert survey["Smoke"].cat.categories.tolist() == ["Heavy", "Never", "Occas", "Regul"]
    assert (survey["Pulse"].isna().sum(), survey["Pulse"].min()) == (45, 35)
    diabetes = load_dataset("r:lars::diabetes")
    assert (diabetes.shape, diabetes.columns[0]) == ((442, 75), "x.age")
    assert load_dataset("r:survival::veteran").shape == (137, 8)


def test_a_package_is_fetched_for_its_data_alone():
    fat = load_dataset("r:faraway::fat")
    assert (fat.shape, fat["height"][41]) == ((252, 18), 29.5)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("r:MASS::uscrime", "did you mean 'UScrime'"),
        ("r:datasets::Nile", "not a table"),
        ('r:MASS::x"); q("', "r:PACKAGE::NAME"),
    ],
)
def test_a_wrong_data_set_is_named(name, message):
    with pytest.raises(InputError, match=message):
        load_dataset(name)
