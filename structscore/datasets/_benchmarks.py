"""Loaders of the published benchmarks of compositionality."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from ..samples import HardNegative
from ._captions import pairs_of
from ._data import Data
from ._files.columns import image_column, verdict_columns, warn_of_unused
from ._files.reading import existing_path, read_table
from ._files.rows import valid_rows
from ._files.table import Record, Table
from ._files.text_files import read_text

# The tag file leaves 172 instances untagged, and the published subset of 171 lacks this one.
_NOT_IN_THE_171 = "313"

_WINOGROUND = ("image_0", "image_1"), ("caption_0", "caption_1")
_BIVLC = ("image", "negative_image"), ("caption", "negative_caption")
_SUGARCREPE_FILES = [f"{verb}_*.json" for verb in ("add", "replace", "swap")]


def load_winoground(
    path: Any, images: Any = None, *, tag_file: Any = None, on_error: str = "raise"
) -> Data:
    """Load two-by-two instances in Winoground's layout.

    Parameters
    ----------
    path : path or Dataset
        ``examples.jsonl``, or its folder.
    images : path, optional
        A folder or a zip archive. By default, ``images`` or ``images.zip`` beside the file.
    tag_file : path, optional
        Diwan et al.'s ``new_tag_assignments.json``, which selects their subset of 171.
    on_error : {"raise", "skip"}, default="raise"
        "skip" leaves out the rows that are malformed or whose image is missing, with a warning.

    Returns
    -------
    images, captions : Data
        Its ``tags`` are the column ``collapsed_tag``, or else ``tag``.
    """
    table = find_table(path) if tag_file is None else keep_untagged(find_table(path), tag_file)
    return _instances(table, _WINOGROUND, images, on_error)


def load_bivlc(
    path: Any, *, subset: str | None = None, split: str | None = None, on_error: str = "raise"
) -> Data:
    """Load BiVLC's two-by-two instances. The images stay in the files until they are read.

    Parameters
    ----------
    path : path, list of paths or Dataset
        Parquet files, or their folder.
    subset : str, optional
        One value of the column ``type``, such as "swap".
    split : str, optional
        Such as "test", for a folder that holds several.
    on_error : {"raise", "skip"}, default="raise"
        "skip" leaves out the rows that are malformed or whose image is missing, with a warning.

    Returns
    -------
    images, captions : Data
        Its ``tags`` join ``type`` and ``subtype``, as in "swap_att".
    """
    table = read_table(path, split=split).select("type", subset, "subset")
    return _instances(table, _BIVLC, None, on_error)


def load_biscor(path: Any, *, split: str | None = None, on_error: str = "raise") -> Data:
    """Load BiSCoR's two-by-two instances. The images stay in the files until they are read.

    Parameters
    ----------
    path : path, list of paths or Dataset
        Parquet files, or their folder.
    split : str, optional
        Such as "test", for a folder that holds several.
    on_error : {"raise", "skip"}, default="raise"
        "skip" leaves out the rows that are malformed or whose image is missing, with a warning.

    Returns
    -------
    images, captions : Data
        One row for each instance or pair. No image has been read.
    """
    return _instances(read_table(path, split=split), _BIVLC, None, on_error)


def load_sugarcrepe(path: Any, images: Any = None, *, on_error: str = "raise") -> Data:
    """Load SugarCrepe, with a ``HardNegative`` for each image.

    Parameters
    ----------
    path : path or Dataset
        One of its JSON files, or the folder of all seven.
    images : path, optional
        COCO's ``val2017``, as a folder or a zip archive.
    on_error : {"raise", "skip"}, default="raise"
        "skip" leaves out the rows that are malformed or whose image is missing, with a warning.

    Returns
    -------
    images, captions : Data
        For a folder, its ``tags`` are the files' names, such as "swap_att".
    """
    table = find_table(path)
    return _instances(table, _choice_columns(table), images, on_error)


def load_benchmark(
    path: Any,
    images: Any = None,
    *,
    encoding: str | None = None,
    split: str | None = None,
    on_error: str = "raise",
) -> Data:
    """Load any of the supported layouts, telling them apart by their columns.

    Parameters
    ----------
    path : path, list of Parquet files, DataFrame or Hugging Face Dataset
        With the columns of Winoground, BiVLC, BiSCoR or SugarCrepe, or else with pairs.
    images : path, optional
        The folder or the zip archive of the images. By default they are sought near `path`.
    encoding : str, optional
        Such as "cp1252", for text that is not UTF-8 and has no byte-order mark.
    split : str, optional
        Such as "test", for a folder that holds several.
    on_error : {"raise", "skip"}, default="raise"
        "skip" leaves out the rows that are malformed or whose image is missing, with a warning.

    Returns
    -------
    images, captions : Data
        One row for each instance or pair. No image has been read.
    """
    return benchmark_of(find_table(path, encoding, split=split), images, on_error)


def find_table(
    path: Any, encoding: str | None = None, names: tuple[str, ...] = (), split: str | None = None
) -> Table:
    """Read a source, which may be a benchmark's folder."""
    is_path = isinstance(path, (str, os.PathLike))
    for folder in (existing_path(path), existing_path(path) / "data") if is_path else ():
        if (examples := folder / "examples.jsonl").is_file():
            return read_table(examples, encoding, names, split)
        if files := sorted(file for pattern in _SUGARCREPE_FILES for file in folder.glob(pattern)):
            return Table(folder, _tagged(files), "Entry", folder).select("split", split, "split")
    return read_table(path, encoding, names, split)


