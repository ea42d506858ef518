"""Whether kernels are compiled through numba's private API or with plain `njit`."""

import os
from importlib.metadata import version

# The minor versions against which numba_internals.py is tested.
KNOWN_VERSIONS = ("0.68",)

USES_PRIVATE_API = ".".join(version("numba").split(".")[:2]) in KNOWN_VERSIONS and os.environ.get(
    "SELPARITY_PLAIN_NJIT", "0"
) in ("", "0")
