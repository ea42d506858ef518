"""From a study file to its scenarios and arms, within the limits on a study's size."""

import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from selparity.adapters.engine import Engine, get_engine
from selparity.adapters.python import engine as python_engine
from selparity.adapters.r.datasets import load_dataset
from selparity.adapters.r.factory import create_r_engine
from selparity.core.errors import InputError, make_unknown_name_error
from selparity.core.method import MethodSpec
from selparity.methods.catalogue import parse_method, require_family
from selparity.simulation.designs import Design, make_design
from selparity.simulation.metrics import make_metrics
from selparity.simulation.planning.grid import expand_grid, format_point_id
from selparity.simulation.planning.plan import Arm, Key, Scenario, Study
from selparity.simulation.planning.study_file import MethodEntry, ScenarioEntry, StudyFile
from selparity.simulation.storage.rows import is_reserved

MAX_SCENARIOS = 10_000
MAX_METHODS = 500
MAX_SUMMARY_ROWS = 500_000
MAX_SCENARIO_FITS = 50_000_000  # one metric of one scenario is summarised in memory
MAX_FITS = 2_000_000_000
_DEFAULT_MAX_REPS = 1_000_000


@dataclass(frozen=True, slots=True, eq=False)
class _ResolvedMethod:
    location: str
    entry: MethodEntry
    label: str
    spec: MethodSpec
    engines: list[Engine]
    against: Engine


def resolve_study(file: StudyFile, name: str, base: Path, command: str) -> Study:
    if file.reps is None:
        if not file.target_mcse:
            raise InputError("reps is missing: give it, or a target_mcse")
        file = file.model_copy(update={"reps": _DEFAULT_MAX_REPS})
    entries = _expand_scenario_entries(file)
    methods = list(_resolve_methods(file, base, [entry.id for entry in entries]))
    scenarios = tuple(
        _enforce_limits(_build_scenario(file, entry, methods, base) for entry in entries)
    )
    for metric in file.target_mcse:
        if metric not in (names := scenarios[0].metrics.names):
            raise InputError(f"target_mcse: {make_unknown_name_error('metric', metric, names)}")
    used = {arm.key: arm for scenario in scenarios for arm in scenario.arms}
    keys = dict.fromkeys((m.label, engine.name) for m in methods for engine in m.engines)
    requested = tuple(used[key] for key in keys if key in used)
    return Study(name, file, base, command, scenarios, requested)


@contextmanager
def prefix_errors(location: str) -> Iterator[None]:
    """Prefix the message of an InputError with its `location` in the study."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{location}: {error}" if location else str(error)) from None


def _expand_scenario_entries(file: StudyFile) -> list[ScenarioEntry]:
    count = len(file.scenario) + sum(math.prod(map(len, grid.values())) for grid in file.sweep)
    if count > MAX_SCENARIOS:
        raise InputError(f"sweep: {count:,} scenarios are too many; the limit is {MAX_SCENARIOS:,}")
    for key in {key for grid in file.sweep for key in grid} & set(ScenarioEntry.model_fields):
        raise InputError(f"sweep: {key} is not part of the design; use a [[scenario]] table")
    points = [point for grid in file.sweep for point in expand_grid(grid)]
    swept = {format_point_id(file.design, p): p for p in points or ([] if file.scenario else [{}])}
    entries = {id_: ScenarioEntry(id=id_, **point) for id_, point in swept.items()}
    for number, entry in enumerate(file.scenario, 1):
        if entries.setdefault(entry.id, entry) is not entry:
            raise InputError(f"scenario[{number}].id: {entry.id!r} is used twice")
    return list(entries.values())


def _resolve_methods(
    file: StudyFile, base: Path, scenario_ids: Sequence[str]
) -> Iterator[_ResolvedMethod]:
    count = sum(math.prod(map(len, entry.each.values())) for entry in file.methods)
    if count > MAX_METHODS:
        raise InputError(f"methods: {count:,} are too many; the limit is {MAX_METHODS:,}")
    engines = _EngineCache(base, file.timeout)
    with prefix_errors("engines"):
        default_engines = [engines.get_engine(engine) for engine in file.engines]
    with prefix_errors("against"):
        default_against = engines.get_engine(file.against)
    method_by_label: dict[str, str] = {}
    for number, entry in enumerate(file.methods, 1):
        with prefix_errors(location := f"methods[{number}]"):
            for id_ in set(entry.scenarios or ()).difference(scenario_ids):
                raise make_unknown_name_error("scenario", id_, scenario_ids)
            method_engines = (
                default_engines if entry.engine is None else [engines.get_engine(entry.engine)]
            )
            against = (
                default_against if entry.against is None else engines.get_engine(entry.against)
            )
            for point in expand_grid(entry.each):
                label, text = _substitute_options(entry, point)
                if method_by_label.setdefault(label, text) != text:
                    raise InputError(
                        f"the label {label!r} is that of {method_by_label[label]} already"
                    )
                yield _ResolvedMethod(
                    location, entry, label, parse_method(text), method_engines, against
                )


def _substitute_options(entry: MethodEntry, point: Mapping[str, Any]) -> tuple[str, str]:
    """Return the label and the method at one point of an entry's `each`."""
    label, text = entry.label, entry.method
    for option, value in point.items():
        text += f"{',' if ':' in text else ':'}{option}={value}"
        label = label.replace(f"{{{option}}}", str(value))
    return label or text, text


