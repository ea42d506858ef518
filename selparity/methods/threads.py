"""Runs the independent parts of one fit, such as folds and resamples, on several threads.

Kernels release the GIL. The parts and their order do not depend on the number of threads, and BLAS
has one thread meanwhile, so results have the same bits for any `n_jobs`. Outside `use_threads`,
as in a study's workers, and inside a part, there is one thread.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import Context, ContextVar
from itertools import chain, islice
from numbers import Integral
from threading import Event
from typing import Any, TypeVar

from selparity.core.errors import InputError
from selparity.kernels.deferral import is_deferred
from selparity.runtime.blas import limit_blas_threads
from selparity.runtime.progress import cancellation

Item = TypeVar("Item")
Result = TypeVar("Result")

MIN_CELL_COUNT = 20_000  # a smaller problem spends most of its time in Python, holding the GIL

_thread_count = ContextVar("thread_count", default=1)


def parse_thread_count(n_jobs: Any) -> int:
    """Return the number of threads for `n_jobs`: None is 1, and -1 stands for one per core."""
    if n_jobs is None:
        return 1
    if not isinstance(n_jobs, Integral) or isinstance(n_jobs, bool) or n_jobs == 0 or n_jobs < -1:
        raise InputError(
            f"n_jobs (--jobs) must be a positive integer, or -1 for one per core; got {n_jobs!r}"
        )
    return int(n_jobs)


@contextmanager
def use_threads(thread_count: int) -> Iterator[None]:
    """Let `map_in_threads` use `thread_count` threads in the enclosed work."""
    token = _thread_count.set(thread_count)
    try:
        yield
    finally:
        _thread_count.reset(token)


def get_thread_count() -> int:
    """Return the argument of the enclosing `use_threads`, or 1."""
    return _thread_count.get()


def map_in_threads(
    function: Callable[[Item], Result], items: Iterable[Item], cell_count: int
) -> Iterator[Result]:
    """Return `map(function, items)`, for the parts of a problem with `cell_count` cells."""
    if cell_count < MIN_CELL_COUNT:
        return map(function, items)
    return _map_large_parts(function, iter(items))


def _map_large_parts(function: Callable[[Item], Result], items: Iterator[Item]) -> Iterator[Result]:
    from concurrent.futures import Future, ThreadPoolExecutor

    thread_count = 1 if is_deferred() else _thread_count.get()
    if thread_count == -1:
        from joblib import cpu_count  # respects cgroup and affinity limits

        thread_count = cpu_count()
    first_items = list(islice(items, min(thread_count, 2)))
    is_serial, items = len(first_items) < 2, chain(iter(first_items), items)
    del first_items
    with limit_blas_threads():
        if is_serial:  # a single part keeps the threads for its own parts
            yield from map(function, items)
            return
        executor, is_cancelled, context = ThreadPoolExecutor(thread_count), Event(), Context()
        context.run(cancellation.set, is_cancelled)
        pending: deque[Future[Result]] = deque()
        try:
            for item in items:
                pending.append(executor.submit(context.copy().run, function, item))
                if len(pending) >= 2 * thread_count:  # bounds the memory of items and results
                    yield pending.popleft().result()
            while pending:
                yield pending.popleft().result()
        finally:
            is_cancelled.set()
            executor.shutdown(cancel_futures=True)
