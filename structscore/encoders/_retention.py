"""How long a loaded model stays in memory.

A model stays while an ``Encoder`` or a ``Judge`` that has used it exists, and while it is among the
most recently used models. The second rule serves the clones of a grid search, and estimators that
hold only a model's name. All other references to a model are weak.
"""

from __future__ import annotations

import gc
from collections.abc import Hashable
from typing import Any
from weakref import WeakKeyDictionary, WeakValueDictionary

from .._locks import Lock
from .._once import load_once

_lock = Lock()


class Parts(dict[Hashable, Any]):
    """The loaded parts of one model. Unlike a plain dict, it can be weakly referenced."""


class LoadedModels:
    """The models of a process."""

    def __init__(self) -> None:
        self._loaded: WeakValueDictionary[Hashable, Parts] = WeakValueDictionary()
        self._by_owner: WeakKeyDictionary[Any, Parts] = WeakKeyDictionary()
        self._recent: dict[Hashable, Parts] = {}
        self._seen: set[Hashable] = set()
        self._capacity = 2  # An encoder and a judge.

    def use(self, key: Hashable, owner: Any) -> Parts:
        """Return a model's parts, and keep them for as long as ``owner`` uses that model."""
        with _lock:
            # A freed model that is needed again shows that more models are used in turn.
            self._capacity += key in self._seen and key not in self._loaded
            self._seen.add(key)
            parts = self._loaded.setdefault(key, Parts())
            self._recent.pop(key, None)
            self._recent[key] = self._by_owner[owner] = parts
            self._recent = dict(list(self._recent.items())[-self._capacity :])
            return parts

    def free_idle(self) -> None:
        """Free every model that no running call uses."""
        with _lock:
            self._by_owner.clear()
            self._recent.clear()
            gc.collect()
            self._recent, self._seen = dict(self._loaded), set(self._loaded)


def loaded_models() -> LoadedModels:
    """Return this process's models."""
    return load_once("models", LoadedModels)
