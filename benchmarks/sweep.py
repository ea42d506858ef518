"""Random workloads through every interface, ranked by their ratio to the fastest peer.

    python -m benchmarks.sweep [SEED [COUNT]]

prints every case as it finishes. The `sweep` section keeps the worst ones.
"""

import json
import math
import secrets
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from threadpoolctl import threadpool_limits

import selparity
from benchmarks.data import Data, as_table, simulate_data
from benchmarks.measure import (
    Table,
    format_duration,
    format_ratio,
    measure_cpu_seconds,
    measure_process,
)
from benchmarks.peers import (
    PYTHON,
    R_SCRIPT,
    UNRANKED_PEERS,
    choose_r_setup,
    list_peer_options,
    list_peers,
    measure_peer,
)
from selparity import estimators
from selparity.core.errors import SelparityError
from selparity.methods.catalogue import parse_method

CASE_COUNT, SHOWN_COUNT = 60, 12
_MIN_PEER_SECONDS, _GOAL = 0.01, 2
_GLM = ("gaussian", "binomial", "poisson", "cox")
_ESTIMATORS = {
    "gaussian": estimators.SelectionRegressor,
    "binomial": estimators.SelectionClassifier,
    "multinomial": estimators.SelectionClassifier,
    "poisson": estimators.SelectionPoissonRegressor,
    "cox": estimators.SelectionCox,
}
# Never the fastest peer in the other sections, and slow enough to dominate the run.
_SKIPPED_PEERS = (*UNRANKED_PEERS, "ElasticNetCV", "glum CV", "glum")
_R_COMMAND = """
table <- read.csv(commandArgs(TRUE))
is_response <- names(table) %in% c("y", "time", "status")
data <- list(x = as.matrix(table[!is_response]), y = drop(as.matrix(table[is_response])))
data <- c(data, list(table = table, formula = "{formula}", family = "{family}"))
invisible(peers[["{peer}"]](data, list({options})))
"""


@dataclass(frozen=True)
class Workload:
    """Methods, and the ranges from which their data are drawn."""

    methods: tuple[str, ...]
    families: tuple[str, ...]
    max_columns: int
    max_cells: int
    is_tall: bool = True  # at least ten rows to a column
    is_sparse: bool = False
    keywords: dict[str, Any] = field(default_factory=dict)
    formula: str | None = None
    peer: str | None = None


_CV = ("lasso-cv", "lasso-cv", "enet-cv:alpha=0.5", "enet-cv:alpha=0.1", "ridge-cv")
_SEARCHES = ("backward-aic", "forward-bic", "both-aic")
_WORKLOADS = (
    *[Workload(_CV, ("gaussian", *_GLM), 5000, 500_000, is_tall=False)] * 3,
    Workload(_CV[:4], _GLM[:3], 3000, 3_000_000, is_tall=False, is_sparse=True),
    Workload(_CV, ("multinomial",), 500, 50_000, is_tall=False),
    Workload(("lasso:lambda=0.05", "enet:lambda=0.1", "lasso-bic"), _GLM, 5000, 10**6, False),
    Workload(("adaptive-lasso-cv", "relaxed-lasso-cv"), _GLM, 40, 20_000),
    Workload(("mcp-cv", "scad-cv", "group-lasso-cv"), _GLM, 40, 30_000),
    Workload(_SEARCHES, _GLM, 25, 30_000),
    Workload(("backward-aic", "forward-p", "lasso-cp"), ("gaussian",), 200, 4_000_000),
    Workload(("full",), _GLM, 100, 2_000_000),
    Workload(("best-subset",), ("gaussian",), 32, 50_000),
    Workload(("full:firth=true",), ("binomial",), 30, 100_000, peer="logistf"),
    Workload(
        _SEARCHES[:1], (*_GLM[:2], "cox"), 15, 10_000, keywords={"optimism": 40}, peer="validate"
    ),
    Workload(
        _SEARCHES,
        _GLM[:3],
        8,
        10_000,
        formula="y ~ ns(x1, 4) + ns(x2, 3) + x3 * x4 + x5",
        peer="step",
    ),
    Workload(_SEARCHES, ("cox",), 12, 20_000, formula="Surv(start, time, status) ~ .", peer="step"),
    Workload(("lasso-holdout",), _GLM[:3], 2000, 300_000, False, peer="glmnet holdout"),
)


