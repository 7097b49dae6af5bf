"""Retrieval metrics, from the ranks of each query's relevant candidates."""

from __future__ import annotations

from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from .._validation import check_number, check_option
from ._validation import check_similarity, summarize

# Similarities compared at once: this bounds the working memory.
_CHUNK_SIZE = 2**19
# Counting takes a pass for each relevant candidate. Past this many, sorting the query is faster.
_MAX_PASSES = 16


def recall_at_k(
    similarity: ArrayLike,
    relevant: ArrayLike | sparse.sparray | sparse.spmatrix | None = None,
    *,
    k: int = 1,
    direction: Literal["t2i", "i2t"] = "t2i",
    sample_weight: ArrayLike | None = None,
    average: bool = True,
) -> float | NDArray:
    """Share of queries with a relevant candidate among their best `k` (the hit rate).

    A query scores 1 if ``r <= k``, where ``r`` is the rank of its best relevant candidate.

    A relevant candidate ranks below the irrelevant ones that it ties with. A candidate whose
    similarity is NaN is never retrieved.

    Parameters
    ----------
    similarity : array-like of shape (n_images, n_texts)
        Higher is more alike.
    relevant : array-like or sparse matrix of bool, of shape (n_images, n_texts), default=None
        The true pairs, at least one for each query. By default, the diagonal.
    k : int, default=1
        How many of the best candidates count.
    direction : {"t2i", "i2t"}, default="t2i"
        Whether the queries are the texts (columns) or the images (rows).
    sample_weight : array-like of shape (n_queries,), default=None
        Weights for the mean.
    average : bool, default=True
        If False, return each query's value.

    Returns
    -------
    score : float or ndarray of shape (n_queries,)
        The weighted mean, or the value of each query.

    Examples
    --------
    >>> similarity = [[9, 8],
    ...               [1, 2]]
    >>> recall_at_k(similarity, k=1, average=False)
    array([1., 0.])
    >>> recall_at_k(similarity, k=1, direction="i2t")
    1.0
    """
    check_number("k", k, 1, integer=True)
    values = rank_relevant(similarity, relevant, direction, depth=1).ranks <= k
    return summarize(values, sample_weight, average, "query")


def mean_reciprocal_rank(
    similarity: ArrayLike,
    relevant: ArrayLike | sparse.sparray | sparse.spmatrix | None = None,
    *,
    direction: Literal["t2i", "i2t"] = "t2i",
    sample_weight: ArrayLike | None = None,
    average: bool = True,
) -> float | NDArray:
    """Mean reciprocal rank of the best relevant candidate.

    A query scores ``1 / r``, where ``r`` is the rank of its best relevant candidate.

    A relevant candidate ranks below the irrelevant ones that it ties with. A candidate whose
    similarity is NaN is never retrieved.

    Parameters
    ----------
    similarity : array-like of shape (n_images, n_texts)
        Higher is more alike.
    relevant : array-like or sparse matrix of bool, of shape (n_images, n_texts), default=None
        The true pairs, at least one for each query. By default, the diagonal.
    direction : {"t2i", "i2t"}, default="t2i"
        Whether the queries are the texts (columns) or the images (rows).
    sample_weight : array-like of shape (n_queries,), default=None
        Weights for the mean.
    average : bool, default=True
        If False, return each query's value.

    Returns
    -------
    score : float or ndarray of shape (n_queries,)
        The weighted mean, or the value of each query.

    Examples
    --------
    >>> mean_reciprocal_rank([[9, 8],
    ...                       [1, 2]], average=False)
    array([1. , 0.5])
    """
    values = 1 / rank_relevant(similarity, relevant, direction, depth=1).ranks
    return summarize(values, sample_weight, average, "query")