class _EngineCache:
    """Results are keyed by engine name, so names must be unique."""

    def __init__(self, base: Path, timeout: float | None) -> None:
        self._base = base
        self._timeout = timeout
        self._engines: dict[str, tuple[Any, Engine]] = {}

    def get_engine(self, reference: Any) -> Engine:
        if isinstance(reference, str) and reference in self._engines:
            return self._engines[reference][1]
        engine = copy(self._create_engine(reference))
        engine.timeout = self._timeout or engine.timeout
        first, engine = self._engines.setdefault(engine.name, (reference, engine))
        if first != reference:
            raise InputError(f"two engines are called {engine.name}; give each its own name")
        return engine

    def _create_engine(self, reference: Any) -> Engine:
        kind = reference.partition(":")[0] if isinstance(reference, str) else ""
        if kind in ("rfile", "rfunc"):
            return create_r_engine(reference, self._base)
        if kind == "py":
            return python_engine.create(reference, self._base)
        return get_engine(reference)


def _build_scenario(
    file: StudyFile, entry: ScenarioEntry, methods: Sequence[_ResolvedMethod], base: Path
) -> Scenario:
    table = {**file.design, **(entry.model_extra or {})}
    with prefix_errors(f"scenario {entry.id}" if entry.model_extra else ""):
        design = make_design(table, base, load_dataset)
    with prefix_errors("metrics"):
        metrics = make_metrics(file.metrics, design, base)
        for name in filter(is_reserved, metrics.names):
            raise InputError(f"{name} is a column of the results already; rename the function")
    arms: dict[Key, Arm] = {}
    references = []
    unsupported: list[Key] = []
    for method in methods:
        if method.entry.scenarios is None or entry.id in method.entry.scenarios:
            unsupported += [
                (method.label, engine.name)
                for engine in method.engines
                if not engine.supports_method(method.spec, design.family.name)
            ]
            with prefix_errors(method.location):
                for arm in _build_arms(file, entry, method, design):
                    if arms.setdefault(arm.key, arm) is not arm:
                        raise InputError(f"{arm.label} is listed twice")
                    if arm.checked:
                        references.append(Arm(arm.label, arm.spec, method.against, arm.checked))
    if not arms:
        raise InputError(f"scenario {entry.id} has no method")
    for reference in references:
        arm = arms.get(reference.key, reference)
        arms[arm.key] = replace(arm, reps=max(arm.reps, reference.reps))
    labels = list(dict.fromkeys(label for label, _ in arms))
    by_label = sorted(arms.values(), key=lambda arm: labels.index(arm.label))
    return Scenario(
        entry.id, table, design, metrics, tuple(by_label), file.seed, tuple(unsupported)
    )


def _build_arms(
    file: StudyFile, entry: ScenarioEntry, method: _ResolvedMethod, design: Design
) -> Iterator[Arm]:
    spec, family, against = method.spec, design.family.name, method.against
    require_family(spec, family)
    supporting_engines = [
        engine for engine in method.engines if engine.supports_method(spec, family)
    ]
    if not supporting_engines:
        names = " or ".join(engine.name for engine in method.engines)
        raise InputError(f"{names} cannot fit {spec} to a {family} model; name an engine that can")
    reps = min(cap for cap in (file.reps, entry.reps, method.entry.reps) if cap)
    check_counts = [count for count in (entry.r_reps, method.entry.r_reps) if count is not None]
    checked = min(
        reps if count == "all" else min(count, reps) for count in check_counts or [file.r_reps]
    )
    for engine in supporting_engines:
        if checked and engine is not against and against.supports_method(spec, family):
            yield Arm(method.label, spec, engine, reps, checked, against.name)
        else:
            yield Arm(method.label, spec, engine, reps)


def _enforce_limits(scenarios: Iterable[Scenario]) -> Iterator[Scenario]:
    """Raise as soon as a limit is exceeded, before building the remaining scenarios."""
    all_fits = rows = 0
    for scenario in scenarios:
        fits = sum(arm.reps for arm in scenario.arms)
        all_fits += fits
        rows += len(scenario.arms) * len(scenario.columns)
        for count, limit, description in (
            (fits, MAX_SCENARIO_FITS, "fits in one scenario (reps times methods)"),
            (all_fits, MAX_FITS, "fits (reps times methods times scenarios)"),
            (rows, MAX_SUMMARY_ROWS, "rows of summary (scenarios times methods times metrics)"),
        ):
            if count > limit:
                raise InputError(
                    f"the study has over {limit:,} {description}; split it into several"
                )
        yield scenario
