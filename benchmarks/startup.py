"""The first `fit` command, and large best-subset searches.

Commands are timed in CPU seconds of the whole process, alternating with Rscript. Each run has an
empty kernel cache; Python's bytecode is cached, as after `pip install`. Searches are timed inside
one process, against the same kernel without its greedy start and drop costs.
"""

import os
import resource
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from unittest.mock import patch

import numpy as np

import selparity
from benchmarks.data import as_table, simulate_data
from benchmarks.measure import Table, format_duration, format_ratio, measure_cpu_seconds
from benchmarks.processes import locate_rscript
from selparity.methods.best_subset import native

_R_FITS = {
    ("lasso-cv", "gaussian"): "coef(glmnet::cv.glmnet(x, d$y))",
    ("backward-aic", "gaussian"): "coef(step(lm(y ~ ., d), trace = 0))",
    ("full", "poisson"): "coef(glm(y ~ ., poisson, d))",
    ("backward-aic", "binomial"): "coef(step(glm(y ~ ., binomial, d), trace = 0))",
    ("lasso-cv", "binomial"): "coef(glmnet::cv.glmnet(x, d$y, family = 'binomial'))",
}


def measure_first_commands(seed: int) -> Table:
    yield "command, with an empty kernel cache", "selparity", "Rscript", "ratio", "goal"
    rscript, r_variables = locate_rscript()
    with tempfile.TemporaryDirectory() as directory:
        file = Path(directory, "small.csv")
        variables = os.environ | {"PYTHONPYCACHEPREFIX": str(Path(directory, "bytecode"))}
        for (method, family), r_fit in _R_FITS.items():
            as_table(simulate_data(seed, 100, 12, family=family)).table.to_csv(file, index=False)
            options = ["--method", method, "--family", family]
            command = [sys.executable, "-m", "selparity", "fit", file, "--y", "y", *options]
            r_code = f"d <- read.csv(commandArgs(TRUE)); x <- as.matrix(d[-ncol(d)]); {r_fit}"
            r_command = [rscript, "-e", r_code, file]
            runs = [
                (
                    _measure_child(
                        command, variables | {"SELPARITY_CACHE": f"{file}.{family}{run}{method}"}
                    ),
                    _measure_child(r_command, r_variables),
                )
                for run in range(4)
            ]
            seconds, r_seconds = np.median(runs[1:], axis=0)
            yield (
                f"`fit small.csv {' '.join(options)}`",
                format_duration(seconds),
                format_duration(r_seconds),
                format_ratio(r_seconds / seconds, 0.5),
                "0.5x",
            )


def _measure_child(command: list, variables: dict[str, str]) -> float:
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    subprocess.run(command, env=variables, capture_output=True, check=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def measure_subset_searches(seed: int) -> Table:
    yield "method", "rows x terms", "true terms", "selparity", "plain branch and bound", "ratio"
    for method, n, p, true_count in (
        ("best-subset", 300, 40, 10),
        ("best-subset:size=10", 300, 40, 10),
        ("best-subset", 300, 50, 10),
        ("best-subset", 1000, 80, 40),
        ("best-subset", 1000, 100, 50),
    ):
        X = simulate_data(seed, n, p).X
        y = X[:, :true_count].sum(axis=1) + np.random.default_rng(seed).standard_normal(n)
        fit = partial(selparity.fit, X, y, method)
        fit()
        seconds, plain_cells = measure_cpu_seconds(fit), ("", "")
        if p <= 50:
            with patch.object(native, "RENEWAL_NODE_COUNT", 1 << 60):
                plain_seconds = measure_cpu_seconds(fit)
            plain_cells = format_duration(plain_seconds), format_ratio(plain_seconds / seconds)
        yield f"`{method}`", f"{n:,} x {p}", str(true_count), format_duration(seconds), *plain_cells
