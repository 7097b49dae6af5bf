"""Loaders of images with their true captions."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from ..samples import make_pairs
from ._data import Data
from ._files import columns
from ._files.cells import without_number
from ._files.reading import existing_path, read_table
from ._files.rows import Row, Skip, stream_rows, valid_rows
from ._files.table import Table
from ._files.text_files import read_text


def load_pairs(
    path: Any,
    images: Any = None,
    *,
    image_column: str | None = None,
    text_column: str | None = None,
    encoding: str | None = None,
    split: str | None = None,
    caption_per_line: bool = False,
    on_error: str = "raise",
) -> Data:
    """Load anyone's table of images and captions, with one row for each caption.

    Parameters
    ----------
    path : path, list of shards, DataFrame or Hugging Face Dataset
        CSV, TSV, Excel, JSON Lines, JSON, Parquet or a WebDataset shard; a folder of these, or of
        images with their captions or prompts, or of ``.txt`` files that are named after their
        images; or anything that the other caption loaders read.
    images : path, optional
        The folder or the zip archive that the images' names start from. By default they are
        sought beside the file, in the working folder, and in the folders beside the file.
    image_column, text_column : str, optional
        Needed only where the columns' names and contents leave a doubt.
    encoding : str, optional
        Such as "cp1252", for text that is not UTF-8 and has no byte-order mark.
    split : str, optional
        Such as "test": picks a folder's files by their names, or else rows by the column ``split``.
    caption_per_line : bool, default=False
        Whether each line of a text, and each word in a list of single words, is a caption.
    on_error : {"raise", "skip"}, default="raise"
        "skip" leaves out, with one warning, the rows that are malformed or whose image file is
        missing. Otherwise a missing file is an error when it is scored.

    Returns
    -------
    images, captions : Data
        No image has been read. ``ids`` holds each row's line in the file, or its position, and
        ``frame`` the pairs with the source's other columns.
    """
    names = [name for name in (image_column, text_column) if name]
    table = read_table(path, encoding, names, split)
    data = pairs_of(table, images, on_error, image_column, text_column, caption_per_line)
    if text_column is None:
        columns.warn_of_unused(table, _columns(table, image_column, None))
    return data


def load_flickr(
    path: Any,
    images: Any = None,
    *,
    split_file: Any = None,
    encoding: str | None = None,
    on_error: str = "raise",
) -> Data:
    """Load Flickr8k or Flickr30k, with a list of captions for each image.

    Parameters
    ----------
    path : path
        A token file, Kaggle's ``captions.txt``, or the pipe-separated ``results.csv``.
    images : path, optional
        The folder or the zip archive of the images. By default they are sought near `path`.
    split_file : path, optional
        Keeps the images that it lists, one on each line, as ``Flickr_8k.devImages.txt`` does.
    encoding : str, optional
        Such as "cp1252", for text that is not UTF-8 and has no byte-order mark.
    on_error : {"raise", "skip"}, default="raise"
        "skip" leaves out the rows that are malformed or whose image is missing, with a warning.

    Returns
    -------
    images, captions : Data
        One row for each image, with the list of its captions.
    """
    table = read_table(path, encoding)
    if split_file is not None:
        names = {
            name.removesuffix(".jpg")
            for name in read_text(existing_path(split_file), encoding).split()
        }
        table = table.keep(
            columns.image_column(table),
            lambda cell: without_number(cell or "").removesuffix(".jpg") in names,
            f"{split_file} lists no image of {table.name}, which has {{}}. Pass another.",
        )
    return _by_image(table, images, on_error, table.find("caption"))


def load_coco(path: Any, images: Any = None, *, on_error: str = "raise") -> Data:
    """Load COCO's captions, with a list of captions for each image.

    Parameters
    ----------
    path : path
        A file such as ``captions_val2017.json``.
    images : path, optional
        The folder or the zip archive of the images. By default they are sought near `path`.
    on_error : {"raise", "skip"}, default="raise"
        "skip" leaves out the rows that are malformed or whose image is missing, with a warning.

    Returns
    -------
    images, captions : Data
        One row for each image, with the list of its captions.
    """
    table = read_table(path)
    return _by_image(table, images, on_error, table.find("caption"))


def load_karpathy(
    path: Any, images: Any = None, *, split: str | None = None, on_error: str = "raise"
) -> Data:
    """Load Karpathy and Fei-Fei's splits, with a list of captions for each image.

    Parameters
    ----------
    path : path
        A file such as ``dataset_coco.json``.
    images : path, optional
        The folder or the zip archive of the images. By default they are sought near `path`.
    split : str, optional
        Such as "test". By default, all of them.
    on_error : {"raise", "skip"}, default="raise"
        "skip" leaves out the rows that are malformed or whose image is missing, with a warning.

    Returns
    -------
    images, captions : Data
        One row for each image, with the list of its captions.
    """
    return _by_image(read_table(path, split=split), images, on_error)


def load_folder(
    path: Any,
    *,
    text_column: str | None = None,
    encoding: str | None = None,
    split: str | None = None,
    caption_per_line: bool = False,
    on_error: str = "raise",
) -> Data:
    """Load the images under a folder, each with the ``.txt`` or ``.caption`` file beside it.

    Parameters
    ----------
    path : path
        Without such files, it is read as :func:`load_pairs` reads a folder.
    text_column, encoding, split : str, optional
        As in :func:`load_pairs`.
    caption_per_line : bool, default=False
        Whether each line of a text file is a caption. By default, the whole file is one.
    on_error : {"raise", "skip"}, default="raise"
        "skip" leaves out the rows that are malformed or whose image is missing, with a warning.

    Returns
    -------
    images, captions : Data
        One row for each image, with the list of its captions.
    """
    table = read_table(path, encoding, split=split, sidecars_first=True)
    return _by_image(table, None, on_error, text_column, caption_per_line)


class Pair(NamedTuple):
    """An image, one caption, and the other cells of their row."""

    place: Any  # the row's line, position or key
    where: str  # the same for a message, such as "Line 2 of captions.csv"
    image: Any
    text: str
    others: dict[str, Any]

    @property
    def image_name(self) -> str:
        """The image's path, or what stands for it."""
        return f"{len(self.image)} bytes" if isinstance(self.image, bytes) else str(self.image)


