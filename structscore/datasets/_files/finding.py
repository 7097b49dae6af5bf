"""From an image's name in a caption file to the image, in a folder or a zip archive."""

from __future__ import annotations

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any

from ..._wording import worded
from ...samples._api import SUFFIXES, is_hidden
from .cells import without_number
from .hub import SPLIT_WORD
from .reading import existing_path
from .stored import PackedImage, zip_members
from .table import Table

# COCO's results name an image by its id: 42 for 000000000042.jpg or COCO_val2014_000000000042.jpg.
_COCO_NAME = re.compile(r"^(?:coco_[a-z]+\d{4}_)?(?=\d{12}$)0*(\d+)$")


class ImageFinder:
    """Finds a table's images, all in one folder, whatever their case and slashes.

    An archive counts as a folder: its members have paths such as ``images.zip/val/a.jpg``.
    """

    def __init__(self, table: Table, images: Any) -> None:
        self._given = None if images is None else existing_path(images)
        self._root = self._given or table.folder
        self._folder = self._given if self._given and self._given.is_dir() else None
        # Folders of these names are preferred: val/ for captions_val.csv, and then images/.
        stem = Path(table.name).stem.lower()
        self._preferred = [stem, *re.split(r"[\W_]+", stem), "images"]
        self._listings: dict[Path, dict[str, list[str]]] = {}
        self._members: dict[Path, PackedImage] = {}

    def find(self, cells: list[Any]) -> list[tuple[Any, bool]]:
        """Return each cell as an image, and whether it exists."""
        cells = [c.get("bytes") or c.get("path") if isinstance(c, Mapping) else c for c in cells]
        cells = [f"{c:.16g}" if isinstance(c, float) else c for c in cells]  # 42.0 is the id 42.
        cells = [str(cell) if isinstance(cell, (int, os.PathLike)) else cell for cell in cells]
        names = {c: without_number(c) for c in cells if isinstance(c, str) and "://" not in c}
        relative = {n for n in names.values() if not os.path.isabs(os.path.expanduser(n))}
        self._folder = self._folder or self._choose(relative)
        folder, found = self._folder or self._root, {}
        for cell, name in names.items():
            image = self._find(folder, name)
            found[cell] = image or folder / name.replace("\\", "/"), image is not None
        return [found.get(c, (c, False)) if isinstance(c, str) else (c, True) for c in cells]

    def _find(self, path: Path, name: str) -> Path | PackedImage | None:
        if os.path.isfile(exact := path / os.path.expanduser(name)):
            return exact
        for part in PurePosixPath(name.replace("\\", "/")).parts:
            matches = (
                [part] if part in ("/", "..") else self._listing(path).get(_casefolded(part), [])
            )
            if part not in matches and len(matches) != 1:
                return None
            path /= part if part in matches else matches[0]
        return self._members.get(path, path if os.path.isfile(path) else None)

    def _listing(self, folder: Path) -> dict[str, list[str]]:
        if folder not in self._listings:
            self._listings[folder] = _index(os.listdir(folder) if os.path.isdir(folder) else ())
        return self._listings[folder]

    def _choose(self, names: set[str]) -> Path | None:
        """Return the first folder that has any of the names. Raise if another fits as well."""
        if all(self._find(self._root, name) for name in names):
            return self._root if names else None
        found = self._found_in(self._nearby, names)
        found |= {} if names in found.values() else self._found_in(self._archived, names)
        if (first := next(filter(found.get, found), None)) is None:
            return None
        for other in found:
            if found[other] - found[first] or self._is_ambiguous(first, other, bool(found[other])):
                lacks = [
                    f"{p} lacks {min(x)!r}. " for p in (first, other) if (x := names - found[p])
                ]
                raise ValueError(
                    f"The images could be in both {first} and {other}. "
                    f"{''.join(lacks)}Name the right folder with {worded('images')}."
                )
        return first

    def _found_in(self, folders: list[Path], names: set[str]) -> dict[Path, set[str]]:
        tops = {
            _casefolded(name.replace("\\", "/").removeprefix("./").split("/")[0]) for name in names
        }
        may_hold = {x for x in folders if ".." in tops or self._listing(x).keys() & tops}
        return {
            x: {n for n in names if self._find(x, n)} if x in may_hold else set() for x in folders
        }

    def _is_ambiguous(self, first: Path, other: Path, has_images: bool) -> bool:
        """Tell whether a folder beside the first could as well hold the images."""
        is_split = other.name.lower() in self._preferred and all(
            SPLIT_WORD.search(folder.name.lower()) for folder in (first, other)
        )
        is_beside = other != first and other.parent == first.parent
        return is_beside and first.name.lower() not in self._preferred and (has_images or is_split)

    @cached_property
    def _nearby(self) -> list[Path]:
        root = self._root
        # COCO's images lie beside its annotations, and so may those of a dataset's shards.
        above = {"annotations": "*", "data": "images"}.get(root.name)
        folders = [*root.glob("*"), *([root.parent, *root.parent.glob(above)] if above else [])]
        usable = sorted(x for x in folders if os.access(x, os.R_OK) and not is_hidden(x.name))
        preferred = [x for name in self._preferred for x in usable if x.name.lower() == name]
        distinct = {x.resolve(): x for x in (root, *preferred, *usable, Path.cwd()) if x.is_dir()}
        return [] if self._given else list(distinct.values())

    @cached_property
    def _archived(self) -> list[Path]:
        """The folders inside the given archive, or else inside ``images.zip``."""
        archive, folders = self._given or self._root / "images.zip", defaultdict(set)
        self._members = zip_members(archive)
        for path in self._members:
            while path != archive:
                folders[path.parent].add(path.name)
                path = path.parent
        self._listings |= {folder: _index(names) for folder, names in folders.items()}
        return sorted(
            folders, key=lambda x: (len(x.parts), x.name.lower() not in self._preferred, x)
        )


def _index(names: Iterable[str]) -> dict[str, list[str]]:
    """Map each name, and an image's stem or COCO id, in one case and Unicode form, to the names."""
    index = defaultdict(list)
    for name in names:
        stem, suffix = os.path.splitext(key := _casefolded(name))
        for spelling in {key, stem, *_COCO_NAME.findall(stem)} if suffix in SUFFIXES else {key}:
            index[spelling].append(name)
    return index


def _casefolded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
