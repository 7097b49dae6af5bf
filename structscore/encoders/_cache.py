"""The caches of arrays: in an SQLite file, in memory, and in the user's cache folder."""

from __future__ import annotations

import json
import logging
import os
import sqlite3
import weakref
import zlib
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from cachetools import LRUCache

from .._locks import Lock
from .._once import load_once, user_cache

T = TypeVar("T")

FILE_NAME = "embeddings-v1.sqlite"
_SCHEMA = """CREATE TABLE IF NOT EXISTS arrays (
    key TEXT PRIMARY KEY, dtype TEXT NOT NULL, shape TEXT NOT NULL,
    crc32 INTEGER NOT NULL, data BLOB NOT NULL)"""
_ENTRY_OVERHEAD = 400

# Guards every cache. A child that was forked during a write would find the file locked.
_lock = Lock(delays_fork=True)
# Files that stayed locked. Nobody waits for one again until it has been written to.
_locked_files: set[Path | None] = set()

logger = logging.getLogger("structscore")


class Store:
    """A file that maps strings to arrays, which threads and processes can share.

    Parameters
    ----------
    folder : Path or None
        It is created on first use. None makes a private file that vanishes with the process,
        even a killed one.
    max_bytes : int, optional
        Past this size the oldest entries are dropped.
    wait : float
        After so many seconds of another process's lock, the work goes on without the file.
    """

    def __init__(
        self, folder: Path | None = None, max_bytes: int | None = None, wait: float = 10
    ) -> None:
        self._path = None if folder is None else folder / FILE_NAME
        self._max_bytes, self._wait = max_bytes, wait
        self._has_warned = False
        # By process id, because a connection must not be used across a fork.
        self._connections: dict[int, sqlite3.Connection] = {}
        weakref.finalize(self, _close_own, self._connections)

    def get(self, keys: Iterable[str]) -> dict[str, np.ndarray]:
        """Return the entries that exist."""
        return self._select("key, dtype, shape, crc32, data", keys, read_entry)

    def missing(self, keys: Collection[str]) -> list[str]:
        """Return the keys that have no entry, without reading the arrays of the others."""
        present = self._select("key", keys, str)
        return [key for key in keys if key not in present]

    def put(self, entries: Mapping[str, np.ndarray]) -> None:
        """Store all of the entries or none. A full disk is reported once, and is not fatal."""
        headers = ((key, a.dtype.str, json.dumps(a.shape), a.data) for key, a in entries.items())
        rows = ((*header, checksum(header, data), data) for *header, data in headers)

        def write(database: sqlite3.Connection) -> None:
            try:
                database.executemany("INSERT OR IGNORE INTO arrays VALUES (?, ?, ?, ?, ?)", rows)
                self._trim(database)
                database.commit()
                _locked_files.discard(self._path)
            except sqlite3.OperationalError as error:
                database.rollback()
                if "is locked" in str(error):
                    raise
                if not self._has_warned:
                    logger.warning(
                        "Embeddings cannot be written to %s (%s), so some may be encoded again. "
                        "Free some space, or pass another cache folder.",
                        self._path or "the temporary folder",
                        error,
                    )
                self._has_warned = True

        self.transact(write)

    def transact(self, work: Callable[[sqlite3.Connection], T]) -> T | None:
        """Return ``work(database)``, or None if another process keeps the file locked."""
        with _lock:
            try:
                with self._connect() as database:
                    return work(database)
            except (sqlite3.DatabaseError, ValueError, TypeError) as error:
                if "is locked" not in str(error):
                    raise OSError(
                        f"The embedding cache {self._path or 'in the temporary folder'} cannot be "
                        f"used: {error}. Delete that file if it is yours, or pass another cache "
                        "folder."
                    ) from error
            if self._path not in _locked_files:
                logger.warning(
                    "Another process holds %s, so this one goes on without it.", self._path
                )
            _locked_files.add(self._path)
            return None

    def _select(self, columns: str, keys: Iterable[str], parse: Callable[..., T]) -> dict[str, T]:
        """Return ``parse(*columns)`` for each key that has a row."""
        query = f"SELECT {columns} FROM arrays WHERE key = ?"

        def read(database: sqlite3.Connection) -> dict[str, T]:
            database.execute("BEGIN")
            return {key: parse(*row) for key in keys for row in database.execute(query, (key,))}

        return self.transact(read) or {}

    def _trim(self, database: sqlite3.Connection) -> None:
        used = """SELECT (page_count - freelist_count) * page_size
            FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
        oldest = "DELETE FROM arrays WHERE rowid = (SELECT min(rowid) FROM arrays)"
        while self._max_bytes and database.execute(used).fetchone()[0] > self._max_bytes:
            if not database.execute(oldest).rowcount:
                break

    def _connect(self) -> sqlite3.Connection:
        if os.getpid() not in self._connections:
            if self._path:
                _create_private(self._path)
            database = sqlite3.connect(self._path or "", check_same_thread=False)
            self._connections[os.getpid()] = database
        database = self._connections[os.getpid()]
        wait = 0 if self._path in _locked_files else self._wait
        database.execute(f"PRAGMA busy_timeout = {round(1000 * wait)}")
        database.execute(_SCHEMA)
        return database


class Cache:
    """Keep the most recently used arrays in memory, and spill the rest to a temporary file."""

    def __init__(self, memory_bytes: int, disk_bytes: int, is_for_one_call: bool = False) -> None:
        self._memory: LRUCache[str, np.ndarray] = LRUCache(memory_bytes, _size)
        self._disk = Store(max_bytes=disk_bytes)
        self._has_spilled, self.is_for_one_call = False, is_for_one_call

    def get(self, keys: Iterable[str]) -> dict[str, np.ndarray]:
        """Return the entries that exist."""
        with _lock:
            held = {key: self._memory.get(key) for key in keys}
            found = {key: array for key, array in held.items() if array is not None}
            absent = held.keys() - found.keys()
            return found | self._disk.get(absent) if absent and self._has_spilled else found

    def missing(self, keys: Collection[str]) -> list[str]:
        """Return the keys that have no entry."""
        with _lock:
            absent = [key for key in keys if key not in self._memory]
            return self._disk.missing(absent) if absent and self._has_spilled else absent

    def put(self, entries: Mapping[str, np.ndarray]) -> None:
        """Store the entries."""
        memory, spilled = self._memory, dict[str, np.ndarray]()
        with _lock:
            for key, array in entries.items():
                while memory and memory.currsize + _size(array) > memory.maxsize:
                    spilled.update([memory.popitem()])
                # A copy, so that the entry does not keep its whole batch alive.
                (memory if _size(array) <= memory.maxsize else spilled)[key] = array.copy()
            if spilled:
                self._has_spilled = True
                self._disk.put(spilled)


class DiskCache(Store):
    """A store for what can be computed again from a model's files, so a failure is only logged."""

    _has_failed = False

    def transact(self, work: Callable[[sqlite3.Connection], T]) -> T | None:
        try:
            return None if self._has_failed else super().transact(work)
        except OSError as error:
            self._has_failed = True
            logger.warning(
                "%s cannot be used (%s), so the model starts more slowly. If that lasts, delete "
                "it, or set STRUCTSCORE_CACHE to a folder that you can write to.",
                self._path,
                error.__cause__ or error,
            )
            return None


