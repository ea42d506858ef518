"""python-glmnet, called so as to match R."""

from typing import Any

import numpy as np

from selparity.core.arrays import Flags, Floats, Ints
from selparity.methods.plain.models import as_two_classes
from selparity.methods.plain.tuning import Path, cross_validate_path

TIGHT = {"tol": 1e-20, "max_iter": 10_000_000}


def fit_model(X: Floats, y: Floats, family: str, weights: Floats | None, **settings: Any) -> Any:
    from glmnet import ElasticNet, LogitNet

    model = {"gaussian": ElasticNet, "binomial": LogitNet}[family]
    if model is LogitNet and weights is not None:
        X, y, weights = as_two_classes(X, y, weights)
    return model(**settings).fit(X, y, sample_weight=weights)


def extract_path(model: Any) -> Path:
    slopes = model.coef_path_.reshape(-1, len(model.lambda_path_))
    return model.lambda_path_, np.vstack([model.intercept_path_, slopes]).T


def fit_elastic_net(
    X: Floats, y: Floats, lambda_: float, alpha: float, family: str, weights: Floats | None
) -> Floats:
    """ElasticNet or LogitNet(lambda_path=[lambda], tol=1e-20)."""
    lambdas = np.array([lambda_])
    model = fit_model(X, y, family, weights, alpha=alpha, lambda_path=lambdas, n_splits=0, **TIGHT)
    return extract_path(model)[1][0]


def fit_elastic_net_cv(
    X: Floats, y: Floats, alpha: float, family: str, folds: Ints, rule: str, weights: Floats | None
) -> dict[str, Any]:
    """ElasticNet or LogitNet(n_splits=0, tol=1e-20) in each of R's folds.

    Its own cross-validation takes no fold numbers, and scores by R squared or accuracy.
    """

    def solve_path(rows: Flags) -> Path:
        w = None if weights is None else weights[rows]
        min_ratio = 1e-2 if rows.sum() < X.shape[1] else 1e-4
        settings = {"alpha": alpha, "min_lambda_ratio": min_ratio, "n_splits": 0, **TIGHT}
        return extract_path(fit_model(X[rows], y[rows], family, w, **settings))

    return cross_validate_path(solve_path, X, y, weights, family, folds, rule)
