"""From any source of captions to a table."""

from __future__ import annotations

import json
import logging
import os
from collections.abc import Collection
from pathlib import Path
from typing import Any

import pandas as pd

from ...samples._folders import list_images
from .delimited import read_delimited
from .json_files import read_json
from .stored import DatasetImage, ParquetImage
from .table import Table

logger = logging.getLogger("structscore")


def read_table(source: Any, encoding: str | None = None, names: Collection[str] = ()) -> Table:
    """Read a file, a folder, a list of Parquet files, a DataFrame or a Hugging Face Dataset."""
    if isinstance(source, pd.DataFrame):
        columns = {str(name): cells.tolist() for name, cells in source.items()}
        table = Table("the DataFrame", columns, list(range(len(source))), "Row", Path())
    elif hasattr(source, "column_names"):
        table = _read_dataset(source)
    elif isinstance(source, (list, tuple)) and source:
        table = _read_parquet([existing(path) for path in source])
    elif (path := existing(source)).is_dir():
        shards = sorted(path.glob("*.parquet"))
        table = _read_parquet(shards) if shards else read_sidecars(path, encoding)
    else:
        table = _read_file(path, encoding, names)
    if not table.places:
        raise ValueError(f"{table.name} has no rows. Pass a source with at least one caption.")
    if len(table.problems) == len(table.places):
        raise ValueError(f"{table.where(0)} {table.problems[0]}")
    return table


def existing(source: Any) -> Path:
    """Return the absolute path of a file or a folder that exists."""
    if not isinstance(source, (str, os.PathLike)):
        raise TypeError(f"Expected the path of a file or a folder; got {source!r:.60}.")
    if not (path := Path(source).expanduser().absolute()).exists():
        raise FileNotFoundError(f"{path} does not exist. Correct the path.")
    return path


def read_text(path: Path, encoding: str | None = None) -> str:
    """Decode a file as UTF-8, 16 or 32 or, failing that, as Windows-1252."""
    data = path.read_bytes()
    for codec in [encoding] if encoding else [json.detect_encoding(data), "cp1252"]:
        try:
            text = data.decode(codec).removeprefix("\ufeff")
        except UnicodeError:
            continue
        except LookupError:
            raise ValueError(f"encoding={encoding!r} is unknown. Try 'utf-8'.") from None
        if "\0" in text:
            break
        if codec == "cp1252" and not encoding:
            logger.warning("%s is not UTF-8, and is read as Windows-1252.", path)
        return text
    raise ValueError(
        f"{path} is not text in {encoding or 'UTF-8, UTF-16 or Windows-1252'}. Save it as CSV in "
        "UTF-8, or name its encoding."
    )


def read_sidecars(folder: Path, encoding: str | None) -> Table:
    """Pair each image under ``folder`` with the lines of the text file beside it."""
    records: list[tuple[str, Any]] = []
    for image in list_images(folder):
        stems = (image.with_suffix(""), image)
        beside = (Path(f"{stem}{suffix}") for stem in stems for suffix in (".txt", ".TXT"))
        name, file = image.relative_to(folder).as_posix(), next(filter(Path.exists, beside), None)
        if file is None:
            records.append((name, "has no .txt file beside it. Add one, or move the image."))
            continue
        try:
            lines = [line for line in read_text(file, encoding).splitlines() if line.strip()]
        except ValueError as error:
            records.append((name, f"has captions that cannot be read. {error}"))
        else:
            records += [(name, {"image": image, "caption": line}) for line in lines or [""]]
    return Table.from_records(folder, records, "Image")


def _read_file(path: Path, encoding: str | None, names: Collection[str]) -> Table:
    with path.open("rb") as file:
        magic = file.read(4)
    if magic == b"PAR1" or path.suffix.lower() == ".parquet":
        return _read_parquet([path])
    if magic in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        raise ValueError(f"{path} is a workbook or an archive. Save its table as CSV.")
    if not (text := read_text(path, encoding)).strip():
        raise ValueError(f"{path} is empty. Pass a file with at least one caption.")
    if path.suffix.lower() in (".json", ".jsonl", ".ndjson") or text.lstrip().startswith('{"'):
        return read_json(path, text)
    return read_delimited(path, text, names)


def _read_parquet(paths: list[Path]) -> Table:
    import pyarrow

    columns: dict[str, list[Any]] = {}
    for path in paths:
        try:
            shard = _parquet_columns(path)
        except (pyarrow.ArrowException, OSError) as error:
            raise ValueError(f"{path} cannot be read as Parquet ({error}). Replace it.") from None
        if columns and shard.keys() != columns.keys():
            raise ValueError(f"{path} has other columns than {paths[0]}. Load them separately.")
        for name, cells in shard.items():
            columns.setdefault(name, []).extend(cells)
    rows = list(range(max(map(len, columns.values()), default=0)))
    place = paths[0] if len(paths) == 1 else paths[0].parent
    return Table(str(place), columns, rows, "Row", paths[0].parent)


def _parquet_columns(path: Path) -> dict[str, list[Any]]:
    from pyarrow import parquet

    with parquet.ParquetFile(path) as file:
        sizes = [file.metadata.row_group(i).num_rows for i in range(file.num_row_groups)]
        cells = [(group, offset) for group, size in enumerate(sizes) for offset in range(size)]
        return {
            column.name: [ParquetImage(path, column.name, *cell) for cell in cells]
            if _is_embedded(column.type) and not _is_all_null(file, f"{column.name}.bytes")
            else file.read([column.name]).column(0).to_pylist()
            for column in file.schema_arrow
        }


def _is_all_null(file: Any, leaf: str) -> bool:
    """Tell, from a Parquet file's statistics alone, that a field holds no value."""
    groups = map(file.metadata.row_group, range(file.num_row_groups))
    chunks = [
        c for g in groups for c in map(g.column, range(g.num_columns)) if c.path_in_schema == leaf
    ]
    return bool(chunks) and all(
        c.statistics and c.statistics.null_count == c.num_values for c in chunks
    )


def _read_dataset(dataset: Any) -> Table:
    if isinstance(dataset, dict):
        raise TypeError(f"Got a DatasetDict. Pass one of its splits: {list(dataset)}.")
    if not hasattr(dataset, "data"):
        raise TypeError(f"Got {type(dataset).__name__}. Load the Dataset without streaming.")
    rows, columns = list(range(len(dataset))), {}
    for name in dataset.column_names:
        alone = dataset.select_columns([name]).with_format(None)
        if _is_embedded(dataset.data.schema.field(name).type):
            columns[name] = [DatasetImage(alone, row) for row in rows]
        else:
            columns[name] = alone[:][name]
    return Table("the Dataset", columns, rows, "Row", Path())


def _is_embedded(kind: Any) -> bool:
    from pyarrow import types

    is_struct = types.is_struct(kind) and kind.get_field_index("bytes") >= 0
    return is_struct or types.is_binary(kind) or types.is_large_binary(kind)
