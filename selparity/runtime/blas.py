"""Limits the threads of the linear algebra libraries."""

from contextlib import AbstractContextManager
from functools import cache
from importlib import import_module
from typing import Any


def limit_blas_threads() -> AbstractContextManager[Any]:
    """Return a context in which numpy's and scipy's BLAS have one thread."""
    return _find_libraries().limit(limits=1, user_api="blas")


@cache  # the search takes several milliseconds
def _find_libraries() -> Any:
    from threadpoolctl import ThreadpoolController

    import_module("scipy.linalg.cython_blas")  # kernels load it on first use
    return ThreadpoolController()
