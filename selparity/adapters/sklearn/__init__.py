"""The `sklearn` and `sklearn-default` engines."""

from selparity.adapters.libraries.engine import Library, LibraryEngine, Procedure
from selparity.adapters.sklearn import default, matching

_GAUSSIAN, _POISSON = ("gaussian",), ("poisson",)
_WITH_L1 = ("gaussian", "binomial")
_AT_LAMBDA, _TUNED = ("lasso", "ridge", "enet"), ("lasso-cv", "ridge-cv", "enet-cv")
_SEARCHES = ("forward-cv", "backward-cv")

LIBRARY = Library(
    "sklearn",
    "scikit-learn",
    ("sklearn.linear_model", "sklearn.feature_selection"),
    matching=(
        Procedure(("full",), (*_WITH_L1, *_POISSON), matching.fit_full),
        Procedure(_SEARCHES, (*_WITH_L1, *_POISSON), matching.search_by_cv),
        Procedure(("lasso-cp",), _GAUSSIAN, matching.fit_lasso_cp),
        Procedure(_AT_LAMBDA, _WITH_L1, matching.fit_elastic_net),
        Procedure(("ridge",), _POISSON, matching.fit_elastic_net),
        Procedure(_TUNED, _WITH_L1, matching.fit_elastic_net_cv),
        Procedure(("ridge-cv",), _POISSON, matching.fit_elastic_net_cv),
    ),
    default=(
        Procedure(("full",), (*_WITH_L1, *_POISSON), default.fit_full),
        Procedure(_SEARCHES, _WITH_L1, default.search_by_cv),
        Procedure(("lasso-cp",), _GAUSSIAN, default.fit_lasso_cp),
        Procedure(_AT_LAMBDA, _WITH_L1, default.fit_elastic_net),
        Procedure(("ridge",), _POISSON, default.fit_elastic_net),
        Procedure(_TUNED, _WITH_L1, default.fit_elastic_net_cv),
    ),
    tight={"tol": 1e-13, "max_iter": 100_000},
)


def create(name: str) -> LibraryEngine:
    return LibraryEngine(LIBRARY, name)
