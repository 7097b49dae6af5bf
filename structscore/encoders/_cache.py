"""Arrays in memory up to a limit, and on disk past it."""

from __future__ import annotations

from collections.abc import Iterable, Mapping

import numpy as np
from cachetools import LRUCache

from ._store import LOCK, Store

_ENTRY_OVERHEAD = 400


class Cache:
    """Keep the most recently used arrays in memory, and spill the rest to a temporary file."""

    def __init__(self, memory_bytes: int, disk_bytes: int) -> None:
        self._memory: LRUCache[str, np.ndarray] = LRUCache(memory_bytes, _size)
        self._disk = Store(max_bytes=disk_bytes)
        self._has_spilled = False

    def get(self, keys: Iterable[str]) -> dict[str, np.ndarray]:
        """Return the entries that exist."""
        with LOCK:
            held = {key: self._memory.get(key) for key in keys}
            found = {key: array for key, array in held.items() if array is not None}
            absent = held.keys() - found.keys()
            return found | self._disk.get(absent) if absent and self._has_spilled else found

    def lacking(self, keys: Iterable[str]) -> list[str]:
        """Return the keys that have no entry."""
        with LOCK:
            absent = [key for key in keys if key not in self._memory]
            return self._disk.lacking(absent) if absent and self._has_spilled else absent

    def put(self, entries: Mapping[str, np.ndarray]) -> None:
        """Store the entries."""
        memory, spilled = self._memory, dict[str, np.ndarray]()
        with LOCK:
            for key, array in entries.items():
                while memory and memory.currsize + _size(array) > memory.maxsize:
                    spilled.update([memory.popitem()])
                # A copy, so that the entry does not keep its whole batch alive.
                (memory if _size(array) <= memory.maxsize else spilled)[key] = array.copy()
            if spilled:
                self._has_spilled = True
                self._disk.put(spilled)


def _size(array: np.ndarray) -> int:
    return array.nbytes + _ENTRY_OVERHEAD
