"""Shortlisting by the whole vectors, and scoring stored images with the scorer's own code."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ..scoring._queries import Queries
from ._storage import Contents


def shortlist(contents: Contents, queries: Any, size: int) -> np.ndarray:
    """Return, for each query, the positions of the images with the best plain similarity."""
    wholes = np.take(*queries.wholes, axis=0) if isinstance(queries, Queries) else queries
    if size >= len(contents.ids):
        return np.tile(np.arange(len(contents.ids)), (len(wholes), 1))
    plain = (wholes @ contents.wholes.T).take(contents.slots, axis=1)
    return np.sort(np.argpartition(plain, -size, axis=1)[:, -size:], axis=1)


def score_stored(
    contents: Contents, comparison: Any, queries: Any, slots: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """Return each query's score for each of its slots, reading every record once."""
    if not isinstance(queries, Queries):
        return [
            (contents.wholes[own] * q).sum(axis=1) for own, q in zip(slots, queries, strict=True)
        ]
    owners = np.repeat(np.arange(len(slots)), [len(own) for own in slots])
    flat = np.concatenate(slots)
    contents.prefetch(np.unique(flat).tolist())
    scores = np.empty(len(flat), dtype=np.float32)
    order = np.argsort(flat, kind="stable")
    for places in np.split(order, np.flatnonzero(np.diff(flat[order])) + 1) if len(flat) else ():
        slot, asking = flat[places[0]], owners[places]
        record = contents.record(slot)
        view = contents.layout.unpack(contents.wholes[slot], record, comparison.regions)
        # Picking out the queries costs more than it saves, unless few of them ask.
        if 4 * len(asking) >= len(slots):
            scores[places] = comparison.terms(view, queries).scores[asking]
        else:
            scores[places] = comparison.terms(view, queries.take(asking)).scores
    return np.split(scores, np.cumsum([len(own) for own in slots[:-1]], dtype=np.intp))


def best_first(ids: np.ndarray, scores: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each row's ``k`` best ids and scores. Ties keep their order."""
    order = np.argsort(-scores, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(ids, order, axis=1), np.take_along_axis(scores, order, axis=1)
