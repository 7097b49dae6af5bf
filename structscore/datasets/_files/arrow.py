"""Parquet files, whose embedded images stay where they are."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import pyarrow
from pyarrow import parquet

from ..._locks import Lock
from ...samples._api import embedded_images, file_version, is_embedded
from .stored import PackedImage
from .table import unique_names

_BATCH = 1024

_lock = Lock()


@contextmanager
def open_parquet(path: Path) -> Iterator[Any]:
    """Open a Parquet file, and name it in any error."""
    try:
        with parquet.ParquetFile(path) as file:
            yield file
    except (pyarrow.ArrowException, OSError) as error:
        raise ValueError(f"{path} cannot be read as Parquet ({error}). Replace it.") from None


def parquet_rows(path: Path) -> Iterator[dict[str, Any]]:
    """Yield a Parquet file's rows."""
    version = file_version(path)

    def images(group: int, name: str) -> Iterator[Any]:
        def stored(row: int) -> PackedImage:
            label = f"{name}[group {group}, row {row}]"
            return PackedImage(path, label, version, _read_cell, (name, group, row))

        # The images are read now only if the statistics allow that one is null.
        about = file.metadata.row_group(group)
        for chunk in map(about.column, range(about.num_columns)):
            is_own = chunk.path_in_schema in (name, f"{name}.bytes")
            if is_own and chunk.statistics and chunk.statistics.null_count == 0:
                return map(stored, range(about.num_rows))
        return iter(embedded_images(file.read_row_group(group, [name])[name], stored))

    with open_parquet(path) as file:
        embedded = [field.name for field in file.schema_arrow if is_embedded(field.type)]
        others = [name for name in dict.fromkeys(file.schema_arrow.names) if name not in embedded]
        for group in range(file.num_row_groups):
            columns = {name: images(group, name) for name in embedded}
            for batch in file.iter_batches(_BATCH, [group], others):
                names = unique_names(batch.schema.names)
                for row in pyarrow.table(batch).rename_columns(names).to_pylist():
                    yield {name: next(cells) for name, cells in columns.items()} | row


def _read_cell(path: Path, name: str, group: int, row: int) -> bytes:
    with _lock:
        cell = _row_group(path, name, group, file_version(path))[row].as_py()
    return cell["bytes"] if isinstance(cell, dict) else cell


@lru_cache(maxsize=4)
def _row_group(path: Path, name: str, group: int, version: tuple[int, ...]) -> Any:
    with parquet.ParquetFile(path) as file:
        return file.read_row_group(group, [name])[name]
