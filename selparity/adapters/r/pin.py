"""The exact conda-forge packages that make up the private R."""

import platform
from pathlib import Path
from typing import NamedTuple

from selparity.core.errors import SetupError

PINS = Path(__file__).with_name("pins")
R_PACKAGES = ("MASS", "glmnet", "lars", "leaps", "survival")
NEEDED = ("python", "rpy2", "r-base", *(f"r-{name.casefold()}" for name in R_PACKAGES))
VERSIONS = ("python=3.12", "r-base=4.5", "r-glmnet=5.0")

OWN_R = "set SELPARITY_R to the path of an R of your own"

_SUBDIRS = {
    ("Linux", "x86_64"): "linux-64",
    ("Linux", "aarch64"): "linux-aarch64",
    ("Darwin", "x86_64"): "osx-64",
    ("Darwin", "arm64"): "osx-arm64",
}


class PinnedPackage(NamedTuple):
    name: str
    version: str
    build: str
    sha256: str


def require_posix() -> None:
    if platform.system() == "Windows":
        raise SetupError(
            "selparity cannot run R on Windows: install selparity under WSL (wsl --install). "
            "The native engine needs no R"
        )


def get_conda_subdir() -> str:
    """Return conda's name for this platform."""
    require_posix()
    system, machine = platform.system(), platform.machine()
    if (system, machine) not in _SUBDIRS:
        raise SetupError(f"there is no private R for {system} on {machine}: {OWN_R}")
    return _SUBDIRS[system, machine]


def read_pin() -> list[PinnedPackage]:
    """Return this platform's packages; none if it has no pin."""
    path = PINS / f"{get_conda_subdir()}.txt"
    lines = path.read_text().splitlines() if path.exists() else []
    return [PinnedPackage(*line.split()) for line in lines]
