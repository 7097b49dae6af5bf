"""Arrays on disk, in one SQLite file."""

from __future__ import annotations

import json
import logging
import os
import sqlite3
import weakref
import zlib
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from .._locks import Lock

FILE_NAME = "embeddings-v1.sqlite"
_SCHEMA = """CREATE TABLE IF NOT EXISTS arrays (
    key TEXT PRIMARY KEY, dtype TEXT NOT NULL, shape TEXT NOT NULL,
    crc32 INTEGER NOT NULL, data BLOB NOT NULL)"""
_LOCK_WAIT_SECONDS = 120
_FIRST_TYPES = ("<f4", "|u1")

LOCK = Lock(delays_fork=True)
"""Guards every store and cache. A child forked during a write would find the file locked."""

logger = logging.getLogger("structscore")


class Store:
    """A mapping from strings to arrays that threads and processes can share.

    Parameters
    ----------
    folder : Path or None
        None makes a private file that vanishes with the process, even a killed one.
    max_bytes : int, optional
        Past this size the oldest entries are dropped.
    """

    def __init__(self, folder: Path | None = None, max_bytes: int | None = None) -> None:
        self._path = None if folder is None else folder / FILE_NAME
        self._max_bytes = max_bytes
        # By process id, because a connection must not be used across a fork.
        self._connections: dict[int, sqlite3.Connection] = {}
        weakref.finalize(self, _close_own, self._connections)
        self._write_failed = False
        if folder is not None:
            try:
                folder.mkdir(parents=True, exist_ok=True)
            except OSError as error:
                raise OSError(
                    f"cache={str(folder)!r} must be a writable folder: {error}"
                ) from error

    def get(self, keys: Iterable[str]) -> dict[str, np.ndarray]:
        """Return the entries that exist."""
        found = {}
        query = "SELECT dtype, shape, crc32, data FROM arrays WHERE key = ?"
        with self._transaction() as database:
            database.execute("BEGIN")
            for key in keys:
                for dtype, shape, crc32, data in database.execute(query, (key,)):
                    if not _is_sound(key, dtype, shape, crc32, data):
                        raise sqlite3.DatabaseError("an entry fails its checksum")
                    found[key] = np.frombuffer(data, dtype).reshape(json.loads(shape))
        return found

    def lacking(self, keys: Iterable[str]) -> list[str]:
        """Return the keys that have no entry."""
        query = "SELECT 1 FROM arrays WHERE key = ?"
        with self._transaction() as database:
            database.execute("BEGIN")
            return [key for key in keys if not database.execute(query, (key,)).fetchall()]

    def put(self, entries: Mapping[str, np.ndarray]) -> None:
        """Store all of the entries or none. A full disk is reported once, and is not fatal."""
        headers = ((key, a.dtype.str, json.dumps(a.shape), a.data) for key, a in entries.items())
        rows = ((*header, _checksum(header, data), data) for *header, data in headers)
        with self._transaction() as database:
            try:
                database.executemany("INSERT OR IGNORE INTO arrays VALUES (?, ?, ?, ?, ?)", rows)
                self._trim(database)
                database.commit()
            except sqlite3.OperationalError as error:
                database.rollback()
                if not self._write_failed:
                    logger.warning(
                        "Embeddings cannot be written to %s (%s), so some may be encoded again. "
                        "Free some space, or pass another cache folder.",
                        self._path or "the temporary folder",
                        error,
                    )
                self._write_failed = True

    def _trim(self, database: sqlite3.Connection) -> None:
        used = """SELECT (page_count - freelist_count) * page_size
            FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
        oldest = "DELETE FROM arrays WHERE rowid = (SELECT min(rowid) FROM arrays)"
        while self._max_bytes and database.execute(used).fetchone()[0] > self._max_bytes:
            if not database.execute(oldest).rowcount:
                break

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with LOCK:
            try:
                with self._connect() as database:
                    yield database
            except (sqlite3.DatabaseError, ValueError, TypeError) as error:
                raise OSError(
                    f"The embedding cache {self._path or 'in the temporary folder'} cannot be "
                    f"used: {error}. Delete that file to start it afresh, or pass another cache "
                    "folder."
                ) from error

    def _connect(self) -> sqlite3.Connection:
        if os.getpid() not in self._connections:
            database = sqlite3.connect(
                self._path or "", timeout=_LOCK_WAIT_SECONDS, check_same_thread=False
            )
            try:
                database.execute(_SCHEMA)
            except sqlite3.Error:
                database.close()
                raise
            self._connections[os.getpid()] = database
        return self._connections[os.getpid()]


def is_from_first_release(folder: Path) -> bool:
    """Tell whether release 0.1.0 began the store in this folder."""
    if not (folder / FILE_NAME).is_file():
        return False
    with Store(folder)._transaction() as database:
        oldest = database.execute("SELECT crc32, data FROM arrays ORDER BY rowid LIMIT 1")
        return any(crc32 == zlib.crc32(data) for crc32, data in oldest)


def _checksum(header: Iterable[Any], data: Any) -> int:
    return zlib.crc32(":".join(map(str, header)).encode(errors="replace"), zlib.crc32(data))


def _is_sound(key: str, dtype: str, shape: str, crc32: int, data: bytes) -> bool:
    if crc32 == _checksum((key, dtype, shape), data):
        return True
    # The checksums of 0.1.0 cover the data alone, but that release wrote only two types, and
    # a wrong shape does not fit the data.
    return crc32 == zlib.crc32(data) and dtype in _FIRST_TYPES


def _close_own(connections: dict[int, sqlite3.Connection]) -> None:
    if database := connections.pop(os.getpid(), None):
        database.close()
