"""python-glmnet at its defaults. `settings` is empty unless a check tightens convergence."""

from typing import Any

import numpy as np

from selparity.adapters.glmnet_python.matching import extract_path, fit_model
from selparity.core.arrays import Floats


def fit_elastic_net(
    X: Floats,
    y: Floats,
    lambda_: float,
    alpha: float,
    family: str,
    weights: Floats | None,
    settings: dict[str, Any],
) -> Floats:
    lambdas = np.array([lambda_])
    model = fit_model(
        X, y, family, weights, alpha=alpha, lambda_path=lambdas, n_splits=0, **settings
    )
    return extract_path(model)[1][0]


def fit_elastic_net_cv(
    X: Floats,
    y: Floats,
    alpha: float,
    family: str,
    rule: str,
    weights: Floats | None,
    settings: dict[str, Any],
) -> dict[str, Any]:
    standard_error_count = 1.0 if rule == "1se" else 0.0
    model = fit_model(
        X,
        y,
        family,
        weights,
        alpha=alpha,
        cut_point=standard_error_count,
        random_state=0,
        **settings,
    )
    return {
        "intercept": model.intercept_,
        "coefficients": model.coef_,
        "lambda": model.lambda_best_,
    }
