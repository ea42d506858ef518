"""The one routine that hashes code. Manifests and baselines store its digests."""

import hashlib
from collections.abc import Iterable
from pathlib import Path
from typing import Any


def hash_code(parts: Iterable[bytes | str | Path], length: int = 64) -> str:
    """Return the first `length` hex digits of the SHA-256 of `parts`, concatenated.

    A `str` is encoded as UTF-8, and a `Path` stands for the content of its file.
    """
    digest = hashlib.sha256()
    for part in parts:
        content = part.read_bytes() if isinstance(part, Path) else part
        digest.update(content.encode() if isinstance(content, str) else content)
    return digest.hexdigest()[:length]


def hash_object(value: Any, algorithm: str = "md5") -> str:
    """Return a digest of an in-memory object, which has no source file for `hash_code`."""
    import joblib

    return str(joblib.hash(value, algorithm))
