"""What the command line uses beside ``ImageIndex``."""

from __future__ import annotations

from pathlib import Path

from . import _settings
from ._index import ImageIndex


def holds_index(folder: str | Path) -> bool:
    """Tell whether an index has been started in this folder."""
    return (Path(folder).expanduser() / _settings.SETTINGS).exists()


def update_folder(index: ImageIndex, folder: Path) -> None:
    """Make the index agree with one folder, and leave the images of other folders in it."""
    index._add(folder, None, restart=False, prune=True)
