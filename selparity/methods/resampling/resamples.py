"""Which resamples an analysis asks for, and their rows."""

from collections.abc import Iterator
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from selparity.core.arrays import Ints
from selparity.core.errors import InputError
from selparity.core.grouping import split_rows_by_code
from selparity.core.limits import MAX_RESAMPLES, check_size
from selparity.core.problem import Batch, Problem
from selparity.methods.threads import MIN_CELL_COUNT

_CHUNK_ROW_COUNT = 1 << 20
_THREADED_BATCH_CELL_COUNT = 1 << 17


@dataclass(frozen=True, slots=True)
class Resampling:
    """The arguments of the same names in `fit`; a count of 0 or None asks for nothing."""

    bootstrap: Any = None
    optimism: Any = None
    subsample: Any = None

    def __bool__(self) -> bool:
        return bool(self.bootstrap or self.optimism or self.subsample is not None)

    def validate_arguments(self, problem: Problem) -> None:
        classes = problem.response.get_classes()
        for name, count in {"bootstrap": self.bootstrap, "optimism": self.optimism}.items():
            if not count:
                continue
            is_integer = isinstance(count, Integral) and not isinstance(count, bool)
            if not is_integer or not 0 < count <= MAX_RESAMPLES:
                raise InputError(
                    f"{name} takes from 1 to {MAX_RESAMPLES:,} resamples, not {count!r}"
                )
            check_size("the bootstrap's result", int(count) * (len(classes) or 1), problem.p)
        if self.optimism and classes:
            raise InputError(f"optimism is not supported for the {problem.family.name} family")
        if self.subsample is None:
            return
        if not self.bootstrap:
            raise InputError("subsample requires bootstrap, the number of subsamples to draw")
        if not isinstance(self.subsample, Real) or not 0 < float(self.subsample) < 1:
            raise InputError(f"subsample must lie between 0 and 1, not {self.subsample!r}")
        clusters = problem.response.get_arrays().get("clusters")
        unit_count = problem.n if clusters is None else int(clusters.max()) + 1
        if not 2 <= (size := round(float(self.subsample) * unit_count)) < unit_count:
            raise InputError(
                f"subsample={self.subsample:g} draws {size} of {unit_count:,} rows or clusters; "
                "it must draw at least 2, and not all"
            )


def iter_resample_rows(
    problem: Problem, seed: int, count: int, subsample: float | None = None
) -> Iterator[Ints]:
    """Yield row indices, (resamples, rows), for a few megabytes of resamples at a time.

    They are those of `set.seed(seed); replicate(count, sample(n, replace = TRUE))`, or of
    `sample(n, round(subsample * n))`. With clusters, whole clusters are drawn in place of rows.
    """
    from selparity.rng.stream import RandomStream

    stream, clusters = RandomStream(seed), problem.response.get_arrays().get("clusters")
    members = None if clusters is None else split_rows_by_code(clusters)
    unit_count = problem.n if members is None else len(members)
    step = max(1, _CHUNK_ROW_COUNT // problem.n)
    for first in range(0, count, step):
        size = min(step, count - first)
        if subsample is None:
            units = stream.sample(unit_count, size * unit_count, replace=True).reshape(size, -1) - 1
        else:
            draws = (stream.sample(unit_count, round(subsample * unit_count)) for _ in range(size))
            units = np.array(list(draws)) - 1
        if members is None:
            yield units
        else:
            yield from (np.concatenate([members[unit] for unit in row])[None] for row in units)


def iter_resample_batches(problem: Problem, rows: Ints, seed: int) -> Iterator[Batch]:
    """Yield the resamples that `rows` picks; those of a large problem in batches for threads."""
    cell_count, step = problem.n * problem.p, len(rows)
    if cell_count >= MIN_CELL_COUNT:
        step = max(1, _THREADED_BATCH_CELL_COUNT // cell_count)
    for first in range(0, len(rows), step):
        yield from Batch.iter_resamples(problem, rows[first : first + step], seed)
