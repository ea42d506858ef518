"""R packages that are installed from source: `cran:NAME[=VERSION]`, a directory or a tarball."""

from __future__ import annotations

import os
import re
import tarfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from selparity.core.errors import InputError
from selparity.runtime.hashing import hash_code

_NAME = r"[A-Za-z][A-Za-z0-9.]*"
_CRAN_PACKAGE = re.compile(rf"cran:({_NAME})(?:(?:==?|@)(\d+(?:[.-]\d+)+))?")
_PACKAGE_FIELD = re.compile(rf"^Package:\s*({_NAME})\s*$".encode(), re.MULTILINE)
_TARBALL_SUFFIXES = (".tar.gz", ".tgz")
_BUILD_PRODUCTS = (".o", ".so", ".dll")


@dataclass(frozen=True, slots=True)
class SourcePackage:
    name: str
    version: str = ""  # of a repository's package; empty for the current one
    path: Path | None = None
    digest: str = ""  # of the files at `path`, so that an edit installs the package again


def split_source_packages(choice: str, base: Path) -> tuple[tuple[SourcePackage, ...], str]:
    """Return the source packages in a comma-separated choice of R, and the rest of the choice."""
    parsed = [(part, _parse_package(part.strip(), base)) for part in choice.split(",")]
    sources = tuple(source for _, source in parsed if source)
    if len({source.name for source in sources}) < len(sources):
        raise InputError(f"the choice of R {choice!r} names a package twice")
    return sources, ",".join(part for part, source in parsed if not source).strip()


def iter_source_files(directory: Path) -> Iterator[Path]:
    """Yield a package's files, without hidden directories and the products of earlier builds."""
    for parent, children, names in os.walk(directory):
        children[:] = sorted(name for name in children if not name.startswith("."))
        paths = (Path(parent, name) for name in sorted(names) if not name.endswith(_BUILD_PRODUCTS))
        yield from filter(Path.is_file, paths)


def _parse_package(text: str, base: Path) -> SourcePackage | None:
    if text.casefold().startswith("cran:"):
        if not (parts := _CRAN_PACKAGE.fullmatch("cran" + text[4:])):
            raise InputError(f"expected cran:NAME or cran:NAME=VERSION; got {text!r}")
        return SourcePackage(parts[1], parts[2] or "")
    # A bare name denotes a conda-forge package, even if a directory has that name.
    if not ("/" in text or text in (".", "..") or text.endswith(_TARBALL_SUFFIXES)):
        return None
    return read_local_package((base / Path(text).expanduser()).resolve())


def read_local_package(path: Path) -> SourcePackage | None:
    """Return the package in a tarball or source directory; None for any other path."""
    try:
        if path.name.endswith(_TARBALL_SUFFIXES):
            description, contents = _read_tarball_description(path), [path.read_bytes()]
        elif (path / "DESCRIPTION").is_file():
            description, contents = (path / "DESCRIPTION").read_bytes(), []
            for file in iter_source_files(path):
                contents += [bytes(file.relative_to(path)), file.read_bytes()]
        else:
            return None
    except (OSError, EOFError, tarfile.TarError) as error:
        cause = getattr(error, "strerror", None) or "it is not a complete tar archive"
        raise InputError(f"cannot read the R package {path}: {cause}") from None
    if not (field := _PACKAGE_FIELD.search(description)):
        raise InputError(f"{path} is not an R package: it has no DESCRIPTION with a field Package")
    return SourcePackage(field[1].decode(), path=path, digest=hash_code(contents))


def _read_tarball_description(path: Path) -> bytes:
    with tarfile.open(path) as archive:
        for member in archive:
            is_description = PurePosixPath(member.name).parts[1:] == ("DESCRIPTION",)
            if is_description and (file := archive.extractfile(member)):
                return file.read()
    return b""
