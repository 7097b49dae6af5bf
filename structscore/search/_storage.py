"""An index's folder: a SQLite catalogue over two flat files that only ever grow.

A batch is written past the files' committed ends, synced, and then entered in the catalogue, all
under SQLite's write lock. So a reader sees whole batches only, whatever happens to a writer.
"""

from __future__ import annotations

import json
import mmap
import os
import sqlite3
import zlib
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import astuple, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from .._locks import Lock
from . import _settings
from ._records import Layout
from ._settings import damaged

CATALOGUE, WHOLES, RECORDS = "catalogue.sqlite", "wholes.bin", "records.bin"
_SCHEMA = (
    "CREATE TABLE layout (width INTEGER, boxes INTEGER, rank INTEGER)",
    "CREATE TABLE counter (given INTEGER)",
    "INSERT INTO counter VALUES (0)",
    """CREATE TABLE slots (slot INTEGER PRIMARY KEY, pixels TEXT NOT NULL UNIQUE,
        whole_crc32 INTEGER NOT NULL, record_crc32 INTEGER NOT NULL)""",
    """CREATE TABLE images (id TEXT PRIMARY KEY, slot INTEGER NOT NULL, stamp TEXT,
        crc32 INTEGER NOT NULL)""",
)
_LOCK_WAIT_SECONDS = 600
_MISMATCH = f"does not match its checksum in {CATALOGUE}"

# A child that was forked during a transaction would find the catalogue locked for good.
_sqlite_lock = Lock(delays_fork=True)

Id = str | int


class Entry(NamedTuple):
    """The digest of an image's pixels, and the size, times and inode that its file had."""

    pixels: str
    stamp: str | None


@dataclass(frozen=True, eq=False)
class Contents:
    """What an index held at one moment. Images with the same pixels share a slot."""

    folder: Path
    layout: Layout
    ids: np.ndarray
    slots: np.ndarray
    wholes: np.ndarray
    records: np.ndarray
    checksums: np.ndarray

    def prefetch(self, slots: Iterable[int]) -> None:
        """Ask for these records all at once. From a disk, page faults would fetch them in turn."""
        mapping, size = getattr(self.records.base, "base", None), self.records.shape[1]
        if isinstance(mapping, mmap.mmap) and hasattr(mmap, "MADV_WILLNEED"):
            for slot in slots:
                skew = slot * size % mmap.PAGESIZE
                mapping.madvise(mmap.MADV_WILLNEED, slot * size - skew, size + skew)

    def record(self, slot: int) -> np.ndarray:
        """Return a slot's bytes, checked."""
        if zlib.crc32((data := self.records[slot]).data) != self.checksums[slot]:
            raise damaged(self.folder / RECORDS, f"record {slot} {_MISMATCH}")
        return data


