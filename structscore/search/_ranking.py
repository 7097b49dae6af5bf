"""Shortlisting by the whole vectors, and scoring stored images with the scorer's own code."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from .._parallel import one_blas_thread
from ..scoring._api import Comparison
from ._contents import Contents
from ._nearest import Finder
from ._records import THUMBNAIL_SIDE

Results = tuple[np.ndarray, ...]

_COPY_TOLERANCE = 0.15  # Of a thumbnail's own standard deviation, for each of its values.


def shortlist(
    finder: Finder, leads: Sequence[np.ndarray], size: int, among: np.ndarray | None
) -> np.ndarray:
    """Return ``size`` positions for each query. Its first lead has twice another's turns."""
    chosen = []
    for best in finder.nearest(leads, size, among):
        turns = np.tile(2 * np.arange(size) + 1.5, (len(best), 1))
        turns[0] = np.arange(size)
        in_turn = best.ravel()[np.argsort(turns, axis=None, kind="stable")]
        positions, firsts = np.unique(in_turn, return_index=True)
        chosen.append(positions[np.sort(np.argsort(firsts)[:size])])
    return np.array(chosen)


def score_wholes(
    contents: Contents, vectors: np.ndarray, slots: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """Return each vector's cosine with the whole vector in each of its slots."""
    return [(contents.vectors(own) * v).sum(axis=1) for own, v in zip(slots, vectors, strict=True)]


@one_blas_thread()
def score_stored(
    contents: Contents, comparison: Comparison, queries: Any, slots: Sequence[np.ndarray]
) -> list[np.ndarray]:
    """Return each query's score for each of its slots, reading every record once."""
    if comparison.regions is None:
        return score_wholes(contents, queries, slots)
    owners = np.repeat(np.arange(len(slots)), [len(own) for own in slots])
    flat = np.concatenate(slots)
    contents.records.prefetch(np.unique(flat).tolist())
    scores = np.empty(len(flat), dtype=np.float32)
    order = np.argsort(flat, kind="stable")
    for places in np.split(order, np.flatnonzero(np.diff(flat[order])) + 1) if len(flat) else ():
        slot, asking = flat[places[0]], owners[places]
        view = contents.view(slot, comparison.regions)
        # Picking out the queries costs more than it saves, unless few of them ask.
        if 4 * len(asking) >= len(slots):
            scores[places] = comparison.scores(view, queries)[asking]
        else:
            scores[places] = comparison.scores(view, queries.take(asking))
    contents.records.release()
    return np.split(scores, np.cumsum([len(own) for own in slots[:-1]], dtype=np.intp))


def best_first(ids: np.ndarray, scores: np.ndarray, k: int | None = None) -> Results:
    """Return each row's ``k`` best ids and scores. Ties keep their order."""
    order = np.argsort(-scores, axis=1, kind="stable")[:, :k]
    return np.take_along_axis(ids, order, axis=1), np.take_along_axis(scores, order, axis=1)


def find_copies(slots: np.ndarray, thumbnails: Sequence[bytes | None]) -> np.ndarray:
    """Tell which images are copies of one before them.

    A copy has the same pixels, or else nearly the same thumbnail, as one that was resized has.
    """
    is_copy = np.ones(len(slots), dtype=bool)
    is_copy[np.unique(slots, return_index=True)[1]] = False
    places = [place for place in np.flatnonzero(~is_copy).tolist() if thumbnails[place]]
    data = b"".join(thumbnails[place] or b"" for place in places)
    pixels = np.frombuffer(data, np.uint8).reshape(-1, THUMBNAIL_SIDE**2, 3)
    rows, tolerances = pixels.reshape(-1, 3 * THUMBNAIL_SIDE**2), pixels.std(axis=1).mean(axis=1)
    near = KDTree(rows).query_ball_point(rows, _COPY_TOLERANCE * tolerances, p=np.inf)
    for own, others in enumerate(near):
        is_copy[places[own]] = any(other < own and not is_copy[places[other]] for other in others)
    return is_copy


def first_kept(k: int, ids: np.ndarray, scores: np.ndarray, *more: np.ndarray) -> Results:
    """Return each row's first ``k`` whose scores are numbers. Shorter rows end in None and NaN."""
    is_out = np.isnan(scores)
    order = np.argsort(is_out, axis=1, kind="stable")[:, : min(k, (~is_out).sum(axis=1).max())]
    is_out, ids, *rest = (np.take_along_axis(a, order, 1) for a in (is_out, ids, scores, *more))
    ids = np.where(is_out, np.array(None), ids) if is_out.any() else ids
    return ids, *(np.where(is_out, np.float32("nan"), values) for values in rest)
