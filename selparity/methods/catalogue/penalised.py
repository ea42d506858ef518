"""The methods that glmnet and lars define, with their own R references and diagnosers."""

from dataclasses import replace

from selparity.core.method import LEAST_SQUARES_FAMILIES, R_METHODS_DIRECTORY, RReference
from selparity.methods.penalties.base import PENALTIES, PenalisedMethod
from selparity.methods.penalties.elastic_net import ElasticNet, Lasso
from selparity.methods.tuning.tuner import CROSS_VALIDATION, FIXED_LAMBDA, Tuner

_ELASTIC_NET_NAMES = ("lasso", "ridge", "enet")
GLMNET_PENALTY_NAMES = (*_ELASTIC_NET_NAMES, "adaptive-lasso", "relaxed-lasso")

_DIAGNOSERS = ("selparity.harness.diagnosis.penalised:find_explanations",)
_SCALING_CAUSES = (
    "lambda-scale",
    "no-standardisation",
    "sd-n-minus-1",
    "penalised-intercept",
    "no-intercept",
    "y-scaling",
    "alpha-l1-ratio",
    "early-stop",
    "frozen-zeros",
    "weights-ignored",
    "other-ties",
)
_CV_CAUSES = ("lambda-rule", "other-grid", "other-folds", *_SCALING_CAUSES)
_PATH_CAUSES = ("no-standardisation", "no-intercept")
_CP_CAUSES = ("other-criterion", "variance-estimate", *_PATH_CAUSES, "early-stop", "late-stop")
_LOO_CAUSES = ("other-grid", *_PATH_CAUSES, "penalised-intercept")


def _define_glmnet_method(name: str, tuner: Tuner, kind: str, function: str) -> PenalisedMethod:
    penalty, is_tuned = PENALTIES.require(name), tuner is not FIXED_LAMBDA
    assert issubclass(penalty, ElasticNet)
    return replace(
        tuner.define_method(name, penalty),
        kind=kind,
        reference="cv.glmnet" if is_tuned else "glmnet",
        settings={"alpha": penalty.default_alpha},
        causes=_CV_CAUSES if is_tuned else _SCALING_CAUSES,
        r=RReference(R_METHODS_DIRECTORY / f"{kind}.R", function),
        diagnosers=_DIAGNOSERS,
    )


METHODS = (
    PenalisedMethod(
        "lasso-cp",
        "lasso_cp",
        "the lasso at the knot with the least Cp",
        "lars",
        families=LEAST_SQUARES_FAMILIES,
        causes=_CP_CAUSES,
        native="selparity.methods.lasso_cp.native:fit_lasso_cp",
        r=RReference(R_METHODS_DIRECTORY / "lasso_cp.R", "fit_lasso_cp"),
        diagnosers=("selparity.harness.diagnosis.knots:find_explanations",),
        penalty=Lasso,
    ),
    PenalisedMethod(
        "lasso-loo",
        "lasso_loo",
        "the lasso with the least leave-one-out error",
        "lars per left-out row",
        families=LEAST_SQUARES_FAMILIES,
        causes=_LOO_CAUSES,
        native="selparity.methods.lasso_loo.native:fit_lasso_loo",
        r=RReference(R_METHODS_DIRECTORY / "lasso_loo.R", "fit_lasso_loo"),
        diagnosers=_DIAGNOSERS,
        penalty=Lasso,
    ),
    *(
        _define_glmnet_method(name, FIXED_LAMBDA, "elastic_net", "fit_elastic_net")
        for name in _ELASTIC_NET_NAMES
    ),
    *(
        _define_glmnet_method(name, CROSS_VALIDATION, "elastic_net_cv", "fit_elastic_net_cv")
        for name in _ELASTIC_NET_NAMES
    ),
    _define_glmnet_method(
        "adaptive-lasso", CROSS_VALIDATION, "adaptive_lasso_cv", "fit_adaptive_lasso_cv"
    ),
    _define_glmnet_method(
        "relaxed-lasso", CROSS_VALIDATION, "relaxed_lasso_cv", "fit_relaxed_lasso_cv"
    ),
)
