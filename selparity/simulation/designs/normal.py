"""Correlated normal predictors, which the simulated designs share."""

import math
from abc import abstractmethod
from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import Field

from selparity.core.arrays import Floats
from selparity.core.errors import InputError
from selparity.core.limits import check_size
from selparity.core.problem import Layout
from selparity.rng.stream import RandomStreamBatch
from selparity.simulation.designs.design import DataLocator, Design

MAX_PREDICTORS = 5_000  # their covariance then takes 200 MB
_COLUMN_BLOCK = 128
_CELLS_IN_CACHE = 1 << 15


class NormalPredictors(Design):
    """A design whose rows are `matrix(rnorm(n * p), n) %*% chol(covariance)`."""

    n: int = Field(100, ge=2)
    fit_intercept: bool | None = None  # False: the fitted models have none

    @abstractmethod
    def build_covariance(self) -> Floats: ...

    @cached_property
    def predictor_covariance(self) -> Floats:
        return self.build_covariance()

    @cached_property
    def layout(self) -> Layout:
        return Layout.from_columns(
            self.names, intercept=self.family.has_intercept and self.fit_intercept is not False
        )

    @cached_property
    def _cholesky(self) -> Floats:
        return np.asarray(np.linalg.cholesky(self.predictor_covariance, upper=True), np.float64)

    @property
    def cells(self) -> int:
        return self.n * len(self.names)

    def prepare_design(self, locator: DataLocator) -> None:
        check_size("a replicate", self.n, len(self.names))
        try:
            _ = self._cholesky
        except np.linalg.LinAlgError:
            raise InputError(
                "design: the predictors' covariance is not positive definite"
            ) from None

    def draw_predictors(self, streams: RandomStreamBatch, n: int) -> Floats:
        shape = n, len(self._cholesky)
        X = np.empty((len(streams), *shape))
        step = max(1, _CELLS_IN_CACHE // math.prod(shape))
        for first in range(0, len(X), step):
            part = slice(first, first + step)
            normals = streams[part].normal(shape)
            for start in range(0, shape[1], _COLUMN_BLOCK):  # skips the factor's zeros
                stop = start + _COLUMN_BLOCK
                # A product for each replicate, so that its rounding does not depend on the batch.
                factor = self._cholesky[:stop, start:stop]
                np.matmul(normals[..., :stop], factor, out=X[part, :, start:stop])
        return X

    def compute_signal_variance(self, beta: Floats) -> Floats:
        variance: Floats = np.vecdot(beta, np.matvec(self.predictor_covariance, beta))
        return variance


class FixedSlopes(NormalPredictors):
    """Given slopes, and a covariance as a matrix or as a pattern with listed exceptions."""

    beta: list[float] = Field(min_length=1, max_length=MAX_PREDICTORS)
    p: int | None = Field(None, ge=1, le=MAX_PREDICTORS)  # pads `beta` with zeros
    intercept: float = 0.0
    covariance: list[list[float]] | None = None
    rho: float | None = Field(None, gt=-1, lt=1)
    structure: Literal["equal", "ar1"] | None = None
    correlations: list[list[float]] | None = None  # rows of i, j (from 1) and their correlation

    @property
    def names(self) -> tuple[str, ...]:
        return make_numbered_names("x", self.p or len(self.beta))

    @property
    def slopes(self) -> Floats:
        return np.pad(self.beta, (0, len(self.names) - len(self.beta)))

    def prepare_design(self, locator: DataLocator) -> None:
        if len(self.names) < len(self.beta):
            raise InputError(f"design.p is {self.p}, but design.beta has {len(self.beta)} slopes")
        if self.structure is not None and self.rho is None:
            raise InputError("design.structure needs design.rho")
        if self.covariance is not None and (self.rho, self.correlations) != (None, None):
            raise InputError("design.covariance cannot be combined with rho or correlations")
        super().prepare_design(locator)

    def build_covariance(self) -> Floats:
        p = len(self.names)
        if self.covariance is not None:
            return _validate_covariance(self.covariance, p)
        rho = self.rho or 0.0
        if self.structure == "ar1":
            matrix = rho ** np.abs(np.subtract.outer(np.arange(p), np.arange(p)))
        else:
            matrix = make_equicorrelation_matrix(p, rho)
        for entry in self.correlations or ():
            i, j = _parse_index_pair(entry, p)
            matrix[i, j] = matrix[j, i] = entry[2]
        return np.asarray(matrix, np.float64)


def make_numbered_names(prefix: str, count: int) -> tuple[str, ...]:
    return tuple(f"{prefix}{number}" for number in range(1, count + 1))


def make_equicorrelation_matrix(count: int, rho: float) -> Floats:
    matrix = np.full((count, count), float(rho))
    np.fill_diagonal(matrix, 1.0)
    return matrix


def _validate_covariance(rows: list[list[float]], p: int) -> Floats:
    if [len(row) for row in rows] != [p] * p:
        raise InputError(f"design.covariance must have {p} rows of {p} numbers, one for each slope")
    matrix = np.array(rows)
    if not np.allclose(matrix, matrix.T, rtol=1e-12, atol=0):
        raise InputError("design.covariance is not symmetric")
    return matrix


def _parse_index_pair(entry: list[float], p: int) -> tuple[int, int]:
    numbers = range(1, p + 1)
    if len(entry) == 3 and entry[0] != entry[1] and entry[0] in numbers and entry[1] in numbers:
        return int(entry[0]) - 1, int(entry[1]) - 1
    raise InputError(
        f"design.correlations: write [i, j, correlation] for two predictors from 1 to {p}, "
        f"not {entry}"
    )
