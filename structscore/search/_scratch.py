"""The temporary folder in which an index without a ``path`` is kept."""

from __future__ import annotations

import os
import shutil
import tempfile
import weakref
from pathlib import Path
from typing import Any

from ._migration import open_storage


class Scratch:
    """A temporary folder that is deleted with this object. A pickle carries its files."""

    def __init__(self, files: dict[str, bytes] | None = None) -> None:
        self.storage = open_storage(folder := tempfile.mkdtemp(prefix="structscore-index-"))
        self._process = os.getpid()
        weakref.finalize(self, _delete, vars(self))
        for name, data in (files or {}).items():
            Path(folder, name).write_bytes(data)
        self.storage = open_storage(folder)  # The files may have an earlier format.

    @property
    def is_own(self) -> bool:
        """False in a forked child, which may read its parent's folder but not change it."""
        return self._process == os.getpid()

    def __reduce__(self) -> tuple[Any, ...]:
        files = filter(Path.is_file, self.storage.folder.iterdir())
        return Scratch, ({p.name: p.read_bytes() for p in files},)


def _delete(state: dict[str, Any]) -> None:
    if state["_process"] == os.getpid():
        state["storage"].refresh()  # Windows cannot delete a file while it is mapped.
        shutil.rmtree(state["storage"].folder, ignore_errors=True)
