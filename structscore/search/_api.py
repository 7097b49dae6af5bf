"""What the command line uses beside ``ImageIndex``."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Any

from sklearn.pipeline import make_pipeline

from ..samples._api import steps_of
from ._index import ImageIndex
from ._scorers import rebuild
from ._storage import Storage

__all__ = ["files_of", "holds_index", "recorded_scorer", "stored_scorer", "update_folder"]


def holds_index(folder: str | Path) -> bool:
    """Tell whether an index has been started in this folder."""
    return Storage(Path(folder).expanduser()).exists()


def recorded_scorer(folder: str | Path) -> Any:
    """Return the scorer that an index records, without opening its model."""
    storage = Storage(Path(folder).expanduser().resolve())
    return rebuild(storage.folder, storage.settings(), storage.fitted())


def files_of(index: ImageIndex, ids: list[Any] | None = None) -> list[str]:
    """Return a path for each id, which is the id itself if that leads to the image from here."""
    ids = index.ids_.tolist() if ids is None else ids
    pairs = zip(map(str, ids), index._paths(ids), strict=True)
    return [key if path in (None, os.path.abspath(key)) else str(path) for key, path in pairs]


def stored_scorer(index: ImageIndex) -> Any:
    """Return the index's scorer, with its text steps, set to read the regions that are stored."""
    steps = steps_of(index._estimator)[:-1]
    return make_pipeline(*steps, index._scorer(index._read().settings)[0])


def update_folder(index: ImageIndex, folder: Path) -> None:
    """Make the index agree with one folder, and leave the images of other folders in it."""
    index._add(folder, None, restart=False, prune=True)
