"""What a measured model would work out again in every process, kept in the user's cache."""

from __future__ import annotations

import logging
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from .._once import load_once
from .._user_cache import user_cache
from ._store import Store

_MOST_BYTES = {"words": 128 * 2**20, "weights": 512 * 2**20}

logger = logging.getLogger("structscore")


class Shelf:
    """A store that nobody asked for, and whose failure therefore stops nothing."""

    def __init__(self, folder: Path, max_bytes: int) -> None:
        self._folder = folder
        self._store: Store | None = None
        try:
            self._store = Store(folder, max_bytes)
        except OSError as error:
            self._give_up(error)

    def get(self, keys: Iterable[str]) -> dict[str, np.ndarray]:
        """Return the entries that exist and are sound."""
        try:
            return store.get(keys) if (store := self._store) else {}
        except OSError as error:
            self._give_up(error)
            return {}

    def put(self, entries: Mapping[str, np.ndarray]) -> None:
        """Store the entries, if that can be done."""
        if entries and (store := self._store):
            with suppress(OSError):  # The next get reports it.
                store.put(entries)

    def _give_up(self, error: OSError) -> None:
        self._store = None
        notice = (
            f"{self._folder} cannot be used ({error.__cause__ or error}), so each process starts "
            "more slowly. Delete it, or set STRUCTSCORE_CACHE to a folder that you can write to."
        )
        load_once(("no shelf", self._folder.parent), lambda: logger.warning(notice))


def open_shelf(name: str) -> Shelf:
    """Return the shelf of "words" or that of "weights"."""
    folder = user_cache() / "models" / name
    return load_once(folder, lambda: Shelf(folder, _MOST_BYTES[name]))
