"""Which id a file gets, and which images an update takes out.

The rule is that an index loses an image only if the user asks for that, or the file is gone.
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
        self._folder = self.disk.folder_key(os.path.abspath(folder)) if folder else None
        self._skipped = {self.disk.folder_key(os.path.abspath(name)) for name in skipped}

    def name_files(self, images: Mapping[Id, Any]) -> dict[Id, Any]:
        """Take images by their default ids, and give each file one id that is no other file's."""
        known = {} if self.replaces else ids_by_file(self.before, self.disk)
        named: dict[Id, Any] = {}
        seen: set[Hashable] = set()
        for key, image in images.items():
            if path := path_of(image):
                if (file := self.disk.file_key(path)) in seen:
                    continue
                seen.add(file)
                if file in known:
                    key = known[file]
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
        files = {self.disk.file_key(entry.path) for entry in given.values() if entry.path}
        failed = {self.disk.file_key(path) for path in map(path_of, unread.values()) if path}
        arrived = {(entry.pixels, inode_of(entry.stamp)) for entry in given.values() if entry.stamp}
        gone, offline = {}, []
        for key, entry in self.before.items():
            if key in given or key in unread:
                continue
            # A cloned drive has the same inodes, so files on an unmounted one never count as moved.
            has_moved = (entry.pixels, inode_of(entry.stamp)) in arrived
            has_moved = has_moved and not self.disk.is_unmounted(entry.drive)
            if not (path := entry.path) or not (self.replaces or _is_path(key, path)):
                is_gone = self.replaces
            elif self.disk.file_key(path) in failed or self._lies_in(path, self._skipped):
                is_gone = False
            elif os.path.exists(path):
                # A file that the listing leaves out, such as a hidden one, was added by name.
                is_gone = self.replaces or self.disk.file_key(path) in files
            elif not self._lies_in(path, {self._folder}):
                is_gone = self.replaces or has_moved
            else:
                is_gone = has_moved or not self.disk.is_offline(path, entry.drive)
                offline += [] if is_gone else [path]
            if is_gone:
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
        if old.path and self.disk.file_key(old.path) == self.disk.file_key(path):
            return False
        if self.replaces and old.path:
            is_inside = self._lies_in(old.path, {self._folder})
            is_offline = is_inside and self.disk.is_offline(old.path, old.drive)
            return is_offline or self._lies_in(old.path, self._skipped)
        if old.path is None and old.stamp.split(":")[-1] == stamp.split(":")[-1]:
            return False  # It has been edited in place.
        if old.path and (os.path.exists(old.path) or self.disk.is_offline(old.path, old.drive)):
            return True
        # The same name for the same picture: the whole collection has been moved.
        [picture] = identify_images([path])
        return not (isinstance(picture, Picture) and picture.key == old.pixels)

    def _lies_in(self, path: str, folders: set[Hashable]) -> bool:
        return not folders.isdisjoint(self.disk.ancestors(os.path.dirname(path)))


def ids_by_file(entries: Entries, disk: Disk) -> dict[Hashable, Id]:
    """Return the ids that are paths, by the keys of their files."""
    return {
        disk.file_key(e.path): key for key, e in entries.items() if e.path and _is_path(key, e.path)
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
    """Tell an id that is its file's path from one that the user chose, as for an upload."""
    return name_of(key) == name_of(path)
