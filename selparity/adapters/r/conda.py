"""Finding conda-forge packages and installing them, with py-rattler."""

import asyncio
import itertools
import os
import re
import sys
from collections.abc import Coroutine, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, TypeVar

import rattler
from rattler import RepoDataRecord, exceptions
from rattler.install import InstallerReporter

from selparity.adapters.r.pin import OWN_R, PinnedPackage, get_conda_subdir
from selparity.core.errors import SetupError

_Result = TypeVar("_Result")
_DEFAULT_TIMEOUT, _RETRY_COUNT = 300, 3  # seconds for one download, and further attempts at it
# R asks for compilers, which are over half of the download; only source packages need them.
_BUILD_TOOLS = ("gcc_", "gxx_", "gfortran_", "clang_", "clangxx_", "make")
_RUNTIME_LIBRARIES = ("libgcc", "libstdcxx", "libgfortran5", "libcxx")
_DOWNLOAD_ERRORS = (
    exceptions.GatewayError,
    exceptions.InstallerError,
    exceptions.InvalidChannelError,
)


class _Progress(InstallerReporter):
    """Plain lines, which suit a log and a notebook, and leave a command's own bar intact."""

    def __init__(self, total: int) -> None:
        self._total, self._done = total, itertools.count(1)

    def on_link_complete(self, index: int) -> None:
        if (done := next(self._done)) % 25 == 0:
            print(f"  {done} of {self._total} packages", file=sys.stderr)


class CondaClient:
    """A conda-forge client that downloads to `directory`."""

    def __init__(self, directory: Path, platform: str) -> None:
        self._directory = directory
        self._platforms = [rattler.Subdir(platform), rattler.Subdir("noarch")]
        self._channels = [os.environ.get("SELPARITY_CONDA_MIRROR") or "conda-forge"]
        self._client = rattler.Client.default_client(_RETRY_COUNT, timeout=_get_timeout())
        self._gateway = rattler.Gateway(cache_dir=directory / "index", client=self._client)

    def find_packages(self, specs: Iterable[str]) -> list[RepoDataRecord]:
        """Return every build that matches a spec, without dependencies."""
        query = self._gateway.query(self._channels, self._platforms, specs, recursive=False)
        return [record for found in _wait_for(query) for record in found]

    def resolve_pins(self, pin: Sequence[PinnedPackage]) -> list[RepoDataRecord]:
        """Return the pinned builds that are still offered."""
        found = self.find_packages(
            f"{package.name} =={package.version} {package.build}" for package in pin
        )
        by_hash = {record.sha256.hex(): record for record in found if record.sha256}
        offered = {record.name.normalized for record in found}
        if changed := [
            each.name for each in pin if each.name in offered and each.sha256 not in by_hash
        ]:
            raise SetupError(
                f"the channel's build of {', '.join(changed)} does not have the pinned SHA-256; "
                f"check SELPARITY_CONDA_MIRROR, upgrade selparity, or {OWN_R}"
            )
        return [by_hash[package.sha256] for package in pin if package.sha256 in by_hash]

    def solve_specs(
        self,
        specs: Sequence[str],
        *,
        prefer: Sequence[RepoDataRecord] = (),
        system: Sequence[rattler.GenericVirtualPackage] | None = None,
        with_build_tools: bool = False,
    ) -> list[RepoDataRecord]:
        """Return what the specs need at run time, on this machine or on `system`."""
        solving = rattler.solve(
            self._channels,
            specs,
            gateway=self._gateway,
            platforms=self._platforms,
            locked_packages=prefer,
            virtual_packages=system or rattler.VirtualPackage.detect(),
        )
        try:
            records = _wait_for(solving)
        except exceptions.SolverError as error:
            raise SetupError(
                f"conda-forge has no such R for {self._platforms[0]}: ask for other packages or "
                f"versions, or {OWN_R}. The cause: {_format_error(error)}"
            ) from None
        return list(records) if with_build_tools else _remove_build_tools(records, specs)

    def solve_build_tools(self, r_prefix: Path) -> list[RepoDataRecord]:
        """Return the compilers of the R in `r_prefix`, no newer than its run-time libraries."""
        installed = [
            rattler.PrefixRecord.from_path(path) for path in r_prefix.glob("conda-meta/*.json")
        ]
        by_name = {record.name.normalized: record for record in installed}
        specs = [spec for spec in by_name["r-base"].depends if spec.startswith(_BUILD_TOOLS)]
        libraries = by_name.keys() & _RUNTIME_LIBRARIES
        specs += [f"{name} =={by_name[name].version}" for name in libraries]
        return self.solve_specs(specs, with_build_tools=True)

    def install_packages(self, records: list[RepoDataRecord], prefix: Path) -> None:
        installing = rattler.install(
            records,
            prefix,
            cache_dir=self._directory / "packages",
            execute_link_scripts=False,
            client=self._client,
            reporter=_Progress(len(records)),  # type: ignore[abstract]  # the rest are no-ops
        )
        _wait_for(installing)


@contextmanager
def open_conda_client(parent: Path, platform: str = "") -> Iterator[CondaClient]:
    """Yield a client that downloads under `parent`; raise SetupError if a download fails."""
    with TemporaryDirectory(
        prefix="download-", dir=parent, ignore_cleanup_errors=True
    ) as directory:
        try:
            yield CondaClient(Path(directory), platform or get_conda_subdir())
        except _DOWNLOAD_ERRORS as error:
            raise SetupError(
                "cannot install R from conda-forge: connect to the network once (HTTPS_PROXY, "
                "SSL_CERT_FILE, SELPARITY_CONDA_MIRROR and SELPARITY_DOWNLOAD_TIMEOUT are "
                f"honoured) and run `selparity doctor`, or {OWN_R}. "
                f"The cause: {_format_error(error)}"
            ) from None


def _get_timeout() -> int:
    text = os.environ.get("SELPARITY_DOWNLOAD_TIMEOUT") or str(_DEFAULT_TIMEOUT)
    if not text.isdecimal() or not int(text):
        raise SetupError(f"SELPARITY_DOWNLOAD_TIMEOUT must be a number of seconds, not {text!r}")
    return int(text)


def _wait_for(work: Coroutine[Any, Any, _Result]) -> _Result:
    """Run in a thread of its own, since a notebook's event loop refuses a second one."""
    with closing(asyncio.new_event_loop()) as loop, ThreadPoolExecutor(1) as thread:
        task = loop.create_task(work)
        try:
            return thread.submit(loop.run_until_complete, task).result()
        finally:
            loop.call_soon_threadsafe(task.cancel)  # after Ctrl-C


def _remove_build_tools(
    records: Sequence[RepoDataRecord], specs: Sequence[str]
) -> list[RepoDataRecord]:
    unvisited = {record.name.normalized: record for record in records}
    needed, pending = [], list(specs)
    while pending:
        name = rattler.MatchSpec(pending.pop()).name.normalized
        if name in unvisited and not name.startswith(_BUILD_TOOLS):
            needed.append(unvisited.pop(name))
            pending += needed[-1].depends
    return needed


def _format_error(error: Exception) -> str:
    without_credentials = re.sub(r"(?<=://)[^/\s]*@", "", str(error))
    return " ".join(without_credentials.split())[:400]
