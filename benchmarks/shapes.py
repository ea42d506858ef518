"""Cross-validated fits on wide and square data, and large fits on two threads.

`measure_wide_fits` compares CPU time with `cv.glmnet` at its defaults, on one thread. Memory is the
data plus the fit's peak allocation, over the data. `measure_threads` compares the elapsed time of
`n_jobs=1` and `n_jobs=2`, as the least of two alternating runs, so it needs two idle cores.
"""

import time
from functools import partial

import numpy as np

import selparity
from benchmarks.data import simulate_data
from benchmarks.fits import _HEADER, _measure_row
from benchmarks.measure import Table, format_duration, format_ratio, measure_peak_bytes


def measure_wide_fits(seed: int) -> Table:
    yield *_HEADER[:-1], "peak memory / data"
    for method, shape, family, goal in (
        ("enet-cv:alpha=0.2", (300, 3_000), "binomial", 3),
        ("enet-cv:alpha=0.05", (300, 5_000), "gaussian", 3),
        ("lasso-cv", (2_000, 2_000), "gaussian", 3),
        ("lasso-cv", (500, 20_000), "gaussian", 5),
    ):
        data = simulate_data(seed, *shape, family=family)
        call = partial(selparity.fit, data.X, data.y, method, family=family)
        row = _measure_row(method, data, goal, call, ["cv.glmnet"])
        yield *row[:-1], f"{1 + measure_peak_bytes(call) / data.X.nbytes:.2f}"


def measure_threads(seed: int) -> Table:
    yield "work", "data", "one thread", "two threads", "ratio (goal 1.7x)", "same bits"
    for method, shape, family, options in (
        ("lasso-cv", (400, 5_000), "gaussian", {}),
        ("lasso-cv", (5_000, 200), "binomial", {}),
        ("backward-aic", (2_000, 30), "binomial", {"bootstrap": 100}),
        ("lasso-cv", (1_000, 200), "gaussian", {"validate": 10}),
    ):
        data = simulate_data(seed, *shape, family=family)
        call = partial(selparity.fit, data.X, data.y, method, family=family, **options)
        seconds, outputs = {1: np.inf, 2: np.inf}, {}
        for n_jobs in (1, 2, 1, 2):
            start = time.perf_counter()
            result = call(n_jobs=n_jobs)
            seconds[n_jobs] = min(seconds[n_jobs], time.perf_counter() - start)
            outputs[n_jobs] = repr(result.to_dict())
        yield (
            f"`{method}`" + "".join(f", {name} {value}" for name, value in options.items()),
            data.label,
            format_duration(seconds[1]),
            format_duration(seconds[2]),
            format_ratio(seconds[1] / seconds[2], 1.7),
            "yes" if outputs[1] == outputs[2] else "**no**",
        )
