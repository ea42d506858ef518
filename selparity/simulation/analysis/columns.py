"""Read a scenario's stored replicates, up to each arm's `reps`, in bounded memory."""

from collections.abc import Iterator, Sequence

import numpy as np
import pyarrow as pa

from selparity.core.arrays import Floats
from selparity.simulation.planning.plan import Key
from selparity.simulation.storage import rows
from selparity.simulation.storage.chunk import Chunk
from selparity.simulation.storage.manifest import ArmRecord, ScenarioRecord
from selparity.simulation.storage.store import ResultStore

ByArm = dict[Key, Floats]

_MAX_CACHED_VALUES = 40_000_000  # 320 MB


def read_rows(
    store: ResultStore, scenario: ScenarioRecord, columns: Sequence[str] | None
) -> Iterator[tuple[ArmRecord, pa.Table, Chunk]]:
    """Yield each arm's rows a block at a time, with the block."""
    requested = None if columns is None else ["rep", *columns]
    for chunk in store.iter_blocks(scenario.id, scenario.reps, requested):
        for arm in scenario.arms:
            if (table := chunk.tables.get(arm.key)) is not None:
                count = np.searchsorted(rows.get_replicate_numbers(table), arm.reps, side="right")
                if count:
                    yield arm, table.slice(0, count), chunk


class ColumnCache:
    """A size-limited cache of numeric columns."""

    def __init__(self, store: ResultStore) -> None:
        self._store = store
        self._cache: dict[tuple[str, str], ByArm] = {}
        self._sizes: dict[str, int] = {}  # of a column, by scenario

    def read_column(
        self, scenario: ScenarioRecord, column: str, prefetch: Sequence[str] = ()
    ) -> ByArm:
        """Return one value per replicate, NaN where there is none.

        The `prefetch` columns are read in the same pass, up to the cache's capacity.
        """
        if (scenario.id, column) not in self._cache:
            size = self._sizes[scenario.id] = sum(arm.reps for arm in scenario.arms)
            group = [column, *prefetch][: max(1, _MAX_CACHED_VALUES // size)]
            total = size * len(group) + sum(self._sizes[id_] for id_, _ in self._cache)
            for oldest in list(self._cache):
                if total > _MAX_CACHED_VALUES:
                    total -= self._sizes[oldest[0]]
                    del self._cache[oldest]
            self._load_columns(scenario, group)
        return self._cache[scenario.id, column]

    def _load_columns(self, scenario: ScenarioRecord, columns: Sequence[str]) -> None:
        values = {c: {arm.key: np.full(arm.reps, np.nan) for arm in scenario.arms} for c in columns}
        for arm, table, _ in read_rows(self._store, scenario, columns):
            indices = rows.get_replicate_numbers(table) - 1
            for column in values.keys() & table.column_names:
                values[column][arm.key][indices] = table[column].to_numpy()
        self._cache |= {(scenario.id, column): values[column] for column in columns}
