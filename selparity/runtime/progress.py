"""A progress bar for long fits, fed by Python loops and by compiled kernels."""

import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from threading import Event
from typing import TYPE_CHECKING, TypeVar

if TYPE_CHECKING:
    from rich.progress import Progress

Item = TypeVar("Item")

_DELAY_SECONDS = 1.0


class _ProgressBar:
    """Drawn by the first update after `_DELAY_SECONDS`, so that short fits never import rich."""

    def __init__(self, description: str) -> None:
        self.loops: list[list[int]] = []  # [completed, running, total], outermost first
        self.kernel_fraction: float | None = None
        self._description = description
        self._start_time = time.monotonic()
        self._display: Progress | None = None

    def update_display(self) -> None:
        if time.monotonic() - self._start_time < _DELAY_SECONDS:
            return
        fraction = self.kernel_fraction
        for completed, running, total in reversed(self.loops):
            fraction = (completed + running * (fraction or 0.0)) / total
        display = self._display or self._start_display()
        if fraction is not None:
            display.update(display.task_ids[0], completed=fraction, total=1.0)

    def _start_display(self) -> "Progress":
        from rich import console, progress

        self._display = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.TaskProgressColumn(),
            progress.TimeElapsedColumn(),
            console=console.Console(stderr=True),
            transient=True,
            redirect_stdout=False,
        )
        self._display.add_task(self._description, total=None)
        self._display.tasks[0].start_time = self._start_time
        self._display.start()
        return self._display

    def stop_display(self) -> None:
        if self._display is not None:
            self._display.stop()


_current_bar: ContextVar[_ProgressBar | None] = ContextVar("progress_bar", default=None)
# A worker thread receives no signals; once this is set, its kernel stops at the next poll.
cancellation: ContextVar[Event | None] = ContextVar("cancellation", default=None)


@contextmanager
def show_progress(description: str) -> Iterator[None]:
    """Show a bar for the enclosed work if stderr is a terminal and no bar is open."""
    if _current_bar.get() is not None or not (sys.stderr and sys.stderr.isatty()):
        yield
        return
    bar = _ProgressBar(description)
    token = _current_bar.set(bar)
    try:
        yield
    finally:
        _current_bar.reset(token)
        bar.stop_display()


def track_progress(
    items: Iterable[Item], total: int, get_size: Callable[[Item], int] = lambda _: 1
) -> Iterable[Item]:
    """Return `items`, whose sizes sum to `total`; iterating over them advances the open bar."""
    bar = _current_bar.get()
    return items if bar is None else _advance_bar(bar, items, total, get_size)


def _advance_bar(
    bar: _ProgressBar, items: Iterable[Item], total: int, get_size: Callable[[Item], int]
) -> Iterator[Item]:
    loop, depth = [0, 0, total], len(bar.loops)
    bar.loops.append(loop)
    try:
        for item in items:
            loop[1], bar.kernel_fraction = get_size(item), None
            bar.update_display()
            yield item
            loop[0] += loop[1]
    finally:
        del bar.loops[depth:]


def report_kernel_progress(fraction: float | None) -> None:
    """Update the open bar from a running kernel; `fraction` is None if it has not changed."""
    if (event := cancellation.get()) is not None and event.is_set():
        raise KeyboardInterrupt
    if (bar := _current_bar.get()) is not None:
        if fraction is not None:
            bar.kernel_fraction = fraction
        bar.update_display()
