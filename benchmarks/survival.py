"""Backward elimination by AIC with spline terms and with start-stop rows, beside R's `step`.

Both sides start from a data frame in memory and the same formula, and R uses the real `rms::rcs`,
which the first run installs. Times are CPU seconds once the code is loaded: the median of 5 fits
for selparity, and one search for R. The last column is the largest difference between the two
sides' coefficients, relative to the largest coefficient; R stops at its default tolerance.
"""

import statistics
import time
from collections.abc import Iterator

import numpy as np
import pandas as pd

import selparity
from benchmarks.measure import Table, format_duration, format_ratio
from selparity.adapters.r.bridge import get_worker
from selparity.adapters.r.datasets import load_dataset
from selparity.adapters.r.setups import RSetup

_GOAL = 20
_REPEAT_COUNT = 5
_R_CODE = """
model <- as.formula(text, list2env(list(
  ns = splines::ns, bs = splines::bs, rcs = rms::rcs, Surv = survival::Surv,
  cluster = survival::cluster, coxph = survival::coxph, data = data
)))
call <- switch(family,
  gaussian = bquote(lm(.(model), data)),
  binomial = bquote(glm(.(model), binomial, data)),
  cox = bquote(coxph(.(model), data))
)
eval(call, environment(model))
time <- system.time(fit <- eval(bquote(step(.(call), trace = 0)), environment(model)))
list(seconds = sum(time[1:2]), names = names(coef(fit)), values = unname(coef(fit)))
"""


def measure_spline_and_interval_searches(seed: int) -> Table:
    yield "data", "terms", "selparity", "step", f"ratio (goal {_GOAL}x)", "difference"
    worker = get_worker(RSetup.from_choice("rms"))
    for name, terms, table, formula, family in _iter_cases(seed):
        times = []
        for _ in range(1 + _REPEAT_COUNT):
            start = time.process_time()
            result = selparity.fit(formula, table, "backward-aic", family=family)
            times.append(time.process_time() - start)
        seconds = statistics.median(times[1:])
        inputs = {"data": table, "text": formula, "family": family}
        reference = worker.call("evaluate_code", {"code": _R_CODE, "inputs": inputs})
        expected = dict(zip(reference["names"], reference["values"], strict=True))
        expected.pop("(Intercept)", None)
        difference = max(
            abs(result.coefficients[column] - expected.get(column, 0.0))
            for column in {*result.coefficients, *expected} - {"(Intercept)"}
        )
        yield (
            f"{name}, {family}, {len(table):,} rows",
            terms,
            format_duration(seconds),
            format_duration(reference["seconds"][0]),
            format_ratio(reference["seconds"][0] / seconds, _GOAL),
            f"{difference / np.abs(list(expected.values())).max():.0e}",
        )


def _iter_cases(seed: int) -> Iterator[tuple[str, str, pd.DataFrame, str, str]]:
    table = _simulate_intervals(seed, subject_count=400)
    linear = " + ".join(f"x{number}" for number in range(7, 13))
    for function, response, family in (
        ("ns", "y", "gaussian"),
        ("bs", "event", "binomial"),
        ("rcs", "Surv(stop - start, event)", "cox"),
    ):
        splines = " + ".join(f"{function}(x{number}, 4)" for number in range(1, 7))
        formula = f"{response} ~ {splines} + {linear}"
        yield "simulated", f"6 {function}, 6 linear", table, formula, family
    formula = "type ~ rcs(glu, 4) + rcs(bmi, 4) + ns(age, 3) + ns(ped, 3) + npreg + bp + skin"
    yield "Pima.tr", "4 splines, 3 linear", load_dataset("r:MASS::Pima.tr"), formula, "binomial"
    intervals = "Surv(start, stop, event) ~ "
    formula = intervals + "(age + year + surgery) * transplant"
    yield "heart", "start-stop, 7 terms", load_dataset("r:survival::heart"), formula, "cox"
    formula = intervals + " + ".join(f"x{number}" for number in range(1, 13))
    yield "simulated", "start-stop, 12 terms", table, formula, "cox"
    table = _simulate_intervals(seed, subject_count=2_000)
    yield "simulated", "start-stop, 12 terms, cluster", table, f"{formula} + cluster(id)", "cox"


def _simulate_intervals(seed: int, subject_count: int) -> pd.DataFrame:
    """Return 3 consecutive intervals per subject; x1, x2, x7 and x8 have an effect."""
    rng, row_count = np.random.default_rng(seed), 3 * subject_count
    X = rng.normal(size=(row_count, 12))
    predictor = np.sin(X[:, 0]) + 0.5 * X[:, [1, 6, 7]].sum(axis=1)
    waits, limits = rng.exponential(np.exp(-predictor)), rng.exponential(0.5, row_count)
    lengths = 1 + np.floor(365 * np.minimum(waits, limits))
    stops = lengths.reshape(-1, 3).cumsum(axis=1).ravel()
    return pd.DataFrame(X, columns=[f"x{number}" for number in range(1, 13)]).assign(
        id=np.repeat(np.arange(subject_count), 3),
        start=stops - lengths,
        stop=stops,
        event=1.0 * (waits < limits),
        y=predictor + rng.normal(size=row_count),
    )
