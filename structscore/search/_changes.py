"""Which id a file gets, and which images an update takes out.

The rule in docs/index-format.md holds: an index never loses an image, or another index, unasked.
"""

from __future__ import annotations

import os
import warnings
from collections.abc import Container, Hashable, Iterable, Mapping
from pathlib import Path
from typing import Any

from ..samples._api import Picture, identify_images
from ._catalogue import Entry, Id
from ._files import Disk, inode_of, name_of, nearest_folder, path_of, stamp_of

Entries = Mapping[Id, Entry]


class Update:
    """One call that changes an index.

    Parameters
    ----------
    before : mapping
        What the index held.
    folder : path or None
        The folder whose images are given, if they come from one.
    skipped : iterable of str
        Its subfolders that could not be read.
    replaces : bool
        Whether the index is to hold the given images and no others.
    """

    def __init__(
        self, before: Entries, folder: Path | None, skipped: Iterable[Any], replaces: bool
    ) -> None:
        self.before, self.replaces, self.disk = before, replaces, Disk()
        self._top = self.disk.identity(os.path.abspath(folder)) if folder else None
        self._skipped = {self.disk.identity(os.path.abspath(name)) for name in skipped}

    def name_files(self, images: Mapping[Id, Any]) -> dict[Id, Any]:
        """Take images by their default ids, and give each file one id that is no other file's."""
        known = {} if self.replaces else ids_by_place(self.before, self.disk)
        # An earlier format did not record where a relative path began.
        unplaced = {
            (entry.stamp, name_of(key)): key
            for key, entry in self.before.items()
            if entry.stamp and not entry.path and not self.replaces
        }
        named: dict[Id, Any] = {}
        seen: set[Hashable] = set()
        for key, image in images.items():
            if path := path_of(image):
                if (place := self.disk.place(path)) in seen:
                    continue
                seen.add(place)
                if place in known:
                    key = known[place]
                elif unplaced and (file := (stamp_of(path), name_of(path))) in unplaced:
                    key = unplaced.pop(file)
                elif key in self.before and self._keeps_its_id(self.before[key], path):
                    key = path
            named[key] = image
        return named

    def gone(self, given: Entries, unread: Mapping[Id, Any]) -> dict[Id, Entry]:
        """Return the images to take out, now that those in ``given`` have been read.

        Unless the call replaces the index's images, these are the files that have left the folder.
        """
        if not given:
            return {}
        places = {self.disk.place(entry.path) for entry in given.values() if entry.path}
        failed = {self.disk.place(path) for image in unread.values() if (path := path_of(image))}
        arrived = {(entry.pixels, inode_of(entry.stamp)) for entry in given.values() if entry.stamp}
        untouched = {(e.stamp, name_of(e.path)) for e in given.values() if e.path}
        gone, offline, start = {}, [], self._working_folder(given)
        for key, entry in self.before.items():
            if key in given or key in unread:
                continue
            path = entry.path or os.path.abspath(os.path.join(start, str(key)))
            is_placed = entry.path or (entry.stamp, name_of(path)) in untouched
            # The files of a drive's clone look just like files that have been moved.
            has_moved = (entry.pixels, inode_of(entry.stamp)) in arrived
            has_moved = has_moved and not self.disk.is_unmounted(entry.drive)
            if not entry.stamp or not (self.replaces or (is_placed and _is_path(key, path))):
                leaves = self.replaces
            elif self.disk.place(path) in failed or self._lies_in(path, self._skipped):
                leaves = False
            elif os.path.exists(path):
                # A file that the listing leaves out, such as a hidden one, was added by name.
                leaves = self.replaces or self.disk.place(path) in places
            elif not self._lies_in(path, {self._top}):
                leaves = self.replaces or has_moved
            else:
                leaves = has_moved or not self.disk.is_offline(path, entry.drive)
                offline += [] if leaves else [path]
            if leaves:
                gone[key] = entry
        if offline:
            warnings.warn(
                f"Kept {len(offline):,} image(s) that are out of reach, as on an unmounted drive, "
                f"such as those in {nearest_folder(os.path.dirname(offline[0]))!r}. If they are "
                "gone for good, delete the empty folder and run again, or call remove.",
                stacklevel=4,
            )
        return gone

    def _keeps_its_id(self, old: Entry, path: str) -> bool:
        """Tell whether an image keeps the id that the file at ``path`` would have had."""
        if not old.stamp or not (stamp := stamp_of(path)):
            return False
        if old.path and self.disk.place(old.path) == self.disk.place(path):
            return False
        if self.replaces:
            was = old.path or path
            is_offline = self._lies_in(was, {self._top}) and self.disk.is_offline(was, old.drive)
            return is_offline or self._lies_in(was, self._skipped)
        if old.path is None and old.stamp.split(":")[-1] == stamp.split(":")[-1]:
            return False  # It has been edited in place.
        if old.path and (os.path.exists(old.path) or self.disk.is_offline(old.path, old.drive)):
            return True
        # The same name for the same picture: the whole collection has been moved.
        [picture] = identify_images([path])
        return not (isinstance(picture, Picture) and picture.key == old.pixels)

    def _working_folder(self, given: Entries) -> str:
        """Return where the relative ids of an earlier format began, by a file that is untouched."""
        paths = {entry.stamp: entry.path for entry in given.values() if entry.path}
        for key, entry in self.before.items():
            end = os.sep + os.path.normpath(str(key)) if entry.stamp and not entry.path else None
            if end and (path := paths.get(entry.stamp, "")).endswith(end):
                return path.removesuffix(end) or os.sep
        return os.curdir

    def _lies_in(self, path: str, folders: set[Hashable]) -> bool:
        return not folders.isdisjoint(self.disk.lineage(os.path.dirname(path)))


def ids_by_place(entries: Entries, disk: Disk) -> dict[Hashable, Id]:
    """Return the id of each file that is known by a spelling of its path."""
    return {
        disk.place(e.path): key for key, e in entries.items() if e.path and _is_path(key, e.path)
    }


def check_nothing_lost(
    folder: Path, held: Entries, new: Entries, dropped: Container[tuple[Id, str]]
) -> None:
    """Refuse to replace an index by one that lacks its images, unless those were ``dropped``."""
    lost = [key for key, e in held.items() if not (key in new and e.is_same_image(new[key]))]
    if lost := [key for key in lost if (key, held[key].pixels) not in dropped]:
        raise ValueError(
            f"The index in {folder} holds {len(lost):,} image(s) that this one does not, such as "
            f"{lost[0]!r}. To add to it, use ImageIndex(path=...).partial_fit. To replace it, use "
            "save(path, overwrite=True)."
        )


def _is_path(key: Id, path: str) -> bool:
    """Tell a path from an id of the user's own, whose file may only have been a stopover."""
    return name_of(key) == name_of(path)
