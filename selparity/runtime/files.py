"""The one writer of files. Writes are atomic, and replace only what selparity wrote.

A single file is recognised by a signature in its content. The files of an output directory are
recognised by their SHA-256 in the directory's index, so a file that the user edits is protected.
"""

import hashlib
import json
import os
import shutil
import uuid
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from selparity.core.errors import InputError

SIGNATURE = "Written by selparity"
INDEX_NAME = ".selparity-files.json"
TEMPORARY_PREFIX = ".selparity-tmp-"  # a killed process can leave such a file
_PAGE_NAME, _PAGE_SIGNATURE = "report.html", " · selparity</title>"
_SIGNATURE_SEARCH_BYTES = 1 << 16

FileHashes = dict[str, list[str]]


def replace_file(path: Path, content: bytes) -> None:
    """Write `path` atomically and keep its mode. The caller has established its ownership."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(TEMPORARY_PREFIX + uuid.uuid4().hex)
    try:
        with temporary.open("xb") as file:
            if path.exists():
                shutil.copymode(path, temporary)
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)


def require_replaceable(path: Path, *, overwrite: bool = False, signature: str = SIGNATURE) -> None:
    """Raise InputError if `write_file` would refuse `path`; call it before long work."""
    with _translate_os_error(path):
        _require_directory(path.parent)
        if path.is_dir():
            raise InputError(f"cannot write {path}: it is a directory")
        if not overwrite and _has_content(path) and not _has_signature(path, signature):
            raise _make_ownership_error(path)


def write_file(
    path: Path, content: bytes | str, *, overwrite: bool = False, signature: str = SIGNATURE
) -> None:
    """Write one file. To be replaceable later, `content` has `signature` near its start or end."""
    require_replaceable(path, overwrite=overwrite, signature=signature)
    with _translate_os_error(path):
        if path.exists() and not path.is_file():  # a device or a pipe, such as /dev/stdout
            path.write_bytes(_encode_content(content))
        else:
            replace_file(path.resolve(), _encode_content(content))


def require_replaceable_files(
    directory: Path, names: Iterable[str], *, overwrite: bool = False
) -> None:
    """Raise InputError if `write_files` would refuse any of `names`; call it before long work."""
    with _translate_os_error(directory):
        _require_directory(directory)
        index = _read_index(directory)
        # Version 0.1.0 wrote no index; its output directories are recognised by their page.
        unindexed = not index and _has_signature(directory / _PAGE_NAME, _PAGE_SIGNATURE)
        for name in names:
            path = directory / name
            if path.is_dir():
                raise InputError(f"cannot write {path}: it is a directory")
            if overwrite:
                continue
            if not _is_inside(path, directory):
                raise InputError(f"cannot write {path}: a symbolic link leads out of {directory}")
            if _has_content(path) and not unindexed and _hash_file(path) not in index.get(name, ()):
                raise _make_ownership_error(path)


def write_files(
    directory: Path,
    contents: Mapping[str, bytes | str],
    *,
    overwrite: bool = False,
    prune: tuple[str, ...] = (),
) -> None:
    """Write files under `directory`, or none of them if one is refused.

    `contents` is keyed by relative POSIX paths. Unedited files from earlier calls whose paths
    start with a prefix in `prune`, and which are not in `contents`, are deleted.
    """
    require_replaceable_files(directory, contents, overwrite=overwrite)
    encoded = {name: _encode_content(content) for name, content in contents.items()}
    new_hashes = {name: [hashlib.sha256(data).hexdigest()] for name, data in encoded.items()}
    with _translate_os_error(directory):
        index = _read_index(directory)
        # Until every file is written, an interruption can leave either version of each.
        for name, hashes in new_hashes.items():
            path = directory / name
            index[name] = hashes + ([_hash_file(path)] if _has_content(path) else [])
        _write_index(directory, index)
        for name, data in encoded.items():
            replace_file(directory / name, data)
        for name in [name for name in index if name.startswith(prune) and name not in encoded]:
            path, hashes = directory / name, index.pop(name)
            if _is_inside(path, directory) and path.is_file() and _hash_file(path) in hashes:
                path.unlink()
        _write_index(directory, index | new_hashes)


def _read_index(directory: Path) -> FileHashes:
    try:
        index = json.loads((directory / INDEX_NAME).read_bytes())
        return {name: list(hashes) for name, hashes in index.items()}
    except (FileNotFoundError, ValueError, AttributeError, TypeError):
        return {}


def _write_index(directory: Path, index: FileHashes) -> None:
    replace_file(directory / INDEX_NAME, json.dumps(index, indent=0, sort_keys=True).encode())


def _encode_content(content: bytes | str) -> bytes:
    return content.encode() if isinstance(content, str) else content


def _hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _has_content(path: Path) -> bool:
    return path.is_file() and path.stat().st_size > 0


def _has_signature(path: Path, signature: str) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        head = file.read(_SIGNATURE_SEARCH_BYTES)
        file.seek(max(0, path.stat().st_size - _SIGNATURE_SEARCH_BYTES))
        return signature.encode() in head + file.read()


def _is_inside(path: Path, directory: Path) -> bool:
    return path.resolve().is_relative_to(directory.resolve())


def _require_directory(directory: Path) -> None:
    ancestor = next(path for path in (directory, *directory.absolute().parents) if path.exists())
    if not ancestor.is_dir():
        raise InputError(f"cannot write to {directory}: {ancestor} is not a directory")


def _make_ownership_error(path: Path) -> InputError:
    return InputError(
        f"{path} exists, and selparity did not write it or it has been edited; choose another "
        "path, or pass --overwrite (overwrite=True) to replace it"
    )


@contextmanager
def _translate_os_error(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror or error}") from error
