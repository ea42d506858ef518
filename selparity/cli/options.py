"""The arguments and options that several commands share."""

from collections.abc import Callable
from pathlib import Path

import click
from click import argument, option

from selparity.core.defaults import DEFAULT_SEED
from selparity.core.errors import InputError

_DATA = (
    "A text, Excel, Parquet, R, SAS, Stata or SPSS file; - for standard input; or an R data set "
    "such as r:MASS::UScrime."
)
_METHOD = "NAME[:key=value,...]; `selparity methods` lists them."


def convert_to_list(
    context: click.Context, parameter: click.Parameter, values: tuple[str, ...]
) -> list[str] | None:
    """Return the values of a repeatable parameter, or None if it was not given."""
    return list(values) or None


PATH = click.Path(path_type=Path)

DATA = argument("data", metavar="DATA", help=_DATA)
OPTIONAL_DATA = argument("data", required=False, metavar="[DATA]", help=_DATA)
RESPONSE = option("--y", metavar="COL", help="The response; other columns are predictors.")
FORMULA = option("--formula", metavar="F", help="An R formula, such as 'y ~ a * log(b)'.")
FAMILY = option(
    "--family",
    metavar="NAME",
    help="gaussian (the default), binomial, multinomial, poisson or cox (implied by Surv).",
)
WEIGHTS = option("--weights", metavar="COL", help="The column of weights.")
FORCE = option(
    "--force",
    multiple=True,
    callback=convert_to_list,
    metavar="TERM",
    help="A term that stays in every model; repeatable.",
)
TIES = option(
    "--ties",
    default="efron",
    show_default=True,
    metavar="NAME",
    help="Tied times in Cox models: efron or breslow.",
)
FOLDS = option("--folds", metavar="COL", help="A column of fold numbers, in place of drawn folds.")
HOLDOUT = option("--holdout", metavar="DATA", help="Validation rows for a -holdout method.")
METHOD = option("--method", required=True, metavar="SPEC", help=_METHOD)
METHODS = option(
    "--method",
    multiple=True,
    callback=convert_to_list,
    metavar="SPEC",
    help=f"{_METHOD} Repeatable.",
)
ENGINE = option(
    "--engine",
    default="native",
    show_default=True,
    metavar="E",
    help="native, r, sklearn, statsmodels, glmnet-python (those four also with -default), "
    "py:FILE:NAME (optionally @PYTHON or @git:REV), rfile:FILE:NAME or rfunc:CODE.",
)
SEED = option(
    "--seed",
    type=int,
    default=DEFAULT_SEED,
    show_default=True,
    metavar="N",
    help="As in R's set.seed.",
)
OVERWRITE = option(
    "--overwrite", is_flag=True, help="Replace output files that selparity did not write."
)
TRUST = option(
    "--trust", is_flag=True, help="Run the code that DIR names, even if you have not run it before."
)
OUTPUTS = option(
    "--outputs", metavar="NAME,...", help="Compare only these outputs; all by default."
)
JSON = option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
RTOL = option(
    "--rtol", type=float, metavar="X", help="The relative tolerance of every numeric output."
)
TOLERANCES = option(
    "--tolerance",
    multiple=True,
    callback=convert_to_list,
    metavar="NAME=VALUE",
    help="The rtol of one output; repeatable.",
)
KNOWN_DIFFERENCES = option(
    "--known-difference",
    multiple=True,
    callback=convert_to_list,
    metavar="PROBLEM=REASON",
    help="Accept a difference on PROBLEM, or on PROBLEM:OUTPUT; repeatable.",
)
R_CHOICE = option(
    "--r", metavar="CHOICE", help="The R of an rfile: or rfunc: side, such as cran:NAME."
)
BOOTSTRAP = option(
    "--bootstrap", type=int, metavar="N", help="Repeat the whole procedure on N resamples."
)
OPTIMISM = option(
    "--optimism", type=int, metavar="N", help="Correct the performance for optimism on N resamples."
)
SUBSAMPLE = option(
    "--subsample",
    type=float,
    metavar="FRACTION",
    help="Make --bootstrap draw this fraction without replacement.",
)


def add_model_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that `fit`, `check` and `record` take to define a problem."""
    for add_option in reversed((FAMILY, WEIGHTS, FORCE, TIES, FOLDS, HOLDOUT)):
        command = add_option(command)
    return command


def parse_tolerances(arguments: list[str] | None) -> dict[str, float]:
    pairs = parse_assignments(arguments, "--tolerance", "NAME=VALUE")
    try:
        return {name: float(value) for name, value in pairs.items()}
    except ValueError as error:
        raise InputError(f"--tolerance requires a number: {error}") from None


def parse_known_differences(arguments: list[str] | None) -> dict[str, str]:
    return parse_assignments(arguments, "--known-difference", "PROBLEM=REASON")


def parse_assignments(arguments: list[str] | None, flag: str, form: str) -> dict[str, str]:
    assignments = {}
    for text in arguments or ():
        key, _, value = map(str.strip, text.partition("="))
        if not (key and value):
            raise InputError(f"{flag} requires {form}; got {text!r}")
        if key in assignments:
            raise InputError(f"{flag} names {key!r} twice")
        assignments[key] = value
    return assignments