def pairs_of(
    table: Table,
    images: Any,
    on_error: str,
    image: str | None = None,
    text: str | None = None,
    caption_per_line: bool = False,
) -> Data:
    """Return a table's pairs, with a list of captions spread over as many rows."""
    used = _columns(table, image, text)
    rows = valid_rows(table, used[:1], used[1:], images, on_error, caption_per_line)
    pairs = _explode(table, rows, used, caption_per_line)
    places, _, pictures, captions, others = map(list, zip(*pairs, strict=True))
    frame = pd.concat([make_pairs(pictures, captions), pd.DataFrame(others)], axis=1)
    return Data(pictures, captions, places, frame=frame)


def iter_pairs(
    table: Table,
    images: Any,
    skip: Skip,
    image: str | None = None,
    text: str | None = None,
    caption_per_line: bool = False,
) -> Iterator[Pair]:
    """Yield each pair as the table is read."""
    used = _columns(table, image, text)
    rows = stream_rows(table, used[:1], used[1:], images, skip, caption_per_line)
    return _explode(table, rows, used, caption_per_line)


def _columns(table: Table, image: str | None, text: str | None) -> list[str]:
    images = columns.image_column(table, image)
    return [images, columns.text_column(table, images, text)]


def _explode(
    table: Table, rows: Iterable[Row], used: list[str], caption_per_line: bool
) -> Iterator[Pair]:
    """Yield a pair for each caption of each row."""
    for row in rows:
        others = {
            f"source_{key}" if key in ("image", "text") else key: cell
            for key, cell in row.cells.items()
            if key not in used
        }
        for caption in row.captions[0]:
            for text in filter(str.strip, caption.splitlines() if caption_per_line else [caption]):
                yield Pair(row.place, table.where(row.place), row.images[0], text.strip(), others)


def _by_image(
    table: Table, images: Any, on_error: str, text: str | None = None, per_line: bool = False
) -> Data:
    used, captions = _columns(table, None, text), defaultdict(list)
    columns.warn_of_unused(table, used)
    rows = valid_rows(table, used[:1], used[1:], images, on_error, per_line)
    for pair in _explode(table, rows, used, per_line):
        captions[pair.image].append(pair.text)
    return Data(list(captions), list(captions.values()), [Path(str(i)).name for i in captions])
