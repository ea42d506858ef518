"""Definitions of the forward, backward and bidirectional searches."""

from selparity.core.errors import InputError
from selparity.core.method import (
    R_METHODS_DIRECTORY,
    MethodDefinition,
    MethodSpec,
    RReference,
)
from selparity.core.options import Option, make_choice_parser, make_number_parser, parse_fold_count
from selparity.methods.unpenalised.options import (
    FINAL_FIT_CAUSES,
    FINAL_FIT_DIAGNOSERS,
    FINAL_FIT_OPTIONS,
    SIZE,
    validate_size,
)

_parse_level = make_number_parser(0, 1)


def _parse_levels(text: str) -> tuple[float, ...]:
    try:
        return tuple(sorted({float(_parse_level(part)) for part in text.split("/")}))
    except ValueError:
        raise ValueError("levels from 0 to 1, such as 0.01/0.05") from None


_ALPHA = (
    Option("alpha", make_number_parser(0, 1, keyword="auto"), 0.05, "significance level, or auto"),
    Option(
        "levels",
        _parse_levels,
        (0.01, 0.05, 0.1573, 1.0),
        "the levels that alpha=auto tries",
        needs=("alpha", "auto"),
    ),
    Option(
        "alpha_folds",
        parse_fold_count,
        "loo",
        "folds by which alpha=auto chooses",
        needs=("alpha", "auto"),
    ),
)
_ENTRY_AND_STAY_LEVELS = (
    Option("alpha_in", _parse_level, None, "level to enter, if not alpha"),
    Option("alpha_out", _parse_level, None, "level to stay, if not alpha"),
)
_PENALTY = (
    Option("k", make_number_parser(0), None, "penalty per coefficient, in place of 2 or log n"),
    Option(
        "via", make_choice_parser("step", "stepAIC"), "step", "the function that the R engine calls"
    ),
)
_FOLDS = (Option("folds", parse_fold_count, 5, "number of folds"),)
_START = (
    Option(
        "start", make_choice_parser("full", "empty"), "full", "start from the full or empty model"
    ),
)

_SEARCH_CAUSES = ("dummies-one-by-one", "early-stop", "late-stop", *FINAL_FIT_CAUSES)
_TEST_CAUSES = ("z-for-t", "wald-test", "variance-estimate", "other-alpha", "other-criterion")
_BY_CRITERION = {
    "p": ("p-value", "add1, drop1", _ALPHA, _TEST_CAUSES),
    "aic": ("AIC", "step, MASS::stepAIC", _PENALTY, ("other-criterion", "variance-estimate")),
    "bic": ("BIC", "step, MASS::stepAIC", _PENALTY, ("other-criterion", "variance-estimate")),
    "cv": ("cross-validation", "literal refits", _FOLDS, ("other-folds", "fixed-size")),
    "holdout": ("validation rows", "add1, drop1", (), ()),
}
_DIRECTIONS = {
    "forward": "forward selection",
    "backward": "backward elimination",
    "both": "stepwise selection",
}


def _validate_options(spec: MethodSpec) -> None:
    validate_size(spec)
    if {"alpha", "alpha_in", "alpha_out"} <= set(spec.given):
        raise InputError(
            f"{spec.method.name}: alpha has no effect when alpha_in and alpha_out are both given"
        )


def _define_stepwise_method(direction: str, criterion: str) -> MethodDefinition:
    label, reference, criterion_options, causes = _BY_CRITERION[criterion]
    options: tuple[Option, ...] = criterion_options
    if direction == "both":
        options += _START + (_ENTRY_AND_STAY_LEVELS if criterion == "p" else ())
    else:
        options += (SIZE,)
    start = "empty" if direction == "forward" else "full"
    return MethodDefinition(
        f"{direction}-{criterion}",
        "stepwise",
        f"{_DIRECTIONS[direction]} by {label}",
        reference,
        (*options, *FINAL_FIT_OPTIONS),
        {"direction": direction, "criterion": criterion, "start": start},
        causes=(*causes, *_SEARCH_CAUSES),
        diagnosers=() if criterion == "holdout" else FINAL_FIT_DIAGNOSERS,
        native="selparity.methods.stepwise.native:fit",
        r=RReference(R_METHODS_DIRECTORY / "stepwise.R", "fit_stepwise", ("MASS", "survival")),
        validate_options=_validate_options,
        runs_by_default=criterion != "holdout",
    )


STEPWISE_METHODS = tuple(
    _define_stepwise_method(direction, criterion)
    for criterion in _BY_CRITERION
    for direction in _DIRECTIONS
    if direction != "both" or criterion not in ("cv", "holdout")
)
