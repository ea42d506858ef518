"""Whole studies: against the R engine, against what cannot be avoided, and at scale."""

import tempfile
import time
from functools import partial
from typing import Any

import selparity
from benchmarks.data import simulate_data
from benchmarks.measure import (
    Table,
    format_duration,
    format_megabytes,
    format_ratio,
    measure_command,
    measure_cpu_seconds,
)
from benchmarks.peers import R_SCRIPT
from selparity.adapters.r.bridge import evaluate_r
from selparity.rng.stream import RandomStream

# Replicates per scenario: natively, and through R.
_SIZES = {
    "nine-methods-base": (20_000, 40),
    "nine-methods": (200, 1),
    "shrinkage": (2_000, 3),
    "shrinkage-glm": (100, 1),
}
_BASE = "nine-methods-base"
_BASE_NORMALS = 5 + 100 * 12 + 100


def measure_studies(seed: int) -> Table:
    yield "study", "native: draw, fit, score, store", "R: fits alone", "ratio", "goal"
    for study, (reps, r_reps) in _SIZES.items():
        with tempfile.TemporaryDirectory() as directory:
            timing = _run_study(study, directory, seed, reps=r_reps, r_reps=r_reps).timing
        in_r = timing[timing.engine == "r"]
        peer_seconds = (in_r.seconds / in_r.reps).sum()
        selparity_seconds = _measure_replicate(study, seed, reps)
        yield (
            f"`{study}`",
            format_duration(selparity_seconds),
            format_duration(peer_seconds),
            format_ratio(peer_seconds / selparity_seconds, 200),
            "200x",
        )
    scripts = [R_SCRIPT.read_text(), R_SCRIPT.with_name("fast_study.R").read_text()]
    timing_code = "run_replicate(); sum(system.time(for (i in 1:300) run_replicate())[1:2]) / 300"
    peer_seconds = evaluate_r("\n".join([*scripts, timing_code])).item()
    selparity_seconds = _measure_replicate(_BASE, seed, _SIZES[_BASE][0])
    times = format_duration(selparity_seconds), format_duration(peer_seconds)
    label = f"`{_BASE}`, against the fastest R"
    yield label, *times, format_ratio(peer_seconds / selparity_seconds, 20), "20x"


def measure_lower_bounds(seed: int) -> Table:
    yield "work", "time", "the part that cannot be avoided", "its time", "ratio"
    _measure_replicate(_BASE, seed, 10)
    study = _measure_replicate(_BASE, seed, 20_000)
    draw = partial(RandomStream(seed).normal, 200 * _BASE_NORMALS)
    draw()
    floor = measure_cpu_seconds(draw) / 200
    times = (
        format_duration(study),
        "its normal variates",
        format_duration(floor),
        format_ratio(study / floor),
    )
    yield f"a replicate of `{_BASE}`", *times
    data = simulate_data(seed, 1_000_000, 50)
    floor = measure_cpu_seconds(lambda: data.X.T @ data.X, 1)
    for method in ("backward-aic", "lasso-cv"):
        fit = partial(selparity.fit, data.X, data.y, method)
        fit()
        selparity_seconds = measure_cpu_seconds(fit, 1)
        times = (
            format_duration(selparity_seconds),
            "one BLAS `X.T @ X`",
            format_duration(floor),
            format_ratio(selparity_seconds / floor),
        )
        yield f"`{method}`, {data.label}", *times


def measure_scaling(seed: int) -> Table:
    yield "replicates", "jobs", "whole command, with the report", "per replicate", "largest process"
    _measure_replicate(_BASE, seed, 10)  # compiles
    for reps, jobs in ((100_000, 1), (100_000, 2)):
        with tempfile.TemporaryDirectory() as directory:
            options = "--reps", reps, "--r-reps", 0, "--jobs", jobs, "--seed", seed
            elapsed, peak = measure_command("run", _BASE, "--out", directory, *options)
        yield (
            f"{reps:,}",
            str(jobs),
            format_duration(elapsed),
            format_duration(elapsed / reps),
            format_megabytes(peak),
        )


def _run_study(study: str, directory: str, seed: int, **sizes: int) -> Any:
    return selparity.run(study, out=directory, seed=seed, jobs=0, report=False, quiet=True, **sizes)


def _measure_replicate(study: str, seed: int, reps: int) -> float:
    """Return the time for one replicate of every scenario."""
    with tempfile.TemporaryDirectory() as directory:
        start = time.process_time()
        _run_study(study, directory, seed, reps=reps, r_reps=0)
        return (time.process_time() - start) / reps
