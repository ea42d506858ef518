"""Record the provenance of results, and detect conflicts with stored ones."""

import platform
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.metadata import version
from typing import Any

from selparity import __version__
from selparity.adapters.engine import Engine
from selparity.core.errors import SetupError
from selparity.runtime.hashing import hash_code
from selparity.simulation.planning.grid import format_parameter
from selparity.simulation.planning.plan import Scenario, Study
from selparity.simulation.storage.manifest import (
    PACKAGE,
    UNKNOWN,
    ArmRecord,
    Manifest,
    MethodRecord,
    ScenarioRecord,
    ScenarioSource,
    SourceHashes,
    StudyRecord,
)

_COMPUTING_LAYERS = (
    "core",
    "runtime",
    "kernels",
    "rng",
    "families",
    "io",
    "formula",
    "problems",
    "methods",
    "adapters",
    "r_scripts",
    "harness",
    "simulation",
)
# Version changes of these affect only rounding, so they do not prevent resuming.
_ROUNDING_ONLY = ("python", "numpy", "scipy", "numba")
_USER_CODE = "code"  # the key of a user's engine's hash among its versions
_BLOCK_CELLS = 1 << 22
_MAX_BLOCK_SIZE = 2_000


@dataclass(slots=True)
class StoredNames:
    """The names that have rows in a directory."""

    arms: set[tuple[str, str, str]] = field(default_factory=set)  # scenario, label, engine
    metrics: set[str] = field(default_factory=set)
    origins: dict[str, str] = field(default_factory=dict)  # by scenario

    @property
    def scenarios(self) -> set[str]:
        return set(self.origins)

    @property
    def labels(self) -> set[str]:
        return {label for _, label, _ in self.arms}

    @property
    def engines(self) -> set[str]:
        return {engine for _, _, engine in self.arms}

    @property
    def version_keys(self) -> set[str]:
        return _list_version_keys(self.arms)


def _format_method_key(label: str, engine: str) -> str:
    """Return the key in `Manifest.versions` of the packages that only one method uses."""
    return f"{label} on {engine}"


def _list_version_keys(arms: Iterable[tuple[str, str, str]]) -> set[str]:
    return {key for _, label, engine in arms for key in (engine, _format_method_key(label, engine))}


@cache
def compute_code_hash() -> str:
    paths = [path for layer in _COMPUTING_LAYERS for path in sorted((PACKAGE / layer).rglob("*"))]
    return hash_code((path for path in paths if path.suffix in (".py", ".R")), 16)


def compute_origin_hash(manifest: Manifest, scenario: str) -> str:
    """Return the hash that identifies a scenario's files as part of this study."""
    source = manifest.sources.scenarios[scenario]
    text = f"{manifest.seed} {manifest.sources.code} {source.fingerprint} {source.block}"
    return source.origin or hash_code([text], 16)


