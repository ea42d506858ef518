"""A batch of replicates, with the true parameters of each."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from selparity.core.arrays import Flags, Floats, Ints
from selparity.core.problem import Batch
from selparity.core.response import Response

if TYPE_CHECKING:
    from selparity.simulation.designs.design import Design


@dataclass(frozen=True, slots=True, eq=False)
class Truth:
    """Arrays with a row per replicate; NaN marks an unknown value."""

    beta: Floats
    intercept: Floats
    sigma2: Floats  # the noise's variance; infinite if it has none
    covariance: Floats | None = None  # of the predictors; it may be one row, broadcast
    extras: dict[str, NDArray[Any]] = field(default_factory=dict)

    def take(self, index: int | slice | Ints | Flags) -> Truth:
        """Select replicates; an int `index` drops the first axis."""
        covariance = self.covariance
        if covariance is not None and (isinstance(index, int) or covariance.strides[0]):
            covariance = covariance[index]
        elif covariance is not None:
            covariance = broadcast_rows(covariance[0], len(self.intercept[index]))
        extras = {name: values[index] for name, values in self.extras.items()}
        return Truth(
            self.beta[index], self.intercept[index], self.sigma2[index], covariance, extras
        )


@dataclass(frozen=True, slots=True, eq=False)
class Seeds:
    """The arguments of `set.seed` for each replicate's coefficients, data and folds."""

    model: Ints
    data: Ints
    folds: Ints


@dataclass(frozen=True, slots=True, eq=False)
class Draw:
    design: Design
    batch: Batch  # its seeds are those of the folds
    truth: Truth
    reps: Ints
    seeds: Ints  # of the data
    model_seeds: Ints
    metric_cache: dict[str, Any] | None = None  # shared by the metrics of one `Fits`

    def __len__(self) -> int:
        return len(self.reps)

    def take(self, index: slice | Ints | Flags) -> Draw:
        return replace(
            self,
            batch=self.batch.take(index),
            truth=self.truth.take(index),
            reps=self.reps[index],
            seeds=self.seeds[index],
            model_seeds=self.model_seeds[index],
            metric_cache=None,
        )


def stack_responses(responses: Sequence[Response]) -> Response:
    """Return the response of a batch, given that of each problem."""
    arrays = [response.get_arrays() for response in responses]
    stacked = {name: np.stack([fields[name] for fields in arrays]) for name in arrays[0]}
    return replace(responses[0], **stacked)


def broadcast_rows(values: Any, count: int) -> Floats:
    """Return `values` in each of `count` rows, without copying them."""
    return np.broadcast_to(np.asarray(values, np.float64), (count, *np.shape(values)))
