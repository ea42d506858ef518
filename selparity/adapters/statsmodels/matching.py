"""statsmodels, called so as to match R."""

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
from selparity.methods.plain.models import (
    Coefficients,
    expand_slopes,
    find_estimable_columns,
    normalise_weights,
    standardise_columns,
)
from selparity.methods.plain.search import (
    Model,
    Search,
    Step,
    search_by_criterion,
    search_by_test,
)

# R's AIC includes the binomial coefficients, which the weights alone do not determine.
_WITH_TRIAL_CONSTANTS = ("binomial",)


def fit_full(
    X: Floats,
    y: Floats,
    family: str,
    weights: Floats | None = None,
    offset: Floats | None = None,
    strata: Ints | None = None,
    ties: str = "efron",
) -> Coefficients:
    """Leave out aliased columns, as lm does, and ask PHReg for Efron's ties."""
    w = normalise_weights(weights, len(y))
    kept = find_estimable_columns(X, w)
    if not has_intercept(family) and not kept.any():
        return 0.0, np.zeros(len(kept))
    Z, means, deviations = standardise_columns(X[:, kept], w)
    model = build_model(Z, y, family, weights, offset, strata, ties=ties)
    intercept, slopes = split_parameters(model.fit().params, family)
    slopes = slopes / deviations
    return float(intercept - means @ slopes) if has_intercept(family) else 0.0, expand_slopes(
        slopes, kept
    )


def fit_stepwise(
    X: Floats,
    y: Floats,
    direction: str,
    start: str,
    family: str,
    terms: Sequence[str],
    weights: Floats | None,
    k: float | None = None,
    alpha: float = 0.05,
    alpha_in: float | None = None,
    alpha_out: float | None = None,
    force: Sequence[str] = (),
    offset: Floats | None = None,
    strata: Ints | None = None,
    ties: str = "efron",
) -> tuple[float, Floats, list[Step]]:
    """Move whole terms, by extractAIC or by F and likelihood-ratio tests, not by `pvalues`."""
    from scipy.stats import chi2, f

    n, w = len(y), normalise_weights(weights, len(y))
    Z = standardise_columns(X, w)[0]

    @cache
    def fit_terms(model: Model) -> tuple[float, int]:
        """Return extractAIC at k = 0, and the rank."""
        kept = find_estimable_columns(X * search.get_columns(model), w)
        if not has_intercept(family) and not kept.any():
            return -2 * compute_null_log_likelihood(y, offset, strata, ties=ties), 0
        result = build_model(Z[:, kept], y, family, weights, offset, strata, ties=ties).fit()
        loss = (
            n * np.log(result.ssr / n) if get_family(family).is_least_squares else -2 * result.llf
        )
        return loss, len(result.params)

    def compute_p_value(smaller: Model, larger: Model) -> Any:
        gain, df = (
            fit_terms(smaller)[0] - fit_terms(larger)[0],
            fit_terms(larger)[1] - fit_terms(smaller)[1],
        )
        if not get_family(family).is_least_squares:
            return chi2.sf(gain, df)
        residual_df = np.count_nonzero(w) - fit_terms(larger)[1]
        return f.sf(np.expm1(gain / n) * residual_df / df, df, residual_df)

    search = Search(terms, direction, start, lambda model: fit_terms(model)[1], force)
    if k is None:
        rule = search_by_test(
            compute_p_value, *(alpha if level is None else level for level in (alpha_in, alpha_out))
        )
    else:
        rule = search_by_criterion(lambda model: fit_terms(model)[0] + k * fit_terms(model)[1])
    models, steps = search.run(rule)
    if k is not None and family in _WITH_TRIAL_CONSTANTS and weights is not None:
        steps = [step._replace(criterion=np.nan) for step in steps]
    return *fit_full(
        X * search.get_columns(models[-1]), y, family, weights, offset, strata, ties
    ), steps


def fit_elastic_net(
    X: Floats,
    y: Floats,
    lambda_: float,
    alpha: float,
    family: str,
    weights: Floats | None = None,
    offset: Floats | None = None,
    strata: Ints | None = None,
    ties: str = "efron",
) -> Coefficients:
    """Standardise, leave the intercept unpenalised, and restart: a run never revisits a zero."""
    w = normalise_weights(weights, len(y))
    Z, means, deviations = standardise_columns(X, w)
    varies = np.ptp(Z, axis=0) > 0
    l1, l2 = lambda_ * alpha, lambda_ * (1 - alpha)
    if get_family(family).is_least_squares:
        l2 /= standardise_columns((y if offset is None else y - offset)[:, None], w)[2][0]
    scaled = None if weights is None else w * len(y)
    model = build_model(Z[:, varies], y, family, scaled, offset, strata, ties=ties)
    penalties = np.append(0.0 if has_intercept(family) else [], np.full(varies.sum(), l1 + l2))
    l1_ratio = max(l1 / (l1 + l2 or 1), 1e-300)  # at exactly 0, a looser solver takes over
    steps = (
        {} if get_family(family).is_least_squares else {"check_step": False}
    )  # a line search stops short
    params = np.zeros(len(penalties))
    for _ in range(1000):
        previous, params = (
            params,
            model.fit_regularized(
                alpha=penalties, L1_wt=l1_ratio, start_params=params.copy(), maxiter=10, **steps
            ).params,
        )
        if np.abs(params - previous).max() <= 1e-11 * max(1.0, np.abs(params).max()):
            break
    intercept, slopes = split_parameters(params, family)
    slopes = expand_slopes(slopes, varies) / deviations
    return float(intercept - means @ slopes) if has_intercept(family) else 0.0, slopes
