"""The heads in ``weights/``, which ``benchmarks/fit_heads.py`` writes.

A measured model has a JSON file of weights, and its reference in an ``.npz`` file. ``general.json``
serves every other model. A judge's weights replace some of either.
"""

from __future__ import annotations

import json
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from ._head import Head

FOLDER = Path(__file__).parent / "weights"
GENERAL = "general"
ANY_JUDGE = "any"


def best_source(model: str) -> str:
    """Name the source of regions that a model has a head for, or "pooled"."""
    return next(iter(_read(model).get("sources", ())), "pooled")


@cache
def find_head(model: str, source: str, judge: str | None = None) -> Head:
    """Return the head that was fitted to this model, source and judge, or else a general one."""
    general, own = _read(GENERAL), _read(model)
    for_any_judge = general["judges"][ANY_JUDGE] if judge else {}
    if source not in own.get("sources", ()):
        sources = general["sources"]
        return Head(sources.get(source, sources["pooled"]) | for_any_judge)
    with np.load(file_of(model).with_suffix(".npz")) as saved:
        reference = Head.from_arrays(saved).reference
    return Head(own["sources"][source] | own["judges"].get(judge, for_any_judge), reference)


def file_of(model: str) -> Path:
    """Return where a model's weights are kept, if it has any."""
    return FOLDER / f"{model.replace('/', '--')}.json"


@cache
def _read(model: str) -> dict[str, Any]:
    path = file_of(model)
    return json.loads(path.read_bytes()) if path in FOLDER.iterdir() else {}
