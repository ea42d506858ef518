"""Whole paths of MCP, SCAD and the group lasso, beside grpreg and skglm.

selparity's time is that of `fit` with the `-bic` tuner, which solves the default grid and scores
it. The peers solve the path only, at their default tolerances, which are far looser. skglm is
timed for Gaussian models, on selparity's grid and on columns standardised beforehand. Every column
is a group. All times are CPU times.
"""

import time
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
from skglm.datafits import Quadratic
from skglm.penalties import L1, SCAD, MCPenalty
from skglm.solvers import AndersonCD

import selparity
from benchmarks.data import Data, simulate_data
from benchmarks.measure import Table, format_duration, format_ratio
from selparity.adapters.r.bridge import get_worker
from selparity.adapters.r.setups import RSetup
from selparity.core.arrays import Floats

_PENALTIES = {
    "mcp": ("grMCP", partial(MCPenalty, 1.0, 3.0)),
    "scad": ("grSCAD", partial(SCAD, 1.0, 4.0)),
    "group-lasso": ("grLasso", partial(L1, 1.0)),
}
_GRPREG_CODE = """
loadNamespace("grpreg")
fit_glm <- function(...) grpreg::grpreg(..., family = family)
fit_path <- if (family == "cox") grpreg::grpsurv else fit_glm
min(replicate(count, sum(system.time(fit_path(x, y, penalty = penalty, warn = FALSE), FALSE)[1:2])))
"""


def measure_other_penalties(seed: int) -> Table:
    yield "method", "data", "selparity", "grpreg", "skglm", "ratio", "goal"
    for n, p, goal, repeat_count in ((1000, 50, 5, 3), (3000, 200, 5, 1), (100, 1000, 2, 1)):
        for family in ("gaussian", "binomial", "poisson", "cox"):
            data = simulate_data(seed, n, p, family=family)
            for name in _PENALTIES:
                fit = partial(selparity.fit, data.X, data.y, f"{name}-bic", family=family)
                lambdas = fit().path.lambdas
                seconds = _measure_cpu_seconds(fit, 3)
                peers = [_measure_grpreg(name, data, repeat_count)]
                if family == "gaussian":
                    peers.append(_measure_skglm(name, data, lambdas))
                cells = [*map(format_duration, peers), ""][:2]
                ratio = format_ratio(min(peers) / seconds, goal)
                yield f"{name}-bic", data.label, format_duration(seconds), *cells, ratio, f"{goal}x"


def _measure_cpu_seconds(call: Callable[[], object], repeat_count: int) -> float:
    times = []
    for _ in range(repeat_count):
        start = time.process_time()
        call()
        times.append(time.process_time() - start)
    return min(times)


def _measure_grpreg(name: str, data: Data, repeat_count: int) -> float:
    inputs = {"x": data.X, "y": data.y, "family": data.family, "count": repeat_count}
    arguments = {"code": _GRPREG_CODE, "inputs": inputs | {"penalty": _PENALTIES[name][0]}}
    worker = get_worker(RSetup().with_packages(["grpreg"]))
    return float(worker.call("evaluate_code", arguments).item())


def _measure_skglm(name: str, data: Data, lambdas: Floats) -> float:
    X = np.asfortranarray((data.X - data.X.mean(axis=0)) / data.X.std(axis=0))
    solver, y = AndersonCD(fit_intercept=False), data.y - data.y.mean()
    with warnings.catch_warnings(action="ignore"):
        # The first call compiles.
        return _measure_cpu_seconds(
            lambda: solver.path(X, y, Quadratic(), _PENALTIES[name][1](), lambdas), 2
        )
