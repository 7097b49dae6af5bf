"""Images that stay inside an archive or a Parquet file until they are read."""

from __future__ import annotations

import os
import zipfile
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from ...samples._api import ImageError, StoredImage, file_version

MAX_UNPACKED_BYTES = 2**30


@dataclass(frozen=True, slots=True)
class PackedImage(StoredImage):
    """The image that ``read(file, *place)`` returns, while the file is the one that was loaded."""

    file: Path
    name: str
    version: tuple[int, ...] = field(repr=False)
    read: Callable[..., bytes] = field(repr=False)
    place: tuple[Any, ...] = field(repr=False)

    def load(self) -> bytes:
        try:
            return self.read(self.file, *self.place)
        finally:
            check_unchanged(self.file, self.version)

    def __str__(self) -> str:
        return f"{self.file}/{self.name}"


def check_unchanged(path: Path, version: tuple[int, ...]) -> None:
    """Raise if a file was written since its rows were read, so that their places are stale."""
    # The device and the inode differ on another machine that mounts the same drive.
    if file_version(path)[:3] != version[:3]:
        raise ImageError(f"{path} has changed or gone since it was loaded. Load it again.")


def read_zip_member(path: Path, name: str) -> bytes:
    """Unpack a member of a zip archive into memory."""
    archive = open_zip(path, file_version(path), os.getpid())
    if (info := archive.getinfo(name)).file_size > MAX_UNPACKED_BYTES:
        raise ImageError(
            f"It unpacks to {info.file_size:,} bytes, and the limit is "
            f"{MAX_UNPACKED_BYTES:,}. Replace or drop it."
        )
    # The other methods' decompressors do not stop at the size that the archive declares.
    if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise ImageError("Its compression is not zip's usual one. Unpack the archive first.")
    with archive.open(info) as file:
        return file.read(info.file_size)


@lru_cache(maxsize=4)
def open_zip(path: Path, version: tuple[int, ...], process: int) -> zipfile.ZipFile:
    """Return the archive, whose directory each process reads once."""
    return zipfile.ZipFile(path)
