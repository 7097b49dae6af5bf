"""The folder for what is kept from one run to the next."""

from __future__ import annotations

import os
from pathlib import Path

from platformdirs import user_cache_dir


def user_cache() -> Path:
    """Return ``STRUCTSCORE_CACHE``, or else this library's folder in the user's cache."""
    root = os.environ.get("STRUCTSCORE_CACHE") or user_cache_dir("structscore")
    return Path(root).expanduser().absolute()
