import io
import os
import subprocess
import sys

import pytest

from selparity.runtime import progress

# Each fit would take minutes. The timer counts CPU time, so a loaded machine cannot fail the test.
CHILD = """
import signal, time
import numpy as np
import selparity

rng = np.random.default_rng(0)
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGPROF, lambda *_: signal.raise_signal(signal.SIGINT))
for method, family, shape, bootstrap in [
    ("lasso-loo", "gaussian", (100, 3000), None),
    ("full:shrink=global", "binomial", (100_000, 3), None),
    ("best-subset:criterion=aic", "gaussian", (100, 50), 1000),
    ("backward-cv:folds=loo", "binomial", (2000, 60), None),
    ("enet-cv:folds=loo", "binomial", (500, 3000), None),
    ("backward-aic", "binomial", (1000, 30), 100_000),
]:
    X = rng.normal(size=shape)
    y = rng.integers(2, size=len(X)) + rng.normal(size=len(X)) * (family == "gaussian")
    selparity.fit(X[:40, :3], y[:40], method, family=family, bootstrap=bootstrap and 2)  # compile
    start = time.process_time()
    signal.setitimer(signal.ITIMER_PROF, 0.6)
    try:
        selparity.fit(X, y, method, family=family, bootstrap=bootstrap)
    except KeyboardInterrupt:
        print(method, time.process_time() - start - 0.6, flush=True)
    signal.setitimer(signal.ITIMER_PROF, 0)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs signal.setitimer")
def test_ctrl_c_stops_long_fits():
    environment = {**os.environ, "OPENBLAS_NUM_THREADS": "1"}  # idle threads spin on the CPU clock
    process = subprocess.run(
        [sys.executable, "-c", CHILD], env=environment, capture_output=True, text=True, timeout=280
    )
    assert process.returncode == 0, process.stderr
    delays = dict(line.split() for line in process.stdout.splitlines())
    assert len(delays) == 6
    assert max(map(float, delays.values())) < 1, delays


@pytest.mark.parametrize("is_terminal", [False, True])
def test_nested_loops_advance_a_bar_on_a_terminal_only(monkeypatch, is_terminal):
    stream = io.StringIO()
    stream.isatty = lambda: is_terminal
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr(sys, "stderr", stream)
    monkeypatch.setattr(progress, "_DELAY_SECONDS", 0)
    with progress.show_progress("bootstrap"):
        for _ in progress.track_progress(range(2), 2):
            progress.report_kernel_progress(0.5)
    if is_terminal:
        assert "bootstrap" in stream.getvalue()
        assert "75%" in stream.getvalue()
    else:
        assert stream.getvalue() == ""
