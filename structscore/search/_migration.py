"""Indexes of formats 1 and 2: reading them as they are, and migrating them on their first write.

Nothing writes those formats. Their catalogue is read through views that give it today's tables.
"""

from __future__ import annotations

import json
import os
import sqlite3
from contextlib import suppress
from dataclasses import astuple
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..regions._api import find_discs
from ..samples._api import Picture, identify_images
from ..scoring._api import BaseScorer, open_unfitted
from ._catalogue import TABLES, damaged, make_tables, read_generation
from ._files import stamp_of
from ._records import RecordLayout
from ._settings import VERSION, VERSION_FILE, Settings, are_near, dumps, loads

if TYPE_CHECKING:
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


def show_as_current(database: sqlite3.Connection, folder: Path) -> None:
    """Give an earlier catalogue today's tables, for this connection alone."""
    settings = _read_settings(folder, read_generation(database))
    has_bank = settings.pop("calibrated")
    if has_bank and not (folder / _BANK).is_file():
        raise damaged(folder / _BANK, "it is missing")
    database.create_function("read_settings", 0, lambda: dumps(settings | {"probe": None}))
    database.create_function("has_bank", 0, lambda: has_bank)
    database.create_function("read_bank", 0, (folder / _BANK).read_bytes)
    database.create_function("is_absolute", 1, lambda text: os.path.isabs(str(json.loads(text))))
    for name, query in _VIEWS.items():
        nibbles = "nibbles" if settings["version"] > 1 else "0"
        database.execute(f"CREATE TEMP VIEW {name} AS {query.format(nibbles=nibbles)}")


def _read_settings(folder: Path, generation: int) -> Settings:
    # A writer of format 2 that was killed may have left the latest settings under a draft's name.
    with suppress(OSError, ValueError):
        if generation:
            return loads((path := folder / f"index-{generation}.json").read_bytes(), path)
    if not (path := folder / VERSION_FILE).exists():
        raise damaged(path, "it is missing")
    if (settings := loads(path.read_bytes(), path))["version"] == VERSION:
        raise sqlite3.DatabaseError("it has no settings")
    return settings


def with_identity(settings: Settings, scorer: BaseScorer) -> Settings:
    """Name the model as today's format does. The earlier ones recorded its weights alone."""
    if settings["version"] == VERSION:
        return settings
    model, vectors = open_unfitted(scorer).embeddings.model, dict(settings["vectors"])
    recorded = vectors.pop("revision")
    is_same = recorded == (model.revision or model.name)
    identity = (model.identity or model.name) if is_same else recorded
    return settings | {"vectors": {"identity": identity} | vectors}


def check_sample(storage: Storage, scorer: BaseScorer) -> None:
    """Before a model is recorded as an earlier index's own, see that it gives a stored vector."""
    if storage.settings()["version"] == VERSION:
        return
    entries = storage.entries().items()
    key = next((k for k, e in entries if e.stamp and e.stamp == stamp_of(e.path or str(k))), None)
    if key is None or not isinstance(picture := next(identify_images([str(key)])), Picture):
        return
    contents = storage.read()
    stored = contents.vectors(np.array([contents.slot_of(key)]))
    if not are_near(stored, open_unfitted(scorer).embeddings.images([picture]), _SAME_MODEL):
        raise ValueError(
            f"The index in {storage.folder} was made with a model that gave {key!r} another "
            "vector. Use the same model and preprocessing, or another folder."
        )


def migrate(storage: Storage, settings: Settings) -> None:
    """Bring a folder to today's format in one step. ``settings`` are those that it will record."""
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


class FirstLayout(RecordLayout):
    """A record of format 1, which ends with an edge map in place of the discs."""

    @cached_property
    def dtype(self) -> np.dtype:
        fields = RecordLayout(*astuple(self)).dtype.descr[:-2] if self.boxes else []
        return np.dtype(fields and [*fields, ("edges", "u1", (_EDGE_SIDE, _EDGE_SIDE))])

    @cached_property
    def current(self) -> RecordLayout:
        """The layout in which today's format holds the same regions."""
        return RecordLayout.choose(self.width, self.boxes, False, self.rank > 0)

    def as_current(self, whole: np.ndarray, data: np.ndarray) -> bytes:
        """Return a record in the ``current`` layout."""
        if not self.boxes:
            return b""
        record = np.frombuffer(data, self.dtype)[0]
        vectors = self._vectors(whole, record) @ np.eye(self.width, dtype=np.float32)
        return self.current.pack(whole, vectors, record["edges"])

    def _discs(self, record: Any) -> np.ndarray:
        return find_discs(record["edges"])
