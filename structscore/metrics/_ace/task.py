"""The items and captions that edits are measured on, and their scores for new captions."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

from ...samples import HardNegative
from ...samples._api import Samples, compare_samples, takes_samples, text_of
from .._validation import check_similarity

# Similarities asked for at once. Each call reads the whole corpus, so few calls are best.
_BLOCK_CELLS = 2**26


@dataclass(frozen=True, eq=False)
class Task:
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
    relevant: sparse.csc_array | None


def make_task(
    scorer: Any,
    samples: Samples,
    prepare: Callable[[list[Any]], list[Any]] = list,
    pairs: tuple[NDArray, NDArray] | None = None,
) -> Task:
    """Make a task whose true pairs are those of each row, or these items with these captions."""
    items, positions, relevant = np.arange(len(samples.items)), np.arange(len(samples.texts)), None
    if samples.layout == "retrieval":
        true_items, true_captions = pairs or (samples.text_rows, positions)
        true_ids = samples.item_ids[true_items], samples.text_ids[true_captions]
        items = np.unique(samples.item_ids, return_index=True)[1]
        positions = np.unique(samples.text_ids, return_index=True)[1]
        marks = np.ones(len(true_captions), dtype=bool)
        relevant = sparse.csc_array((marks, true_ids), shape=(len(items), len(positions)))
    captions = [samples.texts[i] for i in positions]
    return Task(scorer, prepare, samples, items, positions, captions, relevant)


def score_blocks(task: Task, captions: list[Any]) -> Iterator[tuple[slice, NDArray]]:
    """Yield a span of the captions, and its scores with shape (items, span)."""
    n_items, start = len(task.items), 0
    while start < len(captions):
        size = min(len(captions) - start, max(1, _BLOCK_CELLS // n_items))
        # A square answer from a function would hide that it is transposed.
        if _is_function(task.scorer) and size == n_items > 1:
            size -= 1
        span = slice(start, start + size)
        yield span, _matrix(task, task.prepare(captions[span]))
        start += size


def score_instances(task: Task, rows: NDArray, captions: list[Any]) -> NDArray:
    """Score the instances in ``rows``, given two captions for each: (rows, items, 2)."""
    layout = task.samples.layout
    width = 2 if layout == "two_by_two" else 1
    items = rows[:, None] * width + np.arange(width)
    if _is_function(task.scorer):
        wanted, result = items.repeat(2, axis=0), np.empty((len(captions), width))
        for span, block in score_blocks(task, captions):
            result[span] = block[wanted[span], np.arange(block.shape[1])[:, None]]
        return result.reshape(-1, 2, width).transpose(0, 2, 1)

    texts = task.prepare(captions)
    if takes_samples(task.scorer):
        scores = compare_samples(
            task.scorer, _subset(task.samples, items.ravel(), len(rows), texts)
        )
    else:
        sources, pairs = task.samples.items, list(zip(texts[::2], texts[1::2], strict=True))
        if width == 2:
            scores = task.scorer.similarity([(sources[i], sources[j]) for i, j in items], pairs)
        else:
            choices = [HardNegative(*pair) for pair in pairs]
            scores = task.scorer.similarity([sources[i] for i in rows], choices)
    shape = (len(rows), 2, 2) if width == 2 else (len(rows), 2)
    return check_similarity(scores, shape, f"{shape} for these rows").reshape(-1, width, 2)


def _is_function(scorer: Any) -> bool:
    return not hasattr(scorer, "similarity")


def _matrix(task: Task, texts: list[Any]) -> NDArray:
    if takes_samples(task.scorer):
        return compare_samples(
            task.scorer, _subset(task.samples, task.items, len(task.items), texts)
        )
    documents = [task.samples.items[i] for i in task.items]
    shape = (len(documents), len(texts))
    if not _is_function(task.scorer):
        return check_similarity(task.scorer.similarity(documents, texts), shape, str(shape))
    return _checked(task.scorer(documents, [str(text_of(text)) for text in texts]), shape)


def _checked(output: Any, shape: tuple[int, int]) -> NDArray:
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
    return scores if scores.dtype.kind == "f" else scores.astype(np.float64)


def _subset(samples: Samples, items: NDArray, n_rows: int, texts: list[Any]) -> Samples:
    """Return samples of some items and new texts, which need no second reading of an image."""
    sources = [samples.items[i] for i in items]
    text_rows = None if samples.layout == "retrieval" else np.arange(n_rows).repeat(2)
    subset = Samples(samples.layout, n_rows, sources, samples.has_images, texts, text_rows)
    if samples.has_images:
        vars(subset)["pictures"] = [samples.pictures[i] for i in items]
    return subset
