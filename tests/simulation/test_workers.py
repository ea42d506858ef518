"""Real worker processes, and what becomes of them."""

import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager

import psutil
import pytest

import selparity
from selparity import SetupError
from selparity.simulation.analysis.results import Results
from selparity.simulation.seeds import derive_replicate_seeds

SLOW_STUDY = """
reps = 60
r_reps = 1
methods = ["backward-aic"]
metrics = ["py:slow.py:intercept_size"]
[design]
kind = "gaussian"
n = 20
beta = [1, 0]
sigma2 = 1
"""
SLOW_METRIC = """
import os, re, psutil
def intercept_size(fit, truth):
    if os.path.exists("stall") and psutil.Process().children():  # once R is running
        open("stalled", "w").close()
        re.match("(a+)+b", "a" * 99)  # compiled code, which holds the interpreter's lock
    return abs(fit.intercept)
"""


def wait_until(condition, seconds=300):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def list_live_processes(processes):
    def is_alive(process):
        try:
            return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return False

    return list(filter(is_alive, processes))


@pytest.fixture
def new_children():
    """List the processes started since the test began, but for this process's own R."""
    from selparity.adapters.r.bridge import evaluate_r

    evaluate_r("1")
    before = set(psutil.Process().children(recursive=True))
    return lambda: list_live_processes(set(psutil.Process().children(recursive=True)) - before)


def test_the_number_of_workers_changes_no_bit(run, assert_same, new_children):
    keys = {"r_reps": 1, "sweep": [{"snr": [1, 4]}], "metrics": ["tp", "ce", "va"]}
    assert_same(run(**keys), run(jobs=2, **keys))
    assert not new_children()


@pytest.mark.extended
def test_only_the_fit_that_kills_or_hangs_its_worker_fails(run, tmp_path, new_children):
    methods = ["backward-aic", "lasso-cp", "full:shrink=global"]
    calm = run(methods=methods)
    second, seventh = calm.values("base", "lasso-cp", "truth")[[1, 6], 0]
    killed = tmp_path / "killed"

    def inject_fault(fit, truth):
        if truth.beta[0] == second and not killed.exists():  # as if from outside, and only once
            killed.touch()
            os.kill(os.getpid(), signal.SIGKILL)
        if truth.beta[0] == seventh and fit.lambda_ is not None:
            os.kill(os.getpid(), signal.SIGKILL)
        if truth.beta[0] == seventh and fit.shrinkage is not None:
            time.sleep(600)
        return 0.0

    results = run(jobs=1, timeout=2, methods=methods, metrics=["ce", inject_fault])
    (seed,) = derive_replicate_seeds(1, [7])
    assert results.failures.drop(columns=["scenario", "engine"]).values.tolist() == [
        [methods[1], "failed", "the worker died (Killed)", 1, 7, seed],
        [methods[2], "timed_out", "the task exceeded timeout=2 s", 1, 7, seed],
    ]
    for method in methods:
        same = results.values("base", method, "ce") == calm.values("base", method, "ce")
        assert same.sum() == (12 if method == methods[0] else 11)
    assert killed.exists()
    assert not results.passed
    assert not new_children()


def test_a_replicate_that_cannot_be_drawn_is_recorded(run):
    bad = int(derive_replicate_seeds(1, [8])[0])

    def draw(stream):
        if stream.seed == bad:
            raise ArithmeticError("no such luck")
        return stream.normal((20, 2)), stream.normal(20), [0.5, 0.0]

    results = run(design={"kind": draw})
    assert results.failures[["rep", "seed"]].values.tolist() == [[8, bad]] * 2
    assert "no such luck" in results.failures["message"][0]
    assert results.summary[["reps", "failed"]].values.tolist() == [[11, 1]] * 4


def test_r_that_dies_hangs_or_warns_affects_one_replicate(run, tmp_path):
    design = run().make_design("base")
    first_y = design.draw(1, [2, 3, 5]).batch.y[:, 0].tolist()
    (tmp_path / "port.R").write_text(
        f"""fit <- function(x, y) {{
          is <- function(value) abs(y[1] - value) < 1e-12
          if (is({first_y[0]!r})) tools::pskill(Sys.getpid(), tools::SIGKILL)
          if (is({first_y[1]!r})) Sys.sleep(600)
          if (is({first_y[2]!r})) warning("look out")
          unname(coef(lm(y ~ x)))
        }}"""
    )
    engine = f"rfile:{tmp_path}/port.R:fit"
    results = run(reps=6, timeout=2, methods=[{"method": "full", "engine": engine}])
    assert results.failures[["status", "rep"]].values.tolist() == [["failed", 2], ["timed_out", 3]]
    assert results.warnings[["message", "count", "rep"]].values.tolist() == [["look out", 1, 5]]


