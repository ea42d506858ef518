"""The `glmnet-python` engines. The library is GPL: it runs only in the users' process."""

from selparity.adapters.glmnet_python import default, matching
from selparity.adapters.libraries.engine import Library, LibraryEngine, Procedure

_FAMILIES = ("gaussian", "binomial")
_AT_LAMBDA, _TUNED = ("lasso", "ridge", "enet"), ("lasso-cv", "ridge-cv", "enet-cv")

LIBRARY = Library(
    "glmnet-python",
    "python-glmnet",
    ("glmnet",),
    matching=(
        Procedure(_AT_LAMBDA, _FAMILIES, matching.fit_elastic_net),
        Procedure(_TUNED, _FAMILIES, matching.fit_elastic_net_cv),
    ),
    default=(
        Procedure(_AT_LAMBDA, _FAMILIES, default.fit_elastic_net),
        Procedure(_TUNED, _FAMILIES, default.fit_elastic_net_cv),
    ),
    tight=matching.TIGHT,
)


def create(name: str) -> LibraryEngine:
    return LibraryEngine(LIBRARY, name)
