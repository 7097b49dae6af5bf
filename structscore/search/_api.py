"""What the command line uses beside ``ImageIndex``."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from sklearn.pipeline import make_pipeline

from ..samples._api import steps_of
from ._index import ImageIndex
from ._storage import Storage

__all__ = ["holds_index", "stored_scorer", "update_folder"]


def holds_index(folder: str | Path) -> bool:
    """Tell whether an index has been started in this folder."""
    return Storage(Path(folder).expanduser()).exists()


def stored_scorer(index: ImageIndex) -> Any:
    """Return the index's scorer, with its text steps, set to read the regions that are stored."""
    steps = steps_of(index._estimator)[:-1]
    return make_pipeline(*steps, index._scorer(index._settings)[0])


def update_folder(index: ImageIndex, folder: Path) -> None:
    """Make the index agree with one folder, and leave the images of other folders in it."""
    index._add(folder, None, restart=False, prune=True)
