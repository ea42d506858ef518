"""Parsing and validation of method specifications, `NAME[:key=value,...]`."""

from collections.abc import Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any

from selparity.core.errors import InputError, make_unknown_name_error
from selparity.core.method import CUSTOM, METHODS, MethodSpec
from selparity.core.options import USER_FOLDS, VALIDATE

__all__ = [
    "CUSTOM",
    "METHODS",
    "can_use_option",
    "format_method",
    "parse_method",
    "require_consistent_folds",
    "require_consistent_holdout",
    "require_family",
    "uses_holdout",
    "uses_user_folds",
]


@lru_cache(maxsize=1024)
def parse_method(text: str) -> MethodSpec:
    """Return the method and option values that `text` specifies, or raise InputError.

    Examples
    --------
    >>> parse_method("forward-p:alpha=0.1")["alpha"]
    0.1
    """
    name, _, option_text = text.partition(":")
    name = name.strip().casefold()
    typed = _split_options(name, option_text)
    if name == CUSTOM.name:
        values = {key: _parse_custom_value(value) for key, value in typed.items()}
        return MethodSpec(CUSTOM, values, tuple(typed), text)
    method = METHODS.require(name)
    known = {option.name: option for option in (*method.options, VALIDATE)}
    values = {**method.settings, **{key: option.default for key, option in known.items()}}
    for key, value in typed.items():
        if key not in known:
            raise make_unknown_name_error(f"{name} option", key, known)
        try:
            values[key] = known[key].parse(value)
        except ValueError as expected:
            raise InputError(f"{name}: {key} must be {expected}, not {value!r}") from None
    for key, option in known.items():
        if option.required and key not in typed:
            raise InputError(f"{name} needs {key} ({option.help}): write {name}:{key}=VALUE")
        if option.needs and key in typed and values[option.needs[0]] not in option.needs[1:]:
            other, *settings = option.needs
            raise InputError(f"{name}: {key} has no effect without {other}={'|'.join(settings)}")
    spec = MethodSpec(method, values, tuple(typed), text)
    changed = {option.name: option for option in spec.list_changed_options()}
    for key, option in changed.items():
        for other in filter(changed.__contains__, option.excludes):
            raise InputError(
                f"{name}: {key}={typed[key]} is not supported with {other}={typed[other]}"
            )
    if method.validate_options is not None:
        method.validate_options(spec)
    return spec


def can_use_option(spec: MethodSpec, family: str, name: str) -> bool:
    """Return whether the option `name` is at its default, and could be changed for `family`."""
    changed = {option.name for option in spec.list_changed_options()}
    return name not in changed and any(
        option.name == name
        and option.supports_family(family)
        and changed.isdisjoint(option.excludes)
        for option in spec.method.options
    )


@lru_cache(maxsize=1024)  # checking every option would be a tenth of a small fit
def require_family(spec: MethodSpec, family: str) -> None:
    """Refuse a method, or an option, that the family does not support."""
    method = spec.method
    if family not in method.families:
        raise InputError(f"{method.name} is not supported for the {family} family")
    for option in spec.list_changed_options():
        option.require_family(family)
    if "measure" in spec.given and method is not CUSTOM:
        from selparity.core.family import get_family  # both import numpy
        from selparity.methods.tuning.measures import get_measure

        get_measure(spec["measure"], get_family(family))


def uses_user_folds(spec: MethodSpec) -> bool:
    """Return whether a column of folds affects the method's result."""
    if spec.method is CUSTOM:
        return True
    # best-subset has the option `folds` under every criterion, and `size` replaces a criterion.
    is_unused = spec.options.get("size") is not None or (
        spec.method.kind == "best_subset" and spec["criterion"] != "cv"
    )
    has_fold_count = isinstance(spec.options.get("folds"), int) and not is_unused
    return spec["validate"] == USER_FOLDS or has_fold_count


def uses_holdout(spec: MethodSpec) -> bool:
    """Return whether the method chooses its model on validation rows."""
    return spec.options.get("criterion") == "holdout" and spec.options.get("size") is None


def require_consistent_holdout(specs: Sequence[MethodSpec], has_holdout: bool) -> None:
    """Refuse validation rows that no method uses, and a method that lacks them."""
    users = [spec for spec in specs if uses_holdout(spec)]
    if users and not has_holdout:
        raise InputError(f"{users[0]} requires validation rows: pass holdout (--holdout DATA)")
    if has_holdout and specs and not users:
        raise InputError(
            f"holdout has no effect on {', '.join(map(str, specs))}; use a method such as "
            "lasso-holdout or forward-holdout"
        )


def format_method(method: str, options: Mapping[str, Any]) -> str:
    """Return `method` with further options, given as Python values; None keeps the default.

    Examples
    --------
    >>> format_method("lasso-cv:rule=min", {"lambda_": [1, 0.5], "standardize": False})
    'lasso-cv:rule=min,lambda=1/0.5,standardize=false'
    """
    items = [
        f"{name.rstrip('_')}={_format_value(value)}"
        for name, value in options.items()
        if value is not None
    ]
    return f"{method}{',' if ':' in method else ':'}{','.join(items)}" if items else method


def _format_value(value: Any, separator: str = "/") -> str:
    if isinstance(value, Mapping):
        return "/".join(f"{name}:{item}" for name, item in value.items())
    if isinstance(value, Iterable) and not isinstance(value, str):
        return separator.join(_format_value(item, "+") for item in value)
    return str(value).lower() if str(value) in ("True", "False") else str(value)


def require_consistent_folds(specs: Sequence[MethodSpec], user_fold_count: int | None) -> None:
    """Refuse a column of folds that no method uses, or an option that contradicts the column.

    `user_fold_count` is the number of folds in the column, or None without a column.
    """
    for spec in specs:
        count = spec["folds"] if "folds" in spec.given else None
        if user_fold_count is None:
            if spec.options.get("validate") == USER_FOLDS:
                raise InputError(
                    f"validate={USER_FOLDS} requires a column of folds; got folds=None"
                )
        elif isinstance(count, int) and count != user_fold_count:
            raise InputError(
                f"{spec.method.name}: the option folds={count} has no effect, because the column "
                f"of folds defines {user_fold_count} folds; remove one of the two"
            )
    if user_fold_count is not None and not any(map(uses_user_folds, specs)):
        raise InputError(
            f"the column of folds has no effect on {', '.join(map(str, specs))}; use "
            f"validate={USER_FOLDS}, or a method that cross-validates, such as lasso-cv"
        )


def _split_options(name: str, text: str) -> dict[str, str]:
    options: dict[str, str] = {}
    for item in filter(str.strip, text.split(",")):
        key, equals, value = (part.strip() for part in item.partition("="))
        if not (key and equals):
            raise InputError(f"{name}: write each option as key=value, not {item.strip()!r}")
        if key in options:
            raise InputError(f"{name}: option {key} is given twice")
        options[key] = value
    return options


def _parse_custom_value(text: str) -> Any:
    for convert in (int, float):
        try:
            return convert(text)
        except ValueError:
            continue
    return {"true": True, "false": False}.get(text.casefold(), text)
