"""The engine for an `r`, `r-default`, `rfile` or `rfunc` name."""

from pathlib import Path

from selparity.adapters.engine import Engine


def create_r_engine(name: str, base: Path | None = None) -> Engine:
    """Make an engine; the path of a user's file starts from `base`."""
    if name.partition(":")[0] in ("rfile", "rfunc"):
        from selparity.adapters.r.user import UserRFunction

        return UserRFunction(name, base or Path())
    from selparity.adapters.r.reference import REngine

    return REngine(name)
