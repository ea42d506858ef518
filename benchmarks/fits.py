"""Fits through the Python interfaces, each beside the peers that do the same job."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import selparity
from benchmarks.data import Data, as_table, load_real_data, simulate_data
from benchmarks.measure import (
    Table,
    format_duration,
    format_ratio,
    measure_cpu_seconds,
    measure_peak_bytes,
)
from benchmarks.peers import UNRANKED_PEERS, list_peers, measure_peer
from selparity import estimators as sk
from selparity.harness.check import list_default_methods
from selparity.methods.catalogue import parse_method, uses_holdout

_HEADER = ("method", "data", "selparity", "fastest peer", "ratio", "goal", "others")
_FAMILIES = ("binomial", "poisson", "cox")


def measure_small_fits(seed: int) -> Table:
    yield _HEADER
    for spec in list_default_methods():
        kinds = "full", "stepwise", "best_subset", "lasso_cp", "elastic_net"
        if spec.method.kind in kinds and not uses_holdout(spec):
            yield _measure_row(spec.text, simulate_data(seed, 100, 12), 5)
    sizes = (
        simulate_data(seed, 100, 15),
        simulate_data(seed, 400, 15),
        simulate_data(seed, 400, 40, 0.9),
    )
    for data in (*sizes, load_real_data("MASS::Boston", "medv ~ .")):
        for method in ("backward-aic", "lasso-cp"):
            yield _measure_row(method, data, 5)


def measure_formulas(seed: int) -> Table:
    yield _HEADER
    for data in (
        as_table(simulate_data(seed, 100, 12)),
        as_table(simulate_data(seed, 400, 15), factors=5),
        load_real_data("datasets::swiss", "Fertility ~ ."),
        load_real_data("MASS::quine", "log(Days + 2.5) ~ .^3"),
    ):
        for method in ("backward-aic", "forward-bic"):
            call = partial(selparity.fit, data.formula, data.table, method)
            yield _measure_row(method, data, 5, call, peers=["step"])


def measure_estimators(seed: int) -> Table:
    yield _HEADER
    for method, family, estimator in (
        ("lasso-cp", "gaussian", sk.SelectionRegressor),
        ("lasso:lambda=0.1", "gaussian", sk.SelectionRegressor),
        ("lasso-cv", "gaussian", sk.SelectionRegressor),
        ("backward-aic", "gaussian", sk.SelectionRegressor),
        ("backward-aic", "binomial", sk.SelectionClassifier),
        ("backward-aic", "poisson", sk.SelectionPoissonRegressor),
        ("backward-aic", "cox", sk.SelectionCox),
    ):
        data = simulate_data(seed, 200, 12, family=family)
        yield _measure_row(method, data, 5, partial(estimator(method).fit, data.X, data.y))


def measure_batches(seed: int) -> Table:
    yield _HEADER
    data, rng = simulate_data(seed, 100, 12), np.random.default_rng(seed)
    resamples = {
        "bootstrap": (200, rng.integers(100, size=(200, 100))),
        "validate": ("loo", np.array([np.delete(np.arange(100), row) for row in range(100)])),
    }
    for method in ("backward-aic", "forward-bic", "lasso-cp", "lasso:lambda=0.1", "lasso-cv"):
        peers = {"leaps", "lars", "LassoLarsIC", "glmnet", "scikit-learn", "LassoLarsCV"}
        names = [name for name in list_peers(parse_method(method), data) if name in peers]
        for option, (value, rows) in resamples.items():
            call = partial(selparity.fit, data.X, data.y, method, **{option: value})
            _, *cells = _measure_row(method, data, 20, call, names, rows)
            yield f"`{method}`, {option} {value}", *cells


def measure_cross_validation(seed: int) -> Table:
    yield _HEADER
    sizes = [(100, 15, 0.3), (400, 15, 0.9), (400, 50, 0.3), (1000, 50, 0.9)]
    for data in (
        *(simulate_data(seed, *size) for size in sizes),
        load_real_data("MASS::Boston", "medv ~ ."),
    ):
        for method in ("lasso-cv", "enet-cv"):
            yield _measure_row(method, data, 10)
    for method in ("ridge-cv", "adaptive-lasso-cv", "relaxed-lasso-cv"):
        yield _measure_row(method, simulate_data(seed, 100, 15), 10)
    for n in (100, 400):
        yield _measure_row("lasso-loo", simulate_data(seed, n, 15), 50)


def measure_families(seed: int) -> Table:
    yield _HEADER
    for family in _FAMILIES:
        data = simulate_data(seed, 200, 12, family=family)
        for method, goal in (
            ("full", 5),
            ("lasso:lambda=0.02", 5),
            ("both-bic", 20),
            ("enet-cv", 3),
        ):
            yield _measure_row(method, data, goal)
    for data in (
        *(simulate_data(seed, 200, 12, family=family) for family in _FAMILIES),
        *(simulate_data(seed, 1000, 25, 0.8, family) for family in _FAMILIES),
        load_real_data(
            "MASS::birthwt", "low ~ age + lwt + factor(race) + smoke + ptl + ht + ui", "binomial"
        ),
        load_real_data("MASS::quine", "Days ~ .^2", "poisson"),
        load_real_data("survival::veteran", "Surv(time, status) ~ .", "cox"),
    ):
        given = (data.X, data.y) if data.table is None else (data.formula, data.table)
        call = partial(selparity.fit, *given, "backward-aic", family=data.family)
        yield _measure_row("backward-aic", data, 20, call)
        yield _measure_row("lasso-cv", data, 3)


def measure_large_fits(seed: int) -> Table:
    yield *_HEADER, "peak memory / data"
    for size, methods in (
        ((1_000_000, 50, 0.3), ("full", "backward-aic", "lasso-cp", "lasso-cv")),
        ((200, 2000, 0.3), ("lasso-cv", "enet-cv")),
        ((200, 2000, 0.8), ("lasso-cv",)),
        ((200, 5000, 0.3), ("lasso-cv", "enet-cv", "lasso:lambda=0.1")),
        ((200, 30, 0.3), ("best-subset",)),
        ((200, 30, 0.9), ("best-subset",)),
    ):
        data = simulate_data(seed, *size)
        for method in methods:
            row = _measure_row(method, data, 2)
            peak = (
                measure_peak_bytes(partial(selparity.fit, data.X, data.y, method)) / data.X.nbytes
            )
            yield (
                *row,
                f"{1 + peak:.2f}" + (" **missed**" if peak > 2 and data.X.size > 1e5 else ""),
            )


def _measure_row(
    method: str,
    data: Data,
    goal: float,
    call: Callable[[], object] | None = None,
    peers: list[str] | None = None,
    resamples: Any = None,
) -> tuple[str, ...]:
    spec = parse_method(method)
    call = call or partial(selparity.fit, data.X, data.y, method, family=data.family)
    call()
    selparity_seconds = measure_cpu_seconds(call)
    times = {
        name: measure_peer(name, spec, data, resamples) for name in peers or list_peers(spec, data)
    }
    ranked = sorted(times, key=lambda name: (name in UNRANKED_PEERS, times[name]))
    fastest, *others = (f"{name} {format_duration(times[name])}" for name in ranked)
    gain = format_ratio(times[ranked[0]] / selparity_seconds, goal)
    return (
        f"`{method}`",
        data.label,
        format_duration(selparity_seconds),
        fastest,
        gain,
        f"{goal}x",
        "; ".join(others),
    )
