"""Which R to run: the pinned one, another from conda-forge, or the user's own."""

from __future__ import annotations

import os
import re
import shutil
import sys
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

from selparity.adapters.r.pin import R_PACKAGES, require_posix
from selparity.adapters.r.provision import provision_r
from selparity.adapters.r.source_packages import SourcePackage, split_source_packages
from selparity.core.errors import InputError, SetupError

_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"}
_INHERITED_VARIABLES = ("OPENBLAS_CORETYPE", "OPENBLAS_L2_SIZE", "HOME")
_BASE_PACKAGES = (
    *("base", "compiler", "datasets", "graphics", "grDevices", "grid", "methods", "parallel"),
    *("splines", "stats", "stats4", "tcltk", "tools", "utils"),
)
# No more of conda's syntax than this, which leaves no way to name another channel or a URL.
_PACKAGE = re.compile(r"(?:r-)?([a-z][a-z0-9.]*)\s*(?:(=|[<>]=?)\s*(\d[\d._-]*))?")


@dataclass(frozen=True, slots=True)
class RSetup:
    specs: tuple[str, ...] = ()  # conda specs that add to the pin, or change it
    program: str = ""  # the user's own R
    isolation_key: str = ""  # each user function gets its own worker, as it may change R's state
    scripts: tuple[Path, ...] = ()  # of plug-ins, sourced after r_scripts/
    sources: tuple[SourcePackage, ...] = ()  # installed in a private library

    @classmethod
    def from_choice(cls, text: str = "", base: Path | None = None) -> RSetup:
        """Read a choice such as `R=4.4,rms`, `cran:NAME`, a path or `system`; else SELPARITY_R.

        A path is that of a source package or of an R, and a relative one starts from `base`.
        """
        default, base = os.environ.get("SELPARITY_R", ""), (base or Path()).absolute()
        sources, text = split_source_packages(text, base)
        if not text:  # source packages alone are added to the default R
            inherited, text = split_source_packages(default, base := Path.cwd())
            sources = (*inherited, *sources)
        if text == "system" or "/" in text:
            program = "R" if text == "system" else str(base / Path(text).expanduser())
            return cls(program=program, sources=sources)
        specs = {_parse_package_spec(part) for part in text.split(",") if part.strip()}
        return cls(specs=tuple(sorted(specs)), sources=sources)

    def with_packages(self, packages: Iterable[str]) -> RSetup:
        """Return a setup that has `packages` too. Nothing is installed in the user's own R."""
        if self.program:
            return self
        present = {name.casefold() for name in (*R_PACKAGES, *_BASE_PACKAGES, *self.packages)}
        specs = {_parse_package_spec(name) for name in packages if name.casefold() not in present}
        return replace(self, specs=tuple(sorted({*self.specs, *specs})))

    @property
    def packages(self) -> list[str]:
        names = [re.split("[=<>]", spec)[0].removeprefix("r-") for spec in self.specs]
        return names + [source.name for source in self.sources]

    @property
    def remedy(self) -> str:
        if self.program:
            return f"check that {self.program} runs and has the packages, or use the private R"
        return "run `selparity cache --remove r`, and R is installed afresh when next needed"

    def get_launch_settings(self) -> tuple[str, str, dict[str, str]]:
        """Return the worker's Python, the R program if it is not embedded, and the variables."""
        python, program, variables = self._get_base_settings()
        if self.sources:
            from selparity.adapters.r.source_library import provision_library

            prefix = None if program else provision_r(self.specs)
            library = provision_library(
                self.sources, program or f"{prefix}/bin/R", variables, prefix
            )
            variables["R_LIBS"] = os.pathsep.join(
                filter(None, [str(library), variables.get("R_LIBS")])
            )
        return python, program, variables

    def _get_base_settings(self) -> tuple[str, str, dict[str, str]]:
        require_posix()
        if self.program:
            return sys.executable, _find_r(self.program), {**os.environ, **_ONE_THREAD}
        prefix = provision_r(self.specs)
        # Not inherited, so that the user's own R settings and packages cannot leak in.
        variables = {
            **{name: os.environ[name] for name in _INHERITED_VARIABLES if name in os.environ},
            **_ONE_THREAD,
            "R_HOME": f"{prefix}/lib/R",
            "PATH": f"{prefix}/bin:/usr/bin:/bin",
            "R_LIBS_USER": "NULL",
            "R_ENVIRON_USER": os.devnull,
            "R_PROFILE_USER": os.devnull,  # rpy2 runs Rscript, without --vanilla, as it starts
            "LC_CTYPE": "C.UTF-8",
            "TZ": "UTC",
        }
        return f"{prefix}/bin/python", "", variables


def _parse_package_spec(text: str) -> str:
    if not (parts := _PACKAGE.fullmatch(text.strip().casefold())):
        raise InputError(
            f"cannot read {text!r} as a choice of R: write packages, as in r:R=4.4,glmnet=4.1,rms, "
            "cran:NAME, the path of a source package or of R, or system"
        )
    name, relation, version = parts.groups("")
    return f"r-{'base' if name == 'r' else name}{relation}{version.replace('-', '_')}"


def _find_r(program: str) -> str:
    """Take R, the Rscript beside it, or the directory that has it under bin/."""
    path = Path(program)
    if path.name == "Rscript":
        program = str(path.with_name("R"))
    elif path.is_absolute() and path.is_dir():
        program = str(path / "bin" / "R")
    if not (found := shutil.which(program)):
        raise SetupError(f"cannot find the program {program}; give its path, as r:/path/to/R")
    return found
