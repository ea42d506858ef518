"""Measurement of time and memory, and the formatting of results."""

import os
import platform
import re
import statistics
import subprocess
import sys
import time
import tracemalloc
from collections.abc import Callable, Iterator, Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

Table = Iterator[Sequence[str]]  # the header, then the rows

BUDGET = 0.3  # seconds of repeats behind each figure; a slower call is timed once
ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}


def measure_seconds(call: Callable[[], object], budget: float = BUDGET) -> float:
    """Return the median time of a call that is already warm."""
    times: list[float] = []
    end = time.perf_counter() + budget
    while (start := time.perf_counter()) < end or not times:
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def measure_cpu_seconds(call: Callable[[], object], budget: float = BUDGET) -> float:
    """Return the mean CPU time of a call that is already warm and runs in this process."""
    start, count = time.process_time(), 0
    while (elapsed := time.process_time() - start) < budget or not count:
        call()
        count += 1
    return elapsed / count


def measure_peak_bytes(call: Callable[[], object]) -> int:
    """Return the most that a call has allocated at once, through Python, numpy or numba."""
    tracemalloc.start()
    try:
        call()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


# A child inherits its parent's peak, so a small intermediate process starts the command.
_WATCH = """import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss)"""


def measure_process(
    *command: object, variables: Mapping[str, str] = os.environ, is_cpu_time: bool = False
) -> tuple[float, float]:
    """Return a command's seconds, and the peak resident bytes of its largest process."""
    watched = [sys.executable, "-c", _WATCH, *map(str, command)]
    done = subprocess.run(watched, env={**variables, **ONE_THREAD}, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    elapsed, cpu_seconds, peak = map(float, done.stdout.split())
    return cpu_seconds if is_cpu_time else elapsed, peak * (1 if sys.platform == "darwin" else 1024)


def measure_command(*arguments: object) -> tuple[float, float]:
    return measure_process(sys.executable, "-m", "selparity", *arguments)


def format_duration(value: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3)):
        if value >= size:
            return f"{_format_digits(value / size)} {unit}"
    return f"{_format_digits(value * 1e6)} µs"


def format_ratio(value: float, goal: float | None = None) -> str:
    return f"{_format_digits(value)}x" + (" **missed**" if goal and value < goal else "")


def format_megabytes(count: float) -> str:
    return f"{count / 1e6:,.0f} MB"


def _format_digits(value: float) -> str:
    return f"{value:,.0f}" if value >= 9.95 else f"{value:.1f}" if value >= 1.5 else f"{value:.2f}"


def describe_machine() -> str:
    from selparity.adapters.engine import get_engine

    details = Path("/proc/cpuinfo")
    named = re.search(r"model name\s*: (.*)", details.read_text()) if details.exists() else None
    python = ("numpy", "numba", "scikit-learn", "statsmodels", "glum", "skglm", "abess")
    versions = {"Python": platform.python_version()} | {name: version(name) for name in python}
    versions |= {k: v for k, v in get_engine("r").get_versions().items() if " " not in k}
    listed = ", ".join(f"{name} {number}" for name, number in versions.items())
    processor = named[1] if named else platform.machine()
    return f"{processor}, {os.cpu_count()} cores, {platform.system()}; {listed}."
