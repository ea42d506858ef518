"""The native engine: compiled kernels, which never need R."""

from collections import Counter
from collections.abc import Sequence
from functools import cache, lru_cache
from importlib.metadata import version
from pathlib import Path

from selparity import __version__
from selparity.adapters.engine import Engine
from selparity.core.arrays import Floats
from selparity.core.errors import make_unknown_name_error
from selparity.core.fits import Fits
from selparity.core.method import MethodSpec
from selparity.core.problem import Batch
from selparity.methods.dispatch import fit_method
from selparity.methods.workspace import Workspace
from selparity.runtime.hashing import hash_code
from selparity.runtime.plugins import get_plugin_versions

_SOURCE_PATTERNS = ("kernels/**/*.py", "families/**/*.py", "methods/**/*.py")


class NativeEngine(Engine):
    name = "native"
    is_built_in = True

    def supports_method(self, spec: MethodSpec, family: str) -> bool:
        return _supports_method(spec, family)

    def fit(self, batch: Batch, specs: Sequence[MethodSpec]) -> list[Fits]:
        workspace = Workspace(batch, timed=len(specs) > 1)
        results, used = [], []
        for spec in specs:
            workspace.used = set()
            start = workspace.get_unshared_time()
            fits = fit_method(workspace, spec)
            fits.seconds = workspace.get_unshared_time() - start
            results.append(fits)
            used.append(workspace.used)
        if workspace.seconds:
            method_counts = Counter(key for keys in used for key in keys)
            for fits, keys in zip(results, used, strict=True):
                fits.seconds += sum(workspace.seconds[key] / method_counts[key] for key in keys)
        return results

    def fit_untimed(self, batch: Batch, spec: MethodSpec) -> Fits:
        return fit_method(Workspace(batch), spec)  # the CPU clock costs a tenth of a small fit

    def compute_covariance(self, batch: Batch, spec: MethodSpec, fits: Fits) -> Floats | None:
        from selparity.methods.unpenalised.covariance import compute_covariance

        return compute_covariance(batch, fits, firth=bool(spec.options.get("firth")))

    def get_versions(self) -> dict[str, str]:
        libraries = {name: version(name) for name in ("numpy", "scipy", "numba")}
        return {
            "selparity": __version__,
            "native code": _hash_native_code(),
            **libraries,
            **get_plugin_versions(),
        }


@lru_cache(maxsize=1024)
def _supports_method(spec: MethodSpec, family: str) -> bool:
    return spec.method.native is not None and spec.supports_family(family)


def create(name: str) -> Engine:
    if name != NativeEngine.name:
        raise make_unknown_name_error("engine", name, [NativeEngine.name])
    return NativeEngine()


@cache
def _hash_native_code() -> str:
    package = Path(__file__).parents[1]
    paths = [path for pattern in _SOURCE_PATTERNS for path in sorted(package.glob(pattern))]
    return hash_code(paths, 16)
