"""What the command line uses beside ``ImageIndex``."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from sklearn.pipeline import make_pipeline

from ..samples._api import steps_of
from ._index import ImageIndex
from ._migration import open_storage
from ._settings import rebuild_scorer

__all__ = ["files_of", "recorded_scorer", "stored_scorer", "update_folder"]


def recorded_scorer(folder: str) -> Any:
    """Return the scorer that a folder's index records, without opening its model; or None."""
    if not (storage := open_storage(folder)).exists():
        return None
    return rebuild_scorer(storage.folder, storage.settings(), storage.fitted())


def files_of(index: ImageIndex, ids: list[Any]) -> list[str]:
    """Return the path of each id. Where none was recorded, that is the id itself."""
    return [path or str(key) for key, path in zip(ids, index._paths(ids), strict=True)]


def stored_scorer(index: ImageIndex) -> Any:
    """Return the index's scorer, with its text steps, set to read the regions that are stored."""
    return make_pipeline(*steps_of(index._estimator)[:-1], index._searching_scorer())


def update_folder(index: ImageIndex, folder: Path) -> None:
    """Make the index agree with one folder, and leave the images of other folders in it."""
    index._add(folder, None, restart=False, prune=True)
