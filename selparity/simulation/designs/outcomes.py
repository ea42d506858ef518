"""Binary, count and survival outcomes of normal predictors, with new rows to score fits on."""

from abc import abstractmethod

import numpy as np
from pydantic import Field

from selparity.core.arrays import Floats, Ints
from selparity.core.design_matrix import DenseMatrix
from selparity.core.errors import InputError
from selparity.core.family import Family, get_family
from selparity.core.limits import check_size
from selparity.core.problem import Batch, Layout
from selparity.core.response import Response
from selparity.rng.stream import RandomStreamBatch
from selparity.simulation.designs.design import DataLocator
from selparity.simulation.designs.draw import Seeds, Truth, broadcast_rows, stack_responses
from selparity.simulation.designs.normal import FixedSlopes

# Bounds |intercept| + 10 SD of the linear predictor; above it, means and times overflow.
_MAX_PREDICTOR = 300


class _OutcomeDesign(FixedSlopes):
    """The kind is the family. The test rows are drawn after the others, from the same stream."""

    n_test: int = Field(1000, ge=2)

    @abstractmethod
    def draw_response(self, streams: RandomStreamBatch, eta: Floats) -> Floats:
        """Draw the response as a user would pass it, for linear predictors (size, rows)."""

    @property
    def family(self) -> Family:
        return get_family(self.kind)

    @property
    def truth_fields(self) -> frozenset[str]:
        return frozenset({"beta", "covariance", "test_X", "test_y"})

    @property
    def cells(self) -> int:
        return (self.n + self.n_test) * len(self.names)

    def prepare_design(self, locator: DataLocator) -> None:
        super().prepare_design(locator)
        check_size("a replicate's test rows", self.n_test, len(self.names))
        predictor_bound = abs(self.intercept) + 10 * np.sqrt(
            self.compute_signal_variance(self.slopes)
        )
        if predictor_bound > _MAX_PREDICTOR:
            raise InputError("design.beta and design.intercept are too large for a log scale")

    def sample(self, seeds: Seeds) -> tuple[Batch, Truth]:
        streams, count = RandomStreamBatch(seeds.data), len(seeds.data)
        X, y = self._draw_rows(streams, self.n)
        test_X, test_y = self._draw_rows(streams, self.n_test)
        truth = Truth(
            beta=broadcast_rows(self.slopes, count),
            intercept=broadcast_rows(self.intercept, count),
            sigma2=broadcast_rows(np.nan, count),
            covariance=broadcast_rows(self.predictor_covariance, count),
            extras={"test_X": test_X, "test_y": test_y},
        )
        return build_outcome_batch(X, y, self.family, self.layout, seeds.folds), truth

    def _draw_rows(self, streams: RandomStreamBatch, n: int) -> tuple[Floats, Floats]:
        X = self.draw_predictors(streams, n)
        return X, self.draw_response(streams, self.intercept + np.matvec(X, self.slopes))


class BinomialDesign(_OutcomeDesign):
    r_function = "draw_binomial"

    def draw_response(self, streams: RandomStreamBatch, eta: Floats) -> Floats:
        return (streams.uniform(eta.shape[1]) < 1 / (1 + np.exp(-eta))).astype(np.float64)


class PoissonDesign(_OutcomeDesign):
    r_function = "draw_poisson"

    def draw_response(self, streams: RandomStreamBatch, eta: Floats) -> Floats:
        from scipy.stats import poisson

        return np.ascontiguousarray(poisson.ppf(streams.uniform(eta.shape[1]), np.exp(eta)))


class CoxDesign(_OutcomeDesign):
    """Event times have the constant hazard exp(eta), and censoring times `censoring_rate`."""

    r_function = "draw_cox"

    censoring_rate: float = Field(0.5, ge=0)

    def draw_response(self, streams: RandomStreamBatch, eta: Floats) -> Floats:
        event = streams.exponential(eta.shape[1]) / np.exp(eta)
        with np.errstate(divide="ignore"):
            censoring = streams.exponential(eta.shape[1]) / self.censoring_rate
        return np.stack([np.minimum(event, censoring), event <= censoring], axis=-1)


def build_outcome_batch(X: Floats, y: Floats, family: Family, layout: Layout, seeds: Ints) -> Batch:
    """Return the batch for responses of shape (size, n), or (size, n, 2) for two columns."""
    if y.ndim == 2:
        response = Response(y)
    else:
        response = stack_responses([family.build_response(columns, "y") for columns in y])
    return Batch(
        design=DenseMatrix(X), response=response, family=family, layout=layout, seeds=seeds
    )
