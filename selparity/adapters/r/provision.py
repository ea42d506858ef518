"""Installs private R environments in the cache, under a lock shared by all processes."""

import hashlib
import os
import re
import shutil
import sys
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from selparity.adapters.r.pin import NEEDED, VERSIONS, get_conda_subdir, read_pin
from selparity.core.errors import SetupError
from selparity.runtime.cache import get_cache_root


def get_prefix(specs: tuple[str, ...] = ()) -> Path:
    """Return the directory of the pinned R, or of the one that further specs ask for."""
    return get_cache_root().resolve() / "r" / _compute_digest(repr((read_pin(), specs)))


def get_library_directory(identity: object) -> Path:
    return get_cache_root().resolve() / "r-packages" / _compute_digest(repr(identity))


def provision_compilers(r_prefix: Path) -> Path:
    """Return an environment with the compilers that the private R in `r_prefix` is set up for."""
    from selparity.adapters.r.conda import open_conda_client

    directory = get_cache_root().resolve() / "r-compilers" / _compute_digest(str(r_prefix))

    def install_compilers() -> None:
        print(f"Installing compilers from conda-forge in {directory} (once) ...", file=sys.stderr)
        with open_conda_client(directory) as conda:
            conda.install_packages(
                conda.solve_build_tools(r_prefix), get_shell_safe_path(directory)
            )

    install_once(directory, install_compilers)
    return get_shell_safe_path(directory)


def get_data_directory(package: str) -> Path:
    return get_cache_root().resolve() / "r-data" / _compute_digest(package.casefold())


def is_ready(directory: Path) -> bool:
    # R's files hold their own path, so a directory that has been moved is installed again.
    marker = directory / "ready"
    return marker.exists() and marker.read_bytes() == bytes(directory)


def provision_r(specs: tuple[str, ...] = ()) -> Path:
    """Return a path, valid in R's shell scripts, to an installed environment."""
    directory = get_prefix(specs)
    install_once(directory, lambda: _install_r(directory, specs))
    return get_shell_safe_path(directory)


def install_once(directory: Path, install: Callable[[], None]) -> None:
    """Run `install` on an empty directory unless an earlier call completed."""
    if is_ready(directory):
        return
    try:
        directory.parent.mkdir(parents=True, exist_ok=True)
        with _create_lock(directory):
            if is_ready(directory):
                return
            shutil.rmtree(directory, ignore_errors=True)
            directory.mkdir()
            try:
                install()
            except BaseException:
                shutil.rmtree(directory, ignore_errors=True)
                raise
            (directory / "ready").write_bytes(bytes(directory))
    except OSError as error:
        raise SetupError(
            f"cannot install R in {directory.parent} ({error.strerror}); "
            "set SELPARITY_CACHE to a directory that you can write to"
        ) from None


def remove_installation(directory: Path) -> None:
    with _create_lock(directory):
        (directory / "ready").unlink(missing_ok=True)  # first, in case the removal is cut short
        shutil.rmtree(directory)
    if not is_plain(directory):
        _get_link_path(directory).unlink(missing_ok=True)


def _create_lock(directory: Path) -> AbstractContextManager[object]:
    from filelock import FileLock

    return FileLock(f"{directory}.lock")


def _install_r(directory: Path, specs: tuple[str, ...]) -> None:
    from selparity.adapters.r.conda import open_conda_client

    print(f"Installing R from conda-forge in {directory} (once; 150 MB) ...", file=sys.stderr)
    with open_conda_client(directory) as conda:
        if pin := read_pin():
            records = conda.resolve_pins(pin)
            offered = {record.name.normalized for record in records}
            if withdrawn := [package.name for package in pin if package.name not in offered]:
                print(
                    f"The pinned build of {', '.join(withdrawn)} is no longer offered, so "
                    "another is used; `selparity doctor` shows the versions.",
                    file=sys.stderr,
                )
            if specs or withdrawn:
                records = conda.solve_specs([*NEEDED, *(specs or VERSIONS)], prefer=records)
        else:
            print(
                f"selparity has no pinned R for {get_conda_subdir()} and is untested there: "
                "it takes conda-forge's newest builds.",
                file=sys.stderr,
            )
            records = conda.solve_specs([*NEEDED, *(specs or VERSIONS)])
        conda.install_packages(records, get_shell_safe_path(directory))


def get_shell_safe_path(directory: Path) -> Path:
    """Return the directory, or a link to it if R's shell scripts cannot handle its path."""
    if is_plain(directory):
        return directory
    link = _get_link_path(directory)
    links = link.parent
    links.mkdir(mode=0o700, exist_ok=True)
    if links.lstat().st_uid != os.getuid() or links.lstat().st_mode & 0o077:
        raise SetupError(
            f"{links} is not private to you; remove it, or set SELPARITY_CACHE to a directory "
            "whose path has no spaces or accents"
        )
    with suppress(FileExistsError):
        link.symlink_to(directory)
    return link


def _get_link_path(directory: Path) -> Path:
    # The link's path is written into R's files, so it cannot follow TMPDIR.
    return Path(f"/tmp/selparity-{os.getuid()}", _compute_digest(str(directory)))


def is_plain(path: Path) -> bool:
    return re.fullmatch(r"[\w./-]{1,200}", str(path), re.ASCII) is not None


def _compute_digest(text: str) -> str:
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:12]
