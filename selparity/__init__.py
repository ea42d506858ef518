"""Variable selection and shrinkage, natively and in R, checked against each other."""

from importlib import import_module
from typing import Any

__version__ = "0.1.0"

# Loaded on first use, so that `selparity --help` needs neither numba nor pandas.
_HOMES = {
    "fit": "selparity.api.fit",
    "load_model": "selparity.api.saved.model",
    "check": "selparity.api.check",
    "compare": "selparity.api.compare",
    "compare_suite": "selparity.api.suite",
    "run": "selparity.api.run",
    "report": "selparity.api.run",
    "record": "selparity.api.baselines",
    "diff": "selparity.api.baselines",
    "TableFile": "selparity.io",
    "InputError": "selparity.core.errors",
    "SetupError": "selparity.core.errors",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'selparity' has no attribute {name!r}")
    globals()[name] = getattr(import_module(_HOMES[name]), name)
    return globals()[name]
