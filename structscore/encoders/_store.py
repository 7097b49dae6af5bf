"""Arrays on disk, in one SQLite file."""

from __future__ import annotations

import json
import logging
import os
import sqlite3
import weakref
import zlib
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numpy as np

from .._locks import Lock

T = TypeVar("T")

FILE_NAME = "embeddings-v1.sqlite"
_SCHEMA = """CREATE TABLE IF NOT EXISTS arrays (
    key TEXT PRIMARY KEY, dtype TEXT NOT NULL, shape TEXT NOT NULL,
    crc32 INTEGER NOT NULL, data BLOB NOT NULL)"""
_FIRST_TYPES = ("<f4", "|u1")

LOCK = Lock(delays_fork=True)
"""Guards every store and cache. A child forked during a write would find the file locked."""
# Files that stayed locked. Nobody waits for one again until it has been written to.
_locked: set[Path | None] = set()

logger = logging.getLogger("structscore")


class Store:
    """A mapping from strings to arrays that threads and processes can share.

    Parameters
    ----------
    folder : Path or None
        None makes a private file that vanishes with the process, even a killed one.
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
        # By process id, because a connection must not be used across a fork.
        self._connections: dict[int, sqlite3.Connection] = {}
        weakref.finalize(self, _close_own, self._connections)
        self.write_failed = False
        if folder is not None:
            try:
                folder.mkdir(0o700, parents=True, exist_ok=True)
            except OSError as error:
                raise OSError(
                    f"cache={str(folder)!r} must be a writable folder: {error}"
                ) from error
            _make_private(folder / FILE_NAME)

    def get(self, keys: Iterable[str]) -> dict[str, np.ndarray]:
        """Return the entries that exist."""
        query = "SELECT dtype, shape, crc32, data FROM arrays WHERE key = ?"

        def read(database: sqlite3.Connection) -> dict[str, np.ndarray]:
            database.execute("BEGIN")
            return {k: _array(k, *row) for k in keys for row in database.execute(query, (k,))}

        return self._transact(read, if_locked={})

    def lacking(self, keys: Iterable[str]) -> list[str]:
        """Return the keys that have no entry."""
        query, keys = "SELECT 1 FROM arrays WHERE key = ?", list(keys)

        def read(database: sqlite3.Connection) -> list[str]:
            database.execute("BEGIN")
            return [key for key in keys if not database.execute(query, (key,)).fetchall()]

        return self._transact(read, if_locked=keys)

    def put(self, entries: Mapping[str, np.ndarray]) -> None:
        """Store all of the entries or none. A full disk is reported once, and is not fatal."""
        headers = ((key, a.dtype.str, json.dumps(a.shape), a.data) for key, a in entries.items())
        rows = ((*header, _checksum(header, data), data) for *header, data in headers)

        def write(database: sqlite3.Connection) -> None:
            try:
                database.executemany("INSERT OR IGNORE INTO arrays VALUES (?, ?, ?, ?, ?)", rows)
                self._trim(database)
                database.commit()
                _locked.discard(self._path)
            except sqlite3.OperationalError as error:
                database.rollback()
                if "is locked" in str(error):
                    raise
                if not self.write_failed:
                    logger.warning(
                        "Embeddings cannot be written to %s (%s), so some may be encoded again. "
                        "Free some space, or pass another cache folder.",
                        self._path or "the temporary folder",
                        error,
                    )
                self.write_failed = True

        self._transact(write, if_locked=None)

    def _trim(self, database: sqlite3.Connection) -> None:
        used = """SELECT (page_count - freelist_count) * page_size
            FROM pragma_page_count, pragma_freelist_count, pragma_page_size"""
        oldest = "DELETE FROM arrays WHERE rowid = (SELECT min(rowid) FROM arrays)"
        while self._max_bytes and database.execute(used).fetchone()[0] > self._max_bytes:
            if not database.execute(oldest).rowcount:
                break

    def _transact(self, work: Callable[[sqlite3.Connection], T], if_locked: T) -> T:
        with LOCK:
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
            if self._path not in _locked:
                logger.warning(
                    "Another process holds %s, so this one goes on without it.", self._path
                )
            _locked.add(self._path)
            return if_locked

    def _connect(self) -> sqlite3.Connection:
        if os.getpid() not in self._connections:
            database = sqlite3.connect(self._path or "", check_same_thread=False)
            self._connections[os.getpid()] = database
        database, wait = self._connections[os.getpid()], self._wait * (self._path not in _locked)
        database.execute(f"PRAGMA busy_timeout = {round(1000 * wait)}")
        database.execute(_SCHEMA)
        return database


def _make_private(path: Path) -> None:
    """Make the file its owner's alone, unless it was opened to a group and to nobody else."""
    # Closing a file would drop this process's locks on it, so one that exists is not opened.
    with LOCK, suppress(OSError):
        if not path.exists():
            path.touch(0o600, exist_ok=False)
        elif path.stat().st_mode & 0o007:
            path.chmod(0o600)


def _checksum(header: Iterable[Any], data: Any) -> int:
    return zlib.crc32(":".join(map(str, header)).encode(errors="replace"), zlib.crc32(data))


def _array(key: str, dtype: str, shape: str, crc32: int, data: bytes) -> np.ndarray:
    # A checksum may cover the data alone. Such rows have one of two types, and a wrong shape
    # does not fit the data.
    if crc32 != _checksum((key, dtype, shape), data) and not (
        crc32 == zlib.crc32(data) and dtype in _FIRST_TYPES
    ):
        raise sqlite3.DatabaseError("an entry fails its checksum")
    return np.frombuffer(data, dtype).reshape(json.loads(shape))


def _close_own(connections: dict[int, sqlite3.Connection]) -> None:
    if database := connections.pop(os.getpid(), None):
        database.close()
