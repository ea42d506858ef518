"""The other ways to do each job, at their default thresholds, and their times."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import abess
import glum
import numpy as np
import skglm
import statsmodels.api as sm
from scipy import sparse
from sklearn import linear_model
from sklearn.feature_selection import SequentialFeatureSelector

from benchmarks.adelie import measure_adelie
from benchmarks.data import Data, as_table
from benchmarks.measure import BUDGET, measure_cpu_seconds
from selparity.adapters.r.bridge import get_worker
from selparity.adapters.r.inputs import encode_matrix
from selparity.adapters.r.setups import RSetup
from selparity.core.method import MethodSpec

# Shown beside the peers, but not ranked with them.
UNRANKED_PEERS = ("cv.glmnet at equal accuracy", "abess, inexact")

_LARGE = 50_000  # cells, past which peers that are far behind on small data are not timed
R_SCRIPT = Path(__file__).with_name("peers.R")
# The peers that need an R package beyond the pinned ones.
_R_PACKAGES = {"olsrr": "olsrr", "cv.grpreg": "grpreg", "logistf": "logistf", "validate": "rms"}


def list_peers(spec: MethodSpec, data: Data) -> list[str]:
    (n, p), is_dense = data.X.shape, not sparse.issparse(data.X)
    gaussian, small = data.family == "gaussian", n * p < _LARGE
    glm = data.family in ("binomial", "poisson")
    criterion, mix = spec.options.get("criterion"), spec.options.get("alpha")
    one_way = spec.options.get("direction") != "both"
    offered = {
        "full": {
            "lm.fit": gaussian,
            "lstsq": gaussian,
            "glm.fit": glm,
            "statsmodels": data.family != "cox" and small,
            "coxph.fit": data.family == "cox",
        },
        "stepwise": {
            "leaps": gaussian and one_way and criterion != "cv",
            "step": criterion in ("aic", "bic") and small,
            "olsrr": gaussian and criterion == "p" and small,
            "SequentialFeatureSelector": criterion == "cv",
        },
        "best_subset": {"leaps": True, "abess, inexact": small},
        "lasso_cp": {"lars": small, "LassoLarsIC": True},
        "lasso_loo": {"cv.glmnet, n folds": True},
        "elastic_net": {
            "glmnet": True,
            "scikit-learn": gaussian,
            "skglm": gaussian,
            "glum": data.family != "cox",
        },
        "elastic_net_cv": {
            "cv.glmnet": True,
            "cv.glmnet at equal accuracy": n <= 1000 and p <= 50,
            "ElasticNetCV": gaussian and bool(mix) and p <= 1000,
            "LassoLarsCV": gaussian and mix == 1 and is_dense,
            "adelie": bool(mix) and n * p <= 5e6,
            "glum CV": glm and small,
        },
        "adaptive_lasso_cv": {"cv.glmnet": True},
        "relaxed_lasso_cv": {"cv.glmnet": True},
        "penalty_cv": {"cv.grpreg": True},
        "penalty_bic": {"glmnet path": True},
    }[spec.method.kind]
    return [name for name, applies in offered.items() if applies]


def measure_peer(name: str, spec: MethodSpec, data: Data, resamples: Any = None) -> float:
    """Return a peer's CPU seconds, inside its own language; `resamples` (count, n) are rows."""
    if name == "adelie":
        return measure_adelie(data, spec["alpha"])
    if name not in PYTHON:
        return _measure_in_r(name, spec, data, resamples)

    def fit_peer() -> None:
        for rows in [slice(None)] if resamples is None else resamples:
            PYTHON[name](data.X[rows], data.y[rows], spec, data.family)

    with warnings.catch_warnings(action="ignore"):
        first = measure_cpu_seconds(fit_peer, 0)
        # skglm's first call compiles; any other peer's is warm enough once it is this long.
        return first if first > 10 * BUDGET and name != "skglm" else measure_cpu_seconds(fit_peer)


def choose_r_setup(name: str) -> RSetup:
    return RSetup().with_packages([_R_PACKAGES[name]] if name in _R_PACKAGES else [])


def list_peer_options(spec: MethodSpec) -> dict[str, Any]:
    options = {key: value for key, value in spec.options.items() if value not in (None, ())}
    return options | {"kind": spec.method.kind}


def _measure_in_r(name: str, spec: MethodSpec, data: Data, resamples: Any) -> float:
    if name in ("step", "olsrr", "validate") and data.table is None:
        data = as_table(data)
    x = encode_matrix(data.X) if sparse.issparse(data.X) else data.X
    fields = {"x": x, "y": data.y, "family": data.family}
    inputs = {
        "name": name,
        "data": fields | {"table": data.table, "formula": data.formula},
        "options": list_peer_options(spec),
        "resamples": None if resamples is None else resamples.T + 1,
        "budget": BUDGET,
    }
    code = f"{R_SCRIPT.read_text()}\ntime_peer(name, data, options, resamples, budget)"
    worker = get_worker(choose_r_setup(name))
    return float(worker.call("evaluate_code", {"code": code, "inputs": inputs}).item())


def _fit_sequential(X: Any, y: Any, spec: MethodSpec, _: str) -> Any:
    model = linear_model.LinearRegression()
    selector = SequentialFeatureSelector(
        model, tol=1e-12, direction=spec["direction"], scoring="neg_mean_squared_error"
    )
    return model.fit(selector.fit_transform(X, y), y)


def _fit_scikit_learn(X: Any, y: Any, spec: MethodSpec, _: str) -> Any:
    if spec["alpha"] == 0:
        return linear_model.Ridge(len(y) * spec["lambda"]).fit(X, y)
    return linear_model.ElasticNet(spec["lambda"], l1_ratio=spec["alpha"]).fit(X, y)


def _fit_statsmodels(X: Any, y: Any, _: MethodSpec, family: str) -> Any:
    model = {"gaussian": sm.OLS, "binomial": sm.Logit, "poisson": sm.Poisson}[family]
    return model(y, np.column_stack([np.ones(len(y)), X])).fit(disp=0).params


PYTHON: dict[str, Callable[[Any, Any, MethodSpec, str], Any]] = {
    "lstsq": lambda X, y, *_: np.linalg.lstsq(np.column_stack([np.ones(len(y)), X]), y),
    "statsmodels": _fit_statsmodels,
    "SequentialFeatureSelector": _fit_sequential,
    "abess, inexact": lambda X, y, *_: abess.LinearRegression(ic_type="bic").fit(X, y),
    "LassoLarsIC": lambda X, y, *_: linear_model.LassoLarsIC().fit(X, y),
    "LassoLarsCV": lambda X, y, *_: linear_model.LassoLarsCV(cv=10).fit(X, y),
    "scikit-learn": _fit_scikit_learn,
    "skglm": lambda X, y, spec, _: skglm.ElasticNet(spec["lambda"], spec["alpha"]).fit(X, y),
    "glum": lambda X, y, spec, family: glum.GeneralizedLinearRegressor(
        alpha=spec["lambda"], l1_ratio=spec["alpha"], family=family
    ).fit(X, y),
    "ElasticNetCV": lambda X, y, spec, _: linear_model.ElasticNetCV(
        l1_ratio=spec["alpha"], cv=10
    ).fit(X, y),
    "glum CV": lambda X, y, spec, family: glum.GeneralizedLinearRegressorCV(
        l1_ratio=spec["alpha"], family=family, cv=10, n_jobs=1
    ).fit(X, y),
}
