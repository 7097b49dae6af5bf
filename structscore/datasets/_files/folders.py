"""What a folder of data holds: shards, metadata files, or images with their own captions."""

from __future__ import annotations

import os
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from ...samples._api import SUFFIXES, is_hidden, list_images, walk
from .arrow import open_parquet
from .columns import names_an_image
from .hub import choose_split, splits_of
from .model_outputs import NO_PROMPT, own_prompt, prompt_in
from .table import Record
from .tar_files import TAR_SUFFIXES
from .text_files import read_text

METADATA = ("metadata.jsonl", "metadata.csv", "metadata.parquet")
_TABLES = (".csv", ".tsv", ".jsonl", ".ndjson", ".json", ".xlsx")
_NO_TABLES = ("dataset_info.json", "dataset_infos.json")
_TEXT_SUFFIXES = (".TXT", ".txt", ".caption")
_CONTACT_SHEET = re.compile(r"(.*-)?grid-\d+")
_SHARD = re.compile(r"-\d{5}-of-\d{5}")


class Selection(NamedTuple):
    """What to read of a source.

    Attributes
    ----------
    paths : list of Path
        The files or folders that hold the rows.
    split : str or None
        The split, if it must still be selected by the column of that name.
    excluded : collection of Path
        The image folders of other splits.
    """

    paths: list[Path]
    split: str | None
    excluded: Collection[Path] = ()


def select_files(folder: Path, split: str | None, sidecars_first: bool) -> Selection:
    """Return what holds the rows of one split of a folder."""
    at_top = [path for path in sorted(folder.glob("*.parquet")) if not is_hidden(path.name)]
    is_plain = at_top and not sidecars_first and not (folder / "metadata.parquet").exists()
    files, image_folders, captioned = (at_top, [], set()) if is_plain else _scan(folder)
    metadata = [path for path in files if path.name in METADATA]
    if captioned == {True} or (True in captioned and not metadata) or not files:
        splits = splits_of(folder, image_folders, split) if split else {}
        return _select_by_image_folder(folder, [folder], image_folders, splits, split)
    if len({path.parent for path in metadata}) == len(metadata) > 0:
        splits = splits_of(folder, {*image_folders, *(path.parent for path in metadata)}, split)
        return _select_by_image_folder(folder, metadata, image_folders, splits, split)
    parquets = [downloads_of(path) for path in files if path.suffix == ".parquet"]
    tars = [path for path in files if path.name.lower().endswith(TAR_SUFFIXES)]
    tables = [path for path in files if path.suffix.lower() in _TABLES]
    if any(path.suffix == ".tar" for path in parquets):  # A shard may have lost its list of URLs.
        parquets = sorted({*parquets, *tars, *folder.glob("*.tar")})
    found = (
        metadata or parquets or (tables if image_folders and len(tables) == 1 else tars or tables)
    )
    if splits := splits_of(folder, found, split):
        name, split = choose_split(folder, set(splits.values()), split), None
        found = [path for path in found if splits.get(path) == name]
    # Shards of one table lie together, and those in text are named as shards.
    locations = {path in tars or path.parent for path in found}
    if found[1:] and (
        len(locations) > 1 or not all(_SHARD.search(x.name) for x in {*found} & {*tables})
    ):
        names = [path.relative_to(folder).as_posix() for path in found[:5]]
        raise ValueError(f"{folder} holds several tables, such as {names}. Pass one of them.")
    return Selection(found, split)


def _select_by_image_folder(
    folder: Path,
    paths: list[Path],
    image_folders: list[Path],
    splits: dict[Path, str],
    split: str | None,
) -> Selection:
    """Select a split that is given by the folders of the images, not by the files of rows."""
    if not splits:
        return Selection(paths, split)
    name = choose_split(folder, set(splits.values()), split)
    if own := [path for path in paths if splits.get(path.parent) == name]:
        return Selection(own, None)
    shared = [path for path in paths if path.parent not in splits]
    if not shared:
        raise ValueError(f"The split {name!r} of {folder} has no metadata file. Choose another.")
    return Selection(shared, None, {path for path in image_folders if splits.get(path) != name})


def downloads_of(path: Path) -> Path:
    """Return the shard or the folder for which img2dataset wrote this Parquet file of URLs."""
    for beside in (path.with_suffix(".tar"), path.with_suffix("")):
        if beside.is_file() if beside.suffix == ".tar" else beside.is_dir() and path.stem.isdigit():
            with open_parquet(path) as file:
                names = file.schema_arrow.names
            return beside if "url" in names and not any(map(names_an_image, names)) else path
    return path


def image_records(
    top: Path, folders: Sequence[Path], encoding: str | None, excluded: Collection[Path]
) -> Iterator[Record]:
    """Pair each image with the text file beside it or, if none has one, with its own prompt.

    Where there are no images, each text file names an image that lies elsewhere.
    """
    images = [x for folder in folders for x in list_images(folder) if x.parent not in excluded]
    sidecars: dict[Any, list[Path]] = {
        image: [Path(file) for file in _sidecars(str(image)) if os.path.exists(file)]
        for image in images
    }
    for file in () if images else sorted(x for folder in folders for x in _text_files(folder)):
        sidecars.setdefault(file.relative_to(top).with_suffix("").as_posix(), []).append(file)
    has_sidecars = any(sidecars.values())
    for image, files in sidecars.items():
        name = image.relative_to(top).as_posix() if images else image
        try:
            texts = {file.suffix[1:].lower(): read_text(file, encoding) for file in files}
        except (ValueError, OSError) as error:
            yield name, f"has a caption that cannot be read. {error}"
            continue
        if len(texts) == 1:
            texts = prompt_in(*texts.values())
        cells = texts or (NO_PROMPT if has_sidecars else own_prompt(image))
        if not isinstance(cells, str):
            yield name, {"image": image} | cells
        elif has_sidecars or not _CONTACT_SHEET.fullmatch(image.stem):
            yield name, cells


def _text_files(folder: Path) -> list[Path]:
    return [
        Path(root, x) for root, names in walk(folder) for x in names if x.endswith(_TEXT_SUFFIXES)
    ]


def _sidecars(image: str) -> list[str]:
    return [stem + end for stem in (os.path.splitext(image)[0], image) for end in _TEXT_SUFFIXES]


def _scan(folder: Path) -> tuple[list[Path], list[Path], set[bool]]:
    """Return the files that may hold rows, the folders with images, and if those have sidecars."""
    files, image_folders, captioned = [], [], set()
    for root, found in walk(folder):
        names = set(found).difference(_NO_TABLES)
        images = [name for name in names if name.lower().endswith(SUFFIXES)]
        image_folders += [Path(root)] if images else []
        captioned |= {not names.isdisjoint(_sidecars(name)) for name in images}
        tables = _TABLES if Path(root) in (folder, folder / "data") else ()
        ends = (".parquet", *TAR_SUFFIXES, *tables)
        files += [Path(root, x) for x in names if x.lower().endswith(ends) or x in METADATA]
    return sorted(files), image_folders, captioned
