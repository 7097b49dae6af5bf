"""From queries to results, in three stages that each cost more for an image than the one before.

1. The *candidates* are the images whose whole vectors are nearest to the query's.
2. The *shortlist* is the candidates with the best estimated scores, which count their regions too.
3. The scorer scores the shortlist in full.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import expit

from .._parallel import one_blas_thread
from ..samples._api import Picture, identify_images
from ..scoring._api import Comparison
from ._catalogue import Entry, Id
from ._contents import Contents
from ._files import stamp_of
from ._nearest import best_positions, exact_nearest
from ._records import THUMBNAIL_SIDE
from ._storage import Storage

Results = tuple[np.ndarray, ...]
"""Ids, scores and perhaps probabilities, with a row for each query. A score of NaN is no result."""

_CANDIDATES = 10  # For each place on the shortlist.
_COPY_TOLERANCE = 0.15  # Of a thumbnail's own standard deviation, for each of its values.


def default_shortlist(images: int) -> int:
    """Return the shortlist's size for a collection. A larger one has more images near the best.

    Examples
    --------
    >>> [default_shortlist(images) for images in (100, 10_000, 30_000, 100_000, 1_000_000)]
    [48, 48, 67, 96, 96]
    """
    return round(np.clip(48 * (images / 10_000) ** 0.3, 48, 96))


def rank(
    storage: Storage,
    comparison: Comparison,
    queries: Any,
    k: int,
    size: int,
    among: np.ndarray | None = None,
    distinct: bool = False,
) -> Results:
    """Return a shortlist of this size for each embedded query, with its scores, best first.

    ``among`` has the positions to choose from. With ``distinct``, copies are left out, and the
    search is repeated with longer shortlists until ``k`` images are left.
    """
    contents, wanted, vectors = storage.contents, size, comparison.shortlist_vectors(queries)
    among = np.arange(len(contents.ids)) if among is None else among
    while True:
        chosen = _shortlist(storage, vectors, size, among)
        scores = np.array(score_stored(contents, comparison, queries, contents.slots[chosen]))
        chosen, scores = best_first(size, chosen, scores)
        for row, row_scores in zip(chosen, scores, strict=True) if distinct else ():
            thumbnails = storage.thumbnails(contents.ids[row].tolist())
            row_scores[_find_copies(contents.slots[row], thumbnails)] = np.nan
        if not distinct or size >= len(among) or (~np.isnan(scores)).sum(axis=1).min() >= k:
            return best_first(wanted, contents.ids[chosen], scores)
        size *= 4


@one_blas_thread()
def score_stored(contents: Contents, comparison: Any, queries: Any, slots: Any) -> list[np.ndarray]:
    """Return each query's score for each slot in its row of ``slots``."""
    if comparison.regions is None:
        pairs = zip(slots, queries, strict=True)
        return [(contents.vectors(row) * query).sum(axis=1) for row, query in pairs]
    contents.records.prefetch(np.unique(np.concatenate(slots)).tolist())
    # Queries with the same slots are scored together, so that each image is restored once.
    groups: dict[bytes, list[int]] = {}
    for query, row in enumerate(slots):
        groups.setdefault(row.tobytes(), []).append(query)
    scores: dict[int, np.ndarray] = {}
    for group in groups.values():
        views = contents.views(slots[group[0]], comparison.regions)
        scores |= dict(
            zip(group, comparison.against_all(views, queries.take(group)).T, strict=True)
        )
    contents.records.release()
    return [scores[query] for query in range(len(slots))]


def stored_probabilities(
    contents: Contents, comparison: Any, captions: list[Any], ids: np.ndarray, scores: np.ndarray
) -> np.ndarray:
    """Return the probability that each caption is true of each of its results."""
    probabilities = np.full(scores.shape, np.nan, dtype=np.float32)
    queries = comparison.embed(captions, with_claims=True)
    for row, is_result in enumerate(~np.isnan(scores)):
        views = contents.views(contents.slots_of(ids[row, is_result]), comparison.regions)
        logits = comparison.against_all(views, queries.take([row]), "caption_logit")
        probabilities[row, is_result] = expit(logits[:, 0])
    return probabilities


def judge_results(
    storage: Storage, comparison: Any, captions: list[Any], ids: np.ndarray
) -> Results:
    """Score these results again from their files, and give their probabilities."""
    scores, logits = np.full((2, *ids.shape), np.nan, dtype=np.float32)
    if cells := [cell for cell, key in np.ndenumerate(ids) if key is not None]:
        pictures = _read_again(storage, [ids.item(cell) for cell in cells])
        texts = [[captions[row]] for row, _ in cells]
        for i, [pair] in comparison.pairs(pictures, texts, with_claims=True):
            scores[cells[i]], logits[cells[i]] = pair.output.score, pair.output.caption_logit
    return ids, scores, expit(logits)


