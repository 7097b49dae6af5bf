"""An index's folder: a SQLite catalogue over two flat files that only ever grow.

A batch is written past the files' committed ends, synced, and then entered in the catalogue, all
under SQLite's write lock. So a reader sees whole batches only, whatever happens to a writer.
"""

from __future__ import annotations

import json
import os
import sqlite3
import zlib
from collections.abc import Container, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import astuple, dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from . import _settings
from ._catalogue import (
    ENTRIES,
    TABLES,
    Entry,
    count_slots,
    create_tables,
    list_entries,
    list_images,
    read_generation,
    row_checksum,
    transaction,
)
from ._contents import CATALOGUE, Contents, FlatFile, Id, check_length
from ._nearest import Approximate, Finder, choose_finder, lacks_codes
from ._records import Encoded, RecordLayout
from ._settings import damaged

_BINARY = getattr(os, "O_BINARY", 0)


@dataclass(frozen=True)
class Storage:
    """Reads and changes the folder, or a draft in it. Any number of processes may hold one."""

    folder: Path
    draft: int = 0

    def exists(self) -> bool:
        """Tell whether an index has been started here."""
        return self._own(_settings.SETTINGS).exists()

    def settings(self) -> dict[str, Any]:
        """Return the checked settings. Those of an adopted draft count until ``settle``."""
        path = self._own(_settings.SETTINGS)
        if not self.draft and any(self.folder.glob("index-*.json")):
            adopted = self._file(_settings.SETTINGS, self.generation())
            path = adopted if adopted.exists() else path
        return _settings.read(path)

    def generation(self) -> int:
        """Return how often the index has been written anew, which names its flat files."""
        with self._transaction(write=False) as database:
            return read_generation(database)

    def create(self, settings: dict[str, Any], calibration: Any) -> bool:
        """Start an index, or check that the one here has these vectors.

        Record the scorer, and tell whether that takes the place of another.
        """
        self.folder.mkdir(parents=True, exist_ok=True)
        is_new, path = not self.exists(), self._own(_settings.SETTINGS)
        with self._transaction(create=is_new) as database:
            if is_new and not database.execute("SELECT 1 FROM sqlite_master").fetchone():
                create_tables(database, settings["version"], self.draft)
        self.settle()
        with self._transaction() as database:
            old = new = (settings["scorer"], calibration is not None)
            if path.exists():
                _settings.check_same(self.folder, stored := _settings.read(path), settings)
                old = (stored["scorer"], stored["calibrated"])
                settings = settings | {"version": stored["version"]}
            elif database.execute("SELECT 1 FROM slots").fetchone():
                raise damaged(path, "it is missing")
            _settings.write(path, settings, calibration)
        return old != new

    def adopt(self, draft: Storage, expected: Mapping[Id, Entry]) -> None:
        """Put a draft in the place of the ``expected`` images, in one step."""
        with self._transaction(attach=draft._own(CATALOGUE)) as database:
            if list_entries(database) != expected:
                raise OSError(
                    f"Another process changed the index in {self.folder} while it was being "
                    "written anew. Nothing is lost: run again when that process has finished."
                )
            for table in TABLES:
                database.execute(f"DROP TABLE main.{table}")
            create_tables(database, _settings.VERSION, draft.draft)
            database.execute("DELETE FROM main.counter")
            for table in TABLES:
                rows = f"SELECT * FROM draft.{table} ORDER BY rowid"
                database.execute(f"INSERT INTO main.{table} {rows}")
        self.forget()

    def settle(self) -> None:
        """Give the settings of an adopted draft their lasting name."""
        with self._transaction() as database:
            adopted = self._file(_settings.SETTINGS, read_generation(database))
            if adopted != self._own(_settings.SETTINGS) and adopted.exists():
                adopted.replace(self._own(_settings.SETTINGS))

    def has_spare_slots(self) -> bool:
        """Tell whether the flat files hold vectors that no image uses."""
        query = "SELECT count(*) > (SELECT count(DISTINCT slot) FROM images) FROM slots"
        with self._transaction(write=False) as database:
            return bool(database.execute(query).fetchone()[0])

    def update_codes(self) -> None:
        """Bring the saved approximate index up to date, if this many images need one."""
        with self._transaction(write=False) as database:
            wholes, count = self._flat_files(database)[0], count_slots(database)
        if lacks_codes(wholes, count):
            codes = Approximate(self.read())
            with self._transaction():
                codes.save()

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
        query = f"{ENTRIES} WHERE id = ?"
        with self._transaction(write=False) as database:
            if ids is None:
                list_images(database)
                return list_entries(database)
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
        layout: RecordLayout | None = None,
        entries: Mapping[str, Encoded] | None = None,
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
                if not (found := database.execute(find, (pixels,)).fetchone()):
                    raise OSError(f"Another process rewrote {self.folder} meanwhile. Run again.")
                text, [slot] = json.dumps(key), found
                other = "SELECT 1 FROM images WHERE id = ? AND slot != ?"
                if key in positions and database.execute(other, (text, slot)).fetchone():
                    raise ValueError(f"The position {key} is already an id here. Pass ids.")
                database.execute(
                    """INSERT INTO images VALUES (?, ?, ?, ?) ON CONFLICT (id) DO UPDATE
                    SET slot = excluded.slot, stamp = excluded.stamp, crc32 = excluded.crc32""",
                    (text, slot, stamp, row_checksum(text, slot)),
                )

    def remove(self, ids: Iterable[Id]) -> None:
        """Drop ids. Their vectors stay in the flat files."""
        with self._transaction() as database:
            database.executemany("DELETE FROM images WHERE id = ?", ((json.dumps(i),) for i in ids))

    def ids(self) -> list[Id]:
        """Return the ids, oldest first."""
        with self._transaction(write=False) as database:
            return list_images(database)[0]

    @cached_property
    def contents(self) -> Contents:
        """What the folder held when this was first asked for."""
        return self.read()

    @cached_property
    def finder(self) -> Finder:
        """The way to search ``contents``."""
        return choose_finder(self.contents)

    def forget(self) -> None:
        """Let go of ``contents``, and so of its mapped files."""
        for name in ("contents", "finder"):
            vars(self).pop(name, None)

    def __reduce__(self) -> tuple[Any, ...]:
        return Storage, (self.folder, self.draft)

    def read(self) -> Contents:
        """Check the catalogue, and map the flat files."""
        with self._transaction(write=False) as database:
            return self._read(database)

    def copy_to(self, other: Storage, only: Container[Id] | None = None) -> set[Id]:
        """Put these images in another index of the same vectors, and return its other ids."""
        with self._transaction(write=False) as database:
            query = "SELECT id, pixels, stamp, slot FROM images JOIN slots USING (slot)"
            rows = database.execute(f"{query} ORDER BY images.rowid").fetchall()
            contents = self._read(database)
        old = contents.layout
        layout = old.upgraded() if other.settings()["version"] > 1 else old

        def encoded(slot: int) -> Encoded:
            whole, record = contents.wholes.row(slot), contents.records.row(slot)
            data = record.tobytes() if layout == old else old.upgrade(whole.view("<f4"), record)
            return whole.tobytes(), data

        rows = [row for row in rows if only is None or json.loads(row[0]) in only]
        step = max(1, 2**24 // (layout.dtype.itemsize + 4096))
        for start in range(0, len(rows), step):
            batch = rows[start : start + step]
            entries = {pixels: encoded(slot) for _, pixels, _, slot in batch}
            other.add([(json.loads(r[0]), r[1], r[2]) for r in batch], layout, entries)
            contents.wholes.release()
            contents.records.release()
        other.set_given(max(self.given(), other.given()))
        return set(other.ids()) - {json.loads(row[0]) for row in rows}

    def _read(self, database: sqlite3.Connection) -> Contents:
        if (verdict := database.execute("PRAGMA quick_check(1)").fetchone()[0]) != "ok":
            raise sqlite3.DatabaseError(" ".join(verdict.split()))
        sizes = database.execute("SELECT * FROM layout").fetchone() or (0, 0, 0)
        ids, slots = list_images(database)
        query = "SELECT whole_crc32, record_crc32 FROM slots ORDER BY slot"
        sums = [checksum for row in database.execute(query) for checksum in row]
        are_sound = all(isinstance(number, int) and number >= 0 for number in (*sizes, *sums))
        if not are_sound or len(sizes) not in (3, 5):
            raise sqlite3.DatabaseError("a size or a checksum is no number")
        if 2 * max(slots, default=-1) >= len(sums):
            raise sqlite3.DatabaseError("an image has no slot")
        layout, (wholes, records) = RecordLayout(*sizes), self._flat_files(database)
        are_numbers = all(isinstance(key, int) for key in ids)
        return Contents(
            layout,
            np.array(ids, dtype=np.int64 if are_numbers else object),
            np.array(slots, dtype=np.intp),
            FlatFile(wholes, 4 * layout.width, np.array(sums[::2], dtype=np.int64)),
            FlatFile(records, layout.dtype.itemsize, np.array(sums[1::2], dtype=np.int64)),
        )

    def _append(
        self, database: sqlite3.Connection, layout: RecordLayout, new: Mapping[str, Encoded]
    ) -> None:
        cursor = database.execute("SELECT * FROM layout")
        sizes = astuple(layout)[: len(cursor.description)]
        if (stored := cursor.fetchone()) is None:
            database.execute(f"INSERT INTO layout VALUES ({','.join('?' * len(sizes))})", sizes)
        if (held := RecordLayout(*stored or sizes)) != layout:
            raise ValueError(
                f"The index in {self.folder} has {held}, and these images have "
                f"{layout}. Use the same model, or another folder."
            )
        count, columns = count_slots(database), zip(*new.values(), strict=True)
        for path, parts in zip(self._flat_files(database), columns, strict=True):
            check_length(path, end := count * len(parts[0]))
            with os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT | _BINARY, 0o666), "r+b") as file:
                file.seek(end)
                file.write(b"".join(parts))
                file.flush()
                os.fsync(file.fileno())
        database.executemany(
            "INSERT INTO slots VALUES (?, ?, ?, ?)",
            ((slot, key, *map(zlib.crc32, new[key])) for slot, key in enumerate(new, count)),
        )

    def _flat_files(self, database: sqlite3.Connection) -> list[Path]:
        return [
            self._file(name, read_generation(database)) for name in ("wholes.bin", "records.bin")
        ]

    def _file(self, name: str, generation: int) -> Path:
        return self.folder / (name.replace(".", f"-{generation}.") if generation else name)

    def _own(self, name: str) -> Path:
        return self._file(name, self.draft)

    def _transaction(self, **options: Any) -> AbstractContextManager[sqlite3.Connection]:
        return transaction(self._own(CATALOGUE), **options)
