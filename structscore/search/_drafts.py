"""Writing an index anew in its own folder, to upgrade it or to free space.

The draft is a whole index beside the one in use, under the next generation's file names. One
transaction of the catalogue puts it in place, so a reader sees all of the old or all of the new.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

from filelock import FileLock

from . import _settings
from ._storage import Storage

_FILE = re.compile(r"(wholes|records)(?:-(\d+))?\.(?:bin|faiss)|(catalogue|index)-(\d+)\.\w+")


@contextmanager
def drafting(storage: Storage, settings: dict[str, Any], calibration: Any) -> Iterator[Storage]:
    """Yield the draft of an index with these settings. One that was cut short is taken up."""
    with FileLock(storage.folder / "draft.lock"):
        storage.settle()
        draft = Storage(storage.folder, storage.generation() + 1)
        is_resumed = draft.exists() and draft.settings()["vectors"] == settings["vectors"]
        _delete_others(storage, draft.draft if is_resumed else None)
        draft.create(settings, calibration)
        yield draft
        draft.forget()
        if storage.generation() == draft.draft:
            storage.settle()
            _delete_others(storage, None)


def rewrite(storage: Storage, source: Storage, settings: dict[str, Any], calibration: Any) -> None:
    """Make ``storage`` hold the images of ``source``, which may be itself, in today's format."""
    settings = settings | {"version": _settings.VERSION}
    with drafting(storage, settings, calibration) as draft:
        before = storage.entries()
        draft.remove(draft.ids())
        source.copy_to(draft)
        storage.adopt(draft, before)


def _delete_others(storage: Storage, draft: int | None) -> None:
    """Delete the files of all generations but the current one and this draft."""
    current = storage.generation()
    for path in storage.folder.iterdir():
        if match := _FILE.fullmatch(path.name):
            generation = int(match[2] or match[4] or 0)
            if generation != draft and (match[3] or generation != current):
                # Windows cannot delete a file that a reader has mapped. The next draft will.
                with suppress(PermissionError):
                    path.unlink()
