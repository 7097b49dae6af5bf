"""The items and captions that edits are measured on, and their scores for new captions."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ...samples import HardNegative
from ...samples._api import Samples, compare, text_of
from .._measure import first_positions, relevance
from .._validation import check_similarity

# Similarities asked for at once. Each call reads the whole corpus, so few calls are best.
_BLOCK_CELLS = 2**26


class Task(NamedTuple):
    """A scorer with its items and its unedited captions.

    Attributes
    ----------
    scorer : scorer or function
    prepare : callable
        Turns a list of captions into what the scorer takes, as a Segmenter does.
    samples : Samples
    items, positions : ndarray
        The places in ``samples.items`` and ``samples.texts`` that are scored. In retrieval,
        equal items and equal captions are scored once.
    captions : list
        The captions at those positions.
    relevant : sparse array of shape (items, captions), or None
        The true pairs of retrieval.
    """

    scorer: Any
    prepare: Callable[[list[Any]], list[Any]]
    samples: Samples
    items: NDArray
    positions: NDArray
    captions: list[Any]
    relevant: Any


def make_task(
    scorer: Any,
    samples: Samples,
    prepare: Callable[[list[Any]], list[Any]] = list,
    pairs: tuple[NDArray, NDArray] | None = None,
) -> Task:
    """Make a task whose true pairs are those of each row, or these items with these captions."""
    items, positions, relevant = np.arange(len(samples.items)), np.arange(len(samples.texts)), None
    if samples.layout == "retrieval":
        items, positions = first_positions(samples.item_ids), first_positions(samples.text_ids)
        relevant = relevance(samples, pairs)
    captions = [samples.texts[i] for i in positions]
    return Task(scorer, prepare, samples, items, positions, captions, relevant)


def score_blocks(task: Task, captions: list[Any]) -> Iterator[tuple[slice, NDArray]]:
    """Yield a span of the captions, and its scores with shape (items, span)."""
    documents, start = [task.samples.items[i] for i in task.items], 0
    while start < len(captions):
        size = min(len(captions) - start, max(1, _BLOCK_CELLS // len(documents)))
        # A square answer from a function would hide that it is transposed.
        if _is_function(task.scorer) and size == len(documents) > 1:
            size -= 1
        span, shape = slice(start, start + size), (len(documents), size)
        texts = task.prepare(captions[span])
        if _is_function(task.scorer):
            scores = _call(task.scorer, documents, [str(text_of(text)) for text in texts])
        else:
            scores = compare(task.scorer, task.samples.subset(task.items, texts), documents, texts)
        yield span, check_similarity(scores, shape, str(shape))
        start += size


def score_instances(task: Task, rows: NDArray, captions: list[Any]) -> NDArray:
    """Score the instances in ``rows``, given two captions for each: (rows, items, 2)."""
    width = 2 if task.samples.layout == "two_by_two" else 1
    items = rows[:, None] * width + np.arange(width)
    if _is_function(task.scorer):
        wanted, result = items.repeat(2, axis=0), np.empty((len(captions), width))
        for span, block in score_blocks(task, captions):
            result[span] = block[wanted[span], np.arange(block.shape[1])[:, None]]
        return result.reshape(-1, 2, width).transpose(0, 2, 1)

    samples = task.samples.subset(items.ravel(), task.prepare(captions))
    shape = (len(rows), 2, 2) if width == 2 else (len(rows), 2)
    X, y = samples.items, _in_twos(samples.texts)
    if width == 2:
        scores = compare(task.scorer, samples, _in_twos(X), y)
    else:
        scores = compare(task.scorer, samples, X, [HardNegative(*pair) for pair in y])
    return check_similarity(scores, shape, f"{shape} for these rows").reshape(-1, width, 2)


def _is_function(scorer: Any) -> bool:
    return not hasattr(scorer, "similarity")


def _in_twos(items: list[Any]) -> list[tuple[Any, Any]]:
    return list(zip(items[::2], items[1::2], strict=True))


def _call(function: Any, documents: list[Any], queries: list[str]) -> NDArray:
    """Return the scores of a user's function, which may give a sparse matrix or a tensor."""
    output, shape = function(documents, queries), (len(documents), len(queries))
    if sparse.issparse(output):
        output = output.toarray()
    elif hasattr(output, "detach"):
        output = output.detach().cpu().double().numpy()
    wanted = (
        "The function must return numbers with one row for each document and one column for "
        f"each query, here {shape}"
    )
    try:
        scores = np.asarray(output)
    except ValueError as error:
        raise ValueError(f"{wanted}; got ragged rows.") from error
    if scores.dtype.kind not in "biuf":
        raise TypeError(f"{wanted}; got {type(output).__name__} of dtype {scores.dtype}.")
    if scores.shape != shape:
        hint = " Transpose its result." if scores.shape == shape[::-1] else ""
        raise ValueError(f"{wanted}; got {scores.shape}.{hint}")
    return scores
