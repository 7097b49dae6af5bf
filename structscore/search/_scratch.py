"""Where an index lives until it is saved."""

from __future__ import annotations

import os
import shutil
import tempfile
import weakref
from pathlib import Path
from typing import Any

from ._storage import Storage


class Scratch:
    """A temporary folder that goes with its owner. A pickle carries its files."""

    def __init__(self, files: dict[str, bytes] | None = None) -> None:
        self.storage = Storage(Path(tempfile.mkdtemp(prefix="structscore-index-")).resolve())
        self._process = os.getpid()
        weakref.finalize(self, _delete, self.storage, self._process)
        for name, data in (files or {}).items():
            (self.storage.folder / name).write_bytes(data)

    @property
    def is_own(self) -> bool:
        """False in a forked child, which may read its parent's folder but not change it."""
        return self._process == os.getpid()

    def __reduce__(self) -> tuple[Any, ...]:
        files = filter(Path.is_file, self.storage.folder.iterdir())
        return Scratch, ({p.name: p.read_bytes() for p in files},)


def _delete(storage: Storage, process: int) -> None:
    if process == os.getpid():
        storage.refresh()  # Windows cannot delete a file while it is mapped.
        shutil.rmtree(storage.folder, ignore_errors=True)