class Case(NamedTuple):
    workload: Workload
    method: str
    interface: str
    data: Data
    rho: float
    signal_sd: float


class Timing(NamedTuple):
    case: Case
    seconds: float
    peer: str
    peer_seconds: float

    @property
    def ratio(self) -> float:
        return self.peer_seconds / self.seconds

    def format_row(self) -> tuple[str, ...]:
        keywords = "".join(f", {key}={value}" for key, value in self.case.workload.keywords.items())
        return (
            f"`{self.case.method}`{keywords}",
            self.case.data.label,
            self.case.interface,
            format_duration(self.seconds),
            f"{self.peer} {format_duration(self.peer_seconds)}",
            format_ratio(self.ratio, _GOAL),
        )


def measure_sweep(seed: int) -> Table:
    yield "method", "data", "interface", "selparity", "fastest peer", "ratio"
    timings = [
        timing
        for timing in iter_timings(seed, CASE_COUNT)
        if timing.peer_seconds > _MIN_PEER_SECONDS
    ]
    timings.sort(key=lambda timing: timing.ratio)
    for timing in timings[:SHOWN_COUNT]:
        yield timing.format_row()
    missed_count = sum(timing.ratio < _GOAL for timing in timings)
    median = format_ratio(float(np.median([timing.ratio for timing in timings])))
    yield f"all {len(timings)} cases", f"{missed_count} under {_GOAL}x", "", "", "median", median


def iter_timings(seed: int, count: int) -> Iterator[Timing]:
    for index in range(count):
        case = draw_case(seed, index)
        try:
            yield measure_case(case)
        except SelparityError as error:
            print(f"case {index} ({case.method}, {case.data.label}): {error}", file=sys.stderr)


def draw_case(seed: int, index: int) -> Case:
    rng = np.random.default_rng([seed, index])

    def draw_size(low: float, high: float) -> int:
        return round(math.exp(rng.uniform(math.log(low), math.log(max(low, high)))))

    workload = _WORKLOADS[rng.integers(len(_WORKLOADS))]
    p = draw_size(200 if workload.is_sparse else 6, workload.max_columns)
    min_rows = max(10 * p if workload.is_tall else 0, 500 if workload.is_sparse else 80)
    n = draw_size(min_rows, workload.max_cells / p)
    rho, signal_sd = float(rng.choice([0, 0.3, 0.6, 0.9])), float(rng.choice([0.3, 1, 2]))
    density = float(rng.choice([0.01, 0.05])) if workload.is_sparse else 1
    family, method = str(rng.choice(workload.families)), str(rng.choice(workload.methods))
    data = simulate_data(seed + index, n, p, rho, family, signal_sd=signal_sd, density=density)
    interfaces = ["Python", "Python"]
    if workload.formula:
        data = as_table(data)
        if family == "cox":
            data = replace(data, table=data.table.assign(start=data.y[:, 0] * rng.random(n) / 2))
        data = replace(data, formula=workload.formula, label=f"{data.label}, `{workload.formula}`")
    elif not (workload.keywords or method.endswith("-holdout")):
        interfaces += ["estimator"]
        if not workload.is_sparse:
            peers = [workload.peer] if workload.peer else list_peers(parse_method(method), data)
            interfaces += ["command"] * any(name not in PYTHON for name in peers)
            interfaces += ["study"] * (family != "multinomial")
    return Case(workload, method, str(rng.choice(interfaces)), data, rho, signal_sd)


