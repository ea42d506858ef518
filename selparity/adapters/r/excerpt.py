"""The part of r_scripts/ that one method and family need, so that R code can stand alone."""

import re
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from selparity.adapters.r import SCRIPTS
from selparity.adapters.r.requirements import list_plugin_scripts
from selparity.core.family import Family
from selparity.core.method import MethodSpec

# A definition starts in the first column, with the comment above it, and runs to the next one.
_DEFINITION = re.compile(r"^(?:#.*\n)*([A-Za-z.][\w.]*) <- .*\n(?:[ })].*\n|\n(?=\n* ))*", re.M)
_COMMENT = re.compile(r"(?:^| )# .*", re.M)
_NAME = re.compile(r"(?<![\w.$:])[A-Za-z.][\w.]*(?![\w.]| = )")
_MEMBER = re.compile(r"\$(\w+)")
_FAMILY_CONSTRUCTOR = re.compile(r"describe_family\.\w+|make_glm_family")
_FAMILY_FIELD = re.compile(r"^(?:    #.*\n)*    (\w+) = (?:\w+|function\(.*),\n", re.M)
_FIRTH_FUNCTIONS = (
    *("fit_firth", "test_firth_term", "search_with_firth"),
    *("decide_by_firth_aic", "decide_by_firth_test"),
)
# Functions that only some option values reach. R never looks up a name in a branch not taken.
_IS_REACHABLE: dict[str, Callable[[Mapping[str, Any]], bool]] = {
    "search_by_p": lambda options: options.get("criterion") == "p",
    "search_by_cv": lambda options: options.get("criterion") == "cv",
    "search_by_aic": lambda options: options.get("criterion") not in ("p", "cv"),
    "fit_at_best_level": lambda options: options.get("alpha") == "auto",
    "compute_shrinkage_factors": lambda options: options.get("shrink") != "none",
    "approximate_held_out_slopes": lambda options: options.get("shrink_method") == "dfbeta",
    **dict.fromkeys(_FIRTH_FUNCTIONS, lambda options: bool(options.get("firth"))),
    "assess_fit": lambda options: bool(options.get("assess")),
    "compute_post_selection_errors": lambda options: options.get("post_cv") is not None,
    "refit_intercept": lambda options: options.get("shrink") != "none",
    "get_validation_folds": lambda options: options.get("validate") is not None,
    "compute_prediction_error": lambda options: (
        any(options.get(name) is not None for name in ("validate", "post_cv"))
        or options.get("criterion") == "cv"
        or options.get("alpha") == "auto"
    ),
    **dict.fromkeys(
        ("fit_from_sequence", "find_search_sequence", "find_subset_sequence"),
        lambda options: (
            options.get("size") is not None
            or options.get("criterion") == "holdout"
            or (options.get("criterion") == "cv" and "direction" not in options)
        ),
    ),
}
# The same, for functions that only some families reach.
_IS_REACHABLE_IN_FAMILY: dict[str, Callable[[Family], bool]] = {
    **dict.fromkeys(("fit_multinomial", "fit_multinomial_cv"), lambda family: family.has_classes),
    "refine_newton_estimate": lambda family: not family.is_least_squares,
    "build_survival_response": lambda family: not family.has_row_likelihood,
}
# It names functions without calling them.
_NAME_LIST = "sparse_methods"


def collect_r_definitions(
    code: str, family: Family | None = None, spec: MethodSpec | None = None
) -> str:
    """Return the definitions that `code` needs, directly or not, then any plug-in's scripts."""
    scripts = list_plugin_scripts(family, spec) if family else ()
    plugin_code = [path.read_text(encoding="utf-8") for path in scripts]
    definitions = dict(read_definitions())
    if spec and not scripts:
        for name, is_reachable in _IS_REACHABLE.items():
            if not is_reachable(spec.options):
                del definitions[name]
    roots, overridden = [code, *plugin_code], set()
    if family and not scripts:
        for name, is_reachable_in in _IS_REACHABLE_IN_FAMILY.items():
            if not is_reachable_in(family):
                del definitions[name]
    if family:
        constructor = f"describe_family.{family.name}"
        roots += ["describe_family.default", constructor]
        overridden = set(_FAMILY_FIELD.findall(definitions.get(constructor, "")))

    excerpts: dict[str, str] = {}
    while True:
        sources = [source for name, source in excerpts.items() if name != _NAME_LIST]
        text = _COMMENT.sub("", "\n".join([*roots, *sources]))
        names, members = set(_NAME.findall(text)), set(_MEMBER.findall(text))
        previous = excerpts
        excerpts = {
            name: _remove_unused_fields(
                source, members - overridden if name == "make_glm_family" else members
            )
            if _FAMILY_CONSTRUCTOR.fullmatch(name) and not scripts
            else source
            for name, source in definitions.items()
            if name in names
        }
        if excerpts == previous:
            return "\n".join([*excerpts.values(), *plugin_code])


def _remove_unused_fields(source: str, used_fields: set[str]) -> str:
    return _FAMILY_FIELD.sub(lambda field: field[0] if field[1] in used_fields else "", source)


@cache
def read_definitions() -> dict[str, str]:
    """Return the source of each top-level definition of r_scripts/, by name."""
    return {
        match[1]: match[0]
        for path in sorted(SCRIPTS.rglob("*.R"))
        for match in _DEFINITION.finditer(path.read_text(encoding="utf-8"))
    }
