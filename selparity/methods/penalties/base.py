"""The interface of a penalty, and the registry of penalties."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.core.method import SINGLE_PREDICTOR_FAMILIES, MethodDefinition, MethodSpec
from selparity.core.options import Option
from selparity.core.registry import Registry
from selparity.methods.penalised.path_options import GRID_OPTIONS, resolve_path_settings
from selparity.methods.penalised.paths import (
    DEFAULT_SETTINGS,
    CandidatePaths,
    CoefficientPath,
    PathSettings,
    PathSolver,
    rescale_penalty_factors,
)
from selparity.methods.penalised.penalty_factors import resolve_penalty_factors
from selparity.methods.penalised.proximal_paths import ProximalSolver

if TYPE_CHECKING:
    from selparity.core.problem import Batch, Layout, Problem


@dataclass(frozen=True, eq=False)
class Penalty(ABC):
    """A penalty on standardised slopes, with its parameters set for one design.

    A subclass sets the class attributes and implements `compute_value` and `apply_proximal_step`.
    It overrides `make_solver` and `solve_path` only to replace the generic path solver.

    Attributes
    ----------
    layout
        The design's columns, and the terms that group them.
    factors
        Each column's penalty factor, rescaled to a mean of 1: 0 for no penalty, inf to exclude.
    parameters
        The values of the method's options, which include the penalty's `options`.
    settings
        The options of the path that every penalty shares.
    """

    summary: ClassVar[str]  # a noun phrase, such as "the lasso"
    reference: ClassVar[str]  # the R functions that define it
    options: ClassVar[tuple[Option, ...]] = ()
    grid_options: ClassVar[tuple[Option, ...]] = GRID_OPTIONS  # for a tuner that searches a path
    families: ClassVar[Collection[str]] = SINGLE_PREDICTOR_FAMILIES
    r_script: ClassVar[Path | None] = None  # defines solve_penalty_path
    r_packages: ClassVar[tuple[str, ...]] = ()
    is_convex: ClassVar[bool] = True
    has_grid_per_fold: ClassVar[bool] = False  # otherwise folds use the grid of all rows

    layout: Layout
    factors: Floats
    parameters: Mapping[str, Any] = field(default_factory=dict)
    settings: PathSettings = DEFAULT_SETTINGS

    @classmethod
    def from_spec(cls, spec: MethodSpec, layout: Layout) -> Self:
        """Apply a method's options to a design."""
        factors = resolve_penalty_factors(spec, layout)
        if spec.options.get("penalty_factor") or np.count_nonzero(layout.forced):  # else all are 1
            factors = rescale_penalty_factors(factors)
        return cls(layout, factors, spec.options, resolve_path_settings(spec, layout))

    @property
    def path_parameters(self) -> Mapping[str, tuple[float, ...]]:
        """The parameters tuned with lambda: a value for each path of `solve_candidate_paths`."""
        return {}

    def with_factors(self, factors: Floats) -> Self:
        return replace(self, factors=factors)

    @abstractmethod
    def compute_value(self, slopes: Floats, lambda_: float) -> float:
        """Return the penalty of the standardised `slopes`."""

    @abstractmethod
    def apply_proximal_step(self, slopes: Floats, lambda_: float, step: float) -> Floats:
        """Return the `b` that minimises `|b - slopes|^2 / 2 + step * penalty(b)`; `step <= 1`."""

    def compute_optimality_residual(
        self, slopes: Floats, gradient: Floats, lambda_: float
    ) -> Floats:
        """Return each slope's distance from stationarity; `gradient` is the mean score."""
        return np.abs(slopes - self.apply_proximal_step(slopes + gradient, lambda_, 1.0))

    def compute_lambda_max(self, gradient: Floats) -> float:
        """Return the first lambda of the grid, given the null model's gradient.

        The default is exact for a penalty whose derivative at 0 is `lambda * factors`.
        """
        is_penalised = self.factors > 0
        return float((np.abs(gradient[is_penalised]) / self.factors[is_penalised]).max(initial=0))

    def adapt_to_problem(self, problem: Problem, folds: Ints | None) -> Penalty:
        """Return the penalty to tune on `problem`; an adaptive one estimates its factors here."""
        return self

    def make_solver(self, problem: Problem, folds: Ints | None) -> PathSolver[Any]:
        """Return the solver whose training sets the `solve_` methods receive."""
        return ProximalSolver(problem, folds, self.settings)

    def solve_path(self, training: Any, lambdas: Floats) -> CoefficientPath:
        """Return the solution at each of the decreasing `lambdas`."""
        path: CoefficientPath = training.solve_path(self, lambdas)
        return path

    def solve_default_path(
        self, training: Any, problem: Problem, row_count: int
    ) -> CoefficientPath:
        """Return the path on the default grid, for a training set of `row_count` rows."""
        lambda_max = self.compute_lambda_max(training.compute_null_gradient(self.factors))
        return self.solve_path(training, self.settings.build_grid(lambda_max, row_count, problem.p))

    def solve_candidate_paths(
        self, training: Any, problem: Problem, row_count: int, lambdas: Floats | None
    ) -> CandidatePaths:
        """Return the paths among which a tuner chooses; `lambdas=None` is the default grid."""
        if lambdas is None:
            return CandidatePaths([self.solve_default_path(training, problem, row_count)])
        return CandidatePaths([self.solve_path(training, lambdas)])

    def has_approximate_paths(self, problem: Problem) -> bool:
        """Return whether `settings.is_approximate` makes this problem's paths far cheaper."""
        return False

    def estimate_deviance_curve(
        self, problem: Problem, folds: Ints
    ) -> tuple[Floats, Floats] | None:
        """Return the default grid and its approximate cross-validated deviances, if that is quick.

        With None, they come from approximate paths, one fold at a time.
        """
        return None

    def solve_batch(self, batch: Batch, lambda_: float) -> tuple[Floats, Floats] | None:
        """Return every problem's intercept and slopes at once, or None without such a fast path."""
        return None


PENALTIES: Registry[type[Penalty]] = Registry("selparity.penalties", "penalty", type)


@dataclass(frozen=True, slots=True, eq=False, kw_only=True)
class PenalisedMethod(MethodDefinition):
    """A method that chooses a point on the path of `penalty`."""

    penalty: type[Penalty]


def get_penalty_type(spec: MethodSpec) -> type[Penalty] | None:
    """Return the class of a method's penalty, or None if it has none."""
    return spec.method.penalty if isinstance(spec.method, PenalisedMethod) else None


@lru_cache(maxsize=16)  # resolving the options would be a tenth of a small fit
def make_penalty(spec: MethodSpec, layout: Layout) -> Penalty | None:
    """Return a method's penalty for a design, or None; callers must not modify it."""
    penalty_type = get_penalty_type(spec)
    return None if penalty_type is None else penalty_type.from_spec(spec, layout)
