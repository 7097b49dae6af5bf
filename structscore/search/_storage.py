"""An index's folder: a SQLite catalogue over two flat files that are only ever appended to.

A batch is written past the files' committed ends, synced, and then entered in the catalogue, all
under SQLite's write lock. A whole index is written as a draft, which one transaction then puts in
place. So a reader sees whole batches and whole indexes only, whatever happens to a writer.
"""

from __future__ import annotations

import io
import json
import os
import shutil
import sqlite3
import zlib
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import astuple, dataclass
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from filelock import FileLock

from .._parallel import share_out
from ._catalogue import (
    CATALOGUE,
    ENTRIES,
    Entry,
    Id,
    as_entries,
    count_slots,
    damaged,
    list_tables,
    make_tables,
    read_generation,
    read_slots,
    row_checksum,
    transaction,
)
from ._contents import Contents, FlatFile, check_length, replace_file
from ._files import name_of
from ._nearest import ApproximateIndex, faiss_file, needs_saving, open_approximate
from ._records import Encoded, RecordLayout
from ._settings import VERSION, VERSION_FILE, Fitted, Settings, dumps, loads, rebuild_scorer

_DRAFT = ".structscore-draft"
_COPIED_BYTES = 2**24  # In one transaction.
_SETTINGS = "SELECT max(json) FROM settings"


class State(NamedTuple):
    """What an index holds, without its vectors."""

    settings: Settings
    entries: dict[Id, Entry]


