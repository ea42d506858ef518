"""scikit-learn at its defaults. `settings` is empty unless a check tightens convergence."""

from typing import Any

from selparity.core.arrays import Floats
from selparity.methods.plain.models import Coefficients, as_two_classes, expand_slopes

Settings = dict[str, Any]


def fit_full(X: Floats, y: Floats, family: str, weights: Floats | None, settings: Settings) -> Any:
    from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor

    build_model = {
        "gaussian": LinearRegression,
        "binomial": lambda: LogisticRegression(**settings),
        "poisson": lambda: PoissonRegressor(**settings),
    }[family]
    return _fit_estimator(build_model(), X, y, weights)


def fit_elastic_net(
    X: Floats,
    y: Floats,
    lambda_: float,
    alpha: float,
    family: str,
    weights: Floats | None,
    settings: Settings,
) -> Any:
    from sklearn.linear_model import ElasticNet, LogisticRegression, PoissonRegressor, Ridge

    build_model = {
        "gaussian": lambda: (
            ElasticNet(lambda_, l1_ratio=alpha, **settings) if alpha else Ridge(lambda_)
        ),
        "binomial": lambda: LogisticRegression(
            C=1 / lambda_, l1_ratio=alpha, **_choose_solver(alpha), **settings
        ),
        "poisson": lambda: PoissonRegressor(alpha=lambda_, **settings),
    }[family]
    return _fit_estimator(build_model(), X, y, weights)


def fit_elastic_net_cv(
    X: Floats, y: Floats, alpha: float, family: str, weights: Floats | None, settings: Settings
) -> Any:
    from sklearn.linear_model import ElasticNetCV, LogisticRegressionCV, RidgeCV

    build_model = {
        "gaussian": lambda: ElasticNetCV(l1_ratio=alpha, **settings) if alpha else RidgeCV(),
        "binomial": lambda: LogisticRegressionCV(
            l1_ratios=[alpha], **_choose_solver(alpha), **settings
        ),
    }[family]
    return _fit_estimator(build_model(), X, y, weights)


def fit_lasso_cp(X: Floats, y: Floats) -> Any:
    from sklearn.linear_model import LassoLarsIC

    return LassoLarsIC().fit(X, y)


def search_by_cv(X: Floats, y: Floats, direction: str, family: str) -> Coefficients:
    from sklearn.feature_selection import SequentialFeatureSelector
    from sklearn.linear_model import LinearRegression, LogisticRegression

    model = {"gaussian": LinearRegression, "binomial": LogisticRegression}[family]()
    chosen = SequentialFeatureSelector(model, direction=direction).fit(X, y).get_support()
    model.fit(X[:, chosen], y)
    return model.intercept_, expand_slopes(model.coef_.ravel(), chosen)


def _choose_solver(alpha: float) -> Settings:
    """Return the first solver that scikit-learn's documentation offers for the penalty."""
    return {"solver": {0.0: "lbfgs", 1.0: "liblinear"}.get(alpha, "saga"), "random_state": 0}


def _fit_estimator(model: Any, X: Floats, y: Floats, weights: Floats | None) -> Any:
    from sklearn.base import is_classifier

    if is_classifier(model) and weights is not None:
        X, y, weights = as_two_classes(X, y, weights)
    return model.fit(X, y, sample_weight=weights)
