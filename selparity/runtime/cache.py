"""Where compiled kernels and R environments are kept."""

import os
from pathlib import Path

from platformdirs import user_cache_path


def get_cache_root() -> Path:
    """Return the directory that holds everything selparity caches; SELPARITY_CACHE moves it."""
    return Path(os.environ.get("SELPARITY_CACHE") or user_cache_path("selparity")).absolute()
