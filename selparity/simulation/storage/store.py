"""A results directory: a manifest, and a Parquet file for each block of a scenario's replicates.

Every write replaces one whole file by renaming, so a fault at any moment loses nothing stored.
"""

from __future__ import annotations

import hashlib
import itertools
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import pyarrow.parquet as pq
from filelock import FileLock, Timeout

from selparity.core.errors import InputError, SetupError
from selparity.runtime.files import TEMPORARY_PREFIX, replace_file
from selparity.simulation.storage.chunk import Chunk, is_intact
from selparity.simulation.storage.manifest import (
    MANIFEST,
    MANIFEST_BACKUP,
    REPLICATES,
    Manifest,
    ManifestLostError,
    read_json,
    read_manifest,
)
from selparity.simulation.storage.provenance import (
    StoredNames,
    compute_origin_hash,
    iter_conflicts,
    merge_manifests,
)
from selparity.simulation.storage.recovery import reconstruct_manifest
from selparity.simulation.storage.rows import get_metric_name, is_reserved

DAMAGED = "damaged"
_LOCK = ".lock"
_IGNORED_NAMES = (_LOCK, ".DS_Store")


class ResultStore:
    def __init__(self, directory: Path, manifest: Manifest) -> None:
        self.directory = directory
        self.manifest = manifest
        self.damaged: list[Path] = []
        self.is_recovered = False  # whether the manifest was reconstructed from the replicates

    @classmethod
    def open_for_study(cls, directory: Path, manifest: Manifest) -> ResultStore:
        """Open a store without writing; raise if the study conflicts with its results."""
        previous = _read_previous_manifest(directory)
        store = cls(directory, previous or manifest)
        stored = store.scan_blocks(check_origins=previous is not None)
        if previous is None:
            if not stored.arms:
                _require_empty(directory)
                return store
            store.manifest = reconstruct_manifest(directory, manifest, stored)
            store.is_recovered = True
        for conflict in iter_conflicts(store.manifest, manifest, stored):
            raise InputError(
                f"cannot add to the results in {directory}: {conflict}, or choose another --out"
            )
        store.manifest = merge_manifests(store.manifest, manifest, stored)
        if store.is_recovered:
            store.scan_blocks()
        return store

    def scan_blocks(self, *, check_origins: bool = True) -> StoredNames:
        """Verify checksums, record the damaged files, and return the names in the others."""
        stored, self.damaged = StoredNames(), []
        for path in sorted((self.directory / REPLICATES).glob("[!._]*.parquet")):
            content = path.read_bytes()
            if not is_intact(content):
                self.damaged.append(path)
                continue
            chunk = Chunk.from_parquet(content, ["rep"])
            metrics = {get_metric_name(n) for n in pq.read_schema(path).names if not is_reserved(n)}
            if check_origins and not self._matches_manifest(path, chunk, metrics):
                raise InputError(f"{path} belongs to other results; move it out of the directory")
            stored.origins[chunk.scenario] = chunk.origin
            stored.arms.update((chunk.scenario, *key) for key in chunk.tables)
            stored.metrics |= metrics
        self.damaged = [path for path in self.damaged if self._has_block_name(path)]
        return stored

    def get_block_size(self, scenario: str) -> int:
        return self.manifest.sources.scenarios[scenario].block

    def get_block_path(self, scenario: str, rep: int) -> Path:
        """Return the file for a replicate; it is named after the first of its block."""
        first = rep - (rep - 1) % self.get_block_size(scenario)
        return self.directory / REPLICATES / f"{_hash_scenario_id(scenario)}-{first:08d}.parquet"

    def list_blocks(self, scenario: str) -> list[Path]:
        paths = (self.directory / REPLICATES).glob(
            f"{_hash_scenario_id(scenario)}-{'[0-9]' * 8}.parquet"
        )
        return sorted(path for path in paths if path not in self.damaged)

    def read_block(
        self, scenario: str, rep: int, columns: Sequence[str] | None = None
    ) -> Chunk | None:
        """Return the block that holds a replicate, after `scan_blocks` has verified the files."""
        path = self.get_block_path(scenario, rep)
        if path in self.damaged or not path.exists():
            return None
        return Chunk.from_parquet(str(path), columns)

    def iter_blocks(
        self, scenario: str, reps: int, columns: Sequence[str] | None = None
    ) -> Iterator[Chunk]:
        for first in range(1, reps + 1, self.get_block_size(scenario)):
            if chunk := self.read_block(scenario, first, columns):
                yield chunk

    def start_run(self) -> None:
        """Quarantine damaged files, so that they are recomputed, and save the manifest."""
        with translate_write_errors(self.directory):
            while self.damaged:
                self._quarantine_file(self.damaged.pop())
            self.save_manifest()
            (self.directory / REPLICATES).mkdir(exist_ok=True)

    def save_manifest(self) -> None:
        content = (self.manifest.model_dump_json(indent=1) + "\n").encode()
        for path in (self.directory / MANIFEST, self.directory / MANIFEST_BACKUP):
            with translate_write_errors(path):
                if path.exists() and read_json(path) is None:
                    self._quarantine_file(path)
                replace_file(path, content)

    def append_rows(self, scenario: str, rep: int, contents: Sequence[bytes]) -> None:
        """Add Parquet files' rows to the block that holds a replicate."""
        old = self.read_block(scenario, rep)
        if old or len(contents) > 1:
            chunks = [*filter(None, [old]), *map(Chunk.from_parquet, contents)]
            contents = [Chunk.merge_chunks(chunks).to_parquet()]
        with translate_write_errors(path := self.get_block_path(scenario, rep)):
            replace_file(path, contents[0])

    def _quarantine_file(self, path: Path) -> None:
        """Keep a damaged file under a new name: nothing proves that selparity wrote its bytes."""
        (directory := self.directory / DAMAGED).mkdir(exist_ok=True)
        targets = (directory / f"{path.name}.{number}" for number in itertools.count(1))
        path.rename(next(target for target in targets if not target.exists()))

    def _matches_manifest(self, path: Path, chunk: Chunk, metrics: set[str]) -> bool:
        sources = self.manifest.sources
        return (
            chunk.scenario in sources.scenarios
            and chunk.origin == compute_origin_hash(self.manifest, chunk.scenario)
            and metrics <= sources.metrics.keys()
            and all(
                label in sources.methods
                and engine in self.manifest.versions
                and (
                    not self.get_block_size(chunk.scenario)  # unknown since the manifest was lost
                    or path == self.get_block_path(chunk.scenario, rows["rep"][0].as_py())
                )
                for (label, engine), rows in chunk.tables.items()
            )
        )

    def _has_block_name(self, path: Path) -> bool:
        stem, _, first = path.stem.partition("-")
        return first.isdigit() and stem in map(_hash_scenario_id, self.manifest.sources.scenarios)


