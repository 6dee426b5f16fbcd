"""Progress bars, which are shown only on a terminal."""

import sys
from collections.abc import Iterable, Iterator
from threading import Lock
from typing import TypeVar

T = TypeVar("T")
_bar_lock = Lock()


def track_progress(items: Iterable[T], description: str, total: int | None = None) -> Iterable[T]:
    """Yields `items`, with a progress bar on standard error if that is a terminal."""
    if not (sys.stderr and sys.stderr.isatty()):
        return items
    return _track_unless_nested(items, description, total)


def _track_unless_nested(items: Iterable[T], description: str, total: int | None) -> Iterator[T]:
    """Only one bar is shown at a time, across all threads."""
    if not _bar_lock.acquire(blocking=False):
        yield from items
        return
    try:
        yield from _show_bar(items, description, total)
    finally:
        _bar_lock.release()


def _show_bar(items: Iterable[T], description: str, total: int | None) -> Iterator[T]:
    from rich.console import Console
    from rich.markup import escape
    from rich.progress import Progress

    # Rich moves standard output to the terminal, which is wrong if it is a file or a pipe.
    redirects_stdout = bool(sys.stdout and sys.stdout.isatty())
    with Progress(
        console=Console(stderr=True), transient=True, redirect_stdout=redirects_stdout
    ) as bar:
        yield from bar.track(items, total, description=escape(description))
