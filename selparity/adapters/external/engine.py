"""Base classes of library and user-function engines, and the arguments that they pass."""

from __future__ import annotations

from abc import abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np

from selparity.adapters.engine import Engine
from selparity.core.arrays import Floats
from selparity.core.errors import InputError
from selparity.core.method import MethodSpec
from selparity.core.options import Option
from selparity.core.problem import Batch, Problem
from selparity.methods.plain.criteria import compute_criterion_penalty
from selparity.methods.resampling.folds import assign_folds

_DEFAULT_FOLD_COUNT = 10


class ExternalEngine(Engine):
    """A library or a user's function. Unlike `native` and `r`, it states no reason to decline."""

    is_external = True

    @property
    def identity(self) -> object:
        """Return what is equal for two engines that run the same code, however it is spelt."""
        return self.name

    @abstractmethod
    def accepts_problem(self, spec: MethodSpec, problem: Problem) -> bool:
        """Return whether the engine can receive every input of a battery problem."""

    def describe_unsupported_problem(self, spec: MethodSpec, problem: Problem) -> str:
        if self.accepts_problem(spec, problem):
            return ""
        return f"{self.name} has no setting for one of: {', '.join(get_model_arguments(problem))}"


@dataclass(frozen=True, slots=True)
class FunctionSignature:
    """The names that a function takes after its matrix and response."""

    names: frozenset[str]
    takes_any: bool
    lambda_name: str = "lambda_"

    def get_parameter_name(self, option: str) -> str:
        return self.lambda_name if option == "lambda" else option

    def has_parameter(self, name: str) -> bool:
        return self.takes_any or self.get_parameter_name(name) in self.names


class FunctionEngine(ExternalEngine):
    is_user_function = True

    @abstractmethod
    def get_signature(self) -> FunctionSignature: ...

    def supports_method(self, spec: MethodSpec, family: str) -> bool:
        return True

    def accepts_problem(self, spec: MethodSpec, problem: Problem) -> bool:
        return not self.find_missing_parameters(spec, problem)

    def receives_option(self, name: str) -> bool:
        return self.get_signature().has_parameter(name)

    def accepts_family_argument(self) -> bool:
        return "family" in self.get_signature().names

    def accepts_option(self, option: Option) -> bool:
        signature = self.get_signature()
        is_named = signature.get_parameter_name(option.name) in signature.names
        return is_named or (option.required and signature.takes_any)

    def describe_unsupported_problem(self, spec: MethodSpec, problem: Problem) -> str:
        if missing := self.find_missing_parameters(spec, problem):
            return f"{self.name} has no parameter named {' or '.join(map(repr, missing))}"
        return ""

    def find_missing_parameters(self, spec: MethodSpec, problem: Problem) -> list[str]:
        # A function that takes any keyword may still ignore it, so only names count here.
        needed = set(get_model_arguments(problem))
        if _is_term_selection(spec) and len(problem.layout.terms) < problem.p:
            needed.add("terms")
        if _is_term_selection(spec) and len(problem.layout.margins):
            needed.add("margins")
        return sorted(needed - self.get_signature().names)


def _is_term_selection(spec: MethodSpec) -> bool:
    return "dummies-one-by-one" in spec.method.causes


def build_response_argument(problem: Problem) -> Floats:
    """Return y as a user's function gets it: for a Cox model, columns of times and events."""
    return problem.response.to_function_argument()


def get_model_arguments(problem: Problem) -> dict[str, Any]:
    """Return the model's non-default arguments, which a function must not ignore."""
    layout = problem.layout
    arguments = {
        "weights": problem.prior_weights,
        "offset": problem.offset,
        **problem.response.get_model_arguments(),
        "intercept": None if layout.intercept or not problem.family.has_intercept else False,
        "force": [layout.terms[term] for term in np.flatnonzero(layout.forced)] or None,
    }
    return {name: value for name, value in arguments.items() if value is not None}


def build_keyword_arguments(
    signature: FunctionSignature, spec: MethodSpec, problem: Problem, seed: int
) -> dict[str, Any]:
    """Return the keywords for one call, or raise InputError if a required one has no parameter."""
    model_arguments = get_model_arguments(problem)
    # A known method's options, and `ties`, may only describe the function to the other engine.
    required = [name for name in spec.given if name != "validate" and spec.method.kind == "custom"]
    required += [name for name in model_arguments if name != "ties"]
    for name in required + ["folds"] * (problem.folds is not None):
        if not signature.has_parameter(name):
            raise InputError(
                f"the function cannot receive {name}: "
                f"add a parameter named {signature.get_parameter_name(name)} to it"
            )
    layout = problem.layout
    available = _resolve_options(spec, problem) | {
        "names": list(layout.names),
        "terms": [layout.terms[term] for term in layout.term_of_column],
        "margins": [(layout.terms[margin], layout.terms[term]) for margin, term in layout.margins],
        "family": problem.family.name,
        "weights": None,
        **model_arguments,
    }
    if (holdout := problem.holdout) is not None:
        available["holdout"] = holdout.design.to_dense(), build_response_argument(holdout)
    if signature.has_parameter("folds"):
        count = spec.options.get("folds") or min(_DEFAULT_FOLD_COUNT, problem.n)
        if count != "loo" and not (isinstance(count, int) and count > 1):
            raise InputError(f"folds must be loo, or a whole number from 2 up, not {count!r}")
        available["folds"] = assign_folds(Batch.from_problem(problem, seed), count)[0]
    if spec.method.kind == "custom":  # the user's own names win
        available |= {name: spec[name] for name in spec.given if name != "folds"}
    return {
        signature.get_parameter_name(name): value
        for name, value in available.items()
        if signature.has_parameter(name)
    }


def _resolve_options(spec: MethodSpec, problem: Problem) -> dict[str, Any]:
    """Return the options that have a value, so that the function's defaults serve for others."""
    options = {name: value for name, value in spec.options.items() if name != "validate"}
    if "k" in options and "criterion" in options:
        options["k"] = compute_criterion_penalty(spec, problem)
    for name in {"alpha_in", "alpha_out"} & options.keys():
        options[name] = options.get("alpha") if options[name] is None else options[name]
    return {name: value for name, value in options.items() if value not in (None, ())}
