"""A batch, with the intermediate results that its methods share."""

import time
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

from selparity.core.arrays import Floats, Ints
from selparity.core.problem import Batch
from selparity.kernels.reduction import ReducedFactors, reduce_batch
from selparity.methods.resampling.folds import assign_folds, find_copy_groups

Value = TypeVar("Value")


class Workspace:
    """The first argument of a native fit: `batch`, and a cache of values computed from it."""

    def __init__(self, batch: Batch, *, timed: bool = False) -> None:
        self.batch = batch
        self.weights: Floats = np.empty((len(batch), 0)) if batch.weights is None else batch.weights
        self.seconds: dict[Hashable, float] = {}  # CPU time per key, excluding nested keys
        self.used: set[Hashable] = set()
        self._values: dict[Hashable, Any] = {}
        self._nested_keys: dict[Hashable, set[Hashable]] = {}
        self._is_timed = timed

    def get_shared(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        """Return a value that is computed once for the batch; callers must not modify it."""
        if key not in self._values:
            self._values[key] = (
                self._compute_with_timing(key, compute) if self._is_timed else compute()
            )
        if self._is_timed:
            self.used |= {key, *self._nested_keys[key]}
        value: Value = self._values[key]
        return value

    def _compute_with_timing(self, key: Hashable, compute: Callable[[], Value]) -> Value:
        outer_keys, self.used = self.used, set()
        start = self.get_unshared_time()
        value = compute()
        self.seconds[key] = self.get_unshared_time() - start
        self._nested_keys[key], self.used = self.used, outer_keys
        return value

    def get_unshared_time(self) -> float:
        """Return the CPU time of the process, excluding that spent on shared values."""
        return time.process_time() - sum(self.seconds.values())

    def get_folds(self, count: int | str, *, drawn: bool = False) -> Ints:
        """Return fold numbers (size, n) from 1: the user's own, unless `drawn` or "loo"."""
        return self.get_shared(
            ("folds", count, drawn), lambda: assign_folds(self.batch, count, drawn=drawn)
        )

    @property
    def copy_groups(self) -> Ints | None:
        """For each row, the number of its group of copies; None if the batch has no copies."""
        return self.get_shared("copy_groups", lambda: find_copy_groups(self.batch))

    @property
    def response(self) -> Floats:
        """y minus the offset, for a least-squares family."""
        y, offset = self.batch.y, self.batch.offset
        return y if offset is None else self.get_shared("response", lambda: y - offset)

    @property
    def reduced(self) -> ReducedFactors:
        return self.get_shared("reduced", self._compute_reduced_factors)

    def _compute_reduced_factors(self) -> ReducedFactors:
        return reduce_batch(
            self.batch.design.to_dense(), self.response, self.weights, self.batch.layout.intercept
        )
