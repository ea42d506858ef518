"""The group lasso, MCP and SCAD, as grpreg defines them. A group is a term."""

from __future__ import annotations

import math
from abc import abstractmethod
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.core.errors import InputError
from selparity.core.method import R_METHODS_DIRECTORY, MethodSpec
from selparity.core.options import Option, make_number_parser
from selparity.methods.penalised.paths import CoefficientPath, PathSolver
from selparity.methods.penalised.penalty_factors import resolve_penalty_factors
from selparity.methods.penalties.base import Penalty

if TYPE_CHECKING:
    from selparity.core.problem import Layout, Problem
    from selparity.methods.penalised.group_paths import GroupTrainingSet

_UNREACHED_NORM = 1e100  # in units of lambda; finite, so that 0 times it is 0


class _FamilyConventions(NamedTuple):
    # The penalty of a norm t is `penalty(bound * t) / bound`. NaN is the largest fitted mean.
    curvature_bound: float
    lambda_min_ratio: float  # with more rows than columns


class GroupPenalty(Penalty):
    """A function of the norm of each term's orthonormalised slopes.

    A term's lambda is multiplied by its penalty factor and by the square root of its rank.
    """

    reference = "grpreg, grpsurv"
    r_script = R_METHODS_DIRECTORY / "other_penalties.R"
    r_packages = ("grpreg",)
    conventions: ClassVar[Mapping[str, _FamilyConventions]] = {
        "gaussian": _FamilyConventions(1.0, 1e-4),
        "binomial": _FamilyConventions(0.25, 1e-4),
        "poisson": _FamilyConventions(math.nan, 1e-4),
        "cox": _FamilyConventions(1.0, 1e-3),
    }
    families = tuple(conventions)

    @classmethod
    def from_spec(cls, spec: MethodSpec, layout: Layout) -> Self:
        """Leave the penalty factors as they are given, like grpreg's `group.multiplier`."""
        factors = resolve_penalty_factors(spec, layout)
        if spec.options.get("penalty_factor"):
            finite = np.where((factors > 0) & (factors < np.inf), factors, np.nan)
            firsts = layout.starts[:-1]
            is_mixed = np.fmin.reduceat(finite, firsts) < np.fmax.reduceat(finite, firsts)
            if is_mixed.any():
                raise InputError(
                    f"penalty_factor differs among the columns of {layout.terms[is_mixed.argmax()]}"
                    f", which {spec.method.name} penalises as one group"
                )
        return replace(super().from_spec(spec, layout), factors=factors)

    @abstractmethod
    def get_shape(self) -> tuple[float, float]:
        """Return the norms, in units of lambda, between which the derivative falls to 0."""

    def _get_term_lambdas(self, lambda_: float) -> Floats:
        starts = self.layout.starts
        return lambda_ * self.factors[starts[:-1]] * np.sqrt(np.diff(starts))

    def compute_value(self, slopes: Floats, lambda_: float) -> float:
        (knot, gamma), lambdas = self.get_shape(), self._get_term_lambdas(lambda_)
        norms = np.minimum(_compute_norms(slopes, self.layout.starts), gamma * lambdas)
        excess = np.maximum(norms - knot * lambdas, 0)
        return float(lambdas @ norms - excess @ excess / (2 * max(gamma - knot, 1)))

    def apply_proximal_step(self, slopes: Floats, lambda_: float, step: float) -> Floats:
        lambdas = self._get_term_lambdas(lambda_)
        return self.threshold_groups(slopes, self.layout.starts, lambdas, step)

    def threshold_groups(
        self, values: Floats, starts: Ints, lambdas: Floats, step: float
    ) -> Floats:
        """Return the proximal step of the groups `values[starts[g]:starts[g + 1]]`."""
        (knot, gamma), norms = self.get_shape(), _compute_norms(values, starts)
        shrunk = np.maximum(norms - step * lambdas, 0)
        if gamma > knot:
            excess = np.maximum(shrunk - knot * lambdas, 0)
            shrunk = np.minimum(shrunk + excess * step / (gamma - knot - step), norms)
        return values * np.repeat(shrunk / np.where(norms > 0, norms, 1), np.diff(starts))

    def make_solver(self, problem: Problem, folds: Ints | None) -> PathSolver[GroupTrainingSet]:
        from selparity.methods.penalised.group_paths import GroupSolver  # imports numba

        return GroupSolver(problem, folds, self)

    def solve_path(self, training: GroupTrainingSet, lambdas: Floats) -> CoefficientPath:
        return training.solve_path(lambdas)

    def solve_default_path(
        self, training: GroupTrainingSet, problem: Problem, row_count: int
    ) -> CoefficientPath:
        return training.solve_path(training.build_default_grid())


def _compute_norms(values: Floats, starts: Ints) -> Floats:
    return np.sqrt(np.add.reduceat(values**2, starts[:-1]))


def _define_gamma_option(default: float, lower_bound: float) -> Option:
    parse_number = make_number_parser(lower_bound)

    def parse_gamma(text: str) -> Any:
        with suppress(ValueError):
            if (value := parse_number(text)) != lower_bound:
                return value
        raise ValueError(f"a number greater than {lower_bound:g}")

    return Option("gamma", parse_gamma, default, "the penalty is constant from gamma * lambda on")


class GroupLasso(GroupPenalty):
    summary = "the group lasso"

    def get_shape(self) -> tuple[float, float]:
        return _UNREACHED_NORM, _UNREACHED_NORM


class Mcp(GroupPenalty):
    summary = "the minimax concave penalty"
    options = (_define_gamma_option(3.0, 1),)
    is_convex = False

    def get_shape(self) -> tuple[float, float]:
        return 0.0, float(self.parameters["gamma"])


class Scad(GroupPenalty):
    summary = "the SCAD penalty"
    options = (_define_gamma_option(4.0, 2),)
    is_convex = False

    def get_shape(self) -> tuple[float, float]:
        return 1.0, float(self.parameters["gamma"])
