"""A check of one method on the battery, beside R's start-up with glmnet.

Each side is a whole command, timed by the clock, once, after a run that fills the caches. The port
is the faithful one of scripts/mutation/ports.py, which takes every Gaussian problem and has its
options varied. The native engine gets the problems of every family.
"""

import statistics
from pathlib import Path

from benchmarks.measure import Table, format_duration, measure_command, measure_process
from benchmarks.processes import locate_rscript

PORTS = Path(__file__).parents[1] / "scripts" / "mutation" / "ports.py"
MAX_RATIO = 15
_FUNCTIONS = {"both-aic": "fit_stepwise_ic", "enet-cv": "fit_elastic_net_cv"}


def measure_battery(seed: int) -> Table:
    yield "method", "engine", "check", "R's start-up", f"ratio (goal: under {MAX_RATIO})"
    rscript, variables = locate_rscript()
    for method, function in _FUNCTIONS.items():
        measure_command("check", "r:mtcars", "--y", "mpg", "--method", method)
        for label, engine in (("port", f"py:{PORTS}:{function}"), ("native", "native")):
            startup = statistics.median(
                measure_process(rscript, "-e", "library(glmnet)", variables=variables)[0]
                for _ in range(3)
            )
            seconds, _ = measure_command(
                "check", "--method", method, "--engine", engine, "--seed", seed
            )
            ratio = f"{seconds / startup:.1f}" + " **missed**" * (seconds > MAX_RATIO * startup)
            yield f"`{method}`", label, format_duration(seconds), format_duration(startup), ratio
