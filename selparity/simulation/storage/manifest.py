"""`manifest.json`: the study as it was last run, and what its stored replicates came from."""

from __future__ import annotations

import json
import math
import os
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, PlainSerializer, ValidationError

from selparity.core.errors import InputError

MANIFEST = "manifest.json"
MANIFEST_BACKUP = ".manifest-backup.json"
REPLICATES = "replicates"
UNKNOWN = "unknown"  # a version or hash that was lost with a manifest
FORMAT = "selparity-study"
FORMAT_VERSION = 1
PACKAGE = Path(__file__).resolve().parents[2]


def as_json(value: Any) -> Any:
    """Convert a parameter to JSON types; non-finite numbers and functions become strings."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_json(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else str(value)
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    return f"<{getattr(value, '__name__', type(value).__name__)}>"


def _restore_infinities(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _restore_infinities(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_restore_infinities(item) for item in value]
    return float(value) if value in ("inf", "-inf") else value


Parameters = Annotated[
    dict[str, Any],
    BeforeValidator(lambda v: _restore_infinities(as_json(v))),
    PlainSerializer(as_json),
]


class MethodRecord(BaseModel):
    label: str
    method: str
    engine: str


class ArmRecord(BaseModel):
    label: str
    engine: str
    reps: int
    checked: int
    against: str

    @property
    def key(self) -> tuple[str, str]:
        return self.label, self.engine


class ScenarioRecord(BaseModel):
    id: str
    parameters: Parameters
    table: Parameters
    family: str
    samples: int
    reps: int
    names: list[str]
    columns: list[str]  # of the metrics
    heavy_tailed: list[str]
    arms: list[ArmRecord]
    unsupported: list[tuple[str, str]] = []  # labels, each with an engine that cannot fit it


class StudyRecord(BaseModel):
    name: str
    title: str
    description: str
    command: str
    base: str  # the study file's directory
    relative_base: str | None = None  # the same, relative to the output directory
    reps: int
    r_reps: int | Literal["all"]
    target_mcse: dict[str, float]
    design: Parameters
    sweeps: list[Parameters]
    methods: list[MethodRecord]
    metrics: list[str]
    report: list[str]
    scenarios: list[ScenarioRecord]

    @property
    def home(self) -> Path:
        """A bundled study's `base` is relative, so that any installation can find its code."""
        return PACKAGE.parent / self.base


class ScenarioSource(BaseModel):
    fingerprint: str
    parameters: Parameters
    block: int  # replicates to a file
    origin: str | None = None  # the origin hash in its files, if an earlier version wrote them


class SourceHashes(BaseModel):
    """Covers all that is stored, including scenarios and methods removed from the study."""

    code: str
    scenarios: dict[str, ScenarioSource]
    methods: dict[str, str]
    metrics: dict[str, str]
    # Stored by other code, and not yet refitted by this. An arm is a scenario, label and engine.
    unverified_arms: list[tuple[str, str, str]] = []
    unverified_metrics: list[str] = []


class Manifest(BaseModel):
    format: str = FORMAT
    format_version: int = FORMAT_VERSION
    complete: bool = False
    seed: int
    versions: dict[str, dict[str, str]]
    earlier_versions: list[dict[str, dict[str, str]]] = []  # `versions` before each upgrade
    study: StudyRecord
    sources: SourceHashes


class ManifestLostError(InputError):
    """Neither the manifest nor its backup is valid JSON."""


def read_json(path: Path) -> Any:
    """Return a file's content, or None if it is missing or is not JSON."""
    try:
        return json.loads(path.read_bytes())
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None


def read_manifest(directory: Path) -> Manifest:
    """Return the manifest, or its backup if the manifest is missing or truncated."""
    if (content := read_json(path := directory / MANIFEST)) is None:
        content = read_json(directory / MANIFEST_BACKUP)
    if content is None and any((directory / REPLICATES).glob("*.parquet")):
        raise ManifestLostError(
            f"{path} is missing or damaged; to recover it, "
            f"run the study again with --out {directory}"
        )
    if content is None and not path.exists():
        raise ManifestLostError(f"{directory} holds no study: it has no {MANIFEST}")
    if not isinstance(content, dict) or content.get("format") != FORMAT:
        raise InputError(f"{path} is damaged, or is not selparity's; use another directory")
    if (version := content.get("format_version")) != FORMAT_VERSION:
        raise InputError(
            f"{directory} has results in format {version}, but this selparity reads format "
            f"{FORMAT_VERSION}; use the version of selparity that wrote them"
        )
    try:
        return Manifest.model_validate(content)
    except ValidationError as error:
        location = ".".join(map(str, error.errors()[0]["loc"]))
        raise InputError(f"{path} is damaged at {location}; use another directory") from None
