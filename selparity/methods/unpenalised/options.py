"""Options and causes shared by the methods that end in an unpenalised fit."""

from selparity.core.errors import InputError
from selparity.core.method import MethodSpec
from selparity.core.options import (
    VALIDATE,
    Option,
    make_choice_parser,
    parse_boolean,
    parse_fold_count,
)

_CALIBRATED = ("global", "parameterwise", "joint")


def _parse_groups(text: str) -> tuple[tuple[str, ...], ...]:
    return tuple(tuple(term.strip() for term in group.split("+")) for group in text.split("/"))


FIRTH = Option(
    "firth",
    parse_boolean,
    False,
    "Firth's correction, which keeps logistic estimates finite under separation",
    families=("binomial",),
    excludes=("shrink", "via"),
    r_packages=("logistf",),
)

FINAL_FIT_OPTIONS = (
    FIRTH,
    Option(
        "shrink",
        make_choice_parser("none", "heuristic", *_CALIBRATED),
        "none",
        "shrink the slopes: heuristic, global, parameterwise or joint",
    ),
    Option(
        "shrink_folds",
        parse_fold_count,
        "loo",
        "folds behind the shrinkage factors",
        needs=("shrink", *_CALIBRATED),
    ),
    Option(
        "shrink_center",
        parse_boolean,
        True,
        "centre the predictors behind the factors; false gives the shrink package's numbers",
        needs=("shrink", *_CALIBRATED),
    ),
    Option(
        "shrink_method",
        make_choice_parser("jackknife", "dfbeta"),
        "jackknife",
        "refit without each fold (jackknife), or approximate that from one fit (dfbeta)",
        needs=("shrink", *_CALIBRATED),
        excludes=("shrink_folds",),
    ),
    Option(
        "clip",
        make_choice_parser("none", "zero", "unit"),
        "none",
        "clip factors at 0 (zero) or to [0, 1] (unit)",
        needs=("shrink", "heuristic", *_CALIBRATED),
    ),
    Option(
        "groups",
        _parse_groups,
        (),
        "terms that share a joint factor, such as a+b/c+d",
        needs=("shrink", "joint"),
    ),
    Option(
        "post_cv",
        parse_fold_count,
        None,
        "cross-validate the chosen model alone, which is optimistic: loo or a number of folds",
    ),
    Option(
        "residual_df",
        make_choice_parser("n-k-1", "n-k"),
        "n-k-1",
        "n-k does not count the intercept in tests and variances",
    ),
)

FINAL_FIT_CAUSES = ("no-intercept", "other-ties", "weights-ignored", "aliasing")
FINAL_FIT_DIAGNOSERS = ("selparity.harness.diagnosis.unpenalised:find_explanations",)


def _parse_size(text: str) -> int:
    if not text.isdecimal():
        raise ValueError("a whole number of terms from 0 up")
    return int(text)


SIZE = Option("size", _parse_size, None, "take the model with this number of terms")


def validate_size(spec: MethodSpec) -> None:
    """Refuse the options of a criterion that `size` replaces."""
    shared = {option.name for option in (*FINAL_FIT_OPTIONS, SIZE, VALIDATE)}
    if "size" in spec.given and (unused := [name for name in spec.given if name not in shared]):
        raise InputError(f"{spec.method.name}: {unused[0]} has no effect when size is given")
