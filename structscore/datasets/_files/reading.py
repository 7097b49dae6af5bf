"""From any source of captions to a table."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from .arrow import read_dataset, read_parquet
from .delimited import read_delimited, read_workbook
from .folders import data_files, downloads_of, sidecar_records
from .json_files import read_json
from .table import Record, Table, distinct
from .tar_files import TAR_SUFFIXES, tar_records
from .text_files import TextFile


def read_table(
    source: Any,
    encoding: str | None = None,
    names: Collection[str] = (),
    split: str | None = None,
    sidecars_first: bool = False,
) -> Table:
    """Read a file, a folder, a list of shards, a DataFrame or a Hugging Face Dataset.

    ``names`` are columns that the header is known to have. With ``sidecars_first``, text files
    beside a folder's images are read whatever else it holds.
    """
    if isinstance(source, pd.DataFrame):
        columns, rows = distinct(source.columns), source.itertuples(index=False, name=None)
        records = enumerate(dict(zip(columns, row, strict=True)) for row in rows)
        table = Table("the DataFrame", records, "Row", Path())
    elif hasattr(source, "column_names"):
        table = read_dataset(source)
    elif isinstance(source, (list, tuple)) and source:
        paths = [existing(path) for path in source]
        table = _read_files(_common_folder(paths), paths, encoding, names)
    elif (path := existing(source)).is_dir():
        paths, split = data_files(path, split, sidecars_first)
        table = _read_files(path, paths, encoding, names)
    else:
        paths = [downloads_of(path) if path.suffix == ".parquet" else path]
        table = _read_files(path.parent, paths, encoding, names)
    return table.select("split", split, "split")


def existing(source: Any) -> Path:
    """Return the absolute path of a file or a folder that exists."""
    if not isinstance(source, (str, os.PathLike)):
        raise TypeError(f"Expected the path of a file or a folder; got {source!r:.60}.")
    if not (path := Path(source).expanduser().absolute()).exists():
        raise FileNotFoundError(f"{path} does not exist. Correct the path.")
    return path


def _read_files(
    top: Path, paths: list[Path], encoding: str | None, names: Collection[str]
) -> Table:
    """Read files, or folders of images, that lie under ``top`` as one table."""
    if all(path.is_dir() for path in paths):
        return Table(top, sidecar_records(top, paths, encoding), "Image", top)
    if all(path.name.lower().endswith(TAR_SUFFIXES) for path in paths):
        samples = (sample for path in paths for sample in tar_records(path, encoding))
        return Table(paths[0] if len(paths) == 1 else top, samples, "Sample", top)
    if len(paths) == 1:
        return _read_file(paths[0], encoding, names)
    if all(path.stem != "metadata" and _is_parquet(path) for path in paths):
        return read_parquet(paths)
    top = _common_folder(paths)

    def records() -> Iterator[Record]:
        for path in paths:
            name = path.relative_to(top)
            for place, row in _read_files(path.parent, [path], encoding, names):
                if isinstance(row, dict) and isinstance(file := row.get("file_name"), str) and file:
                    row["file_name"] = (name.parent / file).as_posix()
                yield f"{name.as_posix()}:{place}", row

    return Table(top, records(), "Row", top)


def _read_file(path: Path, encoding: str | None, names: Collection[str]) -> Table:
    if _is_parquet(path):
        return read_parquet([path])
    if _magic(path) in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
        return read_workbook(path, names)
    file = TextFile(path, encoding)
    if not (first := next(filter(None, map(str.strip, file)), "")):
        raise ValueError(f"{path} is empty. Pass a file with at least one caption.")
    if path.suffix.lower() in (".json", ".jsonl", ".ndjson") or first.startswith('{"'):
        return read_json(file)
    return read_delimited(file, names)


def _common_folder(paths: list[Path]) -> Path:
    return Path(os.path.commonpath([path.parent for path in paths]))


def _is_parquet(path: Path) -> bool:
    return path.is_file() and (path.suffix.lower() == ".parquet" or _magic(path) == b"PAR1")


def _magic(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(4)