@dataclass(frozen=True, eq=False)
class Storage:
    """Reads and changes a folder of the current format. Any number of processes may hold one.

    A writer gives ``vectors``, the settings with which it encodes. It is stopped if another process
    replaces the index by one with other settings.
    """

    folder: Path
    vectors: Settings | None = None

    def exists(self) -> bool:
        """Tell whether an index has been started here."""
        if (is_marked := self.marked_version() is not None) or not self._catalogue.exists():
            return is_marked
        with transaction(self._catalogue, write=False) as database:
            return bool(list_tables(database))

    def marked_version(self) -> int | None:
        """Return the format that ``index.json`` names, if there is that file."""
        path = self.folder / VERSION_FILE
        return loads(path.read_bytes(), path)["version"] if path.exists() else None

    def settings(self) -> Settings:
        """Return the settings, after verifying their checksum."""
        if not self.exists():
            raise FileNotFoundError(
                f"{self.folder} holds no index. Pass the folder that was saved."
            )
        return loads(self._value(_SETTINGS), self._catalogue)

    def fitted(self) -> Fitted:
        """Return what the recorded scorer had learnt."""
        npz = self._value("SELECT max(npz) FROM fitted")
        try:
            return {} if npz is None else dict(np.load(io.BytesIO(npz), allow_pickle=False))
        except Exception as error:  # zipfile, zlib and numpy each have their own.
            raise damaged(self.folder, f"its fitted scorer cannot be read ({error})") from None

    def recorded_scorer(self) -> Any:
        """Return the scorer that the settings describe, with what it had learnt."""
        return rebuild_scorer(self.folder, self.settings(), self.fitted())

    def state(self) -> State | None:
        """Return what the folder holds at this moment."""
        if not self.exists():
            return None
        with self.transaction(write=False) as database:
            return self._state(database)

    def rank(self) -> int | None:
        """Return the rank of the records, if there are any."""
        return self._value("SELECT max(rank) FROM layout")

    def create(self, settings: Settings, fitted: Fitted) -> None:
        """Start an index, unless another process has just done so."""
        self.folder.mkdir(parents=True, exist_ok=True)
        with self.transaction(create=True) as database:
            if not list_tables(database):
                make_tables(database, self._free_generation(0))
                database.execute("INSERT INTO counter VALUES (0)")
                _record(database, settings, fitted)
                for path in self._flat_files(read_generation(database)):
                    path.touch()
        self.clean_up()

    def record(self, settings: Settings, fitted: Fitted) -> None:
        """Record another scorer of the same vectors."""
        with self.transaction() as database:
            self._check_vectors(database, settings["vectors"])
            _record(database, settings, fitted)

    @contextmanager
    def drafting(
        self, settings: Settings, fitted: Fitted, expected: State | None, resume: bool = False
    ) -> Iterator[Storage]:
        """Yield an empty index, which then takes the place of the ``expected`` one in one step.

        With ``resume``, a draft that is cut short is kept, and the next call yields it again.
        """
        self.folder.mkdir(parents=True, exist_ok=True)
        draft = Storage(self.folder / _DRAFT)
        with FileLock(self.folder / f"{_DRAFT}.lock"):
            is_resumed = False
            with suppress(OSError):
                is_resumed = resume and draft.read().settings["vectors"] == settings["vectors"]
            try:
                if not is_resumed:
                    shutil.rmtree(draft.folder, ignore_errors=True)
                draft.create(settings, fitted)
                draft.record(settings, fitted)
                yield draft
                self._adopt(draft, expected)
                resume = False
            finally:
                if not resume:
                    shutil.rmtree(draft.folder, ignore_errors=True)
        self.clean_up()

    def rewrite(
        self, source: Storage, settings: Settings, fitted: Fitted, expected: State | None
    ) -> None:
        """Hold the images of ``source``, which may be this index, with no spare slots."""
        with self.drafting(settings, fitted, expected) as draft:
            source.copy_to(draft)

    def compact(self) -> None:
        """Free the space of the vectors that no image uses, if there are any."""
        query = "SELECT count(*) > (SELECT count(DISTINCT slot) FROM images) FROM slots"
        if self._value(query) and (state := self.state()):
            self.rewrite(self, state.settings, self.fitted(), state)

    def finish(self) -> None:
        """End a call that changed the index: clean up, and save the approximate index if due."""
        self.clean_up()
        self.refresh()
        with self.transaction(write=False) as database:
            generation, slots = read_generation(database), count_slots(database)
        if needs_saving(self._flat_files(generation)[0], slots):
            approximate = ApproximateIndex(self.read())
            with self.transaction() as database:
                if read_generation(database) == generation:
                    approximate.save()

    def clean_up(self) -> None:
        """Mark the folder with its version, and delete the flat files that a draft has replaced."""
        with self.transaction() as database:
            if self.marked_version() != VERSION:
                replace_file(self.folder / VERSION_FILE, dumps({"version": VERSION}).encode())
            for [generation] in database.execute("SELECT generation FROM spent").fetchall():
                # Windows cannot delete a file that a reader has mapped. A later call will.
                with suppress(PermissionError):
                    for path in self._all_files(int(generation)):
                        path.unlink(missing_ok=True)
                    database.execute("DELETE FROM spent WHERE generation = ?", (generation,))

    def next_position(self) -> int:
        """Return how many images the finished calls were given."""
        if not isinstance(number := self._value("SELECT max(given) FROM counter"), int):
            raise damaged(self._catalogue, "its counter is no number")
        return number

    def set_next_position(self, number: int) -> None:
        """Record the next position."""
        with self.transaction() as database:
            database.execute("UPDATE counter SET given = ?", (number,))

    def entries(self, ids: Iterable[Id] | None = None) -> dict[Id, Entry]:
        """Return what is known of each of these ids that the index has, or of all of its ids."""
        with self.transaction(write=False) as database:
            if ids is None:
                return self._state(database).entries
            query = f"{ENTRIES} WHERE id = ?"
            return as_entries([r for k in ids for r in database.execute(query, (json.dumps(k),))])

    def entries_named_like(self, ids: Sequence[Id]) -> dict[Id, Entry]:
        """Return the entries whose ids end in the same file name as one of these."""
        held = json.loads(f"[{self._value('SELECT group_concat(id) FROM images') or ''}]")
        names = set(map(name_of, ids))
        return self.entries(key for key in held if name_of(key) in names)

    def thumbnails(self, ids: Iterable[Id]) -> list[bytes | None]:
        """Return the thumbnail of each id that has one."""
        query = "SELECT max(thumbnail) FROM images JOIN slots USING (slot) WHERE id = ?"
        with self.transaction(write=False) as database:
            return [database.execute(query, (json.dumps(key),)).fetchone()[0] for key in ids]

    def missing(self, pixels: Iterable[str]) -> list[str]:
        """Return the digests of pixels that have no slot."""
        with self.transaction(write=False) as database:
            return [digest for digest in pixels if _slot_of(database, digest) is None]

    def add(
        self,
        images: Mapping[Id, Entry],
        encoded: Mapping[str, Encoded] | None = None,
        protected: Container[Id] = (),
    ) -> None:
        """Enter images in one transaction. ``encoded`` has the vectors of new pixels, by digest.

        The ``protected`` ids may not replace another image.
        """
        with self.transaction() as database:
            if self.vectors:
                self._check_vectors(database, self.vectors)
            if new := {k: v for k, v in (encoded or {}).items() if _slot_of(database, k) is None}:
                self._append(database, new)
            for key, (pixels, stamp, *names) in images.items():
                if (slot := _slot_of(database, pixels)) is None:
                    raise self._rewritten()
                text, other = json.dumps(key), "SELECT 1 FROM images WHERE id = ? AND slot != ?"
                if key in protected and database.execute(other, (text, slot)).fetchone():
                    kind = "position" if isinstance(key, int) else "name"
                    raise ValueError(f"The {kind} {key} is already an id here. Pass ids.")
                path, drive = (name and json.dumps(name) for name in names)
                database.execute(
                    """INSERT INTO images VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE
                    SET slot = excluded.slot, stamp = excluded.stamp, crc32 = excluded.crc32,
                    path = excluded.path, drive = excluded.drive""",
                    (text, slot, stamp, row_checksum(text, slot), path, drive),
                )

    def remove(self, images: Mapping[Id, Entry]) -> None:
        """Drop these images, but not what another process has since put under their ids."""
        query = (
            "DELETE FROM images WHERE id = ? AND slot = (SELECT slot FROM slots WHERE pixels = ?)"
        )
        with self.transaction() as database:
            database.executemany(query, ((json.dumps(k), e.pixels) for k, e in images.items()))

    @cached_property
    def contents(self) -> Contents:
        """What the folder held when this was first asked for."""
        return self.read()

    @cached_property
    def approximate(self) -> ApproximateIndex | None:
        """The approximate index of ``contents``, if it needs one."""
        return open_approximate(self.contents)

    def refresh(self) -> None:
        """Let go of ``contents``, and so of its mapped files. The next use reads them again."""
        vars(self).pop("contents", None)
        vars(self).pop("approximate", None)

    def __reduce__(self) -> tuple[Any, ...]:
        return Storage, (self.folder,)

    def read(self) -> Contents:
        """Check the catalogue, and map the flat files."""
        self.settings()
        with self.transaction(write=False) as database:
            return self._read(database)

    def copy_to(self, other: Storage, only: Container[Id] | None = None) -> None:
        """Put these images in another index of the same vectors."""
        with self.transaction(write=False) as database:
            contents, entries = self._read(database), self._state(database).entries
            thumbnails = dict(database.execute("SELECT slot, thumbnail FROM slots"))

        def encoded(slot: int) -> Encoded:
            whole, record = contents.wholes.row(slot), contents.records.row(slot)
            return Encoded(contents.layout, whole.tobytes(), record.tobytes(), thumbnails[slot])

        ids = [key for key in contents.ids.tolist() if only is None or key in only]
        for keys in share_out(ids, 1, max(1, _COPIED_BYTES // (contents.records.size + 4096))):
            batch = {key: entries[key] for key in keys}
            pairs = zip(batch.values(), contents.slots_of(keys).tolist(), strict=True)
            other.add(batch, {entry.pixels: encoded(slot) for entry, slot in pairs})
            contents.wholes.release()
            contents.records.release()
        other.set_next_position(max(self.next_position(), other.next_position()))

    def transaction(self, **options: Any) -> AbstractContextManager[sqlite3.Connection]:
        """Open the catalogue for one transaction."""
        return transaction(self._catalogue, **options)

    def _value(self, query: str) -> Any:
        with self.transaction(write=False) as database:
            return database.execute(query).fetchone()[0]

    def _adopt(self, draft: Storage, expected: State | None) -> None:
        """Put a draft in the place of this index, unless another process has changed that."""
        with self.transaction(create=True, attach=draft._catalogue) as database:
            if (self._state(database) if list_tables(database) else None) != expected:
                raise OSError(
                    f"Another process changed the index in {self.folder} while it was being "
                    "written anew. Nothing is lost: run again when that process has finished."
                )
            old = read_generation(database)
            new = self._free_generation(old + bool(expected))
            make_tables(database, new, from_draft=True)
            if expected:
                database.execute("INSERT INTO spent VALUES (?)", (old,))
            drafts = draft._flat_files(read_generation(database, "draft"))
            for path, target in zip(drafts, self._flat_files(new), strict=True):
                path.rename(target)
        self.refresh()

    def _settings(self, database: sqlite3.Connection) -> Settings:
        return loads(database.execute(_SETTINGS).fetchone()[0], self._catalogue)

    def _state(self, database: sqlite3.Connection) -> State:
        read_slots(database)
        return State(self._settings(database), as_entries(database.execute(ENTRIES).fetchall()))

    def _check_vectors(self, database: sqlite3.Connection, vectors: Settings) -> None:
        if self._settings(database)["vectors"] != vectors:
            raise self._rewritten()

    def _rewritten(self) -> OSError:
        return OSError(f"Another process rewrote {self.folder} meanwhile. Run again.")

    def _read(self, database: sqlite3.Connection) -> Contents:
        if (verdict := database.execute("PRAGMA main.quick_check(1)").fetchone()[0]) != "ok":
            raise sqlite3.DatabaseError(" ".join(verdict.split()))
        sizes = database.execute("SELECT * FROM layout").fetchone() or (0, 0, 0, 0)
        (ids, slots), settings = read_slots(database), self._settings(database)
        query = "SELECT whole_crc32, record_crc32 FROM slots ORDER BY slot"
        sums = [checksum for row in database.execute(query) for checksum in row]
        are_sound = all(isinstance(number, int) and number >= 0 for number in (*sizes, *sums))
        if not are_sound or len(sizes) != 4:
            raise sqlite3.DatabaseError("a size or a checksum is no number")
        if 2 * max(slots, default=-1) >= len(sums):
            raise sqlite3.DatabaseError("an image has no slot")
        layout = RecordLayout(*sizes)
        wholes, records = self._flat_files(read_generation(database))
        are_numbers = all(isinstance(key, int) for key in ids)
        return Contents(
            settings,
            layout,
            np.array(ids, dtype=np.int64 if are_numbers else object),
            np.array(slots, dtype=np.intp),
            FlatFile(wholes, 4 * layout.width, np.array(sums[::2], dtype=np.int64)),
            FlatFile(records, layout.dtype.itemsize, np.array(sums[1::2], dtype=np.int64)),
        )

    def _append(self, database: sqlite3.Connection, new: Mapping[str, Encoded]) -> None:
        (layout, *_), wholes, records, _ = zip(*new.values(), strict=True)
        if (stored := database.execute("SELECT * FROM layout").fetchone()) is None:
            database.execute("INSERT INTO layout VALUES (?, ?, ?, ?)", stored := astuple(layout))
        if (held := RecordLayout(*stored)) != layout:
            raise ValueError(
                f"The index in {self.folder} has {held}, and these images have "
                f"{layout}. Use the same model, or another folder."
            )
        first, paths = count_slots(database), self._flat_files(read_generation(database))
        for path, parts in zip(paths, (wholes, records), strict=True):
            check_length(path, end := first * len(parts[0]))
            path.touch()
            with path.open("r+b") as file:
                file.seek(end)
                file.write(b"".join(parts))
                file.flush()
                os.fsync(file.fileno())
        database.executemany(
            "INSERT INTO slots VALUES (?, ?, ?, ?, ?)",
            (
                (slot, key, zlib.crc32(whole), zlib.crc32(record), thumbnail)
                for slot, (key, (_, whole, record, thumbnail)) in enumerate(new.items(), first)
            ),
        )

    @property
    def _catalogue(self) -> Path:
        return self.folder / CATALOGUE

    def _flat_files(self, generation: int) -> list[Path]:
        end = f"-{generation}.bin" if generation else ".bin"
        return [self.folder / f"wholes{end}", self.folder / f"records{end}"]

    def _all_files(self, generation: int) -> list[Path]:
        return [*(files := self._flat_files(generation)), faiss_file(files[0])]

    def _free_generation(self, first: int) -> int:
        """Return the first generation whose file names are free. The others may be the user's."""
        return next(n for n in count(first) if not any(map(os.path.lexists, self._all_files(n))))


def _slot_of(database: sqlite3.Connection, pixels: str) -> int | None:
    row = database.execute("SELECT slot FROM slots WHERE pixels = ?", (pixels,)).fetchone()
    return row and row[0]


def _record(database: sqlite3.Connection, settings: Settings, fitted: Fitted) -> None:
    database.execute("DELETE FROM settings")
    database.execute("DELETE FROM fitted")
    database.execute("INSERT INTO settings VALUES (?)", (dumps(settings),))
    if fitted:
        np.savez(file := io.BytesIO(), **fitted)  # type: ignore[arg-type]
        database.execute("INSERT INTO fitted VALUES (?)", (file.getvalue(),))
