"""Byte streams: compressed files, pipes and text encodings."""

import atexit
import bz2
import codecs
import gzip
import lzma
import os
import sys
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import IO, Any

from selparity.core import limits
from selparity.core.errors import InputError

COMPRESSIONS = {".gz": "gzip", ".bz2": "bzip2", ".xz": "xz"}
_OPENERS: dict[str, Callable[..., Any]] = {
    "": open,
    "gzip": gzip.open,
    "bzip2": bz2.open,
    "xz": lzma.open,
}
_CHUNK_BYTES = 1 << 22
_ICONV_NAMES = {"utf-16-le": "utf-16le", "utf-16-be": "utf-16be", "utf-8-sig": "utf-8"}


def open_bytes(path: Path, compression: str) -> IO[bytes]:
    stream: IO[bytes] = _OPENERS[compression](path, "rb")
    return stream


def copy_bytes(source: IO[bytes], target: IO[bytes] | None = None) -> int:
    """Return the size of `source`, copying it to `target`; stop at MAX_FILE_BYTES."""
    size = 0
    while chunk := source.read(_CHUNK_BYTES):
        if (size := size + len(chunk)) > limits.MAX_FILE_BYTES:
            raise InputError(f"its content exceeds the limit of {limits.MAX_FILE_BYTES:,} bytes")
        if target:
            target.write(chunk)
    return size


def copy_to_temporary_file(source: IO[bytes], suffix: str = "") -> Path:
    """Copy a stream that can be read only once to a private file that is deleted at exit."""
    with tempfile.NamedTemporaryFile(prefix="selparity-", suffix=suffix, delete=False) as target:
        atexit.register(_delete_temporary_file, Path(target.name), os.getpid())
        copy_bytes(source, target)
    return Path(target.name)


def copy_standard_input() -> Path:
    if sys.stdin is None or sys.stdin.isatty():
        raise InputError("no table is piped to standard input")
    return _copy_once(sys.stdin.buffer)


_copy_once = cache(copy_to_temporary_file)


def _delete_temporary_file(path: Path, owner_pid: int) -> None:
    if os.getpid() == owner_pid:
        path.unlink(missing_ok=True)


def detect_encoding(path: Path, compression: str) -> str:
    """Return which of Excel's encodings the start of the file has."""
    with open_bytes(path, compression) as stream:
        sample = stream.read(_CHUNK_BYTES)
    if sample.isascii() and b"\0" not in sample:  # UTF-16 has null bytes
        return "utf_8"
    from charset_normalizer import from_bytes  # slower to import than a small file is to read

    if (end := len(sample)) == _CHUNK_BYTES:
        while not sample[end - 2 : end].isascii():  # the sample must not end inside a character
            end -= 2
        sample = sample[:end]
    # chunk_size=1 disables the ranking by plausible prose: the first encoding that decodes wins.
    candidates = ["utf_8", "utf_16", "cp1252"]
    match = from_bytes(
        sample, steps=1, chunk_size=1, cp_isolation=candidates, preemptive_behaviour=False
    ).best()
    if match is None:
        raise InputError("it is not UTF-8, UTF-16 or cp1252 text; name its encoding (--encoding)")
    return match.encoding


def normalize_encoding(encoding: str) -> str:
    """Return the spelling of `encoding` that both Python and iconv accept."""
    try:
        name = codecs.lookup(encoding).name
    except LookupError:
        raise InputError(f"unknown encoding {encoding!r}") from None
    return _ICONV_NAMES.get(name, name)
