"""Definition of best-subset selection."""

from selparity.core.method import (
    LEAST_SQUARES_FAMILIES,
    R_METHODS_DIRECTORY,
    MethodDefinition,
    RReference,
)
from selparity.core.options import Option, make_choice_parser, parse_fold_count
from selparity.methods.unpenalised.options import (
    FINAL_FIT_CAUSES,
    FINAL_FIT_DIAGNOSERS,
    FINAL_FIT_OPTIONS,
    SIZE,
    validate_size,
)

_CRITERION = Option(
    "criterion",
    make_choice_parser("bic", "aic", "cp", "adjr2", "cv", "holdout"),
    "bic",
    "bic, aic, cp, adjr2, cv or holdout",
)
_FOLDS = Option("folds", parse_fold_count, 10, "number of folds", needs=("criterion", "cv"))

BEST_SUBSET = MethodDefinition(
    "best-subset",
    "best_subset",
    "the best of all subsets of terms",
    "leaps; enumeration with factors",
    (_CRITERION, _FOLDS, SIZE, *FINAL_FIT_OPTIONS),
    families=LEAST_SQUARES_FAMILIES,
    causes=("other-criterion", "dummies-one-by-one", *FINAL_FIT_CAUSES),
    diagnosers=FINAL_FIT_DIAGNOSERS,
    native="selparity.methods.best_subset.native:fit",
    r=RReference(R_METHODS_DIRECTORY / "best_subset.R", "fit_best_subset", ("leaps",)),
    validate_options=validate_size,
)