def choose_block_size(scenario: Scenario) -> int:
    return max(1, min(_MAX_BLOCK_SIZE, _BLOCK_CELLS // scenario.design.cells))


def build_manifest(study: Study) -> Manifest:
    """Return the manifest of a study that has yet to run. This sets up its engines."""
    versions = {
        "selparity": {"selparity": __version__, "code": compute_code_hash()},
        "python": {"python": platform.python_version(), "pyarrow": version("pyarrow")},
        **{name: _get_engine_versions(study, engine) for name, engine in study.engines.items()},
    }
    for scenario in study.scenarios:
        for arm in scenario.arms:
            if packages := arm.engine.get_method_versions(arm.spec, scenario.design.family.name):
                versions.setdefault(_format_method_key(*arm.key), {}).update(packages)
    sources = SourceHashes(
        code=compute_code_hash(),
        scenarios={
            scenario.id: ScenarioSource(
                fingerprint=scenario.design.compute_fingerprint(),
                parameters=scenario.design.parameters,
                block=choose_block_size(scenario),
            )
            for scenario in study.scenarios
        },
        methods={arm.label: arm.spec.text for arm in study.methods},
        metrics=study.scenarios[0].metrics.compute_fingerprints(),
    )
    return Manifest(
        seed=study.file.seed, versions=versions, study=_build_study_record(study), sources=sources
    )


def _get_engine_versions(study: Study, engine: Engine) -> dict[str, str]:
    try:
        return engine.get_versions()
    except SetupError as error:
        if any(arm.engine is engine for arm in study.methods):
            raise
        raise SetupError(f"{error} (--r-reps 0 runs the study unchecked)") from None


def build_scenario_record(scenario: Scenario) -> ScenarioRecord:
    design = scenario.design
    return ScenarioRecord(
        id=scenario.id,
        parameters=design.parameters,
        table=scenario.table,
        family=design.family.name,
        samples=design.samples,
        reps=scenario.reps,
        names=list(design.names),
        columns=scenario.columns,
        unsupported=list(scenario.unsupported),
        heavy_tailed=sorted(scenario.metrics.heavy_tailed),
        arms=[
            ArmRecord(
                label=a.label, engine=a.key[1], reps=a.reps, checked=a.checked, against=a.against
            )
            for a in scenario.arms
        ],
    )


def _build_study_record(study: Study) -> StudyRecord:
    file, base = study.file, study.base
    return StudyRecord(
        name=study.name,
        title=file.title,
        description=file.description,
        command=study.command,
        base=str(base.relative_to(PACKAGE.parent) if base.is_relative_to(PACKAGE) else base),
        reps=max(scenario.reps for scenario in study.scenarios),
        r_reps=file.r_reps,
        target_mcse=file.target_mcse,
        design=file.design,
        sweeps=list(file.sweep),
        methods=[
            MethodRecord(label=a.label, method=a.spec.text, engine=a.key[1]) for a in study.methods
        ],
        metrics=list(study.scenarios[0].metrics.names),
        report=[hook for hook in file.report if isinstance(hook, str)],
        scenarios=[build_scenario_record(scenario) for scenario in study.scenarios],
    )


def iter_conflicts(old: Manifest, new: Manifest, stored: StoredNames) -> Iterator[str]:
    """Yield each change that conflicts with the stored results, with its remedy."""
    if not stored.scenarios:
        return
    old_sources, new_sources = old.sources, new.sources
    if old.seed != new.seed:
        yield f"the seed was {old.seed} and is now {new.seed}; use that seed"
    for id_ in sorted(stored.scenarios & new_sources.scenarios.keys()):
        before, after = old_sources.scenarios[id_], new_sources.scenarios[id_]
        if before.fingerprint not in (after.fingerprint, UNKNOWN):
            change = (
                _describe_changes(before.parameters, after.parameters)
                or "its code or data has changed"
            )
            yield f"in the design of scenario {id_}, {change}; undo that"
    # Swept scenarios are named relative to the design, so a change of it can rename them all.
    renamed = stored.scenarios - new_sources.scenarios.keys()
    if renamed and (change := _describe_changes(old.study.design, new.study.design)):
        yield f"in the design, {change}; undo that"
    for label in sorted(stored.labels & new_sources.methods.keys()):
        if old_sources.methods[label] not in (new_sources.methods[label], UNKNOWN):
            change = f"was {old_sources.methods[label]} and is now {new_sources.methods[label]}"
            yield f"the method labelled {label!r} {change}; give it a new label"
    refitted_engines = _list_version_keys(_find_unverified_arms(old_sources, new_sources, stored))
    for name in sorted(stored.version_keys & old.versions.keys() & new.versions.keys()):
        versions = old.versions[name], new.versions[name]
        if name in refitted_engines:  # an upgrade may bring other R packages; refits judge those
            keys = versions[0].keys() & {_USER_CODE}
            versions = (
                {k: versions[0][k] for k in keys},
                {k: versions[1].get(k, "") for k in keys},
            )
        if change := describe_version_change(*versions):
            yield f"in the engine {name}, {change}; undo that, give it a new name"
    for name in sorted(stored.metrics & new_sources.metrics.keys()):
        if old_sources.metrics[name] not in (new_sources.metrics[name], UNKNOWN):
            yield f"the code of the metric {name} has changed; give it a new name"


def merge_manifests(old: Manifest, new: Manifest, stored: StoredNames) -> Manifest:
    """Return the new manifest, extended with the sources of all other stored results."""

    def merge_entries(
        before: dict[str, Any], after: dict[str, Any], names: set[str]
    ) -> dict[str, Any]:
        return after | {name: before[name] for name in sorted(names - after.keys())}

    old_sources, new_sources = old.sources, new.sources
    is_upgrade = bool(stored.arms) and old_sources.code != new_sources.code
    scenarios = merge_entries(old_sources.scenarios, new_sources.scenarios, stored.scenarios)
    for id_, origin_hash in stored.origins.items():
        if is_upgrade or old_sources.scenarios[id_].origin:
            block = old_sources.scenarios[id_].block or scenarios[id_].block
            scenarios[id_] = scenarios[id_].model_copy(
                update={"origin": origin_hash, "block": block}
            )
    sources = SourceHashes(
        code=new_sources.code,
        unverified_arms=_find_unverified_arms(old_sources, new_sources, stored),
        unverified_metrics=sorted(stored.metrics) if is_upgrade else old_sources.unverified_metrics,
        scenarios=scenarios,
        methods=merge_entries(old_sources.methods, new_sources.methods, stored.labels),
        metrics=merge_entries(old_sources.metrics, new_sources.metrics, stored.metrics),
    )
    versions = merge_entries(old.versions, new.versions, stored.version_keys & old.versions.keys())
    earlier = [*old.earlier_versions, *([old.versions] if is_upgrade else [])]
    return new.model_copy(
        update={"sources": sources, "versions": versions, "earlier_versions": earlier}
    )


def _find_unverified_arms(
    old: SourceHashes, new: SourceHashes, stored: StoredNames
) -> list[tuple[str, str, str]]:
    return sorted(stored.arms if old.code != new.code else stored.arms & {*old.unverified_arms})


def describe_version_change(before: Mapping[str, str], after: Mapping[str, str]) -> str:
    return _describe_changes(before, after, ignored=_ROUNDING_ONLY)


def _describe_changes(
    before: Mapping[str, Any], after: Mapping[str, Any], ignored: Sequence[str] = ()
) -> str:
    def format_entry(values: Mapping[str, Any], key: str) -> str:
        return format_parameter(values[key])[:40] if key in values else "not set"

    return " and ".join(
        f"{key} was {format_entry(before, key)} and is now {format_entry(after, key)}"
        for key in {**before, **after}
        if key not in ignored and before.get(key) != after.get(key)
    )
