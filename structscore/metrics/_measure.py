"""Named metrics, applied to samples and their similarity array."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from sklearn.utils import gen_batches

from ..samples._api import Samples
from ._halving import warn_of_small_gallery
from ._names import check_layout, get_metric
from ._validation import check_similarity, check_weights

_BATCH_CELLS = 2**20


class Queries(NamedTuple):
    """What a metric gives one value each: the instances, or the distinct texts or items."""

    positions: NDArray  # each one's first row of the similarity array; for t2i, its column
    rows: NDArray  # its first row of X
    weights: NDArray


def first_positions(ids: NDArray) -> NDArray:
    """Return where each distinct item, or each distinct text, first appears."""
    return np.unique(ids, return_index=True)[1]


def relevance(samples: Samples, pairs: tuple[NDArray, NDArray] | None = None) -> sparse.csc_array:
    """Mark the true pairs of retrieval, with shape (distinct items, distinct texts).

    They are those of each row, unless ``pairs`` has the positions of their items and texts.
    """
    items, texts = pairs or (samples.text_rows, np.arange(len(samples.texts)))
    cells = samples.item_ids[items], samples.text_ids[texts]
    shape = samples.item_ids.max() + 1, samples.text_ids.max() + 1
    return sparse.csc_array((np.ones(len(texts), dtype=bool), cells), shape=shape)


def find_queries(name: str, samples: Samples, sample_weight: ArrayLike | None) -> Queries:
    """Return a metric's queries. One that stands in several rows has their mean weight."""
    weights = check_weights(sample_weight, samples.n_rows, "row of X")
    direction, rows = get_metric(name).direction, np.arange(samples.n_rows)
    if direction is None:
        return Queries(rows, rows, weights)
    ids = samples.item_ids
    if direction == "t2i":
        ids, rows = samples.text_ids, np.asarray(samples.text_rows)
    positions = first_positions(ids)
    query, row = np.unique([ids, rows], axis=1)
    return Queries(
        positions, rows[positions], np.bincount(query, weights[row]) / np.bincount(query)
    )


def check_measurable(name: str, samples: Samples, sample_weight: ArrayLike | None = None) -> None:
    """Raise whatever would stop this metric on these samples; no similarity is needed."""
    check_layout(name, samples.layout)
    check_weights(sample_weight, samples.n_rows, "row of X")
    if samples.layout == "retrieval":
        relevant = relevance(samples)
        n_items, n_texts = relevant.shape
        warn_of_small_gallery(name, min(n_items, n_texts))
        if relevant.nnz == n_items * n_texts:
            raise ValueError(
                f"{name} has nothing to rank: with {n_items} distinct "
                f"{'image' if samples.has_images else 'document'}(s) and {n_texts} distinct "
                "text(s), every pair is a true one. Add rows to serve as distractors, or call "
                "structscore.similarity(estimator, X, y) for the similarities themselves."
            )


def measure_queries(name: str, samples: Samples, similarity: ArrayLike) -> NDArray:
    """Return a metric's value for each of its queries. Equal items or texts count once."""
    function, layout, direction = get_metric(name)
    shape = {
        "retrieval": (samples.n_rows, len(samples.texts)),
        "choice": (samples.n_rows, 2),
        "two_by_two": (samples.n_rows, 2, 2),
    }[layout]
    scores = check_similarity(similarity, shape, f"{shape} for these X and y")
    if direction is None:
        return function(scores, average=False)
    relevant = relevance(samples)
    if relevant.shape == shape:
        return function(scores, relevant, direction=direction, average=False)
    # Leaving out the repeats makes a copy, so it is done for a few queries at a time.
    items, texts = first_positions(samples.item_ids), first_positions(samples.text_ids)
    n_queries, n_candidates = relevant.shape[:: -1 if direction == "t2i" else 1]
    values = []
    for batch in gen_batches(n_queries, max(1, _BATCH_CELLS // n_candidates)):
        rows, columns = (slice(None), batch) if direction == "t2i" else (batch, slice(None))
        block = scores[np.ix_(items[rows], texts[columns])]
        values.append(function(block, relevant[rows, columns], direction=direction, average=False))
    return np.concatenate(values)


def measure(
    name: str, samples: Samples, similarity: ArrayLike, sample_weight: ArrayLike | None = None
) -> float:
    """Return a metric's value for samples that have passed ``check_measurable``."""
    weights = find_queries(name, samples, sample_weight).weights
    return float(np.average(measure_queries(name, samples, similarity), weights=weights))
