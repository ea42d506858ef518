"""scikit-learn, called so as to match R."""

from collections.abc import Iterator, Sequence
from functools import cache, partial
from typing import Any

import numpy as np

from selparity.core.arrays import Flags, Floats, Ints
from selparity.core.family import get_family
from selparity.methods.plain.models import (
    Coefficients,
    as_two_classes,
    expand_slopes,
    find_estimable_columns,
    normalise_weights,
    standardise_columns,
)
from selparity.methods.plain.search import Model, Search, Step, search_by_criterion
from selparity.methods.plain.tuning import Path, cross_validate_path, solve_glmnet_path


def fit_full(X: Floats, y: Floats, family: str, weights: Floats | None = None) -> Coefficients:
    """Ridge, LogisticRegression or PoissonRegressor with no penalty, without aliased columns."""
    kept = find_estimable_columns(X, normalise_weights(weights, len(y)))
    intercept, slopes = fit_elastic_net(X * kept, y, 0.0, 0.0, family, weights)
    return intercept, slopes * kept


def fit_elastic_net(
    X: Floats, y: Floats, lambda_: float, alpha: float, family: str, weights: Floats | None = None
) -> Coefficients:
    """Standardised columns, a tight tol, and a Gaussian ridge term divided by y's deviation."""
    from sklearn.linear_model import ElasticNet, LogisticRegression, PoissonRegressor, Ridge

    w = normalise_weights(weights, len(y))
    Z, means, deviations = standardise_columns(X, w)
    varies = np.ptp(Z, axis=0) > 0
    Z = Z[:, varies] if varies.any() else np.zeros((len(y), 1))
    l1, l2 = lambda_ * alpha, lambda_ * (1 - alpha)

    def fit_gaussian() -> Any:
        ridge = l2 / float(np.sqrt(w @ (y - w @ y) ** 2))
        model = Ridge(ridge, solver="svd")
        if l1:
            model = ElasticNet(l1 + ridge, l1_ratio=l1 / (l1 + ridge), tol=1e-14, max_iter=10**6)
        return model.fit(Z, y, sample_weight=w)

    def fit_binomial() -> Any:
        rows, labels, row_weights = as_two_classes(Z, y, w)
        return LogisticRegression(
            C=1 / (lambda_ * len(labels)) if lambda_ else np.inf,
            l1_ratio=alpha if l1 else 0.0,
            solver="saga" if l1 else "newton-cholesky",  # liblinear would penalise the intercept
            tol=1e-12,
            max_iter=100_000,
            random_state=0,
        ).fit(rows, labels, sample_weight=row_weights * len(labels))

    def fit_poisson() -> Any:
        model = PoissonRegressor(alpha=l2, solver="newton-cholesky", tol=1e-10)
        return model.fit(Z, y, sample_weight=w)

    model = {"gaussian": fit_gaussian, "binomial": fit_binomial, "poisson": fit_poisson}[family]()
    slopes = expand_slopes(model.coef_.ravel()[: varies.sum()], varies) / deviations
    return np.ravel(model.intercept_)[0] - means @ slopes, slopes


def fit_elastic_net_cv(
    X: Floats, y: Floats, alpha: float, family: str, folds: Ints, rule: str, weights: Floats | None
) -> dict[str, Any]:
    """enet_path on standardised columns and glmnet's grid, in each fold.

    LassoCV cannot standardise within folds, give each a grid, or choose lambda.1se.
    """

    def solve_path(rows: Flags) -> Path:
        w = normalise_weights(None if weights is None else weights[rows], int(rows.sum()))
        training = X[rows], y[rows], w, alpha, family
        return solve_glmnet_path(partial(_iter_solutions, *training), *training)

    return cross_validate_path(solve_path, X, y, weights, family, folds, rule)


def _iter_solutions(
    X: Floats, y: Floats, w: Floats, alpha: float, family: str, lambdas: Floats
) -> Iterator[Coefficients]:
    from sklearn.linear_model import enet_path

    if not get_family(family).is_least_squares or not alpha:
        return (fit_elastic_net(X, y, each, alpha, family, w) for each in lambdas)
    Z, means, deviations = standardise_columns(X, w)
    centred, roots = y - w @ y, np.sqrt(len(y) * w)
    size = alpha + (1 - alpha) / np.sqrt(w @ centred**2)
    path = enet_path(
        Z * roots[:, None],
        centred * roots,
        l1_ratio=alpha / size,
        alphas=lambdas * size,
        tol=1e-14,
        max_iter=1_000_000,
    )[1]
    return ((w @ y - means @ slopes, slopes) for slopes in path.T / deviations)


def fit_lasso_cp(X: Floats, y: Floats) -> Coefficients:
    """lars_path on standardised columns, with Cp and df as lars counts them."""
    from sklearn.linear_model import lars_path

    n = len(y)
    Z, means, deviations = standardise_columns(X, normalise_weights(None, n))
    path = lars_path(Z, (y - y.mean()) / y.std(), method="lasso")[2] * y.std()
    path[np.abs(path) < 1e-13 * y.std()] = 0  # a variable that leaves is left at rounding error
    rss = np.sum(((y - y.mean())[:, None] - Z @ path) ** 2, axis=0)
    df = 1 + np.append(0, np.count_nonzero(np.abs(path[:, 1:]) + np.abs(path[:, :-1]), axis=0))
    cp = rss / (rss[-1] / (n - df[-1])) - n + 2 * df
    slopes = path[:, cp.argmin()] / deviations
    return y.mean() - means @ slopes, slopes


def search_by_cv(
    X: Floats,
    y: Floats,
    direction: str,
    start: str,
    family: str,
    folds: Ints,
    terms: Sequence[str],
    weights: Floats | None,
    force: Sequence[str] = (),
) -> tuple[float, Floats, list[Step]]:
    """A loop over terms on R's folds, with pooled held-out errors.

    SequentialFeatureSelector always makes a first move, and never reaches the last.
    """
    w = normalise_weights(weights, len(y))

    @cache
    def compute_held_out_error(model: Model) -> float:
        columns, predictor = X * search.get_columns(model), np.empty(len(y))
        for held_out in folds == np.unique(folds)[:, None]:
            intercept, slopes = fit_full(columns[~held_out], y[~held_out], family, w[~held_out])
            predictor[held_out] = intercept + columns[held_out] @ slopes
        return float(w @ get_family(family).compute_deviances(y, predictor, held_out=True))

    search = Search(
        terms,
        direction,
        start,
        lambda m: find_estimable_columns(X * search.get_columns(m), w).sum(),
        force,
    )
    models, steps = search.run(search_by_criterion(compute_held_out_error))
    return *fit_full(X * search.get_columns(models[-1]), y, family, weights), steps
