"""Solve the private R afresh and rewrite its pin: python scripts/pin_r.py [PLATFORM]..."""

import sys
import tempfile
from pathlib import Path

from rattler import BuildString, GenericVirtualPackage, PackageName, Version

from selparity.adapters.r.conda import open_conda_client
from selparity.adapters.r.pin import NEEDED, PINS, VERSIONS, get_conda_subdir

# The oldest systems that a pin must run on.
SYSTEMS = {
    "linux": {"__unix": "0", "__linux": "4.18", "__glibc": "2.28"},
    "osx": {"__unix": "0", "__osx": "11.0"},
}


def write_pin(platform: str) -> None:
    system = [
        GenericVirtualPackage(PackageName(name), Version(version), BuildString("0"))
        for name, version in SYSTEMS[platform.partition("-")[0]].items()
    ]
    with open_conda_client(Path(tempfile.gettempdir()), platform) as conda:
        records = conda.solve_specs([*NEEDED, *VERSIONS], system=system)
    lines = [f"{r.name.normalized} {r.version} {r.build} {r.sha256.hex()}\n" for r in records]
    (PINS / f"{platform}.txt").write_text("".join(sorted(lines)))
    print(f"{platform}: {len(records)} packages, {sum(r.size for r in records) / 1e6:.0f} MB")


if __name__ == "__main__":
    for name in sys.argv[1:] or [get_conda_subdir()]:
        write_pin(name)
