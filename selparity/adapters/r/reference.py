"""The engines `r` and `r-default`: the methods of r_scripts/."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict
from functools import cache
from typing import Any

from selparity.adapters.engine import Engine
from selparity.adapters.r.bridge import SCRIPTS, get_worker
from selparity.adapters.r.pin import R_PACKAGES
from selparity.adapters.r.problems import call_with_batch
from selparity.adapters.r.requirements import get_reference, list_packages, resolve_setup
from selparity.adapters.r.results import read_fits
from selparity.adapters.r.setups import RSetup
from selparity.adapters.r.worker import RError, RWorkerError
from selparity.core.concatenate import concatenate_fits
from selparity.core.errors import SelparityError, SetupError
from selparity.core.family import get_family
from selparity.core.fits import Fits, Status
from selparity.core.method import MethodSpec
from selparity.core.outputs import get_extra_output
from selparity.core.problem import Batch
from selparity.methods.resampling.resamples import Resampling
from selparity.methods.resampling.validation import FOLD_COEFFICIENTS
from selparity.methods.unpenalised.groups import assign_shrinkage_groups
from selparity.runtime.hashing import hash_code
from selparity.runtime.plugins import get_plugin_versions

DEFAULT_TIMEOUT = 3600.0  # nested cross-validation by literal refits takes R many minutes
_MAX_CHUNK_PROBLEMS = 256
_MAX_CHUNK_CELLS = 1 << 21


class REngine(Engine):
    is_built_in = True

    def __init__(self, name: str) -> None:
        kind, _, choice = name.partition(":")
        self.name = name.removesuffix(":")
        self.setup = RSetup.from_choice(choice)
        self.tight = kind == "r"

    def supports_method(self, spec: MethodSpec, family: str) -> bool:
        return spec.method.r is not None and spec.supports_family(family)

    def fit(self, batch: Batch, specs: Sequence[MethodSpec]) -> list[Fits]:
        step = max(1, min(_MAX_CHUNK_PROBLEMS, _MAX_CHUNK_CELLS // (batch.n * (batch.p + 1))))
        chunks = [batch.take(slice(first, first + step)) for first in range(0, len(batch), step)]
        return [
            concatenate_fits([fits for chunk in chunks for fits in self._fit_chunk(chunk, spec)])
            if chunks
            else Fits.allocate_rows(0, batch.p, len(batch.layout.terms))
            for spec in specs
        ]

    def get_versions(self) -> dict[str, str]:
        versions = {**get_r_versions(self.setup), "reference code": _hash_scripts()}
        return versions | get_plugin_versions()

    def get_method_versions(self, spec: MethodSpec, family: str) -> dict[str, str]:
        """Return the versions that run `spec`, if it needs packages beyond the pinned ones."""
        if not self.supports_method(spec, family):
            return {}
        packages = list_packages(get_family(family), spec)
        setup = self.setup.with_packages(packages)
        if setup == self.setup and set(packages) <= set(R_PACKAGES):
            return {}
        versions = get_r_versions(setup, packages).items()
        return {f"{name} for {spec.method.name}": version for name, version in versions}

    def compute_inference(self, batch: Batch, spec: MethodSpec, fits: Fits) -> dict[str, Any]:
        return self._describe_fit("compute_inference", batch, spec, {"selected": fits.selected[0]})

    def assess_fit(
        self, batch: Batch, spec: MethodSpec, fits: Fits, resampling: Resampling
    ) -> dict[str, Any]:
        fit = {"intercept": fits.intercept[0], "slopes": fits.slopes[0]}
        fit["fold_coefficients"] = fits.details.get(FOLD_COEFFICIENTS)
        given = {name: value for name, value in asdict(resampling).items() if value}
        arguments = {"method": get_reference(spec).function, "fit": fit, "resampling": given}
        return self._describe_fit("assess_fit", batch, spec, arguments)

    def _describe_fit(
        self, function: str, batch: Batch, spec: MethodSpec, arguments: dict[str, Any]
    ) -> dict[str, Any]:
        arguments |= {"options": self._encode_options(spec, batch)}
        setup, timeout = (
            resolve_setup(self.setup, batch.family, spec),
            self.timeout or DEFAULT_TIMEOUT,
        )
        request = {"name": function, "arguments": arguments}
        try:
            (outputs,) = call_with_batch(setup, "describe_problem", batch, request, timeout)
        except RError as error:
            raise SelparityError(f"R's {function} failed: {error}") from None
        return {
            name: values.reshape(get_extra_output(name).get_shape(batch.layout))
            for name, values in dict(outputs).items()
        }

    def with_tight_convergence(self) -> Engine | None:
        if self.tight:
            return None
        tight = REngine(self.name.replace("r-default", "r", 1))
        tight.timeout = self.timeout
        return tight

    def _fit_chunk(self, batch: Batch, spec: MethodSpec) -> list[Fits]:
        """Fit a batch. If R crashes or times out, only the problem in progress fails."""
        arguments = {
            "method": get_reference(spec).function,
            "options": self._encode_options(spec, batch),
        }
        setup = resolve_setup(self.setup, batch.family, spec)
        if packages := sorted(set(list_packages(batch.family, spec)) - set(R_PACKAGES)):
            _load_packages(setup, packages)
        parts: list[Fits] = []
        while len(batch):
            try:
                timeout = self.timeout or DEFAULT_TIMEOUT
                reply = call_with_batch(setup, "fit_batch", batch, arguments, timeout)
                return [*parts, read_fits(reply, batch.layout)]
            except RWorkerError as error:
                at = min(error.finished, len(batch) - 1)
                status = Status.TIMED_OUT if error.timed_out else Status.FAILED
                failed = Fits.allocate_rows(1, batch.p, len(batch.layout.terms), status)
                failed.messages[0] = str(error)
            parts += [*self._fit_chunk(batch.take(slice(at)), spec), failed]
            batch = batch.take(slice(at + 1, None))
        return parts

    def _encode_options(self, spec: MethodSpec, batch: Batch) -> dict[str, Any]:
        if spec.options.get("shrink") == "joint":
            # Raises InputError for an unknown term, which R would ignore.
            assign_shrinkage_groups(batch.layout, spec)
        return {**spec.options, "tight": self.tight}


def _load_packages(setup: RSetup, packages: list[str]) -> None:
    """Raise SetupError for a missing package, which a method's own error handling could hide."""
    try:
        get_worker(setup).call("load_packages", {"packages": packages})
    except RError as error:
        raise SetupError(f"R cannot load {', '.join(packages)} ({error}); {setup.remedy}") from None


def get_r_versions(setup: RSetup, packages: Sequence[str] = ()) -> dict[str, str]:
    names = [*R_PACKAGES, *setup.packages, *packages]
    found = get_worker(setup).call("get_package_versions", {"packages": names})
    return {name: version for name, (version,) in found.items()}


@cache
def _hash_scripts() -> str:
    return hash_code(sorted(SCRIPTS.rglob("*.R")), length=16)
