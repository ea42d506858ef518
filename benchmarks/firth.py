"""Firth's correction beside `logistf`, and the time of DFBETA shrinkage as the rows grow.

Both sides get the data in memory, and return coefficients with standard errors. `logistf` runs with
`pl = FALSE`, so it computes no profile intervals, and at its default tolerances of 1e-5; it always
fits the null model too. selparity is timed through `selparity.fit` on arrays, and converges to
1e-10. Backward elimination is `logistf::backward` at 0.05, after that full fit. A time is the mean
CPU time of repeated warm calls. The difference is the largest among the coefficients.
"""

from functools import partial

import numpy as np

import selparity
from benchmarks.data import simulate_data
from benchmarks.measure import BUDGET, Table, format_duration, format_ratio, measure_cpu_seconds
from selparity.adapters.r.bridge import get_worker
from selparity.adapters.r.setups import RSetup

_FIRTH_CASES = (
    ("full", 60, 15),
    ("full", 200, 10),
    ("full", 1_000, 20),
    ("full", 10_000, 20),
    ("backward-p", 60, 15),
    ("backward-p", 1_000, 20),
)
_R_CODE = """
data <- data.frame(x, y = y)
model <- reformulate(head(names(data), -1), "y")
run <- function() {
  fit <- do.call(logistf::logistf, list(model, data, pl = FALSE))
  if (is_search) logistf::backward(fit, data = data, trace = FALSE) else fit
}
estimates <- coef(suppressWarnings(run()))
start <- proc.time()
count <- 0
while ((seconds <- sum((proc.time() - start)[1:2])) < budget) {
  suppressWarnings(run())
  count <- count + 1
}
estimates <- estimates[c("(Intercept)", head(names(data), -1))]
list(seconds = seconds / count, coefficients = unname(replace_na_with_zero(estimates)))
"""


def measure_firth_fits(seed: int) -> Table:
    yield "method", "data", "selparity", "logistf", "ratio (goal 10x)", "difference"
    worker = get_worker(RSetup.from_choice().with_packages(["logistf"]))
    for method, row_count, column_count in _FIRTH_CASES:
        data = simulate_data(seed, row_count, column_count, family="binomial")
        call = partial(selparity.fit, data.X, data.y, f"{method}:firth=true", family="binomial")
        coefficients, seconds = call().fits.stack_coefficients()[0], measure_cpu_seconds(call)
        inputs = {"x": data.X, "y": 1.0 * data.y, "is_search": method != "full", "budget": BUDGET}
        reference = worker.call("evaluate_code", {"code": _R_CODE, "inputs": inputs})
        yield (
            method,
            f"{row_count:,} x {column_count}",
            format_duration(seconds),
            format_duration(reference["seconds"][0]),
            format_ratio(reference["seconds"][0] / seconds, 10),
            f"{np.abs(coefficients - reference['coefficients']).max():.0e}",
        )


def measure_dfbeta_shrinkage(seed: int) -> Table:
    """Time `full:shrink=parameterwise` on 10 columns; the jackknife only on the fewest rows."""
    row_counts = (1_000, 10_000, 100_000)
    yield "family", "jackknife, 1,000 rows", *(f"dfbeta, {count:,} rows" for count in row_counts)
    for family in ("binomial", "cox"):
        cells = []
        for method, row_count in (("jackknife", 1_000), *(("dfbeta", n) for n in row_counts)):
            data = simulate_data(seed, row_count, 10, family=family)
            spec = f"full:shrink=parameterwise,shrink_method={method}"
            selparity.fit(data.X[:100], data.y[:100], spec, family=family)
            call = partial(selparity.fit, data.X, data.y, spec, family=family)
            cells.append(format_duration(measure_cpu_seconds(call)))
        yield family, *cells
