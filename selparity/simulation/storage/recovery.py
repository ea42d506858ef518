"""Reconstruct a lost manifest from the replicate files and the current study."""

from pathlib import Path

from selparity.core.errors import InputError
from selparity.simulation.storage.manifest import UNKNOWN, Manifest, ScenarioSource, SourceHashes
from selparity.simulation.storage.provenance import StoredNames


def reconstruct_manifest(directory: Path, current: Manifest, stored: StoredNames) -> Manifest:
    """Return a manifest of unknown provenance, so that every stored arm must pass a refit."""
    current_arms = {(s.id, *arm.key) for s in current.study.scenarios for arm in s.arms}
    if current_arms.isdisjoint(stored.arms):
        raise InputError(
            f"{directory} has lost its manifest.json, and holds no scenario and method of this "
            "study; run the study that wrote it, or choose another --out"
        )
    sources = SourceHashes(
        code=UNKNOWN,
        scenarios={
            id_: ScenarioSource(fingerprint=UNKNOWN, parameters={}, block=0, origin=origin)
            for id_, origin in stored.origins.items()
        },
        methods=dict.fromkeys(stored.labels, UNKNOWN),
        metrics=dict.fromkeys(stored.metrics, UNKNOWN),
    )
    versions: dict[str, dict[str, str]] = {name: {} for name in stored.engines}
    versions["selparity"] = {"selparity": UNKNOWN}
    return current.model_copy(update={"sources": sources, "versions": versions})
