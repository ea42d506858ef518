"""R's random stream, bit for bit: Mersenne-Twister, Inversion and Rejection, R's defaults."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from selparity.core.arrays import Floats, Ints
from selparity.core.errors import InputError
from selparity.core.seeds import check_seed
from selparity.kernels import variates
from selparity.kernels.mersenne import WORDS, fill_folds

# Above this R's `sample` changes its algorithm.
_MAX_POPULATION = 10**7
_BLOCK = 512  # normals drawn at a time, so that the buffers fit the CPU cache

Size = int | tuple[int, ...]


def draw_folds(seeds: ArrayLike, n: int, count: int) -> Ints:
    """Return `set.seed(seed); sample(rep_len(1:count, n))`, in a row for each seed."""
    seeds = np.array(seeds, np.int64)
    folds = np.empty((len(seeds), n), np.int64)
    fill_folds(seeds, count, np.empty(WORDS + 1, np.uint32), np.empty(n, np.int64), folds)
    return folds


class RandomStreamBatch:
    """A stream for each seed, drawn from together: results have a first axis, of the seeds."""

    def __init__(self, seeds: ArrayLike) -> None:
        seeds = np.array(seeds, np.int64)
        self._states = np.empty((len(seeds), WORDS + 1), np.uint32)
        variates.seed_states(seeds, self._states)

    def __len__(self) -> int:
        return len(self._states)

    def __getitem__(self, part: slice) -> "RandomStreamBatch":
        """Return a view of some streams; drawing from it advances the shared states."""
        subset = RandomStreamBatch.__new__(RandomStreamBatch)
        subset._states = self._states[part]
        return subset

    def uniform(self, size: Size) -> Floats:
        """Return R's `runif(size)`."""
        return self._draw_variates(size, variates.draw_uniforms)

    def normal(self, size: Size) -> Floats:
        """Return R's `rnorm(size)`."""
        scratch, indices = np.empty((3, 2 * _BLOCK)), np.empty(_BLOCK, np.int64)
        return self._draw_variates(size, variates.draw_normals, scratch, indices)

    def exponential(self, size: Size) -> Floats:
        """Return R's `rexp(size)`."""
        return self._draw_variates(size, variates.draw_by_rejection, variates.EXPONENTIAL, 0.0)

    def chi_square(self, size: Size, df: float) -> Floats:
        """Return R's `rchisq(size, df)`."""
        return self._draw_variates(
            size, variates.draw_by_rejection, variates.CHI_SQUARE, _validate_df(df)
        )

    def t(self, size: Size, df: float) -> Floats:
        """Return R's `rt(size, df)`; with `df` infinite, that is `rnorm(size)`."""
        if df == math.inf:
            return self.normal(size)
        return self._draw_variates(
            size, variates.draw_by_rejection, variates.STUDENT, _validate_df(df)
        )

    def _draw_variates(self, size: Size, fill: Callable[..., None], *arguments: Any) -> Floats:
        shape = tuple(size) if isinstance(size, tuple | list) else (size,)
        drawn = np.empty((len(self._states), math.prod(shape)))
        fill(self._states, drawn, *arguments)
        return drawn.reshape(len(drawn), *shape[::-1]).transpose(0, *range(len(shape), 0, -1))


class RandomStream(RandomStreamBatch):
    """The numbers that R draws after `set.seed(seed)`.

    A `size` is a count or a shape. A shape fills column by column, so `normal((n, p))` is R's
    `matrix(rnorm(n * p), n)`.

    Examples
    --------
    >>> RandomStream(1).normal(2).round(4).tolist()
    [-0.6265, 0.1836]
    """

    def __init__(self, seed: int) -> None:
        self.seed = check_seed(seed)
        super().__init__([self.seed])

    def sample(
        self, population: int | ArrayLike, size: int | None = None, replace: bool = False
    ) -> NDArray[Any]:
        """Return R's `sample(population, size, replace)`; a number m stands for 1 to m, as in R."""
        if np.ndim(population) > 0:
            items = np.asarray(population)
            return items[self.sample(len(items), size, replace) - 1]
        count = int(population)  # type: ignore[arg-type]
        drawn = np.empty(count if size is None else size, np.int64)
        if count < (min(1, len(drawn)) if replace else len(drawn)):
            raise InputError(f"cannot sample {len(drawn)} items from {count}")
        if replace:
            variates.fill_with_replacement(self._states[0], count, drawn)
        elif count > _MAX_POPULATION:
            raise InputError(f"without replacement, sample from {_MAX_POPULATION:,} at most")
        else:
            variates.fill_without_replacement(self._states[0], np.arange(count), drawn)
        drawn += 1
        return drawn

    def _draw_variates(self, size: Size, fill: Callable[..., None], *arguments: Any) -> Floats:
        drawn: Floats = super()._draw_variates(size, fill, *arguments)[0]
        return drawn


def _validate_df(df: float) -> float:
    if not 0 < df < math.inf:
        raise InputError(f"degrees of freedom must be positive and finite, not {df}")
    return float(df)
