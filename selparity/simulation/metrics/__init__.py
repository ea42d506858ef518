"""Performance metrics, computed for a batch of fits at a time."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np

from selparity.core.arrays import Floats
from selparity.core.errors import InputError, make_unknown_name_error
from selparity.core.fits import Fits, Status
from selparity.core.registry import Registry
from selparity.runtime.user_code.loader import UserCode
from selparity.simulation.designs import Design, Draw
from selparity.simulation.metrics.metric import Metric
from selparity.simulation.metrics.user import UserMetric

METRICS: Registry[Metric] = Registry("selparity.metrics", "metric", Metric)
_DEFAULT_METRICS = ("tp", "fp", "ce", "va")


@dataclass(frozen=True, slots=True)
class MetricSet:
    """A study's metrics for one design. Registered ones are held by name, for pickling."""

    names: list[str]
    users: dict[str, UserCode]
    coefficients: tuple[str, ...]
    heavy_tailed: set[str]  # metrics without a finite mean under this design

    def compute_fingerprints(self) -> dict[str, str]:
        """Return the hash of each user metric; engine versions cover registered metrics."""
        return {name: self.users[name].digest if name in self.users else "" for name in self.names}

    def has_r_reference(self, name: str) -> bool:
        return name not in self.users and METRICS[name].has_r_reference

    def list_columns(self, name: str) -> list[str]:
        if name in self.users or not METRICS[name].per_coefficient:
            return [name]
        return [f"{name}[{coefficient}]" for coefficient in self.coefficients]

    def compute_columns(
        self, fits: Fits, draw: Draw, only: Sequence[str] | None = None
    ) -> dict[str, Floats]:
        """Return each column's values; NaN where there is no fit or the metric has no meaning."""
        fitted, draw = fits.status == Status.OK, replace(draw, metric_cache={})
        columns: dict[str, Floats] = {}
        for name in self.names if only is None else only:
            compute = UserMetric(self.users[name]) if name in self.users else METRICS[name].compute
            with np.errstate(all="ignore"):
                values = compute(fits, draw).reshape(len(fits), -1)
            columns.update(
                zip(self.list_columns(name), np.where(fitted, values.T, np.nan), strict=True)
            )
        return columns


def make_metrics(
    entries: Sequence[Any] | None, design: Design, base: Path | None = None
) -> MetricSet:
    """Look up names and load `py:FILE:NAME` and functions. None selects the defaults."""
    if entries is None:
        entries = [
            name
            for name in _DEFAULT_METRICS
            if not _describe_incompatibility(METRICS[name], design)
        ] or ["size"]
    names, users = [], {}
    for entry in entries:
        if isinstance(entry, str) and not entry.startswith("py:"):
            names.append(_resolve_metric_name(entry, design))
            continue
        code = UserCode.from_reference(entry, base)
        if not callable(code.target):
            raise InputError(f"metric {code.label} is not a function")
        names.append(code.name)
        users[code.name] = code
    if duplicates := [name for name, count in Counter(names).items() if count > 1]:
        raise InputError(f"two metrics are named {duplicates[0]!r}; remove or rename one")
    registered = (METRICS[name] for name in names if name not in users)
    heavy_tailed = {
        metric.name
        for metric in registered
        if metric.heavy_tailed or (metric.scales_with_noise and design.heavy_tailed)
    }
    return MetricSet(names, users, design.names, heavy_tailed)


def _resolve_metric_name(name: str, design: Design) -> str:
    key = name if name in METRICS else name.casefold()
    if (metric := METRICS.get(key)) is None:
        raise make_unknown_name_error("metric", name, METRICS)
    if reason := _describe_incompatibility(metric, design):
        raise InputError(f"metric {metric.name} {reason}")
    return metric.name


def _describe_incompatibility(metric: Metric, design: Design) -> str:
    lacks_class_axis = design.family.has_classes and not metric.supports_classes
    if lacks_class_axis or not metric.supports_family(design.family):
        return f"has no meaning for {design.family.name} models"
    if missing := [field for field in metric.requirements if field not in design.truth_fields]:
        return f"needs the truth's {' and '.join(missing)}, which design {design.kind} lacks"
    return ""