@dataclass(frozen=True)
class Storage:
    """Reads and changes the folder. Any number of processes may hold one."""

    folder: Path

    def create(self, settings: dict[str, Any], calibration: Any) -> bool:
        """Start an index, or check that the one here has these vectors.

        Record the scorer, and tell whether that takes the place of another.
        """
        self.folder.mkdir(parents=True, exist_ok=True)
        is_new = not (self.folder / _settings.SETTINGS).exists()
        with self._transaction(create=is_new) as database:
            if is_new and not database.execute("SELECT 1 FROM sqlite_master").fetchone():
                for statement in _SCHEMA:
                    database.execute(statement)
        with self._transaction() as database:
            old = new = (settings["scorer"], calibration is not None)
            if (self.folder / _settings.SETTINGS).exists():
                _settings.check_same(self.folder, stored := _settings.read(self.folder), settings)
                old = (stored["scorer"], stored["calibrated"])
            elif database.execute("SELECT 1 FROM slots").fetchone():
                raise damaged(self.folder / _settings.SETTINGS, "it is missing")
            _settings.write(self.folder, settings, calibration)
        return old != new

    def given(self) -> int:
        """Return how many images finished calls were given, which is the next position."""
        with self._transaction(write=False) as database:
            [count] = database.execute("SELECT max(given) FROM counter").fetchone()
            if not isinstance(count, int):
                raise sqlite3.DatabaseError("its counter is no number")
            return count

    def set_given(self, count: int) -> None:
        """Record the next position."""
        with self._transaction() as database:
            database.execute("UPDATE counter SET given = ?", (count,))

    def entries(self, ids: Iterable[Id] | None = None) -> dict[Id, Entry]:
        """Return what is known of each of these ids that the index has, or of all of its ids."""
        query = "SELECT id, pixels, stamp FROM images JOIN slots USING (slot)"
        with self._transaction(write=False) as database:
            if ids is None:
                self._images(database)
                return {json.loads(row[0]): Entry(*row[1:]) for row in database.execute(query)}
            query += " WHERE id = ?"
            rows = {key: database.execute(query, (json.dumps(key),)).fetchone() for key in ids}
        return {key: Entry(*row[1:]) for key, row in rows.items() if row}

    def same_files(self) -> list[list[Id]]:
        """Return the ids of each file that was indexed under several."""
        query = """SELECT group_concat(id) FROM images WHERE stamp IS NOT NULL
            GROUP BY slot, stamp HAVING count(*) > 1"""
        with self._transaction(write=False) as database:
            return [json.loads(f"[{ids}]") for [ids] in database.execute(query)]

    def slots(self, pixels: Iterable[str]) -> list[int | None]:
        """Return the slot of each digest of pixels, where it has one."""
        query = "SELECT slot FROM slots WHERE pixels = ?"
        with self._transaction(write=False) as database:
            return [(database.execute(query, (key,)).fetchone() or [None])[0] for key in pixels]

    def add(
        self,
        images: Sequence[tuple[Id, str, str | None]],
        layout: Layout | None = None,
        entries: Mapping[str, tuple[bytes, bytes]] | None = None,
        positions: Container[Id] = (),
    ) -> None:
        """Enter (id, pixels, stamp) rows and the entries of their new pixels: all, or none.

        The ids in ``positions`` were not chosen by the user, and may not replace another image.
        """
        find = "SELECT slot FROM slots WHERE pixels = ?"
        with self._transaction() as database:
            new = {
                k: v
                for k, v in (entries or {}).items()
                if not database.execute(find, (k,)).fetchone()
            }
            if new and layout:
                self._append(database, layout, new)
            for key, pixels, stamp in images:
                text, [slot] = json.dumps(key), database.execute(find, (pixels,)).fetchone()
                other = "SELECT 1 FROM images WHERE id = ? AND slot != ?"
                if key in positions and database.execute(other, (text, slot)).fetchone():
                    raise ValueError(f"The position {key} is already an id here. Pass ids.")
                database.execute(
                    """INSERT INTO images VALUES (?, ?, ?, ?) ON CONFLICT (id) DO UPDATE
                    SET slot = excluded.slot, stamp = excluded.stamp, crc32 = excluded.crc32""",
                    (text, slot, stamp, _row_checksum(text, slot)),
                )

    def remove(self, ids: Iterable[Id]) -> None:
        """Drop ids. Their vectors stay in the flat files."""
        with self._transaction() as database:
            database.executemany("DELETE FROM images WHERE id = ?", ((json.dumps(i),) for i in ids))

    def ids(self) -> list[Id]:
        """Return the ids, oldest first."""
        with self._transaction(write=False) as database:
            return self._images(database)[0]

    @cached_property
    def contents(self) -> Contents:
        """What the folder held when this was first asked for."""
        return self.read()

    def forget(self) -> None:
        """Let go of ``contents``, and so of its mapped files."""
        vars(self).pop("contents", None)

    def __reduce__(self) -> tuple[Any, ...]:
        return Storage, (self.folder,)

    def read(self) -> Contents:
        """Map the flat files, and check all but the records, which are checked as they are used."""
        with self._transaction(write=False) as database:
            if (verdict := database.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
                raise sqlite3.DatabaseError(" ".join(verdict.split()))
            sizes = database.execute("SELECT width, boxes, rank FROM layout").fetchone()
            layout = Layout(*sizes or (0, 0, 0))
            ids, slots = self._images(database)
            sums = database.execute(
                "SELECT whole_crc32, record_crc32 FROM slots ORDER BY slot"
            ).fetchall()
            numbers = [*astuple(layout), *(checksum for row in sums for checksum in row)]
            if not all(isinstance(number, int) and number >= 0 for number in numbers):
                raise sqlite3.DatabaseError("a size or a checksum is no number")
            if max(slots, default=-1) >= len(sums):
                raise sqlite3.DatabaseError("an image has no slot")
        wholes = self._map(WHOLES, len(sums), 4 * layout.width)
        for slot, (whole, (checksum, _)) in enumerate(zip(wholes, sums, strict=True)):
            if zlib.crc32(whole.data) != checksum:
                raise damaged(self.folder / WHOLES, f"vector {slot} {_MISMATCH}")
        are_numbers = all(isinstance(key, int) for key in ids)
        return Contents(
            self.folder,
            layout,
            np.array(ids, dtype=np.int64 if are_numbers else object),
            np.array(slots, dtype=np.intp),
            wholes.view("<f4"),
            self._map(RECORDS, len(sums), layout.dtype.itemsize),
            np.array([checksum for _, checksum in sums], dtype=np.int64),
        )

    def copy_to(self, other: Storage, only: Container[Id] | None = None) -> set[Id]:
        """Put these images in another index of the same vectors, and return its other ids."""
        with self._transaction(write=False) as database:
            query = "SELECT id, pixels, stamp, slot FROM images JOIN slots USING (slot)"
            rows = database.execute(f"{query} ORDER BY images.rowid").fetchall()
        contents = self.read()
        rows = [row for row in rows if only is None or json.loads(row[0]) in only]
        step = max(1, 2**24 // (contents.layout.dtype.itemsize + 4096))
        for start in range(0, len(rows), step):
            batch = rows[start : start + step]
            entries = {
                pixels: (contents.wholes[slot].tobytes(), contents.record(slot).tobytes())
                for _, pixels, _, slot in batch
            }
            other.add([(json.loads(r[0]), r[1], r[2]) for r in batch], contents.layout, entries)
        other.set_given(max(self.given(), other.given()))
        return set(other.ids()) - {json.loads(row[0]) for row in rows}

    def _append(
        self, database: sqlite3.Connection, layout: Layout, new: Mapping[str, tuple[bytes, bytes]]
    ) -> None:
        stored = database.execute("SELECT width, boxes, rank FROM layout").fetchone()
        if stored is None:
            database.execute("INSERT INTO layout VALUES (?, ?, ?)", astuple(layout))
        elif Layout(*stored) != layout:
            raise ValueError(
                f"The index in {self.folder} has {Layout(*stored)}, and this encoder gives "
                f"{layout}. Use the same model, or another folder."
            )
        [count] = database.execute("SELECT coalesce(max(slot) + 1, 0) FROM slots").fetchone()
        for name, parts in zip((WHOLES, RECORDS), zip(*new.values(), strict=True), strict=True):
            path, end = self.folder / name, count * len(parts[0])
            self._check_length(name, end)
            with os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT | _BINARY, 0o666), "r+b") as file:
                file.seek(end)
                file.write(b"".join(parts))
                file.flush()
                os.fsync(file.fileno())
        database.executemany(
            "INSERT INTO slots VALUES (?, ?, ?, ?)",
            ((slot, key, *map(zlib.crc32, new[key])) for slot, key in enumerate(new, count)),
        )

    def _images(self, database: sqlite3.Connection) -> tuple[list[Id], list[int]]:
        rows = database.execute("SELECT id, slot, crc32 FROM images ORDER BY rowid").fetchall()
        if any(_row_checksum(text, slot) != checksum for text, slot, checksum in rows):
            raise sqlite3.DatabaseError("a row fails its checksum")
        return json.loads(f"[{','.join(row[0] for row in rows)}]"), [row[1] for row in rows]

    def _map(self, name: str, count: int, size: int) -> np.ndarray:
        if not count * size:
            return np.empty((count, size), dtype=np.uint8)
        self._check_length(name, count * size)
        return np.asarray(np.memmap(self.folder / name, np.uint8, "r", shape=(count, size)))

    def _check_length(self, name: str, length: int) -> None:
        path = self.folder / name
        if (found := path.stat().st_size if path.exists() else 0) < length:
            raise damaged(path, f"it has {found:,} bytes of the {length:,} that {CATALOGUE} lists")

    @contextmanager
    def _transaction(
        self, write: bool = True, create: bool = False
    ) -> Iterator[sqlite3.Connection]:
        path = self.folder / CATALOGUE
        if not create and not path.exists():
            raise damaged(path, "it is missing")
        try:
            with (
                _sqlite_lock,
                closing(sqlite3.connect(path, timeout=_LOCK_WAIT_SECONDS)) as database,
                database,
            ):
                database.execute("BEGIN IMMEDIATE" if write else "BEGIN")
                yield database
        # SQLite's message can quote damaged bytes, which Python then fails to decode.
        except (sqlite3.Error, OSError, UnicodeDecodeError, json.JSONDecodeError) as error:
            if isinstance(error, OSError) and error.errno is None:
                raise
            if isinstance(error, OSError) or str(error).startswith(_NOT_DAMAGE):
                raise OSError(
                    f"The index in {self.folder} cannot be {'written' if write else 'read'}: "
                    f"{error}. It keeps every finished batch: mend the cause and run again."
                ) from error
            raise damaged(path, error) from None


_BINARY = getattr(os, "O_BINARY", 0)
# How SQLite's messages begin when the disk or another process is at fault, and not the file.
_NOT_DAMAGE = ("database or disk is full", "disk I/O", "database is locked", "attempt", "unable")


def _row_checksum(text: str, slot: int) -> int:
    return zlib.crc32(f"{text}:{slot}".encode())
