"""Parquet files and Hugging Face's Datasets, whose embedded images stay where they are."""

from __future__ import annotations

from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

import pyarrow
from pyarrow import parquet, types

from .stored import DatasetImage, ParquetImage
from .table import Table, distinct

_BATCH = 1024


def read_parquet(paths: list[Path]) -> Table:
    """Read Parquet files that have the same columns as one table."""
    for path in paths[1:]:
        if set(parquet_columns(path)) != set(parquet_columns(paths[0])):
            raise ValueError(f"{path} has other columns than {paths[0]}. Load them separately.")
    rows = (row for path in paths for row in _rows(path))
    name = paths[0] if len(paths) == 1 else paths[0].parent
    return Table(name, enumerate(rows), "Row", paths[0].parent)


def parquet_columns(path: Path) -> list[str]:
    """Return the names of a Parquet file's columns."""
    try:
        return list(parquet.read_schema(path).names)
    except (pyarrow.ArrowException, OSError) as error:
        raise _unreadable(path, error) from None


def read_dataset(dataset: Any) -> Table:
    """Read a Hugging Face Dataset."""
    if isinstance(dataset, dict):
        raise TypeError(f"Got a DatasetDict. Pass one of its splits: {list(dataset)}.")
    if not hasattr(dataset, "data"):
        raise TypeError(f"Got {type(dataset).__name__}. Load the Dataset without streaming.")
    columns = {}
    for name in dataset.column_names:
        alone = dataset.select_columns([name]).with_format(None)
        if _is_embedded(dataset.data.schema.field(name).type):
            columns[name] = [DatasetImage(alone, row) for row in range(len(dataset))]
        else:
            columns[name] = alone[:][name]
    rows = (dict(zip(columns, cells, strict=True)) for cells in zip(*columns.values(), strict=True))
    return Table("the Dataset", enumerate(rows), "Row", Path())


def _rows(path: Path) -> Iterator[dict[str, Any]]:
    try:
        with parquet.ParquetFile(path) as file:
            embedded = [
                column.name
                for column in file.schema_arrow
                if _is_embedded(column.type) and not _is_all_null(file, f"{column.name}.bytes")
            ]
            others = [
                name for name in dict.fromkeys(file.schema_arrow.names) if name not in embedded
            ]
            for group in range(file.num_row_groups):
                offsets = count()
                for batch in file.iter_batches(_BATCH, [group], others):
                    names = distinct(batch.schema.names)
                    for row in pyarrow.table(batch).rename_columns(names).to_pylist():
                        offset = next(offsets)
                        yield {k: ParquetImage(path, k, group, offset) for k in embedded} | row
    except (pyarrow.ArrowException, OSError) as error:
        raise _unreadable(path, error) from None


def _unreadable(path: Path, error: Exception) -> ValueError:
    return ValueError(f"{path} cannot be read as Parquet ({error}). Replace it.")


def _is_all_null(file: Any, leaf: str) -> bool:
    """Tell, from a Parquet file's statistics alone, that a field holds no value."""
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    chunks = [
        c for g in groups for c in map(g.column, range(g.num_columns)) if c.path_in_schema == leaf
    ]
    return bool(chunks) and all(
        c.statistics and c.statistics.null_count == c.num_values for c in chunks
    )


def _is_embedded(kind: Any) -> bool:
    is_struct = types.is_struct(kind) and kind.get_field_index("bytes") >= 0
    return is_struct or types.is_binary(kind) or types.is_large_binary(kind)
