"""Installs source packages, with their dependencies, in a private library in the cache."""

from __future__ import annotations

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from selparity.adapters.r import SCRIPTS
from selparity.adapters.r.provision import (
    get_library_directory,
    get_shell_safe_path,
    install_once,
    provision_compilers,
)
from selparity.adapters.r.source_packages import SourcePackage, iter_source_files
from selparity.core.errors import InputError, SetupError

_PROXY_VARIABLES = ("http_proxy", "https_proxy", "no_proxy", "ssl_cert_file", "curl_ca_bundle")
_SYSTEM_COMPILERS = {"CC": "cc", "CXX": "c++", "FC": "gfortran", "F77": "gfortran", "AR": "ar"}
_SYSTEM_COMPILERS |= {f"CXX{standard}": "c++" for standard in (11, 14, 17, 20, 23)}
_LOG_LINE_COUNT = 15


def provision_library(
    sources: Sequence[SourcePackage],
    program: str,
    variables: Mapping[str, str],
    r_prefix: Path | None,
) -> Path:
    """Return the library of `sources` for the R `program`; `r_prefix` is None for a user's R."""
    repository = os.environ.get("SELPARITY_CRAN", "")
    # The modification time changes when R is upgraded in place, which invalidates compiled code.
    identity = program, os.stat(program).st_mtime_ns, repository, tuple(sources)
    directory = get_library_directory(identity)

    def install_sources() -> None:
        library = get_shell_safe_path(directory)
        with tempfile.TemporaryDirectory(prefix="build-", dir=library) as build_directory:
            installer = _Installer(program, variables, library, Path(build_directory))
            packages = installer.fetch_packages(sources, repository)
            if r_prefix and any((package / "src").is_dir() for package in packages):
                installer.configure_compilers(r_prefix)
            for package in packages:
                installer.install_package(package)

    install_once(directory, install_sources)
    return get_shell_safe_path(directory)


class _Installer:
    def __init__(
        self, program: str, variables: Mapping[str, str], library: Path, directory: Path
    ) -> None:
        self._program, self._library, self._directory = program, library, directory
        proxies = {key: each for key, each in os.environ.items() if key.lower() in _PROXY_VARIABLES}
        self._variables = {**proxies, **variables, "TMPDIR": str(directory)}
        search_path = [str(library), variables.get("R_LIBS")]
        self._variables["R_LIBS"] = os.pathsep.join(filter(None, search_path))

    def fetch_packages(self, sources: Sequence[SourcePackage], repository: str) -> list[Path]:
        """Unpack `sources` and the dependencies that R lacks; return them in installation order."""
        requests = []
        for source in sources:
            is_tarball = source.path is not None and source.path.is_file()
            if source.path and not is_tarball:  # a copy, since building writes to the directory
                for file in iter_source_files(source.path):
                    target = self._directory / source.name / file.relative_to(source.path)
                    target.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copy(file, target)
            requests.append(f"{source.name},{source.version},{source.path if is_tarball else ''}")
        self._run_r(
            ["--vanilla", "--no-echo"],
            f"cannot fetch the R packages {', '.join(source.name for source in sources)}",
            'source(Sys.getenv("SELPARITY_SCRIPT")); fetch_requested_packages()\n',
            SELPARITY_SCRIPT=str(SCRIPTS / "source_packages.R"),
            SELPARITY_REQUESTS="\n".join(requests),
            SELPARITY_CRAN=repository,
        )
        names = (self._directory / "installation-order").read_text().split()
        return [self._directory / name for name in names]

    def configure_compilers(self, r_prefix: Path) -> None:
        makevars = self._directory / "Makevars"  # in place of the user's ~/.R/Makevars
        self._variables["R_MAKEVARS_USER"] = str(makevars)
        choice = os.environ.get("SELPARITY_COMPILERS", "")
        if choice == "system":
            makevars.write_text("".join(f"{k} = {v}\n" for k, v in _SYSTEM_COMPILERS.items()))
            self._variables["PATH"] += os.pathsep + os.environ.get("PATH", "")
        elif choice:
            raise InputError(f"SELPARITY_COMPILERS must be 'system' or unset; got {choice!r}")
        else:
            makevars.touch()
            programs = provision_compilers(r_prefix) / "bin"
            self._variables["PATH"] = f"{programs}{os.pathsep}{self._variables['PATH']}"

    def install_package(self, package: Path) -> None:
        print(f"Installing the R package {package.name} from source (once) ...", file=sys.stderr)
        self._run_r(
            ["CMD", "INSTALL", "--no-docs", f"--library={self._library}", package.name],
            f"cannot install the R package {package.name}",
        )

    def _run_r(self, arguments: list[str], context: str, code: str = "", **variables: str) -> None:
        process = subprocess.run(
            [self._program, *arguments],
            input=code,
            cwd=self._directory,
            env=self._variables | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
        if process.returncode:
            log = "\n".join(process.stdout.strip().splitlines()[-_LOG_LINE_COUNT:])
            raise SetupError(f"{context}:\n{log}")
