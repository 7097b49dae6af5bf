"""Writing an index anew in its own folder, to upgrade it or to free space.

The draft is a whole index beside the one in use, under the next generation's file names. One
transaction of the catalogue puts it in place, so a reader sees all of the old or all of the new.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from filelock import FileLock

from . import _settings
from ._storage import Storage

_FILE = re.compile(
    r"(?:wholes|records)(?:-(\d+))?\.(?:bin|faiss)"
    r"|(?:catalogue|index)-(\d+)\.(?:sqlite|sqlite-journal|json)"
)


@contextmanager
def drafting(storage: Storage, settings: dict[str, Any], calibration: Any) -> Iterator[Storage]:
    """Yield the draft of an index with these settings. One that was cut short is taken up."""
    with FileLock(storage.folder / "draft.lock"):
        sweep(storage)
        draft = Storage(storage.folder, storage.generation() + 1)
        is_resumed = draft.exists() and draft.settings()["vectors"] == settings["vectors"]
        if not is_resumed:
            for path in _files(storage, draft.draft, draft.draft):
                path.unlink()
        draft.create(settings, calibration)
        yield draft
        draft.forget()
        sweep(storage)


def rewrite(storage: Storage, source: Storage, settings: dict[str, Any], calibration: Any) -> None:
    """Make ``storage`` hold the images of ``source``, which may be itself, in today's format."""
    settings = settings | {"version": _settings.VERSION}
    with drafting(storage, settings, calibration) as draft:
        before = storage.entries()
        draft.remove(draft.ids())
        source.copy_to(draft)
        storage.adopt(draft, before)


def sweep(storage: Storage) -> None:
    """Finish what follows the adoption of a draft: delete the files that it has replaced."""
    if current := storage.generation():
        storage.settle()
        for path in _files(storage, 0, current):
            if path.stem not in (f"wholes-{current}", f"records-{current}"):
                # Windows cannot delete a file that a reader has mapped. The next sweep will.
                with suppress(PermissionError, FileNotFoundError):
                    path.unlink()


def _files(storage: Storage, first: int, last: int) -> Iterator[Path]:
    """Yield the flat files and the drafts of these generations."""
    for path in list(storage.folder.iterdir()):
        match = _FILE.fullmatch(path.name)
        if match and first <= int(match[1] or match[2] or 0) <= last:
            yield path
