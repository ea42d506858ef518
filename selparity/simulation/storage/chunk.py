"""Some replicates of one scenario, and the Parquet file that holds them."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from selparity.simulation.planning.plan import Key
from selparity.simulation.storage.rows import FIT, KEY_COLUMNS, SCHEMA, merge_rows

_METADATA = "selparity"
# A file's checksum is in its own footer, so that one rename replaces both.
_CHECKSUM_PREFIX = b"selparity-sha256:"
_CHECKSUM_PLACEHOLDER = b"0" * 64


@dataclass(slots=True, eq=False)
class Chunk:
    scenario: str
    origin: str  # a hash of the seed, design and code behind it
    tables: dict[Key, pa.Table] = field(default_factory=dict)
    timing: dict[Key, tuple[int, float]] = field(default_factory=dict)  # fits, CPU seconds

    @classmethod
    def merge_chunks(cls, chunks: Sequence[Chunk]) -> Chunk:
        """Merge chunks; of duplicate replicates of an arm, the last is kept."""
        merged = cls(chunks[0].scenario, chunks[0].origin)
        for key in {key for chunk in chunks for key in chunk.tables}:
            merged.tables[key] = merge_rows([c.tables[key] for c in chunks if key in c.tables])
            fits, seconds = zip(*(c.timing.get(key, (0, 0.0)) for c in chunks), strict=True)
            merged.timing[key] = sum(fits), sum(seconds)
        return merged

    @classmethod
    def from_parquet(cls, source: bytes | str, columns: Sequence[str] | None = None) -> Chunk:
        """Read a file's content or path. Absent `columns` are ignored."""
        with pq.ParquetFile(
            pa.BufferReader(source) if isinstance(source, bytes) else source
        ) as file:
            header = json.loads(file.metadata.metadata[_METADATA.encode()])
            requested = set(file.schema_arrow.names if columns is None else columns)
            names = [
                name for name in file.schema_arrow.names if name in requested - set(KEY_COLUMNS)
            ]
            table = file.read(names, use_threads=False).replace_schema_metadata()
        chunk, start = cls(header["scenario"], header["origin"]), 0
        for arm in header["arms"]:
            key = arm["method"], arm["engine"]
            chunk.tables[key] = table.slice(start, arm["rows"])
            chunk.timing[key] = arm["fits"], arm["seconds"]
            start += arm["rows"]
        return chunk

    def to_parquet(self) -> bytes:
        table = self.to_table()
        arms = []
        for key in sorted(self.tables):
            fits, seconds = self.timing.get(key, (0, 0.0))
            arm = {"method": key[0], "engine": key[1], "rows": len(self.tables[key])}
            arms.append({**arm, "fits": fits, "seconds": seconds})
        header = json.dumps({"scenario": self.scenario, "origin": self.origin, "arms": arms})
        string_columns = [field.name for field in table.schema if field.type == pa.string()]
        sink = pa.BufferOutputStream()
        with pq.ParquetWriter(
            sink,
            table.schema,
            use_dictionary=[*string_columns, "rep", "seed", "truth.list.element"],
            write_statistics=[*KEY_COLUMNS, "rep"],
            dictionary_pagesize_limit=1 << 24,
            store_schema=False,
        ) as writer:
            writer.write_table(table)
            writer.add_key_value_metadata(
                {_METADATA: header, "selparity.checksum": _CHECKSUM_PREFIX + _CHECKSUM_PLACEHOLDER}
            )
        before, _, after = _split_at_checksum(sink.getvalue().to_pybytes())
        return b"".join((before, _compute_checksum(before, after), after))

    def to_table(self) -> pa.Table:
        """Return every arm's rows, with columns in an order that does not depend on history."""
        keys = sorted(self.tables)
        table = pa.concat_tables([self.tables[key] for key in keys], promote_options="default")
        fixed = [name for name in SCHEMA.names if name in table.column_names]
        others = [
            name
            for name in sorted(table.column_names, key=lambda name: (name.startswith(FIT), name))
            if name not in fixed
            and not (name.startswith(FIT) and table[name].null_count == len(table))
        ]
        arm_indices = np.repeat(np.arange(len(keys)), [len(self.tables[key]) for key in keys])
        labels, engines = zip(*keys, strict=True)
        return pa.table(
            {
                "scenario": pa.repeat(self.scenario, len(table)),
                "method": pa.array(labels).take(arm_indices),
                "engine": pa.array(engines).take(arm_indices),
                **{name: table[name] for name in fixed + others},
            }
        )


def is_intact(content: bytes) -> bool:
    before, checksum, after = _split_at_checksum(content)
    return checksum == _compute_checksum(before, after)


def _split_at_checksum(content: bytes) -> tuple[memoryview, memoryview, memoryview]:
    start = content.rfind(_CHECKSUM_PREFIX) + len(_CHECKSUM_PREFIX)
    view, stop = memoryview(content), start + len(_CHECKSUM_PLACEHOLDER)
    return view[:start], view[start:stop], view[stop:]


def _compute_checksum(before: memoryview, after: memoryview) -> bytes:
    digest = hashlib.sha256(before)
    digest.update(after)
    return digest.hexdigest().encode()
