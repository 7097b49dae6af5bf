"""From queries to results: the shortlist, its scores, and how likely each result is."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
from scipy.special import expit

from .._parallel import one_blas_thread
from .._progress import progress
from ..samples._api import Picture, identify_images
from ..scoring._api import Comparison
from ._catalogue import Entry, Id
from ._contents import Contents
from ._files import stamp_of
from ._nearest import exact_nearest
from ._records import THUMBNAIL_SIDE
from ._storage import Storage

Results = tuple[np.ndarray, ...]
"""Ids, scores and perhaps probabilities, with a row for each query. A score of NaN is no result."""

_COPY_TOLERANCE = 0.15  # Of a thumbnail's own standard deviation, for each of its values.


def rank(
    storage: Storage,
    terms: list[np.ndarray],
    score: Callable[[np.ndarray], Any],
    k: int,
    size: int,
    among: np.ndarray | None,
    distinct: bool,
) -> Results:
    """Return each query's shortlist of this size, best first.

    ``terms`` has the vectors by which each query's shortlist is chosen, and ``score`` scores a row
    of slots for each query. With ``distinct``, the list grows until ``k`` images are no copies.
    """
    contents, wanted = storage.contents, size
    total = len(contents.ids if among is None else among)
    while True:
        if size < total:
            chosen = _shortlist(storage, terms, size, among)
        else:
            chosen = np.tile(np.arange(total) if among is None else among, (len(terms), 1))
        chosen, scores = best_first(size, chosen, np.array(score(contents.slots[chosen])))
        for row, own in zip(chosen, scores, strict=True) if distinct else ():
            thumbnails = storage.thumbnails(contents.ids[row].tolist())
            own[_find_copies(contents.slots[row], thumbnails)] = np.nan
        if not distinct or size >= total or (~np.isnan(scores)).sum(axis=1).min() >= k:
            return best_first(wanted, contents.ids[chosen], scores)
        size *= 4


def rank_texts(
    storage: Storage,
    comparison: Comparison,
    queries: Any,
    k: int,
    size: int,
    among: np.ndarray | None = None,
    distinct: bool = False,
) -> Results:
    """Return ``rank`` for embedded captions."""
    score = partial(score_stored, storage.contents, comparison, queries)
    return rank(storage, comparison.shortlist_vectors(queries), score, k, size, among, distinct)


def score_wholes(contents: Contents, vectors: np.ndarray, slots: Any) -> list[np.ndarray]:
    """Return each vector's cosine with the whole vector in each of its slots."""
    return [(contents.vectors(own) * v).sum(axis=1) for own, v in zip(slots, vectors, strict=True)]


@one_blas_thread()
def score_stored(
    contents: Contents, comparison: Comparison, queries: Any, slots: Any
) -> list[np.ndarray]:
    """Return each query's score for each of its slots. Queries with equal slots go together."""
    if comparison.regions is None:
        return score_wholes(contents, queries, slots)
    contents.records.prefetch(np.unique(np.concatenate(slots)).tolist())
    asking: dict[bytes, list[int]] = {}
    for row, own in enumerate(slots):
        asking.setdefault(np.asarray(own).tobytes(), []).append(row)
    scores: dict[int, np.ndarray] = {}
    for rows in asking.values():
        views = (contents.view(slot, comparison.regions) for slot in slots[rows[0]])
        scores |= dict(zip(rows, comparison.scores(views, queries.take(rows)).T, strict=True))
    contents.records.release()
    return [scores[row] for row in range(len(slots))]


def stored_probabilities(
    contents: Contents, comparison: Any, captions: list[Any], found: Results, least: float
) -> Results:
    """Add the probabilities of each shortlist, and leave out the results that are less likely."""
    ids, scores = found
    chances = np.full(scores.shape, np.nan, dtype=np.float32)
    queries = comparison.embed(captions, with_claims=True)
    for row, is_in in enumerate(~np.isnan(scores)):
        views = (
            contents.view(contents.slot_of(key), comparison.regions) for key in ids[row, is_in]
        )
        chances[row, is_in] = expit(comparison.log_odds(views, queries.take([row])))[:, 0]
    return ids, np.where(chances >= least, scores, np.float32("nan")), chances


def judged(
    storage: Storage, comparison: Any, captions: list[Any], ids: np.ndarray, least: float | None
) -> Results:
    """Score these results again from their files, with probabilities unless ``least`` is None."""
    places = [place for place, key in np.ndenumerate(ids) if key is not None]
    pictures = _read_again(storage, [ids.item(place) for place in places])
    scores, chances = np.full((2, *ids.shape), np.nan, dtype=np.float32)
    queries = comparison.embed(captions, with_claims=True)
    with progress(len(places), "Judging", "image") as bar:
        for positions, view in comparison.regions.each(pictures):
            for place in (places[position] for position in positions):
                query = queries.take([place[0]])
                scores[place] = comparison.scores([view], query).item()
                if least is not None:
                    chances[place] = expit(comparison.log_odds([view], query)).item()
                bar.update()
    scores[chances < (least or 0)] = np.nan
    return ids, scores, chances


def best_first(k: int | None, ids: np.ndarray, scores: np.ndarray, *more: np.ndarray) -> Results:
    """Return each row's ``k`` best. Ties keep their order, and NaN comes last."""
    order = np.argsort(-scores, axis=1, kind="stable")[:, :k]
    return tuple(np.take_along_axis(rows, order, axis=1) for rows in (ids, scores, *more))


def top(k: int, found: Results, min_score: float | None = None) -> Results:
    """Return each row's ``k`` best results. Rows with fewer than others end in None and NaN."""
    ids, scores, *more = found
    if min_score is not None:
        scores = np.where(scores >= min_score, scores, np.float32("nan"))
    ids, *values = best_first(min(k, (~np.isnan(scores)).sum(axis=1).max()), ids, scores, *more)
    is_out = np.isnan(values[0])
    ids = np.where(is_out, np.array(None), ids) if is_out.any() else ids
    return ids, *(np.where(is_out, np.float32("nan"), own) for own in values)


def _shortlist(
    storage: Storage, terms: list[np.ndarray], size: int, among: np.ndarray | None
) -> np.ndarray:
    """Return ``size`` positions for each query. Its first term has twice another's turns."""
    if storage.codes:
        nearest = [storage.codes.nearest(own, size, among) for own in terms]
    else:
        nearest = exact_nearest(storage.contents, terms, size, among)
    chosen = []
    for best in nearest:
        turns = np.tile(2 * np.arange(size) + 1.5, (len(best), 1))
        turns[0] = np.arange(size)
        in_turn = best.ravel()[np.argsort(turns, axis=None, kind="stable")]
        positions, firsts = np.unique(in_turn, return_index=True)
        chosen.append(positions[np.sort(np.argsort(firsts)[:size])])
    return np.array(chosen)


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
    # Only an image that stays is compared with the later ones, so many copies cost one pass.
    for own in (own for own, place in enumerate(places) if not is_copy[place]):
        may_match = (np.abs(few - few[:, [own]]).max(axis=0) <= limits) & ~is_copy[places]
        near = own + 1 + np.flatnonzero(may_match[own + 1 :])
        is_copy[places[near]] = np.abs(pixels[near] - pixels[own]).max(axis=(1, 2)) <= limits[near]
    return is_copy


def _read_again(storage: Storage, ids: list[Id]) -> list[Any]:
    """Return the pictures that were indexed, before the judge spends time on any."""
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