def best_first(k: int | None, ids: np.ndarray, scores: np.ndarray, *more: np.ndarray) -> Results:
    """Return each row's ``k`` best. Ties keep their order, and NaN comes last."""
    order = np.argsort(-scores, axis=1, kind="stable")[:, :k]
    return tuple(np.take_along_axis(rows, order, axis=1) for rows in (ids, scores, *more))


def top(
    k: int, found: Results, min_score: float | None = None, min_probability: float | None = None
) -> Results:
    """Return each row's ``k`` best results. Rows with fewer than others end in None and NaN."""
    ids, scores, *more = found
    for values, minimum in zip(found[1:], (min_score, min_probability), strict=False):
        if minimum is not None:
            scores = np.where(values >= minimum, scores, np.float32("nan"))
    ids, *rest = best_first(min(k, (~np.isnan(scores)).sum(axis=1).max()), ids, scores, *more)
    is_out = np.isnan(rest[0])
    ids = np.where(is_out, np.array(None), ids) if is_out.any() else ids
    return ids, *(np.where(is_out, np.float32("nan"), values) for values in rest)


def _shortlist(
    storage: Storage, vectors: list[np.ndarray], size: int, among: np.ndarray
) -> np.ndarray:
    """Return ``size`` positions for each query, given its ``Comparison.shortlist_vectors``."""
    if size >= len(among):
        return np.tile(among, (len(vectors), 1))
    contents, has_parts = storage.contents, len(vectors[0]) > 1
    count = min(_CANDIDATES * size, len(among)) if has_parts else size
    queries = np.array([rows[0] for rows in vectors])
    if storage.approximate:
        candidates = np.array([storage.approximate.nearest(q, count, among) for q in queries])
    else:
        candidates = exact_nearest(contents, queries, count, among)
    if not has_parts:
        return candidates
    each = zip(candidates, vectors, strict=True)
    return np.array(
        [c[best_positions(_estimate(contents, contents.slots[c], v), size)] for c, v in each]
    )


@one_blas_thread()
def _estimate(contents: Contents, slots: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Match the first vector to each whole image and each other to its best region, and sum."""
    contents.records.prefetch(slots.tolist())
    wholes = contents.vectors(slots)
    maps = [
        contents.layout.similarities(whole, contents.records.row(slot), vectors[1:]).T
        for whole, slot in zip(wholes, slots, strict=True)
    ]
    contents.records.release()
    return wholes @ vectors[0] + np.max(maps, axis=2).sum(axis=1)


def _find_copies(slots: np.ndarray, thumbnails: Sequence[bytes | None]) -> np.ndarray:
    """Tell which images have the pixels, or nearly the thumbnail, of one before them."""
    is_copy = np.ones(len(slots), dtype=bool)
    is_copy[np.unique(slots, return_index=True)[1]] = False
    places = np.flatnonzero(~is_copy & np.array(list(map(bool, thumbnails)), dtype=bool))
    data = b"".join(thumbnails[place] or b"" for place in places.tolist())
    pixels = np.frombuffer(data, np.uint8).reshape(-1, THUMBNAIL_SIDE**2, 3).astype(np.float32)
    limits = _COPY_TOLERANCE * pixels.std(axis=1).mean(axis=1)
    # Four pixels along the diagonal rule out most pairs cheaply.
    few = pixels[:, 18:46:9, 1].T.copy()
    # Only an image that is no copy is compared with the later ones, so many copies cost one pass.
    for i in (i for i, place in enumerate(places) if not is_copy[place]):
        may_match = (np.abs(few - few[:, [i]]).max(axis=0) <= limits) & ~is_copy[places]
        near = i + 1 + np.flatnonzero(may_match[i + 1 :])
        is_copy[places[near]] = np.abs(pixels[near] - pixels[i]).max(axis=(1, 2)) <= limits[near]
    return is_copy


def _read_again(storage: Storage, ids: list[Id]) -> list[Any]:
    """Return the pictures of these ids. Raise if a file has changed since it was indexed."""
    entries = dict.fromkeys(ids, Entry("")) | storage.entries(ids)
    paths = [entries[key].path or str(key) for key in ids]
    pictures = list(identify_images(paths))
    for key, path, picture in zip(ids, paths, pictures, strict=True):
        if not (
            isinstance(picture, Picture)
            and entries[key].is_same_image(Entry(picture.key, stamp_of(path)))
        ):
            raise ValueError(
                f"A judge needs each result's file, and the image {key} has none that is as it was "
                "indexed. Index your images by their paths, or search without a judge."
            )
    return pictures
