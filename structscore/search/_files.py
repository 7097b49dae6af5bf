"""Telling whether two paths lead to one file, and whether a missing file can be looked for."""

from __future__ import annotations

import os
from collections.abc import Hashable
from functools import cache
from pathlib import Path
from typing import Any

from ..samples._api import is_hidden
from ._catalogue import Entry, Id


def path_of(image: Any) -> str | None:
    """Return the absolute path of an image that is given as a path."""
    return os.path.abspath(image) if isinstance(image, (str, os.PathLike)) else None


def name_of(path: Id) -> str:
    """Return a path's last part, as its file system compares it."""
    return os.path.normcase(str(path)).rpartition(os.sep)[2]


def stamp_of(path: str | None) -> str | None:
    """Return a file's *stamp*, which changes when it is written or replaced; None if missing."""
    try:
        stat = os.stat(path or "")
    except (OSError, ValueError):
        return None
    return f"{stat.st_size}:{stat.st_mtime_ns}:{stat.st_ctime_ns}:{stat.st_ino}"


def inode_of(stamp: str | None) -> tuple[str, ...] | None:
    """Return the part of a stamp that a file keeps when it is renamed, and that a copy lacks."""
    return (*stamp.split(":")[:2], stamp.split(":")[-1]) if stamp else None


def nearest_folder(folder: str) -> str:
    """Return the folder, or else the nearest one above it that is there."""
    return str(next(filter(os.path.lexists, (Path(folder), *Path(folder).parents)), folder))


class Disk:
    """Answers questions about paths, and caches what it learns of each folder."""

    def __init__(self) -> None:
        self.folder_key, self.drive = cache(_folder_key), cache(_drive)
        self.ancestors, self._is_empty = cache(self._ancestors), cache(_is_empty)
        self._is_mounted = cache(os.path.ismount)

    def file_key(self, path: str) -> Hashable:
        """Return a key that is equal for all the absolute paths that lead to one file."""
        return self.folder_key(os.path.dirname(path)), name_of(path)

    def describe(self, image: Any) -> Entry:
        """Return the entry of an image, with the digest of its pixels left empty."""
        if (path := path_of(image)) is None or (stamp := stamp_of(path)) is None:
            return Entry("")
        return Entry("", stamp, path, self.drive(os.path.dirname(path)))

    def is_offline(self, path: str, drive: str | None) -> bool:
        """Tell whether a file is missing in the way that those of an unplugged drive are."""
        if os.path.exists(path):
            return False
        return self.is_unmounted(drive) or self._is_empty(os.path.dirname(path))

    def is_unmounted(self, drive: str | None) -> bool:
        """Tell whether no drive is mounted at a folder where one was."""
        return drive is not None and not self._is_mounted(drive)

    def _ancestors(self, folder: str) -> frozenset[Hashable]:
        """Return the keys of a folder and of its parents, with links resolved and without."""
        ends = Path(folder), Path(os.path.realpath(folder))
        return frozenset(self.folder_key(str(p)) for end in ends for p in (end, *end.parents))


def _folder_key(folder: str) -> Hashable:
    """Return a key that is equal for all the paths that lead to one folder."""
    try:
        stat = os.stat(folder)
    except (OSError, ValueError):
        return folder
    # Some network drives number no files.
    return (stat.st_dev, stat.st_ino) if stat.st_ino else os.path.realpath(folder)


def _drive(folder: str) -> str | None:
    real = Path(os.path.realpath(folder))
    return next((str(p) for p in (real, *real.parents) if os.path.ismount(p)), None)


def _is_empty(folder: str) -> bool:
    """Tell whether the nearest folder that is there is empty, or cannot be read."""
    try:
        return all(map(is_hidden, os.listdir(nearest_folder(folder))))
    except NotADirectoryError:
        return False
    except OSError:  # Such as a link to a drive that is not there.
        return True
