"""What is made only once: in a process, whatever its threads do, or for all runs."""

from __future__ import annotations

import os
from collections.abc import Callable, Hashable
from pathlib import Path
from typing import Any, TypeVar

from platformdirs import user_cache_dir

from ._locks import Lock

T = TypeVar("T")

_objects: dict[Hashable, Any] = {}
# One lock for all keys: model loaders change process-wide state and must not overlap.
_lock = Lock()


def load_once(
    key: Hashable, factory: Callable[[], T], objects: dict[Hashable, Any] | None = None
) -> T:
    """Return the object stored under ``key``, calling ``factory`` the first time.

    It is stored in ``objects``, or else for the life of the process.
    """
    objects = _objects if objects is None else objects
    if key not in objects:
        with _lock:
            if key not in objects:
                objects[key] = factory()
    return objects[key]


def user_cache() -> Path:
    """Return ``STRUCTSCORE_CACHE``, or else this library's folder in the user's cache."""
    root = os.environ.get("STRUCTSCORE_CACHE") or user_cache_dir("structscore")
    return Path(root).expanduser().absolute()
