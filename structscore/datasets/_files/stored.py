"""Images that stay inside an archive or a Parquet file until they are read."""

from __future__ import annotations

import os
import zipfile
from collections.abc import Callable
from contextlib import suppress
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


def zip_members(path: Path) -> dict[Path, PackedImage]:
    """Return the files in a zip archive, if it exists, by paths such as ``images.zip/a.jpg``."""
    version, members = file_version(path), {}
    try:
        infos = _open_zip(path, version, os.getpid()).infolist() if version else []
    except zipfile.BadZipFile:
        raise ValueError(
            f"{path} is no folder and no whole zip archive. Pass the images' folder."
        ) from None
    for info in (info for info in infos if not info.is_dir()):
        name = stored = info.filename
        with suppress(UnicodeError):  # Some archivers write UTF-8 and do not set its flag.
            name = name if info.flag_bits & 0x800 else name.encode("cp437").decode()
        image = PackedImage(path, stored, version, read_zip_member, (stored,))
        members[path / name.replace("\\", "/").lstrip("/")] = image
    return members


def read_zip_member(path: Path, name: str) -> bytes:
    """Unpack a member of a zip archive into memory."""
    archive = _open_zip(path, file_version(path), os.getpid())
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
def _open_zip(path: Path, version: tuple[int, ...], process: int) -> zipfile.ZipFile:
    """Return the archive, whose directory each process reads once."""
    return zipfile.ZipFile(path)
