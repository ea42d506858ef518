"""Calling a user's function or estimator. Another Python loads this module, with numpy alone."""

from __future__ import annotations

import inspect
import sys
import time
import warnings
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from selparity.adapters.external.function_result import FunctionResult, ResultShapeError
from selparity.adapters.python.results import read_function_result
from selparity.core.arrays import Floats


class TargetDescription(NamedTuple):
    parameters: frozenset[str]  # after X and y
    takes_any: bool
    settings: frozenset[str] | None  # the parameters of an estimator; None for a function
    file: str | None


def describe_target(target: Any) -> TargetDescription:
    file = getattr(sys.modules.get(getattr(target, "__module__", "")), "__file__", None)
    if is_estimator(target):
        is_weighted = "sample_weight" in inspect.signature(target.fit).parameters
        settings = clone_estimator(target).get_params() if hasattr(target, "get_params") else ()
        names = frozenset(["weights"] if is_weighted else [])
        return TargetDescription(names, False, frozenset(settings), file)
    parameters = list(inspect.signature(target).parameters.values())
    names = frozenset(
        p.name for p in parameters[2:] if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)
    )
    takes_any = any(p.kind is p.VAR_KEYWORD for p in parameters)
    return TargetDescription(names, takes_any, None, file)


def fit_target(
    target: Any, X: Floats, y: Floats, keywords: dict[str, Any], names: Sequence[str], seed: int
) -> FunctionResult | str:
    """Return the result of one fit, or a message if it has the wrong shape."""
    np.random.seed(seed % 2**32)  # so that a port which draws its own folds can be repeated
    with warnings.catch_warnings(record=True) as caught:
        if is_estimator(target):
            returned = clone_estimator(target)
            if keywords["settings"]:
                returned.set_params(**keywords["settings"])
            returned.fit(X, y, **keywords["fit"])
        else:
            returned = target(X, y, **keywords)
    try:
        result = read_function_result(returned, names)
    except ResultShapeError as error:
        return f"wrong shape: {error}"
    result.warnings = [str(warning.message) for warning in caught]
    return result


def adapt_function(target: Any) -> Callable[..., Any]:
    """Return what a worker of `adapters.values` calls in place of `target`."""
    if not (is_estimator(target) or callable(target)):
        raise TypeError("it is neither a function nor an estimator with a fit method")

    def describe_or_fit(arguments: tuple[Any, ...] | None = None) -> Any:
        if arguments is None:
            return describe_target(target)
        started = time.process_time()
        return fit_target(target, *arguments), time.process_time() - started

    return describe_or_fit


def is_estimator(target: Any) -> bool:
    return callable(getattr(target, "fit", None)) and not inspect.ismodule(target)


def clone_estimator(estimator: Any) -> Any:
    from sklearn.base import clone

    return estimator() if inspect.isclass(estimator) else clone(estimator, safe=False)
