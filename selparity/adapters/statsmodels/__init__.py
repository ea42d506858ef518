"""The `statsmodels` and `statsmodels-default` engines."""

from selparity.adapters.libraries.engine import Library, LibraryEngine, Procedure
from selparity.adapters.statsmodels import default, matching
from selparity.adapters.statsmodels.models import FAMILY_NAMES

_AT_LAMBDA = ("lasso", "ridge", "enet")
_SEARCHES = tuple(
    f"{direction}-{criterion}"
    for direction in ("forward", "backward", "both")
    for criterion in ("p", "aic", "bic")
)

LIBRARY = Library(
    "statsmodels",
    "statsmodels",
    ("statsmodels.api",),
    matching=(
        Procedure(("full",), FAMILY_NAMES, matching.fit_full),
        Procedure(_SEARCHES, FAMILY_NAMES, matching.fit_stepwise),
        Procedure(_AT_LAMBDA, FAMILY_NAMES, matching.fit_elastic_net),
    ),
    default=(
        Procedure(("full",), FAMILY_NAMES, default.fit_full),
        Procedure(_SEARCHES, FAMILY_NAMES, default.fit_stepwise),
        Procedure(_AT_LAMBDA, FAMILY_NAMES, default.fit_elastic_net),
    ),
    tight={"maxiter": 2000, "cnvrg_tol": 1e-12},
)


def create(name: str) -> LibraryEngine:
    return LibraryEngine(LIBRARY, name)
