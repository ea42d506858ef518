import gc
import sys

import numpy as np
import pytest
from scipy import sparse

import selparity
from selparity.cli import run_command

gc.set_threshold(200_000)  # by default, collections take a tenth of the time to compile

# Fits whose kernels are slow to compile and widely used, the slowest first.
SLOWEST_KERNELS = [
    ("cox", "both-aic", np.asarray),
    ("cox", "lasso-cv:folds=3", np.asarray),
    ("gaussian", "both-p", np.asarray),
    ("multinomial", "lasso:lambda=0.1", np.asarray),
    ("gaussian", "lasso:lambda=0.1", sparse.csc_array),
    ("gaussian", "mcp-bic", np.asarray),
    ("gaussian", "best-subset", np.asarray),
    ("gaussian", "lasso-cv:folds=3", np.asarray),
]


@pytest.fixture(scope="session", autouse=True)
def share_compilation(request, tmp_path_factory):
    """Divide the kernels among xdist's workers, which would otherwise compile the same ones."""
    if not hasattr(request.config, "workerinput"):
        return
    X, y = np.random.default_rng(0).normal(size=(60, 4)), np.arange(60) % 3 + 1.0
    for index, (family, method, convert) in enumerate(SLOWEST_KERNELS):
        try:
            (tmp_path_factory.getbasetemp().parent / f"compiled-{index}").mkdir()
        except FileExistsError:
            continue
        response = np.column_stack([y, y > 1]) if family == "cox" else y
        selparity.fit(convert(X), response, method, family=family)


@pytest.fixture(scope="session")
def run_r():
    """Evaluate R code with named inputs, in the private R."""
    from selparity.adapters.r.bridge import evaluate_r

    return evaluate_r


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run a command in this process, and return its exit code, output and messages."""

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["selparity", *map(str, arguments)])
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            run_command()
        return stop.value.code, *capsys.readouterr()

    return run