def ndcg_at_k(
    similarity: ArrayLike,
    relevant: ArrayLike | sparse.sparray | sparse.spmatrix | None = None,
    *,
    k: int = 10,
    direction: Literal["t2i", "i2t"] = "t2i",
    sample_weight: ArrayLike | None = None,
    average: bool = True,
) -> float | NDArray:
    """Normalised discounted cumulative gain of the best `k` candidates.

    A query scores the sum of ``1 / log2(r + 1)`` over the ranks ``r <= k`` of its relevant
    candidates, divided by the same sum for a perfect ranking.

    A relevant candidate ranks below the irrelevant ones that it ties with. A candidate whose
    similarity is NaN is never retrieved.

    Parameters
    ----------
    similarity : array-like of shape (n_images, n_texts)
        Higher is more alike.
    relevant : array-like or sparse matrix of bool, of shape (n_images, n_texts), default=None
        The true pairs, at least one for each query. By default, the diagonal.
    k : int, default=10
        How many of the best candidates count.
    direction : {"t2i", "i2t"}, default="t2i"
        Whether the queries are the texts (columns) or the images (rows).
    sample_weight : array-like of shape (n_queries,), default=None
        Weights for the mean.
    average : bool, default=True
        If False, return each query's value.

    Returns
    -------
    score : float or ndarray of shape (n_queries,)
        The weighted mean, or the value of each query.

    Examples
    --------
    The one relevant text comes third, and ``1 / log2(4)`` is a half:

    >>> ndcg_at_k([[9, 8, 7]], [[False, False, True]], k=3, direction="i2t")
    0.5
    """
    check_number("k", k, 1, integer=True)
    found = rank_relevant(similarity, relevant, direction, depth=k)
    gain = np.where(found.ranks <= k, 1 / np.log2(found.ranks + 1), 0)
    ideal_gain = 1 / np.log2(found.ideal_ranks + 1)
    values = np.bincount(found.queries, gain) / np.bincount(found.queries, ideal_gain)
    return summarize(values, sample_weight, average, "query")


def mean_average_precision(
    similarity: ArrayLike,
    relevant: ArrayLike | sparse.sparray | sparse.spmatrix | None = None,
    *,
    direction: Literal["t2i", "i2t"] = "t2i",
    sample_weight: ArrayLike | None = None,
    average: bool = True,
) -> float | NDArray:
    """Mean of the precisions at the ranks of the relevant candidates.

    A query whose relevant candidates have ranks ``r[1] < ... < r[m]`` scores the mean of
    ``j / r[j]``.

    A relevant candidate ranks below the irrelevant ones that it ties with. A candidate whose
    similarity is NaN is never retrieved.

    Parameters
    ----------
    similarity : array-like of shape (n_images, n_texts)
        Higher is more alike.
    relevant : array-like or sparse matrix of bool, of shape (n_images, n_texts), default=None
        The true pairs, at least one for each query. By default, the diagonal.
    direction : {"t2i", "i2t"}, default="t2i"
        Whether the queries are the texts (columns) or the images (rows).
    sample_weight : array-like of shape (n_queries,), default=None
        Weights for the mean.
    average : bool, default=True
        If False, return each query's value.

    Returns
    -------
    score : float or ndarray of shape (n_queries,)
        The weighted mean, or the value of each query.

    Examples
    --------
    The relevant texts come first and fourth, for ``(1/1 + 2/4) / 2``:

    >>> mean_average_precision([[9, 8, 7, 6]], [[True, False, False, True]], direction="i2t")
    0.75
    """
    found = rank_relevant(similarity, relevant, direction)
    precision = found.ideal_ranks / found.ranks
    values = np.bincount(found.queries, precision) / np.bincount(found.queries)
    return summarize(values, sample_weight, average, "query")


class Ranks(NamedTuple):
    """One entry for each relevant pair, ordered by query and then from best to worst."""

    queries: NDArray
    candidates: NDArray
    ranks: NDArray  # from 1; inf where the similarity is NaN
    ideal_ranks: NDArray  # what a perfect scorer would get: 1, 2, ... within each query