@pytest.mark.parametrize("sent", [signal.SIGINT, signal.SIGKILL], ids=["ctrl-c", "kill-9"])
def test_a_stopped_command_leaves_no_process_and_goes_on(sent, tmp_path, monkeypatch, assert_same):
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join(map(os.path.abspath, sys.path)))
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("selparity.simulation.storage.provenance._MAX_BLOCK_SIZE", 2000)
    (tmp_path / "slow.toml").write_text(SLOW_STUDY)
    (tmp_path / "slow.py").write_text(SLOW_METRIC)
    (tmp_path / "stall").touch()
    words = [sys.executable, "-m", "selparity", "run", "slow.toml", "--out", "a", "--jobs", "1"]
    # A background job inherits SIGINT as ignored; exec resets a handled signal to its default.
    previous_handler = signal.signal(signal.SIGINT, signal.default_int_handler)
    command = psutil.Popen(words, stderr=subprocess.PIPE, text=True)
    signal.signal(signal.SIGINT, previous_handler)
    with command, ExitStack() as cleanup:
        cleanup.callback(lambda: command.poll() is None and command.kill())
        wait_until(lambda: (tmp_path / "stalled").exists() or command.poll() is not None)
        family = command.children(recursive=True)
        command.send_signal(sent)
        messages = command.communicate(timeout=60)[1]
    assert len(family) >= 3  # the worker, its guard and its R
    if sent == signal.SIGINT:
        assert command.returncode == 130
        assert "interrupted" in messages
        assert "Traceback" not in messages
    wait_until(lambda: not list_live_processes(family), seconds=10)

    assert list(Results("a").timing["reps"]) == [60, 0]
    (tmp_path / "stall").unlink()
    options = {"jobs": 0, "report": False, "quiet": True}
    assert_same(*(selparity.run("slow.toml", out=out, **options) for out in "ab"))


@contextmanager
def start_loopback_cluster(directory, workers):
    from distributed import Client, LocalCluster

    with (
        LocalCluster(
            n_workers=workers,
            threads_per_worker=1,
            host="127.0.0.1",
            dashboard_address=None,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
            local_directory=str(directory / "dask"),
            silence_logs=100,
        ) as cluster,
        Client(cluster, set_as_default=False) as client,
    ):
        yield client


KILLER = """
import os, signal
import psutil
import helper
def spread(fit, truth):
    if os.path.exists(ARMED):
        os.rename(ARMED, ARMED + ".fired")
        for file in FILES:
            os.remove(file)
        psutil.Process().parent().send_signal(signal.SIGKILL)
    return helper.spread(fit.coefficients)
"""


@pytest.mark.extended
def test_dask_gives_the_same_bits_though_a_worker_is_killed(run, assert_same, tmp_path):
    armed, files = tmp_path / "armed", [tmp_path / "mine.py", tmp_path / "helper.py"]
    files[0].write_text(f"ARMED, FILES = {str(armed)!r}, {[*map(str, files)]}{KILLER}")
    files[1].write_text("def spread(values):\n    return values.max() - values.min()\n")
    keys = {"r_reps": 2, "metrics": ["ce", f"py:{files[0]}:spread"]}
    local = run(**keys)
    armed.touch()  # the next fit kills its Dask worker, and removes the user's files
    with start_loopback_cluster(tmp_path, workers=2) as client:
        workers = set(client.run(os.getpid).values())
        assert_same(local, run(scheduler=client.scheduler.address, **keys))
        survivors = set(client.run(os.getpid).values())
        assert len(workers - survivors) == 1
        assert not any(
            list_live_processes(psutil.Process(pid).children(recursive=True)) for pid in survivors
        )
    assert not any(path.exists() for path in files)


def test_a_scheduler_lost_midway_is_a_set_up_error(run, tmp_path):
    with start_loopback_cluster(tmp_path, workers=0) as client:
        scheduler = client.cluster.scheduler

        def close_once_busy():
            wait_until(lambda: scheduler.tasks)
            client.cluster.close()

        with ThreadPoolExecutor(1) as thread, pytest.raises(SetupError, match="cluster failed"):
            thread.submit(close_once_busy)
            run(scheduler=client)
