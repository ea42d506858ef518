"""The types that penalties, path solvers and tuners exchange."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple, Protocol, TypeVar

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.core.family import Family
from selparity.core.fits import Status
from selparity.core.path_stop_rule import MIN_POINT_COUNT, NEVER, PathStopRule

_LIMIT_TOLERANCE = 1e-14
_MIN_COMPRESSED_SIZE = 400_000


class FitRefusedError(Exception):
    """One problem has no fit; `status` and `message` give the reason."""

    def __init__(self, status: Status, message: str = "") -> None:
        super().__init__(message)
        self.status, self.message = status, message


@dataclass(frozen=True, slots=True, eq=False)
class PathSettings:
    """The options of a path that do not depend on the penalty. Every path solver receives them."""

    lambdas: Floats | None = None  # decreasing; replaces the default grid
    lambda_count: int = 100
    lambda_min_ratio: float | None = None  # None: 1e-2 with fewer rows than columns, else 1e-4
    standardize: bool = True  # False penalises the slopes on the data's scale
    lower_limits: Floats | None = None  # of the slopes, on the data's scale; both or neither
    upper_limits: Floats | None = None
    max_df: int | None = None  # the default path ends at the first point with more slopes
    min_lambda: float = 0.0  # the default path ends at the first lambda that does not exceed it
    is_approximate: bool = False  # a solver may return fits that serve only to rule lambdas out

    @property
    def has_limits(self) -> bool:
        return self.lower_limits is not None

    @property
    def has_zero_limit(self) -> bool:
        return self.has_limits and not (np.all(self.lower_limits) and np.all(self.upper_limits))

    def get_limits(self, column_count: int) -> tuple[Floats, Floats]:
        """Return the lower and upper limits, which are infinite if there are none."""
        if self.lower_limits is None or self.upper_limits is None:
            return np.full(column_count, -np.inf), np.full(column_count, np.inf)
        return self.lower_limits, self.upper_limits

    def snap_to_limits(self, slopes: Floats) -> None:
        """Remove, in place, the rounding that rescaling adds to a slope at its limit."""
        if self.has_limits:
            lower, upper = self.get_limits(slopes.shape[-1])
            np.copyto(slopes, lower, where=slopes < lower * (1 - _LIMIT_TOLERANCE))
            np.copyto(slopes, upper, where=slopes > upper * (1 - _LIMIT_TOLERANCE))

    def get_stop_rule(self, family: Family) -> PathStopRule:
        """Return the rule that ends the default path."""
        rule = NEVER if self.is_approximate else family.path_stop_rule
        # A limit of 0 can keep the fit constant over several lambdas, so glmnet ignores the gain.
        if self.has_zero_limit:
            rule = rule._replace(min_gain=-np.inf, is_relative=False)
        return rule if self.max_df is None else rule._replace(max_df=self.max_df)

    def truncate_path(self, path: "CoefficientPath") -> "CoefficientPath":
        """Return the default path up to the point at which `max_df` ends it."""
        if self.max_df is None:
            return path
        is_last = count_nonzero_columns(path.slopes) > self.max_df
        is_last[: MIN_POINT_COUNT - 1], is_last[-1] = False, True
        return CoefficientPath(*(part[: is_last.argmax() + 1] for part in path))

    def build_grid(self, lambda_max: float, row_count: int, column_count: int) -> Floats:
        """Return the default grid, which decreases geometrically from `lambda_max`."""
        if not lambda_max > 0:
            raise FitRefusedError(
                Status.NO_VARYING_COLUMN, "no penalised predictor varies with the response"
            )
        ratio = self.lambda_min_ratio or (1e-2 if row_count < column_count else 1e-4)
        grid = lambda_max * _build_unit_grid(ratio, self.lambda_count)
        return grid[: np.count_nonzero(grid > self.min_lambda) + 1] if self.min_lambda else grid


DEFAULT_SETTINGS = PathSettings()


class CoefficientPath(NamedTuple):
    """On a sparse or very wide design, `slopes` may be a `csr_array`."""

    lambdas: Floats  # decreasing
    intercepts: Floats  # (lambdas,) or (lambdas, classes)
    slopes: Floats  # with a last axis of columns, on the data's scale
    explained: Floats  # the fraction of the null deviance; NaN if the solver does not compute it

    def get_slopes(self, index: int) -> Floats:
        """Return a dense copy of one point's slopes."""
        return np.array(_densify(self.slopes[index : index + 1])[0])

    def compress_slopes(self) -> "CoefficientPath":
        """Return the path with CSR slopes if they are many and nearly all 0."""
        if self.slopes.size < _MIN_COMPRESSED_SIZE or len(self.slopes) == 1:
            return self
        from scipy.sparse import csr_array

        points, columns = np.divmod(np.flatnonzero(self.slopes != 0), self.slopes.shape[1])
        if len(points) > self.slopes.size // 20:
            return self
        entries = self.slopes[points, columns], (points, columns)
        return self._replace(slopes=csr_array(entries, self.slopes.shape))

    def densify_slopes(self) -> "CoefficientPath":
        return self._replace(slopes=_densify(self.slopes))


class CandidatePaths(NamedTuple):
    """Paths on one grid, among which a tuner chooses. Most penalties have a single path."""

    paths: list[CoefficientPath]
    notes: int = 0  # `Note` flags


class TrainingSet(Protocol):
    """The rows outside one fold, standardised by their own moments."""

    def compute_held_out_loss(
        self, intercepts: Floats, slopes: Floats, by_row: bool
    ) -> tuple[Floats, Floats]:
        """Return each fit's loss on the fold, as a mean or by row, and the losses' weights."""


class ElasticNetTrainingSet(TrainingSet, Protocol):
    """In `factors`, 0 leaves a column unpenalised and inf excludes it."""

    def compute_lambda_max(self, factors: Floats) -> float:
        """Return the smallest lambda at which the lasso keeps every penalised slope at 0."""

    def solve_path(
        self, alpha: float, factors: Floats, lambdas: Floats, stop_early: bool
    ) -> CoefficientPath:
        """Return the optimum at each lambda; with `stop_early`, only until glmnet would stop."""


Training_co = TypeVar("Training_co", bound=TrainingSet, covariant=True)


class PathSolver(Protocol[Training_co]):
    """One problem with its folds, and the state that their training sets share."""

    def get_training_set(self, fold: int) -> Training_co:
        """Return the rows outside `fold`, or all rows for fold 0."""


def count_nonzero_columns(slopes: Floats) -> Ints:
    """Return glmnet's `df` at each point of a path: the columns with a slope in any class."""
    counts: Ints = (slopes.any(axis=1) if slopes.ndim == 3 else slopes != 0).sum(axis=1)
    return counts


def rescale_penalty_factors(factors: Floats) -> Floats:
    """Scale penalty factors to a mean of 1, as glmnet does; an excluded column counts as 1."""
    total = np.where(factors == np.inf, 1.0, factors).sum()
    return factors * (len(factors) / total) if total > 0 else factors


def _densify(slopes: Any) -> Floats:
    dense: Floats = slopes if isinstance(slopes, np.ndarray) else slopes.toarray()
    return dense


@lru_cache(maxsize=16)
def _build_unit_grid(ratio: float, count: int) -> Floats:
    return ratio ** (np.arange(count) / max(count - 1, 1))
