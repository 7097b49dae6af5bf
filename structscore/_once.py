"""Loading things once: objects that a process shares, large imports, and the user's cache."""

from __future__ import annotations

import gc
import os
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

from platformdirs import user_cache_dir

from ._locks import Lock

T = TypeVar("T")

_objects: dict[Hashable, Any] = {}
# One lock for all keys: model loaders change process-wide state and must not overlap.
_lock = Lock()
# Python 3.12 freezes some hundreds of objects itself. More were frozen by the program, on purpose.
_FROZEN_BY_PYTHON = 1000


def load_once(
    key: Hashable,
    factory: Callable[[], T],
    objects: dict[Hashable, Any] | None = None,
    lock: Any = _lock,
) -> T:
    """Return the object stored under ``key``, calling ``factory`` the first time.

    It is stored in ``objects``, or else for the life of the process. A factory that may overlap
    with the others passes a ``lock`` of its own.
    """
    objects = _objects if objects is None else objects
    if key not in objects:
        with lock:
            if key not in objects:
                objects[key] = factory()
    return objects[key]


@contextmanager
def paused_gc() -> Iterator[None]:
    """Keep the garbage collector off a large import, whose objects live as long as the process."""
    is_paused = gc.isenabled() and gc.get_freeze_count() < _FROZEN_BY_PYTHON
    if is_paused:
        gc.disable()
    try:
        yield
    finally:
        if is_paused:
            # Together, these move every object to the oldest generation without visiting it.
            gc.freeze()
            gc.unfreeze()
            gc.enable()


def user_cache() -> Path:
    """Return ``STRUCTSCORE_CACHE``, or else this library's folder in the user's cache."""
    root = os.environ.get("STRUCTSCORE_CACHE") or user_cache_dir("structscore")
    return Path(root).expanduser().absolute()