def rank_relevant(
    similarity: ArrayLike,
    relevant: ArrayLike | sparse.sparray | sparse.spmatrix | None,
    direction: str,
    depth: int | None = None,
) -> Ranks:
    """Rank the best `depth` relevant candidates of each query, or all of them."""
    check_option("direction", direction, ("t2i", "i2t"))
    scores = check_similarity(similarity, (None, None), "(n_images, n_texts)")
    queries, candidates = relevant_pairs(relevant, scores.shape)
    if direction == "t2i":
        scores, queries, candidates = scores.T, candidates, queries
    _check_queries(queries, scores.shape, direction)

    values = scores[queries, candidates]
    order = np.lexsort((-values, queries))  # NaN sorts last
    queries, candidates, values = queries[order], candidates[order], values[order]
    ideal_ranks = np.arange(len(queries)) - np.searchsorted(queries, queries) + 1

    # The relevant candidates that are at least as good as each one: those up to its last tie.
    is_last_tie = np.append((queries[1:] != queries[:-1]) | (values[1:] != values[:-1]), True)
    last_ties = np.flatnonzero(is_last_tie)
    n_relevant = ideal_ranks[last_ties[np.searchsorted(last_ties, np.arange(len(queries)))]]

    keep = slice(None) if depth is None else ideal_ranks <= depth
    queries, values, ideal_ranks = queries[keep], values[keep], ideal_ranks[keep]
    n_irrelevant = _count_at_least(scores, queries, values) - n_relevant[keep]
    ranks = np.where(np.isnan(values), np.inf, n_irrelevant + ideal_ranks)
    return Ranks(queries, candidates[keep], ranks, ideal_ranks)


def relevant_pairs(
    relevant: ArrayLike | sparse.sparray | sparse.spmatrix | None, shape: tuple[int, ...]
) -> tuple[NDArray, NDArray]:
    """Return the rows and the columns of the true pairs."""
    if relevant is None:
        if shape[0] != shape[1]:
            raise ValueError(
                f"similarity has shape {shape}, so its diagonal cannot be the true pairs. "
                "Pass relevant, a boolean matrix of that shape."
            )
        return np.arange(shape[0]), np.arange(shape[0])
    matrix = relevant if sparse.issparse(relevant) else np.asarray(relevant)
    if np.shape(matrix) != shape:
        raise ValueError(
            "relevant must have a row for each item and a column for each text, which is the "
            f"shape of similarity, {shape}; got {np.shape(matrix)}."
        )
    if isinstance(matrix, np.ndarray):
        rows, columns = np.nonzero(matrix)
        marks = matrix[rows, columns]
    else:
        rows, columns, marks = sparse.find(matrix)
    bad = np.flatnonzero(marks != 1)
    if bad.size:
        raise ValueError(
            f"relevant[{rows[bad[0]]}, {columns[bad[0]]}] is {marks[bad[0]]}, but relevance is "
            "true or false. Pass a boolean matrix, such as relevant > 0."
        )
    return rows, columns


def _check_queries(queries: NDArray, shape: tuple[int, ...], direction: str) -> None:
    axis, candidate = ("column", "image") if direction == "t2i" else ("row", "text")
    if shape[1] == 1:
        raise ValueError(
            f"There is nothing to rank: direction={direction!r} has a single {candidate} to "
            "choose from. Add candidates, or read the similarity itself."
        )
    unanswered = np.flatnonzero(np.bincount(queries, minlength=shape[0]) == 0)
    if unanswered.size:
        raise ValueError(
            f"The query in {axis} {unanswered[0]} has no relevant {candidate}. "
            f"Mark one in relevant, or drop that {axis} from both arrays."
        )


def _count_at_least(scores: NDArray, queries: NDArray, values: NDArray) -> NDArray:
    """Compute ``(scores[queries] >= values[:, None]).sum(axis=1)`` for sorted queries."""
    counts = np.empty(len(queries), dtype=np.int64)
    is_crowded = np.bincount(queries) > _MAX_PASSES
    for query in np.flatnonzero(is_crowded):
        span = slice(*np.searchsorted(queries, [query, query + 1]))
        counts[span] = np.searchsorted(np.sort(-scores[query]), -values[span], side="right")
    others = np.flatnonzero(~is_crowded[queries])
    n_chunks = 1 + others.size * scores.shape[1] // _CHUNK_SIZE
    # Chunks follow the order in memory, which is several times as fast.
    if abs(scores.strides[0]) < abs(scores.strides[1]):
        columns, thresholds = queries[others], values[others]
        counts[others] = sum(
            (chunk.take(columns, axis=1) >= thresholds).sum(axis=0, dtype=np.int32)
            for chunk in np.array_split(scores.T, n_chunks)
        )
    else:
        for pairs in np.array_split(others, n_chunks):
            reached = scores[queries[pairs]] >= values[pairs, None]
            counts[pairs] = reached.sum(axis=1, dtype=np.int32)
    return counts
