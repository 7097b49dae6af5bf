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

Id = str | int

CATALOGUE = "catalogue.sqlite"
_TABLES = {
    "settings": "json TEXT NOT NULL",
    "fitted": "npz BLOB NOT NULL",
    "layout": "width INTEGER, boxes INTEGER, rank INTEGER, nibbles INTEGER",
    "counter": "given INTEGER",
    "slots": """slot INTEGER PRIMARY KEY, pixels TEXT NOT NULL UNIQUE,
        whole_crc32 INTEGER NOT NULL, record_crc32 INTEGER NOT NULL, thumbnail BLOB""",
    "images": """id TEXT PRIMARY KEY, slot INTEGER NOT NULL, stamp TEXT, crc32 INTEGER NOT NULL,
        path TEXT, drive TEXT""",
}
ENTRIES = "SELECT id, pixels, stamp, path, drive FROM images JOIN slots USING (slot)"
_LOCK_WAIT_SECONDS = 600
# How SQLite's messages begin when the disk or another process is at fault, and not the file.
_NOT_DAMAGE = ("database or disk is full", "disk I/O", "database is locked", "attempt", "unable")

# A child that was forked during a transaction would find the catalogue locked for good.
_sqlite_lock = Lock(delays_fork=True)


class Entry(NamedTuple):
    """What is known of one id.

    Attributes
    ----------
    pixels : str
        A digest of the image.
    stamp : str or None
        The size, times and inode that its file had. If they are the same, it has not changed.
    path, drive : str or None
        The file's absolute path, and the folder at which its drive was mounted.
    """

    pixels: str
    stamp: str | None = None
    path: str | None = None
    drive: str | None = None

    def is_same_image(self, other: Entry) -> bool:
        """An untouched file is the same image, though releases may give it different digests."""
        return self.pixels == other.pixels or (self.stamp is not None and self.stamp == other.stamp)


def damaged(path: Path, cause: object) -> OSError:
    """Return the error for a file of an index that cannot be trusted."""
    return OSError(
        f"{path} is damaged: {cause}. Restore it from a copy, or index into a new folder."
    )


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


def list_tables(database: sqlite3.Connection) -> list[str]:
    """Return the names of the catalogue's tables. It has none until an index is started."""
    return [name for [name] in database.execute("SELECT name FROM main.sqlite_master")]


def make_tables(database: sqlite3.Connection, generation: int, from_draft: bool = False) -> None:
    """Make the tables anew: empty, or with the rows of the attached draft."""
    database.execute("CREATE TABLE IF NOT EXISTS main.spent (generation INTEGER)")
    for table, columns in _TABLES.items():
        database.execute(f"DROP TABLE IF EXISTS main.{table}")
        database.execute(f"CREATE TABLE main.{table} ({columns})")
        if from_draft:
            database.execute(f"INSERT INTO main.{table} SELECT * FROM draft.{table} ORDER BY rowid")
    database.execute(f"PRAGMA main.user_version = {generation}")


def read_generation(database: sqlite3.Connection, schema: str = "main") -> int:
    """Return the number in the names of the flat files, which each rewrite raises."""
    return int(database.execute(f"PRAGMA {schema}.user_version").fetchone()[0])


def count_slots(database: sqlite3.Connection) -> int:
    """Return how many rows the flat files have."""
    return int(database.execute("SELECT coalesce(max(slot) + 1, 0) FROM slots").fetchone()[0])


def read_slots(database: sqlite3.Connection) -> tuple[list[Id], list[int]]:
    """Return the ids and their slots, oldest first, after verifying their checksums."""
    rows = database.execute("SELECT id, slot, crc32 FROM images ORDER BY rowid").fetchall()
    if any(row_checksum(text, slot) != checksum for text, slot, checksum in rows):
        raise sqlite3.DatabaseError("a row fails its checksum")
    return json.loads(f"[{','.join(row[0] for row in rows)}]"), [row[1] for row in rows]


def as_entries(rows: list[tuple[str, ...]]) -> dict[Id, Entry]:
    """Return rows of ``ENTRIES`` by their ids. Names are kept as JSON, which can hold any."""
    names = json.loads(f"[{','.join(row[i] or 'null' for row in rows for i in (0, 3, 4))}]")
    triples = zip(rows, names[::3], names[1::3], names[2::3], strict=True)
    return {key: Entry(row[1], row[2], path, drive) for row, key, path, drive in triples}


def row_checksum(text: str, slot: int) -> int:
    """Return the checksum of an id, as JSON, and its slot."""
    return zlib.crc32(f"{text}:{slot}".encode())