def keep_untagged(table: Table, tag_file: Any) -> Table:
    """Return the instances of Winoground to which Diwan et al.'s file gives no tag."""
    try:
        tags = json.loads(read_text(existing_path(tag_file)))
        chosen = {key for key, found in tags.items() if not found} - {_NOT_IN_THE_171}
    except (ValueError, AttributeError) as error:
        raise ValueError(
            f"tag_file must map ids to tags, in JSON; {tag_file} does not ({error})."
        ) from None
    message = f"{tag_file} leaves none of the ids {{}} untagged. Pass another tag_file."
    return table.keep(table.require("id"), lambda key: str(key) in chosen, message)


def benchmark_of(table: Table, images: Any, on_error: str) -> Data:
    """Return a table's rows in the layout that its columns call for."""
    if table.find("caption_1") and table.find("image_1"):
        return _instances(table, _WINOGROUND, images, on_error)
    if table.find("negative_image"):
        return _instances(table, _BIVLC, images, on_error)
    if table.find("negative_caption") or (table.find("foil") and table.find("caption")):
        return _instances(table, _choice_columns(table), images, on_error)
    if labels := verdict_columns(table):
        raise ValueError(
            f"The column {labels[0]!r} of {table.name} seems to mark some captions as false, and "
            "they would count as true. Keep the true rows, or drop the column."
        )
    return pairs_of(table, images, on_error)


def _choice_columns(table: Table) -> list[list[str]]:
    negatives = table.find("negative_caption") or table.find("foil") or "negative_caption"
    return [[image_column(table)], ["caption", negatives]]


def _instances(table: Table, columns: Iterable[Iterable[str]], images: Any, on_error: str) -> Data:
    """Return rows of two captions, given the columns of their one or two images and their own."""
    pictures, texts = (list(map(table.require, names)) for names in columns)
    warn_of_unused(table, pictures + texts)
    rows = valid_rows(table, pictures, texts, images, on_error)
    key, tag = table.find("id"), table.find("collapsed_tag") or table.find("tag")
    ids = [row.cells.get(key) if key else row.place for row in rows]
    parts = [tag] if tag else list(filter(None, map(table.find, ("type", "subtype"))))
    tags = ["_".join(str(row.cells.get(p)) for p in parts) for row in rows] if parts else None
    captions = [(first, second) for [first], [second] in (row.captions for row in rows)]
    if len(pictures) == 2:
        return Data([row.images for row in rows], captions, ids, tags)
    return Data([row.images[0] for row in rows], [HardNegative(*c) for c in captions], ids, tags)


def _tagged(files: list[Path]) -> Iterator[Record]:
    """Join SugarCrepe's files, whose names are their rows' tags."""
    for file in files:
        for key, row in read_table(file):
            yield f"{file.stem}/{key}", row if isinstance(row, str) else row | {"tag": file.stem}
