"""glmnet's penalties, tuned by AIC, BIC or validation rows."""

from dataclasses import replace

from selparity.core.method import LEAST_SQUARES_FAMILIES, R_METHODS_DIRECTORY, RReference
from selparity.methods.catalogue.penalised import GLMNET_PENALTY_NAMES
from selparity.methods.penalties.base import PENALTIES, PenalisedMethod
from selparity.methods.penalties.elastic_net import ElasticNet
from selparity.methods.tuning.tuner import CRITERION_TUNERS, FOLDS, Tuner

_R_FUNCTIONS = {
    "adaptive-lasso": "fit_adaptive_lasso_by_criterion",
    "relaxed-lasso": "fit_relaxed_lasso_by_criterion",
}


def _define_method(name: str, tuner: Tuner) -> PenalisedMethod:
    penalty = PENALTIES.require(name)
    assert issubclass(penalty, ElasticNet)
    method = tuner.define_method(name, penalty)
    function = _R_FUNCTIONS.get(name, "fit_elastic_net_by_criterion")
    needs_ridge_df = penalty.default_alpha == 0 and tuner.criterion != "holdout"
    return replace(
        method,
        options=(*method.options, FOLDS) if name == "adaptive-lasso" else method.options,
        settings={**method.settings, "alpha": penalty.default_alpha},
        families=LEAST_SQUARES_FAMILIES if needs_ridge_df else method.families,
        r=RReference(R_METHODS_DIRECTORY / "criterion_tuning.R", function),
        runs_by_default=name == "lasso" and tuner.criterion != "holdout",
    )


METHODS = tuple(
    _define_method(name, tuner) for name in GLMNET_PENALTY_NAMES for tuner in CRITERION_TUNERS
)
