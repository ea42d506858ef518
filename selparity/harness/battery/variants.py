"""Other values for the options that a user's function takes and the user left open."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from selparity.adapters.engine import Engine
from selparity.core.errors import InputError
from selparity.core.method import MethodSpec
from selparity.core.options import Option
from selparity.methods.catalogue import parse_method

COMBINED = "combined"  # labels the variant that changes every option at once

# For options whose values cannot be derived from their parser and default.
_VALUES = {
    "k": ("3.5", "0.8"),
    "folds": ("4", "7"),
    "criterion": ("aic", "bic", "cp", "adjr2"),  # the others need parameters of their own
    "alpha_folds": ("4",),
    "shrink_folds": ("4",),
    "post_cv": ("4",),
    "levels": ("0.02/0.3",),
    "groups": ("x1+x2",),
    "penalty_factor": ("x1:0/x2:3", "x1:0.4/x3:inf"),
    "lower_limits": ("0", "-0.05"),
    "upper_limits": ("0.1", "0"),
    "lambda": ("2/0.5/0.1/0.02",),  # the optional grid; a required lambda is scaled
    "nlambda": ("30",),
    "lambda_min_ratio": ("0.05",),
    "dfmax": ("2",),
    "gammas": ("1/0.4",),
}
_SIGNIFICANCE_LEVELS, _LASSO_SHARES = ("0.2", "0.01"), ("0.9", "0.1")
_LEVEL_RATIOS = {"alpha_in": 0.2, "alpha_out": 4}  # to alpha; alpha_in > alpha_out could cycle


class Variant(NamedTuple):
    label: str  # the option that differs, or COMBINED
    spec: MethodSpec


def list_open_options(spec: MethodSpec, engines: Sequence[Engine]) -> list[Option]:
    """Return the options that every user function names, and that `spec` does not fix.

    A required option is open although it was typed: the user had no way to omit it.
    """
    functions = [engine for engine in engines if engine.is_user_function]
    return [
        option
        for option in spec.method.options
        if functions
        and all(engine.accepts_option(option) for engine in functions)
        and (option.required or option.name not in spec.given)
    ]


def list_variants(spec: MethodSpec, options: Sequence[Option]) -> list[Variant]:
    """Return `spec` with each of `options` changed alone, and then with all of them changed."""
    variants: dict[str, Variant] = {}
    combined = spec
    for option in options:
        for variant in _vary_option(spec, option, options):
            variants[variant.text] = Variant(option.name, variant)
        combined = next(iter(_vary_option(combined, option, options)), combined)
    if combined is not spec:
        variants.setdefault(combined.text, Variant(COMBINED, combined))
    return list(variants.values())


def _vary_option(spec: MethodSpec, option: Option, options: Sequence[Option]) -> list[MethodSpec]:
    prerequisite = {}
    if option.needs and spec[option.needs[0]] not in option.needs[1:]:
        if option.needs[0] in spec.given or all(each.name != option.needs[0] for each in options):
            return []
        prerequisite = {option.needs[0]: option.needs[1]}
    variants = []
    for text in _list_candidate_values(spec, option):
        with suppress(InputError):  # outside the option's range, or in conflict with another
            variant = _replace_options(spec, prerequisite | {option.name: text})
            if variant[option.name] != spec[option.name]:
                variants.append(variant)
    return variants


def _list_candidate_values(spec: MethodSpec, option: Option) -> Sequence[str]:
    value = spec[option.name]
    if option.name in _VALUES and not option.required:
        return _VALUES[option.name]
    if option.name == "alpha":
        return _SIGNIFICANCE_LEVELS if spec.options.get("criterion") == "p" else _LASSO_SHARES
    if option.name in _LEVEL_RATIOS and isinstance(spec["alpha"], float):
        return [f"{min(1, spec['alpha'] * _LEVEL_RATIOS[option.name]):g}"]
    if isinstance(value, int | float) and not isinstance(value, bool):
        ratios = (5, 0.2, 30, 0.03) if option.required else (2, 0.5)
        return [f"{type(value)((value or 0.1) * ratio):g}" for ratio in ratios]
    try:
        option.parse("?")
    except ValueError as accepted:  # a parser's error lists the choices
        return list(dict.fromkeys(re.findall(r"\d*[A-Za-z][\w-]*", str(accepted))))
    return []


def _replace_options(spec: MethodSpec, values: dict[str, str]) -> MethodSpec:
    items = filter(str.strip, spec.text.partition(":")[2].split(","))
    typed = {item.partition("=")[0].strip(): item.strip() for item in items}
    typed |= {name: f"{name}={value}" for name, value in values.items()}
    return parse_method(f"{spec.method.name}:{','.join(typed.values())}")
