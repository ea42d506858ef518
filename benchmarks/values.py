"""`selparity.compare`, beside a hand-written rpy2 loop, and on a result of 10 million numbers.

Small cases: quartiles of 20 numbers, by `statistics.quantiles` and R's `quantile`. Each script runs
in a new process, so its time includes imports and the start of R; the best of 3 alternating runs is
shown. The loop runs in the private R's Python, which has rpy2.

Large result: both sides return the same 10 million doubles (80 MB). Memory is the growth of the
comparing process's peak resident size over that of a comparison of 10 numbers; the two workers,
which compute the results, are not counted.
"""

import os
import sys
import tempfile
from collections.abc import Mapping
from pathlib import Path

from benchmarks.measure import (
    Table,
    format_duration,
    format_megabytes,
    format_ratio,
    measure_process,
)
from selparity.adapters.r.setups import RSetup

_CASES = """
import random, statistics
random.seed({seed})
cases = [{{"x": [random.random() for _ in range(20)], "probs": [0.25, 0.5, 0.75]}}
         for _ in range({count})]
def port(x, probs):
    return statistics.quantiles(x, method="inclusive")
"""
_RPY2_LOOP = """
import math
from rpy2 import robjects
quantile = robjects.r["quantile"]
for case in cases:
    expected = quantile(**{name: robjects.FloatVector(value) for name, value in case.items()})
    pairs = zip(port(**case), expected, strict=True)
    assert all(math.isclose(a, b, rel_tol=1e-8, abs_tol=1e-12) for a, b in pairs)
"""
_COMPARE = """
import selparity
assert selparity.compare(port, "rfunc:stats::quantile", cases).passed
"""
_LARGE_RESULT = """
import pathlib, resource, sys
import numpy as np, selparity
def measure_peak(count):
    reference = "rfunc:function(n) matrix(seq_len(n) / 3, ncol = 10, byrow = TRUE)"
    port = lambda n: (np.arange(1, n + 1) * ({factor} / 3)).reshape(-1, 10)
    assert selparity.compare(port, reference, [{{"n": count}}]).passed == ({factor} == 1)
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
baseline = measure_peak(10)
pathlib.Path(sys.argv[1]).write_text(str(measure_peak(10**7) - baseline))
"""
_RESULT_BYTES = 8 * 10**7


def measure_small_cases(seed: int) -> Table:
    yield "1,000 cases", "selparity", "rpy2 loop", "time / loop's", "goal"
    python, _, variables = RSetup().get_launch_settings()
    setup = _CASES.format(seed=seed, count=1000)
    runs = [
        (
            *_measure_script(sys.executable, setup + _COMPARE, os.environ),
            *_measure_script(python, setup + _RPY2_LOOP, variables),
        )
        for _ in range(3)
    ]
    best = [min(column) for column in zip(*runs, strict=True)]
    for index, label in enumerate(("elapsed time", "CPU time of all processes")):
        seconds, loop_seconds = best[index::2]
        times = map(format_duration, (seconds, loop_seconds))
        yield label, *times, *_format_outcome(seconds / loop_seconds, 2)


def _measure_script(python: str, code: str, variables: Mapping[str, str]) -> tuple[float, float]:
    """Return elapsed and CPU seconds."""
    before = os.times()
    elapsed, _ = measure_process(python, "-c", code, variables=variables)
    after = os.times()
    return elapsed, sum(after[2:4]) - sum(before[2:4])


def measure_large_result(seed: int) -> Table:
    yield "10 million numbers", "time", "memory", "memory / result's", "goal"
    for label, factor in (("agree", 1), ("differ by a constant factor", 2)):
        with tempfile.TemporaryDirectory() as directory:
            output = Path(directory, "peak")
            script = _LARGE_RESULT.format(factor=factor)
            seconds, _ = measure_process(sys.executable, "-c", script, output)
            growth = int(output.read_text()) * (1 if sys.platform == "darwin" else 1024)
        outcome = _format_outcome(growth / _RESULT_BYTES, 4)
        yield label, format_duration(seconds), format_megabytes(growth), *outcome


def _format_outcome(ratio: float, limit: float) -> tuple[str, str]:
    suffix = " **missed**" if ratio > limit else ""
    return format_ratio(ratio) + suffix, f"under {limit}x"
