"""The statsmodels class for each family."""

from collections.abc import Callable
from typing import Any

import numpy as np

from selparity.adapters.external.results import UnsupportedModelError
from selparity.core.arrays import Floats, Ints
from selparity.core.family import get_family
from selparity.methods.plain.models import Coefficients


def build_model(
    X: Floats,
    y: Floats,
    family: str,
    weights: Floats | None,
    offset: Floats | None,
    strata: Ints | None,
    **cox: str,
) -> Any:
    """Return the unfitted model, or raise UnsupportedModelError."""
    if family not in _BUILDERS:
        raise UnsupportedModelError(f"the statsmodels engine has no model for family={family!r}")
    return _BUILDERS[family](X, y, weights, offset, strata=strata, **cox)


def _build_gaussian_model(
    X: Floats, y: Floats, weights: Floats | None, offset: Floats | None, **_: Any
) -> Any:
    import statsmodels.api as sm

    design, target = _add_intercept(X), y if offset is None else y - offset
    return sm.OLS(target, design) if weights is None else sm.WLS(target, design, weights)


def _build_binomial_model(
    X: Floats, y: Floats, weights: Floats | None, offset: Floats | None, **_: Any
) -> Any:
    import statsmodels.api as sm

    return sm.GLM(y, _add_intercept(X), sm.families.Binomial(), offset=offset, var_weights=weights)


def _build_poisson_model(
    X: Floats, y: Floats, weights: Floats | None, offset: Floats | None, **_: Any
) -> Any:
    import statsmodels.api as sm

    return sm.GLM(y, _add_intercept(X), sm.families.Poisson(), offset=offset, var_weights=weights)


def _build_cox_model(
    X: Floats, y: Floats, weights: Floats | None, offset: Floats | None, **settings: Any
) -> Any:
    import statsmodels.api as sm

    if weights is not None:
        raise UnsupportedModelError("PHReg takes no weights")
    return sm.PHReg(y[:, 0], X, status=y[:, 1], offset=offset, **settings)


def _add_intercept(X: Floats) -> Floats:
    return np.column_stack([np.ones(len(X)), X])


_BUILDERS: dict[str, Callable[..., Any]] = {
    "gaussian": _build_gaussian_model,
    "binomial": _build_binomial_model,
    "poisson": _build_poisson_model,
    "cox": _build_cox_model,
}
FAMILY_NAMES = tuple(_BUILDERS)


def has_intercept(family: str) -> bool:
    return get_family(family).has_intercept


def split_parameters(params: Floats, family: str) -> Coefficients:
    return (params[0], params[1:]) if has_intercept(family) else (0.0, params)


def compute_null_log_likelihood(
    y: Floats, offset: Floats | None, strata: Ints | None, **cox: str
) -> float:
    """PHReg cannot fit a model without columns."""
    model = _build_cox_model(np.zeros((len(y), 1)), y, None, offset, strata=strata, **cox)
    return float(model.loglike(np.zeros(1)))
