"""The temporary folder in which an index without a ``path`` is kept."""

from __future__ import annotations

import os
import shutil
import tempfile
import weakref
from pathlib import Path
from typing import Any

from ._migration import MigratingStorage


class Scratch(MigratingStorage):
    """A storage whose folder is deleted with this object. A pickle carries its files.

    A forked child may read the folder, but only the ``process`` that made it may change it.
    """

    def __init__(self, files: dict[str, bytes] | None = None) -> None:
        super().__init__(Path(tempfile.mkdtemp(prefix="structscore-index-")).resolve())
        self.process = os.getpid()
        weakref.finalize(self, _delete, self.folder, vars(self))
        for name, data in (files or {}).items():
            (self.folder / name).write_bytes(data)

    def __reduce__(self) -> tuple[Any, ...]:
        return Scratch, ({p.name: p.read_bytes() for p in self.folder.iterdir() if p.is_file()},)


def _delete(folder: Path, attributes: dict[str, Any]) -> None:
    if attributes["process"] == os.getpid():
        attributes.clear()  # Windows cannot delete a file while it is mapped.
        shutil.rmtree(folder, ignore_errors=True)
