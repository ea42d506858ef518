"""Whole commands and the R engine, beside plain Rscript."""

import statistics
import subprocess
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.data import as_table, simulate_data
from benchmarks.measure import (
    Table,
    format_duration,
    format_megabytes,
    format_ratio,
    measure_command,
    measure_process,
    measure_seconds,
)
from selparity.adapters.engine import get_engine
from selparity.adapters.r.setups import RSetup
from selparity.core.design_matrix import DenseMatrix
from selparity.core.problem import Batch, Layout
from selparity.core.response import Response
from selparity.methods.catalogue import parse_method

_PLAIN_R = {
    "backward-aic": "coef(step(lm(y ~ ., d), trace = 0))",
    "lasso-cp": "path <- lars::lars(x, d$y); path$beta[which.min(path$Cp), ]",
    "lasso-cv": "set.seed(1); coef(glmnet::cv.glmnet(x, d$y))",
}
_LOOP = """
tables <- split(read.csv(commandArgs(TRUE))[-1], read.csv(commandArgs(TRUE))[[1]])
matrices <- lapply(tables, function(d) as.matrix(d[-ncol(d)]))
loop <- function() for (i in seq_along(tables)) {{ d <- tables[[i]]; x <- matrices[[i]]; {fit} }}
loop()
cat(system.time(loop())[["elapsed"]])
"""


def measure_commands(seed: int) -> Table:
    yield "command", "selparity", "Rscript", "ratio", "goal", "peak memory, ours and R's"
    rscript, variables = locate_rscript()
    with tempfile.TemporaryDirectory() as directory:
        file = Path(directory, "small.csv")
        as_table(simulate_data(seed, 100, 12)).table.to_csv(file, index=False)
        for method, goal in (("lasso-cv", 1), ("backward-aic", 0.5)):
            code = (
                f"d <- read.csv(commandArgs(TRUE)); x <- as.matrix(d[-ncol(d)]); {_PLAIN_R[method]}"
            )
            runs = [
                (
                    *measure_command("fit", file, "--y", "y", "--method", method),
                    *measure_process(rscript, "-e", code, file, variables=variables),
                )
                for _ in range(6)
            ]
            selparity_seconds, selparity_peak, peer_seconds, peer_peak = np.median(runs[1:], axis=0)
            times = (
                format_duration(selparity_seconds),
                format_duration(peer_seconds),
                format_ratio(peer_seconds / selparity_seconds, goal),
            )
            peaks = f"{format_megabytes(selparity_peak)}, {format_megabytes(peer_peak)}"
            yield f"`fit small.csv --method {method}`", *times, f"{goal}x" if goal else "", peaks
    helps = [measure_command("--help")[0] for _ in range(5)]
    yield "`--help`", format_duration(statistics.median(helps)), "", "", "", ""


def measure_r_engine(seed: int) -> Table:
    yield "method", "fits", "engine `r-default`", "loop in Rscript", "overhead", "goal"
    rscript, variables = locate_rscript()
    for method, count in (("backward-aic", 60), ("lasso-cp", 500), ("lasso-cv", 40)):
        sets = [simulate_data(seed + index, 100, 12) for index in range(count)]
        X, y = np.array([each.X for each in sets]), np.array([each.y for each in sets])
        layout = Layout.from_columns([f"x{j + 1}" for j in range(12)])
        batch = Batch(
            design=DenseMatrix(X),
            response=Response(y),
            layout=layout,
            seeds=np.ones(count, np.int64),
        )
        call = partial(get_engine("r-default").fit, batch, [parse_method(method)])
        call()
        with tempfile.TemporaryDirectory() as directory:
            file, script = Path(directory, "sets.csv"), Path(directory, "loop.R")
            tables = {index: as_table(each).table for index, each in enumerate(sets)}
            pd.concat(tables).droplevel(1).to_csv(file)
            script.write_text(_LOOP.format(fit=_PLAIN_R[method]))
            loop = partial(subprocess.check_output, [rscript, script, file], env=variables)
            # Alternating the sides keeps a drift in the machine's speed out of a 15% comparison.
            selparity_seconds, plain = np.median(
                [(measure_seconds(call, 0), float(loop())) for _ in range(7)], axis=0
            )
        overhead = f"{selparity_seconds / plain - 1:+.0%}" + (
            " **missed**" if selparity_seconds > 1.15 * plain else ""
        )
        yield (
            f"`{method}`",
            str(count),
            format_duration(selparity_seconds),
            format_duration(plain),
            overhead,
            "+15%",
        )


def locate_rscript() -> tuple[Path, dict[str, str]]:
    python, _, variables = RSetup.from_choice().get_launch_settings()
    return Path(python).with_name("Rscript"), variables
