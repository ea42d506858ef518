"""A response that is linear in normal predictors, plus noise."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Literal

import numpy as np
from pydantic import Field

from selparity.core.arrays import Floats
from selparity.core.design_matrix import DenseMatrix
from selparity.core.errors import InputError
from selparity.core.limits import check_size
from selparity.core.problem import Batch
from selparity.core.response import Response
from selparity.rng.stream import RandomStreamBatch
from selparity.simulation.designs.design import DataLocator
from selparity.simulation.designs.draw import Seeds, Truth, broadcast_rows
from selparity.simulation.designs.normal import NormalPredictors

# Below this df, t variates frequently overflow.
_MIN_DF = 0.1

# Each has mean 0 and variance 1.
_ERROR_SAMPLERS: dict[str, Callable[[RandomStreamBatch, int], Floats]] = {
    "uniform": lambda streams, n: math.sqrt(12) * (streams.uniform(n) - 0.5),
    "laplace": lambda streams, n: (streams.exponential(n) - streams.exponential(n)) / math.sqrt(2),
    "exponential": lambda streams, n: streams.exponential(n) - 1,
    "lognormal": lambda streams, n: (
        (np.exp(streams.normal(n)) - math.exp(0.5)) / math.sqrt(math.e * (math.e - 1))
    ),
}


class LinearResponse(NormalPredictors):
    """The noise is a scale times a standard variate: t with `df`, or one of `errors`."""

    df: float = Field(math.inf, ge=_MIN_DF, allow_inf_nan=True)
    errors: Literal["normal", "t", "uniform", "laplace", "exponential", "lognormal"] | None = None
    n_validation: int | None = Field(None, ge=2)  # drawn after the training rows

    @property
    def cells(self) -> int:
        return (self.n + (self.n_validation or 0)) * len(self.names)

    @property
    def heavy_tailed(self) -> bool:
        return self.df <= 2

    def prepare_design(self, locator: DataLocator) -> None:
        if self.errors == "t" and "df" not in self.model_fields_set:
            raise InputError('design.errors = "t" needs design.df')
        if self.errors not in (None, "t") and self.df < math.inf:
            raise InputError(f"design.df belongs to t errors, not to {self.errors} ones")
        check_size("the validation rows", self.n_validation or 0, len(self.names))
        super().prepare_design(locator)

    def sample_linear(
        self, seeds: Seeds, intercept: float, beta: Floats, squared_scale: Floats
    ) -> tuple[Batch, Truth]:
        streams = RandomStreamBatch(seeds.data)

        def draw_rows(n: int) -> Batch:
            X = self.draw_predictors(streams, n)
            noise = np.sqrt(squared_scale)[:, None] * self._draw_noise(streams, n)
            response = Response(intercept + np.matvec(X, beta) + noise)
            return Batch(
                design=DenseMatrix(X), response=response, layout=self.layout, seeds=seeds.folds
            )

        batch = draw_rows(self.n)
        if self.n_validation:
            batch = replace(batch, holdout=draw_rows(self.n_validation))
        truth = Truth(
            beta=beta,
            intercept=broadcast_rows(intercept, len(batch)),
            sigma2=squared_scale * (math.inf if self.heavy_tailed else 1 / (1 - 2 / self.df)),
            covariance=broadcast_rows(self.predictor_covariance, len(batch)),
        )
        return batch, truth

    def _draw_noise(self, streams: RandomStreamBatch, n: int) -> Floats:
        if self.errors in _ERROR_SAMPLERS:
            return _ERROR_SAMPLERS[self.errors](streams, n)
        return streams.t(n, self.df)
