"""Locks that a forked process can still take."""

from __future__ import annotations

import os
import sys
import threading
from weakref import WeakSet


class Lock:
    """A re-entrant lock that is free in a forked child, where its holder no longer exists.

    With ``delays_fork``, a fork waits for the holder, so that the child inherits nothing half
    changed. Such a lock lives as long as the process, and its holder must take no other of them.
    """

    def __init__(self, *, delays_fork: bool = False) -> None:
        self._lock = threading.RLock()
        _locks.add(self)
        if delays_fork and _CAN_FORK:
            os.register_at_fork(
                before=self.acquire, after_in_parent=self.release, after_in_child=self.release
            )

    def acquire(self, blocking: bool = True) -> bool:
        return self._lock.acquire(blocking)

    def release(self) -> None:
        self._lock.release()

    def __enter__(self) -> None:
        self.acquire()

    def __exit__(self, *error: object) -> None:
        self.release()


def _free_abandoned() -> None:
    for lock in _locks:
        if lock.acquire(blocking=False):
            lock.release()
        else:
            lock._lock = threading.RLock()
    # Unlike logging, tqdm does not free the lock that its bars share.
    if bars := sys.modules.get("tqdm.std"):
        bars.TqdmDefaultWriteLock.th_lock._at_fork_reinit()


_locks: WeakSet[Lock] = WeakSet()
if _CAN_FORK := hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_free_abandoned)
