"""Runs a study's tasks, either locally through joblib or on a Dask cluster."""

import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from functools import cache, partial
from typing import Any, TypeVar

import joblib
from threadpoolctl import threadpool_limits

from yeanay._core import Error
from yeanay.base.extras import require_extra

T = TypeVar("T")
# Calls each task, and yields the results in the order of the tasks.
TaskRunner = Callable[[Iterable[Callable[[], Any]]], Iterator[Any]]
_CONNECT_TIMEOUT_SECONDS = 10
_WORKER_TIMEOUT_SECONDS = 120


@contextmanager
def open_task_runner(jobs: int | None = None, scheduler: str | None = None) -> Iterator[TaskRunner]:
    """Yields a runner on the Dask `scheduler` if one is given, or else on `jobs` local threads.

    Each task gets one BLAS thread, because floating-point sums depend on the thread count.
    """
    if scheduler:
        with _connect_to_cluster(scheduler) as client:
            yield partial(_run_on_cluster, client)
    else:
        with threadpool_limits(1):
            yield partial(_run_locally, jobs or -1)


def _run_locally(jobs: int, tasks: Iterable[Callable[[], T]]) -> Iterator[T]:
    # Threads share the features in memory, and the core and BLAS release the GIL.
    parallel = joblib.Parallel(jobs, prefer="threads", return_as="generator")
    yield from parallel(joblib.delayed(task)() for task in tasks)


@contextmanager
def _connect_to_cluster(address: str) -> Iterator[Any]:
    with require_extra("dask"):
        import distributed
    try:
        client = distributed.Client(address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise Error(f"cannot connect to a Dask scheduler at {address}: {error}") from error
    with client, warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        try:
            client.wait_for_workers(1, timeout=_WORKER_TIMEOUT_SECONDS)
            yield client
        except TimeoutError as error:
            raise Error(
                f"the Dask scheduler at {address} has no workers after {_WORKER_TIMEOUT_SECONDS} s"
            ) from error
        except (distributed.KilledWorker, distributed.CancelledError) as error:
            raise Error(f"the Dask cluster at {address} lost a task: {error}") from error


def _run_on_cluster(client: Any, tasks: Iterable[Callable[[], T]]) -> Iterator[T]:
    """Submits each task with its data, so that the scheduler can retry it if a worker dies.

    joblib's Dask backend scatters the data instead, and loses it with the worker that holds it.
    """
    pending: deque[Any] = deque()
    for task in tasks:
        pending.append(client.submit(_run_on_worker, _OpaqueTask(task), pure=False))
        if len(pending) > 2 * sum(client.nthreads().values()):
            yield pending.popleft().result()
    while pending:
        yield pending.popleft().result()


class _OpaqueTask:
    """Stops Dask from searching a task's arguments, which hold thousands of events, for futures."""

    def __init__(self, task: Callable[[], Any]) -> None:
        self.task = task


def _run_on_worker(wrapped: _OpaqueTask) -> Any:
    _set_single_blas_thread()
    return wrapped.task()


@cache
def _set_single_blas_thread() -> None:
    threadpool_limits(1)
