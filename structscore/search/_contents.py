"""A snapshot of an index: its ids, and its vectors in memory-mapped files with checksums."""

from __future__ import annotations

import mmap
import os
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from ..regions._api import View
from ._catalogue import CATALOGUE, Id, damaged
from ._records import RecordLayout
from ._settings import Settings


class FlatFile:
    """Rows of bytes of one size, mapped into memory, with a checksum for each."""

    def __init__(self, path: Path, size: int, checksums: np.ndarray) -> None:
        self.path, self.size, self.checksums = path, size, checksums
        self._mapping = None
        if length := size * len(checksums):
            check_length(path, length)
            with path.open("rb") as file:
                self._mapping = mmap.mmap(file.fileno(), length, access=mmap.ACCESS_READ)
        self.unchecked = np.ndarray((len(checksums), size), np.uint8, self._mapping)
        self._is_checked = np.zeros(len(checksums), dtype=bool)

    def __len__(self) -> int:
        return len(self.checksums)

    def row(self, slot: int) -> np.ndarray:
        """Return a slot's bytes, checked."""
        if zlib.crc32((data := self.unchecked[slot]).data) != self.checksums[slot]:
            raise damaged(self.path, f"slot {slot} does not match its checksum in {CATALOGUE}")
        return data

    def check(self, slots: np.ndarray) -> None:
        """Verify the checksums of these slots, each only the first time."""
        for slot in slots[~self._is_checked[slots]].tolist():
            self.row(slot)
            self._is_checked[slot] = True

    def prefetch(self, slots: Iterable[int]) -> None:
        """Ask for these rows all at once. From a disk, page faults would fetch them in turn."""
        if self._mapping and hasattr(mmap, "MADV_WILLNEED"):
            for slot in slots:
                skew = slot * self.size % mmap.PAGESIZE
                self._mapping.madvise(mmap.MADV_WILLNEED, slot * self.size - skew, self.size + skew)

    def release(self) -> None:
        """Unmap the pages that were read, so that they count as file cache and not as ours."""
        if self._mapping and hasattr(mmap, "MADV_DONTNEED"):
            self._mapping.madvise(mmap.MADV_DONTNEED)


@dataclass(frozen=True, eq=False)
class Contents:
    """The images, oldest first.

    A *position* is an index into ``ids``. A *slot* is a row of the two flat files, which hold the
    whole images' vectors and the records of their regions. Images with equal pixels share a slot.
    """

    settings: Settings
    layout: RecordLayout
    ids: np.ndarray
    slots: np.ndarray
    wholes: FlatFile
    records: FlatFile

    @cached_property
    def positions(self) -> dict[Id, int]:
        """Where each id stands in ``ids``."""
        return {key: position for position, key in enumerate(self.ids.tolist())}

    def slots_of(self, ids: Iterable[Id]) -> np.ndarray:
        """Return the slot of each image."""
        return self.slots[[self.positions[key] for key in ids]]

    def views(self, slots: Iterable[int], regions: Any) -> Iterator[View]:
        """Yield the stored images as the scorer reads them."""
        for slot in slots:
            whole = self.wholes.row(slot).view("<f4")
            yield self.layout.unpack(whole, self.records.row(slot), regions)

    def vectors(self, slots: np.ndarray) -> np.ndarray:
        """Return the whole vectors in these slots."""
        self.wholes.check(slots)
        return self.wholes.unchecked[slots].view("<f4")


def check_length(path: Path, length: int) -> None:
    """Raise if a flat file is shorter than the catalogue says."""
    if (found := path.stat().st_size if path.exists() else 0) < length:
        raise damaged(path, f"it has {found:,} bytes of the {length:,} that {CATALOGUE} lists")


def replace_file(path: Path, *parts: Any) -> None:
    """Write a file so that it is there whole or not at all."""
    new = path.with_name(f".structscore-{path.name}")
    with new.open("wb") as file:
        file.writelines(parts)
        file.flush()
        os.fsync(file.fileno())
    new.replace(path)
