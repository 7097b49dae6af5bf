"""How likely a query is to be true of its first results, with or without a judge."""

from __future__ import annotations

import copy
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from scipy.special import expit

from .._progress import progress
from ..samples._api import Picture, identify_images
from ..scoring._api import BaseScorer, Comparison, open_fitted
from ._catalogue import Entry, Id
from ._contents import Contents
from ._files import stamp_of
from ._ranking import Results, first_kept

_MORE_JUDGED = 10  # A judge takes seconds for each image, so it sees only these beyond ``k``.


def stored_probabilities(
    contents: Contents,
    comparison: Comparison,
    captions: Sequence[Any],
    found: Results,
    k: int,
    least: float,
) -> Results:
    """Go down each shortlist until ``k`` are likely enough. All the others get a score of NaN."""
    ids, scores = found
    chances = np.full(scores.shape, np.nan, dtype=np.float32)
    queries = comparison.embed(captions, by_sentence=True)
    for row, own in enumerate(chances):
        query = queries.take([row])
        for place in np.flatnonzero(~np.isnan(scores[row])):
            view = contents.view(
                contents.slots[contents.positions[ids[row, place]]], comparison.regions
            )
            own[place] = expit(comparison.log_odds(view, query)).item()
            if (own >= least).sum() == k:
                break
    return ids, np.where(chances >= least, scores, np.float32("nan")), chances


def first_to_judge(k: int, found: Results) -> Results:
    """Return the results that a judge is to see."""
    return first_kept(k + _MORE_JUDGED, *found)


def judged(
    scorer: BaseScorer,
    judge: Any,
    entries: Mapping[Id, Entry],
    captions: Sequence[Any],
    ids: np.ndarray,
    least: float | None,
) -> Results:
    """Score these results again from their files, with probabilities unless ``least`` is None."""
    comparison = open_fitted(copy.copy(scorer).set_params(judge=judge))
    places = [(row, place) for (row, place), key in np.ndenumerate(ids) if key is not None]
    pictures = _read_again([ids.item(place) for place in places], entries)
    scores, chances = np.full((2, *ids.shape), np.nan, dtype=np.float32)
    queries = comparison.embed(captions, by_sentence=True)
    assert comparison.regions is not None
    with progress(len(places), "Judging", "image") as bar:
        for positions, view in comparison.regions.each(pictures):
            for row, place in (places[position] for position in positions):
                scores[row, place] = comparison.scores(view, queries.take([row])).item()
                if least is not None:
                    log_odds = comparison.log_odds(view, queries.take([row]))
                    chances[row, place] = expit(log_odds).item()
                bar.update()
    scores[chances < (least or 0)] = np.nan
    order = np.argsort(-scores, axis=1, kind="stable")
    return tuple(np.take_along_axis(rows, order, axis=1) for rows in (ids, scores, chances))


def _read_again(ids: list[Id], entries: Mapping[Id, Entry]) -> list[Picture]:
    """Return the pictures that were indexed, before the judge spends time on any."""
    paths = [entries.get(key, Entry("")).path or str(key) for key in ids]
    pictures = []
    for key, path, picture in zip(ids, paths, identify_images(paths), strict=True):
        if not (
            isinstance(picture, Picture)
            and entries.get(key, Entry("")).is_same_image(Entry(picture.key, stamp_of(path)))
        ):
            raise ValueError(
                f"A judge needs each result's file, and the image {key} has none that is as it was "
                "indexed. Index your images by their paths, or search without a judge."
            )
        pictures.append(picture)
    return pictures
