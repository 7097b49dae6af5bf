"""Locks and thread pools, made safe for a fork."""

from __future__ import annotations

import os
import sys
import threading
from typing import Any

_at_fork: Any = getattr(os, "register_at_fork", dict)


def Lock(*, delays_fork: bool = False) -> threading.RLock:
    """Return a lock for the life of the process. In a forked child, no other thread holds it.

    With ``delays_fork``, a fork waits for the holder, so that the child inherits nothing half
    changed. A thread must never hold two such locks at once.
    """
    lock: Any = threading.RLock()
    if delays_fork:
        _at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)
    else:
        _at_fork(after_in_child=lambda: lock._is_owned() or lock._at_fork_reinit())
    return lock


def _reset_libraries() -> None:
    if bars := sys.modules.get("tqdm.std"):
        bars.TqdmDefaultWriteLock.th_lock._at_fork_reinit()
    # OpenMP would wait for ever for the threads that the parent had.
    if faiss := sys.modules.get("faiss"):
        faiss.omp_set_num_threads(1)
    if torch := sys.modules.get("torch"):
        torch.set_num_threads(1)


_at_fork(after_in_child=_reset_libraries)
