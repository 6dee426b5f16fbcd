"""Thread pools for functions that release the GIL, in the C++ core or in a decoder."""

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import ContextVar
from queue import SimpleQueue
from threading import Event
from typing import Any, TypeVar

T = TypeVar("T")
R = TypeVar("R")

_PREFETCH_PER_THREAD = 8  # limits the memory held by unconsumed results
_END = object()
_core_limit = ContextVar("cores", default=0)


@contextmanager
def set_core_limit(count: int) -> Iterator[None]:
    """Limits `count_cores` to `count` in this thread, within the block."""
    token = _core_limit.set(count)
    try:
        yield
    finally:
        _core_limit.reset(token)


def count_cores() -> int:
    """Returns the limit from `set_core_limit`, or else the cores available to this process."""
    if limit := _core_limit.get():
        return limit
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def map_in_threads(function: Callable[[T], R], items: Iterable[T]) -> Iterator[R]:
    """Like `map`, on all cores. Results are in the order of `items`."""
    return iter_chained(lambda item: [function(item)], items)


def iter_chained(
    function: Callable[[T], Iterable[R]], items: Iterable[T]
) -> Generator[R, None, None]:
    """Runs `function` on each item in threads, and yields all results in order, without delay.

    An exception is raised at its position in that order. Closing the generator stops each call at
    its next result.
    """
    worker_count = count_cores()
    if worker_count == 1:
        for item in items:
            yield from function(item)
        return
    closed = Event()

    def run_task(item: T, results: SimpleQueue[Any]) -> None:
        try:
            for result in function(item):
                if closed.is_set():
                    return
                results.put(result)
        finally:
            results.put(_END)

    def drain(future: Future[None], results: SimpleQueue[Any]) -> Iterator[R]:
        while (result := results.get()) is not _END:
            yield result
        future.result()

    pending: deque[Iterator[R]] = deque()
    pool = ThreadPoolExecutor(worker_count)
    try:
        for item in items:
            results: SimpleQueue[Any] = SimpleQueue()
            pending.append(drain(pool.submit(run_task, item, results), results))
            if len(pending) > _PREFETCH_PER_THREAD * worker_count:
                yield from pending.popleft()
        while pending:
            yield from pending.popleft()
    finally:
        closed.set()
        pool.shutdown(cancel_futures=True)
