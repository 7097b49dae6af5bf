"""Heavy objects that a process builds once, whatever its threads do."""

from __future__ import annotations

from collections.abc import Callable, Hashable
from typing import Any, TypeVar

from ._locks import Lock

T = TypeVar("T")

_objects: dict[Hashable, Any] = {}
# One lock for all keys: model loaders change process-wide state and must not overlap.
_lock = Lock()


def load_once(key: Hashable, factory: Callable[[], T]) -> T:
    """Return the object stored under ``key``, calling ``factory`` the first time."""
    if key not in _objects:
        with _lock:
            if key not in _objects:
                _objects[key] = factory()
    return _objects[key]
