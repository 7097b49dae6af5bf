"""Reading what was stored under a model's location and dates, and not under its identity."""

from __future__ import annotations

import hashlib
import os
import shutil
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from .._once import load_once, user_cache
from ._checkpoint import Checkpoint
from ._loaded import Snapshot
from ._store import FILE_NAME, Store

_DATED_FILES = (".json", ".safetensors", ".bin", ".model", ".txt")
_DATE_KEY = "date of the old entries"


class StoreWithAlias(Store):
    """A cache folder in which the keys that begin with ``prefix`` may also begin with ``alias``."""

    def __init__(self, folder: Path, prefix: str, alias: str) -> None:
        super().__init__(folder)
        self._prefix, self._alias = prefix, alias

    def get(self, keys: Iterable[str]) -> dict[str, np.ndarray]:
        found = super().get(keys := list(keys))
        others = self._aliases(key for key in keys if key not in found)
        return found | {others[alias]: array for alias, array in super().get(others).items()}

    def lacking(self, keys: Iterable[str]) -> list[str]:
        others = self._aliases(super().lacking(keys))
        return [others[alias] for alias in super().lacking(others)]

    def _aliases(self, keys: Iterable[str]) -> dict[str, str]:
        return {key.replace(self._prefix, self._alias, 1): key for key in keys}


def date_old_entries(cache: Path) -> int:
    """Return when a cache was last written under dated names, which is noted at its first use."""
    file = cache / FILE_NAME
    date = np.array([file.stat().st_mtime_ns if file.is_file() else 0])
    if not (noted := (store := Store(cache)).get([_DATE_KEY])) and os.access(file, os.W_OK):
        store.put({_DATE_KEY: date})
    return noted.get(_DATE_KEY, date).item()


def dated_name(checkpoint: Checkpoint, cache: Path) -> str | None:
    """Name a model by its location and its commit, or its size and its latest date.

    The result is None if a file was put in the folder after the cache's old entries were written,
    whatever date it bears. Windows does not tell when that was.
    """
    if not checkpoint.is_folder:
        is_loaded = isinstance(checkpoint, Snapshot)
        return None if is_loaded else f"{checkpoint.source}@{checkpoint.revision}"
    folder = Path(checkpoint.source)
    found = folder.rglob("*") if (folder / "modules.json").is_file() else folder.iterdir()
    files = [file for file in found if file.suffix in _DATED_FILES]
    stats = [file.stat() for file in files]
    latest = max(stat.st_mtime_ns for stat in stats)
    changed = max(stat.st_ctime_ns for stat in (*stats, *map(Path.lstat, files)))
    if os.name == "nt" or changed >= date_old_entries(cache):
        return None
    return f"{folder}@{sum(stat.st_size for stat in stats)}-{latest}"


def weights_revision(checkpoint: Checkpoint) -> str:
    """Return what an index of format 1 or 2 records of a model, which is its weights alone."""

    def read() -> str:
        digest = hashlib.sha256()
        for path in sorted(Path(checkpoint.source).iterdir()):
            if path.suffix in (".safetensors", ".bin"):
                with path.open("rb") as file:
                    while block := file.read(2**22):
                        digest.update(block)
        return f"sha256:{digest.hexdigest()}"

    if isinstance(checkpoint, Snapshot):
        return f"weights:{checkpoint.weights}"
    return checkpoint.once("digest", read) if checkpoint.is_folder else checkpoint.revision


def delete_word_vectors() -> None:
    """Delete the folder of word vectors from the user's cache, since they tell of users' texts."""
    folder = user_cache() / "models" / "words"
    load_once(folder, lambda: shutil.rmtree(folder, ignore_errors=True))
