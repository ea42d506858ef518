"""Calling R from Python. `wire` says how values cross."""

import atexit
import os
from typing import Any

from selparity.adapters.r import SCRIPTS
from selparity.adapters.r.setups import RSetup
from selparity.adapters.r.worker import RError, RWorker

__all__ = ["SCRIPTS", "RError", "call_r", "close_workers", "evaluate_r", "get_worker"]

_workers: dict[tuple[int, RSetup], RWorker] = {}


def get_worker(setup: RSetup) -> RWorker:
    """Return this process's worker; a forked child never talks to its parent's."""
    return _workers.setdefault((os.getpid(), setup), RWorker(setup))


def call_r(function: str, /, **arguments: Any) -> Any:
    """Call a function of r_scripts/ in the default R."""
    return get_worker(RSetup.from_choice()).call(function, arguments)


def evaluate_r(code: str, /, **inputs: Any) -> Any:
    """Return the last value of some R code, which sees the inputs and all of r_scripts/."""
    return call_r("evaluate_code", code=code, inputs=inputs)


@atexit.register
def close_workers() -> None:
    for (owner, _), worker in list(_workers.items()):
        if owner == os.getpid():
            worker.close()
