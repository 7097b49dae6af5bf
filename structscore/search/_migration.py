"""Everything that knows formats 1 and 2 of an index. Nothing writes those formats.

Reading must not change a folder, so ``OldStorage`` presents it as if it had the current format.
Before the first write, ``upgrade`` makes that true on disk.
"""

from __future__ import annotations

import json
import os
import sqlite3
from collections.abc import Container, Iterator
from contextlib import contextmanager, suppress
from dataclasses import astuple, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..encoders._api import weights_revision
from ..regions._api import find_discs
from ..samples._api import Picture, identify_images
from ..scoring._api import BaseScorer
from ._catalogue import TABLES, Id, damaged, list_tables, make_tables, read_generation
from ._contents import Contents, FlatFile
from ._files import stamp_of
from ._records import Encoded, RecordLayout
from ._settings import VERSION, VERSION_FILE, Settings, are_near, dumps, loads
from ._storage import Storage

_BANK = "calibration.npz"
_EDGE_SIDE = 56
_SAME_MODEL = 0.2  # A distance, for a cosine of 0.98. int8 stays above 0.995.
_VIEWS = {
    "settings": "SELECT read_settings() AS json",
    "fitted": "SELECT read_bank() AS npz WHERE has_bank()",
    "layout": "SELECT width, boxes, rank, {nibbles} AS nibbles FROM main.layout",
    "counter": "SELECT * FROM main.counter",
    "slots": "SELECT *, NULL AS thumbnail FROM main.slots",
    # The working folder of a relative path was not recorded.
    "images": """SELECT rowid AS rowid, *, NULL AS drive,
        CASE WHEN stamp IS NOT NULL AND is_absolute(id) THEN id END AS path FROM main.images""",
}


def open_storage(path: str | os.PathLike[str]) -> Storage:
    """Return the storage of a folder as a user names it, whatever its format."""
    storage = Storage(Path(path).expanduser().resolve())
    with suppress(OSError, ValueError):  # The first use of a damaged folder reports the damage.
        if storage.marked_version() == VERSION or not storage.exists():
            return storage
    return OldStorage(storage.folder)


def upgrade(storage: Storage, settings: Settings) -> None:
    """Bring a folder to the current format in one step, with these settings."""
    if (version := storage.settings()["version"]) == VERSION:
        return
    fitted = storage.fitted()
    if version == 1:
        storage.rewrite(storage, settings, fitted, storage.state())
    else:  # The flat files stay as they are.
        with storage.transaction() as database:
            for table in TABLES:
                database.execute(f"CREATE TEMP TABLE old_{table} AS SELECT * FROM {table}")
            make_tables(database, read_generation(database), "temp.old_")
            database.execute("UPDATE main.settings SET json = ?", (dumps(settings),))
    storage.tidy()
    if fitted:
        (storage.folder / _BANK).unlink(missing_ok=True)


def with_identity(
    storage: Storage, settings: Settings, scorer: BaseScorer, to_write: bool
) -> Settings:
    """Give old settings the scorer's model identity, if it has the weights that they record.

    The identity also covers the preprocessing. So before it is written, the model must reproduce
    the vector of a stored image whose file is unchanged.
    """
    if settings["version"] == VERSION:
        return settings
    embeddings, vectors = scorer._open().embeddings, dict(settings["vectors"])
    model, revision = embeddings.model, vectors.pop("revision")
    is_same = revision == (weights_revision(model) or model.name)
    vectors["identity"] = (model.identity or model.name) if is_same else revision
    entries = storage.entries().items() if to_write and is_same else ()
    key = next((k for k, e in entries if e.stamp and e.stamp == stamp_of(e.path or str(k))), None)
    if key is not None and isinstance(picture := next(identify_images([str(key)])), Picture):
        stored = (contents := storage.read()).vectors(np.array([contents.slot_of(key)]))
        if not are_near(stored, embeddings.images([picture]), _SAME_MODEL):
            raise ValueError(
                f"The index in {storage.folder} was made with a model that gave {key!r} another "
                "vector. Use the same model and preprocessing, or another folder."
            )
    return settings | {"vectors": vectors}


class OldStorage(Storage):
    """A folder that had format 1 or 2 when it was opened. It may have been upgraded since."""

    @contextmanager
    def transaction(self, **options: Any) -> Iterator[sqlite3.Connection]:
        """Open the catalogue, with temporary views in place of the tables that it lacks."""
        with super().transaction(**options) as database:
            if (tables := list_tables(database)) and "settings" not in tables:
                _create_views(database, self.folder)
            yield database

    def copy_to(self, other: Storage, only: Container[Id] | None = None) -> None:
        """Put these images in another index, through the ``_append`` that repacks old records."""
        super().copy_to(OldStorage(other.folder, other.vectors), only)

    def _append(self, database: sqlite3.Connection, layout: RecordLayout, new: Any) -> None:
        if isinstance(old := layout, _FirstLayout):
            layout = RecordLayout.choose(old.width, old.boxes, False, old.rank > 0)
            new = {key: old.repack(own, layout) if old.boxes else own for key, own in new.items()}
        super()._append(database, layout, new)

    def _read(self, database: sqlite3.Connection) -> Contents:
        if (contents := super()._read(database)).settings["version"] > 1:
            return contents
        layout = _FirstLayout(*astuple(contents.layout))
        records = FlatFile(contents.records.path, layout.dtype.itemsize, contents.records.checksums)
        return replace(contents, layout=layout, records=records)


def _create_views(database: sqlite3.Connection, folder: Path) -> None:
    settings = _read_settings(folder, read_generation(database))
    if (has_bank := settings.pop("calibrated")) and not (folder / _BANK).is_file():
        raise damaged(folder / _BANK, "it is missing")
    # The model's name stands for its identity until ``with_identity`` is given the model.
    settings |= {"probe": None, "vectors": {"identity": settings["model"]} | settings["vectors"]}
    database.create_function("read_settings", 0, lambda: dumps(settings))
    database.create_function("has_bank", 0, lambda: has_bank)
    database.create_function("read_bank", 0, (folder / _BANK).read_bytes)
    database.create_function("is_absolute", 1, lambda text: os.path.isabs(str(json.loads(text))))
    nibbles = "nibbles" if settings["version"] > 1 else "0"
    for name, query in _VIEWS.items():
        database.execute(f"CREATE TEMP VIEW {name} AS {query.format(nibbles=nibbles)}")


def _read_settings(folder: Path, generation: int) -> Settings:
    # A writer of format 2 that was killed may have left the latest settings under a draft's name.
    with suppress(OSError, ValueError):
        if generation:
            return loads((path := folder / f"index-{generation}.json").read_bytes(), path)
    if not (path := folder / VERSION_FILE).exists():
        raise damaged(path, "it is missing")
    return loads(path.read_bytes(), path)


class _FirstLayout(RecordLayout):
    """A record of format 1, which ends with an edge map in place of the discs."""

    @cached_property
    def dtype(self) -> np.dtype:
        fields = RecordLayout(*astuple(self)).dtype.descr[:-2] if self.boxes else []
        return np.dtype(fields and [*fields, ("edges", "u1", (_EDGE_SIDE, _EDGE_SIDE))])

    def repack(self, old: Encoded, layout: RecordLayout) -> Encoded:
        """Return an image's bytes in another layout."""
        whole, record = np.frombuffer(old.whole, "<f4"), np.frombuffer(old.record, self.dtype)[0]
        vectors = self._vectors(whole, record)
        return Encoded(old.whole, layout.pack(whole, vectors, record["edges"]))

    def _discs(self, record: Any) -> np.ndarray:
        return find_discs(record["edges"])