@contextmanager
def lock_directory(directory: Path) -> Iterator[None]:
    """Lock `directory` exclusively. The OS releases the lock if this process is killed."""
    if _read_previous_manifest(directory) is None and not _has_replicates(directory):
        _require_empty(directory)
    lock_path = directory / _LOCK
    if lock_path.is_symlink() or (lock_path.is_file() and lock_path.stat().st_size):
        raise InputError(f"{lock_path} is not selparity's lock file; move it out of {directory}")
    lock = FileLock(lock_path, blocking=False)
    try:
        directory.mkdir(parents=True, exist_ok=True)
        lock.acquire()
    except Timeout:
        raise InputError(
            f"{directory} is in use by another run; wait for that, or choose another --out"
        ) from None
    except OSError as error:
        raise InputError(f"cannot write to {directory}: {error.strerror}") from None
    try:
        yield
    finally:
        lock.release()


@contextmanager
def translate_write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise SetupError(
            f"cannot write {path}: {error.strerror or error}; the replicates stored so far are "
            "safe, and the same command resumes from them"
        ) from None


def _read_previous_manifest(directory: Path) -> Manifest | None:
    try:
        return read_manifest(directory)
    except ManifestLostError:
        return None


def _has_replicates(directory: Path) -> bool:
    return any(is_intact(path.read_bytes()) for path in (directory / REPLICATES).glob("*.parquet"))


def _hash_scenario_id(scenario: str) -> str:
    return hashlib.sha256(scenario.encode()).hexdigest()[:12]


def _require_empty(directory: Path) -> None:
    if not directory.exists():
        return
    if not directory.is_dir():
        raise InputError(f"{directory} is a file; --out needs a directory")
    for path in sorted(directory.iterdir()):
        if path.name not in _IGNORED_NAMES and not path.name.startswith(TEMPORARY_PREFIX):
            raise InputError(
                f"{directory} holds other files, such as {path.name}; choose a new or empty --out"
            )
