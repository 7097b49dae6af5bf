"""The SQLite file that lists an index's images, and the errors that it gives."""

from __future__ import annotations

import json
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import NamedTuple

from .._locks import Lock
from ._contents import Id
from ._settings import damaged

TABLES = ("layout", "counter", "slots", "images")
_LAYOUTS = {
    1: "CREATE TABLE layout (width INTEGER, boxes INTEGER, rank INTEGER)",
    2: """CREATE TABLE layout (width INTEGER, boxes INTEGER, rank INTEGER, nibbles INTEGER,
        version INTEGER)""",
}
_SCHEMA = (
    "CREATE TABLE counter (given INTEGER)",
    "INSERT INTO counter VALUES (0)",
    """CREATE TABLE slots (slot INTEGER PRIMARY KEY, pixels TEXT NOT NULL UNIQUE,
        whole_crc32 INTEGER NOT NULL, record_crc32 INTEGER NOT NULL)""",
    """CREATE TABLE images (id TEXT PRIMARY KEY, slot INTEGER NOT NULL, stamp TEXT,
        crc32 INTEGER NOT NULL)""",
)
ENTRIES = "SELECT id, pixels, stamp FROM images JOIN slots USING (slot)"
_LOCK_WAIT_SECONDS = 600
# How SQLite's messages begin when the disk or another process is at fault, and not the file.
_NOT_DAMAGE = ("database or disk is full", "disk I/O", "database is locked", "attempt", "unable")

# A child that was forked during a transaction would find the catalogue locked for good.
_sqlite_lock = Lock(delays_fork=True)


class Entry(NamedTuple):
    """The digest of an image's pixels, and the size, times and inode that its file had."""

    pixels: str
    stamp: str | None


@contextmanager
def transaction(
    path: Path, write: bool = True, create: bool = False, attach: Path | None = None
) -> Iterator[sqlite3.Connection]:
    """Open the catalogue for one transaction, with any other catalogue attached as "draft"."""
    if not create and not path.exists():
        raise damaged(path, "it is missing")
    try:
        with (
            _sqlite_lock,
            closing(sqlite3.connect(path, timeout=_LOCK_WAIT_SECONDS)) as database,
            database,
        ):
            if attach:
                database.execute("ATTACH CAST(? AS TEXT) AS draft", (bytes(attach),))
            database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
            yield database
    # SQLite's message can quote damaged bytes, which Python then fails to decode.
    except (sqlite3.Error, OSError, UnicodeDecodeError, json.JSONDecodeError) as error:
        if isinstance(error, OSError) and error.errno is None:
            raise
        if isinstance(error, OSError) or str(error).startswith(_NOT_DAMAGE):
            raise OSError(
                f"The index in {path.parent} cannot be {'written' if write else 'read'}: "
                f"{error}. It keeps every finished batch: mend the cause and run again."
            ) from error
        raise damaged(path, error) from None


def create_tables(database: sqlite3.Connection, version: int, generation: int) -> None:
    """Make the empty tables of a format."""
    for statement in (_LAYOUTS[version], *_SCHEMA, f"PRAGMA user_version = {generation}"):
        database.execute(statement)


def read_generation(database: sqlite3.Connection) -> int:
    """Return how often the index has been written anew."""
    return int(database.execute("PRAGMA user_version").fetchone()[0])


def count_slots(database: sqlite3.Connection) -> int:
    """Return how many rows the flat files have."""
    return int(database.execute("SELECT coalesce(max(slot) + 1, 0) FROM slots").fetchone()[0])


def list_images(database: sqlite3.Connection) -> tuple[list[Id], list[int]]:
    """Return the checked ids and their slots, oldest first."""
    rows = database.execute("SELECT id, slot, crc32 FROM images ORDER BY rowid").fetchall()
    if any(row_checksum(text, slot) != checksum for text, slot, checksum in rows):
        raise sqlite3.DatabaseError("a row fails its checksum")
    return json.loads(f"[{','.join(row[0] for row in rows)}]"), [row[1] for row in rows]


def list_entries(database: sqlite3.Connection) -> dict[Id, Entry]:
    """Return what is known of every id."""
    return {json.loads(row[0]): Entry(*row[1:]) for row in database.execute(ENTRIES)}


def row_checksum(text: str, slot: int) -> int:
    """Return the checksum of an id, as JSON, and its slot."""
    return zlib.crc32(f"{text}:{slot}".encode())
