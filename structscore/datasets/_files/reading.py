"""From any source of captions to a table."""

from __future__ import annotations

import os
from collections.abc import Collection, Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

import pandas as pd

from ...samples._api import dataset_frame
from .arrow import parquet_rows
from .columns import names_an_image
from .delimited import delimited_records, workbook_records
from .folders import METADATA, Selection, downloads_of, image_records, select_files
from .hub import choose_split, read_saved
from .json_files import json_records
from .model_outputs import flatten_row, geneval_records
from .table import Record, Table, unique_names
from .tar_files import TAR_SUFFIXES, tar_records
from .text_files import read_lines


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
    if isinstance(source, pd.DataFrame) or hasattr(source, "column_names"):
        return _read_frame(source, f"the {type(source).__name__}", Path(), split)
    if isinstance(source, (list, tuple)) and source:
        chosen = Selection([existing_path(path) for path in source], split)
        top = _common_folder(chosen.paths)
    elif not (top := existing_path(source)).is_dir():
        chosen = Selection([downloads_of(top) if top.suffix == ".parquet" else top], split)
        top = top.parent
    elif (saved := read_saved(top)) is not None:
        return _read_frame(saved, top, top, split)
    else:
        chosen = select_files(top, split, sidecars_first)
    paths, split, excluded = chosen
    records: Iterable[Record]
    if all(path.is_dir() for path in paths):
        return _table(top, image_records(top, paths, encoding, excluded), "Image", top, split)
    top = _common_folder(paths)
    if all(path.name not in METADATA and path.suffix == ".parquet" for path in paths):
        records, unit = enumerate(chain.from_iterable(map(parquet_rows, paths))), "Row"
    elif all(path.name.lower().endswith(TAR_SUFFIXES) for path in paths):
        records, unit = (x for path in paths for x in tar_records(path, encoding)), "Sample"
    elif paths[1:] or excluded:
        records, unit = _joined(top, chosen, encoding, names), "Row"
    else:
        records, unit = _read_file(paths[0], encoding, names)
    return _table(top if paths[1:] else paths[0], records, unit, top, split)


def existing_path(source: Any) -> Path:
    """Return the absolute path of a file or a folder that exists."""
    if not isinstance(source, (str, os.PathLike)):
        raise TypeError(f"Expected the path of a file or a folder; got {source!r:.60}.")
    if not (path := Path(source).expanduser().absolute()).exists():
        raise FileNotFoundError(f"{path} does not exist. Correct the path.")
    return path


def _table(name: Any, records: Iterable[Record], unit: str, top: Path, split: str | None) -> Table:
    table = Table(name, ((place, flatten_row(row)) for place, row in records), unit, top)
    return table.select("split", split, "split")


def _read_frame(source: Any, name: Any, top: Path, split: str | None) -> Table:
    if isinstance(source, dict):
        source, split = source[choose_split(name, source, split)], None
    frame = source if isinstance(source, pd.DataFrame) else dataset_frame(source)
    columns, rows = unique_names(frame.columns), frame.itertuples(index=False, name=None)
    records = enumerate(dict(zip(columns, row, strict=True)) for row in rows)
    return _table(name, records, "Row", top, split)


def _joined(
    top: Path, chosen: Selection, encoding: str | None, names: Collection[str]
) -> Iterator[Record]:
    """Join files, in each of which a column such as ``file_name`` starts from its own folder."""
    for path in chosen.paths:
        name = path.relative_to(top)
        for place, row in _read_file(path, encoding, names)[0]:
            files = {
                key: name.parent / cell.replace("\\", "/")
                for key, cell in ({} if isinstance(row, str) else row).items()
                if names_an_image(key) and isinstance(cell, str) and cell and "://" not in cell
            }
            if not any((top / file).parent in chosen.excluded for file in files.values()):
                yield f"{name.as_posix()}:{place}", row if isinstance(row, str) else row | files


def _read_file(
    path: Path, encoding: str | None, names: Collection[str]
) -> tuple[Iterator[Record], str]:
    """Return a file's rows, and what their places count."""
    if (suffix := path.suffix.lower()) == ".parquet":
        return enumerate(parquet_rows(path)), "Row"
    if suffix in (".xlsx", ".xlsm", ".xls", ".ods"):
        return workbook_records(path, names), "Row"
    if not (first := next(filter(None, map(str.strip, read_lines(path, encoding))), "")):
        raise ValueError(f"{path} is empty. Pass a file with at least one caption.")
    lines = read_lines(path, encoding)
    if suffix not in (".json", ".jsonl", ".ndjson") and not first.startswith('{"'):
        return delimited_records(path, lines, names), "Line"
    records, unit = json_records(path, lines)
    is_geneval = path.name == "metadata.jsonl" and path.with_name("samples").is_dir()
    return geneval_records(path, records) if is_geneval else records, unit


def _common_folder(paths: list[Path]) -> Path:
    return Path(os.path.commonpath([path.parent for path in paths]))
