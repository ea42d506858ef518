"""Cross-validated multinomial fits, beside `cv.glmnet` at its defaults on the same folds.

Simulated predictors are standard normal, and 8 of them have normal slopes in each class. Each side
is timed once, in CPU seconds, after its code is loaded. `cv.glmnet` stops short of the optimum: its
error is the largest difference from selparity's path, relative to the largest slope.
"""

import time
from collections.abc import Iterator

import numpy as np

import selparity
from benchmarks.measure import Table, format_duration, format_ratio
from selparity.adapters.r.bridge import evaluate_r
from selparity.core.arrays import Floats

_TABLES = {
    "iris": "list(x = iris[1:4], y = iris$Species)",
    "MASS::fgl": "list(x = MASS::fgl[1:9], y = MASS::fgl$type)",
    "MultinomialExample": 'get(data(MultinomialExample, package="glmnet", envir=environment()))',
}
_SHAPES = ((5_000, 20, 4), (1_000, 50, 5), (100, 1_000, 3))
_R_CODE = """
loadNamespace("glmnet")
set.seed(seed)
time <- system.time(cv <- glmnet::cv.glmnet(x, y, family = "multinomial", alpha = alpha))
slopes <- simplify2array(lapply(cv$glmnet.fit$beta, as.matrix))
list(seconds = sum(time[1:2]), slopes = aperm(slopes, c(2, 3, 1)))
"""


def measure_multinomial_fits(seed: int) -> Table:
    yield "data", "method", "selparity", "cv.glmnet", "ratio (goal 3x)", "its error"
    for name, X, y in _iter_data_sets(seed):
        for method, alpha in (("lasso-cv", 1.0), ("ridge-cv", 0.0)):
            selparity.fit(X[:, :2], y, method, family="multinomial")
            start = time.process_time()
            result = selparity.fit(X, y, method, family="multinomial", seed=seed)
            seconds = time.process_time() - start
            reference = evaluate_r(_R_CODE, x=X, y=y, alpha=alpha, seed=seed)
            pairs = zip(result.fits.details["path_slopes"], reference["slopes"], strict=False)
            error = max(np.abs(exact - approximate).max() for exact, approximate in pairs)
            yield (
                f"{name}, {len(X):,} x {X.shape[1]:,}, {len(result.fits.classes)} classes",
                method,
                format_duration(seconds),
                format_duration(reference["seconds"][0]),
                format_ratio(reference["seconds"][0] / seconds, 3),
                f"{error / np.abs(reference['slopes']).max():.0e}",
            )


def _iter_data_sets(seed: int) -> Iterator[tuple[str, Floats, Floats]]:
    for name, code in _TABLES.items():
        table = evaluate_r(f"with({code}, list(x = unname(as.matrix(x)), y = as.double(y)))")
        yield name, table["x"], table["y"]
    rng = np.random.default_rng(seed)
    for row_count, column_count, class_count in _SHAPES:
        X = rng.normal(size=(row_count, column_count))
        utilities = X[:, :8] @ rng.normal(scale=0.7, size=(8, class_count))
        yield "simulated", X, 1.0 * (utilities + rng.gumbel(size=utilities.shape)).argmax(axis=1)
