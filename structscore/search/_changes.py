"""Deciding which images have left a collection, and saying what a run did.

An image leaves an index only when it has been seen to be gone. One that could not be looked for,
as on a drive that is not mounted, stays.
"""

from __future__ import annotations

import os
import warnings
from collections.abc import Container, Iterable, Mapping
from functools import cache
from pathlib import Path

from ..samples._api import is_hidden
from ._catalogue import Entry
from ._contents import Id

Entries = Mapping[Id, Entry]


def gone_after_fit(
    before: Entries, given: Entries, skipped: Container[Id], folder: Path | None
) -> set[Id]:
    """Return the ids that ``fit`` takes out, when it has read the images in ``given``."""
    if not given:
        return set()
    others = [key for key in before if key not in given and not _is_skipped(key, skipped)]
    return set(others) - _out_of_reach(others, before, given, folder)


def gone_from_folder(
    before: Entries, given: Entries, skipped: Container[Id], folder: Path
) -> set[Id]:
    """Return the paths that have left ``folder``, and the former names of the images in it."""
    paths = {key: entry for key, entry in before.items() if isinstance(key, str)}
    inside: Entries = {k: entry for k, entry in paths.items() if Path(k).is_relative_to(folder)}
    # A file that the listing leaves out, such as a hidden one, may have been added by name.
    gone = {k for k in gone_after_fit(inside, given, skipped, folder) if not os.path.exists(str(k))}
    arrived = _arrived(before, given)
    names = {entry: str(key) for key, entry in given.items()}
    for key, entry in paths.items():
        if key in given or key in skipped:
            continue
        if not os.path.exists(key):
            is_former_name = os.path.isabs(key) and entry.pixels in arrived
        else:
            is_former_name = entry in names and Path(key).resolve() == Path(names[entry]).resolve()
        if is_former_name:
            gone.add(key)
    return gone


def count_changes(before: Entries, given: Entries, gone: set[Id]) -> dict[str, int]:
    """Count the ids that are new, those whose pixels differ, and those that were taken out."""
    known = [key for key in given if key in before]
    # An upgrade gives a large JPEG another digest, though its file is untouched.
    touched = (
        key for key in known if not given[key].stamp or given[key].stamp != before[key].stamp
    )
    changed = sum(before[key].pixels != given[key].pixels for key in touched)
    return {"added": len(given) - len(known), "changed": changed, "removed": len(gone)}


def warn_of_second_names(names: Iterable[list[Id]], new: Container[Id]) -> None:
    """Warn if a file that had an id, among its ``names``, has now been given another."""
    split = (([k for k in ids if k in new], [k for k in ids if k not in new]) for ids in names)
    if pairs := [(now[0], earlier[0]) for now, earlier in split if now and earlier]:
        warnings.warn(
            f"{len(pairs):,} file(s) were already in the index under another id, and will be found "
            f"twice: {pairs[0][0]!r} is also {pairs[0][1]!r}. Remove one id of each, or call fit.",
            stacklevel=4,
        )


def _is_skipped(key: Id, skipped: Container[Id]) -> bool:
    if not skipped or key in skipped:
        return key in skipped
    return isinstance(key, str) and any(str(parent) in skipped for parent in Path(key).parents)


def _arrived(before: Entries, given: Entries) -> set[str]:
    """Return the pixels that are under a new id. An image that vanished with these has moved."""
    return {entry.pixels for key, entry in given.items() if key not in before}


def _out_of_reach(keys: list[Id], before: Entries, given: Entries, top: Path | None) -> set[Id]:
    """Return, with a warning, the paths in subfolders that look like an unmounted drive."""
    if top is None:
        return set()

    @cache
    def blank_above(folder: Path) -> Path | None:
        if not os.path.lexists(folder):
            return blank_above(folder.parent) if folder != folder.parent else None
        try:
            return folder if all(map(is_hidden, os.listdir(folder))) else None
        except NotADirectoryError:
            return None
        except OSError:  # Such as a link to a drive that is not there.
            return folder

    arrived, kept, root = _arrived(before, given), {}, top.resolve()
    for key in keys:
        if isinstance(key, str) and before[key].pixels not in arrived and not os.path.exists(key):
            blank = blank_above(Path(key).parent)
            if blank and (blank.is_relative_to(top) or blank.parent.resolve().is_relative_to(root)):
                kept[key] = blank
    if kept:
        folders = sorted(set(kept.values()))
        warnings.warn(
            f"Kept {len(kept):,} image(s) of {len(folders):,} folder(s) that are empty or out of "
            f"reach, as an unmounted drive is, such as {str(folders[0])!r}. If the images are gone "
            "for good, delete the folder and run again.",
            stacklevel=5,
        )
    return set(kept)
