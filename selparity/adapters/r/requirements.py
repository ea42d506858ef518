"""The R scripts and packages that a method and a family need beyond r_scripts/."""

from dataclasses import replace
from pathlib import Path

from selparity.adapters.r import SCRIPTS
from selparity.adapters.r.setups import RSetup
from selparity.core.errors import InputError
from selparity.core.family import Family
from selparity.core.method import MethodSpec, RReference


def get_reference(spec: MethodSpec) -> RReference:
    if spec.method.r is None:
        raise InputError(f"method {spec.method.name!r} has no R reference")
    return spec.method.r


def list_plugin_scripts(family: Family, spec: MethodSpec | None = None) -> tuple[Path, ...]:
    paths = (family.r.script, get_reference(spec).script if spec else None)
    return tuple(dict.fromkeys(path for path in paths if path and SCRIPTS not in path.parents))


def list_packages(family: Family, spec: MethodSpec | None = None) -> tuple[str, ...]:
    names = (family.r.package, *(spec.list_r_packages() if spec else ()))
    return tuple(dict.fromkeys(filter(None, names)))


def resolve_setup(setup: RSetup, family: Family, spec: MethodSpec | None = None) -> RSetup:
    """Return the setup that runs `spec`; it equals `setup` if nothing more is needed.

    Further packages select another environment, whose R is the pinned one if they are built for it.
    """
    extended = setup.with_packages(list_packages(family, spec))
    return replace(extended, scripts=list_plugin_scripts(family, spec))
