"""The definitions of the tuners, and their composition with a penalty into a method."""

from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING

from selparity.core.method import FamilyFilter, RReference
from selparity.core.options import Option, make_choice_parser, make_number_parser, parse_fold_count
from selparity.methods.penalised.path_options import validate_grid_options
from selparity.methods.penalised.penalty_factors import PENALTY_FACTOR
from selparity.methods.penalties.base import PenalisedMethod, Penalty
from selparity.methods.tuning.measures import MEASURE

if TYPE_CHECKING:
    from selparity.core.family import Family

MIN_FOLD_COUNT = 3


@dataclass(frozen=True, slots=True)
class Tuner:
    """A rule that chooses a point on the path of any penalty.

    Parameters
    ----------
    suffix
        Appended to the penalty's name to give the method's name.
    summary
        Appended to the penalty's summary.
    options
        The options that the rule adds to the penalty's.
    native
        The native fit, as ``"module:function"``.
    r_function
        The R function that applies the rule to the penalty's ``solve_penalty_path``.
    uses_grid
        Whether the rule searches a path, so that the penalty's ``grid_options`` apply.
    criterion
        The value of the setting ``criterion``, for rules that share an implementation.
    """

    suffix: str
    summary: str
    options: tuple[Option, ...]
    native: str
    r_function: str
    uses_grid: bool = True
    criterion: str = ""

    def define_method(self, penalty_name: str, penalty: type[Penalty]) -> PenalisedMethod:
        """Return the method that tunes `penalty` by this rule."""
        script, grid_options = penalty.r_script, penalty.grid_options if self.uses_grid else ()
        return PenalisedMethod(
            penalty_name + self.suffix,
            "penalty" + self.suffix.replace("-", "_"),
            f"{penalty.summary} {self.summary}",
            penalty.reference,
            (*self.options, *penalty.options, PENALTY_FACTOR, *grid_options),
            {"criterion": self.criterion} if self.criterion else {},
            families=FamilyFilter(partial(_has_one_predictor, penalty))
            if self.criterion
            else penalty.families,
            iterative=True,
            native=self.native,
            r=RReference(script, self.r_function, penalty.r_packages) if script else None,
            validate_options=validate_grid_options if self.uses_grid else None,
            penalty=penalty,
        )


def _has_one_predictor(penalty: type[Penalty], family: "Family") -> bool:
    return family.name in penalty.families and not family.has_classes


def _parse_folds(text: str) -> int | str:
    if text.casefold() != "loo" and not (text.isdecimal() and int(text) >= MIN_FOLD_COUNT):
        raise ValueError(f"loo, or a whole number of folds from {MIN_FOLD_COUNT} up, as in glmnet")
    return parse_fold_count(text)


FOLDS = Option("folds", _parse_folds, 10, "number of folds")
FIXED_LAMBDA = Tuner(
    "",
    "at a given lambda",
    (
        Option(
            "lambda", make_number_parser(0), None, "the penalty, on glmnet's scale", required=True
        ),
    ),
    "selparity.methods.tuning.fixed_lambda:fit_at_lambda",
    "fit_penalty",
    uses_grid=False,
)
CROSS_VALIDATION = Tuner(
    "-cv",
    "by cross-validation",
    (
        FOLDS,
        Option("rule", make_choice_parser("1se", "min"), "1se", "lambda.1se or lambda.min"),
        MEASURE,
    ),
    "selparity.methods.tuning.cross_validation:fit_by_cross_validation",
    "fit_penalty_cv",
)
CRITERION_TUNERS = tuple(
    Tuner(
        f"-{criterion}",
        f"by {label}",
        (),
        "selparity.methods.tuning.criteria:fit_by_criterion",
        "fit_penalty_by_criterion",
        criterion=criterion,
    )
    for criterion, label in {"aic": "AIC", "bic": "BIC", "holdout": "validation rows"}.items()
)
TUNERS = (FIXED_LAMBDA, CROSS_VALIDATION, *CRITERION_TUNERS)
