"""Running several batches at once, each on its own share of the CPU's cores.

Cores that share one batch wait for each other after every operation, and all wait while Python
runs. Cores with a batch each never do, and they work on while the caller parses or scores.
"""

from __future__ import annotations

import ctypes
import math
import platform
import sys
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from threading import Thread
from typing import TypeVar

import torch

from .._locks import Lock
from .._parallel import ahead

T = TypeVar("T")
R = TypeVar("R")

# With fewer batches for each worker, the cores that finish first would idle for too long.
_BATCHES_EACH = 2
# How long a thread waits for the GIL after each call into torch. Python's default is 5 ms.
_SWITCH_SECONDS = 1e-4

_lock, _background_lock = Lock(), Lock()


def side_by_side(function: Callable[[T], R], batches: Sequence[T]) -> Iterator[R]:
    """Yield ``function(batch)`` in order, on no more cores than torch may use in this thread."""
    with _lock:
        cores = torch.get_num_threads()
    threads = math.ceil(cores / max(1, len(batches) // _BATCHES_EACH))
    workers = cores // threads
    # Only OpenMP has a number of threads for each caller.
    if workers == 1 or not torch.backends.openmp.is_available():
        yield from map(function, batches)
        return
    pool = ThreadPoolExecutor(workers, initializer=_limit_this_thread, initargs=(threads,))
    try:
        yield from ahead(pool, function, batches, _BATCHES_EACH * workers)
    finally:
        # glibc keeps what each thread has freed for that thread, though it has ended.
        if platform.libc_ver()[0] == "glibc":
            ctypes.CDLL(None).malloc_trim(0)


def in_background(load: Callable[[], object]) -> Thread:
    """Start ``load`` on one core. An error is ignored, since the next use raises it again."""

    def run() -> None:
        _limit_this_thread(1)
        with _background_lock:
            usual = sys.getswitchinterval()
            sys.setswitchinterval(_SWITCH_SECONDS)
            with suppress(Exception):
                load()
            sys.setswitchinterval(usual)

    (thread := Thread(target=run, name="structscore loader")).start()
    return thread


def _limit_this_thread(threads: int) -> None:
    """Set how many threads torch uses for the calling thread alone.

    torch also makes that number the default for later threads, so another thread restores it.
    """
    with _lock:
        usual = torch.get_num_threads()
        torch.set_num_threads(threads)
        other = Thread(target=torch.set_num_threads, args=(usual,))
        other.start()
        other.join()
