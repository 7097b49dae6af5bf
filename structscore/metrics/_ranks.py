"""The ranks of relevant candidates, found by counting their rivals a few rows at a time."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse

from .._validation import check_option
from ._validation import check_similarity

# Similarities compared at once: this bounds the working memory.
_CHUNK_SIZE = 2**19
# Counting takes a pass for each relevant candidate. Past this many, sorting the query is faster.
_MAX_PASSES = 16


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
    n_irrelevant = _count_rivals(scores, queries, values, ideal_ranks) - n_relevant[keep]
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
            f"relevant must have the shape of similarity, {shape}; got {np.shape(matrix)}."
        )
    if isinstance(matrix, np.ndarray):
        rows, columns = np.nonzero(matrix)
        marks = matrix[rows, columns]
    else:
        pairs = sparse.coo_array(matrix, copy=True)
        pairs.sum_duplicates()
        pairs.eliminate_zeros()
        rows, columns, marks = pairs.row, pairs.col, pairs.data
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


def _count_rivals(scores: NDArray, queries: NDArray, values: NDArray, passes: NDArray) -> NDArray:
    """Count, for each pair, its query's scores that reach its value (itself included)."""
    counts = np.empty(len(queries), dtype=np.int64)
    n_pairs = np.bincount(queries)
    for query in np.flatnonzero(n_pairs > _MAX_PASSES):
        span = slice(*np.searchsorted(queries, [query, query + 1]))
        counts[span] = np.searchsorted(np.sort(-scores[query]), -values[span], side="right")
    counted = n_pairs[queries] <= _MAX_PASSES
    for number in np.unique(passes[counted]):
        pairs = counted & (passes == number)
        counts[pairs] = _count_at_least(scores, queries[pairs], values[pairs])
    return counts


def _count_at_least(scores: NDArray, queries: NDArray, values: NDArray) -> NDArray:
    """Compute ``(scores[queries] >= values[:, None]).sum(1)`` for sorted, distinct queries."""
    counts = np.zeros(len(queries), dtype=np.int64)
    # Slices follow the order in memory, and are views when every query takes part.
    everyone = len(queries) == len(scores)
    if abs(scores.strides[0]) >= abs(scores.strides[1]):
        step = max(1, _CHUNK_SIZE // scores.shape[1])
        for start in range(0, len(queries), step):
            span = slice(start, start + step)
            block = scores[span if everyone else queries[span]]
            counts[span] = (block >= values[span, None]).sum(axis=1, dtype=np.int32)
    else:
        step = max(1, _CHUNK_SIZE // len(queries))
        for start in range(0, scores.shape[1], step):
            block = scores.T[start : start + step, slice(None) if everyone else queries]
            counts += (block >= values).sum(axis=0, dtype=np.int32)
    return counts
