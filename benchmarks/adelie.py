"""adelie as a peer. It needs numpy below 2, so it runs in an environment of its own."""

import json
import os
import subprocess
import sys
import tempfile
from functools import cache
from pathlib import Path

import numpy as np
from scipy import sparse

from benchmarks.data import Data
from benchmarks.measure import ONE_THREAD
from selparity.runtime.cache import get_cache_root


def measure_adelie(data: Data, alpha: float) -> float:
    """Return the CPU seconds of its cross-validation and final path; infinite if it fails."""
    worker = _start_worker()
    assert worker.stdin is not None and worker.stdout is not None
    with tempfile.TemporaryDirectory() as directory:
        is_sparse = sparse.issparse(data.X)
        paths = {"X": f"{directory}/X.np{'z' if is_sparse else 'y'}", "y": f"{directory}/y.npy"}
        if is_sparse:
            sparse.save_npz(paths["X"], sparse.csc_matrix(data.X))
        else:
            np.save(paths["X"], data.X)
        np.save(paths["y"], data.y)
        case = paths | {"family": data.family, "alpha": alpha}
        print(json.dumps(case), file=worker.stdin, flush=True)
        return float(worker.stdout.readline())


@cache
def _start_worker() -> "subprocess.Popen[str]":
    environment = get_cache_root() / "benchmarks" / "adelie"
    python = environment / "bin" / "python"
    uv = [sys.executable, "-m", "uv", "-q"]
    subprocess.run([*uv, "venv", "--allow-existing", "-p", sys.executable, environment], check=True)
    subprocess.run([*uv, "pip", "install", "-p", python, "adelie==1.1.52"], check=True)
    return subprocess.Popen(
        [python, "-P", Path(__file__).with_name("adelie_worker.py")],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        env=os.environ | ONE_THREAD,
        text=True,
    )