def measure_case(case: Case) -> Timing:
    spec, data = parse_method(case.method), case.data
    peers = [case.workload.peer] if case.workload.peer else list_peers(spec, data)
    peers = [name for name in peers if name not in _SKIPPED_PEERS]
    if "leaps" in peers:
        peers = ["leaps"]
    given = (data.formula, data.table) if data.formula else (data.X, data.y)
    fit = partial(selparity.fit, *given, case.method, family=data.family, **case.workload.keywords)
    if case.method.endswith("-holdout"):  # only the number of validation rows affects the time
        fit = partial(fit, holdout=given)
    if case.interface == "estimator":
        fit = partial(_ESTIMATORS[data.family](case.method).fit, data.X, data.y)
    fit()  # compiles
    seconds = measure_cpu_seconds(fit)
    if case.interface == "command":
        return _measure_commands(case, next(name for name in peers if name not in PYTHON))
    if case.interface == "study":
        seconds = _measure_study(case, max(2, min(2000, round(1 / seconds))))
    times = {name: measure_peer(name, spec, data) for name in peers}
    fastest = min(times, key=times.__getitem__)
    if case.interface == "study":  # the peer must draw its data too
        draw = partial(np.random.default_rng().standard_normal, data.X.shape)
        times[fastest] += measure_cpu_seconds(draw, 0.02)
    return Timing(case, seconds, fastest, times[fastest])


def _measure_commands(case: Case, peer: str) -> Timing:
    """Time both commands from the start of the process and the CSV file."""
    data = as_table(case.data)
    python, _, variables = choose_r_setup(peer).get_launch_settings()
    options = ", ".join(
        f"{name} = {str(value).upper() if isinstance(value, bool) else json.dumps(value)}"
        for name, value in list_peer_options(parse_method(case.method)).items()
        if isinstance(value, str | int | float) and value not in (math.inf, -math.inf)
    )
    code = _R_COMMAND.format(formula=data.formula, family=data.family, peer=peer, options=options)
    with tempfile.TemporaryDirectory() as directory:
        file, script = Path(directory, "data.csv"), Path(directory, "fit.R")
        data.table.to_csv(file, index=False)
        script.write_text(R_SCRIPT.read_text() + code)
        arguments = "--formula", data.formula, "--family", data.family, "--method", case.method
        command = sys.executable, "-m", "selparity", "fit", file, *arguments
        seconds = measure_process(*command, is_cpu_time=True)[0]
        rscript = Path(python).with_name("Rscript")
        peer_seconds = measure_process(
            rscript, script, file, variables=variables, is_cpu_time=True
        )[0]
    return Timing(case, seconds, f"Rscript, {peer}", peer_seconds)


def _measure_study(case: Case, replicate_count: int) -> float:
    """Return the time to draw, fit, score and store one replicate of the case's shape."""
    n, p = case.data.X.shape
    slopes = np.random.default_rng(p).standard_normal(min(p // 3, 15))
    slopes *= case.signal_sd / np.sqrt(
        (1 - case.rho) * slopes @ slopes + case.rho * slopes.sum() ** 2
    )
    slopes /= 2 if case.data.family == "poisson" else 1
    design = {"kind": case.data.family, "n": n, "p": p, "beta": slopes.tolist(), "rho": case.rho}
    lines = [f"methods = [{json.dumps(case.method)}]", 'metrics = ["size"]', "[design]"]
    lines += [f"{key} = {json.dumps(value)}" for key, value in design.items()]

    def run_study(count: int) -> None:
        with tempfile.TemporaryDirectory() as directory:
            file = Path(directory, "study.toml")
            file.write_text("\n".join(lines))
            options = {"reps": count, "r_reps": 0, "jobs": 0, "report": False, "quiet": True}
            selparity.run(file, out=Path(directory, "results"), **options)

    run_study(1)
    return measure_cpu_seconds(partial(run_study, replicate_count), 0) / replicate_count


def main(seed: int = secrets.randbelow(10**6), count: int = CASE_COUNT) -> None:
    print(f"Seed {seed}.")
    with threadpool_limits(1):
        for timing in iter_timings(seed, count):
            print(" | ".join(timing.format_row()), flush=True)


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
