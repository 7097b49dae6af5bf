"""Upgrading the indexes of earlier releases. No other module knows formats 1 and 2.

Each has one step to the next: ``_upgrade_record`` from 1 to 2, and ``_upgrade_catalogue`` from 2
to 3. Reading must not change a folder, so ``MigratingStorage`` applies the steps as it reads.
Before the first write, ``upgrade`` stores their result.

Those formats lack three things that only the model or the image files can give. The functions at
the end add them when they can: the model's identity, the files' paths, and patches.
"""

from __future__ import annotations

import json
import logging
import os
import sqlite3
import warnings
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, cast

import numpy as np

from ..encoders._api import weights_revision
from ..samples._api import ImageError, Picture, identify_images
from ..scoring._api import BaseScorer
from ._building import Builder
from ._catalogue import Entry, Id, damaged, list_tables, read_generation
from ._contents import Contents, FlatFile
from ._files import name_of, path_of, stamp_of
from ._records import DISCS_DTYPE, pack_discs
from ._settings import VERSION, VERSION_FILE, Settings, are_near, dumps, loads
from ._storage import State, Storage

_CALIBRATION = "calibration.npz"
_EDGE_SIDE = 56
_SAME_MODEL = 0.2  # A distance, for a cosine of 0.98. int8 stays above 0.995.
_VIEWS = {
    "settings": "SELECT read_settings() AS json",
    "fitted": "SELECT read_calibration() AS npz WHERE {is_calibrated}",
    "layout": "SELECT width, boxes, rank, {nibbles} AS nibbles FROM main.layout",
    "counter": "SELECT * FROM main.counter",
    "slots": "SELECT *, NULL AS thumbnail FROM main.slots",
    # The working folder of a relative path was not recorded. See ``with_paths``.
    "images": """SELECT rowid AS rowid, *, NULL AS drive,
        CASE WHEN stamp IS NOT NULL AND is_absolute(id) THEN id END AS path FROM main.images""",
}


def open_storage(path: str | os.PathLike[str]) -> Storage:
    """Return the storage of a folder as a user names it, whatever its format."""
    return MigratingStorage(Path(path).expanduser().resolve())


def upgrade(storage: Storage, settings: Settings) -> None:
    """Write a folder of an earlier format anew, in the current one and with these settings."""
    if storage.settings()["version"] < VERSION:
        storage.rewrite(storage, settings, fitted := storage.fitted(), storage.state())
        if fitted:
            (storage.folder / _CALIBRATION).unlink(missing_ok=True)


class MigratingStorage(Storage):
    """A folder of any format, which it reads as one of the current format."""

    @contextmanager
    def transaction(self, **options: Any) -> Iterator[sqlite3.Connection]:
        """Open the catalogue, with the tables of the current format."""
        with super().transaction(**options) as database:
            tables = list_tables(database)
            if tables and "settings" not in tables and self.marked_version() != VERSION:
                _upgrade_catalogue(database, self.folder)
            yield database

    def _read(self, database: sqlite3.Connection) -> Contents:
        contents = super()._read(database)
        if contents.settings["version"] > 1 or not (records := contents.records).size:
            return contents
        size = records.size - DISCS_DTYPE.itemsize + _EDGE_SIDE**2
        return replace(contents, records=_OldRecords(records.path, size, records.checksums))


class _OldRecords(FlatFile):
    def row(self, slot: int) -> np.ndarray:
        return _upgrade_record(super().row(slot))


def _upgrade_record(record: np.ndarray) -> np.ndarray:
    """From format 1 to 2: replace the edge map at the end of a record by its discs."""
    regions, edges = np.split(record, [-(_EDGE_SIDE**2)])
    discs = pack_discs(edges.reshape(_EDGE_SIDE, _EDGE_SIDE))
    return np.concatenate([regions, np.frombuffer(discs, np.uint8)])


