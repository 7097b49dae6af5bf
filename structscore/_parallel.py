"""Sharing work through joblib, whose backend may be a Dask cluster, and among BLAS's threads."""

from __future__ import annotations

import math
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from itertools import islice
from numbers import Integral
from typing import Any, TypeVar

from joblib import Parallel, delayed, effective_n_jobs
from joblib.parallel import get_active_backend
from threadpoolctl import ThreadpoolController

from ._locks import Lock
from ._once import load_once

T = TypeVar("T")

# Small enough that a lost worker costs little, and that slow ones do not hold the rest up.
_MAX_TASK_SIZE = 64
_TASKS_PER_WORKER = 4

# One entry for each running block of ``one_blas_thread``. Only the first holds the old limits.
_limits: list[Any] = []
_limits_lock = Lock()


def count_workers(n_jobs: int | None) -> int:
    """Return how many workers there are. Inside a worker, None means one."""
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs must be None or an integer other than 0; got {n_jobs!r}.")
    if n_jobs is None and _is_nested():
        return 1
    return effective_n_jobs(n_jobs)


def batched(items: Iterable[T], size: int) -> Iterator[list[T]]:
    """Yield lists of ``size`` items, of which the last may be shorter."""
    rest = iter(items)
    return iter(lambda: list(islice(rest, size)), [])


def ahead(
    pool: Executor, function: Callable[..., T], items: Iterable[Any], most: int
) -> Iterator[T]:
    """Yield ``function(item)`` in order, with ``most`` more under way. Then shut the pool down."""
    running: deque[Future[T]] = deque()
    try:
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > most:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)


def share_out(items: list[T], n_jobs: int | None, most: int) -> list[list[T]]:
    """Cut a list into tasks of at most ``most`` items, and smaller ones for several workers."""
    if (workers := count_workers(n_jobs)) > 1:
        most = min(most, _MAX_TASK_SIZE, math.ceil(len(items) / workers))
    return list(batched(items, most))


def run(
    function: Callable[..., T], tasks: Iterable[Any], n_jobs: int | None, prefer: str | None = None
) -> Iterator[T]:
    """Yield ``function(*task)`` for each task, in order, as soon as it is ready."""
    if (workers := count_workers(n_jobs)) == 1:
        return (function(*task) for task in tasks)
    calls = (delayed(function)(*task) for task in tasks)
    if get_active_backend(prefer)[0].supports_return_generator:
        return Parallel(n_jobs, return_as="generator", batch_size=1, prefer=prefer)(calls)
    return _in_rounds(Parallel(n_jobs, batch_size=1), calls, _TASKS_PER_WORKER * workers)


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Compute small products on the calling thread alone.

    BLAS's other threads gain nothing on them, and afterwards spin on cores that the model needs.
    The limit is the whole process's, so it ends with the last block of any thread.
    """
    pools = load_once("BLAS", lambda: ThreadpoolController().select(user_api="blas"))
    with _limits_lock:
        _limits.append(None if _limits else pools.limit(limits=1))
    try:
        yield
    finally:
        with _limits_lock:
            if limit := _limits.pop():
                limit.restore_original_limits()


def _in_rounds(parallel: Any, calls: Iterator[Any], size: int) -> Iterator[Any]:
    """Run on a backend that returns only whole lists, such as "multiprocessing"."""
    with parallel:
        for some in batched(calls, size):
            yield from parallel(some)


def _is_nested() -> bool:
    backend = get_active_backend()[0]
    if type(backend).__name__ != "DaskDistributedBackend":
        return bool(backend.nesting_level)
    from distributed import get_worker

    try:
        return get_worker() is not None
    except ValueError:
        return False
