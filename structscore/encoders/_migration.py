"""Upgrading what earlier releases cached. No other module knows their keys.

Those releases knew a model by its location and its files' dates, and not by its identity.
"""

from __future__ import annotations

import os
import shutil
import sqlite3
from contextlib import suppress
from functools import partial
from pathlib import Path

import numpy as np

from .._once import load_once, user_cache
from ._cache import FILE_NAME, Store, checksum, read_entry
from ._embeddings import short_digest
from ._identity import hash_files
from ._loaded import Snapshot
from ._model import Model

_DATED_FILES = (".json", ".safetensors", ".bin", ".model", ".txt")
_DATE_KEY = "date of the old entries"
_ROWS_IN_A_COMMIT = 256


def upgrade(cache: Path, model: Model | None) -> None:
    """Give a model's old entries in a cache folder their current keys.

    The first call records when the old entries were last written. It must therefore come before
    any other write to the folder, even one for a judge, which passes no ``model``.
    """
    file, store = cache / FILE_NAME, Store(cache)
    last_written = np.array([file.stat().st_mtime_ns if file.is_file() else 0])
    if recorded := store.get([_DATE_KEY]):
        last_written = recorded[_DATE_KEY]
    elif os.access(file, os.W_OK):
        store.put({_DATE_KEY: last_written})
    name = model and _dated_name(model, last_written.item())
    if model and name not in (None, model.identity):
        old, new = short_digest(f"{name}:{model.variant}"), short_digest(str(model.key))
        store.transact(partial(_rename, old, new))


def weights_revision(model: Model) -> str | None:
    """Return what an index of format 1 or 2 records of a model, which is its weights alone."""
    if isinstance(checkpoint := model.checkpoint, Snapshot):
        return f"weights:{checkpoint.weights}"
    if checkpoint and checkpoint.is_folder:
        files = [p for p in checkpoint.folder.iterdir() if p.suffix in (".safetensors", ".bin")]
        return "sha256:" + checkpoint.once("digest", partial(hash_files, *sorted(files)))
    return checkpoint.revision if checkpoint else model.identity


def delete_word_vectors() -> None:
    """Delete the folder of word vectors from the user's cache, since they reveal users' texts."""
    folder = user_cache() / "models" / "words"
    load_once(folder, lambda: shutil.rmtree(folder, ignore_errors=True))


def _dated_name(model: Model, last_written: int) -> str | None:
    """Name a model by its location and its commit, or its size and its latest date.

    The result is None if a file was put in the folder after the old entries were written,
    whatever date it bears. Windows does not tell when that was.
    """
    if not (checkpoint := model.checkpoint) or not checkpoint.is_folder:
        return f"{checkpoint.source}@{checkpoint.revision}" if checkpoint else None
    folder = Path(checkpoint.source)
    found = folder.rglob("*") if (folder / "modules.json").is_file() else folder.iterdir()
    files = [file for file in found if file.suffix in _DATED_FILES]
    stats = [file.stat() for file in files]
    changed = max(stat.st_ctime_ns for stat in (*stats, *map(Path.lstat, files)))
    if os.name == "nt" or changed >= last_written:
        return None
    size, latest = sum(stat.st_size for stat in stats), max(stat.st_mtime_ns for stat in stats)
    return f"{folder}@{size}-{latest}"


def _rename(old: str, new: str, database: sqlite3.Connection) -> None:
    """Change the prefix of keys. On a full or read-only disk, the rest wait for a later run."""
    query = "SELECT key, dtype, shape, crc32, data FROM arrays WHERE key > ? AND key < ? LIMIT ?"
    update = "UPDATE OR REPLACE arrays SET key = ?, crc32 = ? WHERE key = ?"
    with suppress(sqlite3.OperationalError):
        while rows := database.execute(query, (f"{old}:", f"{old};", _ROWS_IN_A_COMMIT)).fetchall():
            for key, dtype, shape, crc32, data in rows:
                # Reading checks the entry, so that a damaged one gets no valid checksum.
                array = read_entry(key, dtype, shape, crc32, data)
                renamed = key.replace(old, new, 1)
                database.execute(update, (renamed, checksum((renamed, dtype, shape), array), key))
            database.commit()
