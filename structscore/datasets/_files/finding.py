"""From an image's name in a caption file to the image."""

from __future__ import annotations

import os
import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Any
from zipfile import BadZipFile, ZipInfo

from ..._wording import worded
from ...samples._api import SUFFIXES
from .columns import without_number
from .folders import SPLIT
from .reading import existing
from .stored import ZipImage, open_zip
from .table import Table


class Folder:
    """Finds names in a folder as Windows and macOS would: whatever their case and slashes."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self._listings: dict[Path, dict[str, list[str]]] = {}

    def find(self, name: str) -> Path | None:
        """Return the file, if it exists."""
        if os.path.isfile(path := self.root / os.path.expanduser(name)):
            return path
        path = self.root
        for part in PurePosixPath(name.replace("\\", "/")).parts:
            if not os.path.exists(path / part):
                if len(matches := self._listing(path).get(_folded(part), [])) != 1:
                    return None
                part = matches[0]
            path /= part
        return path if path.is_file() else None

    def may_hold(self, tops: set[str]) -> bool:
        """Tell, from one listing, whether paths that begin with these folded names may be here."""
        return ".." in tops or not self._listing(self.root).keys().isdisjoint(tops)

    def guess(self, name: str) -> Path:
        """Return where a file that is missing should be."""
        return self.root / name.replace("\\", "/")

    def _listing(self, folder: Path) -> dict[str, list[str]]:
        if folder not in self._listings:
            self._listings[folder] = _index(
                (name, name) for name in (os.listdir(folder) if os.path.isdir(folder) else ())
            )
        return self._listings[folder]


class Archive:
    """Finds names in a zip archive, under whichever folder it wraps them in."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def find(self, name: str) -> ZipImage | None:
        """Return the member, if exactly one fits nearest to the top."""
        name = name.replace("\\", "/").removeprefix("./")
        matches = self._members.get(_folded(name), [])
        depth = min((match.count("/") for match in matches), default=0)
        matches = [match for match in matches if match.count("/") == depth]
        if len({os.path.dirname(match) for match in matches}) > 1:
            raise ValueError(
                f"{self.root} holds both {matches[0]!r} and {matches[-1]!r}. Give the names in the "
                "table their folder, or unpack it and name the right folder with "
                f"{worded('images')}."
            )
        return ZipImage(self.root, matches[0]) if len(matches) == 1 else None

    def guess(self, name: str) -> ZipImage:
        """Return the member that is missing."""
        return ZipImage(self.root, name)

    @cached_property
    def _members(self) -> dict[str, list[str]]:
        try:
            members = open_zip(self.root).infolist()
            return _index((_spelling(member), member.filename) for member in members)
        except BadZipFile:
            raise ValueError(
                f"{self.root} is no folder and no whole zip archive. Pass the images' folder."
            ) from None


