"""`lasso-cv` on sparse matrices, beside `cv.glmnet` at its defaults on the same dgCMatrix.

The non-zeros are standard normal, and 20 slopes are 2 or -2, or in the last row 2,000. Each side is
timed in CPU seconds, after its code is loaded. Reading `result.path` solves the lambdas that
cross-validation left out, and is timed apart. Memory is the peak allocation of the fit, over the
bytes of the matrix in CSC format. `cv.glmnet` stops short of the optimum: its error is the largest
difference from selparity's path, relative to the largest slope.
"""

import time
from functools import partial
from typing import Any

import numpy as np
from scipy import sparse

import selparity
from benchmarks.measure import (
    Table,
    format_duration,
    format_ratio,
    measure_cpu_seconds,
    measure_peak_bytes,
)
from selparity.adapters.r.bridge import evaluate_r
from selparity.adapters.r.inputs import encode_matrix
from selparity.core.arrays import Floats

_CASES = (
    ("gaussian", 5_000, 10_000, 0.005, 20),
    ("gaussian", 20_000, 1_000, 0.01, 20),
    ("binomial", 20_000, 1_000, 0.01, 20),
    ("gaussian", 50_000, 200, 0.05, 20),
    ("cox", 5_000, 500, 0.02, 20),
    ("multinomial", 5_000, 500, 0.02, 20),
    ("gaussian", 5_000, 10_000, 0.005, 2_000),
)
_R_CODE = """
x <- decode_matrix(x)
loadNamespace("glmnet")
if (family == "cox") y <- survival::Surv(y[, 1], y[, 2])
seconds <- sum(system.time(cv <- glmnet::cv.glmnet(x, y, family = family))[1:2])
slopes <- do.call(rbind, lapply(c(cv$glmnet.fit$beta), as.matrix))
list(seconds = seconds, slopes = t(slopes))
"""


def measure_sparse_fits(seed: int) -> Table:
    yield (
        "data",
        "selparity",
        "cv.glmnet",
        "ratio (goal 2x)",
        "its error",
        "memory (goal 4x)",
        "reading the path",
    )
    for family, row_count, column_count, density, true_count in _CASES:
        rng = np.random.default_rng(seed)
        shape = row_count, column_count
        X = sparse.random_array(shape, density=density, format="csc", rng=rng)
        X.data = rng.normal(size=X.nnz)
        y = _draw_response(rng, family, X[:, :true_count] @ rng.choice([-2.0, 2.0], true_count))
        selparity.fit(X[:2000, :150], y[:2000], "lasso-cv", family=family)
        results: list[Any] = []
        fit = partial(_fit_lasso, X, y, family, results)
        peak_bytes, seconds = measure_peak_bytes(fit), measure_cpu_seconds(fit)
        start = time.process_time()
        slopes = results[-1].fits.details["path_slopes"]
        path_seconds = time.process_time() - start
        reference = evaluate_r(_R_CODE, x=encode_matrix(X), y=y, family=family)
        pairs = zip(slopes.reshape(len(slopes), -1), reference["slopes"], strict=False)
        error = max(np.abs(exact - approximate).max() for exact, approximate in pairs)
        memory_ratio = peak_bytes / (X.data.nbytes + X.indices.nbytes + X.indptr.nbytes)
        yield (
            f"{family}, {row_count:,} x {column_count:,}, {density:.1%}, {true_count:,} true",
            format_duration(seconds),
            format_duration(reference["seconds"][0]),
            format_ratio(reference["seconds"][0] / seconds, 2),
            f"{error / np.abs(reference['slopes']).max():.0e}",
            format_ratio(memory_ratio) + " **missed**" * (memory_ratio >= 4),
            format_duration(path_seconds),
        )


def _draw_response(rng: np.random.Generator, family: str, signal: Floats) -> Floats:
    n = len(signal)
    if family == "cox":
        return np.column_stack([rng.exponential(np.exp(-signal)), rng.random(n) < 0.7])
    if family == "multinomial":
        return 1.0 * np.argmax(np.outer(signal, [-1, 0, 1]) + rng.gumbel(size=(n, 3)), axis=1)
    if family == "binomial":
        return 1.0 * (signal > rng.logistic(size=n))
    return signal + rng.normal(size=n)


def _fit_lasso(X: Any, y: Any, family: str, results: list[Any]) -> None:
    results.append(selparity.fit(X, y, "lasso-cv", family=family))