def _upgrade_catalogue(database: sqlite3.Connection, folder: Path) -> None:
    """From format 2 to 3: show the old tables and two files as the new tables, through views."""
    settings = _read_settings(folder, read_generation(database))
    if (is_calibrated := settings.pop("calibrated")) and not (folder / _CALIBRATION).is_file():
        raise damaged(folder / _CALIBRATION, "it is missing")
    # The model's name stands for its identity until ``with_identity`` is given the model.
    settings |= {"probe": None, "vectors": {"identity": settings["model"]} | settings["vectors"]}
    database.create_function("read_settings", 0, lambda: dumps(settings))
    database.create_function("read_calibration", 0, (folder / _CALIBRATION).read_bytes)
    database.create_function("is_absolute", 1, lambda text: os.path.isabs(str(json.loads(text))))
    nibbles = "nibbles" if settings["version"] > 1 else 0
    for name, view in _VIEWS.items():
        query = view.format(nibbles=nibbles, is_calibrated=int(is_calibrated))
        database.execute(f"CREATE TEMP VIEW {name} AS {query}")


def _read_settings(folder: Path, generation: int) -> Settings:
    # A writer of format 2 that was killed may have left the latest settings under a draft's name.
    with suppress(OSError, ValueError):
        if generation:
            return loads((path := folder / f"index-{generation}.json").read_bytes(), path)
    if not (path := folder / VERSION_FILE).exists():
        raise damaged(path, "it is missing")
    return loads(path.read_bytes(), path)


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
        stored = (contents := storage.read()).vectors(contents.slots_of([key]))
        if not are_near(stored, embeddings.images([picture]), _SAME_MODEL):
            raise ValueError(
                f"The index in {storage.folder} was made with a model that gave {key!r} another "
                "vector. Use the same model and preprocessing, or another folder."
            )
    return settings | {"vectors": vectors}


def with_paths(entries: dict[Id, Entry], images: Iterable[Any], guess: bool) -> dict[Id, Entry]:
    """Give a path to each file that is known by a relative id alone, if it is among the images.

    With ``guess``, the others are taken to begin in the same working folder, or the current one.
    """
    if not (old := {key: e for key, e in entries.items() if e.stamp and not e.path}):
        return entries
    files = {(stamp_of(path), name_of(path)): path for path in map(path_of, images) if path}
    paths = {key: files.get((entry.stamp, name_of(key)), "") for key, entry in old.items()}
    if guess:
        ends = ((path, os.sep + os.path.normpath(str(key))) for key, path in paths.items())
        start = next((p.removesuffix(end) + os.sep for p, end in ends if p.endswith(end)), "")
        paths = {k: p or os.path.abspath(os.path.join(start, str(k))) for k, p in paths.items()}
    return entries | {key: old[key]._replace(path=path) for key, path in paths.items() if path}


def encode_again(builder: Builder, settings: Settings, images: Mapping[Id, Any]) -> None:
    """Replace the builder's index by one with these settings, if every image can still be read.

    Format 1 has pooled regions, where the default scorer now chooses patches.
    """
    storage = builder.storage
    held = (state := cast(State, storage.state())).entries
    sources = {key: images.get(key, entry.path or str(key)) for key, entry in held.items()}
    lost = [k for k in held if k not in images and not (held[k].stamp and stamp_of(sources[k]))]
    if not lost:
        logging.getLogger("structscore").warning(
            "Upgrading %s: each image is encoded again.", storage.folder
        )
        drafting = storage.drafting(settings, builder.scorer._fitted_arrays(), state, resume=True)
        with suppress(ImageError), drafting as draft:
            replace(builder, storage=draft).add(sources)
            new = draft.entries()
            if lost := [k for k in held if k not in new or not held[k].is_same_image(new[k])]:
                raise ImageError  # The draft is kept for the next call.
            draft.remove({key: entry for key, entry in new.items() if key not in held})
            draft.set_next_position(storage.next_position())
    if lost:
        warnings.warn(
            f"The index keeps its pooled regions, because {len(lost):,} of its images cannot be "
            f"encoded again, such as {lost[0]!r}. To finish the upgrade, make them readable or "
            "remove them, and run again.",
            stacklevel=4,
        )
