"""What a folder of data holds: shards, metadata files, or images with text files beside them."""

from __future__ import annotations

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..._wording import worded
from ...samples._api import SUFFIXES, is_hidden, list_images, walk
from .arrow import parquet_columns
from .columns import IMAGE_NAMES
from .table import Record, plain
from .tar_files import TAR_SUFFIXES
from .text_files import TextFile

_METADATA = ("metadata.jsonl", "metadata.csv", "metadata.parquet")
_TABLES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".xlsx")
_NO_TABLES = ("dataset_info.json", "dataset_infos.json", "state.json")
# As Hugging Face's datasets tells a split: from a shard's name, or from a word in the path.
_SHARD = re.compile(r"([^/]+)-\d{5}-of-\d{5}[^/]*$")
SPLIT = re.compile(
    r"(?<![a-z])(train|training|val|valid|validation|dev|test|testing|eval)(?![a-z])"
)


def data_files(
    folder: Path, split: str | None, sidecars_first: bool
) -> tuple[list[Path], str | None]:
    """Return the files or the folders of images to read, and the split if it is still to pick."""
    at_top = [path for path in sorted(folder.glob("*.parquet")) if not is_hidden(path.name)]
    files, images, captioned = (at_top, 0, 0) if at_top and not sidecars_first else _survey(folder)
    metadata = [path for path in files if path.name in _METADATA]
    if captioned and (captioned == images or not metadata):
        return [folder], split
    parquets = [downloads_of(path) for path in files if path.suffix == ".parquet"]
    tars = [path for path in files if path.name.endswith(TAR_SUFFIXES)]
    if any(path.suffix == ".tar" for path in parquets):  # A shard may have lost its list of URLs.
        parquets = sorted({*parquets, *tars, *folder.glob("*.tar")})
    tables = [path for path in files if path.suffix in _TABLES]
    found = metadata or parquets or (tables if images and len(tables) == 1 else tars or tables)
    chosen, split = _of_split(folder, found or [folder], split)
    parents = {path.parent for path in chosen}
    # Each folder of images has its own metadata file. Other files must be shards of one table.
    if found is metadata:
        is_one_table = len(parents) == len(chosen)
    elif found is tables:
        is_one_table = len(parents) == 1 and all(_SHARD.search(path.name) for path in chosen)
    else:
        is_one_table = len(parents) == 1 or found is tars
    if len(chosen) > 1 and not is_one_table:
        names = [path.relative_to(folder).as_posix() for path in chosen[:5]]
        raise ValueError(f"{folder} holds several tables, such as {names}. Pass one of them.")
    return chosen, split


def downloads_of(path: Path) -> Path:
    """Return the shard or the folder for which img2dataset wrote this Parquet file of URLs."""
    for beside in (path.with_suffix(".tar"), path.with_suffix("")):
        if beside != path and beside.exists():
            names = set(map(plain, parquet_columns(path)))
            is_shard = beside.is_file() or beside.name.isdigit()
            return beside if is_shard and "url" in names and names.isdisjoint(IMAGE_NAMES) else path
    return path


def sidecar_records(top: Path, folders: Iterable[Path], encoding: str | None) -> Iterator[Record]:
    """Pair each image under the folders with the lines of the text file beside it."""
    for image in (image for folder in folders for image in list_images(folder)):
        name = image.relative_to(top).as_posix()
        file = next(filter(os.path.exists, _sidecars(str(image))), None)
        if file is None:
            yield name, "has no .txt file beside it. Add one, or move the image."
            continue
        try:
            lines = list(filter(str.strip, "".join(TextFile(Path(file), encoding)).splitlines()))
        except (ValueError, OSError) as error:
            yield name, f"has captions that cannot be read. {error}"
        else:
            split = _split_of(top, image.parent)
            yield from (
                (name, {"image": image, "caption": x, "split": split}) for x in lines or [""]
            )


def _sidecars(image: str) -> list[str]:
    return [stem + end for stem in (os.path.splitext(image)[0], image) for end in (".txt", ".TXT")]


def _survey(folder: Path) -> tuple[list[Path], int, int]:
    """Return the files that may hold rows, the number of images, and how many have a text file."""
    files: list[Path] = []
    images = captioned = 0
    for root, listed in walk(folder):
        names = {name for name in listed if name not in _NO_TABLES}
        tables = _TABLES if Path(root) in (folder, folder / "data") else ()
        endings = (".parquet", *TAR_SUFFIXES, *tables)
        for name in names:
            if name.lower().endswith(SUFFIXES):
                images += 1
                captioned += not names.isdisjoint(_sidecars(name))
            elif name.endswith(endings) or name in _METADATA:
                files.append(Path(root, name))
    return sorted(files), images, captioned


def _split_of(folder: Path, path: Path) -> str | None:
    name = path.relative_to(folder).as_posix().lower()
    match = _SHARD.search(name) or SPLIT.search(name)
    return match[1] if match else None


def _of_split(folder: Path, files: list[Path], split: str | None) -> tuple[list[Path], str | None]:
    splits = {path: _split_of(folder, path) for path in files}
    names = sorted({name for name in splits.values() if name})
    if split is None and len(names) > 1:
        raise ValueError(f"{folder} holds the splits {names}. Choose one with {worded('split=')}.")
    if split is None or not names:
        return files, split
    if str(split).lower() not in names:
        raise ValueError(f"{worded('split')} must be one of {names}; got {split!r}.")
    return [path for path in files if splits[path] == str(split).lower()], None
