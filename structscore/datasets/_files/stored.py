"""Images that stay inside an archive, a Parquet file or a Dataset until they are read."""

from __future__ import annotations

import os
import zipfile
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path
from typing import Any

from ..._locks import Lock
from ...samples._api import ImageError, StoredImage

MAX_UNPACKED_BYTES = 2**30

_parquet_lock = Lock()


@dataclass(frozen=True)
class ZipImage(StoredImage):
    """A member of a zip archive. It is unpacked into memory, and never to disk."""

    archive: Path
    member: str

    def load(self) -> bytes:
        archive = open_zip(self.archive)
        try:
            info = archive.getinfo(self.member)
        except KeyError:
            raise FileNotFoundError(self.member) from None
        if info.file_size > MAX_UNPACKED_BYTES:
            raise ImageError(
                f"It unpacks to {info.file_size:,} bytes, and the limit is "
                f"{MAX_UNPACKED_BYTES:,}. Replace or drop it."
            )
        # The other methods' decompressors do not stop at the size that the archive declares.
        if info.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise ImageError("Its compression is not zip's usual one. Unpack the archive first.")
        with archive.open(info) as file:
            return file.read(info.file_size)

    def __str__(self) -> str:
        return f"{self.archive}/{self.member}"


@dataclass(frozen=True)
class TarImage(StoredImage):
    """A member of a tar file. That of a compressed one cannot be sought, and holds its ``data``."""

    archive: Path
    member: str
    offset: int
    size: int
    data: bytes | None = field(default=None, repr=False, compare=False)

    def load(self) -> bytes:
        if self.data is not None:
            return self.data
        with self.archive.open("rb") as file:
            file.seek(self.offset)
            return file.read(self.size)

    def __str__(self) -> str:
        return f"{self.archive}/{self.member}"


@dataclass(frozen=True)
class ParquetImage(StoredImage):
    """A cell of a Parquet file: bytes, or Hugging Face's struct of bytes and path."""

    file: Path
    column: str
    group: int
    offset: int

    def load(self) -> Any:
        with _parquet_lock:
            cells = _row_group(self.file, self.column, self.group, _version(self.file))
        return _embedded(cells[self.offset].as_py(), self.file.parent)

    def __str__(self) -> str:
        return f"{self.file}[{self.column}, group {self.group}, row {self.offset}]"


@dataclass(frozen=True, eq=False)
class DatasetImage(StoredImage):
    """A cell of a Hugging Face ``Dataset`` that has been cut down to that column."""

    dataset: Any
    row: int

    def load(self) -> Any:
        [cell] = self.dataset[self.row].values()
        return _embedded(cell, Path())

    def __str__(self) -> str:
        return f"Dataset[{self.row}][{self.dataset.column_names[0]!r}]"


def open_zip(path: Path) -> zipfile.ZipFile:
    """Return the archive, whose directory each process reads once."""
    return _open_zip(path, _version(path), os.getpid())


@lru_cache(maxsize=4)
def _open_zip(path: Path, version: tuple[int, int], process: int) -> zipfile.ZipFile:
    return zipfile.ZipFile(path)


@lru_cache(maxsize=4)
def _row_group(path: Path, column: str, group: int, version: tuple[int, int]) -> Any:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        return file.read_row_group(group, columns=[column]).column(0)


def _version(path: Path) -> tuple[int, int]:
    stat = path.stat()
    return stat.st_size, stat.st_mtime_ns


def _embedded(cell: Any, folder: Path) -> Any:
    if isinstance(cell, dict):
        cell = cell.get("bytes") or (cell.get("path") and folder / cell["path"])
    if cell is None:
        raise ImageError("The cell is empty. Fill it in, or drop the row.")
    return cell
