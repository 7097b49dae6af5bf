"""The heads in ``weights/``, which ``benchmarks/train_head.py`` writes.

A measured model has a head of its own for patches. Every other model gets a general head, which
has no network and no reference vectors.
"""

from __future__ import annotations

from functools import cache
from pathlib import Path

from ._head import FOLDER, Head

_load = cache(Head.load)


def best_source(model: str) -> str:
    """Name the source of regions that a model has a head for, or "pooled"."""
    return "patches" if folder_of(model) in FOLDER.iterdir() else "pooled"


def find_head(model: str, source: str) -> Head:
    """Return the head that was trained for this model and source, or else a general one."""
    if source == "patches" == best_source(model):
        return _load(folder_of(model))
    return _load(FOLDER / ("general-patches" if source == "patches" else "general-crops"))


def folder_of(model: str) -> Path:
    """Return where a model's own head is kept, if it has one."""
    return FOLDER / f"model--{model.replace('/', '--')}"