class ImageFinder:
    """Finds a table's images, all in one place: the given one, or the first that has any."""

    def __init__(self, table: Table, images: Any) -> None:
        self._own = Folder(table.folder)
        # The folders whose names say that they are meant: val/ for captions_val.csv, then images/.
        stem = Path(table.name).stem.lower()
        self._meant = [stem, *re.split(r"[\W_]+", stem), "images"]
        self._place = None if images is None else _place(existing(images))

    def find(self, cells: list[Any]) -> list[tuple[Any, bool]]:
        """Return each cell as an image, and whether it exists."""
        cells = [c.get("bytes") or c.get("path") if isinstance(c, Mapping) else c for c in cells]
        cells = [str(cell) if isinstance(cell, (int, os.PathLike)) else cell for cell in cells]
        names = {c: without_number(c) for c in cells if isinstance(c, str) and "://" not in c}
        relative = [n for n in names.values() if not os.path.isabs(os.path.expanduser(n))]
        if self._place is None and relative:
            self._place = self._choose(set(relative))
        place = self._place or self._own
        found = {cell: place.find(name) for cell, name in names.items()}

        def resolve(cell: Any) -> tuple[Any, bool]:
            if not isinstance(cell, str) or cell not in names:
                return cell, not isinstance(cell, str)
            return found[cell] or place.guess(names[cell]), found[cell] is not None

        return list(map(resolve, cells))

    def _choose(self, names: set[str]) -> Folder | Archive | None:
        """Return the first place that has any of the names. A rival is a doubt, never a winner."""
        if (own := set(filter(self._own.find, names))) == names:
            return self._own
        tops = {_folded(name.replace("\\", "/").removeprefix("./").split("/")[0]) for name in names}
        held: dict[Folder | Archive, set[str]] = {self._own: own}
        for place in self._others:
            if place.may_hold(tops) if isinstance(place, Folder) else names not in held.values():
                held[place] = set(filter(place.find, names))
        if not any(held.values()):
            return None
        first, *others = (place for place in held if held[place])
        splits = [self._own.root / name for name in self._meant if SPLIT.fullmatch(name)]
        if first is not self._own and SPLIT.fullmatch(first.root.name) and first.root not in splits:
            for meant in filter(Path.is_dir, splits):
                raise ValueError(
                    f"{meant} lacks {min(names)!r}, and {first.root} is another split. "
                    f"Name the right folder with {worded('images')}."
                )
        for other in others:
            # The table's own folder stands against an equal, and any folder against its archive.
            stands = first is self._own or isinstance(other, Archive)
            if first.root.name.lower() in self._meant or other.root == Path.cwd():
                stands |= held[other] != names
            if not stands or len(held[other]) > len(held[first]):
                lacks = (
                    f"{p.root} lacks {min(names - held[p])!r}. "
                    for p in (first, other)
                    if names - held[p]
                )
                raise ValueError(
                    f"Images of these names are in both {first.root} and {other.root}. "
                    f"{''.join(lacks)}Name the right folder with {worded('images')}."
                )
        return first

    @cached_property
    def _others(self) -> list[Folder | Archive]:
        folder = self._own.root
        nearby = _children(folder)
        if folder.name == "annotations":  # COCO's images lie beside this folder.
            nearby += [folder.parent, *_children(folder.parent)]
        elif folder.name == "data":  # So may those of a dataset from Hugging Face.
            nearby += [folder.parent, folder.parent / "images"]
        roots = {path.resolve(): path for path in (*nearby, Path.cwd()) if path.is_dir()}
        roots.pop(folder.resolve(), None)
        meant = [
            path for name in self._meant for path in roots.values() if path.name.lower() == name
        ]
        archives = [path for path in nearby if path.name.lower() == "images.zip"]
        return [*map(Folder, dict.fromkeys([*meant, *roots.values()])), *map(Archive, archives)]


def _place(root: Path) -> Folder | Archive:
    return Folder(root) if root.is_dir() else Archive(root)


def _children(folder: Path) -> list[Path]:
    paths = sorted(path for path in folder.glob("*") if not path.name.startswith("."))
    return [p for p in paths if os.access(p, os.R_OK) and (p.is_dir() or p.suffix == ".zip")]


def _spelling(member: ZipInfo) -> str:
    """Some archivers write UTF-8 names and do not set the flag that says so."""
    try:
        return (
            member.filename
            if member.flag_bits & 0x800
            else member.filename.encode("cp437").decode()
        )
    except UnicodeError:
        return member.filename


def _index(paths: Iterable[tuple[str, str]]) -> dict[str, list[str]]:
    """Map each ending of each (spelling, path), with and without its suffix, to those paths."""
    index: dict[str, list[str]] = {}
    for spelling, path in paths:
        parts = _folded(spelling).split("/")
        for ending in ("/".join(parts[start:]) for start in range(len(parts))):
            stem, suffix = os.path.splitext(ending)
            for key in (ending, stem) if suffix in SUFFIXES else (ending,):
                index.setdefault(key, []).append(path)
    return index


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).casefold()