def disk_cache() -> DiskCache:
    """Return the cache of int8 weights and of the digests of model files."""
    folder = user_cache() / "models" / "weights"
    return load_once(folder, lambda: DiskCache(folder, max_bytes=2**30, wait=0.5))


def checksum(header: Iterable[Any], data: Any) -> int:
    """Return the CRC of an array's bytes, followed by its key, type and shape."""
    return zlib.crc32(":".join(map(str, header)).encode(errors="replace"), zlib.crc32(data))


def read_entry(key: str, dtype: str, shape: str, crc32: int, data: bytes) -> np.ndarray:
    """Return the array in a row of the file, and raise if the row is damaged."""
    # The first releases took the checksum of the data alone. They stored only these two types,
    # and a wrong shape does not fit the data.
    if crc32 != checksum((key, dtype, shape), data) and not (
        crc32 == zlib.crc32(data) and dtype in ("<f4", "|u1")
    ):
        raise sqlite3.DatabaseError("an entry fails its checksum")
    return np.frombuffer(data, dtype).reshape(json.loads(shape))


def _create_private(path: Path) -> None:
    """Create a file that only its owner can read. One that only a group shares stays as it is."""
    try:
        path.parent.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise OSError(f"cache={str(path.parent)!r} must be a writable folder: {error}") from error
    # Closing a file would drop this process's locks on it, so one that exists is not opened.
    with suppress(OSError):
        if not path.exists():
            path.touch(0o600, exist_ok=False)
        elif path.stat().st_mode & 0o007:
            path.chmod(0o600)


def _size(array: np.ndarray) -> int:
    return array.nbytes + _ENTRY_OVERHEAD


def _close_own(connections: dict[int, sqlite3.Connection]) -> None:
    if database := connections.pop(os.getpid(), None):
        database.close()
