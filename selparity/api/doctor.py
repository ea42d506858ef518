"""What is installed, and whether R works."""

import platform
from importlib.metadata import PackageNotFoundError, version

from selparity import __version__
from selparity.adapters.r.bridge import RError, get_worker
from selparity.adapters.r.pin import R_PACKAGES
from selparity.adapters.r.reference import get_r_versions
from selparity.adapters.r.setups import RSetup
from selparity.core.errors import SetupError
from selparity.runtime.cache import get_cache_root

_LIBRARIES = ("numpy", "scipy", "numba", "pandas", "scikit-learn", "statsmodels", "py-rattler")
_EXTRAS = {"python-glmnet": "glmnet", "distributed": "cluster"}


def describe_python() -> dict[str, str]:
    return {
        "selparity": __version__,
        "Python": f"{platform.python_version()} on {platform.system()} {platform.machine()}",
        **{name: _get_library_version(name) for name in (*_LIBRARIES, *_EXTRAS)},
        "cache": str(get_cache_root()),
    }


def describe_r(choice: str = "") -> dict[str, str]:
    """Install R if need be, and load every package; raise SetupError for what does not work."""
    setup = RSetup.from_choice(choice)
    versions = get_r_versions(setup)
    needed = [*R_PACKAGES, *(name for name in versions if name not in ("R", *R_PACKAGES))]
    try:
        (home,) = get_worker(setup).call("load_packages", {"packages": needed})
    except RError as error:
        cause = " ".join(str(error).split())
        raise SetupError(f"R cannot load its packages ({cause}); {setup.remedy}") from None
    return {**versions, "R home": home}


def _get_library_version(name: str) -> str:
    try:
        return version(name)
    except PackageNotFoundError:
        if name not in _EXTRAS:
            raise SetupError(f"{name} is not installed; install selparity again") from None
        return f"not installed (optional: the extra selparity[{_EXTRAS[name]}])"
