"""The stores that nobody names: a process's cache, and the one in the user's cache folder."""

from __future__ import annotations

import logging
from collections.abc import Callable, Iterable, Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from cachetools import LRUCache

from .._once import load_once, user_cache
from ._store import LOCK, Store

_ENTRY_OVERHEAD = 400
_DISK_CACHE_BYTES = 2**30
_DISK_CACHE_WAIT_SECONDS = 0.5

logger = logging.getLogger("structscore")


class Cache:
    """Keep the most recently used arrays in memory, and spill the rest to a temporary file."""

    def __init__(self, memory_bytes: int, disk_bytes: int, is_for_one_call: bool = False) -> None:
        self._memory: LRUCache[str, np.ndarray] = LRUCache(memory_bytes, _size)
        self._disk = Store(max_bytes=disk_bytes)
        self._has_spilled, self.is_for_one_call = False, is_for_one_call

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


class DiskCache:
    """What is derived from a model's own files, for later runs. A failure stops nothing."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._has_failed = folder, False
        self._open = cache(lambda: Store(folder, _DISK_CACHE_BYTES, _DISK_CACHE_WAIT_SECONDS))

    def get(self, keys: Iterable[str]) -> dict[str, np.ndarray]:
        """Return the entries that exist and are sound."""
        return self._attempt(lambda store: store.get(keys)) or {}

    def put(self, entries: Mapping[str, np.ndarray]) -> None:
        """Store the entries, if that can be done."""
        self._attempt(lambda store: None if store.write_failed else store.put(entries))

    def _attempt(self, work: Callable[[Store], Any]) -> Any:
        try:
            return None if self._has_failed else work(self._open())
        except OSError as error:
            self._has_failed = True
            logger.warning(
                "%s cannot be used (%s), so the model starts more slowly. If that lasts, delete "
                "it, or set STRUCTSCORE_CACHE to a folder that you can write to.",
                self._folder,
                error.__cause__ or error,
            )


def disk_cache() -> DiskCache:
    """Return the cache of int8 weights and of the digests of model files."""
    folder = user_cache() / "models" / "weights"
    return load_once(folder, lambda: DiskCache(folder))
