"""statsmodels at its defaults. `settings` is empty unless a check tightens convergence."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np

from selparity.adapters.statsmodels.models import (
    build_model,
    compute_null_log_likelihood,
    has_intercept,
    split_parameters,
)
from selparity.core.arrays import Floats, Ints
from selparity.core.family import get_family
from selparity.methods.plain.models import Coefficients, expand_slopes
from selparity.methods.plain.search import Model, Search, search_by_criterion, search_by_test


def fit_full(
    X: Floats,
    y: Floats,
    family: str,
    weights: Floats | None,
    offset: Floats | None = None,
    strata: Ints | None = None,
) -> Coefficients:
    if not has_intercept(family) and not X.shape[1]:
        return 0.0, np.zeros(0)
    return split_parameters(build_model(X, y, family, weights, offset, strata).fit().params, family)


def fit_stepwise(
    X: Floats,
    y: Floats,
    direction: str,
    start: str,
    family: str,
    weights: Floats | None,
    k: float | None = None,
    alpha: float = 0.05,
    offset: Floats | None = None,
    strata: Ints | None = None,
) -> Coefficients:
    """statsmodels has no search: this is the usual loop over columns, on `llf` or `pvalues`."""
    columns: Sequence[str] = [str(column) for column in range(X.shape[1])]
    search = Search(columns, direction, start, len)

    @cache
    def fit_terms(model: Model) -> Any:
        return build_model(X[:, list(map(int, model))], y, family, weights, offset, strata).fit()

    def compute_criterion(model: Model) -> float:
        if not has_intercept(family) and not model:
            return -2 * compute_null_log_likelihood(y, offset, strata)
        return float(-2 * fit_terms(model).llf + (k or 0) * len(model))

    def compute_p_value(smaller: Model, larger: Model) -> float:
        (column,) = set(larger) - set(smaller)
        return float(split_parameters(fit_terms(larger).pvalues, family)[1][larger.index(column)])

    models, _ = search.run(
        search_by_test(compute_p_value, alpha, alpha)
        if k is None
        else search_by_criterion(compute_criterion)
    )
    chosen = search.get_columns(models[-1])
    intercept, slopes = fit_full(X[:, chosen], y, family, weights, offset, strata)
    return intercept, expand_slopes(slopes, chosen)


def fit_elastic_net(
    X: Floats,
    y: Floats,
    lambda_: float,
    alpha: float,
    family: str,
    weights: Floats | None,
    settings: dict[str, Any],
    offset: Floats | None = None,
    strata: Ints | None = None,
) -> Coefficients:
    model = build_model(X, y, family, weights, offset, strata)
    if settings and not get_family(family).is_least_squares:
        settings = settings | {"check_step": False}  # its line search would stop short
    return split_parameters(
        model.fit_regularized(alpha=lambda_, L1_wt=alpha, **settings).params, family
    )
