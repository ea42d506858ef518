"""Common definitions of the elastic-net penalty that differ from glmnet's."""

import math
from typing import NamedTuple

from selparity.core.causes import Cause
from selparity.core.problem import Problem
from selparity.harness.diagnosis.context import DiagnosisContext


class LambdaFactor(NamedTuple):
    value: float
    description: str
    fix: str


def list_lambda_factors(problem: Problem) -> list[LambdaFactor]:
    n, weights = problem.n, problem.prior_weights
    sizes = {"n": n, "2": 2, "2n": 2 * n, "sqrt(n)": math.sqrt(n), "n / 2": n / 2, "n - 1": n - 1}
    if weights is not None:
        sizes |= {"the weights' sum": weights.sum(), "the weights' mean": weights.mean()}
    return [
        factor
        for name, size in sizes.items()
        for factor in (
            LambdaFactor(size, f"times {name}", f"divide lambda by {name}"),
            LambdaFactor(1 / size, f"divided by {name}", f"multiply lambda by {name}"),
        )
    ]


def list_lambda_causes(context: DiagnosisContext) -> list[Cause]:
    causes = [
        Cause("lambda-scale", f"penalises with lambda {f.description}", f.fix, {"times": f.value})
        for f in list_lambda_factors(context.problem)
    ]
    if context.problem.family.is_least_squares:
        description, fix = "standardises y, but not lambda", "divide lambda by y's deviation too"
        causes.append(Cause("y-scaling", description, fix, {"lambda_in_y_units": True}))
    return context.filter_causes(causes)


def list_shape_causes(context: DiagnosisContext, alpha: float) -> list[list[Cause]]:
    """Return groups of causes that change more than the size of lambda."""
    has_ridge_term = alpha < 1 and context.problem.family.is_least_squares
    groups = [
        _SCALES,
        _Y_SCALES * has_ridge_term,
        _MIXES,
        _INTERCEPTS * context.problem.layout.intercept,
    ]
    return [context.filter_causes(group) for group in groups]


_STANDARDISE = "divide each column by its standard deviation (ddof=0), and the slopes by it after"
_SCALES = [
    Cause(
        "no-standardisation", "does not standardise the columns", _STANDARDISE, {"scale": "none"}
    ),
    Cause(
        "sd-n-minus-1",
        "divides by n - 1 in the columns' deviations",
        "use ddof=0",
        {"scale": "n-1"},
    ),
]
_Y_SCALES = [
    Cause(
        "y-scaling",
        "does not divide the ridge penalty by y's deviation, as glmnet does",
        "penalise by lambda alpha |b| + lambda (1 - alpha) b^2 / (2 y.std())",
        {"y_scale": "none"},
    ),
    Cause("sd-n-minus-1", "divides by n - 1 in y's deviation", "use ddof=0", {"y_scale": "n-1"}),
]
_PARAMETER_NAMES = "glmnet's lambda is scikit-learn's alpha, and glmnet's alpha is its l1_ratio"
_MIXES = [
    Cause("alpha-l1-ratio", "swaps lambda and alpha", _PARAMETER_NAMES, {"mix": "swapped"}),
    Cause(
        "alpha-l1-ratio",
        "swaps scikit-learn's alpha and l1_ratio",
        _PARAMETER_NAMES,
        {"mix": "converted"},
    ),
    Cause(
        "alpha-l1-ratio", "takes alpha for the penalty's size", _PARAMETER_NAMES, {"mix": "size"}
    ),
    Cause("alpha-l1-ratio", "leaves l1_ratio at 0.5", _PARAMETER_NAMES, {"mix": "half"}),
    Cause("alpha-l1-ratio", "takes alpha for ridge's share", "use 1 - alpha", {"mix": "reversed"}),
]
_FIT_INTERCEPT = "fit an unpenalised intercept"
_EXEMPT_INTERCEPT = (
    "leave the intercept out of the penalty (in LogisticRegression, avoid liblinear)"
)
_INTERCEPTS = [
    Cause(
        "penalised-intercept",
        "penalises the intercept",
        _EXEMPT_INTERCEPT,
        {"intercept": "penalised"},
    ),
    Cause(
        "penalised-intercept",
        "penalises the intercept of the centred columns",
        _EXEMPT_INTERCEPT,
        {"intercept": "penalised", "centred": True},
    ),
    Cause("no-intercept", "fits no intercept", _FIT_INTERCEPT, {"intercept": "none"}),
    Cause(
        "no-intercept",
        "fits no intercept, as glmnet's intercept=FALSE",
        _FIT_INTERCEPT,
        {"intercept": "none", "y_scale": "uncentred"},
    ),
    Cause(
        "no-intercept",
        "centres the columns, but fits no intercept",
        _FIT_INTERCEPT,
        {"intercept": "none", "centred": True},
    ),
]
